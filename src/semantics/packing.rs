//! Operations that join components into fewer, or split them into more.

use spirv::{GlslStd450Op as Glsl, Op};

use super::Operation::{self, Core};
use super::{Bits, Doubt, Format, Interval, Kind, Number, Operand, Scalar, Shape, Value, mask};

pub(super) fn handles(operation: Operation) -> bool {
    match operation {
        Core(op) => matches!(op, Op::Bitcast | Op::Any | Op::All) || dot_signs(op).is_some(),
        Operation::Glsl(op) => packed_type(op).is_some(),
    }
}

/// The type of each field of the packed word.
fn packed_type(op: Glsl) -> Option<Scalar> {
    use Glsl::*;
    let (kind, bits) = match op {
        PackUnorm4x8 | UnpackUnorm4x8 => (Kind::Unsigned, 8),
        PackSnorm4x8 | UnpackSnorm4x8 => (Kind::Signed, 8),
        PackUnorm2x16 | UnpackUnorm2x16 => (Kind::Unsigned, 16),
        PackSnorm2x16 | UnpackSnorm2x16 => (Kind::Signed, 16),
        PackHalf2x16 | UnpackHalf2x16 => (Kind::Float, 16),
        PackDouble2x32 | UnpackDouble2x32 => (Kind::Unsigned, 32),
        _ => return None,
    };
    Some(Scalar { kind, bits })
}

/// How an integer dot product reads each of its operands.
fn dot_signs(op: Op) -> Option<[Kind; 2]> {
    match op {
        Op::SDot => Some([Kind::Signed; 2]),
        Op::UDot => Some([Kind::Unsigned; 2]),
        Op::SUDot => Some([Kind::Signed, Kind::Unsigned]),
        _ => None,
    }
}

pub(super) fn evaluate(
    operation: Operation,
    operands: &[Operand],
    result: Shape,
    out: &mut Vec<Value>,
) -> Option<()> {
    match (operation, operands) {
        (Core(Op::Any), [vector]) => out.push(decided_by(true, vector.values)),
        (Core(Op::All), [vector]) => out.push(decided_by(false, vector.values)),
        (Core(op), &[a, b]) => out.push(integer_dot(dot_signs(op)?, [a, b], result.scalar)),
        (Core(Op::Bitcast), [from])
        | (Operation::Glsl(Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32), [from]) => {
            out.extend(bit_cast(from.values, from.shape.scalar, result.scalar));
        }
        (Operation::Glsl(op), [from]) if from.shape.scalar.is_float() => {
            let field = packed_type(op)?;
            let fields: Vec<Value> = from.numbers().map(|x| pack(x, field)).collect();
            out.extend(bit_cast(&fields, field, result.scalar));
        }
        (Operation::Glsl(op), [from]) => {
            let field = packed_type(op)?;
            for value in bit_cast(from.values, from.shape.scalar, field) {
                let number = Number::new(value, field);
                let range = match field.kind {
                    Kind::Float => Format::HALF.operand(number),
                    _ => number.normalized(),
                };
                out.push(Value::float(range, result.scalar));
            }
        }
        _ => return None,
    }
    Some(())
}

/// `OpAny` or `OpAll`: one component with this truth settles the result.
fn decided_by(truth: bool, values: &[Value]) -> Value {
    if values.contains(&truth.into()) {
        return truth.into();
    }
    Doubt::among(values.iter().copied()).map_or_else(Value::Doubt, |()| (!truth).into())
}

/// The same bits, as more or fewer numbers of another type.
pub fn bit_cast(values: &[Value], from: Scalar, to: Scalar) -> Vec<Value> {
    let mut parts = Vec::new();
    if from.bits == to.bits {
        parts.extend(values.iter().map(|&x| Number::new(x, from).reinterpret(to)));
    } else if from.bits > to.bits {
        for &value in values {
            let whole = Number::new(value, from).to_bits();
            for start in (0..from.bits).step_by(to.bits as usize) {
                parts.push(whole.map_or_else(Value::Doubt, |whole| whole.part(start, to)));
            }
        }
    } else {
        for group in values.chunks((to.bits / from.bits) as usize) {
            let join = || {
                Doubt::among(group.iter().copied())?;
                let mut whole = Bits::exact(0);
                for (start, &part) in (0..).step_by(from.bits as usize).zip(group) {
                    whole = whole.or(Number::new(part, from).to_bits()?.shift(start)?)?;
                }
                Ok(whole.part(0, to))
            };
            parts.push(join().unwrap_or_else(Value::Doubt));
        }
    }
    parts
}

fn pack(number: Number, field: Scalar) -> Value {
    let packed = || {
        let range = Format::SINGLE.operand(number)?;
        if field.is_float() {
            return Ok(match number.value {
                Value::Exact(0) => number.value,
                _ => Value::float(Format::HALF.round(range), field),
            });
        }
        let steps = Format::SINGLE.round(field.steps(range))?;
        let rounded = Interval::new((steps.low - 0.5).ceil(), (steps.high + 0.5).floor());
        Ok(Value::Range(rounded))
    };
    packed().unwrap_or_else(Value::Doubt)
}

fn integer_dot(kinds: [Kind; 2], operands: [Operand; 2], result: Scalar) -> Value {
    let widen = |index: usize| {
        let Operand { values, shape } = operands[index];
        // A scalar holds four bytes.
        let bits = if values.len() == 1 {
            8
        } else {
            shape.scalar.bits
        };
        let kind = kinds[index];
        let parts = bit_cast(values, shape.scalar, Scalar { kind, bits });
        parts.into_iter().map(move |part| match kind {
            Kind::Signed => Ok(super::sign_extend(part.bits()?, bits) as u64),
            _ => part.bits(),
        })
    };
    let sum = || {
        Doubt::among(operands.iter().flat_map(|operand| operand.values).copied())?;
        let mut sum = 0u64;
        for (a, b) in widen(0).zip(widen(1)) {
            sum = sum.wrapping_add(a?.wrapping_mul(b?));
        }
        Ok(sum & mask(result.bits))
    };
    Value::from_bits(sum())
}

impl Scalar {
    /// The normalized integer of this type that stands for 1.
    pub fn full_scale(self) -> f64 {
        mask(self.bits - u32::from(self.kind == Kind::Signed)) as f64
    }

    /// A fraction as a normalized integer of this type, before it is rounded.
    pub fn steps(self, fraction: Interval) -> Interval {
        let least = if self.kind == Kind::Signed { -1.0 } else { 0.0 };
        fraction.clamp(least, 1.0).map(|x| x * self.full_scale())
    }
}

impl Number {
    /// The fraction that a normalized integer stands for. Only 0 and the ends are exact.
    pub fn normalized(self) -> Result<Interval, Doubt> {
        let exact = self.range()?.map(|x| x / self.ty.full_scale());
        let exact = exact.clamp(-1.0, 1.0);
        if exact.is_point() && exact.low.fract() == 0.0 {
            return Ok(exact);
        }
        Ok(Format::SINGLE.within_ulps(exact, 2.5)?.clamp(-1.0, 1.0))
    }
}
