//! Writes plans down as an archive, as Fossilize's layer would if an application built them.

use anyhow::{Context, Result, ensure};
use ash::vk;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::application;
use super::names::{stage_flags, texel_format, vector_format};
use super::offer::Offer;
use super::plan::Plan;
use crate::archive::numbers::{TRIANGLES_HIT_GROUP, UNUSED, chained, descriptor, dynamic};
use crate::archive::{Archive, Document, Entry, Key, Members, Tag, handle, specialization_info};
use crate::reflect::{
    Binding, DEPTH, Descriptors, Shader, Stage, Texel, attribute_name, color_name,
};

/// Far past any device's limit. It bounds our own tables, which `--force` must not blow up.
const MAX_SETS: u32 = 256;
/// Drivers keep a table with an entry for each binding number up to the highest.
const MAX_BINDING: u32 = 1 << 20;
/// The size of the widest vertex attribute.
const VERTEX_STRIDE: u32 = 32;

pub struct Recording<'a> {
    pub archive: Archive,
    offer: &'a Offer,
}

/// The entries of one pipeline.
pub struct Keys {
    pub pipeline: Key,
    pub layout: Key,
    pub set_layouts: Vec<Key>,
    pub render_pass: Option<Key>,
}

impl<'a> Recording<'a> {
    pub fn new(offer: &'a Offer) -> Self {
        let mut recording = Self {
            archive: Archive::default(),
            offer,
        };
        let version = vk::make_api_version(0, 1, offer.minor(), 0);
        let application = application::record(
            version,
            offer.has("robustBufferAccess"),
            |structure_type, feature| offer.has_in(structure_type, feature),
        );
        recording.insert(Tag::APPLICATION, application);
        recording
    }

    pub fn add(&mut self, plan: &Plan) -> Result<Keys> {
        let set_layouts = self.set_layouts(&plan.descriptors)?;
        let layout = self.insert(Tag::LAYOUT, layout(&plan.descriptors, &set_layouts)?);
        let mut stages = Vec::from_iter(plan.shaders.iter().map(|shader| self.stage(shader, plan)));
        let mut render_pass = None;
        let (tag, mut pipeline) = match plan.shaders[0].stage {
            Stage::Compute => (Tag::COMPUTE, json!({"stage": stages.remove(0)})),
            stage if stage.is_ray_tracing() => {
                let groups = ray_groups(&plan.shaders);
                let pipeline =
                    json!({"stages": stages, "groups": groups, "maxPipelineRayRecursionDepth": 1});
                (Tag::RAY_TRACING, pipeline)
            }
            _ => {
                render_pass = Some(self.insert(Tag::RENDER_PASS, self::render_pass(plan)));
                let mut pipeline = graphics_state(plan, self.offer);
                pipeline.set("stages", stages);
                pipeline.set("renderPass", handle(render_pass));
                pipeline.set("subpass", 0);
                (Tag::GRAPHICS, pipeline)
            }
        };
        pipeline.set("flags", 0);
        pipeline.set("layout", handle(Some(layout)));
        pipeline.set("basePipelineHandle", handle(None));
        pipeline.set("basePipelineIndex", -1);
        Ok(Keys {
            pipeline: self.insert(tag, pipeline),
            layout,
            set_layouts,
            render_pass,
        })
    }

    fn insert(&mut self, tag: Tag, object: Value) -> Key {
        let key = tag.key(xxh3_64(object.to_string().as_bytes()));
        self.archive
            .insert(Entry::new(key, &Document::new(key, object)));
        key
    }

    fn stage(&mut self, shader: &Shader, plan: &Plan) -> Value {
        let code = Vec::from_iter(shader.source.words().into_iter().flat_map(u32::to_le_bytes));
        let module = Tag::MODULE.key(xxh3_64(&code));
        let document = Document::new(module, json!({"flags": 0}));
        self.archive
            .insert(Entry::of_module(module, &document, &code));
        let mut stage = json!({
            "flags": 0, "stage": shader.stage.bit(), "module": handle(Some(module)), "name": shader.name(),
        });
        if plan.has_full_subgroups {
            stage.set(
                "flags",
                vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS.as_raw(),
            );
        }
        let values = &shader.source.specialization;
        if !values.is_empty() {
            stage.set("specializationInfo", specialization_info(values));
        }
        if let Some((_, size)) = plan.subgroup_size.filter(|&(own, _)| own == shader.stage) {
            let required = json!({"sType": chained::SUBGROUP_SIZE, "requiredSubgroupSize": size});
            stage.set("pNext", vec![required]);
        }
        stage
    }

    fn set_layouts(&mut self, descriptors: &Descriptors) -> Result<Vec<Key>> {
        let count = descriptors.set_count();
        ensure!(count <= MAX_SETS, "no device has {count} descriptor sets");
        let mut sets = vec![Vec::new(); count as usize];
        for (address, binding) in &descriptors.bindings {
            let number = address.binding;
            ensure!(
                number < MAX_BINDING,
                "binding {number} is past spvmin's limit of {MAX_BINDING}"
            );
            sets[address.set as usize].push((number, binding));
        }
        let insert = |bindings: &Vec<_>| self.insert(Tag::SET_LAYOUT, set_layout(bindings));
        Ok(sets.iter().map(insert).collect())
    }
}

/// A binding with several kinds of descriptor is mutable.
fn set_layout(bindings: &[(u32, &Binding)]) -> Value {
    let mut entries = Vec::new();
    let mut mutable_types = Vec::new();
    for (number, binding) in bindings {
        let mut ty = binding.kind.number().into();
        let mut types = Vec::new();
        if !binding.other_kinds.is_empty() {
            ty = descriptor::MUTABLE;
            types.extend(binding.kinds().map(|kind| kind.number()));
        }
        mutable_types.push(types);
        entries.push(json!({
            "binding": number, "descriptorType": ty, "descriptorCount": binding.count,
            "stageFlags": stage_flags(&binding.stages).as_raw(),
        }));
    }
    let mut set = json!({"flags": 0, "bindings": entries});
    if mutable_types.iter().any(|types| !types.is_empty()) {
        let mutable =
            json!({"sType": chained::MUTABLE_TYPES, "mutableDescriptorTypeLists": mutable_types});
        set.set("pNext", vec![mutable]);
    }
    set
}

fn layout(descriptors: &Descriptors, set_layouts: &[Key]) -> Result<Value> {
    let size =
        u32::try_from(descriptors.push_size()).context("the push constants are too large")?;
    let mut ranges = Vec::new();
    if size > 0 {
        let stages = stage_flags(&descriptors.push_stages).as_raw();
        ranges.push(json!({"stageFlags": stages, "offset": 0, "size": size}));
    }
    let sets = Vec::from_iter(set_layouts.iter().map(|&key| handle(Some(key))));
    Ok(json!({"flags": 0, "setLayouts": sets, "pushConstantRanges": ranges}))
}

/// The colours, then the inputs, then the depth. Each is in the general layout, before and after.
fn render_pass(plan: &Plan) -> Value {
    let targets = &plan.targets;
    let layout = vk::ImageLayout::GENERAL.as_raw();
    let reference = |attachment: u64| json!({"attachment": attachment, "layout": layout});
    let mut attachments = Vec::new();
    let mut attach = |name: String, usual: vk::Format, is_multisampled| {
        let format = plan
            .formats
            .get(&name)
            .map_or(usual, |&texel| texel_format(texel));
        attachments.push(json!({
            "flags": 0, "format": format.as_raw(), "samples": if is_multisampled { 4 } else { 1 },
            "loadOp": 0, "storeOp": 0, "stencilLoadOp": 0, "stencilStoreOp": 0,
            "initialLayout": layout, "finalLayout": layout,
        }));
        reference(attachments.len() as u64 - 1)
    };
    let mut colors = vec![reference(UNUSED); targets.color_count() as usize];
    for (&location, color) in &targets.colors {
        colors[location as usize] = attach(
            color_name(location),
            vector_format(color.scalar, false),
            false,
        );
    }
    let mut inputs = vec![reference(UNUSED); targets.input_count() as usize];
    for (&index, input) in &targets.inputs {
        let name = input.address.name(input.element);
        inputs[index as usize] = attach(
            name,
            vector_format(input.scalar, false),
            input.is_multisampled,
        );
    }
    let mut subpass = json!({
        "flags": 0, "pipelineBindPoint": 0, "colorAttachments": colors, "inputAttachments": inputs,
    });
    if targets.has_depth {
        subpass.set(
            "depthStencilAttachment",
            attach(DEPTH.into(), texel_format(Texel::DEPTH), false),
        );
    }
    json!({"flags": 0, "attachments": attachments, "subpasses": [subpass]})
}

fn graphics_state(plan: &Plan, offer: &Offer) -> Value {
    let mask = |location| match plan.targets.colors.get(&location) {
        _ if !offer.has("independentBlend") => vk::ColorComponentFlags::RGBA.as_raw(),
        color => color.map_or(0, |color| color.mask),
    };
    let blend = |location| {
        json!({
            "blendEnable": 0, "colorWriteMask": mask(location), "colorBlendOp": 0, "alphaBlendOp": 0,
            "srcColorBlendFactor": 0, "dstColorBlendFactor": 0, "srcAlphaBlendFactor": 0, "dstAlphaBlendFactor": 0,
        })
    };
    let blends = Vec::from_iter((0..plan.targets.color_count()).map(blend));
    let has_depth = u32::from(plan.targets.has_depth);
    let stencil = json!({
        "failOp": 0, "passOp": 0, "depthFailOp": 0, "compareOp": 0, "compareMask": 0, "writeMask": 0, "reference": 0,
    });
    let mut state = json!({
        "dynamicState": {"flags": 0, "dynamicState": [dynamic::VIEWPORT, dynamic::SCISSOR]},
        "viewportState": {"flags": 0, "viewportCount": 1, "scissorCount": 1},
        "rasterizationState": {
            "flags": 0, "rasterizerDiscardEnable": u32::from(plan.is_vertices_only()), "lineWidth": 1.0,
            "polygonMode": 0, "cullMode": 0, "frontFace": 0, "depthClampEnable": 0, "depthBiasEnable": 0,
            "depthBiasConstantFactor": 0.0, "depthBiasSlopeFactor": 0.0, "depthBiasClamp": 0.0,
        },
        "multisampleState": {
            "flags": 0, "rasterizationSamples": 1, "sampleShadingEnable": 0, "minSampleShading": 0.0,
            "alphaToOneEnable": 0, "alphaToCoverageEnable": 0,
        },
        "depthStencilState": {
            "flags": 0, "depthTestEnable": has_depth, "depthWriteEnable": has_depth,
            "depthCompareOp": vk::CompareOp::ALWAYS.as_raw(), "stencilTestEnable": 0, "front": stencil, "back": stencil,
            "depthBoundsTestEnable": 0, "minDepthBounds": 0.0, "maxDepthBounds": 0.0,
        },
        "colorBlendState": {
            "flags": 0, "logicOpEnable": 0, "logicOp": 0, "blendConstants": [0.0, 0.0, 0.0, 0.0], "attachments": blends,
        },
    });
    if plan.shader(Stage::Vertex).is_some() {
        let topology = plan.topology().as_raw();
        state.set("vertexInputState", vertex_input(plan));
        state.set(
            "inputAssemblyState",
            json!({"flags": 0, "topology": topology, "primitiveRestartEnable": 0}),
        );
    }
    if plan.shader(Stage::Control).is_some() {
        state.set(
            "tessellationState",
            json!({"flags": 0, "patchControlPoints": plan.patch_size()}),
        );
    }
    state
}

fn vertex_input(plan: &Plan) -> Value {
    let mut buffers = Vec::new();
    let mut attributes = Vec::new();
    for attribute in &plan.attributes {
        let texel = plan.formats.get(&attribute_name(attribute.location));
        let stride = texel.map_or(VERTEX_STRIDE, |texel| texel.bytes() as u32);
        buffers.push(json!({"binding": attribute.binding, "stride": stride, "inputRate": 0}));
        attributes.push(json!({
            "location": attribute.location, "binding": attribute.binding,
            "format": attribute.format.as_raw(), "offset": attribute.offset,
        }));
    }
    buffers.dedup();
    json!({"flags": 0, "bindings": buffers, "attributes": attributes})
}

/// The hit shaders share one group, and each other shader has its own.
fn ray_groups(shaders: &[Shader]) -> Vec<Value> {
    let empty = json!({
        "type": 0, "generalShader": UNUSED, "closestHitShader": UNUSED, "anyHitShader": UNUSED, "intersectionShader": UNUSED,
    });
    let mut groups = Vec::new();
    let mut hit = empty.clone();
    for (index, shader) in shaders.iter().enumerate() {
        match shader.stage {
            Stage::ClosestHit => hit.set("closestHitShader", index),
            Stage::AnyHit => hit.set("anyHitShader", index),
            Stage::Intersection => hit.set("intersectionShader", index),
            _ => {
                let mut general = empty.clone();
                general.set("generalShader", index);
                groups.push(general);
            }
        }
    }
    if hit != empty {
        let is_procedural = hit["intersectionShader"] != UNUSED;
        hit.set("type", TRIANGLES_HIT_GROUP + u64::from(is_procedural));
        groups.push(hit);
    }
    groups
}
