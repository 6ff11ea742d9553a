//! Passes over a whole case: a module pass runs on all modules at once, and other parts bring
//! passes of their own.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::cuts::{self, Cut};
use super::data::{self, Change};
use super::module_part::ModulePart;
use super::pipelines::Changes;
use super::{Arguments, Constraints, Edit, Snapshot, links};
use crate::edit::{Cascade, Editor};
use crate::ir::{InstId, Set};
use crate::passes::{Edits, Row, Work};

/// The edits that a pass has found in one case.
pub struct Offer {
    pass: &'static Row,
    pub edits: Vec<Edit>,
    by_module: Vec<Box<dyn Edits>>,
    cuts: Vec<(InstId, Cut)>,
    in_archive: Changes,
    /// In the order of `edits`.
    in_data: Vec<Change>,
}

impl Offer {
    pub fn of(pass: &'static Row, case: &Snapshot, constraints: &Constraints) -> Self {
        let mut offer = Self {
            pass,
            edits: Vec::new(),
            by_module: Vec::new(),
            cuts: Vec::new(),
            in_archive: Changes::default(),
            in_data: Vec::new(),
        };
        match pass.work {
            Work::Modules(_) => {
                for (index, facts) in case.facts().enumerate() {
                    let found = pass.edits(facts, constraints.target_in(index, facts));
                    if case.uses(index) {
                        let keyed = found.ids().into_iter().map(|id| Edit::Module(index, id));
                        offer.edits.extend(keyed);
                    }
                    offer.by_module.push(found);
                }
            }
            Work::Guided(pass) => {
                if let Some((guide, run)) = case.guided_run()
                    && let Some(trace) = &run.trace
                {
                    offer.cuts = cuts::cuts(pass, &case.traced().facts, guide, trace);
                    offer.edits = Vec::from_iter(offer.cuts.iter().map(|cut| Edit::Guided(cut.0)));
                }
            }
            Work::Archive(pass) => {
                if let Some(pipelines) = &case.pipelines {
                    offer.in_archive = pipelines.changes(pass);
                    offer.edits = offer.in_archive.ids().map(Edit::Archive).collect();
                }
            }
            Work::Data(pass) => {
                offer.in_data = data::changes(pass, case);
                let name = |change| Edit::Data(FxBuildHasher.hash_one(change));
                offer.edits = offer.in_data.iter().map(name).collect();
            }
            Work::Arguments => {
                let groups = case.arguments.iter().flat_map(Arguments::removable);
                offer.edits = groups.map(Edit::Argument).collect();
            }
        }
        offer
    }

    /// The case with some of the edits that were offered for it.
    pub fn apply(&self, case: &Snapshot, constraints: &Constraints, chosen: &[Edit]) -> Snapshot {
        let wanted = Set::from_iter(chosen.iter().copied());
        let mut modules = case.modules.clone();
        let mut pipelines = case.pipelines.clone();
        let mut arguments = case.arguments.clone();
        let mut guide = case.guide.clone();
        match self.pass.work {
            Work::Modules(_) => {
                for (index, facts) in case.facts().enumerate() {
                    let is_here = |edit: &Edit| matches!(*edit, Edit::Module(at, _) if at == index);
                    if chosen.iter().any(is_here) {
                        let target = constraints.target_in(index, facts);
                        let is_wanted = |id| wanted.contains(&Edit::Module(index, id));
                        let found = &*self.by_module[index];
                        let edited = self.pass.apply(facts, target, found, &is_wanted);
                        modules[index] = ModulePart::new(facts.after_edit(edited));
                    }
                }
                links::remove_lone_halves(case, &mut modules);
                pipelines = pipelines.map(|own| own.following_renames(&case.modules, &modules));
            }
            Work::Archive(_) => {
                let is_wanted = |id| wanted.contains(&Edit::Archive(id));
                pipelines =
                    pipelines.map(|own| own.changed(&self.in_archive, is_wanted, &mut modules));
            }
            Work::Guided(_) => {
                let (traced, facts) = (case.traced_index(), &case.traced().facts);
                let mut editor = Editor::new(facts);
                for (site, cut) in &self.cuts {
                    if wanted.contains(&Edit::Guided(*site)) {
                        cut.apply(&mut editor, *site);
                    }
                }
                let edited = editor.finish(Cascade::All, constraints.target_in(traced, facts));
                modules[traced] = ModulePart::new(facts.after_edit(edited));
            }
            Work::Data(_) => {
                let named = self.edits.iter().zip(&self.in_data);
                let changes = named.filter(|(edit, _)| wanted.contains(edit));
                let changes = Vec::from_iter(changes.map(|(_, change)| change));
                if let Some(before) = &case.guide {
                    let (after, edited) = data::apply(&changes, before, &case.traced().facts);
                    guide = Some(after.into());
                    if let Some(facts) = edited {
                        modules[case.traced_index()] = ModulePart::new(facts);
                    }
                }
            }
            Work::Arguments => {
                let is_removed = |id| wanted.contains(&Edit::Argument(id));
                arguments = arguments.map(|arguments| arguments.without(is_removed));
            }
        }
        Snapshot::new(modules, pipelines, arguments, case.own_run.clone(), guide)
    }
}
