//! The ranges from which seeded numbers are drawn.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::semantics::{Kind, Scalar, mask};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Integers {
    /// Of every size that their type allows, with many at its edges.
    Wide,
    /// The bits of seeded floats, for a shader that keeps floats in a buffer of words.
    Floats,
    /// From the first to the second, both included. Unsigned ones start at 0 or above.
    Within(i32, i32),
}

/// From the first up to the second, in 2,048 even steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Floats(pub f64, pub f64);

impl Integers {
    /// Small numbers make likely indices and loop counts.
    pub(super) fn usual(ty: Scalar) -> Self {
        match ty.kind {
            Kind::Signed => Self::Within(-128, 127),
            _ => Self::Within(0, 255),
        }
    }

    /// The bits of the number that some random bits choose.
    pub(super) fn draw(self, ty: Scalar, floats: Floats, random: u64) -> u64 {
        let (mut low, mut high) = match self {
            Self::Within(low, high) => (low, high),
            Self::Floats if ty.bits >= 16 => {
                let kind = Kind::Float;
                return floats.draw(Scalar { kind, ..ty }, random);
            }
            Self::Floats | Self::Wide => return wide_integer(ty.bits, random) & mask(ty.bits),
        };
        if ty.kind == Kind::Unsigned {
            low = low.max(0);
            high = high.max(0);
        }
        let count = u64::from(high.abs_diff(low)) + 1;
        ty.encode(f64::from(low) + (random % count) as f64)
    }
}

/// Half are any bits, a quarter have a random length, and a quarter lie beside a power of two.
fn wide_integer(width: u32, random: u64) -> u64 {
    // The choices use up some of the random bits, which this spreads over all 64 again.
    let bits = random.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
    let length = (random >> 8) as u32 % width + 1;
    match random % 8 {
        0..4 => bits,
        4 | 5 => bits & mask(length),
        6 => mask(length).wrapping_add(bits % 3),
        _ => [0, u64::MAX, mask(width - 1), !mask(width - 1)][bits as usize % 4],
    }
}

impl Floats {
    /// These do not overflow.
    pub(super) const USUAL: Self = Self(-1.0, 1.0);

    pub(super) fn draw(self, ty: Scalar, random: u64) -> u64 {
        let Self(low, high) = self;
        ty.encode(low + (random % 2048) as f64 / 2048.0 * (high - low))
    }
}

fn range<T: FromStr + PartialOrd>(text: &str) -> Option<(T, T)> {
    let (low, high) = text.split_once("..")?;
    let (low, high): (T, T) = (low.parse().ok()?, high.parse().ok()?);
    (low <= high).then_some((low, high))
}

impl FromStr for Integers {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, range(text)) {
            ("wide", _) => Ok(Self::Wide),
            ("floats", _) => Ok(Self::Floats),
            (_, Some((low, high))) => Ok(Self::Within(low, high)),
            _ => Err("expected `wide`, `floats`, or a range such as 0..3"),
        }
    }
}

impl FromStr for Floats {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match range::<f64>(text) {
            Some((low, high)) if (high - low).is_finite() => Ok(Self(low, high)),
            _ => Err("expected a range such as 0.5..2"),
        }
    }
}

impl fmt::Display for Integers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wide => f.write_str("wide"),
            Self::Floats => f.write_str("floats"),
            Self::Within(low, high) => write!(f, "{low}..{high}"),
        }
    }
}

impl fmt::Display for Floats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.0, self.1)
    }
}
