//! What each entry point of a module needs of the pipeline around it.

use spirv::{Op, StorageClass};

use crate::analysis::Facts;
use crate::ir::Map;
use crate::reflect::{Address, DescriptorKind, Descriptors, Shader, Source, Stage};
use crate::semantics::Scalar;

/// Of one module.
#[derive(Default)]
pub struct Needs {
    /// By stage and name. An entry point that cannot be reflected is missing.
    entry_points: Map<(u64, String), EntryNeeds>,
    /// The bytes that the value of each specialization constant must have.
    pub(super) specialization_sizes: Map<u32, usize>,
}

pub(super) struct EntryNeeds {
    /// Each with its number of descriptors.
    pub bindings: Vec<(Address, DescriptorKind, u32)>,
    /// The index after that of its last input attachment.
    pub input_attachments: u32,
    pub push_size: usize,
    /// The locations that a vertex shader reads, and what it takes them for.
    pub attributes: Vec<(u32, Scalar)>,
    pub has_task_payload: bool,
}

impl Needs {
    pub fn of(facts: &Facts) -> Self {
        let mut needs = Self::default();
        for (id, constant) in facts.specialization_constants() {
            let ty = constant.ty().and_then(|ty| facts.def(ty));
            // A boolean is given as a `VkBool32`.
            let bits = ty
                .filter(|ty| ty.op() != Op::TypeBool)
                .and_then(|ty| ty.width());
            needs
                .specialization_sizes
                .insert(id, bits.unwrap_or(32) as usize / 8);
        }
        let source = Source::new(String::new(), facts.module().clone());
        let shaders = source.and_then(|source| source.shaders(None));
        for shader in shaders.unwrap_or_default() {
            if let Ok(own) = EntryNeeds::of(&shader) {
                let key = (shader.stage.bit().into(), shader.name());
                needs.entry_points.insert(key, own);
            }
        }
        needs
    }

    pub(super) fn of_stage(&self, stage: crate::archive::Stage) -> Option<&EntryNeeds> {
        self.entry_points
            .get(&(stage.bit(), stage.entry_point().into()))
    }
}

impl EntryNeeds {
    fn of(shader: &Shader) -> anyhow::Result<Self> {
        let descriptors = Descriptors::of(std::slice::from_ref(shader))?;
        let mut needs = Self {
            bindings: Vec::new(),
            input_attachments: 0,
            push_size: descriptors.push_size(),
            attributes: Vec::new(),
            has_task_payload: shader
                .variables()
                .any(|variable| variable.class == StorageClass::TaskPayloadWorkgroupEXT),
        };
        for (&address, binding) in &descriptors.bindings {
            for kind in binding.kinds() {
                needs.bindings.push((address, kind, binding.count));
            }
            if let Some(first) = binding.attachment {
                let end = first.saturating_add(binding.count);
                needs.input_attachments = needs.input_attachments.max(end);
            }
        }
        if shader.stage == Stage::Vertex {
            let slots = shader.inputs()?.into_iter().flat_map(|input| input.slots());
            needs.attributes = slots.map(|slot| (slot.location, slot.scalar)).collect();
        }
        Ok(needs)
    }
}
