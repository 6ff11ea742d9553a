//! Image formats, and the shapes of images.

use anyhow::{Result, bail, ensure};
use ash::vk::{self, Format, ImageViewType as View};
use spirv::{Dim, ImageFormat};

use crate::ir::ImageType;
use crate::vulkan::numbers::{Kind, Scalar};
use crate::vulkan::plan::vector_format;
use crate::vulkan::targets::DEPTH_FORMAT;

/// The depth of a 3D image, and the elements of an arrayed one.
const SLICES: u32 = 2;

#[derive(Clone, Copy)]
pub struct Texel {
    pub format: Format,
    /// A packed format has one channel, of 32 bits.
    pub scalar: Scalar,
    pub channels: usize,
    /// Whether the integers stand for fractions.
    pub is_normalized: bool,
}

impl Texel {
    pub const DEPTH: Self = Self {
        format: DEPTH_FORMAT,
        scalar: Scalar::F32,
        channels: 1,
        is_normalized: false,
    };

    /// Four channels of 32 bits.
    pub fn wide(scalar: Scalar) -> Self {
        let scalar = Scalar { bits: 32, ..scalar };
        Self {
            format: vector_format(scalar, false),
            scalar,
            channels: 4,
            is_normalized: false,
        }
    }

    /// The texel of a format that a shader states.
    pub fn stated(format: ImageFormat) -> Option<Self> {
        use ImageFormat::*;
        let (float, int, uint) = (
            (Kind::Float, false),
            (Kind::Signed, false),
            (Kind::Unsigned, false),
        );
        let (snorm, unorm) = ((Kind::Signed, true), (Kind::Unsigned, true));
        let (format, channels, bits, (kind, is_normalized)) = match format {
            Unknown => return None,
            Rgba32f => (Format::R32G32B32A32_SFLOAT, 4, 32, float),
            Rg32f => (Format::R32G32_SFLOAT, 2, 32, float),
            R32f => (Format::R32_SFLOAT, 1, 32, float),
            Rgba32i => (Format::R32G32B32A32_SINT, 4, 32, int),
            Rg32i => (Format::R32G32_SINT, 2, 32, int),
            R32i => (Format::R32_SINT, 1, 32, int),
            Rgba32ui => (Format::R32G32B32A32_UINT, 4, 32, uint),
            Rg32ui => (Format::R32G32_UINT, 2, 32, uint),
            R32ui => (Format::R32_UINT, 1, 32, uint),
            Rgba16f => (Format::R16G16B16A16_SFLOAT, 4, 16, float),
            Rg16f => (Format::R16G16_SFLOAT, 2, 16, float),
            R16f => (Format::R16_SFLOAT, 1, 16, float),
            Rgba16 => (Format::R16G16B16A16_UNORM, 4, 16, unorm),
            Rg16 => (Format::R16G16_UNORM, 2, 16, unorm),
            R16 => (Format::R16_UNORM, 1, 16, unorm),
            Rgba16Snorm => (Format::R16G16B16A16_SNORM, 4, 16, snorm),
            Rg16Snorm => (Format::R16G16_SNORM, 2, 16, snorm),
            R16Snorm => (Format::R16_SNORM, 1, 16, snorm),
            Rgba16i => (Format::R16G16B16A16_SINT, 4, 16, int),
            Rg16i => (Format::R16G16_SINT, 2, 16, int),
            R16i => (Format::R16_SINT, 1, 16, int),
            Rgba16ui => (Format::R16G16B16A16_UINT, 4, 16, uint),
            Rg16ui => (Format::R16G16_UINT, 2, 16, uint),
            R16ui => (Format::R16_UINT, 1, 16, uint),
            Rgba8 => (Format::R8G8B8A8_UNORM, 4, 8, unorm),
            Rg8 => (Format::R8G8_UNORM, 2, 8, unorm),
            R8 => (Format::R8_UNORM, 1, 8, unorm),
            Rgba8Snorm => (Format::R8G8B8A8_SNORM, 4, 8, snorm),
            Rg8Snorm => (Format::R8G8_SNORM, 2, 8, snorm),
            R8Snorm => (Format::R8_SNORM, 1, 8, snorm),
            Rgba8i => (Format::R8G8B8A8_SINT, 4, 8, int),
            Rg8i => (Format::R8G8_SINT, 2, 8, int),
            R8i => (Format::R8_SINT, 1, 8, int),
            Rgba8ui => (Format::R8G8B8A8_UINT, 4, 8, uint),
            Rg8ui => (Format::R8G8_UINT, 2, 8, uint),
            R8ui => (Format::R8_UINT, 1, 8, uint),
            R64i => (Format::R64_SINT, 1, 64, int),
            R64ui => (Format::R64_UINT, 1, 64, uint),
            R11fG11fB10f => (Format::B10G11R11_UFLOAT_PACK32, 1, 32, uint),
            Rgb10A2 => (Format::A2B10G10R10_UNORM_PACK32, 1, 32, uint),
            Rgb10a2ui => (Format::A2B10G10R10_UINT_PACK32, 1, 32, uint),
        };
        Some(Self {
            format,
            scalar: Scalar { kind, bits },
            channels,
            is_normalized,
        })
    }

    pub fn bytes(self) -> usize {
        self.channels * self.scalar.bytes()
    }

    pub fn aspect(self) -> vk::ImageAspectFlags {
        if self.format == DEPTH_FORMAT {
            vk::ImageAspectFlags::DEPTH
        } else {
            vk::ImageAspectFlags::COLOR
        }
    }
}

/// An image with one mip level and one sample.
#[derive(Clone, Copy)]
pub struct Image {
    pub texel: Texel,
    pub view: View,
    pub extent: vk::Extent3D,
    pub layers: u32,
}

impl Image {
    pub fn square(texel: Texel, size: u32) -> Self {
        Self {
            texel,
            view: View::TYPE_2D,
            extent: vk::Extent3D {
                width: size,
                height: size,
                depth: 1,
            },
            layers: 1,
        }
    }

    pub fn of(ty: ImageType, texel: Texel, size: u32) -> Result<Self> {
        ensure!(
            !ty.is_multisampled,
            "spvmin cannot fill a multisampled image"
        );
        let (view, height, depth, layers) = match (ty.dim, ty.is_arrayed) {
            (Dim::Dim1D, false) => (View::TYPE_1D, 1, 1, 1),
            (Dim::Dim1D, true) => (View::TYPE_1D_ARRAY, 1, 1, SLICES),
            (Dim::Dim2D | Dim::DimSubpassData, false) => (View::TYPE_2D, size, 1, 1),
            (Dim::Dim2D, true) => (View::TYPE_2D_ARRAY, size, 1, SLICES),
            (Dim::Dim3D, false) => (View::TYPE_3D, size, SLICES, 1),
            (Dim::DimCube, false) => (View::CUBE, size, 1, 6),
            (Dim::DimCube, true) => (View::CUBE_ARRAY, size, 1, 6 * SLICES),
            (dim, _) => bail!("Vulkan has no such image of {dim:?}"),
        };
        Ok(Self {
            texel,
            view,
            extent: vk::Extent3D {
                width: size,
                height,
                depth,
            },
            layers,
        })
    }

    /// The rows of all slices and layers together.
    pub fn rows(&self) -> u32 {
        self.extent.height * self.extent.depth * self.layers
    }

    pub fn bytes(&self) -> usize {
        self.extent.width as usize * self.rows() as usize * self.texel.bytes()
    }

    pub fn range(&self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default()
            .aspect_mask(self.texel.aspect())
            .level_count(1)
            .layer_count(self.layers)
    }
}
