//! Float controls: what a shader demands of its floats, beyond Vulkan's defaults.

use super::Scalar;

/// For floats of 16, 32 and 64 bits.
#[derive(Clone, Copy, Default)]
pub struct Controls(pub [Mode; 3]);

/// The controls for one width. The default demands nothing.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub denormals: Denormals,
    pub rounding: Option<Rounding>,
    pub keeps_signed_zeros: bool,
    /// NaNs too.
    pub keeps_infinities: bool,
    /// Whether operations must be done as they are written, as under `NoContraction`.
    pub keeps_order: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Denormals {
    #[default]
    MayFlush,
    Flush,
    Preserve,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    ToEven,
    ToZero,
    Up,
    Down,
}

impl Controls {
    /// The place of a width among the modes.
    pub fn index(bits: u32) -> usize {
        match bits {
            16 => 0,
            64 => 2,
            _ => 1,
        }
    }

    pub fn of(self, ty: Scalar) -> Mode {
        self.0[Self::index(ty.bits)]
    }
}

impl Mode {
    /// What demands nothing, as a constant.
    pub(super) const LOOSE: Self = Self {
        denormals: Denormals::MayFlush,
        rounding: None,
        keeps_signed_zeros: false,
        keeps_infinities: false,
        keeps_order: false,
    };
}
