//! What a float remembers of the sums and products that made it.
//!
//! `arithmetic` explains how this bounds the error of any other order of evaluation.

/// A compiler is taken to move a term past no more operations than this.
const MAX_OPERATIONS: u32 = 16;

/// Stands for a grain that is finer than any float's, or, negated, coarser.
pub(super) const FINEST_GRAIN: i32 = -4000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    /// What the expression would give if no term cancelled another.
    size: f32,
    /// Every term is a multiple of 2 to this power.
    grain: i16,
    /// It is 0 for a number that is no sum, product or quotient.
    operations: u8,
    /// The precision for which the range covers other orders already.
    covered: Option<Precision>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Precision {
    Half,
    Single,
}

impl Precision {
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::Single => 23,
        }
    }

    /// The most by which one rounding changes a number, as a part of it.
    pub fn epsilon(self) -> f64 {
        1.0 / f64::from(1u32 << self.fraction_bits())
    }

    /// The most by which the roundings of an expression change it, in any order.
    pub fn error(self, operations: u32, size: f64) -> f64 {
        f64::from(operations.min(MAX_OPERATIONS)) * self.epsilon() * size
    }
}

impl Terms {
    pub const NONE: Self = Self {
        size: 0.0,
        grain: 0,
        operations: 0,
        covered: None,
    };

    pub fn new(size: f64, grain: i32, operations: u32, covered: Option<Precision>) -> Self {
        if size == 0.0 {
            return Self::NONE;
        }
        Self {
            size: size.min(f32::MAX.into()) as f32,
            grain: grain.clamp(FINEST_GRAIN, -FINEST_GRAIN) as i16,
            operations: operations.min(MAX_OPERATIONS) as u8,
            covered,
        }
    }

    pub fn size(self) -> f64 {
        self.size.into()
    }

    pub fn grain(self) -> i32 {
        self.grain.into()
    }

    pub fn operations(self) -> u32 {
        self.operations.into()
    }

    /// How much of the range's width is there for other orders.
    pub fn covered_error(self) -> f64 {
        match self.covered {
            Some(precision) => precision.error(self.operations(), self.size()),
            None => 0.0,
        }
    }

    /// For a number that may come from either of two expressions.
    pub fn larger(self, other: Self) -> Self {
        if self.size >= other.size { self } else { other }
    }
}
