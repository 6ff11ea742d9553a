//! Arithmetic on ranges of floats that covers all that Vulkan's precision rules allow.
//!
//! A device may round either way, flush a denormal to zero, and, without `NoContraction`, fuse or
//! reorder operations. So each operation computes the exact range of its result, and rounds its ends
//! outwards. The range then always holds the unrounded result too, which covers a fused operation.
//!
//! Another order makes errors as large as the operands' last places, so an inexact sum or product
//! is widened by that much. A short exact one stays a single number: `0.5 + 0.25` is `0.75` on any device.
//! A result that may overflow is unspecified.

use super::interval::Real;
use super::{Cause, Decorations, Doubt, Interval, Number, Scalar};

/// The least precision with which a device may compute.
#[derive(Clone, Copy)]
pub struct Format {
    fraction_bits: u32,
    least_normal: f64,
    greatest: f64,
    may_reorder: bool,
}

impl Format {
    pub const HALF: Self = Self {
        fraction_bits: 10,
        least_normal: 1.0 / 16384.0,
        greatest: 65504.0,
        may_reorder: true,
    };
    pub(super) const RELAXED: Self = Self {
        greatest: 16384.0,
        ..Self::HALF
    };
    pub const SINGLE: Self = Self {
        fraction_bits: 23,
        least_normal: f32::MIN_POSITIVE as f64,
        greatest: f32::MAX as f64,
        may_reorder: true,
    };
    /// Vulkan asks no more precision of a double than of a single.
    const DOUBLE: Self = Self {
        least_normal: f64::MIN_POSITIVE,
        greatest: f64::MAX,
        ..Self::SINGLE
    };

    pub fn new(ty: Scalar, decorations: Decorations) -> Self {
        let format = match ty.bits {
            16 => Self::HALF,
            64 => Self::DOUBLE,
            _ if decorations.relaxed_precision => Self::RELAXED,
            _ => Self::SINGLE,
        };
        Self {
            may_reorder: !decorations.no_contraction,
            ..format
        }
    }

    pub fn of(ty: Scalar) -> Self {
        Self::new(ty, Decorations::default())
    }

    pub(super) fn is_half(self) -> bool {
        self.fraction_bits == Self::HALF.fraction_bits
    }

    pub(super) fn least_normal(self) -> f64 {
        self.least_normal
    }

    /// The numbers that an operand may stand for in this format.
    pub fn operand(self, number: Number) -> Real {
        let range = number.range()?;
        // A double may be computed coarsely, but is read whole.
        if number.ty.bits == 64 && range.abs().low >= self.least_normal {
            return Ok(range);
        }
        self.round(range)
    }

    /// The bits of an `f64` that this format lacks.
    fn lost_bits(self) -> u64 {
        (1 << (52 - self.fraction_bits)) - 1
    }

    /// The unit in the last place of a number of this size.
    fn ulp(self, magnitude: f64) -> f64 {
        let exponent = magnitude.max(self.least_normal).to_bits() & 0x7ff << 52;
        f64::from_bits(exponent) / f64::from(1u32 << self.fraction_bits)
    }

    fn round_up(self, number: f64) -> f64 {
        let (bits, lost) = (number.to_bits(), self.lost_bits());
        if number >= self.least_normal {
            f64::from_bits((bits + lost) & !lost)
        } else if number > 0.0 {
            self.least_normal
        } else if number > -self.least_normal {
            0.0
        } else {
            f64::from_bits(bits & !lost)
        }
    }

    /// A correctly rounded result.
    pub fn round(self, exact: Interval) -> Real {
        if exact.low >= -self.greatest && exact.high <= self.greatest {
            let rounded = Interval::new(-self.round_up(-exact.low), self.round_up(exact.high));
            if rounded.magnitude() <= self.greatest {
                return Ok(rounded);
            }
        }
        Err(Doubt::Unspecified)
    }

    /// A result that may be off by some units in the last place.
    pub fn within_ulps(self, exact: Interval, ulps: f64) -> Real {
        let error = |end: f64| ulps * self.ulp(end.abs());
        let mut range = Interval::new(exact.low - error(exact.low), exact.high + error(exact.high));
        // An error that is relative to the result does not change its sign.
        if exact.low >= 0.0 {
            range.low = range.low.max(0.0);
        }
        if exact.high <= 0.0 {
            range.high = range.high.min(0.0);
        }
        self.round(range)
    }

    /// Whether a result needs no rounding. Where operations may be reordered, it must also be a whole
    /// number or leave half of its bits free, so that another order is unlikely to need any.
    fn is_exact(self, range: Interval) -> bool {
        let free_bits = range.low.to_bits().trailing_zeros();
        let is_short =
            free_bits >= 52 - self.fraction_bits / 2 || range.low == range.low as i64 as f64;
        range.is_point() && free_bits >= 52 - self.fraction_bits && (is_short || !self.may_reorder)
    }

    /// A sum whose terms may be added in any order.
    pub fn sum(self, terms: &[Interval]) -> Real {
        let (mut total, mut size, mut is_exact) = (Interval::ZERO, 0.0, true);
        let mut roundings = -1.0;
        for &term in terms.iter().filter(|&&term| term != Interval::ZERO) {
            let next = Interval::new(total.low + term.low, total.high + term.high);
            // A small term can vanish even in an `f64`.
            let is_whole = next.low - total.low == term.low && next.low - term.low == total.low;
            is_exact &= is_whole && self.is_exact(next);
            total = next;
            size += term.magnitude();
            roundings += 1.0;
        }
        if is_exact {
            return self.round(total);
        }
        let error = if self.may_reorder || terms.len() > 2 {
            roundings * self.ulp(size)
        } else {
            size * f64::EPSILON
        };
        let mut range = total.widen(error);
        if terms.iter().all(|term| term.low >= 0.0) {
            range.low = range.low.max(0.0);
        }
        self.round(range)
    }

    pub fn add(self, a: Interval, b: Interval) -> Real {
        self.sum(&[a, b])
    }

    pub fn subtract(self, a: Interval, b: Interval) -> Real {
        self.sum(&[a, b.negated()])
    }

    pub fn multiply(self, a: Interval, b: Interval) -> Real {
        let product = a.combine(b, |a, b| a * b);
        // A product of doubles may have been rounded already.
        let is_rounded = product.is_point() && a.low.mul_add(b.low, -product.low) != 0.0;
        if is_rounded || self.may_reorder && !self.is_exact(product) {
            self.within_ulps(product, 1.0)
        } else {
            self.round(product)
        }
    }

    pub(super) fn square(self, a: Interval) -> Real {
        self.multiply(a.abs(), a.abs())
    }

    pub fn divide(self, a: Interval, b: Interval) -> Real {
        if a == Interval::ZERO && b == Interval::ZERO {
            return Err(Cause::ZeroDivisor.into());
        }
        // Any other number over zero is an infinity, and no precision is asked for a huge divisor.
        if b.contains(0.0) || b.magnitude() > 1.0 / self.least_normal {
            return Err(Doubt::Unspecified);
        }
        self.within_ulps(a.combine(b, |a, b| a / b), 2.5)
    }
}
