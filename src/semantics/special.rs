//! Operations on infinities and NaNs, and those that make one.
//!
//! Unless a shader has `SignedZeroInfNanPreserve`, a compiler may assume that there are none. It may
//! then fold `isinf(x)`, `x == x` or `x - x`, and so those are not known. Where no such folding can
//! change the answer, every device gives that of IEEE 754, and shaders rely on it: a maximum starts
//! from minus infinity, and a mask adds that before `exp`. Those answers are known here.

use spirv::{GlslStd450Op as Glsl, Op};

use super::Operation::{self, Core};
use super::value::NotFinite;
use super::{Format, Interval, Number, Scalar, Value};

#[derive(Clone, Copy)]
enum Float {
    Finite(Interval),
    /// The infinity itself, which has its sign.
    Infinite(f64),
    Nan,
    /// An infinity of either sign, or a NaN.
    Either,
}
use Float::*;

/// The result of an operation that ranges alone leave unspecified, if more is known of it.
pub(super) fn evaluate(
    operation: Operation,
    operands: &[Number],
    result: Scalar,
    format: Format,
) -> Option<Value> {
    let read = |&number: &Number| Float::read(number, format);
    let floats: Vec<Float> = operands.iter().map(read).collect::<Option<_>>()?;
    if let (Core(op), Scalar::BOOL) = (operation, result) {
        return compare(op, &floats, format).map(Value::from);
    }
    let rules = Rules { format, result };
    let float = match (operation, &floats[..]) {
        (Core(Op::FNegate), &[x]) => x.negated(),
        (Core(Op::FConvert), &[Finite(x)]) => rules.overflow(x)?,
        (Core(Op::FConvert), &[x]) => x,
        (Core(Op::FAdd), &[a, b]) => rules.add(a, b)?,
        (Core(Op::FSub), &[a, b]) => rules.add(a, b.negated())?,
        (Core(Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar), &[a, b]) => {
            rules.multiply(a, b)?
        }
        (Core(Op::FDiv), &[a, b]) => rules.divide(a, b, operands[1])?,
        (Operation::Glsl(op), _) => rules.function(op, &floats)?,
        _ => return None,
    };
    Some(match float {
        Finite(range) => Value::float(format.round(range), result),
        Infinite(infinity) => Value::Exact(result.encode(infinity)),
        Nan if format.mode.keeps_infinities => Value::NotFinite(NotFinite::Nan),
        Nan | Either => Value::NotFinite(NotFinite::Any),
    })
}

impl Float {
    fn read(number: Number, format: Format) -> Option<Self> {
        if !number.ty.is_float() {
            return None;
        }
        Some(match number.value {
            Value::NotFinite(NotFinite::Any) => Either,
            _ if number.is_nan() => Nan,
            Value::Exact(bits) if number.is_not_finite() => Infinite(number.ty.decode(bits)),
            _ if number.ty.bits == 32 && format.greatest == Format::RELAXED.greatest => {
                Finite(format.operand(number).ok()?)
            }
            _ => Finite(Format::of(number.ty).operand(number).ok()?),
        })
    }

    fn negated(self) -> Self {
        match self {
            Finite(range) => Finite(range.negated()),
            Infinite(infinity) => Infinite(-infinity),
            other => other,
        }
    }

    /// Where it lies among the numbers.
    fn place(self) -> Option<Interval> {
        match self {
            Finite(range) => Some(range),
            Infinite(infinity) => Some(Interval::point(infinity)),
            Nan | Either => None,
        }
    }

    fn min(self, other: Self) -> Option<Self> {
        let least = self.place()?.min(other.place()?);
        Some(if least.low.is_finite() {
            Finite(least)
        } else {
            Infinite(least.low)
        })
    }

    fn max(self, other: Self) -> Option<Self> {
        Some(self.negated().min(other.negated())?.negated())
    }
}

/// 1 or -1, if the number has that sign in any order of evaluation.
fn sign(range: Interval) -> Option<f64> {
    let is_certain = !range.contains(0.0) && !range.has_cancelled();
    is_certain.then(|| range.low.signum())
}

struct Rules {
    format: Format,
    result: Scalar,
}

impl Rules {
    /// For an exact result that is far too large for its type.
    fn overflow(&self, exact: Interval) -> Option<Float> {
        (exact.abs().low / 2.0 > Format::of(self.result).greatest).then_some(Either)
    }

    /// A NaN that a rearrangement may cancel, as in `x - x` and `x * 0`.
    fn fragile_nan(&self) -> Float {
        if self.format.mode.keeps_order {
            Nan
        } else {
            Either
        }
    }

    fn add(&self, a: Float, b: Float) -> Option<Float> {
        Some(match (a, b) {
            (Finite(a), Finite(b)) => self.overflow(a.combine(b, |a, b| a + b))?,
            (Finite(_), other) | (other, Finite(_)) => other,
            (Infinite(a), Infinite(b)) if a == b => Infinite(a),
            (Either, _) | (_, Either) => Either,
            _ => self.fragile_nan(),
        })
    }

    fn multiply(&self, a: Float, b: Float) -> Option<Float> {
        Some(match (a, b) {
            (Finite(a), Finite(b)) => self.overflow(a.combine(b, |a, b| a * b))?,
            (Either, _) | (_, Either) => Either,
            (Finite(zero), _) | (_, Finite(zero)) if zero == Interval::ZERO => self.fragile_nan(),
            (Nan, _) | (_, Nan) => Nan,
            (Infinite(a), Infinite(b)) => Infinite(a * b),
            (Infinite(infinity), Finite(factor)) | (Finite(factor), Infinite(infinity)) => {
                sign(factor).map_or(Either, |sign| Infinite(sign * infinity))
            }
        })
    }

    fn divide(&self, a: Float, b: Float, divisor: Number) -> Option<Float> {
        let keeps_infinities = self.format.mode.keeps_infinities;
        Some(match (a, b) {
            (
                Finite(a),
                Finite(Interval {
                    low: 0.0,
                    high: 0.0,
                    ..
                }),
            ) if !a.contains(0.0) => match (sign(a), divisor.value) {
                (Some(sign), Value::Exact(zero)) if keeps_infinities => {
                    Infinite(sign / divisor.ty.decode(zero))
                }
                _ => Either,
            },
            (Finite(a), Finite(b)) if !b.contains(0.0) => {
                self.overflow(a.combine(b, |a, b| a / b))?
            }
            (Finite(_), Infinite(_)) if keeps_infinities => Finite(Interval::ZERO),
            (Finite(_), _) => return None,
            (Infinite(infinity), Finite(b)) => {
                sign(b).map_or(Either, |sign| Infinite(sign * infinity))
            }
            (Nan, Finite(_)) => Nan,
            _ => Either,
        })
    }

    fn function(&self, op: Glsl, operands: &[Float]) -> Option<Float> {
        use Glsl::*;
        if operands.iter().all(|operand| matches!(operand, Finite(_))) {
            return None;
        }
        Some(match (op, operands) {
            (FAbs, [Infinite(_)]) => Infinite(f64::INFINITY),
            (FAbs, _) => Either,
            (FMin | NMin, &[a, b]) => a.min(b)?,
            (FMax | NMax, &[a, b]) => a.max(b)?,
            (FClamp | NClamp, &[x, low, high])
                if high.place()?.is_less(low.place()?) == Ok(false) =>
            {
                x.max(low)?.min(high)?
            }
            (Exp | Exp2, &[Infinite(x)]) if x < 0.0 => {
                Finite(Interval::new(0.0, self.format.least_normal))
            }
            (Exp | Exp2, [Infinite(_)]) => Either,
            // A finite product does not change an addend that is not finite.
            (Fma, &[Finite(_), Finite(_), Infinite(addend)]) => Infinite(addend),
            (Fma | FMix, _) => Either,
            _ => return None,
        })
    }
}

fn compare(op: Op, operands: &[Float], format: Format) -> Option<bool> {
    use Op::*;
    let is_finite = |operand: &Float| matches!(operand, Finite(_));
    let is_kept = format.mode.keeps_infinities;
    match (op, operands) {
        (_, [Either] | [Either, _] | [_, Either]) => None,
        (IsNan, [x]) if is_kept => Some(matches!(x, Nan)),
        (IsInf, [x]) if is_kept => Some(matches!(x, Infinite(_))),
        (_, [Nan, _] | [_, Nan]) if is_kept => Some(matches!(
            op,
            FUnordEqual
                | FUnordNotEqual
                | FUnordLessThan
                | FUnordGreaterThan
                | FUnordLessThanEqual
                | FUnordGreaterThanEqual
        )),
        (_, [a, b]) if is_finite(a) && is_finite(b) => None,
        (_, [a, b]) if is_kept || is_finite(a) || is_finite(b) => {
            a.place()?.compare(op, b.place()?)?.ok()
        }
        _ => None,
    }
}
