//! `Workgroup` variables that are blocks. They have explicit offsets, and all start at one address.
//!
//! Shared memory is held as one cell for each number, and a cell does not know its type. So blocks
//! are supported if all their numbers are alike. An offset in cells is then one in bytes divided by
//! the size of a number, and the cells of a pointee may have gaps between them.

use anyhow::{Context, Result, ensure};
use spirv::{Decoration, Op, StorageClass};

use super::types::{CELL, Node, NodeId, Types};
use crate::reflect::{Layout, Shader};
use crate::semantics::{Kind, Scalar};

/// The bytes in each number of a shader's blocks, if it has any.
pub fn number_size(shader: &Shader) -> Result<Option<usize>> {
    let source = &shader.source;
    let shared = shader
        .variables()
        .filter(|it| it.is_used && it.class == StorageClass::Workgroup);
    let (blocks, others): (Vec<_>, Vec<_>) =
        shared.partition(|variable| source.facts.is_decorated(variable.ty, Decoration::Block));
    if blocks.is_empty() {
        return Ok(None);
    }
    let layouts = blocks.iter().map(|block| Layout::of(source, block.ty));
    let all = Layout::union(layouts.collect::<Result<Vec<_>>>()?);
    let kinds = [Kind::Float, Kind::Signed, Kind::Unsigned];
    let types = [8, 16, 32, 64]
        .into_iter()
        .flat_map(|bits| kinds.map(|kind| Scalar { kind, bits }));
    let present = Vec::from_iter(types.filter(|&ty| all.has(&|other| as_held(other) == ty)));
    ensure!(
        present.len() == 1
            && others.is_empty()
            && !all.has_addresses()
            && !source.facts.has_global(Op::TypeCooperativeMatrixKHR),
        "its Workgroup variables are blocks that overlap, with numbers of different types"
    );
    Ok(Some(present[0].bits as usize / 8))
}

/// Signs matter only in a narrow integer, which may be a range, such as a part of a packed colour.
fn as_held(mut ty: Scalar) -> Scalar {
    if ty.kind == Kind::Signed && ty.bits >= 32 {
        ty.kind = Kind::Unsigned;
    }
    ty
}

/// The layout in cells, for numbers of `size` bytes.
pub fn add_layout(types: &mut Types, layout: &Layout, size: usize) -> Result<NodeId> {
    let cells = |bytes: usize| {
        let cells = u32::try_from(bytes / size)
            .ok()
            .filter(|_| bytes.is_multiple_of(size));
        cells.context("a Workgroup block has an odd offset")
    };
    let node = match layout {
        Layout::Scalar(_) | Layout::Pointer(_) => return Ok(CELL),
        Layout::Repeat {
            element,
            stride,
            count,
        } => Node::Repeat {
            element: add_layout(types, element, size)?,
            stride: cells(*stride)?,
            count: Some(count.context("a Workgroup block has a runtime array")? as u32),
        },
        Layout::Struct(members) => {
            let mut nodes = Vec::new();
            for (offset, member) in members {
                nodes.push((cells(*offset)?, add_layout(types, member, size)?));
            }
            Node::Struct(nodes)
        }
    };
    Ok(types.add(node))
}

/// The cells of a pointee at `start`, in the order of its value.
pub fn cells_of(types: &Types, layout: NodeId, start: usize) -> Vec<usize> {
    match *types.node(layout) {
        Node::Repeat {
            element,
            stride,
            count,
        } => (0..count.unwrap_or(0) as usize)
            .flat_map(|index| cells_of(types, element, start + index * stride as usize))
            .collect(),
        Node::Struct(ref members) => (members.iter())
            .flat_map(|&(offset, member)| cells_of(types, member, start + offset as usize))
            .collect(),
        _ => vec![start],
    }
}
