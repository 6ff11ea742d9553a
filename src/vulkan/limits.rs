//! The limits of a device that a pipeline goes past.

use anyhow::Result;
use ash::vk;
use spirv::{ExecutionMode, Op, StorageClass};

use super::device::Device;
use super::offer::Offer;
use super::plan::Plan;
use crate::ir::{Id, Map};
use crate::reflect::{DescriptorKind, Shader, Stage, Varying};

#[derive(Default)]
struct Excess(Vec<String>);

impl Excess {
    fn check(&mut self, what: &str, needed: impl Into<u64>, limit: u32) {
        let needed = needed.into();
        if needed > u64::from(limit) {
            self.0
                .push(format!("room for {needed} {what} (it has {limit})"));
        }
    }
}

pub fn exceeded(device: &Device, plan: &Plan) -> Result<Vec<String>> {
    let limits = &device.offer.properties.limits;
    let mut excess = Excess::default();
    excess.check(
        "descriptor sets",
        plan.descriptors.set_count(),
        limits.max_bound_descriptor_sets,
    );
    excess.check(
        "bytes of push constants",
        plan.descriptors.push_size() as u64,
        limits.max_push_constants_size,
    );
    excess.check(
        "colour attachments",
        plan.targets.color_count(),
        limits.max_color_attachments,
    );
    excess.check(
        "input attachments",
        plan.targets.input_count(),
        limits.max_per_stage_descriptor_input_attachments,
    );
    for shader in &plan.shaders {
        check_descriptors(&mut excess, limits, plan, shader.stage);
        check_stage(&mut excess, &device.offer, shader)?;
    }
    if plan.shader(Stage::Control).is_some() {
        excess.check(
            "vertices in a patch",
            plan.patch_size(),
            limits.max_tessellation_patch_size,
        );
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
    let bindings = || {
        plan.descriptors
            .bindings
            .values()
            .filter(|binding| binding.stages.contains(&stage))
    };
    let count = |kinds: &[DescriptorKind]| -> u64 {
        bindings()
            .filter(|binding| binding.kinds().any(|kind| kinds.contains(&kind)))
            .map(|binding| u64::from(binding.count))
            .sum()
    };
    let sampled = count(&[
        DescriptorKind::CombinedImageSampler,
        DescriptorKind::SampledImage,
        DescriptorKind::UniformTexelBuffer,
    ]);
    let rows = [
        (
            "sampled images",
            sampled,
            limits.max_per_stage_descriptor_sampled_images,
        ),
        (
            "storage images",
            count(&[
                DescriptorKind::StorageImage,
                DescriptorKind::StorageTexelBuffer,
            ]),
            limits.max_per_stage_descriptor_storage_images,
        ),
        (
            "uniform buffers",
            count(&[DescriptorKind::UniformBuffer]),
            limits.max_per_stage_descriptor_uniform_buffers,
        ),
        (
            "storage buffers",
            count(&[DescriptorKind::StorageBuffer]),
            limits.max_per_stage_descriptor_storage_buffers,
        ),
    ];
    for (what, needed, limit) in rows {
        excess.check(what, needed, limit);
    }
    let samplers = count(&[
        DescriptorKind::Sampler,
        DescriptorKind::CombinedImageSampler,
    ]);
    excess.check(
        "samplers",
        samplers,
        limits.max_per_stage_descriptor_samplers,
    );
    let colors = if stage == Stage::Fragment {
        plan.targets.color_count()
    } else {
        0
    };
    let resources = rows.iter().map(|row| row.1).sum::<u64>()
        + count(&[DescriptorKind::InputAttachment])
        + u64::from(colors);
    excess.check(
        "resources in a stage",
        resources,
        limits.max_per_stage_resources,
    );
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
            let mode = |mode| {
                shader
                    .mode(mode)
                    .and_then(|values| values.first().copied())
                    .unwrap_or(0)
            };
            excess.check(
                "output vertices",
                mode(ExecutionMode::OutputVertices),
                limits.max_geometry_output_vertices,
            );
            excess.check(
                "invocations",
                mode(ExecutionMode::Invocations),
                limits.max_geometry_shader_invocations,
            );
            (
                limits.max_geometry_input_components,
                limits.max_geometry_output_components,
            )
        }
        Stage::Fragment => (limits.max_fragment_input_components, u32::MAX),
        Stage::Compute => {
            let most = limits.max_compute_work_group_invocations;
            let shared = limits.max_compute_shared_memory_size;
            check_workgroup(
                excess,
                shader,
                limits.max_compute_work_group_size,
                most,
                shared,
            );
            return Ok(());
        }
        Stage::Task | Stage::Mesh if offer.has("VK_EXT_mesh_shader") && !shader.is_nv_mesh() => {
            check_mesh_stage(excess, &offer.mesh, shader);
            (u32::MAX, offer.mesh.max_mesh_output_components)
        }
        _ => return Ok(()),
    };
    let end = |varyings: Vec<Varying>| {
        varyings
            .iter()
            .flat_map(Varying::slots)
            .map(|slot| slot.end())
            .max()
    };
    excess.check(
        "input locations",
        end(shader.inputs()?).unwrap_or(0),
        inputs / 4,
    );
    excess.check(
        "output locations",
        end(shader.outputs()?).unwrap_or(0),
        outputs / 4,
    );
    Ok(())
}

fn check_mesh_stage(
    excess: &mut Excess,
    limits: &vk::PhysicalDeviceMeshShaderPropertiesEXT,
    shader: &Shader,
) {
    if shader.stage == Stage::Task {
        let most = limits.max_task_work_group_invocations;
        let shared = limits.max_task_shared_memory_size;
        return check_workgroup(
            excess,
            shader,
            limits.max_task_work_group_size,
            most,
            shared,
        );
    }
    let most = limits.max_mesh_work_group_invocations;
    let shared = limits.max_mesh_shared_memory_size;
    check_workgroup(
        excess,
        shader,
        limits.max_mesh_work_group_size,
        most,
        shared,
    );
    for (what, mode, limit) in [
        (
            "output vertices",
            ExecutionMode::OutputVertices,
            limits.max_mesh_output_vertices,
        ),
        (
            "output primitives",
            ExecutionMode::OutputPrimitivesEXT,
            limits.max_mesh_output_primitives,
        ),
    ] {
        let count = shader.mode(mode).and_then(|values| values.first().copied());
        excess.check(what, count.unwrap_or(0), limit);
    }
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
    excess.check(
        "bytes of shared memory",
        shared_bytes(shader),
        shared_memory,
    );
}

/// The least shared memory that a shader takes, with no padding.
fn shared_bytes(shader: &Shader) -> u64 {
    let (source, mut sizes) = (&shader.source, Map::<Id, u64>::default());
    for ty in source.facts.globals().filter(|inst| inst.is_type()) {
        let parts = ty
            .member_types()
            .chain(ty.element_type())
            .filter_map(|part| sizes.get(&part).copied());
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
