//! The serial search as a pure function from one trial and its verdict to the next trial.
//!
//! A lap sweeps each pass in the table's order, and starts over at the end of any phase in which
//! it has gained. Edits that failed before are passed over. When a lap gains nothing, the rewrites
//! that grow the module are tried, each as a transaction. Then a confirming lap tries every edit
//! alone; if that gains nothing either, the reduction is over.

use std::sync::{Arc, OnceLock};

use spirv::Op;

use super::Reduction;
use super::lessons::Lessons;
use super::measure::Measure;
use super::odds::Odds;
use crate::analysis::Facts;
use crate::ir::{Inst, Module, Set};
use crate::oracle::Cancel;
use crate::passes::{EditId, Edits, Phase, Row};
use crate::search::Sweep;

pub(super) struct Snapshot {
    pub facts: Facts,
    pub measure: Measure,
    opcodes: OnceLock<Set<Op>>,
}

impl Snapshot {
    fn opcodes(&self) -> &Set<Op> {
        self.opcodes
            .get_or_init(|| self.facts.insts().iter().map(Inst::op).collect())
    }
}

/// A candidate, and the point in the search at which it is tried.
pub(super) struct Trial {
    pub candidate: Arc<Snapshot>,
    odds: f64,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lap {
    Shrinking,
    Growing,
    Confirming,
}

#[derive(Clone)]
struct State {
    current: Arc<Snapshot>,
    /// Which of the reduction's passes is being swept.
    pass: usize,
    /// Its edits in `current`, and the sweep over them; `None` before the sweep starts.
    sweep: Option<(Arc<dyn Edits>, Sweep<EditId>)>,
    lap: Lap,
    has_gained: bool,
    /// Edits that have failed alone, with their lap and pass.
    failed: Arc<Set<(Lap, usize, EditId)>>,
    lessons: Lessons,
    odds: Odds,
    /// In a transaction: the state that began it, to go back to unless `current` gets smaller.
    outer: Option<Arc<State>>,
}

impl Trial {
    /// The trial that a reduction starts from: the input, accepted.
    pub fn first(reduction: &Reduction, input: Module) -> Self {
        let current = reduction.snapshot(input);
        let state = State {
            current: current.clone(),
            pass: 0,
            sweep: None,
            lap: Lap::Shrinking,
            has_gained: false,
            failed: Arc::default(),
            lessons: Lessons::default(),
            odds: Odds::default(),
            outer: None,
        };
        Self::new(current, state)
    }

    fn new(candidate: Arc<Snapshot>, state: State) -> Self {
        Self {
            odds: state.odds.of(state.current.opcodes(), candidate.opcodes()),
            candidate,
            state,
        }
    }

    pub fn pass(&self) -> usize {
        self.state.pass
    }

    pub fn edit_count(&self) -> usize {
        self.state
            .sweep
            .as_ref()
            .map_or(0, |(_, sweep)| sweep.chunk().len())
    }

    /// Whether the candidate would be the smallest so far, and no mere step in a transaction.
    pub fn would_gain(&self) -> bool {
        std::iter::successors(Some(&self.state), |state| state.outer.as_deref())
            .all(|state| self.candidate.measure < state.current.measure)
    }

    pub fn odds(&self) -> f64 {
        self.odds
    }

    /// The next trial that is worth judging. Once `cancel` is set, it is just the next one.
    pub fn next(&self, reduction: &Reduction, accepted: bool, cancel: &Cancel) -> Option<Self> {
        let mut state = self.state.clone();
        state.odds.learn(
            state.current.opcodes(),
            self.candidate.opcodes(),
            self.edit_count(),
            accepted,
        );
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
            let facts = &state.current.facts;
            let candidate = row.apply(facts, reduction.target_in(facts), &**edits, &|id| {
                chunk.contains(&id)
            });
            let candidate = reduction.snapshot(candidate);
            let may_guess = state.lap == Lap::Shrinking;
            let is_ruled_out =
                may_guess && row.only_removes && state.lessons.rule_out(&candidate.facts);
            if cancel.is_set() {
                return Some(Self::new(candidate, state));
            } else if !state.would_take(&candidate)
                || is_ruled_out
                || !reduction.allows(row, facts, &candidate.facts)
            {
                state.reject(reduction, None);
            } else if may_guess && sweep.is_foregone() {
                state.reject(reduction, Some(&candidate));
            } else {
                return Some(Self::new(candidate, state));
            }
        }
    }
}

impl State {
    /// A growing lap takes just the candidates that the other laps do not.
    fn would_take(&self, candidate: &Snapshot) -> bool {
        match self.lap {
            Lap::Growing => candidate.measure > self.current.measure,
            _ => candidate.measure < self.current.measure,
        }
    }

    fn start_sweep(&mut self, reduction: &Reduction, row: &Row) {
        // Transactions nest only where one rewrite exists to prepare for another.
        let is_prepared = self
            .outer
            .as_ref()
            .is_none_or(|outer| reduction.passes[outer.pass].prepares.contains(&row.name));
        if self.lap == Lap::Growing && !(row.may_grow && is_prepared) {
            return self.end_sweep(reduction, row);
        }
        let edits = row.edits(
            &self.current.facts,
            reduction.target_in(&self.current.facts),
        );
        let mut ids = edits.ids();
        ids.retain(|&id| {
            self.lap == Lap::Confirming || !self.failed.contains(&(self.lap, self.pass, id))
        });
        let sweep = match self.lap {
            Lap::Shrinking => Sweep::bold(ids),
            Lap::Growing | Lap::Confirming => Sweep::cautious(ids),
        };
        self.sweep = Some((edits.into(), sweep));
        self.odds.trend = match self.lap {
            Lap::Confirming => 0.0,
            Lap::Shrinking if row.cuts_code => 0.15,
            _ => 0.85,
        };
    }

    fn end_sweep(&mut self, reduction: &Reduction, row: &Row) {
        self.sweep = None;
        self.pass += 1;
        let next = reduction
            .passes
            .get(self.pass)
            .map_or(Phase::Last, |next| next.phase);
        let ends_lap = next == Phase::Last && row.phase != Phase::Last;
        if self.has_gained && (ends_lap || (next != row.phase && self.lap == Lap::Shrinking)) {
            return self.start_lap(Lap::Shrinking);
        }
        match (self.lap, &self.outer) {
            _ if !ends_lap => {}
            (Lap::Shrinking, _) => self.start_lap(Lap::Growing),
            (Lap::Growing, None) => self.start_lap(Lap::Confirming),
            (Lap::Growing, Some(outer)) => {
                *self = Self::clone(outer);
                self.reject(reduction, None);
            }
            (Lap::Confirming, _) => {}
        }
    }

    fn start_lap(&mut self, lap: Lap) {
        (self.lap, self.pass, self.sweep, self.has_gained) = (lap, 0, None, false);
    }

    fn accept(&mut self, reduction: &Reduction, candidate: &Arc<Snapshot>) {
        let Some((_, sweep)) = &self.sweep else {
            return;
        };
        if self.lap == Lap::Growing {
            self.outer = Some(Arc::new(self.clone()));
            // The rewrite may have removed the hazard for which an edit was turned down.
            if reduction.rules.keep_defined {
                Arc::make_mut(&mut self.failed).retain(|&(lap, ..)| lap == Lap::Growing);
            }
            self.start_lap(Lap::Shrinking);
        } else {
            let edits = reduction.passes[self.pass]
                .edits(&candidate.facts, reduction.target_in(&candidate.facts));
            let offered: Set<EditId> = edits.ids().into_iter().collect();
            self.sweep = Some((edits.into(), sweep.accepted(|id| offered.contains(&id))));
            self.has_gained = true;
        }
        while let Some(committed) = self
            .outer
            .take_if(|outer| candidate.measure < outer.current.measure)
        {
            self.outer = committed.outer.clone();
        }
        self.lessons = self.lessons.narrowed_to(&candidate.facts);
        self.current = candidate.clone();
    }

    /// `refused` is the candidate, if it is the test that rejects it.
    fn reject(&mut self, reduction: &Reduction, refused: Option<&Snapshot>) {
        let Some((_, sweep)) = &mut self.sweep else {
            return;
        };
        if let &[edit] = sweep.chunk() {
            Arc::make_mut(&mut self.failed).insert((self.lap, self.pass, edit));
            if let Some(refused) = refused.filter(|_| reduction.passes[self.pass].only_removes) {
                self.lessons.learn(&self.current.facts, &refused.facts);
            }
        }
        *sweep = sweep.rejected();
    }
}

impl Reduction {
    fn snapshot(&self, module: Module) -> Arc<Snapshot> {
        let facts = Facts::new(module, self.rules);
        Arc::new(Snapshot {
            measure: Measure::of(&facts),
            facts,
            opcodes: OnceLock::new(),
        })
    }

    fn target_in<'a>(&self, facts: &'a Facts) -> Option<&'a crate::analysis::Function> {
        facts.function(self.target?)
    }
}
