//! What a recorded pipeline's state needs of a device, and whether that state holds together.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use ash::vk::{self, DescriptorType, FormatFeatureFlags as FormatFeature};
use serde_json::Value;

use super::device::Device;
use super::limits::Excess;
use super::offer::ROBUST_AFTER_BIND;
use super::registry::{features_in, first_of, sources_of};
use crate::archive::numbers::{UNUSED, chained, descriptor, flag, stage};
use crate::archive::{Members, Objects, Pipeline, Tag};

/// Members that need a feature unless they are zero.
const SWITCHES: [(&str, &str); 10] = [
    ("alphaToOneEnable", "alphaToOne"),
    ("anisotropyEnable", "samplerAnisotropy"),
    ("depthBoundsTestEnable", "depthBounds"),
    ("depthClampEnable", "depthClamp"),
    ("logicOpEnable", "logicOp"),
    ("negativeOneToOne", "depthClipControl"),
    ("polygonMode", "fillModeNonSolid"),
    ("provokingVertexMode", "provokingVertexLast"),
    ("sampleShadingEnable", "sampleRateShading"),
    ("viewMask", "multiview"),
];

/// Structs, dynamic states and descriptor types whose extension alone is not enough.
const ENUMERANTS: [(u64, &str); 6] = [
    (chained::RENDERING, "dynamicRendering"),
    (chained::SUBGROUP_SIZE, "subgroupSizeControl"),
    (chained::LIBRARY_PARTS, "graphicsPipelineLibrary"),
    (descriptor::MUTABLE, "mutableDescriptorType"),
    (1_000_377_000, "extendedDynamicState2PatchControlPoints"),
    (1_000_377_003, "extendedDynamicState2LogicOp"),
];

/// `VK_EXT_extended_dynamic_state3` has a feature for each of its states, in the same order.
const FIRST_OF_DYNAMIC_STATE_3: u64 = 1_000_455_002;
const DYNAMIC_STATE_3_FEATURES: u64 = 1_000_455_000;

/// What the device lacks for these objects, apart from their modules.
pub fn lacks(device: &Device, objects: &Objects) -> BTreeSet<String> {
    let mut check = Check {
        device,
        lacks: BTreeSet::new(),
    };
    for (key, object) in objects.all().filter(|(key, _)| key.tag != Tag::APPLICATION) {
        check.members(object);
        match key.tag {
            Tag::SET_LAYOUT => check.set_layout(object),
            Tag::LAYOUT => check.layout(object),
            Tag::RENDER_PASS => check.render_pass(object),
            tag if tag.is_pipeline() => check.pipeline(Pipeline { key, object }),
            _ => {}
        }
    }
    check.lacks
}

struct Check<'a> {
    device: &'a Device,
    lacks: BTreeSet<String>,
}

impl Check<'_> {
    fn need(&mut self, name: &str) {
        if !self.device.offer.has(name) {
            self.lacks.insert(name.into());
        }
    }

    fn members(&mut self, value: &Value) {
        for (name, member) in value.as_object().into_iter().flatten() {
            let items = member
                .as_array()
                .map_or(std::slice::from_ref(member), Vec::as_slice);
            for item in items {
                match item.as_u64() {
                    None => self.members(item),
                    Some(0) => {}
                    Some(number) => self.member(name, number),
                }
            }
        }
    }

    fn member(&mut self, name: &str, number: u64) {
        if let Some((_, feature)) = SWITCHES.iter().find(|row| row.0 == name) {
            self.need(feature);
        }
        if !["sType", "dynamicState", "descriptorType"].contains(&name) {
            return;
        }
        if let Some((_, feature)) = ENUMERANTS.iter().find(|row| row.0 == number) {
            return self.need(feature);
        }
        if let Some(sources) = sources_of(number)
            && !self.device.offer.has_any(sources)
        {
            self.lacks.insert(first_of(sources).into());
        }
        if let Some(index) = number.checked_sub(FIRST_OF_DYNAMIC_STATE_3)
            && let Some(feature) = features_in(DYNAMIC_STATE_3_FEATURES).nth(index as usize)
        {
            self.need(feature);
        }
    }

    fn set_layout(&mut self, layout: &Value) {
        if self.device.offer.has("robustBufferAccess") && updates_buffers_after_bind(layout) {
            self.need(ROBUST_AFTER_BIND);
        }
    }

    fn layout(&mut self, layout: &Value) {
        let sets = layout.list("setLayouts").len() as u64;
        let end = |range: &Value| range.number("offset").saturating_add(range.number("size"));
        let push_size = layout.list("pushConstantRanges").iter().map(end).max();
        let limits = &self.device.offer.properties.limits;
        let mut excess = Excess::default();
        excess.check_layout(limits, sets, push_size.unwrap_or(0));
        self.lacks.extend(excess.0);
    }

    fn render_pass(&mut self, pass: &Value) {
        for subpass in pass.list("subpasses") {
            let colors = subpass.list("colorAttachments").iter();
            for reference in colors.chain(subpass.get("depthStencilAttachment")) {
                let attachment = &pass["attachments"][reference.number("attachment") as usize];
                self.attachment_format(attachment.number("format"));
            }
        }
    }

    fn attachment_format(&mut self, number: u64) {
        let format = vk::Format::from_raw(number as i32);
        let either = FormatFeature::COLOR_ATTACHMENT | FormatFeature::DEPTH_STENCIL_ATTACHMENT;
        let features = || self.device.format(format).optimal_tiling_features;
        if number != 0 && !features().intersects(either) {
            self.lacks
                .insert(format!("attachments of the format {format:?}"));
        }
    }

    fn pipeline(&mut self, pipeline: Pipeline) {
        let offer = &self.device.offer;
        let object = pipeline.object;
        if pipeline.key.tag == Tag::RAY_TRACING {
            self.need("rayTracingPipeline");
        }
        if pipeline.flags() & flag::DESCRIPTOR_BUFFER != 0 {
            self.need("descriptorBuffer");
        }
        if let Some(rendering) = object.chained(chained::RENDERING) {
            let colors = rendering.list("colorAttachmentFormats").iter();
            let depths =
                ["depthAttachmentFormat", "stencilAttachmentFormat"].map(|name| &rendering[name]);
            for format in colors.chain(depths).filter_map(Value::as_u64) {
                self.attachment_format(format);
            }
        }
        for attribute in object["vertexInputState"].list("attributes") {
            let format = vk::Format::from_raw(attribute.number("format") as i32);
            let features = self.device.format(format).buffer_features;
            if !features.contains(FormatFeature::VERTEX_BUFFER) {
                self.lacks.insert(format!("the vertex format {format:?}"));
            }
        }
        let samples = object["multisampleState"].number("rasterizationSamples");
        let limits = &offer.properties.limits;
        let counts = limits.framebuffer_color_sample_counts
            | limits.framebuffer_no_attachments_sample_counts;
        if samples > 1 && samples & u64::from(counts.as_raw()) == 0 {
            self.lacks.insert(format!("{samples} samples"));
        }
        for own in pipeline.stages() {
            match own.bit() {
                stage::TASK => self.need("taskShader"),
                stage::MESH => self.need("meshShader"),
                _ => {}
            }
            if let Some(required) = own.object.chained(chained::SUBGROUP_SIZE) {
                let size = required.number("requiredSubgroupSize");
                let sizes = &offer.subgroup_sizes;
                let stages = u64::from(sizes.required_subgroup_size_stages.as_raw());
                let range = sizes.min_subgroup_size.into()..=sizes.max_subgroup_size.into();
                if stages & own.bit() == 0 || !range.contains(&size) {
                    self.lacks
                        .insert(format!("subgroups of {size} in that stage"));
                }
            }
        }
    }
}

fn updates_buffers_after_bind(set_layout: &Value) -> bool {
    let buffers = DescriptorType::UNIFORM_TEXEL_BUFFER..=DescriptorType::STORAGE_BUFFER;
    let after_bind = u64::from(vk::DescriptorBindingFlags::UPDATE_AFTER_BIND.as_raw());
    let flags = set_layout.chained(chained::BINDING_FLAGS);
    let flags = flags.map_or(&[][..], |own| own.list("bindingFlags"));
    let mut bindings = set_layout.list("bindings").iter().zip(flags);
    bindings.any(|(binding, flags)| {
        let ty = DescriptorType::from_raw(binding.number("descriptorType") as i32);
        buffers.contains(&ty) && flags.as_u64().unwrap_or(0) & after_bind != 0
    })
}

/// Fails if an index or a missing part would send a correct driver astray.
pub fn check_soundness(objects: &Objects) -> Result<()> {
    let is_within = |index: u64, list: &[Value]| index == UNUSED || index < list.len() as u64;
    for (key, pass) in objects.of(Tag::RENDER_PASS) {
        for subpass in pass.list("subpasses") {
            let lists = ["colorAttachments", "resolveAttachments", "inputAttachments"];
            let listed = lists.into_iter().flat_map(|name| subpass.list(name));
            for reference in listed.chain(subpass.get("depthStencilAttachment")) {
                let index = reference.number("attachment");
                ensure!(
                    is_within(index, pass.list("attachments")),
                    "{key} has no attachment {index}"
                );
            }
        }
    }
    for pipeline in objects.pipelines() {
        let Pipeline { key, object } = pipeline;
        if let Some(pass) = objects.follow(&object["renderPass"], Tag::RENDER_PASS) {
            let index = object.number("subpass");
            ensure!(
                index < pass.list("subpasses").len() as u64,
                "its render pass has no subpass {index}"
            );
        }
        for group in object.list("groups") {
            for shader in crate::archive::SHADERS_OF_A_GROUP {
                let index = group.number(shader);
                ensure!(
                    is_within(index, object.list("stages")),
                    "{key} has no stage {index}"
                );
            }
        }
        let is_linked = pipeline.libraries().next().is_some();
        ensure!(
            pipeline.stages().next().is_some() || pipeline.is_library() || is_linked,
            "{key} has no stage"
        );
        for stage in pipeline.stages() {
            stage
                .module()
                .context("a stage has no module, but only a driver's identifier for one")?;
            stage
                .specialization()
                .context("a specialization constant lies outside its data")?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_buffers_that_are_updated_after_binding_conflict_with_robustness() {
        let conflicts = |ty: DescriptorType, flags: u32| {
            updates_buffers_after_bind(&serde_json::json!({
                "bindings": [{"descriptorType": ty.as_raw()}],
                "pNext": [{"sType": chained::BINDING_FLAGS, "bindingFlags": [flags]}],
            }))
        };
        assert!(conflicts(DescriptorType::STORAGE_BUFFER, 5));
        assert!(conflicts(DescriptorType::UNIFORM_TEXEL_BUFFER, 1));
        assert!(!conflicts(DescriptorType::STORAGE_BUFFER, 4));
        assert!(!conflicts(DescriptorType::STORAGE_IMAGE, 1));
    }
}
