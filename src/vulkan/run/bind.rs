//! Points the descriptor sets at the objects of a run.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use ash::vk;

use super::memory::{Object, named};
use crate::reflect::{AddressMode, Border, Inputs, Sampler, Shape, Usage};
use crate::vulkan::device::Device;
use crate::vulkan::names::{descriptor_type, texel_format};
use crate::vulkan::pipeline::Pipeline;
use crate::vulkan::plan::Plan;

pub fn descriptor_sets(
    device: &Device,
    plan: &Plan,
    pipeline: &Pipeline,
    objects: &[Object],
    inputs: &Inputs,
    nearest: bool,
) -> Result<Vec<vk::DescriptorSet>> {
    if pipeline.set_layouts.is_empty() {
        return Ok(Vec::new());
    }
    let sets = allocate(device, plan, pipeline).context("cannot allocate the descriptor sets")?;
    let is_linear = !nearest && objects.iter().all(|object| allows_linear(device, object));
    let usual = |compares| Sampler {
        magnifies_linearly: is_linear,
        minifies_linearly: is_linear,
        mixes_levels: is_linear,
        ..Sampler::usual(compares)
    };
    let plain = sampler(device, usual(false), false)?;
    let comparing = sampler(device, usual(true), false)?;
    for (address, binding) in &plan.descriptors.bindings {
        let usual = if binding.compares_depth() {
            comparing
        } else {
            plain
        };
        let is_integer = binding.image.is_some_and(|(_, scalar)| !scalar.is_float());
        for element in 0..binding.count {
            let data = inputs.data.as_ref();
            let own = data.and_then(|data| data.samplers.get(&address.name(element)));
            let sampler = own.map_or(Ok(usual), |&own| sampler(device, own, is_integer))?;
            // A sampler has no object.
            let object = named(objects, &address.name(element));
            if let Some((own, object)) = own.zip(object) {
                let filters = own.magnifies_linearly || own.minifies_linearly || own.mixes_levels;
                ensure!(
                    !filters || own.comparison.is_some() || allows_linear(device, object),
                    "the device cannot filter the format of {}",
                    object.resource.name
                );
            }
            let image_view = object.map(|object| object.image_view).unwrap_or_default();
            let images = [vk::DescriptorImageInfo {
                sampler,
                image_view,
                image_layout: vk::ImageLayout::GENERAL,
            }];
            let buffer = object.map(|object| {
                vk::DescriptorBufferInfo::default()
                    .buffer(object.buffer)
                    .offset(object.offset as u64)
                    .range(object.resource.bytes.len() as u64)
            });
            let view = object.map(|object| object.buffer_view);
            let write = vk::WriteDescriptorSet::default().dst_set(sets[address.set as usize]);
            let write = write
                .dst_binding(address.binding)
                .dst_array_element(element)
                .descriptor_type(descriptor_type(binding.kind));
            let write = match object.map(|object| object.resource.shape) {
                Some(Shape::Buffer { .. }) => write.buffer_info(buffer.as_slice()),
                Some(Shape::TexelBuffer { .. }) => write.texel_buffer_view(view.as_slice()),
                _ => write.image_info(&images),
            };
            // SAFETY: `write` borrows all that it points to, and the object was made for this binding.
            unsafe { device.update_descriptor_sets(&[write], &[]) };
        }
    }
    Ok(sets)
}

fn allocate(device: &Device, plan: &Plan, pipeline: &Pipeline) -> Result<Vec<vk::DescriptorSet>> {
    let mut counts = BTreeMap::new();
    for binding in plan.descriptors.bindings.values() {
        *counts.entry(descriptor_type(binding.kind)).or_default() += binding.count;
    }
    let size = |(ty, count)| {
        vk::DescriptorPoolSize::default()
            .ty(ty)
            .descriptor_count(count)
    };
    let sizes = Vec::from_iter(counts.into_iter().map(size));
    let info = vk::DescriptorPoolCreateInfo::default()
        .max_sets(pipeline.set_layouts.len() as u32)
        .pool_sizes(&sizes);
    // SAFETY: each info borrows all that it points to, and its handles are this device's.
    unsafe {
        let created = device.create_descriptor_pool(&info, None)?;
        let pool = device.own(created, ash::Device::destroy_descriptor_pool);
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(pool)
            .set_layouts(&pipeline.set_layouts);
        Ok(device.allocate_descriptor_sets(&info)?)
    }
}

/// Linear filtering keeps a small error in a coordinate small. Any sampler may meet any image, so
/// all of them must allow it.
fn allows_linear(device: &Device, object: &Object) -> bool {
    let Shape::Image(image, Usage::Sampled) = object.resource.shape else {
        return true;
    };
    let features = device
        .format(texel_format(image.texel))
        .optimal_tiling_features;
    features.contains(vk::FormatFeatureFlags::SAMPLED_IMAGE_FILTER_LINEAR)
}

/// `is_integer` is the type of its border.
fn sampler(device: &Device, own: Sampler, is_integer: bool) -> Result<vk::Sampler> {
    use vk::SamplerAddressMode as Mode;
    ensure!(
        !own.address_modes.contains(&AddressMode::MirrorClampToEdge)
            || device
                .offer
                .has_any("samplerMirrorClampToEdge,VK_KHR_sampler_mirror_clamp_to_edge"),
        "the device lacks samplerMirrorClampToEdge"
    );
    let [u, v, w] = own.address_modes.map(|mode| match mode {
        AddressMode::Repeat => Mode::REPEAT,
        AddressMode::MirroredRepeat => Mode::MIRRORED_REPEAT,
        AddressMode::ClampToEdge => Mode::CLAMP_TO_EDGE,
        AddressMode::ClampToBorder => Mode::CLAMP_TO_BORDER,
        AddressMode::MirrorClampToEdge => Mode::MIRROR_CLAMP_TO_EDGE,
    });
    let float_border = match own.border {
        Border::TransparentBlack => vk::BorderColor::FLOAT_TRANSPARENT_BLACK,
        Border::OpaqueBlack => vk::BorderColor::FLOAT_OPAQUE_BLACK,
        Border::OpaqueWhite => vk::BorderColor::FLOAT_OPAQUE_WHITE,
    };
    // Each colour of integers follows that of floats, and each linear mode the nearest.
    let border = vk::BorderColor::from_raw(float_border.as_raw() + i32::from(is_integer));
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::from_raw(own.magnifies_linearly.into()))
        .min_filter(vk::Filter::from_raw(own.minifies_linearly.into()))
        .mipmap_mode(vk::SamplerMipmapMode::from_raw(own.mixes_levels.into()))
        .address_mode_u(u)
        .address_mode_v(v)
        .address_mode_w(w)
        .border_color(border)
        .min_lod(own.lod_range[0])
        .max_lod(own.lod_range[1])
        .unnormalized_coordinates(own.is_unnormalized)
        .compare_enable(own.comparison.is_some())
        .compare_op(vk::CompareOp::from_raw(
            own.comparison.unwrap_or(0) as i32 & 7,
        ));
    // SAFETY: `info` points to nothing.
    let sampler =
        unsafe { device.create_sampler(&info, None) }.context("cannot create a sampler")?;
    Ok(device.own(sampler, ash::Device::destroy_sampler))
}
