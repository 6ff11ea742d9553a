//! Storage images whose format the shader leaves open. Since Vulkan 1.3, a device may read or write
//! those for only some formats.

use anyhow::{Result, ensure};
use ash::vk::{self, FormatFeatureFlags2 as Feature};
use spirv::{Dim, ImageFormat, Op};

use super::device::Device;
use super::names::texel_format;
use crate::reflect::{Descriptors, Resource, Shader, Shape};

const ACCESSES: [(&[Op], &str, &str, Feature); 2] = [
    (
        &[Op::ImageRead, Op::ImageSparseRead],
        "read",
        "shaderStorageImageReadWithoutFormat",
        Feature::STORAGE_READ_WITHOUT_FORMAT,
    ),
    (
        &[Op::ImageWrite],
        "write",
        "shaderStorageImageWriteWithoutFormat",
        Feature::STORAGE_WRITE_WITHOUT_FORMAT,
    ),
];

/// Fails if the device cannot access one of the resources as the shader does.
pub fn check(device: &Device, shader: &Shader, resources: &[Resource]) -> Result<()> {
    let facts = &shader.source.facts;
    for (address, binding) in Descriptors::of(std::slice::from_ref(shader))?.bindings {
        let name = address.name(0);
        let Some(resource) = resources.iter().find(|resource| resource.name == name) else {
            continue;
        };
        let mut types = Vec::from_iter(&binding.declarations);
        types.retain(|declaration| {
            let image = declaration.image();
            image.is_some_and(|(ty, _)| {
                ty.is_storage && ty.dim != Dim::DimSubpassData && ty.format == ImageFormat::Unknown
            })
        });
        for (ops, verb, for_all_formats, for_one_format) in ACCESSES {
            let accesses = shader.code().filter(|inst| ops.contains(&inst.op()));
            let mut accessed = accesses.filter_map(|inst| facts.type_of(inst.arg_ids().next()?));
            if accessed.any(|ty| types.iter().any(|declaration| declaration.ty == ty))
                && let Some(texel) = resource.shape.texel()
            {
                let format = texel_format(texel);
                let is_buffer = matches!(resource.shape, Shape::TexelBuffer { .. });
                let is_possible = match features(device, format, is_buffer) {
                    Some(features) => features.contains(for_one_format),
                    None => device.offer.has(for_all_formats),
                };
                ensure!(
                    is_possible,
                    "{} cannot {verb} {format:?} without a stated format, as {name} needs\n--force tries anyway",
                    device.offer.name()
                );
            }
        }
    }
    Ok(())
}

/// `None` if the device is too old to tell them for each format.
fn features(device: &Device, format: vk::Format, is_buffer: bool) -> Option<Feature> {
    let offer = &device.offer;
    if !offer.has_any("VK_VERSION_1_3,VK_KHR_format_feature_flags2") {
        return None;
    }
    let mut wide = vk::FormatProperties3::default();
    let mut chain = vk::FormatProperties2::default().push_next(&mut wide);
    let instance = &device.loader.instance;
    // SAFETY: the handle is from this instance, and the device knows the chained struct.
    unsafe { instance.get_physical_device_format_properties2(offer.handle, format, &mut chain) };
    Some(if is_buffer {
        wide.buffer_features
    } else {
        wide.optimal_tiling_features
    })
}
