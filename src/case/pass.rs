//! Passes over a whole case: a module pass runs on all modules at once, and other parts bring
//! passes of their own.

use super::guide::Cut;
use super::pipelines::Changes;
use super::snapshot::ModulePart;
use super::{ArchivePass, Constraints, GuidedPass, Snapshot, links};
use crate::edit::{Cascade, Editor};
use crate::ir::{InstId, Set};
use crate::passes::{EditId, Edits, Phase, Row};

#[derive(Clone, Copy)]
pub enum CasePass {
    Modules(&'static Row),
    Guided(GuidedPass),
    Archive(&'static ArchivePass),
    RemoveArguments,
}

/// The name of an edit, keyed by its part. It stays the same while other edits change the case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    /// In the module with this index.
    Module(usize, EditId),
    /// Of a guided pass, in the first module.
    Guided(InstId),
    /// Of the group of arguments with this id.
    Argument(usize),
    /// Of the pipelines and their state.
    Archive(u64),
}

/// The edits that a pass has found in one case.
pub struct Offer {
    pub edits: Vec<Edit>,
    by_module: Vec<Box<dyn Edits>>,
    cuts: Vec<(InstId, Cut)>,
    in_archive: Changes,
}

impl CasePass {
    /// The module pass that it is.
    pub fn row(self) -> Option<&'static Row> {
        match self {
            Self::Modules(row) => Some(row),
            Self::Archive(_) | Self::Guided(_) | Self::RemoveArguments => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Modules(row) => row.name,
            Self::Guided(pass) => pass.name(),
            Self::Archive(pass) => pass.name,
            Self::RemoveArguments => "remove-arguments",
        }
    }

    pub fn phase(self) -> Phase {
        match self {
            Self::Guided(GuidedPass::ValuesToConstants) => Phase::Fine,
            _ => self.row().map_or(Phase::Coarse, |row| row.phase),
        }
    }

    pub fn offer(self, case: &Snapshot, constraints: &Constraints) -> Offer {
        let mut offer = Offer {
            edits: Vec::new(),
            by_module: Vec::new(),
            cuts: Vec::new(),
            in_archive: Changes::default(),
        };
        match self {
            Self::Modules(row) => {
                for (index, facts) in case.facts().enumerate() {
                    let found = row.edits(facts, constraints.target_in(index, facts));
                    if case.uses(index) {
                        let keyed = found.ids().into_iter().map(|id| Edit::Module(index, id));
                        offer.edits.extend(keyed);
                    }
                    offer.by_module.push(found);
                }
            }
            Self::Guided(pass) => {
                if let Some((guide, run)) = constraints.guided_run(case)
                    && let Some(trace) = &run.trace
                {
                    offer.cuts = pass.find(&case.modules[0].facts, guide, trace);
                    offer
                        .edits
                        .extend(offer.cuts.iter().map(|&(site, _)| Edit::Guided(site)));
                }
            }
            Self::Archive(pass) => {
                if let Some(pipelines) = &case.pipelines {
                    offer.in_archive = pass.changes(pipelines);
                    offer
                        .edits
                        .extend(offer.in_archive.ids().map(Edit::Archive));
                }
            }
            Self::RemoveArguments => {
                let groups = case
                    .arguments
                    .iter()
                    .flat_map(|arguments| arguments.removable());
                offer.edits.extend(groups.map(Edit::Argument));
            }
        }
        offer
    }

    /// The case with some of the edits that were offered for it.
    pub fn apply(
        self,
        case: &Snapshot,
        constraints: &Constraints,
        offer: &Offer,
        chosen: &[Edit],
    ) -> Snapshot {
        let wanted = Set::from_iter(chosen.iter().copied());
        let mut modules = case.modules.clone();
        let mut pipelines = case.pipelines.clone();
        let mut arguments = case.arguments.clone();
        match self {
            Self::Modules(row) => {
                for (index, facts) in case.facts().enumerate() {
                    let is_here = |edit: &Edit| matches!(*edit, Edit::Module(at, _) if at == index);
                    if chosen.iter().any(is_here) {
                        let target = constraints.target_in(index, facts);
                        let is_wanted = |id| wanted.contains(&Edit::Module(index, id));
                        let edited = row.apply(facts, target, &*offer.by_module[index], &is_wanted);
                        modules[index] = ModulePart::new(facts.after_edit(edited));
                    }
                }
                links::remove_lone_halves(case, &mut modules);
                pipelines = pipelines.map(|own| own.following_renames(&case.modules, &modules));
            }
            Self::Archive(_) => {
                let is_wanted = |id| wanted.contains(&Edit::Archive(id));
                pipelines =
                    pipelines.map(|own| own.changed(&offer.in_archive, is_wanted, &mut modules));
            }
            Self::Guided(_) => {
                let facts = &case.modules[0].facts;
                let mut editor = Editor::new(facts);
                for (site, cut) in &offer.cuts {
                    if wanted.contains(&Edit::Guided(*site)) {
                        cut.apply(&mut editor, *site);
                    }
                }
                let edited = editor.finish(Cascade::All, constraints.target_in(0, facts));
                modules[0] = ModulePart::new(facts.after_edit(edited));
            }
            Self::RemoveArguments => {
                let is_removed = |id| wanted.contains(&Edit::Argument(id));
                arguments = arguments.map(|arguments| arguments.without(is_removed));
            }
        }
        Snapshot::new(modules, pipelines, arguments)
    }
}
