//! What each operation on numbers gives, by the rules of SPIR-V and Vulkan.
//!
//! The answer for each component is a [`Value`]: exact bits, a range of floats, unspecified, or
//! undefined. An operation that is not known here gives [`NotSupported`], and never a guess.
//! The interpreter and constant propagation both compute with [`evaluate`].

mod elementary;
mod float;
mod integer;
mod interval;
mod linear;
mod nearest;
mod numbers;
mod packing;
mod value;

use spirv::{GlslStd450Op, Op};

pub use interval::{Format, Interval};
pub use nearest::nearest;
pub use numbers::{Kind, Scalar, mask, sign_extend};
pub use value::{Cause, Doubt, Number, Pointer, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Core(Op),
    Glsl(GlslStd450Op),
}

/// The type of a scalar, a vector or a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub scalar: Scalar,
    /// All components together.
    pub count: usize,
    /// The components of a vector, or of one column.
    pub rows: usize,
}

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    /// A matrix is held column by column.
    pub values: &'a [Value],
    pub shape: Shape,
}

/// The decorations that bear on a result.
#[derive(Clone, Copy, Default)]
pub struct Decorations {
    pub relaxed_precision: bool,
    pub no_contraction: bool,
    pub no_signed_wrap: bool,
    pub no_unsigned_wrap: bool,
}

/// The operation is unknown, or does not take such operands.
#[derive(Debug)]
pub struct NotSupported;

/// The most operands of an operation that works component by component.
const MAX_OPERANDS: usize = 4;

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
    let format = Format::new(float, decorations);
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
            _ if float.is_float() => float::evaluate(operation, numbers, result.scalar, format),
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
        (Kind::Float, _) => Value::float(Format::RELAXED.operand(number), number.ty),
        (Kind::Signed, Value::Exact(bits)) if i16::try_from(bits as i32).is_err() => {
            Value::UNSPECIFIED
        }
        (Kind::Unsigned, Value::Exact(bits)) if u16::try_from(bits).is_err() => Value::UNSPECIFIED,
        _ => number.value,
    }
}

impl Shape {
    pub fn vector(scalar: Scalar, count: usize) -> Self {
        Self {
            scalar,
            count,
            rows: count,
        }
    }
}

impl Operand<'_> {
    /// A scalar stands for every component.
    pub fn component(&self, index: usize) -> Option<Number> {
        let value = match self.values {
            [only] => only,
            values => values.get(index)?,
        };
        Some(Number::new(*value, self.shape.scalar))
    }

    pub fn numbers(&self) -> impl Iterator<Item = Number> + Clone {
        let ty = self.shape.scalar;
        self.values.iter().map(move |&value| Number::new(value, ty))
    }
}
