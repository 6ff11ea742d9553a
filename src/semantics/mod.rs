//! What each operation on numbers gives, by the rules of SPIR-V and Vulkan.
//!
//! The answer for each component is a [`Value`]: exact bits, a range of floats, unspecified, or
//! undefined. An operation that is not known here gives [`NotSupported`], and never a guess.
//! The interpreter and constant propagation both compute with [`evaluate`].

mod arithmetic;
mod bits;
mod controls;
mod doubt;
mod elementary;
mod float;
mod format;
mod integer;
mod interval;
mod linear;
mod nearest;
mod numbers;
mod operation;
mod packing;
mod special;
mod terms;
mod value;

use spirv::Op;

pub use bits::Bits;
pub use controls::{Controls, Denormals, Mode, Rounding};
pub use doubt::{Cause, Doubt};
pub use format::Format;
pub use interval::Interval;
pub use nearest::nearest;
pub use numbers::{Kind, Scalar, mask, sign_extend};
use operation::MAX_OPERANDS;
pub use operation::{Decorations, Operand, Operation, Shape};
pub use packing::bit_cast;
pub use value::{NotFinite, Number, Pointer, Value};

/// The operation is unknown, or does not take such operands.
#[derive(Debug)]
pub struct NotSupported;

/// Appends the components of the result to `out`. For an operation that gives two results, such as
/// `OpIAddCarry` or `Modf`, `result` is the shape of the first, and the second follows it.
pub fn evaluate(
    operation: Operation,
    operands: &[Operand],
    result: Shape,
    decorations: Decorations,
    out: &mut Vec<Value>,
) -> Result<(), NotSupported> {
    let Some(first) = operands.first() else {
        return Err(NotSupported);
    };
    let float = if result.scalar.is_float() {
        result.scalar
    } else {
        first.shape.scalar
    };
    let format = Format::new(float, operation, decorations);
    if linear::handles(operation) {
        return linear::evaluate(operation, operands, result, format, out).ok_or(NotSupported);
    }
    if packing::handles(operation) {
        return packing::evaluate(operation, operands, result, out).ok_or(NotSupported);
    }
    let mut numbers = [Number::new(Value::UNSPECIFIED, result.scalar); MAX_OPERANDS];
    let numbers = numbers.get_mut(..operands.len()).ok_or(NotSupported)?;
    let mut seconds = Vec::new();
    for index in 0..result.count {
        for (number, operand) in numbers.iter_mut().zip(operands) {
            *number = operand.component(index).ok_or(NotSupported)?;
        }
        let pair = integer::pair(operation, numbers).or_else(|| float::pair(operation, numbers));
        if let Some([first, second]) = pair {
            out.push(first);
            seconds.push(second);
            continue;
        }
        let value = match (operation, &*numbers) {
            (Operation::Core(Op::Select), &[condition, yes, no]) => {
                Some(select(condition.value, yes, no.value))
            }
            _ if float.is_float() => {
                float::evaluate(operation, numbers, result.scalar, format, decorations)
            }
            _ => integer::evaluate(operation, numbers, result.scalar, decorations),
        };
        out.push(value.ok_or(NotSupported)?);
    }
    out.append(&mut seconds);
    Ok(())
}

/// One component of `OpSelect`. What is not chosen may be undefined.
pub fn select(condition: Value, yes: Number, no: Value) -> Value {
    match condition.bits() {
        Ok(0) => no,
        Ok(_) => yes.value,
        Err(Doubt::Unspecified) => yes.either(no),
        Err(undefined) => undefined.into(),
    }
}

/// What a value may become where it is decorated with `RelaxedPrecision`.
pub fn relax(number: Number) -> Value {
    match (number.ty.kind, number.value) {
        _ if number.ty.bits != 32 => number.value,
        (Kind::Float, _) if number.is_not_finite() => number.value,
        (_, Value::Packed { .. }) => Value::UNSPECIFIED,
        (Kind::Float, _) => Value::float(Format::RELAXED.operand(number), number.ty),
        (Kind::Signed, Value::Exact(bits)) if i16::try_from(bits as i32).is_err() => {
            Value::UNSPECIFIED
        }
        (Kind::Unsigned, Value::Exact(bits)) if u16::try_from(bits).is_err() => Value::UNSPECIFIED,
        _ => number.value,
    }
}
