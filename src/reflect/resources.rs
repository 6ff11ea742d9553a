//! The buffers and images of a run, and what they hold before it.

use super::{Bytes, Image, Layout, Texel};

pub const PUSH: &str = "push";
pub const DEPTH: &str = "depth";
/// What one location of a vertex shader takes, for each vertex.
pub const LOCATION_BYTES: usize = 16;

pub fn color_name(location: u32) -> String {
    format!("color{location}")
}

#[derive(Clone)]
pub struct Resource {
    pub name: String,
    pub shape: Shape,
    pub layout: Layout,
    pub is_output: bool,
    /// The contents before the run.
    pub bytes: Bytes,
    pub links: Vec<Link>,
    /// Set if its contents are a view of real data.
    pub home: Option<Home>,
    /// Whether it only fills a gap in an array of descriptors.
    pub is_unbound: bool,
    /// The format of a vertex attribute.
    pub attribute: Option<Texel>,
}

/// Where a resource starts in real data.
#[derive(Clone, Copy)]
pub struct Home {
    pub store: usize,
    pub offset: usize,
}

/// An address within a resource.
#[derive(Clone)]
pub struct Link {
    pub offset: usize,
    /// The name of the resource that it points to.
    pub target: String,
    pub target_offset: usize,
}

#[derive(Clone, Copy)]
pub enum Shape {
    PushConstants,
    Buffer {
        is_storage: bool,
    },
    TexelBuffer {
        texel: Texel,
        is_storage: bool,
    },
    Image(Image, Usage),
    /// A buffer that is reached through its address.
    Addressed,
    /// One location of a vertex shader, for each vertex.
    Vertices {
        is_output: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Sampled,
    Storage,
    Input,
    Color,
    Depth,
}

impl Resource {
    pub fn new(name: String, shape: Shape, blocks: Vec<Layout>) -> Self {
        let is_output = match shape {
            Shape::PushConstants => false,
            Shape::Buffer { is_storage } | Shape::TexelBuffer { is_storage, .. } => is_storage,
            Shape::Image(_, usage) => !matches!(usage, Usage::Sampled | Usage::Input),
            Shape::Addressed => true,
            Shape::Vertices { is_output } => is_output,
        };
        let layout = shape.texel().map_or(Layout::union(blocks), |texel| {
            Layout::packed(texel.scalar, None)
        });
        Self {
            name,
            shape,
            layout,
            is_output,
            bytes: Bytes::default(),
            links: Vec::new(),
            home: None,
            is_unbound: false,
            attribute: None,
        }
    }

    /// Whether it is only drawn to, and so starts as zeros unless real data has its contents.
    pub fn is_target(&self) -> bool {
        matches!(
            self.shape,
            Shape::Image(_, Usage::Color | Usage::Depth) | Shape::Vertices { is_output: true }
        )
    }
}

impl Shape {
    pub fn is_multisampled(self) -> bool {
        matches!(self, Self::Image(image, _) if image.samples > 1)
    }

    pub fn texel(self) -> Option<Texel> {
        match self {
            Self::TexelBuffer { texel, .. } | Self::Image(Image { texel, .. }, _) => Some(texel),
            _ => None,
        }
    }
}
