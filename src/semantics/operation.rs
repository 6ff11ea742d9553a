//! An operation, and what it is given.

use spirv::{GlslStd450Op, Op};

use super::{Controls, Number, Scalar, Value};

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
    /// Those of the entry point, as this instruction's decorations change them.
    pub controls: Controls,
    pub no_signed_wrap: bool,
    pub no_unsigned_wrap: bool,
}

/// The most operands of an operation that works component by component.
pub(super) const MAX_OPERANDS: usize = 4;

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
