//! The serial search as a pure function from one trial and its verdict to the next trial.
//!
//! A lap sweeps each pass in the table's order, and starts over at the end of any stage in which
//! it has gained. Edits that failed before are passed over. When a lap gains nothing, a confirming
//! lap tries every edit alone; if that gains nothing either, the reduction is over.

use std::sync::Arc;

use super::Reduction;
use super::lessons::Lessons;
use super::measure::Measure;
use crate::analysis::Facts;
use crate::ir::{Module, Set};
use crate::oracle::Cancel;
use crate::passes::{EditId, Edits, Row, Stage};
use crate::search::Sweep;

pub(super) struct Snapshot {
    pub facts: Facts,
    pub measure: Measure,
}

/// A candidate, and the point in the search at which it is tried.
pub(super) struct Trial {
    pub candidate: Arc<Snapshot>,
    state: State,
}

#[derive(Clone)]
struct State {
    best: Arc<Snapshot>,
    /// Which of the reduction's passes is being swept.
    pass: usize,
    /// Its edits in `best`, and the sweep over them; `None` before the sweep starts.
    sweep: Option<(Arc<dyn Edits>, Sweep<EditId>)>,
    is_confirming: bool,
    has_gained: bool,
    /// Edits that have failed alone, with their pass.
    failed: Arc<Set<(usize, EditId)>>,
    lessons: Lessons,
    /// The recent share of accepted trials.
    hit_rate: f64,
}

impl Trial {
    /// The trial that a reduction starts from: the input, accepted.
    pub fn first(reduction: &Reduction, input: Module) -> Self {
        let best = reduction.snapshot(input);
        let state = State {
            best: best.clone(),
            pass: 0,
            sweep: None,
            is_confirming: false,
            has_gained: false,
            failed: Arc::default(),
            lessons: Lessons::default(),
            hit_rate: 0.5,
        };
        Self { candidate: best, state }
    }

    pub fn pass(&self) -> usize {
        self.state.pass
    }

    pub fn edit_count(&self) -> usize {
        self.state.sweep.as_ref().map_or(0, |(_, sweep)| sweep.chunk().len())
    }

    pub fn odds(&self) -> f64 {
        let is_bisecting = self.state.sweep.as_ref().is_some_and(|(_, sweep)| sweep.is_bisecting());
        if is_bisecting { 0.45 } else { self.state.hit_rate.clamp(0.03, 0.9) }
    }

    /// The next trial that is worth judging. Once `cancel` is set, it is just the next one.
    pub fn next(&self, reduction: &Reduction, accepted: bool, cancel: &Cancel) -> Option<Self> {
        let mut state = self.state.clone();
        state.hit_rate += (f64::from(accepted) - state.hit_rate) / 6.0;
        match accepted {
            true => state.accept(reduction, &self.candidate),
            false => state.reject(reduction, Some(&self.candidate)),
        }
        loop {
            let row = *reduction.passes.get(state.pass)?;
            let Some((edits, sweep)) = &state.sweep else {
                state.start_sweep(reduction, row);
                continue;
            };
            if sweep.chunk().is_empty() {
                state.end_sweep(reduction, row);
                continue;
            }
            let chunk: Set<EditId> = sweep.chunk().iter().copied().collect();
            let facts = &state.best.facts;
            let candidate =
                reduction.snapshot(row.apply(facts, reduction.target_in(facts), &**edits, &|id| chunk.contains(&id)));
            let may_guess = !state.is_confirming;
            if cancel.is_set() {
                return Some(Self { candidate, state });
            } else if candidate.measure >= state.best.measure
                || (may_guess && row.only_removes && state.lessons.condemn(&candidate.facts))
            {
                state.reject(reduction, None);
            } else if may_guess && sweep.is_foregone() {
                state.reject(reduction, Some(&candidate));
            } else {
                return Some(Self { candidate, state });
            }
        }
    }
}

impl State {
    fn start_sweep(&mut self, reduction: &Reduction, row: &Row) {
        let edits = row.edits(&self.best.facts, reduction.target_in(&self.best.facts));
        let mut ids = edits.ids();
        let sweep = if self.is_confirming {
            Sweep::cautious(ids)
        } else {
            ids.retain(|&id| !self.failed.contains(&(self.pass, id)));
            Sweep::bold(ids)
        };
        self.sweep = Some((edits.into(), sweep));
    }

    fn end_sweep(&mut self, reduction: &Reduction, row: &Row) {
        self.sweep = None;
        self.pass += 1;
        let next = reduction.passes.get(self.pass).map_or(Stage::Last, |next| next.stage);
        let ends_lap = next == Stage::Last && row.stage != Stage::Last;
        if self.has_gained && (ends_lap || (next != row.stage && !self.is_confirming)) {
            (self.pass, self.has_gained, self.is_confirming) = (0, false, false);
        } else if ends_lap && !self.is_confirming {
            (self.pass, self.is_confirming) = (0, true);
        }
    }

    fn accept(&mut self, reduction: &Reduction, candidate: &Arc<Snapshot>) {
        let Some((_, sweep)) = &self.sweep else { return };
        let edits = reduction.passes[self.pass].edits(&candidate.facts, reduction.target_in(&candidate.facts));
        let offered: Set<EditId> = edits.ids().into_iter().collect();
        self.sweep = Some((edits.into(), sweep.accepted(|id| offered.contains(&id))));
        self.lessons = self.lessons.narrowed_to(&candidate.facts);
        (self.best, self.has_gained) = (candidate.clone(), true);
    }

    /// `refused` is the candidate, if it is the test that rejects it.
    fn reject(&mut self, reduction: &Reduction, refused: Option<&Snapshot>) {
        let Some((_, sweep)) = &mut self.sweep else { return };
        if let &[edit] = sweep.chunk() {
            Arc::make_mut(&mut self.failed).insert((self.pass, edit));
            if let Some(refused) = refused.filter(|_| reduction.passes[self.pass].only_removes) {
                self.lessons.learn(&self.best.facts, &refused.facts);
            }
        }
        *sweep = sweep.rejected();
    }
}

impl Reduction {
    fn snapshot(&self, module: Module) -> Arc<Snapshot> {
        let facts = Facts::new(module, self.rules);
        Arc::new(Snapshot { measure: Measure::of(&facts), facts })
    }

    fn target_in<'a>(&self, facts: &'a Facts) -> Option<&'a crate::analysis::Function> {
        facts.function(self.target?)
    }
}
