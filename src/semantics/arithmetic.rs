//! Sums, products and quotients of ranges, in any order that a compiler may choose.
//!
//! Without `NoContraction`, Vulkan lets a compiler rearrange an expression by the laws of real
//! numbers. That keeps the exact value, and changes the roundings. `(x - 0.5) + 0.001` at x = 0.5
//! is 0.001 as written; as `x + (0.001 - 0.5)` it is off by a last place of 0.5, which is 256
//! times that of 0.001. So the error does not follow from the last operation's operands alone.
//!
//! Each result therefore remembers three things of its expression, in its `Terms`:
//!
//! - Its *size*: what it would be if no term cancelled another. Here that is 1.001. No order has a
//!   larger intermediate result.
//! - How many *operations* it has. Each rounds once, so no order is further from the exact value than
//!   operations × epsilon × size. The range is widened to that, less what its operands bring along.
//! - Its *grain*: a power of two of which each term is a multiple. If the size has no more grains
//!   than the format can count, then no order rounds at all, and `0.5 + 0.25` stays one number.
//!
//! A factor may be distributed over a sum, so the size of `(a - b) * c` is that of `a - b` times
//! `|c|`. Of two factors, either may be. No compiler multiplies out both, and that is not covered:
//! a loop's sizes would be squared in each iteration.

use super::interval::Real;
use super::terms::{FINEST_GRAIN, Terms};
use super::{Cause, Doubt, Format, Interval};

/// A result before it is rounded.
struct Expression {
    exact: Interval,
    /// Whether even an `f64` has had to round it.
    is_rounded: bool,
    size: f64,
    grain: i32,
    operations: u32,
    /// The error that the operands' ranges have brought into `exact`.
    covered_error: f64,
}

impl Interval {
    fn size(self) -> f64 {
        self.terms.size().max(self.magnitude())
    }

    /// Whether it is what is left of larger terms.
    pub(super) fn has_cancelled(self) -> bool {
        self.terms.size() > self.magnitude()
    }

    fn grain(self) -> i32 {
        if !self.is_point() {
            FINEST_GRAIN
        } else if self.is_expression() {
            self.terms.grain()
        } else if self.low == 0.0 {
            -FINEST_GRAIN
        } else {
            let free_bits = self.low.to_bits().trailing_zeros().min(52);
            exponent(self.low) - 52 + free_bits as i32
        }
    }
}

/// The place of a number's highest bit.
fn exponent(number: f64) -> i32 {
    (number.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

/// A small term can vanish even in an `f64`.
fn is_sum_rounded(a: f64, b: f64) -> bool {
    (a + b) - a != b || (a + b) - b != a
}

/// Only a double has so many bits that an `f64` may not hold its product.
fn is_product_rounded(a: f64, b: f64) -> bool {
    let free_bits = a.to_bits().trailing_zeros().min(52) + b.to_bits().trailing_zeros().min(52);
    free_bits < 53 && a.mul_add(b, -(a * b)) != 0.0
}

impl Format {
    /// A sum whose terms may be added in any order.
    pub fn sum(self, terms: &[Interval]) -> Real {
        let mut sum = Expression {
            exact: Interval::ZERO,
            is_rounded: false,
            size: 0.0,
            grain: -FINEST_GRAIN,
            operations: terms.len().saturating_sub(1) as u32,
            covered_error: 0.0,
        };
        for term in terms {
            let Interval { low, high, .. } = sum.exact;
            sum.is_rounded |= is_sum_rounded(low, term.low) || is_sum_rounded(high, term.high);
            sum.exact = Interval::new(low + term.low, high + term.high);
            sum.size += term.size();
            sum.grain = sum.grain.min(term.grain());
            sum.operations += term.terms.operations();
            sum.covered_error += term.terms.covered_error();
        }
        let is_exact = self.is_exact_in_any_order(&sum);
        if terms.len() > 2 && !is_exact {
            // `finish` rounds only once, and counts only so many operations. This is for the order
            // that is written, and a long sum.
            let partial_sums = terms.iter().scan(0.0, |size, term| {
                *size += term.magnitude();
                Some(*size)
            });
            let error: f64 = partial_sums.skip(1).map(|size| self.ulp(size)).sum();
            let widened = sum.exact.widen(error);
            let has_one_sign = sum.size <= sum.exact.magnitude();
            sum.exact = if has_one_sign {
                widened.with_sign_of(sum.exact)
            } else {
                widened
            };
            sum.covered_error += error;
        }
        self.finish(sum)
    }

    pub fn add(self, a: Interval, b: Interval) -> Real {
        self.sum(&[a, b])
    }

    pub fn subtract(self, a: Interval, b: Interval) -> Real {
        self.sum(&[a, b.negated()])
    }

    pub fn multiply(self, a: Interval, b: Interval) -> Real {
        let exact = a.combine(b, |a, b| a * b);
        let (a_magnitude, b_magnitude) = (a.magnitude(), b.magnitude());
        self.finish(Expression {
            exact,
            is_rounded: exact.is_point() && is_product_rounded(a.low, b.low),
            size: (a.size() * b_magnitude).max(a_magnitude * b.size()),
            grain: a.grain() + b.grain(),
            operations: a.terms.operations() + b.terms.operations() + 1,
            covered_error: a.terms.covered_error() * b_magnitude
                + b.terms.covered_error() * a_magnitude,
        })
    }

    pub(super) fn square(self, a: Interval) -> Real {
        self.multiply(a.abs(), a.abs())
    }

    pub fn divide(self, a: Interval, b: Interval) -> Real {
        const ULPS: f64 = 2.5;
        if a == Interval::ZERO && b == Interval::ZERO {
            return Err(Cause::ZeroDivisor.into());
        }
        // Any other number over zero is an infinity, and no precision is asked for a huge divisor.
        if b.contains(0.0) || b.magnitude() > 1.0 / self.least_normal {
            return Err(Doubt::Unspecified);
        }
        let least_divisor = b.abs().low;
        // Within an expression, a division's error counts as that of several roundings.
        let operations = match a.terms.operations() + b.terms.operations() {
            0 => 1,
            others => others + ULPS.ceil() as u32,
        };
        self.finish(Expression {
            exact: self.within_ulps(a.combine(b, |a, b| a / b), ULPS)?,
            is_rounded: false,
            size: a.size() / least_divisor,
            grain: FINEST_GRAIN,
            operations,
            covered_error: a.terms.covered_error() / least_divisor,
        })
    }

    /// The argument of a function that a device computes from a constant multiple of it, as `exp(x)`
    /// is from `x * log2(e)`. That constant may be distributed over the argument's terms.
    pub(super) fn scaled_argument(self, x: Interval) -> Interval {
        if !x.is_expression() {
            return x;
        }
        let error = self.precision.error(x.terms.operations() + 1, x.size());
        x.widen((error - x.terms.covered_error()).max(0.0))
    }

    fn is_exact_in_any_order(self, expression: &Expression) -> bool {
        let least_grain = exponent(self.ulp(expression.size));
        let is_short = expression.size == 0.0 || expression.grain >= least_grain;
        expression.exact.is_point() && !expression.is_rounded && is_short
    }

    /// Rounds a result, and widens it to cover the other orders.
    fn finish(self, expression: Expression) -> Real {
        let Expression {
            exact,
            size,
            grain,
            operations,
            ..
        } = expression;
        let has_other_orders = !self.mode.keeps_order && operations > 1;
        let (mut error, mut covered) = (0.0, None);
        if has_other_orders && !self.is_exact_in_any_order(&expression) {
            let whole = self
                .precision
                .error(operations, size.max(self.least_normal));
            error = (whole - expression.covered_error).max(0.0);
            covered = Some(self.precision);
        }
        if expression.is_rounded {
            error += exact.magnitude() * f64::EPSILON;
        }
        let mut range = exact.widen(error);
        if size <= exact.magnitude() {
            range = range.with_sign_of(exact);
        }
        if !self.mode.keeps_order {
            range.terms = Terms::new(size, grain, operations, covered);
        }
        if has_other_orders {
            self.round(range)
        } else {
            self.round_once(range)
        }
    }
}
