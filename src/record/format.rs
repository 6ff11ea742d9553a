//! The files of a recording. `layer/journal.rs` writes all but the first.
//!
//! | File | Holds |
//! |---|---|
//! | `recording.json` | A [`Header`] |
//! | `deviceN.jsonl` | A [`Line`] for each event on one `VkDevice`. The last may be cut short. |
//! | `deviceN.counts` | A number of 64 bits for each [`Line::Count`], in their order |
//! | `contents/DIGEST` | A module, or the bytes of a buffer or an image |
//! | `shared` | Three numbers of 64 bits: the devices, the dispatches and the bytes so far |

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::tools::Ending;

pub const VERSION: u32 = 1;
pub const HEADER: &str = "recording.json";
pub const CONTENTS: &str = "contents";
pub const SHARED: &str = "shared";

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    /// It is `Cancelled` until the program has ended.
    pub ending: Ending,
}

#[derive(Deserialize)]
pub enum Line {
    /// The first line.
    Device(Device),
    /// Other lines refer to it by its place among these.
    Pipeline(Pipeline),
    Count {
        pipeline: usize,
        of: Counted,
    },
    Dispatch(Run),
    /// A dispatch has started, and is not done yet.
    InFlight {
        number: u64,
        pipeline: usize,
        inputs: Option<Run>,
    },
    /// The dispatch with this number is no longer in flight.
    Landed(u64),
}

#[derive(Deserialize)]
pub enum Counted {
    Submitted,
    Repeats,
    DiskLimit,
    Unsupported(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    /// Its name and version. A driver for Vulkan 1.1 or older leaves it empty.
    pub driver: String,
    pub vendor_id: u32,
    pub device_id: u32,
    /// A device for Vulkan 1.0 has none.
    pub subgroup_size: Option<u32>,
    /// Those that the application has enabled.
    pub features: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Pipeline {
    /// A digest, unless the application gave no SPIR-V.
    pub module: Option<String>,
    pub entry: String,
    /// The id and the bits of each.
    pub spec: Vec<(u32, u64)>,
    pub subgroup_size: Option<u32>,
    pub has_full_subgroups: bool,
    /// For storage buffers, uniform buffers and images: 0 is as on the device, 1 is off, 2 is the
    /// first level of robustness, and 3 the second.
    pub robustness: [u32; 3],
}

/// One dispatch, as it was submitted once.
#[derive(Deserialize)]
pub struct Run {
    pub number: u64,
    pub pipeline: usize,
    pub groups: [u32; 3],
    pub base: [u32; 3],
    pub push: Vec<u8>,
    pub views: Vec<Descriptor>,
    /// They cover the spans of the views, and may hold more.
    pub memory: Vec<Piece>,
    pub images: Vec<Image>,
    /// In their order, if the module can use any.
    pub addresses: Vec<Addressed>,
}

#[derive(Deserialize)]
pub struct Descriptor {
    /// The set, the binding and the element.
    pub place: [u32; 3],
    pub target: Option<Target>,
    /// A `VkFormat`.
    pub format: Option<i32>,
    pub sampler: Option<Sampler>,
}

#[derive(Deserialize)]
pub enum Target {
    Memory(Span),
    /// By its index in the run.
    Image(usize),
    Inline(Vec<u8>),
}

/// A range of an allocation of device memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub memory: u64,
    pub start: u64,
    pub length: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Piece {
    pub span: Span,
    pub contents: Contents,
}

#[derive(Serialize, Deserialize)]
pub struct Image {
    pub extent: [u32; 3],
    pub layers: u32,
    pub levels: u32,
    pub contents: Contents,
}

/// Digests. There is no second one if the dispatch cannot write there, or never finished.
#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub before: String,
    pub after: Option<String>,
}

/// A buffer that has an address.
#[derive(Serialize, Deserialize)]
pub struct Addressed {
    pub address: u64,
    pub length: u64,
    pub copied: Option<Span>,
}

/// The numbers are those of Vulkan's enums.
#[derive(Serialize, Deserialize)]
pub struct Sampler {
    /// For magnifying, for minifying, and between levels.
    pub is_linear: [bool; 3],
    pub address_modes: [u32; 3],
    pub border: u32,
    pub lod_bits: [u32; 2],
    pub is_unnormalized: bool,
    pub comparison: Option<u32>,
}

impl Span {
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.length)
    }

    pub fn contains(self, other: Self) -> bool {
        self.memory == other.memory && self.start <= other.start && other.end() <= self.end()
    }
}

pub fn read_contents(folder: &Path, digest: &str) -> Result<Vec<u8>> {
    ensure!(
        digest.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "the recording in {} is damaged",
        folder.display()
    );
    let path = folder.join(CONTENTS).join(digest);
    fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
}

/// The numbers in a file. Those past its end are 0.
pub fn read_numbers(path: &Path) -> impl Iterator<Item = u64> + use<> {
    let bytes = fs::read(path).unwrap_or_default();
    let numbers = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
    Vec::from_iter(numbers)
        .into_iter()
        .chain(std::iter::repeat(0))
}
