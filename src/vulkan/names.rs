//! Vulkan's names for what `reflect` finds.

use ash::vk::{self, DescriptorType, Format, ImageUsageFlags, ImageViewType, ShaderStageFlags};
use spirv::Dim;

use crate::reflect::{DescriptorKind, Image, Stage, Texel, Usage};
use crate::semantics::{Kind, Scalar};

pub fn stage_flags(stages: &[Stage]) -> ShaderStageFlags {
    ShaderStageFlags::from_raw(stages.iter().fold(0, |bits, stage| bits | stage.bit()))
}

pub fn descriptor_type(kind: DescriptorKind) -> DescriptorType {
    DescriptorType::from_raw(kind.number() as i32)
}

pub fn image_usage(usage: Usage) -> ImageUsageFlags {
    match usage {
        Usage::Sampled => ImageUsageFlags::SAMPLED,
        Usage::Storage => ImageUsageFlags::STORAGE,
        Usage::Input => ImageUsageFlags::INPUT_ATTACHMENT,
        Usage::Color => ImageUsageFlags::COLOR_ATTACHMENT,
        Usage::Depth => ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT,
    }
}

pub fn view_type(image: &Image) -> ImageViewType {
    match (image.dim, image.is_arrayed) {
        (Dim::Dim1D, false) => ImageViewType::TYPE_1D,
        (Dim::Dim1D, true) => ImageViewType::TYPE_1D_ARRAY,
        (Dim::Dim3D, _) => ImageViewType::TYPE_3D,
        (Dim::DimCube, false) => ImageViewType::CUBE,
        (Dim::DimCube, true) => ImageViewType::CUBE_ARRAY,
        (_, false) => ImageViewType::TYPE_2D,
        (_, true) => ImageViewType::TYPE_2D_ARRAY,
    }
}

pub fn extent(image: &Image) -> vk::Extent3D {
    let [width, height, depth] = image.extent;
    vk::Extent3D {
        width,
        height,
        depth,
    }
}

pub fn whole_range(image: &Image) -> vk::ImageSubresourceRange {
    let aspect = if image.texel.is_depth {
        vk::ImageAspectFlags::DEPTH
    } else {
        vk::ImageAspectFlags::COLOR
    };
    vk::ImageSubresourceRange::default()
        .aspect_mask(aspect)
        .level_count(image.levels)
        .layer_count(image.layers)
}

pub fn texel_format(texel: Texel) -> Format {
    Format::from_raw(texel.number())
}

/// The format that fills one location with this kind of number, or two locations if it `is_double`.
pub fn vector_format(scalar: Scalar, is_double: bool) -> Format {
    let [float, signed, unsigned] = match scalar.bits {
        64 if is_double => [
            Format::R64G64B64A64_SFLOAT,
            Format::R64G64B64A64_SINT,
            Format::R64G64B64A64_UINT,
        ],
        64 => [
            Format::R64G64_SFLOAT,
            Format::R64G64_SINT,
            Format::R64G64_UINT,
        ],
        _ => [
            Format::R32G32B32A32_SFLOAT,
            Format::R32G32B32A32_SINT,
            Format::R32G32B32A32_UINT,
        ],
    };
    match scalar.kind {
        Kind::Float => float,
        Kind::Signed => signed,
        Kind::Unsigned => unsigned,
    }
}
