//! The ways in which pipelines can be inconsistent, apart from their varyings, which `links` checks.
//!
//! Applications do record pipelines with such faults, and the bug may need one. So a candidate is
//! held to the case before it: it may keep a fault, but not add one.

use serde_json::Value;

use super::needs::EntryNeeds;
use super::{Modules, Pipelines};
use crate::archive::numbers::{chained, descriptor, dynamic, stage};
use crate::archive::{Members, Objects, Pipeline, Stage, Tag};
use crate::case::Snapshot;
use crate::ir::Set;
use crate::reflect::{Address, DescriptorKind};
use crate::semantics::Scalar;

#[derive(PartialEq, Eq, Hash)]
enum Fault {
    Empty,
    NoRayGeneration,
    /// These name a stage by its bit.
    NoEntryPoint(u64),
    Unreflected(u64),
    PushConstantsNotCovered(u64),
    NoTaskShader,
    SpecializationSize(u32),
    NoBinding(Address),
    WrongDescriptorType(Address),
    TooFewDescriptors(Address),
    HiddenBinding(Address, u64),
    NoInputAttachment,
    NoAttribute(u32),
    /// No fault by itself. It keeps a shader from taking an attribute for another kind of number.
    ReadsAttributeAs(u32, Scalar),
    /// Some state is neither dynamic nor usable as it was recorded.
    Unset(&'static str),
    /// A group of state is left out, while so many states are dynamic.
    LacksGroupWithDynamicStates(usize),
}

pub fn adds_no_fault(before: &Snapshot, after: &Snapshot) -> bool {
    let faults = |case: &Snapshot| match &case.pipelines {
        Some(pipelines) => pipelines.faults(&case.modules),
        None => Set::default(),
    };
    let found = faults(after);
    found.is_empty() || found.is_subset(&faults(before))
}

impl Pipelines {
    fn faults(&self, modules: &Modules) -> Set<Fault> {
        let mut faults = Set::default();
        if self.roots.is_empty() {
            faults.insert(Fault::Empty);
        }
        let Some(objects) = self.objects() else {
            return faults;
        };
        for pipeline in objects.pipelines() {
            let mut check = Check {
                objects,
                parts: objects.parts_of(pipeline.key),
                faults: &mut faults,
            };
            check.state(pipeline);
            for owner in check.parts.clone() {
                for stage in owner.stages() {
                    check.stage(self, modules, owner, stage);
                }
            }
        }
        faults
    }
}

/// Of one pipeline.
struct Check<'a> {
    objects: &'a Objects,
    /// The pipeline, and then its libraries.
    parts: Vec<Pipeline<'a>>,
    faults: &'a mut Set<Fault>,
}

impl Check<'_> {
    fn require(&mut self, holds: bool, otherwise: Fault) {
        if !holds {
            self.faults.insert(otherwise);
        }
    }

    fn has_stage(&self, bits: u64) -> bool {
        let mut stages = self.parts.iter().flat_map(|part| part.stages());
        stages.any(|stage| stage.bit() & bits != 0)
    }

    /// What is dynamic may have been recorded as zero, or not at all.
    fn state(&mut self, pipeline: Pipeline) {
        let object = pipeline.object;
        if pipeline.key.tag == Tag::RAY_TRACING {
            let needed = if pipeline.is_library() {
                u64::MAX
            } else {
                stage::RAY_GENERATION
            };
            self.require(self.has_stage(needed), Fault::NoRayGeneration);
        }
        if pipeline.key.tag != Tag::GRAPHICS {
            return;
        }
        let mut needed = vec![
            (dynamic::LINE_WIDTH, "rasterizationState", "lineWidth"),
            (
                dynamic::RASTERIZATION_SAMPLES,
                "multisampleState",
                "rasterizationSamples",
            ),
        ];
        needed.retain(|&(_, group, _)| object.get(group).is_some());
        if pipeline
            .stages()
            .any(|own| own.bit() & stage::TESSELLATION != 0)
        {
            needed.push((
                dynamic::PATCH_CONTROL_POINTS,
                "tessellationState",
                "patchControlPoints",
            ));
        }
        for (state, group, member) in needed {
            let is_set = object[group][member]
                .as_f64()
                .is_some_and(|value| value > 0.0);
            self.require(is_set || pipeline.is_dynamic(state), Fault::Unset(member));
        }
        // A group may be left out only while all of it is dynamic, so no state may stop being so.
        if !pipeline.is_library() && self.parts.len() == 1 {
            let groups = ["rasterizationState", "viewportState", "multisampleState"];
            let is_whole = groups.iter().all(|group| object.get(group).is_some());
            if !is_whole {
                let count = pipeline.dynamic_states().count();
                self.faults
                    .insert(Fault::LacksGroupWithDynamicStates(count));
            }
        }
    }

    fn stage(&mut self, case: &Pipelines, modules: &Modules, owner: Pipeline, stage: Stage) {
        let Some((index, _)) = case.entry_point(stage, modules) else {
            return self.require(false, Fault::NoEntryPoint(stage.bit()));
        };
        let of_module = modules[index].needs();
        for (id, bytes) in stage.specialization().unwrap_or_default() {
            let size = of_module.specialization_sizes.get(&id);
            let fits = size.is_none_or(|&size| size == bytes.len());
            self.require(fits, Fault::SpecializationSize(id));
        }
        let Some(needs) = of_module.of_stage(stage) else {
            return self.require(false, Fault::Unreflected(stage.bit()));
        };
        self.layout(owner, stage.bit(), needs);
        self.attributes(needs);
        if stage.bit() == stage::MESH && needs.has_task_payload {
            self.require(self.has_stage(stage::TASK), Fault::NoTaskShader);
        }
        if let Some(pass) = self
            .objects
            .follow(&owner.object["renderPass"], Tag::RENDER_PASS)
        {
            let subpass = &pass["subpasses"][owner.object.number("subpass") as usize];
            let inputs = subpass.list("inputAttachments").len();
            let has_all = needs.input_attachments as usize <= inputs;
            self.require(has_all, Fault::NoInputAttachment);
        }
    }

    fn layout(&mut self, owner: Pipeline, stage: u64, needs: &EntryNeeds) {
        let objects = self.objects;
        let layout = objects.follow(&owner.object["layout"], Tag::LAYOUT);
        let layout = layout.unwrap_or(&Value::Null);
        let is_for_stage = |item: &Value| item.number("stageFlags") & stage != 0;

        let mut ranges = layout.list("pushConstantRanges").iter();
        let end = ranges.find(|range| is_for_stage(range)).map_or(0, |range| {
            range.number("offset").saturating_add(range.number("size"))
        });
        let is_covered = needs.push_size as u64 <= end;
        self.require(is_covered, Fault::PushConstantsNotCovered(stage));

        for &(address, kind, count) in &needs.bindings {
            let set = objects.follow(&layout["setLayouts"][address.set as usize], Tag::SET_LAYOUT);
            let set = set.unwrap_or(&Value::Null);
            let bindings = set.list("bindings");
            let is_it = |binding: &Value| binding["binding"] == address.binding;
            let Some(index) = bindings.iter().position(is_it) else {
                self.faults.insert(Fault::NoBinding(address));
                continue;
            };
            let binding = &bindings[index];
            self.require(
                serves(set, index, kind),
                Fault::WrongDescriptorType(address),
            );
            self.require(is_for_stage(binding), Fault::HiddenBinding(address, stage));
            let has_enough = u64::from(count) <= binding.number("descriptorCount");
            self.require(has_enough, Fault::TooFewDescriptors(address));
        }
    }

    fn attributes(&mut self, needs: &EntryNeeds) {
        let mut parts = self.parts.iter();
        let Some(&input) = parts.find(|part| part.object.get("inputAssemblyState").is_some())
        else {
            return;
        };
        if input.is_dynamic(dynamic::VERTEX_INPUT) {
            return;
        }
        let attributes = input.object["vertexInputState"].list("attributes");
        for &(location, scalar) in &needs.attributes {
            let has_it = attributes
                .iter()
                .any(|attribute| attribute["location"] == location);
            self.require(has_it, Fault::NoAttribute(location));
            self.faults
                .insert(Fault::ReadsAttributeAs(location, scalar));
        }
    }
}

/// Whether the binding with this index in a set layout can hold such a descriptor.
fn serves(set: &Value, index: usize, kind: DescriptorKind) -> bool {
    let fits = |ty: u64| {
        let also = match kind {
            DescriptorKind::Sampler | DescriptorKind::SampledImage => {
                &[descriptor::COMBINED_IMAGE_SAMPLER][..]
            }
            DescriptorKind::UniformBuffer => &[
                descriptor::UNIFORM_BUFFER_DYNAMIC,
                descriptor::INLINE_UNIFORM_BLOCK,
            ],
            DescriptorKind::StorageBuffer => &[descriptor::STORAGE_BUFFER_DYNAMIC],
            _ => &[],
        };
        ty == u64::from(kind.number()) || also.contains(&ty)
    };
    match set["bindings"][index].number("descriptorType") {
        descriptor::MUTABLE => set.chained(chained::MUTABLE_TYPES).is_some_and(|mutable| {
            let types = mutable["mutableDescriptorTypeLists"][index].as_array();
            types
                .into_iter()
                .flatten()
                .filter_map(Value::as_u64)
                .any(fits)
        }),
        ty => fits(ty),
    }
}
