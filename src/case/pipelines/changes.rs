//! The passes over an archive, and how their edits are applied.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::draft::{Changes, Draft};
use super::{Modules, Pipelines, attachments, layouts, specialization, stages, state};
use crate::archive::Objects;
use crate::case::snapshot::ModulePart;

pub struct ArchivePass {
    pub name: &'static str,
    /// `None` for the pass that needs no document.
    find: Option<fn(&Objects, &mut Changes)>,
}

const fn pass(name: &'static str, find: fn(&Objects, &mut Changes)) -> ArchivePass {
    let find = Some(find);
    ArchivePass { name, find }
}

pub const REMOVE_PIPELINES: ArchivePass = ArchivePass {
    name: "remove-pipelines",
    find: None,
};
pub const REMOVE_NAMES: ArchivePass = pass("remove-application-name", state::remove_names);

/// In the order in which they are tried. The names are public for ever.
pub const ARCHIVE_PASSES: &[ArchivePass] = &[
    REMOVE_PIPELINES,
    pass("remove-libraries", stages::remove_libraries),
    pass("remove-stages", stages::remove_stages),
    pass("remove-specialization", specialization::remove),
    pass("bake-specialization", specialization::bake),
    REMOVE_NAMES,
    pass("reset-state", state::reset),
    pass("shrink-layouts", layouts::shrink),
    pass("remove-attachments", attachments::remove),
];

impl ArchivePass {
    pub fn named(name: &str) -> Option<&'static Self> {
        ARCHIVE_PASSES.iter().find(|pass| pass.name == name)
    }

    pub(in crate::case) fn changes(&self, pipelines: &Pipelines) -> Changes {
        let mut changes = Changes::default();
        match (self.find, pipelines.objects()) {
            (Some(find), Some(objects)) => find(objects, &mut changes),
            (Some(_), None) => {}
            // The last root stays: a test that accepts an empty archive tells nothing.
            (None, _) if pipelines.roots.len() == 1 => {}
            (None, _) => {
                for &root in pipelines.roots.iter() {
                    changes.add(root, move |draft| _ = draft.roots.remove(&root));
                }
            }
        }
        changes
    }
}

impl Pipelines {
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
        changes.apply(is_wanted, &mut draft);
        for (module, id, bytes) in &draft.defaults {
            if let Some(index) = self.index_of(*module) {
                let part: &mut Arc<ModulePart> = &mut modules[index];
                *part = ModulePart::new(specialization::with_default(&part.facts, *id, bytes));
            }
        }
        self.with(draft.roots, draft.objects)
    }
}
