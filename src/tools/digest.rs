//! Hashes by which modules, files and settings are told apart.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// The hash of some bytes, such as a module's.
pub type Digest = u128;

pub fn digest(bytes: &[u8]) -> Digest {
    xxh3_128(bytes)
}

/// The digest of a list, in which it matters where each item ends.
pub fn digest_of_all<'a>(items: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let digests = items
        .into_iter()
        .flat_map(|item| digest(item).to_le_bytes());
    digest(&Vec::from_iter(digests))
}

/// It covers every field, so none can be forgotten.
pub fn digest_of_value(value: &impl Serialize) -> Digest {
    digest(&serde_json::to_vec(value).expect("settings are plain data"))
}

/// `None` unless it is a regular file that can be read.
pub fn digest_of_file(path: &Path) -> Option<Digest> {
    stamp(path)?;
    let mut hasher = Xxh3::new();
    io::copy(&mut File::open(path).ok()?, &mut hasher).ok()?;
    Some(hasher.digest128())
}

/// The size and the time of a file. They change when it is written, and cost no reading.
pub type Stamp = (u64, SystemTime);

/// `None` unless it is a regular file.
pub fn stamp(path: &Path) -> Option<Stamp> {
    let data = fs::metadata(path).ok().filter(|data| data.is_file())?;
    Some((data.len(), data.modified().ok()?))
}
