//! OpenGL's uniforms outside a block, which the interpreter can run and Vulkan cannot.
//!
//! Each is one resource that is named by its location, such as `uniform3`. It has no offsets of its
//! own, so its numbers follow each other, each aligned to its size. A boolean takes one byte.

use anyhow::{Context, Result, bail, ensure};
use spirv::{Decoration, Op, StorageClass};

use super::{Layout, Source, Variable};
use crate::ir::Id;
use crate::semantics::Scalar;

/// Far more than the locations of any OpenGL driver.
const MAX_TYPES: u32 = 1 << 12;
const MAX_DEPTH: u32 = 64;

/// The name of a variable's resource, if it is such a uniform.
pub fn loose_uniform_name(source: &Source, variable: Variable) -> Option<String> {
    let decoration = |kind| source.decoration(variable.id, None, kind);
    if variable.class != StorageClass::UniformConstant || decoration(Decoration::Binding).is_some()
    {
        return None;
    }
    Some(format!("uniform{}", decoration(Decoration::Location)?))
}

pub fn loose_uniform_layout(source: &Source, ty: Id) -> Result<Layout> {
    Ok(packed(source, ty, 0, &mut { MAX_TYPES })?.0)
}

/// The layout of a type, and its alignment.
fn packed(source: &Source, id: Id, depth: u32, budget: &mut u32) -> Result<(Layout, usize)> {
    ensure!(
        *budget > 0 && depth < MAX_DEPTH,
        "its type is too intricate"
    );
    *budget -= 1;
    let ty = source.def(id)?;
    if let Some(scalar) = Scalar::computable(ty) {
        return Ok((Layout::Scalar(scalar), scalar.bytes()));
    }
    match (ty.op(), ty.element_type()) {
        (Op::TypeVector | Op::TypeMatrix | Op::TypeArray, Some(element)) => {
            let count = match ty.component_count() {
                Some(count) => count,
                None => source.length(ty)?,
            };
            let (element, alignment) = packed(source, element, depth + 1, budget)?;
            let layout = Layout::Repeat {
                stride: aligned(element.size().max(1), alignment)?,
                element: element.into(),
                count: Some(count as usize),
            };
            Ok((layout, alignment))
        }
        (Op::TypeStruct, _) => {
            let (mut members, mut end, mut widest) = (Vec::new(), 0, 1);
            for member in ty.member_types() {
                let (layout, alignment) = packed(source, member, depth + 1, budget)?;
                let offset = aligned(end, alignment)?;
                end = offset.saturating_add(layout.size());
                widest = widest.max(alignment);
                members.push((offset, layout));
            }
            Ok((Layout::Struct(members), widest))
        }
        (op, _) => bail!("it has no Binding, and holds an Op{op:?}"),
    }
}

fn aligned(offset: usize, alignment: usize) -> Result<usize> {
    let offset = offset.checked_next_multiple_of(alignment);
    offset.context("it is too large")
}
