//! The passes over an archive, and how they state their edits.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use super::{Modules, Pipelines, attachments, layouts, specialization, stages, state};
use crate::archive::{Key, Objects};
use crate::case::module_part::ModulePart;
use crate::ir::Set;
use crate::passes::ArchivePass;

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
}

impl Pipelines {
    pub(in crate::case) fn changes(&self, pass: ArchivePass) -> Changes {
        let mut changes = Changes::default();
        let find: fn(&Objects, &mut Changes) = match pass {
            // The last root stays: a test that accepts an empty archive tells nothing.
            ArchivePass::RemovePipelines => {
                for &root in self.roots.iter().filter(|_| self.roots.len() > 1) {
                    changes.add(root, move |draft| _ = draft.roots.remove(&root));
                }
                return changes;
            }
            ArchivePass::RemoveLibraries => stages::remove_libraries,
            ArchivePass::RemoveStages => stages::remove_stages,
            ArchivePass::RemoveSpecialization => specialization::remove,
            ArchivePass::BakeSpecialization => specialization::bake,
            ArchivePass::RemoveNames => state::remove_names,
            ArchivePass::ResetState => state::reset,
            ArchivePass::ShrinkLayouts => layouts::shrink,
            ArchivePass::RemoveAttachments => attachments::remove,
        };
        if let Some(objects) = self.objects() {
            find(objects, &mut changes);
        }
        changes
    }

    /// Applies the wanted changes, which may reach into `modules`.
    pub(in crate::case) fn changed(
        &self,
        changes: &Changes,
        is_wanted: impl Fn(u64) -> bool,
        modules: &mut Modules,
    ) -> Self {
        let mut draft = Draft {
            roots: BTreeSet::clone(&self.roots),
            objects: self.objects().cloned().unwrap_or_default(),
            defaults: Vec::new(),
        };
        for (_, change) in changes.list.iter().filter(|&&(id, _)| is_wanted(id)) {
            change(&mut draft);
        }
        for (module, id, bytes) in &draft.defaults {
            if let Some(index) = self.index_of(*module) {
                let part: &mut Arc<ModulePart> = &mut modules[index];
                *part = ModulePart::new(specialization::with_default(&part.facts, *id, bytes));
            }
        }
        self.with(draft.roots, draft.objects)
    }
}
