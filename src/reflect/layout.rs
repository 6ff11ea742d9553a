//! Where the scalars of a buffer or of the push constants are.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use spirv::{Decoration, Op};

use super::shader::Source;
use crate::ir::Id;
use crate::semantics::Scalar;

const MAX_TYPES: u32 = 1 << 16;
/// SPIR-V allows structs 255 deep.
const MAX_DEPTH: u32 = 512;

#[derive(Clone)]
pub enum Layout {
    Scalar(Scalar),
    /// An address in physical storage, with its type.
    Pointer(Id),
    /// A vector, the columns of a matrix, or an array. With no count, the elements go on to the end of the buffer.
    Repeat {
        element: Box<Layout>,
        stride: usize,
        count: Option<usize>,
    },
    Struct(Vec<(usize, Layout)>),
}

/// What a struct member says about the matrices within it.
#[derive(Clone, Copy, Default)]
struct Matrices {
    stride: Option<u32>,
    is_row_major: bool,
}

impl Layout {
    pub fn of(source: &Source, ty: Id) -> Result<Self> {
        Self::read(source, ty, Matrices::default(), 0, &mut { MAX_TYPES })
    }

    pub fn packed(scalar: Scalar, count: Option<usize>) -> Self {
        Self::Repeat {
            element: Self::Scalar(scalar).into(),
            stride: scalar.bytes(),
            count,
        }
    }

    fn read(
        source: &Source,
        id: Id,
        matrices: Matrices,
        depth: u32,
        budget: &mut u32,
    ) -> Result<Self> {
        *budget = budget
            .checked_sub(1)
            .filter(|_| depth < MAX_DEPTH)
            .context("its type is too intricate")?;
        let ty = source.def(id)?;
        let vector = |id| {
            let ty = source.facts.def(id)?;
            let scalar = Scalar::of(source.facts.def(ty.element_type()?)?)?;
            Some((scalar, ty.component_count()? as usize))
        };
        let repeat = |element: Self, stride: Option<u32>, count| {
            let stride = stride.context("an array or a matrix has no stride")? as usize;
            ensure!(
                stride >= element.size().max(1),
                "the elements of an array or a matrix overlap"
            );
            Ok(Self::Repeat {
                element: element.into(),
                stride,
                count,
            })
        };
        match (ty.op(), ty.element_type()) {
            (Op::TypeInt | Op::TypeFloat, _) => Scalar::of(ty)
                .map(Self::Scalar)
                .context("a number has an odd width"),
            (Op::TypePointer | Op::TypeUntypedPointerKHR, _) => Ok(Self::Pointer(id)),
            (Op::TypeVector, _) => {
                let (scalar, count) = vector(id).context("a vector is not made of numbers")?;
                Ok(Self::packed(scalar, Some(count)))
            }
            (Op::TypeMatrix, Some(column)) => {
                let (scalar, rows) = vector(column).context("a matrix is not made of numbers")?;
                let columns = ty.component_count().unwrap_or(0) as usize;
                let packed = |count| Self::packed(scalar, Some(count));
                if !matrices.is_row_major {
                    return repeat(packed(rows), matrices.stride, Some(columns));
                }
                // Rows must not overlap either, although an index chooses a column first.
                repeat(packed(columns), matrices.stride, Some(rows))?;
                Ok(Self::Repeat {
                    element: repeat(Self::Scalar(scalar), matrices.stride, Some(rows))?.into(),
                    stride: scalar.bytes(),
                    count: Some(columns),
                })
            }
            (Op::TypeArray | Op::TypeRuntimeArray, Some(element)) => {
                let count = ty.length_id().map(|_| source.length(ty)).transpose()?;
                let element = Self::read(source, element, matrices, depth + 1, budget)?;
                let stride = source.decoration(id, None, Decoration::ArrayStride);
                repeat(element, stride, count.map(|count| count as usize))
            }
            (Op::TypeStruct, _) => {
                let mut members = Vec::new();
                for (index, ty) in (0..).zip(ty.member_types()) {
                    let value = |decoration| source.decoration(id, Some(index), decoration);
                    let matrices = Matrices {
                        stride: value(Decoration::MatrixStride),
                        is_row_major: value(Decoration::RowMajor).is_some(),
                    };
                    let offset =
                        value(Decoration::Offset).context("a struct member has no Offset")?;
                    let layout = Self::read(source, ty, matrices, depth + 1, budget)?;
                    members.push((offset as usize, layout));
                }
                Ok(Self::Struct(members))
            }
            (op, _) => bail!("it holds an Op{op:?}"),
        }
    }

    /// Blocks that lie on top of each other.
    pub fn union(blocks: impl IntoIterator<Item = Self>) -> Self {
        Self::Struct(blocks.into_iter().map(|block| (0, block)).collect())
    }

    /// Visits each scalar that lies within `bytes`, with its offset.
    pub fn visit(&self, bytes: Range<usize>, visit: &mut impl FnMut(usize, Scalar)) {
        self.visit_leaves(bytes, &mut |offset, leaf| {
            if let Self::Scalar(scalar) = leaf {
                visit(offset, *scalar);
            }
        });
    }

    /// Whether any of its numbers has such a type.
    pub fn has(&self, is_wanted: &impl Fn(Scalar) -> bool) -> bool {
        match self {
            Self::Scalar(scalar) => is_wanted(*scalar),
            Self::Pointer(_) => false,
            Self::Repeat { element, .. } => element.has(is_wanted),
            Self::Struct(members) => members.iter().any(|(_, member)| member.has(is_wanted)),
        }
    }

    /// How many elements start within so many bytes, for each of its runtime arrays.
    pub fn open_lengths(&self, bytes: usize) -> Vec<usize> {
        match self {
            Self::Repeat {
                stride,
                count: None,
                ..
            } => vec![bytes.div_ceil(*stride)],
            Self::Struct(members) => (members.iter())
                .flat_map(|(offset, member)| member.open_lengths(bytes.saturating_sub(*offset)))
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn has_addresses(&self) -> bool {
        match self {
            Self::Scalar(_) => false,
            Self::Pointer(_) => true,
            Self::Repeat { element, .. } => element.has_addresses(),
            Self::Struct(members) => members.iter().any(|(_, member)| member.has_addresses()),
        }
    }

    /// Visits each scalar and each address that lies within `bytes`, with its offset.
    pub fn visit_leaves(&self, bytes: Range<usize>, visit: &mut impl FnMut(usize, &Self)) {
        let Range { start, end } = bytes;
        match self {
            Self::Scalar(_) | Self::Pointer(_) if self.size() <= bytes.len() => visit(start, self),
            Self::Scalar(_) | Self::Pointer(_) => {}
            Self::Repeat {
                element,
                stride,
                count,
            } => {
                bytes
                    .step_by(*stride)
                    .take(count.unwrap_or(usize::MAX))
                    .for_each(|at| element.visit_leaves(at..end, visit));
            }
            Self::Struct(members) => {
                members.iter().for_each(|(offset, member)| {
                    member.visit_leaves(start.saturating_add(*offset)..end, visit)
                });
            }
        }
    }

    /// The size in bytes, with one element in a runtime array.
    pub fn size(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.bytes(),
            Self::Pointer(_) => 8,
            Self::Repeat {
                element,
                stride,
                count,
            } => stride
                .saturating_mul(count.unwrap_or(1).saturating_sub(1))
                .saturating_add(element.size()),
            Self::Struct(members) => members
                .iter()
                .map(|(offset, member)| offset.saturating_add(member.size()))
                .max()
                .unwrap_or(0),
        }
    }
}
