//! Builds a pipeline from its plan.

use std::ffi::CString;

use anyhow::{Context, Result, ensure};
use ash::vk;

use super::device::Device;
use super::names::{descriptor_type, stage_flags};
use super::plan::Plan;
use super::render_pass::render_pass;
use crate::reflect::{Descriptors, LOCATION_BYTES, Shader, Stage};

/// Far past any device's limit. It bounds our own tables, which `--force` must not blow up.
const MAX_SETS: u32 = 256;
/// Drivers keep a table with an entry for each binding number up to the highest.
const MAX_BINDING: u32 = 1 << 20;
/// The size of the widest vertex attribute.
const VERTEX_STRIDE: u32 = 32;

/// The driver was given the shader, and returned an error.
#[derive(Debug, thiserror::Error)]
#[error("the driver refused {what}: VK_{result:?}")]
pub struct Refused {
    pub what: String,
    pub result: vk::Result,
}

pub struct Pipeline {
    pub handle: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub set_layouts: Vec<vk::DescriptorSetLayout>,
    /// A compute pipeline has none.
    pub render_pass: Option<vk::RenderPass>,
}

impl Pipeline {
    pub fn build(device: &Device, plan: &Plan) -> Result<Self> {
        let (layout, set_layouts) = layouts(device, &plan.descriptors)?;
        let names = plan
            .shaders
            .iter()
            .map(|shader| CString::new(shader.name()))
            .collect::<Result<Vec<_>, _>>()?;
        let mut stages = Vec::new();
        for (shader, name) in plan.shaders.iter().zip(&names) {
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(stage_flags(&[shader.stage]))
                .name(name);
            stages.push(stage.module(module(device, shader)?));
        }
        let is_compute = plan.shader(Stage::Compute).is_some();
        let render_pass = (!is_compute)
            .then(|| render_pass(&plan.targets, device))
            .transpose()?;
        let built = match render_pass {
            Some(pass) => graphics(device, plan, &stages, layout, pass),
            None => {
                let info = vk::ComputePipelineCreateInfo::default()
                    .stage(stages[0])
                    .layout(layout);
                // SAFETY: `info` borrows all that it points to, and its handles are this device's.
                unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
            }
        };
        let handles = built.map_err(|(_, result)| Refused {
            what: "the pipeline".into(),
            result,
        })?;
        Ok(Self {
            handle: device.own(handles[0], ash::Device::destroy_pipeline),
            layout,
            set_layouts,
            render_pass,
        })
    }
}

fn module(device: &Device, shader: &Shader) -> Result<vk::ShaderModule, Refused> {
    let words = shader.source.words();
    // SAFETY: the words outlive the call. What the driver does with them is what is under test.
    let module = unsafe {
        device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
    };
    let module = module.map_err(|result| Refused {
        what: shader.source.label.clone(),
        result,
    })?;
    Ok(device.own(module, ash::Device::destroy_shader_module))
}

fn layouts(
    device: &Device,
    descriptors: &Descriptors,
) -> Result<(vk::PipelineLayout, Vec<vk::DescriptorSetLayout>)> {
    ensure!(
        descriptors.set_count() <= MAX_SETS,
        "no device has {} descriptor sets",
        descriptors.set_count()
    );
    let mut sets = vec![Vec::new(); descriptors.set_count() as usize];
    for (address, binding) in &descriptors.bindings {
        ensure!(
            address.binding < MAX_BINDING,
            "binding {} is past spvmin's limit of {MAX_BINDING}",
            address.binding
        );
        let entry = vk::DescriptorSetLayoutBinding::default()
            .binding(address.binding)
            .stage_flags(stage_flags(&binding.stages));
        sets[address.set as usize].push(
            entry
                .descriptor_type(descriptor_type(binding.kind))
                .descriptor_count(binding.count),
        );
    }
    let mut set_layouts = Vec::new();
    for bindings in &sets {
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings);
        // SAFETY: `info` borrows all that it points to.
        let layout = unsafe { device.create_descriptor_set_layout(&info, None) };
        let layout = layout.context("cannot create a descriptor set layout")?;
        set_layouts.push(device.own(layout, ash::Device::destroy_descriptor_set_layout));
    }
    let size =
        u32::try_from(descriptors.push_size()).context("the push constants are too large")?;
    let range = (size > 0).then_some(vk::PushConstantRange {
        stage_flags: stage_flags(&descriptors.push_stages),
        offset: 0,
        size,
    });
    let info = vk::PipelineLayoutCreateInfo::default()
        .set_layouts(&set_layouts)
        .push_constant_ranges(range.as_slice());
    // SAFETY: `info` borrows all that it points to, and its handles are this device's.
    let layout = unsafe { device.create_pipeline_layout(&info, None) }
        .context("cannot create the pipeline layout")?;
    Ok((
        device.own(layout, ash::Device::destroy_pipeline_layout),
        set_layouts,
    ))
}

fn graphics(
    device: &Device,
    plan: &Plan,
    stages: &[vk::PipelineShaderStageCreateInfo],
    layout: vk::PipelineLayout,
    pass: vk::RenderPass,
) -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)> {
    let stride = if plan.is_vertices_only() {
        LOCATION_BYTES as u32
    } else {
        VERTEX_STRIDE
    };
    let mut buffers = Vec::new();
    for attribute in &plan.attributes {
        let buffer = vk::VertexInputBindingDescription::default();
        buffers.push(buffer.binding(attribute.binding).stride(stride));
    }
    buffers.dedup_by_key(|buffer| buffer.binding);
    let vertices = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&buffers)
        .vertex_attribute_descriptions(&plan.attributes);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(plan.topology());
    let tessellation =
        vk::PipelineTessellationStateCreateInfo::default().patch_control_points(plan.patch_size());
    let viewport = vk::PipelineViewportStateCreateInfo::default()
        .viewport_count(1)
        .scissor_count(1);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default()
        .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
    let rasterization = vk::PipelineRasterizationStateCreateInfo::default()
        .line_width(1.0)
        .rasterizer_discard_enable(plan.is_vertices_only());
    let samples = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(plan.targets.has_depth)
        .depth_write_enable(plan.targets.has_depth)
        .depth_compare_op(vk::CompareOp::ALWAYS);
    let mask = |location| match plan.targets.colors.get(&location) {
        _ if device.offer.features.core.independent_blend == vk::FALSE => {
            vk::ColorComponentFlags::RGBA
        }
        color => vk::ColorComponentFlags::from_raw(color.map_or(0, |color| color.mask)),
    };
    let attachment = |location| {
        vk::PipelineColorBlendAttachmentState::default().color_write_mask(mask(location))
    };
    let attachments: Vec<_> = (0..plan.targets.color_count()).map(attachment).collect();
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&attachments);
    let info = vk::GraphicsPipelineCreateInfo::default()
        .stages(stages)
        .vertex_input_state(&vertices)
        .input_assembly_state(&assembly)
        .tessellation_state(&tessellation)
        .viewport_state(&viewport)
        .dynamic_state(&dynamic)
        .rasterization_state(&rasterization)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .layout(layout)
        .render_pass(pass);
    // SAFETY: `info` borrows all that it points to, and its handles are this device's.
    unsafe { device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) }
}
