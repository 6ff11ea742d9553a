//! Vulkan's names for what `reflect` finds.

use ash::vk::{self, DescriptorType, Format, ImageUsageFlags, ImageViewType, ShaderStageFlags};
use spirv::{Dim, ImageFormat};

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
    use ImageFormat::*;
    match texel.format {
        _ if texel.is_depth => Format::D32_SFLOAT,
        Unknown => Format::UNDEFINED,
        Rgba32f => Format::R32G32B32A32_SFLOAT,
        Rg32f => Format::R32G32_SFLOAT,
        R32f => Format::R32_SFLOAT,
        Rgba32i => Format::R32G32B32A32_SINT,
        Rg32i => Format::R32G32_SINT,
        R32i => Format::R32_SINT,
        Rgba32ui => Format::R32G32B32A32_UINT,
        Rg32ui => Format::R32G32_UINT,
        R32ui => Format::R32_UINT,
        Rgba16f => Format::R16G16B16A16_SFLOAT,
        Rg16f => Format::R16G16_SFLOAT,
        R16f => Format::R16_SFLOAT,
        Rgba16 => Format::R16G16B16A16_UNORM,
        Rg16 => Format::R16G16_UNORM,
        R16 => Format::R16_UNORM,
        Rgba16Snorm => Format::R16G16B16A16_SNORM,
        Rg16Snorm => Format::R16G16_SNORM,
        R16Snorm => Format::R16_SNORM,
        Rgba16i => Format::R16G16B16A16_SINT,
        Rg16i => Format::R16G16_SINT,
        R16i => Format::R16_SINT,
        Rgba16ui => Format::R16G16B16A16_UINT,
        Rg16ui => Format::R16G16_UINT,
        R16ui => Format::R16_UINT,
        Rgba8 => Format::R8G8B8A8_UNORM,
        Rg8 => Format::R8G8_UNORM,
        R8 => Format::R8_UNORM,
        Rgba8Snorm => Format::R8G8B8A8_SNORM,
        Rg8Snorm => Format::R8G8_SNORM,
        R8Snorm => Format::R8_SNORM,
        Rgba8i => Format::R8G8B8A8_SINT,
        Rg8i => Format::R8G8_SINT,
        R8i => Format::R8_SINT,
        Rgba8ui => Format::R8G8B8A8_UINT,
        Rg8ui => Format::R8G8_UINT,
        R8ui => Format::R8_UINT,
        R64i => Format::R64_SINT,
        R64ui => Format::R64_UINT,
        R11fG11fB10f => Format::B10G11R11_UFLOAT_PACK32,
        Rgb10A2 => Format::A2B10G10R10_UNORM_PACK32,
        Rgb10a2ui => Format::A2B10G10R10_UINT_PACK32,
    }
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
