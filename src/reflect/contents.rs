//! Fills the resources of a run: from what is given, or from a seed.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use spirv::Dim;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    Data, Draw, Floats, Image, Integers, LOCATION_BYTES, Patch, Resource, Shader, Shape, Stage,
    Usage,
};
use crate::semantics::{Kind, Scalar};

pub const MAX_TOTAL_BYTES: usize = 1 << 30;

/// All that decides a run, apart from the shader.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub seed: u64,
    /// By the name of the resource. The shader need not use them.
    pub given: BTreeMap<String, Given>,
    /// With this, nothing is seeded. `given` comes before it.
    pub data: Option<Arc<Data>>,
    pub groups: [u32; 3],
    /// The width and height of images, and about the number of vertices.
    pub size: u32,
    pub buffer_size: usize,
    /// The most mip levels of a sampled image.
    pub levels: u32,
    pub integers: Option<Integers>,
    pub floats: Option<Floats>,
    /// If set, it overrules `integers`: they are from 0 up to this, which is left out.
    pub integer_limit: Option<u32>,
    /// These come last, over given bytes too.
    pub patches: Vec<Patch>,
    /// The size that a device is asked for.
    pub subgroup_size: Option<u32>,
    /// Whether a device is asked for robust access.
    pub is_robust: bool,
}

#[derive(Clone, Debug)]
pub enum Given {
    Bytes(Vec<u8>),
    Picture(Picture),
}

/// Rows of pixels, with 8 bits a channel.
#[derive(Clone, Debug)]
pub struct Picture {
    pub width: u32,
    pub height: u32,
    pub pixels: Vec<[u8; 4]>,
}

impl Default for Inputs {
    fn default() -> Self {
        Self {
            seed: 0,
            given: BTreeMap::new(),
            data: None,
            groups: [1; 3],
            size: 32,
            buffer_size: 4096,
            levels: 1,
            integers: None,
            floats: None,
            integer_limit: None,
            patches: Vec::new(),
            subgroup_size: None,
            is_robust: false,
        }
    }
}

impl Inputs {
    pub fn draw(&self) -> Option<&Draw> {
        self.data.as_ref()?.draw.as_ref()
    }

    /// The width and height of the attachments.
    pub fn extent(&self) -> [u32; 2] {
        self.draw().map_or([self.size; 2], |draw| draw.size)
    }

    /// Up to the last that is drawn. Seeded ones make whole triangles, since a device may skip a
    /// vertex that is left over.
    pub fn vertex_count(&self) -> u32 {
        match self.draw() {
            Some(draw) => draw
                .indices
                .iter()
                .max()
                .map_or(0, |last| last.saturating_add(1)),
            None => self.size.next_multiple_of(3),
        }
    }

    /// These inputs with the contents that one shader's resources have got. A module that has been
    /// rewritten then gets the same bytes, even where it declares other types.
    pub fn fixed_to(&self, resources: &[Resource]) -> Self {
        let mut fixed = self.clone();
        // Real data knows nothing of types.
        if self.data.is_some() {
            return fixed;
        }
        for resource in resources {
            let bytes = || Given::Bytes(resource.bytes.to_vec());
            fixed
                .given
                .entry(resource.name.clone())
                .or_insert_with(bytes);
        }
        fixed
    }

    /// Gives a resource its contents, which are taken from `room`.
    pub(super) fn fill(&self, resource: &mut Resource, room: &mut usize) -> Result<()> {
        if resource.home.is_some() {
            return Ok(());
        }
        let given = self.given_bytes(resource);
        let given = given.map_err(|error| error.context(format!("input {}", resource.name)))?;
        let wanted = given.as_ref().map_or(self.buffer_size, Vec::len);
        let (least, unit) = match resource.shape {
            Shape::Image(image, _) => (image.bytes(), 1),
            Shape::TexelBuffer { texel, .. } => (wanted, texel.bytes()),
            Shape::Buffer { is_storage: false } if given.is_none() => (resource.layout.size(), 16),
            Shape::Buffer { .. } | Shape::Addressed => (resource.layout.size().max(wanted), 4),
            Shape::PushConstants => (resource.layout.size(), 4),
            Shape::Vertices { .. } => (self.vertex_count() as usize * LOCATION_BYTES, 1),
        };
        ensure!(
            least <= *room,
            "input {}: the inputs take more than the limit of {} MiB",
            resource.name,
            MAX_TOTAL_BYTES >> 20
        );
        *room -= least;
        let is_seeded = given.is_none() && self.data.is_none() && !resource.is_target();
        let mut bytes = given.unwrap_or_default();
        bytes.resize(least.max(1).next_multiple_of(unit), 0);
        resource.bytes = bytes.into();
        if is_seeded {
            self.sow(resource);
        }
        if !resource.is_target() {
            self.patches.iter().for_each(|patch| patch.apply(resource));
        }
        Ok(())
    }

    fn given_bytes(&self, resource: &mut Resource) -> Result<Option<Vec<u8>>> {
        let given = self.given.get(&resource.name);
        if resource.is_target() {
            return Ok(None);
        }
        match (given, &mut resource.shape) {
            (None, _) => {
                let contents = self
                    .data
                    .as_ref()
                    .and_then(|it| it.contents(&resource.name));
                Ok(contents.map(<[u8]>::to_vec))
            }
            (Some(Given::Picture(picture)), Shape::Image(image, usage)) => {
                ensure!(
                    *usage != Usage::Input || [picture.width, picture.height] == self.extent(),
                    "an input attachment must be as large as --size says"
                );
                texels_of(picture, image).map(Some)
            }
            (Some(Given::Picture(_)), _) => anyhow::bail!(ONLY_2D),
            (Some(Given::Bytes(bytes)), Shape::Image(image, _)) => {
                if bytes.len() == image.level(0).bytes() {
                    image.levels = 1;
                }
                ensure!(
                    bytes.len() == image.bytes(),
                    "{} by {} texels of {} take {} bytes",
                    image.extent[0],
                    image.rows(),
                    image.texel.name(),
                    image.level(0).bytes()
                );
                Ok(Some(bytes.clone()))
            }
            (Some(Given::Bytes(bytes)), _) => Ok(Some(bytes.clone())),
        }
    }

    /// A scalar depends on the seed, the name, its offset and its type, and on nothing else in the
    /// module. So it stays the same while a reduction removes what is around it.
    fn sow(&self, resource: &mut Resource) {
        let seed = xxh3_64_with_seed(resource.name.as_bytes(), self.seed);
        let texel = resource.shape.texel();
        let floats = self.floats.unwrap_or(Floats::USUAL);
        let Resource { layout, bytes, .. } = resource;
        let bytes = bytes.edit();
        layout.visit(0..bytes.len(), &mut |offset, scalar: Scalar| {
            let random = xxh3_64_with_seed(&(offset as u64).to_le_bytes(), seed);
            let bits = match (scalar.kind, self.integer_limit) {
                _ if texel.is_some_and(|texel| texel.is_normalized) => random,
                _ if scalar == Scalar::BOOL => random % 2,
                (Kind::Float, _) if texel.is_some() => {
                    scalar.encode((random % 1024) as f64 / 1024.0)
                }
                (Kind::Float, _) => floats.draw(scalar, random),
                (_, Some(limit)) => random % u64::from(limit.clamp(1, 128)),
                (_, None) => {
                    (self.integers.unwrap_or(Integers::usual(scalar))).draw(scalar, floats, random)
                }
            };
            bytes[offset..][..scalar.bytes()]
                .copy_from_slice(&bits.to_le_bytes()[..scalar.bytes()]);
        });
    }
}

impl Shader {
    /// How many invocations of a run are interpreted, not counting helpers. It is at least 1.
    pub fn invocations(&self, inputs: &Inputs) -> u64 {
        let [width, height] = inputs.extent().map(u64::from);
        let groups = self.sample(inputs).map(|sample| sample.len() as u64);
        let count = match self.stage {
            Stage::Fragment => groups.map_or(width * height, |quads| 4 * quads),
            Stage::Vertex => inputs.vertex_count().into(),
            _ => {
                (groups.unwrap_or(self.groups(inputs))).saturating_mul(self.workgroup_invocations())
            }
        };
        count.max(1)
    }

    /// How many workgroups, quads or vertices a run has.
    pub fn groups(&self, inputs: &Inputs) -> u64 {
        let [columns, rows] = inputs.extent().map(|size| size.div_ceil(2));
        let counts = match self.stage {
            Stage::Fragment => [columns, rows, 1],
            Stage::Vertex => [inputs.vertex_count(), 1, 1],
            _ => inputs.groups,
        };
        counts
            .into_iter()
            .map(u64::from)
            .fold(1, u64::saturating_mul)
    }

    /// The numbers of the workgroups or quads that are judged, in order, unless that is all of them.
    pub fn sample(&self, inputs: &Inputs) -> Option<Vec<u64>> {
        let sample = inputs.data.as_ref()?.sample.as_ref()?;
        let count = self.groups(inputs);
        let within = Vec::from_iter(sample.range(..count).copied());
        (self.stage != Stage::Vertex && (within.len() as u64) < count).then_some(within)
    }

    /// The vertices that are drawn, three for each triangle. A seeded fragment shader gets one triangle.
    pub fn indices(&self, inputs: &Inputs) -> Vec<u32> {
        match inputs.draw() {
            Some(draw) => draw.indices.as_chunks::<3>().0.concat(),
            None if self.stage == Stage::Fragment => vec![0, 1, 2],
            None => (0..inputs.vertex_count()).collect(),
        }
    }
}

const ONLY_2D: &str = "a PNG can fill only a 2D image; give raw bytes";

/// The texels of a 2D image, which takes the size of the picture.
fn texels_of(picture: &Picture, image: &mut Image) -> Result<Vec<u8>> {
    ensure!(image.dim == Dim::Dim2D && !image.is_arrayed, ONLY_2D);
    image.extent = [picture.width, picture.height, 1];
    image.levels = 1;
    let (texel, mut bytes) = (image.texel, Vec::new());
    for pixel in &picture.pixels {
        for &channel in &pixel[..texel.channels] {
            let bits = (texel.scalar).encode(f64::from(channel) * texel.white() / 255.0);
            bytes.extend(&bits.to_le_bytes()[..texel.scalar.bytes()]);
        }
    }
    Ok(bytes)
}
