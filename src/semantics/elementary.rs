//! Roots, powers, logarithms and angles, each with the error that Vulkan allows it.
//!
//! Where Vulkan says that a function inherits its precision from a formula, it is that formula here.

use std::f64::consts::{FRAC_PI_2, PI};

use spirv::GlslStd450Op as Glsl;

use super::interval::Real;
use super::{Cause, Doubt, Format, Interval};

const HALF: Interval = Interval::point(0.5);
const ONE: Interval = Interval::ONE;
const LEAST_POSITIVE: f64 = f64::MIN_POSITIVE;

impl Format {
    /// The function of one argument with this name, if it is one of this file's.
    pub(super) fn elementary(op: Glsl) -> Option<fn(Self, Interval) -> Real> {
        Some(match op {
            Glsl::Sqrt => Self::sqrt,
            Glsl::InverseSqrt => Self::inverse_sqrt,
            Glsl::Exp => Self::exp,
            Glsl::Exp2 => |format, x| format.exponential(x, f64::exp2),
            Glsl::Log => Self::ln,
            Glsl::Log2 => |format, x| format.logarithm(x, f64::log2),
            Glsl::Radians => |format, x| format.scale(x, PI / 180.0),
            Glsl::Degrees => |format, x| format.scale(x, 180.0 / PI),
            Glsl::Sin => Self::sin,
            Glsl::Cos => Self::cos,
            Glsl::Tan => |format, x| format.divide(format.sin(x)?, format.cos(x)?),
            Glsl::Asin => |format, x| format.atan2(x, format.other_side(x)?),
            Glsl::Acos => |format, x| format.atan2(format.other_side(x)?, x),
            Glsl::Atan => |format, x| format.angle(x.map(f64::atan)),
            Glsl::Sinh => Self::sinh,
            Glsl::Cosh => Self::cosh,
            Glsl::Tanh => |format, x| format.divide(format.sinh(x)?, format.cosh(x)?),
            Glsl::Asinh => |format, x| format.inverse_hyperbolic(x, ONE),
            Glsl::Acosh => {
                |format, x| format.inverse_hyperbolic(x.within(1.0, f64::MAX)?, ONE.negated())
            }
            Glsl::Atanh => Self::atanh,
            _ => return None,
        })
    }

    /// Chooses between the bounds for 32 and for 16 bits.
    fn bound(self, single: f64, half: f64) -> f64 {
        if self.is_half() { half } else { single }
    }

    fn scale(self, x: Interval, factor: f64) -> Real {
        self.multiply(x, self.round(Interval::point(factor))?)
    }

    /// The errors of an inverse square root and of a division, together.
    pub(super) fn sqrt(self, x: Interval) -> Real {
        self.within_ulps(x.within(0.0, f64::MAX)?.map(f64::sqrt), 2.0 * 2.0 + 2.5)
    }

    pub(super) fn inverse_sqrt(self, x: Interval) -> Real {
        let x = x.within(LEAST_POSITIVE, f64::MAX)?;
        self.within_ulps(x.map(|x| 1.0 / x.sqrt()), 2.0)
    }

    fn exp(self, x: Interval) -> Real {
        self.exponential(x, f64::exp)
    }

    fn exponential(self, x: Interval, function: fn(f64) -> f64) -> Real {
        let x = self.scaled_argument(x);
        let ulps = self.bound(3.0, 1.0) + 2.0 * x.magnitude();
        self.within_ulps(x.map(|x| function(x).max(LEAST_POSITIVE)), ulps)
    }

    fn ln(self, x: Interval) -> Real {
        self.logarithm(x, f64::ln)
    }

    fn logarithm(self, x: Interval, function: fn(f64) -> f64) -> Real {
        let exact = x.within(LEAST_POSITIVE, f64::MAX)?.map(function);
        let relative = self.within_ulps(exact, 3.0)?;
        if x.overlaps(Interval::new(0.5, 2.0)) {
            let error = self.bound(0.5f64.powi(21), 0.5f64.powi(7));
            self.round(exact.widen(error).hull(relative))
        } else {
            Ok(relative)
        }
    }

    pub(super) fn pow(self, x: Interval, y: Interval) -> Real {
        let x = x.within(0.0, f64::MAX)?;
        let positive = |x| {
            let exponent = self.multiply(y, self.logarithm(x, f64::log2)?)?;
            self.exponential(exponent, f64::exp2)
        };
        if x.low > 0.0 {
            return positive(x);
        }
        if x.high == 0.0 && y.high <= 0.0 {
            return Err(Cause::Domain.into());
        }
        if y.low <= 0.0 {
            return Err(Doubt::Unspecified);
        }
        // The logarithm of zero is an infinity, for which a device may take that of its least number.
        let largest = Interval::point(x.high.max(self.least_normal));
        Ok(positive(largest)?.hull(Interval::ZERO))
    }

    fn sin(self, x: Interval) -> Real {
        self.wave(x, f64::sin, &[-FRAC_PI_2, FRAC_PI_2])
    }

    fn cos(self, x: Interval) -> Real {
        self.wave(x, f64::cos, &[0.0])
    }

    /// Vulkan asks for no precision outside one period.
    fn wave(self, x: Interval, function: fn(f64) -> f64, peaks: &[f64]) -> Real {
        let x = self.scaled_argument(x);
        let mut exact = x.map(function);
        for &peak in peaks.iter().filter(|&&peak| x.contains(peak)) {
            exact = exact.hull(Interval::point(function(peak)));
        }
        if x.magnitude() > PI {
            exact = Interval::new(-1.0, 1.0);
        }
        self.round(exact.widen(self.bound(0.5f64.powi(11), 0.5f64.powi(7))))
    }

    /// The other side of a right triangle whose hypotenuse is 1.
    fn other_side(self, x: Interval) -> Real {
        let square = self.square(x.within(-1.0, 1.0)?)?;
        self.sqrt(self.subtract(ONE, square)?.max(Interval::ZERO))
    }

    fn angle(self, exact: Interval) -> Real {
        // Near zero, the last place of the result is finer than anything that it is computed from.
        let range = self.within_ulps(exact, self.bound(4096.0, 5.0))?;
        self.round(range.hull(exact.widen(self.least_normal)))
    }

    pub(super) fn atan2(self, y: Interval, x: Interval) -> Real {
        if x == Interval::ZERO && y == Interval::ZERO {
            return Err(Cause::Domain.into());
        }
        // The angle jumps at the origin, and along the negative x axis.
        if y.contains(0.0) && x.low <= 0.0 {
            return Err(Doubt::Unspecified);
        }
        self.angle(y.combine(x, f64::atan2))
    }

    fn sinh(self, x: Interval) -> Real {
        self.multiply(self.subtract(self.exp(x)?, self.exp(x.negated())?)?, HALF)
    }

    fn cosh(self, x: Interval) -> Real {
        self.multiply(self.add(self.exp(x)?, self.exp(x.negated())?)?, HALF)
    }

    /// `log(x + sqrt(x * x + offset))`, for an `x` in the domain.
    fn inverse_hyperbolic(self, x: Interval, offset: Interval) -> Real {
        let root = self.sqrt(self.add(self.square(x)?, offset)?.max(Interval::ZERO))?;
        self.ln(self.add(x, root)?)
    }

    fn atanh(self, x: Interval) -> Real {
        let x = x.within((-1f64).next_up(), 1f64.next_down())?;
        let ratio = self.divide(self.add(ONE, x)?, self.subtract(ONE, x)?)?;
        self.multiply(self.ln(ratio)?, HALF)
    }
}
