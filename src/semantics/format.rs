//! Rounds ranges of floats in every way that Vulkan allows.
//!
//! A device may round either way, and flush a denormal to zero. So the ends of an exact range are
//! rounded outwards, and the range then still holds the unrounded result, which covers a fused
//! operation. Float controls take some of that freedom away. A result that may overflow is unspecified.

use spirv::{GlslStd450Op as Glsl, Op};

use super::controls::{Denormals, Mode, Rounding};
use super::interval::Real;
use super::terms::Precision;
use super::{Decorations, Doubt, Interval, Number, Operation, Scalar};

/// The least precision with which a device may compute.
#[derive(Clone, Copy)]
pub struct Format {
    pub(super) precision: Precision,
    pub(super) least_normal: f64,
    pub(super) greatest: f64,
    pub(super) mode: Mode,
}

impl Format {
    pub const HALF: Self = Self {
        precision: Precision::Half,
        least_normal: 1.0 / 16384.0,
        greatest: 65504.0,
        mode: Mode::LOOSE,
    };
    pub(super) const RELAXED: Self = Self {
        greatest: 16384.0,
        ..Self::HALF
    };
    pub const SINGLE: Self = Self {
        precision: Precision::Single,
        least_normal: f32::MIN_POSITIVE as f64,
        greatest: f32::MAX as f64,
        mode: Mode::LOOSE,
    };
    /// Vulkan asks no more precision of a double than of a single.
    const DOUBLE: Self = Self {
        least_normal: f64::MIN_POSITIVE,
        greatest: f64::MAX,
        ..Self::SINGLE
    };

    pub fn of(ty: Scalar) -> Self {
        match ty.bits {
            16 => Self::HALF,
            64 => Self::DOUBLE,
            _ => Self::SINGLE,
        }
    }

    /// The format of one instruction, with those of the float controls that it must respect.
    pub(super) fn new(ty: Scalar, operation: Operation, decorations: Decorations) -> Self {
        let (mut format, mut mode) = (Self::of(ty), decorations.controls.of(ty));
        if decorations.relaxed_precision && ty.bits == 32 {
            format = Self::RELAXED;
            mode = Mode {
                keeps_order: mode.keeps_order,
                ..Mode::LOOSE
            };
        }
        if is_formula(operation) {
            mode.keeps_order = false;
        }
        if is_formula(operation) || ty.bits == 64 {
            mode.rounding = None;
        }
        if mode.denormals == Denormals::Preserve && !can_preserve_denormals(operation) {
            mode.denormals = Denormals::MayFlush;
        }
        Self { mode, ..format }
    }

    pub(super) fn is_half(self) -> bool {
        self.precision == Precision::Half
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
        (1 << (52 - self.precision.fraction_bits())) - 1
    }

    /// The unit in the last place of a number of this size.
    pub(super) fn ulp(self, magnitude: f64) -> f64 {
        let exponent = magnitude.max(self.least_normal).to_bits() & 0x7ff << 52;
        f64::from_bits(exponent) * self.precision.epsilon()
    }

    fn round_up(self, number: f64) -> f64 {
        let (bits, lost) = (number.to_bits(), self.lost_bits());
        if number >= self.least_normal {
            return f64::from_bits((bits + lost) & !lost);
        }
        if number <= -self.least_normal {
            return f64::from_bits(bits & !lost);
        }
        match self.mode.denormals {
            Denormals::MayFlush | Denormals::Flush if number <= 0.0 => 0.0,
            Denormals::MayFlush => self.least_normal,
            Denormals::Flush | Denormals::Preserve => {
                (number / self.ulp(0.0)).ceil() * self.ulp(0.0)
            }
        }
    }

    /// A result that is rounded in either direction.
    pub fn round(self, exact: Interval) -> Real {
        if exact.low >= -self.greatest && exact.high <= self.greatest {
            let rounded = exact.with_ends(-self.round_up(-exact.low), self.round_up(exact.high));
            if rounded.magnitude() <= self.greatest {
                return Ok(rounded);
            }
        }
        Err(Doubt::Unspecified)
    }

    /// A result that is rounded just once, and so follows the rounding mode if there is one.
    pub(super) fn round_once(self, exact: Interval) -> Real {
        let both = self.round(exact)?;
        let Some(rounding) = self.mode.rounding else {
            return Ok(both);
        };
        let may_flush =
            exact.magnitude() < self.least_normal && self.mode.denormals != Denormals::Preserve;
        if !exact.is_point() || both.is_point() || may_flush {
            return Ok(both);
        }
        let (below, above) = (exact.low - both.low, both.high - exact.low);
        let goes_down = match rounding {
            Rounding::ToEven if below == above => both.low / (both.high - both.low) % 2.0 == 0.0,
            Rounding::ToEven => below < above,
            Rounding::ToZero => exact.low > 0.0,
            Rounding::Up => false,
            Rounding::Down => true,
        };
        let end = if goes_down { both.low } else { both.high };
        Ok(both.with_ends(end, end))
    }

    /// The last step of an instruction: zero for a denormal, if the shader demands that.
    pub(super) fn flush(self, result: Interval) -> Interval {
        if self.mode.denormals == Denormals::Flush && result.magnitude() < self.least_normal {
            result.with_ends(0.0, 0.0)
        } else {
            result
        }
    }

    /// A result that may be off by some units in the last place.
    pub fn within_ulps(self, exact: Interval, ulps: f64) -> Real {
        let error = |end: f64| ulps * self.ulp(end.abs());
        let range = exact.with_ends(exact.low - error(exact.low), exact.high + error(exact.high));
        // An error that is relative to the result does not change its sign.
        self.round(range.with_sign_of(exact))
    }
}

/// Whether an operation takes its precision from a formula, which a device may rearrange even under
/// `NoContraction`.
fn is_formula(operation: Operation) -> bool {
    use Op::*;
    match operation {
        Operation::Core(op) => matches!(
            op,
            FRem | FMod | Dot | MatrixTimesVector | VectorTimesMatrix | MatrixTimesMatrix
        ),
        Operation::Glsl(_) => true,
    }
}

fn can_preserve_denormals(operation: Operation) -> bool {
    use Glsl::*;
    match operation {
        Operation::Core(op) => !matches!(op, Op::FDiv | Op::FRem | Op::FMod),
        Operation::Glsl(FAbs | FSign | Radians | Degrees | FMix | Fma) => true,
        Operation::Glsl(op) => matches!(op, FMin | FMax | FClamp | NMin | NMax | NClamp),
    }
}
