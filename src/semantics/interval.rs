//! Floats as ranges.

use super::{Cause, Doubt};

/// A float that has been computed, or the reason why it is not known.
pub(super) type Real = Result<Interval, Doubt>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ZERO: Self = Self::point(0.0);
    pub const ONE: Self = Self::point(1.0);

    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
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
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn widen(self, by: f64) -> Self {
        Self::new(self.low - by, self.high + by)
    }

    /// The largest absolute value.
    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// The image under a function that only rises or only falls.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::point(function(self.low)).hull(Self::point(function(self.high)))
    }

    /// The image under a function that only rises or only falls in each argument.
    pub fn combine(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        let along = |x| other.map(|y| function(x, y));
        along(self.low).hull(along(self.high))
    }

    pub fn negated(self) -> Self {
        Self::new(-self.high, -self.low)
    }

    pub fn abs(self) -> Self {
        if self.contains(0.0) {
            Self::new(0.0, self.magnitude())
        } else {
            self.map(f64::abs)
        }
    }

    pub fn min(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.min(other.high))
    }

    pub fn max(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.max(other.high))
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
