//! Floats as ranges.

use spirv::Op;

use super::terms::Terms;
use super::{Cause, Doubt};

/// A float that has been computed, or the reason why it is not known.
pub(super) type Real = Result<Interval, Doubt>;

#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    pub(super) terms: Terms,
}

/// Ranges with the same ends are equal, however they were computed.
impl PartialEq for Interval {
    fn eq(&self, other: &Self) -> bool {
        self.low == other.low && self.high == other.high
    }
}

impl Interval {
    pub const ZERO: Self = Self::point(0.0);
    pub const ONE: Self = Self::point(1.0);

    pub const fn new(low: f64, high: f64) -> Self {
        let terms = Terms::NONE;
        Self { low, high, terms }
    }

    /// Other ends for the result of the same expression.
    pub(super) fn with_ends(self, low: f64, high: f64) -> Self {
        Self { low, high, ..self }
    }

    /// Whether it is a sum, a product or a quotient, which a compiler may rearrange together with its user.
    pub(super) fn is_expression(self) -> bool {
        self.terms.operations() > 0
    }

    /// Cuts off what lies across zero from all of `other`.
    pub(super) fn with_sign_of(mut self, other: Self) -> Self {
        if other.low >= 0.0 {
            self.low = self.low.max(0.0);
        }
        if other.high <= 0.0 {
            self.high = self.high.min(0.0);
        }
        self
    }

    pub const fn point(number: f64) -> Self {
        Self::new(number, number)
    }

    pub fn is_point(self) -> bool {
        self.low == self.high
    }

    pub fn contains(self, number: f64) -> bool {
        self.low <= number && number <= self.high
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            terms: self.terms.larger(other.terms),
        }
    }

    pub fn widen(self, by: f64) -> Self {
        self.with_ends(self.low - by, self.high + by)
    }

    /// The largest absolute value.
    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// The image under a function that only rises or only falls.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let (one, other) = (function(self.low), function(self.high));
        Self::new(one.min(other), one.max(other))
    }

    /// The image under a function that only rises or only falls in each argument.
    pub fn combine(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        if self.is_point() && other.is_point() {
            return Self::point(function(self.low, other.low));
        }
        let along = |x| other.map(|y| function(x, y));
        along(self.low).hull(along(self.high))
    }

    pub fn negated(self) -> Self {
        self.with_ends(-self.high, -self.low)
    }

    pub fn abs(self) -> Self {
        if self.contains(0.0) {
            Self::new(0.0, self.magnitude())
        } else if self.low < 0.0 {
            self.negated()
        } else {
            self
        }
    }

    pub fn min(self, other: Self) -> Self {
        if self.high < other.low {
            self
        } else if other.high < self.low {
            other
        } else {
            Self::new(self.low.min(other.low), self.high.min(other.high))
        }
    }

    pub fn max(self, other: Self) -> Self {
        self.negated().min(other.negated()).negated()
    }

    pub fn clamp(self, low: f64, high: f64) -> Self {
        self.max(Self::point(low)).min(Self::point(high))
    }

    /// Whether this is less than `other`, unless that could go either way.
    pub fn is_less(self, other: Self) -> Result<bool, Doubt> {
        if self.high < other.low {
            Ok(true)
        } else if self.low >= other.high {
            Ok(false)
        } else {
            Err(Doubt::Unspecified)
        }
    }

    pub fn is_equal(self, other: Self) -> Result<bool, Doubt> {
        if !self.overlaps(other) {
            Ok(false)
        } else if self.is_point() && other.is_point() {
            Ok(true)
        } else {
            Err(Doubt::Unspecified)
        }
    }

    /// The answer of a comparison, if `op` is one. A range holds no NaN, so the ordered and the
    /// unordered ones agree.
    pub(super) fn compare(self, op: Op, other: Self) -> Option<Result<bool, Doubt>> {
        use Op::*;
        let not = |truth: bool| !truth;
        Some(match op {
            FOrdEqual | FUnordEqual => self.is_equal(other),
            FOrdNotEqual | FUnordNotEqual => self.is_equal(other).map(not),
            FOrdLessThan | FUnordLessThan => self.is_less(other),
            FOrdGreaterThan | FUnordGreaterThan => other.is_less(self),
            FOrdLessThanEqual | FUnordLessThanEqual => other.is_less(self).map(not),
            FOrdGreaterThanEqual | FUnordGreaterThanEqual => self.is_less(other).map(not),
            _ => return None,
        })
    }

    /// This range, if all of it is in a function's domain. If only a part is, the device decides.
    pub(super) fn within(self, low: f64, high: f64) -> Real {
        if low <= self.low && self.high <= high {
            Ok(self)
        } else if self.overlaps(Self::new(low, high)) {
            Err(Doubt::Unspecified)
        } else {
            Err(Cause::Domain.into())
        }
    }
}
