//! How the passes over an archive state their edits.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use crate::archive::{Key, Objects};
use crate::ir::Set;

/// What a change works on.
pub(super) struct Draft {
    pub roots: BTreeSet<Key>,
    pub objects: Objects,
    /// New defaults for specialization constants: the module, the constant's id, and its bytes.
    pub defaults: Vec<(Key, u32, Vec<u8>)>,
}

type Change = Box<dyn Fn(&mut Draft) + Send + Sync>;

/// The edits that a pass has found. Any of them may be applied together, so each finds its place
/// by what is there, such as a binding's number, and not by an index.
#[derive(Default)]
pub struct Changes {
    list: Vec<(u64, Change)>,
    known: Set<u64>,
}

impl Changes {
    /// `name` tells the change from the others of its pass, in every version of the case.
    pub(super) fn add(
        &mut self,
        name: impl Hash,
        change: impl Fn(&mut Draft) + Send + Sync + 'static,
    ) {
        let id = rustc_hash::FxBuildHasher.hash_one(name);
        if self.known.insert(id) {
            self.list.push((id, Box::new(change)));
        }
    }

    /// A change to one object.
    pub(super) fn add_to(
        &mut self,
        key: Key,
        name: impl Hash,
        change: impl Fn(&mut serde_json::Value) + Send + Sync + 'static,
    ) {
        self.add((key, name), move |draft| {
            if let Some(object) = draft.objects.get_mut(key) {
                change(object);
            }
        });
    }

    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.list.iter().map(|&(id, _)| id)
    }

    pub(super) fn apply(&self, is_wanted: impl Fn(u64) -> bool, draft: &mut Draft) {
        for (_, change) in self.list.iter().filter(|&&(id, _)| is_wanted(id)) {
            change(draft);
        }
    }
}
