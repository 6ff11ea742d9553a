//! What a device promises of accesses that are out of bounds.

use super::{Data, Inputs};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guard {
    /// Such an access is undefined.
    #[default]
    None,
    /// It does no harm, as with `robustBufferAccess`.
    Loose,
    /// It reads zeros and writes nothing, as with `robustBufferAccess2`.
    Strict,
}

#[derive(Clone, Copy, Default)]
pub struct Robustness {
    pub buffers: Guard,
    pub images: Guard,
}

const BUFFER_FEATURES: [&str; 2] = ["robustBufferAccess", "robustBufferAccess2"];
const IMAGE_FEATURES: [&str; 2] = ["robustImageAccess", "robustImageAccess2"];

impl Robustness {
    /// `is_robust` stands for `robustBufferAccess`.
    pub fn of(is_robust: bool, data: &Data) -> Self {
        let guard = |features: [&str; 2]| match features.map(|name| data.features.contains(name)) {
            [_, true] => Guard::Strict,
            [true, _] => Guard::Loose,
            _ => Guard::None,
        };
        let least = if is_robust { Guard::Loose } else { Guard::None };
        Self {
            buffers: guard(BUFFER_FEATURES).max(least),
            images: guard(IMAGE_FEATURES),
        }
    }

    /// Those that a device needs for it.
    pub fn features(self) -> Vec<&'static str> {
        let mut features = BUFFER_FEATURES[..self.buffers as usize].to_vec();
        match self.images {
            Guard::None => {}
            Guard::Loose => features.push(IMAGE_FEATURES[0]),
            Guard::Strict => features.push(IMAGE_FEATURES[1]),
        }
        features
    }
}

impl Inputs {
    /// What a run may rely on. With seeded inputs that is nothing, whatever the device is asked for.
    pub fn robustness(&self) -> Robustness {
        match &self.data {
            Some(data) => Robustness::of(self.is_robust, data),
            None => Robustness::default(),
        }
    }
}
