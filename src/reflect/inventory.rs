//! Lists the resources that a shader needs for a run.

use anyhow::{Context, Result, bail, ensure};
use spirv::{Capability, ImageFormat};

use super::descriptors::Declaration;
use super::{
    Binding, DEPTH, DescriptorKind, Descriptors, Image, Inputs, Layout, MAX_TOTAL_BYTES, PUSH,
    Resource, Shader, Shape, Stage, Targets, Texel, Usage, addresses, color_name, vertices, views,
};
use crate::semantics::Kind;

/// Vulkan promises 4,096 allocations, and an image takes two.
const MAX_RESOURCES: usize = 2048;
/// No device has wider attachments.
const MAX_SIDE: u32 = 1 << 15;

/// All resources, with their contents.
pub fn resources(shader: &Shader, inputs: &Inputs) -> Result<Vec<Resource>> {
    check_draw(shader, inputs)?;
    let descriptors = Descriptors::of_run(shader, inputs)?;
    let bindings = descriptors.bindings.values();
    let count: usize = bindings.map(|binding| binding.count as usize).sum();
    ensure!(
        count <= MAX_RESOURCES,
        "{count} descriptors are more than the {MAX_RESOURCES} that spvmin fills"
    );
    let mut all = Vec::new();
    for (address, binding) in &descriptors.bindings {
        if binding.kinds().all(|kind| kind == DescriptorKind::Sampler) {
            continue;
        }
        let (shape, blocks) =
            describe(binding, inputs).with_context(|| format!("descriptor {}", address.name(0)))?;
        let has_view = |element| {
            let data = inputs.data.as_ref();
            data.is_some_and(|data| data.views.contains_key(&address.name(element)))
        };
        let is_partly_bound = (0..binding.count).any(has_view);
        for element in 0..binding.count {
            let mut resource = Resource::new(address.name(element), shape, blocks.clone());
            resource.is_unbound =
                is_partly_bound && !has_view(element) && !inputs.given.contains_key(&resource.name);
            views::adopt(&mut resource, inputs)?;
            views::check_format(&resource, binding)?;
            views::check_samples(&resource, binding)?;
            all.push(resource);
        }
    }
    if !descriptors.push_constants.is_empty() {
        let blocks = descriptors.push_constants.clone();
        all.push(Resource::new(PUSH.into(), Shape::PushConstants, blocks));
    }
    for (name, layout) in &descriptors.loose_uniforms {
        let shape = Shape::Buffer { is_storage: false };
        all.push(Resource::new(name.clone(), shape, vec![layout.clone()]));
    }
    let first_of_stages = all.len();
    for vertex in shader
        .stages()
        .iter()
        .filter(|it| it.stage == Stage::Vertex)
    {
        all.extend(vertices::attributes(vertex)?);
    }
    let targets = match shader.stage {
        Stage::Fragment => Targets::of(shader, &descriptors)?,
        _ => Targets::default(),
    };
    let target = |name, texel, usage| {
        let image = attachment(texel, inputs);
        Resource::new(name, Shape::Image(image, usage), vec![])
    };
    for (&location, color) in &targets.colors {
        let texel = Texel::wide(color.scalar);
        all.push(target(color_name(location), texel, Usage::Color));
    }
    if targets.has_depth {
        all.push(target(DEPTH.into(), Texel::DEPTH, Usage::Depth));
    }
    for resource in &mut all[first_of_stages..] {
        views::adopt(resource, inputs)?;
    }
    let mut room = MAX_TOTAL_BYTES;
    for resource in &mut all {
        inputs.fill(resource, &mut room)?;
    }
    if shader.stage == Stage::Vertex {
        all.extend(vertices::vertex_targets(shader, inputs)?);
    } else if inputs.data.is_none() {
        vertices::cover_image(&mut all, inputs);
    }
    match &inputs.data {
        Some(data) => views::connect(&mut all, data, inputs)?,
        None => addresses::add_buffers(&mut all, &shader.source, inputs, &mut room)?,
    }
    Ok(all)
}

fn check_draw(shader: &Shader, inputs: &Inputs) -> Result<()> {
    if let Some(draw) = inputs.draw() {
        ensure!(
            shader.stage != Stage::Fragment || shader.vertex_stage.is_some(),
            "the draw has no vertex shader"
        );
        ensure!(
            draw.size.iter().all(|side| (1..=MAX_SIDE).contains(side)),
            "the sides of an attachment must be from 1 to {MAX_SIDE} pixels"
        );
    }
    if let Some(vertex) = &shader.vertex_stage {
        let has_addresses = vertex
            .source
            .facts
            .has_capability(Capability::PhysicalStorageBufferAddresses);
        ensure!(
            !has_addresses || inputs.data.is_some(),
            "spvmin makes up no addresses for a vertex shader that runs before a fragment shader"
        );
    }
    Ok(())
}

fn attachment(texel: Texel, inputs: &Inputs) -> Image {
    let [width, height] = inputs.extent();
    Image {
        extent: [width, height, 1],
        ..Image::square(texel, 1)
    }
}

fn describe(binding: &Binding, inputs: &Inputs) -> Result<(Shape, Vec<Layout>)> {
    if let Some(other) = binding.other_kinds.first() {
        bail!(
            "it is used both as {:?} and as {other:?}, so no one descriptor fits",
            binding.kind
        );
    }
    let Some((ty, scalar)) = binding.image else {
        ensure!(
            binding.kind != DescriptorKind::AccelerationStructure,
            "spvmin cannot make up an acceleration structure"
        );
        let declarations = binding.declarations.iter();
        let blocks = declarations.map(|block| Layout::of(&block.source, block.ty));
        let is_storage = binding.kind == DescriptorKind::StorageBuffer;
        return Ok((Shape::Buffer { is_storage }, blocks.collect::<Result<_>>()?));
    };
    let mut images = binding.declarations.iter().filter_map(Declaration::image);
    let is_alike = images.all(|(other, texel)| {
        (other.dim, other.is_arrayed, other.is_multisampled, texel)
            == (ty.dim, ty.is_arrayed, ty.is_multisampled, scalar)
    });
    ensure!(
        is_alike,
        "it is used as images of different types, so no one image fits"
    );
    let stated = Texel::stated(ty.format);
    let (texel, usage) = match binding.kind {
        DescriptorKind::UniformTexelBuffer | DescriptorKind::StorageTexelBuffer => {
            let texel = stated.unwrap_or(Texel::wide(scalar));
            let is_storage = ty.is_storage;
            return Ok((Shape::TexelBuffer { texel, is_storage }, Vec::new()));
        }
        DescriptorKind::InputAttachment => (None, Usage::Input),
        DescriptorKind::StorageImage => (stated, Usage::Storage),
        _ if binding.compares_depth() => {
            ensure!(
                scalar.kind == Kind::Float,
                "it compares depths in an image of integers, which no format allows"
            );
            (Some(Texel::DEPTH), Usage::Sampled)
        }
        _ => (
            stated.or(Texel::stated(ImageFormat::Rgba8).filter(|_| scalar.kind == Kind::Float)),
            Usage::Sampled,
        ),
    };
    let mut image = Image::of(ty, texel.unwrap_or(Texel::wide(scalar)), inputs.size)?;
    if usage == Usage::Input {
        image = attachment(image.texel, inputs);
    }
    if usage == Usage::Sampled {
        image = image.with_levels(inputs.levels);
    }
    Ok((Shape::Image(image, usage), Vec::new()))
}
