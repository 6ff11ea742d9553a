//! The attachments that a fragment shader reads and writes, and the render pass that has them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use ash::vk::{self, SampleCountFlags};
use spirv::ExecutionMode;

use super::descriptors::{Address, Descriptors};
use super::device::Device;
use super::numbers::Scalar;
use super::plan::vector_format;
use super::shader::Shader;

pub const DEPTH_FORMAT: vk::Format = vk::Format::D32_SFLOAT;
/// Far past any device's limit. It bounds our own tables, which `--force` must not blow up.
const MAX_INDEX: u32 = 256;

/// The render pass has the colours, then the inputs, then the depth.
#[derive(Default)]
pub struct Targets {
    /// By location.
    pub colors: BTreeMap<u32, Color>,
    /// By input attachment index.
    pub inputs: BTreeMap<u32, Input>,
    pub has_depth: bool,
}

pub struct Color {
    pub scalar: Scalar,
    /// The components that the shader has. The others would get undefined values.
    pub mask: vk::ColorComponentFlags,
}

pub struct Input {
    pub address: Address,
    pub element: u32,
    scalar: Scalar,
    is_multisampled: bool,
}

impl Targets {
    pub fn of(fragment: &Shader, descriptors: &Descriptors) -> Result<Self> {
        let label = &fragment.source.label;
        let mut targets = Self {
            has_depth: fragment.has_mode(ExecutionMode::DepthReplacing),
            ..Self::default()
        };
        for slot in fragment
            .outputs()?
            .iter()
            .filter(|output| output.is_used)
            .flat_map(|output| output.slots())
        {
            ensure!(
                slot.location < MAX_INDEX,
                "{label}: no device has a colour attachment {}",
                slot.location
            );
            ensure!(
                slot.scalar.bits <= 32,
                "{label}: a colour attachment cannot hold 64-bit numbers"
            );
            let color = Color {
                scalar: Scalar {
                    bits: 32,
                    ..slot.scalar
                },
                mask: vk::ColorComponentFlags::empty(),
            };
            let mask = (((1 << slot.count) - 1) << slot.component.min(4)) & 0xf;
            targets.colors.entry(slot.location).or_insert(color).mask |=
                vk::ColorComponentFlags::from_raw(mask);
        }
        for (&address, binding) in &descriptors.bindings {
            let Some((first, (image, scalar))) = binding.attachment.zip(binding.image) else {
                continue;
            };
            let end = first.saturating_add(binding.count);
            ensure!(
                end <= MAX_INDEX,
                "{label}: no device has {end} input attachments"
            );
            let input = |element| Input {
                address,
                element,
                scalar,
                is_multisampled: image.is_multisampled,
            };
            targets
                .inputs
                .extend((0..binding.count).map(|element| (first + element, input(element))));
        }
        Ok(targets)
    }

    pub fn color_count(&self) -> u32 {
        end(&self.colors)
    }

    pub fn input_count(&self) -> u32 {
        end(&self.inputs)
    }

    /// Every attachment is in the general layout, before and after.
    pub fn render_pass(&self, device: &Device) -> Result<vk::RenderPass> {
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
        let mut colors = vec![unused; self.color_count() as usize];
        for (&location, color) in &self.colors {
            colors[location as usize] = attach(vector_format(color.scalar, false), false);
        }
        let mut inputs = vec![unused; self.input_count() as usize];
        for (&index, input) in &self.inputs {
            inputs[index as usize] =
                attach(vector_format(input.scalar, false), input.is_multisampled);
        }
        let depth = if self.has_depth {
            attach(DEPTH_FORMAT, false)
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
}

fn end<T>(table: &BTreeMap<u32, T>) -> u32 {
    table.keys().last().map_or(0, |last| last + 1)
}
