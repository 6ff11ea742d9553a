//! Passes over a whole case: a module pass runs on all modules at once, and other parts bring
//! passes of their own.

use super::snapshot::ModulePart;
use super::{Constraints, Snapshot, links};
use crate::analysis::Facts;
use crate::ir::Set;
use crate::passes::{EditId, Edits, Phase, Row};

#[derive(Clone, Copy)]
pub enum CasePass {
    Modules(&'static Row),
    RemoveArguments,
}

/// The name of an edit, keyed by its part. It stays the same while other edits change the case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    /// In the module with this index.
    Module(usize, EditId),
    /// Of the group of arguments with this id.
    Argument(usize),
}

/// The edits that a pass has found in one case.
pub struct Offer {
    pub edits: Vec<Edit>,
    by_module: Vec<Box<dyn Edits>>,
}

impl CasePass {
    /// The module pass that it is.
    pub fn row(self) -> Option<&'static Row> {
        match self {
            Self::Modules(row) => Some(row),
            Self::RemoveArguments => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Modules(row) => row.name,
            Self::RemoveArguments => "remove-arguments",
        }
    }

    pub fn phase(self) -> Phase {
        self.row().map_or(Phase::Coarse, |row| row.phase)
    }

    pub fn offer(self, case: &Snapshot, constraints: &Constraints) -> Offer {
        let mut offer = Offer {
            edits: Vec::new(),
            by_module: Vec::new(),
        };
        match self {
            Self::Modules(row) => {
                for (index, facts) in case.facts().enumerate() {
                    let found = row.edits(facts, constraints.target_in(index, facts));
                    let keyed = found.ids().into_iter().map(|id| Edit::Module(index, id));
                    offer.edits.extend(keyed);
                    offer.by_module.push(found);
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
        let mut arguments = case.arguments.clone();
        match self {
            Self::Modules(row) => {
                for (index, facts) in case.facts().enumerate() {
                    let is_here = |edit: &Edit| matches!(*edit, Edit::Module(at, _) if at == index);
                    if chosen.iter().any(is_here) {
                        let target = constraints.target_in(index, facts);
                        let is_wanted = |id| wanted.contains(&Edit::Module(index, id));
                        let edited = row.apply(facts, target, &*offer.by_module[index], &is_wanted);
                        modules[index] = ModulePart::new(Facts::new(edited, facts.rules));
                    }
                }
                links::remove_lone_halves(&case.modules, &mut modules);
            }
            Self::RemoveArguments => {
                let is_removed = |id| wanted.contains(&Edit::Argument(id));
                arguments = arguments.map(|arguments| arguments.without(is_removed));
            }
        }
        Snapshot::new(modules, arguments)
    }
}
