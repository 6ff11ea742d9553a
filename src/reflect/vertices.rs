//! The inputs and outputs of a vertex shader.
//!
//! Each location is one resource, such as `in0` or `out2`, with four numbers of 32 bits for each
//! vertex. The position is one more. Real data may give an input another format.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use spirv::{BuiltIn, Decoration, StorageClass};

use super::{Inputs, Layout, Resource, Shader, Shape, Slot, Texel};
use crate::ir::Id;
use crate::semantics::Scalar;

pub const POSITION: &str = "position";

/// A triangle that covers the whole image.
const COVER: [[f32; 4]; 3] = [
    [-1.0, -1.0, 0.5, 1.0],
    [3.0, -1.0, 0.5, 1.0],
    [-1.0, 3.0, 0.5, 1.0],
];

pub fn varying_name(location: u32) -> String {
    format!("out{location}")
}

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
                name: varying_name(slot.location),
                variable: varying.id,
                slot,
            }));
        }
        Ok(outputs)
    }

    /// The names of the vertex stage's outputs that decide what this fragment shader gets.
    pub fn taken_from_vertices(&self) -> Result<Vec<String>> {
        let mut names = vec![POSITION.to_string()];
        for varying in self.inputs()?.iter().filter(|varying| varying.is_used) {
            names.extend(
                varying
                    .slots()
                    .iter()
                    .map(|slot| varying_name(slot.location)),
            );
        }
        Ok(names)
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
                name: POSITION.into(),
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

fn location(name: String, slot: &Slot, is_output: bool) -> Result<Resource> {
    ensure!(
        slot.scalar.bits <= 32 && slot.component.saturating_add(slot.count) <= 4,
        "spvmin runs no vertex shader with 64-bit inputs or outputs"
    );
    let scalar = slot.scalar.as_word();
    let (shape, layout) = (Shape::Vertices { is_output }, Layout::packed(scalar, None));
    let mut resource = Resource::new(name, shape, vec![layout]);
    resource.attribute = (!is_output).then_some(Texel::wide(scalar));
    Ok(resource)
}

/// By their locations.
pub(super) fn attributes(shader: &Shader) -> Result<Vec<Resource>> {
    let mut all = BTreeMap::new();
    for slot in shader.inputs()?.iter().flat_map(|input| input.slots()) {
        all.insert(
            slot.location,
            location(attribute_name(slot.location), &slot, false)?,
        );
    }
    Ok(all.into_values().collect())
}

/// The resources that take what a vertex shader passes on.
pub fn vertex_targets(shader: &Shader, inputs: &Inputs) -> Result<Vec<Resource>> {
    let (mut all, mut room) = (BTreeMap::new(), super::MAX_TOTAL_BYTES);
    for output in shader.vertex_outputs()? {
        let mut resource = location(output.name.clone(), &output.slot, true)?;
        inputs.fill(&mut resource, &mut room)?;
        all.insert(output.name, resource);
    }
    Ok(all.into_values().collect())
}

/// The first attribute of floats is most often the position, and a seeded one would hit few pixels.
pub(super) fn cover_image(all: &mut [Resource], inputs: &Inputs) {
    let has_floats = |it: &&mut Resource| it.attribute.is_some_and(|texel| texel.scalar.is_float());
    if let Some(first) = all.iter_mut().find(has_floats)
        && !inputs.given.contains_key(&first.name)
    {
        let corners = COVER.as_flattened().iter().flat_map(|x| x.to_le_bytes());
        for (place, byte) in first.bytes.edit().iter_mut().zip(corners) {
            *place = byte;
        }
        inputs.patches.iter().for_each(|patch| patch.apply(first));
    }
}
