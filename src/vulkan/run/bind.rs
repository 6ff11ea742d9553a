//! Points the descriptor sets at the objects of a run.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use ash::vk;

use super::memory::{Object, named};
use crate::reflect::{Shape, Usage};
use crate::vulkan::device::Device;
use crate::vulkan::names::{descriptor_type, texel_format};
use crate::vulkan::pipeline::Pipeline;
use crate::vulkan::plan::Plan;

pub fn descriptor_sets(
    device: &Device,
    plan: &Plan,
    pipeline: &Pipeline,
    objects: &[Object],
    nearest: bool,
) -> Result<Vec<vk::DescriptorSet>> {
    if pipeline.set_layouts.is_empty() {
        return Ok(Vec::new());
    }
    let sets = allocate(device, plan, pipeline).context("cannot allocate the descriptor sets")?;
    let filter = if nearest {
        vk::Filter::NEAREST
    } else {
        filter(device, objects)
    };
    let plain = sampler(device, filter, false)?;
    let comparing = sampler(device, filter, true)?;
    for (address, binding) in &plan.descriptors.bindings {
        let sampler = if binding.compares_depth() {
            comparing
        } else {
            plain
        };
        for element in 0..binding.count {
            // A sampler has no object.
            let object = named(objects, &address.name(element));
            let image_view = object.map(|object| object.image_view).unwrap_or_default();
            let images = [vk::DescriptorImageInfo {
                sampler,
                image_view,
                image_layout: vk::ImageLayout::GENERAL,
            }];
            let buffer = object.map(|object| {
                vk::DescriptorBufferInfo::default()
                    .buffer(object.buffer)
                    .range(vk::WHOLE_SIZE)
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
fn filter(device: &Device, objects: &[Object]) -> vk::Filter {
    let allows_linear = |object: &Object| match object.resource.shape {
        Shape::Image(image, Usage::Sampled) => {
            let features = device
                .format(texel_format(image.texel))
                .optimal_tiling_features;
            features.contains(vk::FormatFeatureFlags::SAMPLED_IMAGE_FILTER_LINEAR)
        }
        _ => true,
    };
    if objects.iter().all(allows_linear) {
        vk::Filter::LINEAR
    } else {
        vk::Filter::NEAREST
    }
}

fn sampler(device: &Device, filter: vk::Filter, compares: bool) -> Result<vk::Sampler> {
    let between_levels = match filter {
        vk::Filter::LINEAR => vk::SamplerMipmapMode::LINEAR,
        _ => vk::SamplerMipmapMode::NEAREST,
    };
    let info = vk::SamplerCreateInfo::default()
        .mipmap_mode(between_levels)
        .max_lod(vk::LOD_CLAMP_NONE)
        .mag_filter(filter)
        .min_filter(filter);
    let info = info
        .compare_enable(compares)
        .compare_op(vk::CompareOp::LESS);
    // SAFETY: `info` points to nothing.
    let sampler =
        unsafe { device.create_sampler(&info, None) }.context("cannot create a sampler")?;
    Ok(device.own(sampler, ash::Device::destroy_sampler))
}
