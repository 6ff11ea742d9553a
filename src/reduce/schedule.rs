//! The serial search, as a pure function from one trial and its verdict to the next trial.
//!
//! It has three levels. `laps` says which pass to sweep. The [`Sweep`] says which of that pass's
//! edits to make together. Here those become a candidate, which is either offered as a trial, or
//! rejected on the spot because the test need not see it.

use std::sync::Arc;

use super::laps::{Boundary, Lap, Move, Standing};
use super::lessons::Lessons;
use super::odds::Odds;
use super::setup::Setup;
use crate::case::{CasePass, Edit, Offer, Snapshot};
use crate::ir::Set;
use crate::oracle::Cancel;
use crate::search::Sweep;

/// A candidate, and the point in the search at which it is tried.
pub(super) struct Trial {
    pub candidate: Arc<Snapshot>,
    odds: f64,
    state: State,
}

#[derive(Clone)]
struct State {
    current: Arc<Snapshot>,
    lap: Lap,
    /// The index of the pass that is being swept.
    pass: usize,
    /// Its edits in `current`, and the sweep over them; `None` before the sweep starts.
    sweep: Option<(Arc<Offer>, Sweep<Edit>)>,
    /// Whether this lap has gained.
    has_gained: bool,
    /// Edits that have failed alone, with their lap and pass.
    failed: Arc<Set<(Lap, usize, Edit)>>,
    lessons: Lessons,
    odds: Odds,
    /// In a transaction: the state that began it.
    outer: Option<Arc<State>>,
}

/// What is known about a candidate without testing it.
enum Prospect {
    WorthATest,
    /// It is no smaller, breaks a constraint, or lacks something that the test needs.
    Useless,
    /// The bisection has narrowed a failure down to its one edit.
    BoundToFail,
}

impl Trial {
    /// The trial that a search starts from: the input, accepted.
    pub fn first(input: Arc<Snapshot>) -> Self {
        let state = State {
            current: input.clone(),
            lap: Lap::Shrinking,
            pass: 0,
            sweep: None,
            has_gained: false,
            failed: Arc::default(),
            lessons: Lessons::default(),
            odds: Odds::default(),
            outer: None,
        };
        Self::new(input, state)
    }

    fn new(candidate: Arc<Snapshot>, state: State) -> Self {
        Self {
            odds: state.odds.of(state.current.opcodes(), candidate.opcodes()),
            candidate,
            state,
        }
    }

    /// The case that the candidate was made from.
    pub fn base(&self) -> &Snapshot {
        &self.state.current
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

    pub fn odds(&self) -> f64 {
        self.odds
    }

    /// The next trial that is worth judging. Once `cancel` is set, it is just the next one.
    pub fn next(&self, setup: &Setup, accepted: bool, cancel: &Cancel) -> Option<Self> {
        let mut state = self.state.clone();
        state.odds.learn(
            state.current.opcodes(),
            self.candidate.opcodes(),
            self.edit_count(),
            accepted,
        );
        if accepted {
            state.accept(setup, &self.candidate);
        } else {
            state.learn_from(setup, &self.candidate);
            state.reject();
        }
        loop {
            let pass = *setup.passes.get(state.pass)?;
            let Some((offer, sweep)) = &state.sweep else {
                state.start_sweep(setup, pass);
                continue;
            };
            if sweep.chunk().is_empty() {
                state.end_sweep(setup, pass);
                continue;
            }
            let candidate = pass.apply(&state.current, &setup.constraints, offer, sweep.chunk());
            if cancel.is_set() {
                return Some(Self::new(candidate.into(), state));
            }
            match state.prospect(setup, pass, sweep, &candidate) {
                Prospect::WorthATest => return Some(Self::new(candidate.into(), state)),
                Prospect::Useless => state.reject(),
                Prospect::BoundToFail => {
                    state.learn_from(setup, &candidate);
                    state.reject();
                }
            }
        }
    }
}

impl State {
    fn prospect(
        &self,
        setup: &Setup,
        pass: CasePass,
        sweep: &Sweep<Edit>,
        candidate: &Snapshot,
    ) -> Prospect {
        // A growing lap takes just the candidates that the other laps do not.
        let suits_lap = match self.lap {
            Lap::Growing => candidate.measure > self.current.measure,
            Lap::Shrinking | Lap::Confirming => candidate.measure < self.current.measure,
        };
        let may_guess = self.lap == Lap::Shrinking;
        if !suits_lap || (may_guess && only_removes(pass) && self.lessons.rule_out(candidate)) {
            return Prospect::Useless;
        }
        if !setup.constraints.allow(pass, &self.current, candidate) {
            return Prospect::Useless;
        }
        if may_guess && sweep.is_foregone() {
            return Prospect::BoundToFail;
        }
        Prospect::WorthATest
    }

    fn start_sweep(&mut self, setup: &Setup, pass: CasePass) {
        if self.lap == Lap::Growing && !self.may_begin_transaction(setup, pass) {
            return self.end_sweep(setup, pass);
        }
        let offer = pass.offer(&self.current, &setup.constraints);
        let mut edits = offer.edits.clone();
        if self.lap != Lap::Confirming {
            edits.retain(|&edit| !self.failed.contains(&(self.lap, self.pass, edit)));
        }
        let sweep = match self.lap {
            Lap::Shrinking => Sweep::bold(edits),
            Lap::Growing | Lap::Confirming => Sweep::cautious(edits),
        };
        self.sweep = Some((offer.into(), sweep));
        self.odds.trend = match self.lap {
            Lap::Confirming => 0.0,
            Lap::Shrinking if pass.row().is_none_or(|row| row.cuts_code) => 0.15,
            Lap::Shrinking | Lap::Growing => 0.85,
        };
    }

    /// Transactions nest only where one rewrite exists to prepare for another.
    fn may_begin_transaction(&self, setup: &Setup, pass: CasePass) -> bool {
        let is_prepared = match &self.outer {
            None => true,
            Some(outer) => setup.passes[outer.pass]
                .row()
                .is_some_and(|outer| outer.prepares.contains(&pass.name())),
        };
        is_prepared && pass.row().is_some_and(|row| row.may_grow)
    }

    fn end_sweep(&mut self, setup: &Setup, pass: CasePass) {
        let next = setup.passes.get(self.pass + 1);
        let boundary = Boundary::between(pass.phase(), next.map(|next| next.phase()));
        let standing = Standing {
            has_gained: self.has_gained,
            is_in_transaction: self.outer.is_some(),
        };
        match self.lap.after_sweep(boundary, standing) {
            Move::NextPass => {
                self.pass += 1;
                self.sweep = None;
            }
            Move::Start(lap) => self.start_lap(lap),
            Move::AbandonTransaction => {
                let outer = self.outer.take().expect("there is a transaction");
                *self = Self::clone(&outer);
                self.reject();
            }
        }
    }

    fn start_lap(&mut self, lap: Lap) {
        self.lap = lap;
        self.pass = 0;
        self.sweep = None;
        self.has_gained = false;
    }

    fn accept(&mut self, setup: &Setup, candidate: &Arc<Snapshot>) {
        // The input has no sweep behind it.
        let Some((_, sweep)) = &self.sweep else {
            return;
        };
        if self.lap == Lap::Growing {
            self.begin_transaction(setup);
        } else {
            let offer = setup.passes[self.pass].offer(candidate, &setup.constraints);
            let still_offered = Set::from_iter(offer.edits.iter().copied());
            let sweep = sweep.accepted(|edit| still_offered.contains(&edit));
            self.sweep = Some((offer.into(), sweep));
            self.has_gained = true;
        }
        self.lessons = self.lessons.narrowed_to(candidate);
        self.current = candidate.clone();
        self.commit_transactions();
    }

    fn begin_transaction(&mut self, setup: &Setup) {
        self.outer = Some(Arc::new(self.clone()));
        // The rewrite may have removed the hazard for which an edit was turned down.
        if setup.constraints.keeps_defined() {
            Arc::make_mut(&mut self.failed).retain(|&(lap, ..)| lap == Lap::Growing);
        }
        self.start_lap(Lap::Shrinking);
    }

    /// Ends each transaction that has paid off.
    fn commit_transactions(&mut self) {
        while let Some(outer) = &self.outer
            && self.current.measure < outer.current.measure
        {
            self.outer = outer.outer.clone();
        }
    }

    /// The test rejects this candidate of the current chunk. A lone removal shows what it needs.
    fn learn_from(&mut self, setup: &Setup, rejected: &Snapshot) {
        let is_lone_edit = self
            .sweep
            .as_ref()
            .is_some_and(|(_, sweep)| sweep.chunk().len() == 1);
        if is_lone_edit && only_removes(setup.passes[self.pass]) {
            self.lessons.learn(&self.current, rejected);
        }
    }

    fn reject(&mut self) {
        let Some((_, sweep)) = &mut self.sweep else {
            return;
        };
        if let &[edit] = sweep.chunk() {
            Arc::make_mut(&mut self.failed).insert((self.lap, self.pass, edit));
        }
        *sweep = sweep.rejected();
    }
}

fn only_removes(pass: CasePass) -> bool {
    pass.row().is_some_and(|row| row.only_removes)
}
