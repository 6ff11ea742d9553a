//! The inputs and outputs of a vertex shader that runs alone.
//!
//! Each location is one resource, such as `in0` or `out2`, with four numbers of 32 bits for each
//! vertex. The position is one more.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use spirv::{BuiltIn, Decoration, StorageClass};

use super::{Layout, Resource, Shader, Shape, Slot};
use crate::ir::Id;
use crate::semantics::Scalar;

pub const LOCATION_BYTES: usize = 16;

pub fn attribute_name(location: u32) -> String {
    format!("in{location}")
}

/// A scalar or a vector that a vertex shader passes on.
pub struct VertexOutput {
    /// The name of its resource.
    pub name: String,
    pub variable: Id,
    pub slot: Slot,
}

impl Shader {
    pub fn vertex_outputs(&self) -> Result<Vec<VertexOutput>> {
        let mut outputs = Vec::from_iter(self.position());
        for varying in self.outputs()?.iter().filter(|varying| varying.is_used) {
            outputs.extend(varying.slots().into_iter().map(|slot| VertexOutput {
                name: format!("out{}", slot.location),
                variable: varying.id,
                slot,
            }));
        }
        Ok(outputs)
    }

    /// The position is a variable, or a member of a block.
    fn position(&self) -> Option<VertexOutput> {
        let is_position = |id, member| {
            let built_in = self.source.decoration(id, member, Decoration::BuiltIn);
            built_in == Some(BuiltIn::Position as u32)
        };
        let mut variables = self.variables();
        variables.find_map(|variable| {
            if !variable.is_used || variable.class != StorageClass::Output {
                return None;
            }
            let path = if is_position(variable.id, None) {
                Vec::new()
            } else {
                let members = self.source.facts.def(variable.ty)?.member_types().count() as u32;
                vec![(0..members).find(|&member| is_position(variable.ty, Some(member)))?]
            };
            Some(VertexOutput {
                name: "position".into(),
                variable: variable.id,
                slot: Slot {
                    path,
                    location: 0,
                    component: 0,
                    scalar: Scalar::F32,
                    count: 4,
                },
            })
        })
    }
}

pub(super) fn resources(shader: &Shader) -> Result<Vec<Resource>> {
    let mut all = BTreeMap::new();
    let mut add = |name: String, slot: &Slot, is_output| {
        ensure!(
            slot.scalar.bits <= 32 && slot.component.saturating_add(slot.count) <= 4,
            "spvmin runs no vertex shader with 64-bit inputs or outputs"
        );
        let scalar = slot.scalar.as_word();
        let (shape, layout) = (Shape::Vertices { is_output }, Layout::packed(scalar, None));
        all.insert(name.clone(), Resource::new(name, shape, vec![layout]));
        Ok(())
    };
    for slot in shader.inputs()?.iter().flat_map(|input| input.slots()) {
        add(attribute_name(slot.location), &slot, false)?;
    }
    for output in shader.vertex_outputs()? {
        add(output.name, &output.slot, true)?;
    }
    Ok(all.into_values().collect())
}
