//! How many scalars a value of each type has, and where the parts of a pointee are.
//!
//! A value is held flat, one cell for each scalar, pointer or handle. So is a variable, unless it is
//! in a buffer, where offsets count bytes.

use spirv::{Op, Scope};

use super::distribution::Distribution;
use crate::ir::{Id, Inst, Map};
use crate::reflect::{Layout, Source};
use crate::semantics::{Scalar, Shape};

/// The most cells in one value.
pub const MAX_CELLS: usize = 1 << 22;

/// An index into [`Types::nodes`].
pub type NodeId = u32;

/// The first node, which is a [`Node::Cell`].
pub const CELL: NodeId = 0;

/// One level of a pointee's layout.
pub enum Node {
    /// One cell outside a buffer.
    Cell,
    /// A number in a buffer.
    Scalar(Scalar),
    /// An address in a buffer, with its type.
    Address(Id),
    /// An image or a sampler, or both, which then take two cells.
    Handle {
        cells: usize,
    },
    /// With no count, the elements go on to the end of the buffer.
    Repeat {
        element: NodeId,
        stride: u32,
        count: Option<u32>,
    },
    Struct(Vec<(u32, NodeId)>),
    /// An array of descriptors. Its stride counts objects.
    Descriptors {
        element: NodeId,
        stride: u32,
        count: u32,
    },
}

#[derive(Clone, Copy)]
pub struct Type {
    /// For what is not made of numbers of one type, only the count has a meaning.
    pub shape: Shape,
    pub node: NodeId,
}

/// The type of a cooperative matrix.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub scalar: Scalar,
    pub rows: usize,
    pub columns: usize,
}

impl Matrix {
    /// None unless a subgroup holds it.
    fn of(source: &Source, ty: &Inst) -> Option<Self> {
        let (Op::TypeCooperativeMatrixKHR, &[_, scope, rows, columns, _]) = (ty.op(), ty.args())
        else {
            return None;
        };
        let matrix = Self {
            scalar: Scalar::computable(source.facts.def(ty.element_type()?)?)?,
            rows: source.number(rows)? as usize,
            columns: source.number(columns)? as usize,
        };
        let is_held = source.number(scope)? == Scope::Subgroup as u32
            && matrix.scalar != Scalar::BOOL
            && (1..=MAX_CELLS).contains(&matrix.count());
        is_held.then_some(matrix)
    }

    pub fn count(self) -> usize {
        self.rows.saturating_mul(self.columns)
    }
}

#[derive(Default)]
pub struct Types {
    /// The types of which there can be values.
    by_id: Map<Id, Type>,
    /// The layout behind each type of address.
    pub pointees: Map<Id, NodeId>,
    pub nodes: Vec<Node>,
    /// The bytes in the smallest number, or 4.
    pub granule: usize,
    pub matrices: Map<Id, Matrix>,
    pub distribution: Distribution,
}

impl Types {
    pub fn new(source: &Source, distribution: Distribution) -> Self {
        let mut types = Self {
            granule: 4,
            distribution,
            nodes: vec![Node::Cell],
            ..Self::default()
        };
        for inst in source.facts.globals().filter(|inst| inst.is_type()) {
            let Some(id) = inst.result() else { continue };
            if let Some(scalar) = Scalar::of(inst) {
                types.granule = types.granule.min(scalar.bytes());
            }
            types
                .matrices
                .extend(Matrix::of(source, inst).map(|matrix| (id, matrix)));
            if let Some((shape, node)) = types.read(source, inst) {
                let node = types.add(node);
                types.by_id.insert(id, Type { shape, node });
            }
            if inst.storage_class() == Some(spirv::StorageClass::PhysicalStorageBuffer)
                && let Some(Ok(layout)) = inst.pointee().map(|ty| Layout::of(source, ty))
            {
                let node = types.add_layout(&layout);
                types.pointees.insert(id, node);
            }
        }
        types
    }

    pub fn get(&self, ty: Id) -> Option<Type> {
        self.by_id.get(&ty).copied()
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() as NodeId - 1
    }

    pub fn add_layout(&mut self, layout: &Layout) -> NodeId {
        let narrow = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
        let node = match layout {
            Layout::Scalar(scalar) => Node::Scalar(*scalar),
            Layout::Pointer(ty) => Node::Address(*ty),
            Layout::Repeat {
                element,
                stride,
                count,
            } => Node::Repeat {
                element: self.add_layout(element),
                stride: narrow(*stride),
                count: count.map(narrow),
            },
            Layout::Struct(members) => {
                let member = |(offset, ty): &(usize, _)| (narrow(*offset), self.add_layout(ty));
                Node::Struct(members.iter().map(member).collect())
            }
        };
        self.add(node)
    }

    fn read(&self, source: &Source, ty: &Inst) -> Option<(Shape, Node)> {
        let opaque = |cells| Shape::vector(Scalar::BOOL, cells);
        // An address may be declared after a struct that holds it.
        let part = |id| match source.facts.def(id)?.op() {
            Op::TypePointer => Some(Type {
                shape: opaque(1),
                node: CELL,
            }),
            _ => self.get(id),
        };
        Some(match ty.op() {
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => {
                (Shape::vector(Scalar::computable(ty)?, 1), Node::Cell)
            }
            Op::TypeVoid => (opaque(0), Node::Cell),
            Op::TypePointer | Op::TypeImage | Op::TypeSampler => (opaque(1), Node::Cell),
            Op::TypeSampledImage => (opaque(2), Node::Cell),
            Op::TypeVector | Op::TypeMatrix | Op::TypeArray => {
                let element = part(ty.element_type()?)?;
                let length = ty.component_count().or_else(|| source.length(ty).ok())?;
                let count = element.shape.count.checked_mul(length as usize)?;
                if count == 0 || count > MAX_CELLS {
                    return None;
                }
                let mut shape = Shape::vector(element.shape.scalar, count);
                if ty.op() == Op::TypeMatrix {
                    shape.rows = element.shape.count;
                }
                let node = Node::Repeat {
                    element: element.node,
                    stride: element.shape.count as u32,
                    count: Some(length),
                };
                (shape, node)
            }
            Op::TypeCooperativeMatrixKHR => {
                let matrix = self.matrices.get(&ty.result()?)?;
                let length = self.distribution.length(matrix.count());
                let node = Node::Repeat {
                    element: CELL,
                    stride: 1,
                    count: Some(length as u32),
                };
                (Shape::vector(matrix.scalar, length), node)
            }
            Op::TypeStruct => {
                let (mut members, mut cells) = (Vec::new(), 0);
                for member in ty.member_types() {
                    let member = part(member)?;
                    members.push((cells as u32, member.node));
                    cells += member.shape.count;
                    if cells > MAX_CELLS {
                        return None;
                    }
                }
                (opaque(cells), Node::Struct(members))
            }
            _ => return None,
        })
    }

    /// The first cell of the part of a value that constant indices lead to.
    pub fn offset_of(&self, ty: Id, path: impl IntoIterator<Item = u32>) -> Option<usize> {
        let (mut node, mut offset) = (self.get(ty)?.node, 0);
        for index in path {
            let (start, part) = match *self.node(node) {
                Node::Repeat {
                    element,
                    stride,
                    count,
                } if Some(index) < count => (index * stride, element),
                Node::Struct(ref members) => *members.get(index as usize)?,
                _ => return None,
            };
            offset += start as usize;
            node = part;
        }
        Some(offset)
    }
}
