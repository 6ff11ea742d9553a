//! Operations on single floats, and conversions from and to them.

use spirv::{GlslStd450Op as Glsl, Op};

use super::interval::Real;
use super::{
    Cause, Decorations, Denormals, Doubt, Format, Interval, Kind, MAX_OPERANDS, Number, Operation,
    Scalar, Value, mask, nearest, sign_extend, special,
};

pub(super) fn evaluate(
    operation: Operation,
    operands: &[Number],
    result: Scalar,
    format: Format,
    decorations: Decorations,
) -> Option<Value> {
    let value = match (operation, operands) {
        (Operation::Core(op), &[operand]) if is_conversion(op) => {
            convert(op, operand, result, format, decorations)
        }
        _ => compute(operation, operands, result, format)?,
    };
    Some(match value {
        Value::UNSPECIFIED => {
            special::evaluate(operation, operands, result, format).unwrap_or(value)
        }
        Value::Range(range)
            if range == Interval::ZERO && has_signed_zero(operation, range, format) =>
        {
            nearest(operation, operands, result).map_or(value, Value::Exact)
        }
        _ => value,
    })
}

/// Whether a result of zero must have the sign that IEEE 754 gives it.
fn has_signed_zero(operation: Operation, zero: Interval, format: Format) -> bool {
    format.mode.keeps_signed_zeros
        && format.mode.denormals != Denormals::Flush
        && matches!(operation, Operation::Core(_))
        && !zero.is_expression()
}

fn compute(
    operation: Operation,
    operands: &[Number],
    result: Scalar,
    format: Format,
) -> Option<Value> {
    // An operand in doubt counts as 1 here, so that an unknown operation is still found out.
    let mut ranges = [Interval::ONE; MAX_OPERANDS];
    let mut doubt = Doubt::among(operands.iter().map(|operand| operand.value));
    for (range, &operand) in ranges.iter_mut().zip(operands) {
        let read = match operand.ty.kind {
            Kind::Float => format.operand(operand),
            _ => signed(operand).map(|number| Interval::point(number as f64)),
        };
        match read {
            Ok(read) => *range = read,
            Err(found) => doubt = doubt.and(Err(found)),
        }
    }
    let ranges = &ranges[..operands.len()];
    let float = |range: Real| Value::float(range.map(|range| format.flush(range)), result);
    let value = match operation {
        Operation::Core(op) if result == Scalar::BOOL => {
            Value::from_bits(compare(op, ranges, format)?.map(u64::from))
        }
        Operation::Core(op) => float(core(op, ranges, format)?),
        Operation::Glsl(op) => float(glsl(op, ranges, format)?),
    };
    Some(doubt.map_or_else(Value::Doubt, |()| value))
}

fn signed(number: Number) -> Result<i64, Doubt> {
    Ok(sign_extend(number.value.bits()?, number.ty.bits))
}

fn is_conversion(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | FConvert | QuantizeToF16
    )
}

fn convert(
    op: Op,
    operand: Number,
    result: Scalar,
    format: Format,
    decorations: Decorations,
) -> Value {
    let from_integer = |whole: i128| {
        let near = whole as f64;
        let slack = if near as i128 == whole { 0.0 } else { 4096.0 };
        format.round_once(Interval::point(near).widen(slack))
    };
    // No expression is rearranged across a change of width.
    let own = || {
        let exactly = Decorations {
            relaxed_precision: false,
            ..decorations
        };
        let range = Format::new(operand.ty, Operation::Core(op), exactly).operand(operand)?;
        Ok(Interval::new(range.low, range.high))
    };
    let to_integer = |least: f64, end: f64| {
        if operand.is_not_finite() && operand.value.bits().is_ok() {
            return Err(Cause::Conversion.into());
        }
        // Flushing a denormal changes nothing here, and a conversion does not round its operand.
        let whole = operand.range()?.map(f64::trunc);
        if whole.high < least || whole.low >= end {
            Err(Cause::Conversion.into())
        } else if whole.is_point() {
            Ok(whole.low as i128 as u64 & mask(result.bits))
        } else {
            Err(Doubt::Unspecified)
        }
    };
    let half = || 2f64.powi(result.bits as i32 - 1);
    let range = match op {
        Op::ConvertFToU => return Value::from_bits(to_integer(0.0, 2.0 * half())),
        Op::ConvertFToS => return Value::from_bits(to_integer(-half(), half())),
        Op::ConvertSToF => signed(operand).and_then(|whole| from_integer(whole.into())),
        Op::ConvertUToF => (operand.value.bits()).and_then(|whole| from_integer(whole.into())),
        Op::QuantizeToF16 => own().and_then(|range| Format::HALF.round(range)),
        _ => own().and_then(|range| format.round_once(range)),
    };
    Value::float(range.map(|range| format.flush(range)), result)
}

fn compare(op: Op, operands: &[Interval], format: Format) -> Option<Result<bool, Doubt>> {
    match (op, operands) {
        (Op::IsNan | Op::IsInf, [_]) => Some(Ok(false)),
        (_, &[a, b]) => {
            // A term may move to the other side, as from `x - 0.5 < 0.1` to `x < 0.6`.
            if (a.has_cancelled() || b.has_cancelled())
                && let Ok(difference) = format.subtract(a, b)
            {
                return difference.compare(op, Interval::ZERO);
            }
            a.compare(op, b)
        }
        _ => None,
    }
}

fn core(op: Op, operands: &[Interval], format: Format) -> Option<Real> {
    use Op::*;
    Some(match (op, operands) {
        (FNegate, [a]) => Ok(a.negated()),
        (FAdd, &[a, b]) => format.add(a, b),
        (FSub, &[a, b]) => format.subtract(a, b),
        (FMul | VectorTimesScalar | MatrixTimesScalar, &[a, b]) => format.multiply(a, b),
        (FDiv, &[a, b]) => format.divide(a, b),
        (FRem, &[a, b]) => remainder(format, a, b, f64::trunc),
        (FMod, &[a, b]) => remainder(format, a, b, f64::floor),
        _ => return None,
    })
}

fn remainder(format: Format, a: Interval, b: Interval, to_whole: fn(f64) -> f64) -> Real {
    if b == Interval::ZERO {
        return Err(Cause::ZeroDivisor.into());
    }
    let quotient = format.divide(a, b)?.map(to_whole);
    format.subtract(a, format.multiply(b, quotient)?)
}

fn glsl(op: Glsl, operands: &[Interval], format: Format) -> Option<Real> {
    use Glsl::*;
    Some(match (op, operands) {
        (FAbs, [x]) => Ok(x.abs()),
        (FSign, [x]) => Ok(x.map(|x| if x == 0.0 { 0.0 } else { x.signum() })),
        (Floor, [x]) => Ok(x.map(f64::floor)),
        (Ceil, [x]) => Ok(x.map(f64::ceil)),
        (Trunc, [x]) => Ok(x.map(f64::trunc)),
        (RoundEven, [x]) => Ok(x.map(f64::round_ties_even)),
        // A half may go either way.
        (Round, [x]) => Ok(Interval::new((x.low - 0.5).ceil(), (x.high + 0.5).floor())),
        (Fract, &[x]) => fraction(format, x, f64::floor).map(|range| range.clamp(0.0, 1.0)),
        (_, &[x]) => Format::elementary(op)?(format, x),
        (FMin | NMin, &[a, b]) => Ok(a.min(b)),
        (FMax | NMax, &[a, b]) => Ok(a.max(b)),
        (Step, &[edge, x]) => Ok(match x.is_less(edge) {
            Ok(true) => Interval::ZERO,
            Ok(false) => Interval::ONE,
            Err(_) => Interval::new(0.0, 1.0),
        }),
        (Pow, &[x, y]) => format.pow(x, y),
        (Atan2, &[y, x]) => format.atan2(y, x),
        (Ldexp, &[x, exponent]) => scale(format, x, exponent.low),
        (FClamp | NClamp, &[x, low, high]) => match high.is_less(low) {
            Ok(false) => Ok(x.max(low).min(high)),
            Ok(true) => Err(Cause::Domain.into()),
            Err(doubt) => Err(doubt),
        },
        (Fma, &[a, b, c]) => (format.multiply(a, b)).and_then(|product| format.add(product, c)),
        (FMix, &[x, y, a]) => mix(format, x, y, a),
        (SmoothStep, &[from, to, x]) => smooth_step(format, from, to, x),
        _ => return None,
    })
}

fn fraction(format: Format, x: Interval, to_whole: fn(f64) -> f64) -> Real {
    let whole = x.map(to_whole);
    Ok(format.subtract(x, whole)?.clamp(-1.0, 1.0))
}

fn scale(format: Format, x: Interval, exponent: f64) -> Real {
    // The power of two must itself be a normal number, or a device may flush it or overflow.
    let factor = format.round(Interval::point(
        exponent.exp2().max(f64::MIN_POSITIVE / 2.0),
    ))?;
    format.multiply(x, factor)
}

/// Devices use either of two formulas.
fn mix(format: Format, x: Interval, y: Interval, a: Interval) -> Real {
    let rest = format.subtract(Interval::ONE, a)?;
    let weighted = format.add(format.multiply(x, rest)?, format.multiply(y, a)?)?;
    let stepped = format.add(x, format.multiply(format.subtract(y, x)?, a)?)?;
    Ok(weighted.hull(stepped))
}

fn smooth_step(format: Format, from: Interval, to: Interval, x: Interval) -> Real {
    if !from.is_less(to)? {
        return Err(Cause::Domain.into());
    }
    let ratio = format.divide(format.subtract(x, from)?, format.subtract(to, from)?)?;
    let t = ratio.clamp(0.0, 1.0);
    let slope = format.subtract(Interval::point(3.0), format.add(t, t)?)?;
    format.multiply(format.square(t)?, slope)
}

/// The operations that split a float in two.
pub(super) fn pair(operation: Operation, operands: &[Number]) -> Option<[Value; 2]> {
    use Glsl::*;
    let (Operation::Glsl(op @ (Modf | ModfStruct | Frexp | FrexpStruct)), &[x]) =
        (operation, operands)
    else {
        return None;
    };
    let format = Format::of(x.ty);
    let range = match format.operand(x) {
        Ok(range) => range,
        Err(doubt) => return Some([doubt.into(); 2]),
    };
    if matches!(op, Modf | ModfStruct) {
        let parts = [
            fraction(format, range, f64::trunc),
            Ok(range.map(f64::trunc)),
        ];
        return Some(parts.map(|part| Value::float(part, x.ty)));
    }
    if range == Interval::ZERO {
        return Some([Value::Range(range), Value::Exact(0)]);
    }
    // A logarithm would round up for a double just below a power of two.
    let exponent = range.abs().map(|x| (x.to_bits() >> 52) as f64 - 1022.0);
    if !exponent.is_point() {
        return Some([Value::UNSPECIFIED; 2]);
    }
    let significand = range.map(|x| x / (exponent.low - 1.0).exp2() / 2.0);
    Some([
        Value::float(Ok(significand), x.ty),
        Value::Exact(Scalar::I32.encode(exponent.low)),
    ])
}
