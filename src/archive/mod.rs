//! Fossilize archives (`.foz`), in which Steam and Fossilize's layer record an application's
//! pipelines.
//!
//! An archive is a set of entries, each named by a [`Key`]. An entry is a JSON [`Document`] that
//! mirrors a Vulkan create info, and refers to other entries by their hashes. A game's archive can
//! hold gigabytes, so an [`Archive`] is only an index: an entry stays in its file until it is
//! needed, and one that is not edited is copied byte for byte.

mod companions;
mod container;
mod damage;
mod document;
mod entry;
mod gather;
mod key;
pub mod numbers;
mod pipeline;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use xxhash_rust::xxh3::Xxh3;

pub use container::{MAGIC, is_archive};
pub use document::{Document, Members, Objects, handle};
pub use entry::Entry;
pub use gather::is_archive_or_folder;
pub use key::{Key, Tag};
pub use pipeline::{
    Pipeline, SHADERS_OF_A_GROUP, Stage, keep_flags, remove_base, specialization_info,
};

/// A clone shares the entries.
#[derive(Clone, Default)]
pub struct Archive {
    entries: Arc<BTreeMap<Key, Arc<Entry>>>,
    damage: Arc<Damage>,
}

#[derive(Clone, Default)]
struct Damage {
    /// The entries that are left out, each with the cause.
    entries: BTreeMap<Key, String>,
    /// See [`Archive::gaps`].
    gaps: Vec<String>,
}

impl Archive {
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.entries.keys().copied()
    }

    pub fn keys_of(&self, tag: Tag) -> impl Iterator<Item = Key> {
        let entries = self.entries.range(tag.key(0)..=tag.key(u64::MAX));
        entries.map(|(&key, _)| key)
    }

    pub fn pipelines(&self) -> impl Iterator<Item = Key> {
        self.keys().filter(|key| key.tag.is_pipeline())
    }

    pub fn has(&self, key: Key) -> bool {
        self.entries.contains_key(&key)
    }

    pub fn entry(&self, key: Key) -> Result<&Entry> {
        if let Some(cause) = self.damage.entries.get(&key) {
            bail!("{cause}");
        }
        let entry = self.entries.get(&key).map(Arc::as_ref);
        entry.with_context(|| format!("the archive lacks {key}, which may be in another file"))
    }

    /// Adds an entry, or replaces the one with its key.
    pub fn insert(&mut self, entry: Entry) {
        Arc::make_mut(&mut self.entries).insert(entry.key, entry.into());
    }

    /// The bytes of SPIR-V in all its modules.
    pub fn code_size(&self) -> usize {
        self.entries.values().map(|entry| entry.code_size).sum()
    }

    /// Equal for two archives that are written as the same bytes.
    pub fn digest(&self) -> u128 {
        let mut hasher = Xxh3::new();
        for entry in self.entries.values() {
            hasher.update(&entry.digest.to_le_bytes());
        }
        hasher.digest128()
    }

    /// The entries that are there for their own sake: the pipelines, and what nothing refers to.
    pub fn roots(&self) -> BTreeSet<Key> {
        let references = self.entries.values().flat_map(|entry| &entry.references);
        let referred_to = BTreeSet::from_iter(references);
        let is_root = |key: &Key| match key.tag {
            Tag::APPLICATION | Tag::LINK => false,
            tag => tag.is_pipeline() || !referred_to.contains(key),
        };
        self.keys().filter(is_root).collect()
    }

    /// These entries, all that they refer to, and the application's.
    pub fn only(&self, roots: impl IntoIterator<Item = Key>) -> Self {
        let mut kept = BTreeMap::new();
        let mut wanted = Vec::from_iter(self.keys_of(Tag::APPLICATION).chain(roots));
        while let Some(key) = wanted.pop() {
            if let Some(entry) = self.entries.get(&key)
                && kept.insert(key, entry.clone()).is_none()
            {
                wanted.extend(&entry.references);
            }
        }
        Self {
            entries: kept.into(),
            damage: Arc::default(),
        }
    }

    /// Reads all its documents into memory.
    pub fn objects(&self) -> Result<Objects> {
        let mut objects = Objects::default();
        for (&key, entry) in self.entries.iter().filter(|(key, _)| key.tag.is_read()) {
            objects.insert(key, entry.document()?);
        }
        Ok(objects)
    }
}
