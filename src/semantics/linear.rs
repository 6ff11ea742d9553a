//! Operations that combine the components of vectors and matrices of floats.

use spirv::{GlslStd450Op as Glsl, Op};

use super::Operation::{self, Core};
use super::interval::Real;
use super::{Cause, Doubt, Format, Interval, Operand, Shape, Value};

type Vector = Vec<Interval>;

pub(super) fn handles(operation: Operation) -> bool {
    use {Glsl::*, Op::*};
    matches!(
        operation,
        Core(Dot | OuterProduct | Transpose)
            | Core(MatrixTimesVector | VectorTimesMatrix | MatrixTimesMatrix)
            | Operation::Glsl(Length | Distance | Normalize | Cross | FaceForward)
            | Operation::Glsl(Reflect | Refract | Determinant | MatrixInverse)
    )
}

pub(super) fn evaluate(
    operation: Operation,
    operands: &[Operand],
    result: Shape,
    format: Format,
    out: &mut Vec<Value>,
) -> Option<()> {
    match (operation, operands) {
        (Core(Op::Transpose), [matrix]) => {
            for row in 0..matrix.shape.rows {
                out.extend(matrix.values.iter().skip(row).step_by(matrix.shape.rows));
            }
        }
        (Core(op), &[left, right]) => {
            // Each is a product of matrices, with a vector as one row or one column.
            let rows = match op {
                Op::Dot | Op::VectorTimesMatrix => 1,
                _ => left.shape.rows,
            };
            for column in right.values.chunks((left.values.len() / rows).max(1)) {
                let column = Operand {
                    values: column,
                    ..right
                };
                for row in 0..rows {
                    let product = row_times_column(format, left, row, rows, column);
                    let product = product.map(|range| format.flush(range));
                    out.push(Value::float(product, result.scalar));
                }
            }
        }
        (Operation::Glsl(op), _) => {
            let all = operands.iter().flat_map(|operand| operand.values);
            let read = |operand: &Operand| operand.numbers().map(|x| format.operand(x)).collect();
            let vectors: Result<Vec<Vector>, Doubt> =
                Doubt::among(all.copied()).and_then(|()| operands.iter().map(read).collect());
            let computed = match vectors {
                Ok(vectors) => geometric(op, &vectors, format)?,
                Err(doubt) => Err(doubt),
            };
            match computed {
                Ok(ranges) => out.extend(
                    ranges
                        .iter()
                        .map(|&x| Value::float(Ok(format.flush(x)), result.scalar)),
                ),
                Err(doubt) => out.extend(std::iter::repeat_n(Value::from(doubt), result.count)),
            }
        }
        _ => return None,
    }
    Some(())
}

fn row_times_column(
    format: Format,
    left: Operand,
    row: usize,
    rows: usize,
    right: Operand,
) -> Real {
    let pairs = left.numbers().skip(row).step_by(rows).zip(right.numbers());
    Doubt::among(pairs.clone().flat_map(|(a, b)| [a.value, b.value]))?;
    let mut terms = Vec::with_capacity(right.values.len());
    for (a, b) in pairs {
        terms.push(format.multiply(format.operand(a)?, format.operand(b)?)?);
    }
    format.sum(&terms)
}

fn geometric(op: Glsl, operands: &[Vector], format: Format) -> Option<Result<Vector, Doubt>> {
    let single = |result: Real| result.map(|range| vec![range]);
    let side = operands.first()?.len().isqrt();
    let is_square = (2..=4).contains(&side) && side * side == operands[0].len();
    Some(match (op, operands) {
        (Glsl::Length, [x]) => single(format.length(x)),
        (Glsl::Distance, [x, y]) => single(format.minus(x, y).and_then(|x| format.length(&x))),
        (Glsl::Normalize, [x]) => format.normalize(x),
        (Glsl::Cross, [x, y]) if x.len() == 3 && y.len() == 3 => {
            let component = |(i, j): (usize, usize)| {
                format.subtract(format.multiply(x[i], y[j])?, format.multiply(x[j], y[i])?)
            };
            [(1, 2), (2, 0), (0, 1)]
                .into_iter()
                .map(component)
                .collect()
        }
        (Glsl::FaceForward, [normal, incident, reference]) => {
            format.face_forward(normal, incident, reference)
        }
        (Glsl::Reflect, [incident, normal]) => format.reflect(incident, normal),
        (Glsl::Refract, [incident, normal, eta]) => format.refract(incident, normal, *eta.first()?),
        (Glsl::Determinant, [matrix]) if is_square => single(format.determinant(matrix, side)),
        (Glsl::MatrixInverse, [matrix]) if is_square => format.inverse(matrix, side),
        _ => return None,
    })
}

impl Format {
    fn dot(self, x: &[Interval], y: &[Interval]) -> Real {
        let terms = x.iter().zip(y).map(|(&x, &y)| self.multiply(x, y));
        self.sum(&terms.collect::<Result<Vector, _>>()?)
    }

    fn minus(self, x: &[Interval], y: &[Interval]) -> Result<Vector, Doubt> {
        let pairs = x.iter().zip(y);
        pairs.map(|(&x, &y)| self.subtract(x, y)).collect()
    }

    fn times(self, x: &[Interval], factor: Interval) -> Result<Vector, Doubt> {
        x.iter().map(|&x| self.multiply(x, factor)).collect()
    }

    fn squared_length(self, x: &[Interval]) -> Real {
        let squares = x.iter().map(|&x| self.square(x));
        self.sum(&squares.collect::<Result<Vector, _>>()?)
    }

    fn length(self, x: &[Interval]) -> Real {
        self.sqrt(self.squared_length(x)?)
    }

    fn normalize(self, x: &[Interval]) -> Result<Vector, Doubt> {
        let square = self.squared_length(x)?;
        // Devices multiply by an inverse square root, or divide by the length.
        let inverse = self.inverse_sqrt(square)?;
        let divided = self.divide(Interval::ONE, self.sqrt(square)?)?;
        self.times(x, inverse.hull(divided))
    }

    fn face_forward(
        self,
        normal: &[Interval],
        incident: &[Interval],
        reference: &[Interval],
    ) -> Result<Vector, Doubt> {
        let faces = self.dot(reference, incident)?.is_less(Interval::ZERO)?;
        self.times(normal, Interval::point(if faces { 1.0 } else { -1.0 }))
    }

    fn reflect(self, incident: &[Interval], normal: &[Interval]) -> Result<Vector, Doubt> {
        let twice = self.multiply(Interval::point(2.0), self.dot(normal, incident)?)?;
        self.minus(incident, &self.times(normal, twice)?)
    }

    fn refract(
        self,
        incident: &[Interval],
        normal: &[Interval],
        eta: Interval,
    ) -> Result<Vector, Doubt> {
        let cosine = self.dot(normal, incident)?;
        let sine_squared = self.subtract(Interval::ONE, self.square(cosine)?)?;
        let k = self.subtract(
            Interval::ONE,
            self.multiply(self.square(eta)?, sine_squared)?,
        )?;
        if k.is_less(Interval::ZERO)? {
            return Ok(vec![Interval::ZERO; incident.len()]);
        }
        let along_normal = self.add(self.multiply(eta, cosine)?, self.sqrt(k)?)?;
        self.minus(
            &self.times(incident, eta)?,
            &self.times(normal, along_normal)?,
        )
    }

    /// Vulkan states no precision for this. The range covers any order of the sum of products.
    fn determinant(self, matrix: &[Interval], side: usize) -> Real {
        self.sum(&self.determinant_terms(matrix, side)?)
    }

    fn determinant_terms(self, matrix: &[Interval], side: usize) -> Result<Vector, Doubt> {
        if side == 1 {
            return Ok(matrix.to_vec());
        }
        let mut terms = Vec::new();
        for row in 0..side {
            let below = self.determinant_terms(&minor(matrix, side, 0, row), side - 1)?;
            terms.extend(self.times(&below, with_sign(matrix[row], row))?);
        }
        Ok(terms)
    }

    fn inverse(self, matrix: &[Interval], side: usize) -> Result<Vector, Doubt> {
        let determinant = self.determinant(matrix, side)?;
        if determinant == Interval::ZERO {
            return Err(Cause::Domain.into());
        }
        let factor = self.divide(Interval::ONE, determinant)?;
        let element = |index: usize| {
            let (column, row) = (index / side, index % side);
            let cofactor = self.determinant(&minor(matrix, side, row, column), side - 1)?;
            self.multiply(with_sign(cofactor, row + column), factor)
        };
        (0..matrix.len()).map(element).collect()
    }
}

/// A square matrix without one column and one row.
fn minor(matrix: &[Interval], side: usize, column: usize, row: usize) -> Vector {
    let kept = (0..matrix.len()).filter(|index| index / side != column && index % side != row);
    kept.map(|index| matrix[index]).collect()
}

fn with_sign(x: Interval, place: usize) -> Interval {
    if place.is_multiple_of(2) {
        x
    } else {
        x.negated()
    }
}
