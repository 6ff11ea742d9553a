//! The limits of a device that a pipeline goes past.

use anyhow::Result;
use ash::vk;
use spirv::{ExecutionMode as Mode, Op, StorageClass};

use super::device::Device;
use super::offer::Offer;
use super::plan::Plan;
use crate::ir::{Id, Map};
use crate::reflect::{DescriptorKind, Shader, Stage, Varying};

/// A line for each limit that is too low.
#[derive(Default)]
pub struct Excess(pub Vec<String>);

impl Excess {
    pub fn check(&mut self, what: &str, needed: impl Into<u64>, limit: u32) {
        let needed = needed.into();
        if needed > u64::from(limit) {
            self.0
                .push(format!("room for {needed} {what} (it has {limit})"));
        }
    }

    pub fn check_layout(&mut self, limits: &vk::PhysicalDeviceLimits, sets: u64, push_size: u64) {
        self.check("descriptor sets", sets, limits.max_bound_descriptor_sets);
        let most = limits.max_push_constants_size;
        self.check("bytes of push constants", push_size, most);
    }
}

pub fn exceeded(device: &Device, plan: &Plan) -> Result<Vec<String>> {
    let limits = &device.offer.properties.limits;
    let mut excess = Excess::default();
    let (descriptors, targets) = (&plan.descriptors, &plan.targets);
    excess.check_layout(
        limits,
        descriptors.set_count().into(),
        descriptors.push_size() as u64,
    );
    let most = limits.max_color_attachments;
    excess.check("colour attachments", targets.color_count(), most);
    let most = limits.max_per_stage_descriptor_input_attachments;
    excess.check("input attachments", targets.input_count(), most);
    for shader in &plan.shaders {
        check_descriptors(&mut excess, limits, plan, shader.stage);
        check_stage(&mut excess, &device.offer, shader)?;
    }
    if plan.shader(Stage::Control).is_some() {
        let most = limits.max_tessellation_patch_size;
        excess.check("vertices in a patch", plan.patch_size(), most);
    }
    Ok(excess.0)
}

/// Those that one shader goes past, whatever the pipeline around it is.
pub fn exceeded_by_stage(offer: &Offer, shader: &Shader) -> Vec<String> {
    let mut excess = Excess::default();
    // An application may have an interface that spvmin cannot reflect, and the driver still takes.
    _ = check_stage(&mut excess, offer, shader);
    excess.0
}

fn check_descriptors(
    excess: &mut Excess,
    limits: &vk::PhysicalDeviceLimits,
    plan: &Plan,
    stage: Stage,
) {
    use DescriptorKind::*;
    let count = |kinds: &[DescriptorKind]| -> u64 {
        let bindings = plan.descriptors.bindings.values();
        bindings
            .filter(|binding| binding.stages.contains(&stage))
            .filter(|binding| binding.kinds().any(|kind| kinds.contains(&kind)))
            .map(|binding| u64::from(binding.count))
            .sum()
    };
    let mut resources = count(&[InputAttachment]);
    let mut check = |what, kinds: &[DescriptorKind], limit| {
        excess.check(what, count(kinds), limit);
        resources += count(kinds);
    };
    let most = limits.max_per_stage_descriptor_sampled_images;
    let sampled = [CombinedImageSampler, SampledImage, UniformTexelBuffer];
    check("sampled images", &sampled, most);
    let most = limits.max_per_stage_descriptor_storage_images;
    check("storage images", &[StorageImage, StorageTexelBuffer], most);
    let most = limits.max_per_stage_descriptor_uniform_buffers;
    check("uniform buffers", &[UniformBuffer], most);
    let most = limits.max_per_stage_descriptor_storage_buffers;
    check("storage buffers", &[StorageBuffer], most);
    let most = limits.max_per_stage_descriptor_samplers;
    excess.check("samplers", count(&[Sampler, CombinedImageSampler]), most);
    if stage == Stage::Fragment {
        resources += u64::from(plan.targets.color_count());
    }
    let most = limits.max_per_stage_resources;
    excess.check("resources in a stage", resources, most);
}

fn check_stage(excess: &mut Excess, offer: &Offer, shader: &Shader) -> Result<()> {
    let limits = &offer.properties.limits;
    let (inputs, outputs) = match shader.stage {
        Stage::Vertex => (
            limits.max_vertex_input_attributes.saturating_mul(4),
            limits.max_vertex_output_components,
        ),
        Stage::Control => (
            limits.max_tessellation_control_per_vertex_input_components,
            limits.max_tessellation_control_per_vertex_output_components,
        ),
        Stage::Evaluation => (
            limits.max_tessellation_evaluation_input_components,
            limits.max_tessellation_evaluation_output_components,
        ),
        Stage::Geometry => {
            let most = limits.max_geometry_output_vertices;
            excess.check("output vertices", mode(shader, Mode::OutputVertices), most);
            let most = limits.max_geometry_shader_invocations;
            excess.check("invocations", mode(shader, Mode::Invocations), most);
            (
                limits.max_geometry_input_components,
                limits.max_geometry_output_components,
            )
        }
        Stage::Fragment => (limits.max_fragment_input_components, u32::MAX),
        Stage::Compute => {
            let most = limits.max_compute_work_group_invocations;
            let shared = limits.max_compute_shared_memory_size;
            let largest = limits.max_compute_work_group_size;
            check_workgroup(excess, shader, largest, most, shared);
            return Ok(());
        }
        Stage::Task | Stage::Mesh if offer.has("VK_EXT_mesh_shader") && !shader.is_nv_mesh() => {
            check_mesh_stage(excess, &offer.mesh, shader);
            (u32::MAX, offer.mesh.max_mesh_output_components)
        }
        _ => return Ok(()),
    };
    let end = |varyings: Vec<Varying>| {
        let slots = varyings.iter().flat_map(Varying::slots);
        slots.map(|slot| slot.end()).max().unwrap_or(0)
    };
    excess.check("input locations", end(shader.inputs()?), inputs / 4);
    excess.check("output locations", end(shader.outputs()?), outputs / 4);
    Ok(())
}

fn mode(shader: &Shader, mode: Mode) -> u32 {
    shader.mode_value(mode).unwrap_or(0)
}

fn check_mesh_stage(
    excess: &mut Excess,
    limits: &vk::PhysicalDeviceMeshShaderPropertiesEXT,
    shader: &Shader,
) {
    if shader.stage == Stage::Task {
        let most = limits.max_task_work_group_invocations;
        let shared = limits.max_task_shared_memory_size;
        let largest = limits.max_task_work_group_size;
        return check_workgroup(excess, shader, largest, most, shared);
    }
    let most = limits.max_mesh_work_group_invocations;
    let shared = limits.max_mesh_shared_memory_size;
    let largest = limits.max_mesh_work_group_size;
    check_workgroup(excess, shader, largest, most, shared);
    let vertices = mode(shader, Mode::OutputVertices);
    excess.check("output vertices", vertices, limits.max_mesh_output_vertices);
    let most = limits.max_mesh_output_primitives;
    let primitives = mode(shader, Mode::OutputPrimitivesEXT);
    excess.check("output primitives", primitives, most);
}

fn check_workgroup(
    excess: &mut Excess,
    shader: &Shader,
    largest: [u32; 3],
    most_invocations: u32,
    shared_memory: u32,
) {
    let size = shader.workgroup_size().unwrap_or_default();
    for ((&size, limit), axis) in size.iter().zip(largest).zip("xyz".chars()) {
        excess.check(&format!("invocations along {axis}"), size, limit);
    }
    let invocations = size
        .iter()
        .fold(1, |product: u64, &size| product.saturating_mul(size.into()));
    excess.check("invocations in a workgroup", invocations, most_invocations);
    let bytes = shared_bytes(shader);
    excess.check("bytes of shared memory", bytes, shared_memory);
}

/// The least shared memory that a shader takes, with no padding.
fn shared_bytes(shader: &Shader) -> u64 {
    let (source, mut sizes) = (&shader.source, Map::<Id, u64>::default());
    for ty in source.facts.globals().filter(|inst| inst.is_type()) {
        let parts = ty.member_types().chain(ty.element_type());
        let parts = parts.filter_map(|part| sizes.get(&part).copied());
        let size = match ty.width() {
            Some(bits) => u64::from(bits / 8),
            None if ty.op() == Op::TypeBool => 4,
            None => {
                let count = if ty.op() == Op::TypeArray {
                    source.length(ty).ok()
                } else {
                    ty.component_count()
                };
                parts
                    .fold(0, u64::saturating_add)
                    .saturating_mul(count.unwrap_or(1).into())
            }
        };
        sizes.extend(ty.result().map(|id| (id, size)));
    }
    let shared = shader
        .variables()
        .filter(|variable| variable.is_used && variable.class == StorageClass::Workgroup);
    // Blocks alias each other; other variables lie side by side.
    let is_aliased = source
        .facts
        .has_capability(spirv::Capability::WorkgroupMemoryExplicitLayoutKHR);
    let join = if is_aliased {
        u64::max
    } else {
        u64::saturating_add
    };
    shared
        .filter_map(|variable| sizes.get(&variable.ty).copied())
        .fold(0, join)
}
