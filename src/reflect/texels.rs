//! Image formats, and the shapes of images.

use anyhow::{Result, bail};
use spirv::{Dim, ImageFormat};

use crate::ir::ImageType;
use crate::semantics::{Kind, Scalar};

/// The depth of a 3D image, and the elements of an arrayed one.
const SLICES: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub struct Texel {
    /// The format, if its channels are fields of one word.
    pub packing: Option<ImageFormat>,
    pub is_depth: bool,
    /// A packed format has one channel, of 32 bits.
    pub scalar: Scalar,
    pub channels: usize,
    /// Whether the integers stand for fractions.
    pub is_normalized: bool,
    pub is_srgb: bool,
    /// Whether blue comes first in memory, and red third.
    pub is_bgr: bool,
}

impl Texel {
    pub const DEPTH: Self = Self {
        packing: None,
        is_depth: true,
        scalar: Scalar::F32,
        channels: 1,
        is_normalized: false,
        is_srgb: false,
        is_bgr: false,
    };

    /// Four channels of 32 bits.
    pub fn wide(scalar: Scalar) -> Self {
        Self {
            is_depth: false,
            scalar: scalar.as_word(),
            channels: 4,
            ..Self::DEPTH
        }
    }

    /// The texel of a format that a shader states.
    pub fn stated(format: ImageFormat) -> Option<Self> {
        use ImageFormat::*;
        let (kind, is_normalized) = match format {
            Unknown => return None,
            Rgba32f | Rg32f | R32f | Rgba16f | Rg16f | R16f => (Kind::Float, false),
            Rgba32i | Rg32i | R32i | Rgba16i | Rg16i | R16i | Rgba8i | Rg8i | R8i | R64i => {
                (Kind::Signed, false)
            }
            Rgba16Snorm | Rg16Snorm | R16Snorm | Rgba8Snorm | Rg8Snorm | R8Snorm => {
                (Kind::Signed, true)
            }
            Rgba16 | Rg16 | R16 | Rgba8 | Rg8 | R8 => (Kind::Unsigned, true),
            _ => (Kind::Unsigned, false),
        };
        let (channels, bits) = match format {
            Rgba32f | Rgba32i | Rgba32ui => (4, 32),
            Rg32f | Rg32i | Rg32ui => (2, 32),
            Rgba16f | Rgba16i | Rgba16ui | Rgba16 | Rgba16Snorm => (4, 16),
            Rg16f | Rg16i | Rg16ui | Rg16 | Rg16Snorm => (2, 16),
            R16f | R16i | R16ui | R16 | R16Snorm => (1, 16),
            Rgba8i | Rgba8ui | Rgba8 | Rgba8Snorm => (4, 8),
            Rg8i | Rg8ui | Rg8 | Rg8Snorm => (2, 8),
            R8i | R8ui | R8 | R8Snorm => (1, 8),
            R64i | R64ui => (1, 64),
            _ => (1, 32),
        };
        let is_packed = matches!(format, R11fG11fB10f | Rgb10A2 | Rgb10a2ui);
        Some(Self {
            packing: is_packed.then_some(format),
            is_depth: false,
            scalar: Scalar { kind, bits },
            channels,
            is_normalized,
            ..Self::DEPTH
        })
    }

    /// The kind of number that a shader sees.
    pub fn kind(self) -> Kind {
        match self.packing {
            Some(ImageFormat::R11fG11fB10f | ImageFormat::Rgb10A2) => Kind::Float,
            _ if self.is_normalized => Kind::Float,
            _ => self.scalar.kind,
        }
    }

    /// Where red, green, blue or alpha is within a texel.
    pub fn channel_offset(self, component: usize) -> usize {
        let is_swapped = self.is_bgr && component < 3;
        self.scalar.bytes() * if is_swapped { 2 - component } else { component }
    }

    pub fn bytes(self) -> usize {
        self.channels * self.scalar.bytes()
    }

    /// The value in a channel that stands for 255 in a picture.
    pub fn white(self) -> f64 {
        match self.scalar.kind {
            Kind::Float => 1.0,
            _ if self.is_normalized => self.scalar.full_scale(),
            _ => 255.0,
        }
    }
}

/// Its mip levels follow each other in its bytes, the largest first. A multisampled image has one
/// level, with all the layers for each sample in turn.
#[derive(Clone, Copy)]
pub struct Image {
    pub texel: Texel,
    /// 1D, 2D, 3D or a cube.
    pub dim: Dim,
    pub is_arrayed: bool,
    pub extent: [u32; 3],
    /// Each face of a cube is one.
    pub layers: u32,
    pub levels: u32,
    pub samples: u32,
}

impl Image {
    pub fn square(texel: Texel, size: u32) -> Self {
        Self {
            texel,
            dim: Dim::Dim2D,
            is_arrayed: false,
            extent: [size, size, 1],
            layers: 1,
            levels: 1,
            samples: 1,
        }
    }

    /// It has one sample, since only real data can give it more.
    pub fn of(ty: ImageType, texel: Texel, size: u32) -> Result<Self> {
        let elements = if ty.is_arrayed { SLICES } else { 1 };
        let (extent, layers) = match (ty.dim, ty.is_arrayed) {
            (Dim::DimSubpassData, false) => return Ok(Self::square(texel, size)),
            (Dim::Dim1D, _) => ([size, 1, 1], elements),
            (Dim::Dim2D, _) => ([size, size, 1], elements),
            (Dim::Dim3D, false) => ([size, size, SLICES], 1),
            (Dim::DimCube, _) => ([size, size, 1], 6 * elements),
            (dim, _) => bail!("Vulkan has no such image of {dim:?}"),
        };
        Ok(Self {
            texel,
            dim: ty.dim,
            is_arrayed: ty.is_arrayed,
            extent,
            layers,
            levels: 1,
            samples: 1,
        })
    }

    /// The same with so many mip levels, or with all that its size allows.
    pub fn with_levels(mut self, most: u32) -> Self {
        let longest = self.extent.into_iter().fold(1, u32::max);
        self.levels = most.clamp(1, longest.ilog2() + 1);
        self
    }

    /// One of its levels alone.
    pub fn level(mut self, level: u32) -> Self {
        self.extent = self.extent.map(|size| (size >> level).max(1));
        self.levels = 1;
        self
    }

    /// The bytes of the levels before this one.
    pub fn level_offset(&self, level: u32) -> usize {
        let texels = |image: Self| image.extent[0] as usize * image.rows() as usize;
        let before: usize = (0..level).map(|level| texels(self.level(level))).sum();
        before * self.texel.bytes()
    }

    /// The rows of all slices, layers and samples of its first level together.
    pub fn rows(&self) -> u32 {
        self.extent[1] * self.extent[2] * self.layers * self.samples
    }

    pub fn bytes(&self) -> usize {
        self.level_offset(self.levels)
    }
}
