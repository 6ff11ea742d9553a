//! The render pass of a graphics pipeline: the colours, then the inputs, then the depth.

use anyhow::{Context, Result};
use ash::vk::{self, SampleCountFlags};

use super::device::Device;
use super::names::{texel_format, vector_format};
use crate::reflect::{Targets, Texel};

/// Every attachment is in the general layout, before and after.
pub fn render_pass(targets: &Targets, device: &Device) -> Result<vk::RenderPass> {
    let layout = vk::ImageLayout::GENERAL;
    let mut attachments = Vec::new();
    let mut attach = |format, is_multisampled| {
        let samples = if is_multisampled {
            SampleCountFlags::TYPE_4
        } else {
            SampleCountFlags::TYPE_1
        };
        let description = vk::AttachmentDescription::default()
            .format(format)
            .samples(samples);
        attachments.push(description.initial_layout(layout).final_layout(layout));
        vk::AttachmentReference {
            attachment: attachments.len() as u32 - 1,
            layout,
        }
    };
    let unused = vk::AttachmentReference {
        attachment: vk::ATTACHMENT_UNUSED,
        layout,
    };
    let mut colors = vec![unused; targets.color_count() as usize];
    for (&location, color) in &targets.colors {
        colors[location as usize] = attach(vector_format(color.scalar, false), false);
    }
    let mut inputs = vec![unused; targets.input_count() as usize];
    for (&index, input) in &targets.inputs {
        inputs[index as usize] = attach(vector_format(input.scalar, false), input.is_multisampled);
    }
    let depth = if targets.has_depth {
        attach(texel_format(Texel::DEPTH), false)
    } else {
        unused
    };
    let subpass = vk::SubpassDescription::default()
        .color_attachments(&colors)
        .input_attachments(&inputs);
    let subpasses = [subpass.depth_stencil_attachment(&depth)];
    let info = vk::RenderPassCreateInfo::default()
        .attachments(&attachments)
        .subpasses(&subpasses);
    // SAFETY: `info` borrows all that it points to, and every reference names one of its attachments.
    let pass = unsafe { device.create_render_pass(&info, None) }
        .context("cannot create the render pass")?;
    Ok(device.own(pass, ash::Device::destroy_render_pass))
}
