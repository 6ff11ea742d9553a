//! Operations on single floats, and conversions from and to them.

use spirv::{GlslStd450Op as Glsl, Op};

use super::interval::Real;
use super::{
    Cause, Doubt, Format, Interval, Kind, MAX_OPERANDS, Number, Operation, Scalar, Value, mask,
    sign_extend,
};

pub(super) fn evaluate(
    operation: Operation,
    operands: &[Number],
    result: Scalar,
    format: Format,
) -> Option<Value> {
    if let (Operation::Core(op), &[operand]) = (operation, operands)
        && let Some(value) = convert(op, operand, result, format)
    {
        return Some(value);
    }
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
    let value = match operation {
        Operation::Core(op) if result == Scalar::BOOL => {
            Value::from_bits(compare(op, ranges)?.map(u64::from))
        }
        Operation::Core(op) => Value::float(core(op, ranges, format)?, result),
        Operation::Glsl(op) => Value::float(glsl(op, ranges, format)?, result),
    };
    Some(doubt.map_or_else(Value::Doubt, |()| value))
}

fn signed(number: Number) -> Result<i64, Doubt> {
    Ok(sign_extend(number.value.bits()?, number.ty.bits))
}

fn convert(op: Op, operand: Number, result: Scalar, format: Format) -> Option<Value> {
    let from_integer = |whole: i128| {
        let near = whole as f64;
        let slack = if near as i128 == whole { 0.0 } else { 4096.0 };
        format.round(Interval::point(near).widen(slack))
    };
    let own = || Format::of(operand.ty).operand(operand);
    let to_integer = |least: f64, end: f64| {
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
        Op::ConvertFToU => return Some(Value::from_bits(to_integer(0.0, 2.0 * half()))),
        Op::ConvertFToS => return Some(Value::from_bits(to_integer(-half(), half()))),
        Op::ConvertSToF => signed(operand).and_then(|whole| from_integer(whole.into())),
        Op::ConvertUToF => (operand.value.bits()).and_then(|whole| from_integer(whole.into())),
        Op::FConvert => own().and_then(|range| format.round(range)),
        Op::QuantizeToF16 => own().and_then(|range| Format::HALF.round(range)),
        _ => return None,
    };
    Some(Value::float(range, result))
}

/// A range holds no NaN, so the ordered and the unordered comparisons agree.
fn compare(op: Op, operands: &[Interval]) -> Option<Result<bool, Doubt>> {
    use Op::*;
    let not = |truth: bool| !truth;
    Some(match (op, operands) {
        (IsNan | IsInf, [_]) => Ok(false),
        (FOrdEqual | FUnordEqual, &[a, b]) => a.is_equal(b),
        (FOrdNotEqual | FUnordNotEqual, &[a, b]) => a.is_equal(b).map(not),
        (FOrdLessThan | FUnordLessThan, &[a, b]) => a.is_less(b),
        (FOrdGreaterThan | FUnordGreaterThan, &[a, b]) => b.is_less(a),
        (FOrdLessThanEqual | FUnordLessThanEqual, &[a, b]) => b.is_less(a).map(not),
        (FOrdGreaterThanEqual | FUnordGreaterThanEqual, &[a, b]) => a.is_less(b).map(not),
        _ => return None,
    })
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
