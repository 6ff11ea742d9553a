//! The names of entries.

use std::fmt;

/// The kind of an entry. An archive may hold kinds that have no name here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub(super) u32);

impl Tag {
    pub const APPLICATION: Self = Self(0);
    pub const SAMPLER: Self = Self(1);
    pub const SET_LAYOUT: Self = Self(2);
    pub const LAYOUT: Self = Self(3);
    pub const MODULE: Self = Self(4);
    pub const RENDER_PASS: Self = Self(5);
    pub const GRAPHICS: Self = Self(6);
    pub const COMPUTE: Self = Self(7);
    /// Says which application made some other entry. No replay needs it.
    pub(super) const LINK: Self = Self(8);
    pub const RAY_TRACING: Self = Self(9);

    pub fn is_pipeline(self) -> bool {
        matches!(self, Self::GRAPHICS | Self::COMPUTE | Self::RAY_TRACING)
    }

    /// Whether its entries are read as documents. The others are only copied.
    pub(super) fn is_read(self) -> bool {
        self != Self::LINK && self <= Self::RAY_TRACING
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::APPLICATION => "application info",
            Self::SAMPLER => "sampler",
            Self::SET_LAYOUT => "set layout",
            Self::LAYOUT => "pipeline layout",
            Self::MODULE => "module",
            Self::RENDER_PASS => "render pass",
            Self::GRAPHICS => "graphics pipeline",
            Self::COMPUTE => "compute pipeline",
            Self::RAY_TRACING => "ray tracing pipeline",
            _ => "entry",
        }
    }

    pub fn key(self, hash: u64) -> Key {
        Key { tag: self, hash }
    }
}

/// The name of an entry. It stays when the entry is edited, as Fossilize allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub tag: Tag,
    pub hash: u64,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:016x}", self.tag.name(), self.hash)
    }
}
