//! Finds a shader's inputs and outputs among its registers.

use spirv::{BuiltIn, Decoration, StorageClass};

use super::fault::Stop;
use super::machine::Machine;
use super::scene::Interpolation;
use crate::ir::Id;
use crate::reflect::{Slot, Stage, attribute_name, color_name};

/// A scalar or a vector among the inputs or outputs.
pub struct Port {
    /// Its first cell among the registers.
    pub start: usize,
    pub slot: Slot,
    /// Where it comes from or goes to, if that is a resource.
    pub resource: Option<usize>,
    pub interpolation: Interpolation,
}

/// A built-in variable, or member of a block.
pub struct BuiltInPort {
    pub built_in: BuiltIn,
    pub cells: std::ops::Range<usize>,
}

pub struct Interface {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub built_in_inputs: Vec<BuiltInPort>,
    pub built_in_outputs: Vec<BuiltInPort>,
    pub workgroup_size: [u32; 3],
}

impl Machine<'_> {
    pub fn resource_named(&self, name: &str) -> Option<usize> {
        self.resources
            .iter()
            .position(|resource| resource.name == name)
    }

    pub fn interface(&self) -> Result<Interface, Stop> {
        let (program, shader) = (self.program, self.program.shader);
        let port = |variable: Id, slot: Slot, name: String| {
            let (_, cells) = program.locals.get(&variable)?;
            let ty = program.facts.variable_type(program.facts.def(variable)?)?;
            let start = cells.start + program.types.offset_of(ty, slot.path.iter().copied())?;
            (start + slot.count as usize <= cells.end).then(|| Port {
                interpolation: Interpolation {
                    is_flat: self.is_marked(variable, &slot, Decoration::Flat),
                    has_perspective: !self.is_marked(variable, &slot, Decoration::NoPerspective),
                    is_relaxed: self.is_marked(variable, &slot, Decoration::RelaxedPrecision),
                },
                start,
                slot,
                resource: self.resource_named(&name),
            })
        };
        let ports = |varyings: Vec<crate::reflect::Varying>, name: fn(u32) -> String| {
            let mut ports = Vec::new();
            for varying in varyings {
                for slot in varying.slots() {
                    let name = name(slot.location);
                    ports.extend(port(varying.id, slot, name));
                }
            }
            ports
        };
        if shader.variables().any(|variable| {
            [Decoration::PerVertexKHR, Decoration::ExplicitInterpAMD]
                .into_iter()
                .any(|mark| program.facts.is_decorated(variable.id, mark))
        }) {
            return Err(Stop::NotSupported(
                "inputs with a value for each vertex".into(),
            ));
        }
        let outputs = match shader.stage {
            Stage::Vertex => (shader.vertex_outputs()?.into_iter())
                .filter_map(|output| port(output.variable, output.slot, output.name))
                .collect(),
            _ => ports(shader.outputs()?, color_name),
        };
        let mut inputs = ports(shader.inputs()?, attribute_name);
        if shader.stage != Stage::Vertex {
            inputs.iter_mut().for_each(|port| port.resource = None);
        }
        Ok(Interface {
            inputs,
            outputs,
            built_in_inputs: self.built_ins(StorageClass::Input)?,
            built_in_outputs: self.built_ins(StorageClass::Output)?,
            workgroup_size: self.workgroup_size(),
        })
    }

    fn built_ins(&self, class: StorageClass) -> Result<Vec<BuiltInPort>, Stop> {
        let (program, mut ports) = (self.program, Vec::new());
        let variables = program.shader.variables();
        for variable in variables.filter(|variable| variable.class == class) {
            let Some((_, cells)) = program.locals.get(&variable.id) else {
                continue;
            };
            let source = &program.shader.source;
            let number = source.decoration(variable.id, None, Decoration::BuiltIn);
            match number.map(BuiltIn::from_u32) {
                Some(Some(built_in)) => ports.push(BuiltInPort {
                    built_in,
                    cells: cells.clone(),
                }),
                Some(None) => return Err(Stop::NotSupported("an unknown built-in".into())),
                None if class == StorageClass::Input
                    && program.facts.is_decorated(variable.ty, Decoration::BuiltIn) =>
                {
                    return Err(Stop::NotSupported("a block of built-in inputs".into()));
                }
                None => {}
            }
        }
        Ok(ports)
    }

    fn is_marked(&self, variable: Id, slot: &Slot, mark: Decoration) -> bool {
        let (source, facts) = (&self.program.shader.source, self.program.facts);
        let has_mark = |id, member| source.decoration(id, member, mark).is_some();
        let mut ty = facts.def(variable).and_then(|def| facts.variable_type(def));
        for &index in &slot.path {
            if ty.is_some_and(|ty| has_mark(ty, Some(index))) {
                return true;
            }
            ty = ty.and_then(|ty| facts.def(ty)?.part_type(index));
        }
        has_mark(variable, None)
    }
}
