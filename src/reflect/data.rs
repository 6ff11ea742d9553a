//! The real data of one dispatch or draw, from a script or from an application.
//!
//! Memory is a list of [`Store`]s, and each resource of the shader is a [`View`] of one. Two views
//! may overlap, as when a kernel works in place. The data knows nothing of the module, so it stays
//! the same while a reduction removes what is around it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Bytes;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Data {
    pub stores: Vec<Store>,
    /// By the name of the resource, such as `0.1`, `0.1.2`, `push`, `in0` or `color0`. The shader
    /// need not use them all. A resource that has no view starts as zeros.
    pub views: BTreeMap<String, View>,
    /// By the name of the descriptor, for samplers and combined image samplers.
    pub samplers: BTreeMap<String, Sampler>,
    /// The buffer addresses within the stores, whose bytes are zeros in their place.
    pub pointers: Vec<StoredPointer>,
    /// The device features that were on, by their names in Vulkan, such as `robustBufferAccess2`.
    pub features: BTreeSet<String>,
    /// Whether the pipeline requires full subgroups.
    pub has_full_subgroups: bool,
    /// If set, only these workgroups are interpreted and judged. They are numbered with X fastest.
    /// In a draw, they are the quads of 2 by 2 pixels.
    pub sample: Option<BTreeSet<u64>>,
    /// Present if a vertex and a fragment shader run together.
    pub draw: Option<Draw>,
}

/// A buffer, or the texels of an image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Store {
    /// The contents before the run.
    pub bytes: Bytes,
    /// What an application's device has left there, if that was recorded and could have changed.
    pub left: Option<Bytes>,
    pub image: Option<ImageSize>,
}

/// The bytes have the mip levels one after another, the largest first. Each has its layers, and
/// each of those its rows, with no padding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageSize {
    pub extent: [u32; 3],
    pub layers: u32,
    pub levels: u32,
    /// With several, the bytes have a whole image for each.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub samples: u32,
}

fn one() -> u32 {
    1
}

fn is_one(count: &u32) -> bool {
    *count == 1
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub store: usize,
    /// In bytes. A view of an image covers all of its store.
    pub offset: usize,
    pub length: usize,
    /// Of an image, a texel buffer or a vertex attribute, as in `R8G8B8A8_UNORM`.
    pub format: Option<String>,
}

/// At `offset` in one store is the address of `target_offset` in another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredPointer {
    pub store: usize,
    pub offset: usize,
    pub target: usize,
    pub target_offset: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampler {
    pub magnifies_linearly: bool,
    pub minifies_linearly: bool,
    pub mixes_levels: bool,
    /// For U, V and W.
    pub address_modes: [AddressMode; 3],
    pub border: Border,
    /// The least and the greatest level of detail.
    pub lod_range: [f32; 2],
    pub is_unnormalized: bool,
    /// The number of a `VkCompareOp`.
    pub comparison: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum AddressMode {
    #[default]
    Repeat,
    MirroredRepeat,
    ClampToEdge,
    ClampToBorder,
    MirrorClampToEdge,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Border {
    #[default]
    TransparentBlack,
    OpaqueBlack,
    OpaqueWhite,
}

/// Triangles, with no blending, culling or depth test. The attachments are the views `color0` and
/// so on, which keep their contents where nothing is drawn. The attributes are `in0` and so on,
/// each tightly packed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Draw {
    /// The width and height of the attachments and of the viewport.
    pub size: [u32; 2],
    /// The vertices' indices, three for each triangle.
    pub indices: Vec<u32>,
    /// The vertex shader's entry point, if that is not its first.
    pub vertex_entry: Option<String>,
    /// The vertex shader's specialization values.
    pub vertex_spec: Vec<(u32, String)>,
}

impl Data {
    /// Adds a buffer that one resource has to itself.
    pub fn bind(&mut self, name: String, bytes: Vec<u8>) -> &mut View {
        let view = View {
            store: self.stores.len(),
            length: bytes.len(),
            ..View::default()
        };
        self.stores.push(Store {
            bytes: bytes.into(),
            ..Store::default()
        });
        let place = self.views.entry(name).or_default();
        *place = view;
        place
    }

    /// What a resource holds before the run.
    pub fn contents(&self, name: &str) -> Option<&[u8]> {
        let view = self.views.get(name)?;
        self.stores[view.store].bytes.get(view.range())
    }
}

impl View {
    pub fn range(&self) -> std::ops::Range<usize> {
        self.offset..self.offset + self.length
    }
}
