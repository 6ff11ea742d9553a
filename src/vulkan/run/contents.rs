//! Fills the resources of a run: from files, from a saved run, or from a seed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::picture;
use super::resources::{MAX_TOTAL_BYTES, Resource, Shape};
use super::results::Saved;
use crate::vulkan::numbers::{Kind, Scalar};

pub struct Inputs<'a> {
    pub seed: u64,
    /// By the name of the resource. These come before the saved inputs.
    pub files: BTreeMap<String, PathBuf>,
    pub saved: Option<&'a Saved>,
    pub groups: [u32; 3],
    /// The width and height of images.
    pub size: u32,
    pub buffer_size: usize,
}

impl Inputs<'_> {
    /// Gives a resource its contents, which may take `room` bytes.
    pub(super) fn fill(&self, resource: &mut Resource, room: usize) -> Result<()> {
        let path = self
            .files
            .get(&resource.name)
            .cloned()
            .or_else(|| self.saved?.input(&resource.name));
        let mut given = path
            .as_deref()
            .filter(|_| !resource.is_target())
            .map(read)
            .transpose()?;
        if let (Some(bytes), Shape::Image(image, usage)) = (&mut given, &mut resource.shape) {
            if path.is_some_and(|path| {
                path.extension()
                    .is_some_and(|end| end.eq_ignore_ascii_case("png"))
            }) {
                *bytes = picture::decode(bytes, image)?;
                let is_square = (image.extent.width, image.extent.height) == (self.size, self.size);
                let is_attached = usage.contains(ash::vk::ImageUsageFlags::INPUT_ATTACHMENT);
                ensure!(
                    is_square || !is_attached,
                    "an input attachment must be as large as --size says"
                );
            }
            let (width, rows, format) = (image.extent.width, image.rows(), image.texel.format);
            ensure!(
                bytes.len() == image.bytes(),
                "{width} by {rows} texels of {format:?} take {} bytes",
                image.bytes()
            );
        }
        let wanted = given.as_ref().map_or(self.buffer_size, Vec::len);
        let (least, unit) = match resource.shape {
            Shape::Image(image, _) => (image.bytes(), 1),
            Shape::TexelBuffer { texel, .. } => (wanted, texel.bytes()),
            Shape::Buffer { is_storage: false } if given.is_none() => (resource.layout.size(), 16),
            Shape::Buffer { .. } => (resource.layout.size().max(wanted), 4),
            Shape::PushConstants => (resource.layout.size(), 4),
        };
        ensure!(
            least <= room,
            "the inputs take more than the limit of {} MiB",
            MAX_TOTAL_BYTES >> 20
        );
        let is_seeded = given.is_none() && !resource.is_target();
        resource.bytes = given.unwrap_or_default();
        resource
            .bytes
            .resize(least.max(1).next_multiple_of(unit), 0);
        if is_seeded {
            self.sow(resource);
        }
        Ok(())
    }

    /// A scalar depends on the seed, the name, its offset and its type, and on nothing else in the
    /// module. So it stays the same while a reduction removes what is around it.
    fn sow(&self, resource: &mut Resource) {
        let Resource {
            name,
            shape,
            layout,
            bytes,
            ..
        } = resource;
        let (seed, texel) = (xxh3_64_with_seed(name.as_bytes(), self.seed), shape.texel());
        layout.visit(0..bytes.len(), &mut |offset, scalar: Scalar| {
            let random = xxh3_64_with_seed(&(offset as u64).to_le_bytes(), seed);
            // Small numbers make likely indices and loop counts, and floats that do not overflow.
            let bits = match scalar.kind {
                _ if texel.is_some_and(|texel| texel.is_normalized) => random,
                Kind::Float if texel.is_some() => scalar.encode((random % 1024) as f64 / 1024.0),
                Kind::Float => scalar.encode((random % 2048) as f64 / 1024.0 - 1.0),
                Kind::Signed => scalar.encode((random % 256) as f64 - 128.0),
                Kind::Unsigned => random % 256,
            };
            bytes[offset..][..scalar.bytes()]
                .copy_from_slice(&bits.to_le_bytes()[..scalar.bytes()]);
        });
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let count = File::open(path).and_then(|file| {
        file.take(MAX_TOTAL_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
    });
    let count = count.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        count <= MAX_TOTAL_BYTES,
        "{} is larger than the limit of {} MiB",
        path.display(),
        MAX_TOTAL_BYTES >> 20
    );
    Ok(bytes)
}
