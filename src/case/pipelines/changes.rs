//! The passes over an archive, and how their edits are applied.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::draft::{Changes, Draft};
use super::{Modules, Pipelines, attachments, layouts, specialization, stages, state};
use crate::archive::Objects;
use crate::case::module_part::ModulePart;
use crate::passes::ArchivePass;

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
        changes.apply(is_wanted, &mut draft);
        for (module, id, bytes) in &draft.defaults {
            if let Some(index) = self.index_of(*module) {
                let part: &mut Arc<ModulePart> = &mut modules[index];
                *part = ModulePart::new(crate::opt::with_default(&part.facts, *id, bytes));
            }
        }
        self.with(draft.roots, draft.objects)
    }
}
