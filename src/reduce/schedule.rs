//! The serial search, as a pure function from one trial and its verdicts to the next trial.
//!
//! It has three levels. `laps` says which pass to sweep. The [`Sweep`] says which of that pass's
//! edits to make together. Here those become a candidate, which is either offered as a trial, or
//! turned down on the spot because `experience` shows that the test need not see it.
//!
//! A confirming lap expects most edits to fail. So it tries a *batch* of them separately, which many
//! workers can do at once, and then all that have passed together.

use std::sync::Arc;

use super::debt::{Debt, Step};
use super::experience::{Experience, Point};
use super::laps::{Boundary, Lap, Move, Standing};
use super::odds::Odds;
use super::setup::Setup;
use crate::case::{Edit, Offer, Snapshot};
use crate::ir::Set;
use crate::passes::Phase;
use crate::search::Sweep;
use crate::tools::Cancel;

/// The edits in a batch. It is the same for any number of workers, so that the result is too.
const BATCH: usize = 16;

/// Forbidden edits leave a chunk together if they are at least one in so many.
const HELD_ONE_IN: usize = 16;

/// Candidates, and the point in the search at which they are tried.
pub(super) struct Trial {
    pub candidates: Vec<Candidate>,
    kind: Kind,
    odds: f64,
    state: State,
}

#[derive(Clone, Copy)]
enum Kind {
    /// One candidate, of the sweep's chunk.
    Chunk,
    /// It settles so many of the sweep's edits, the useless ones included.
    Batch(usize),
    /// The present case, with the debt that this step has ended.
    Debt(Step),
}

pub(super) struct Candidate {
    pub case: Arc<Snapshot>,
    pub edits: Vec<Edit>,
}

/// In which order a sweep takes the edits that a pass offers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Forward,
    Reverse,
}

#[derive(Clone)]
struct State {
    current: Arc<Snapshot>,
    order: Order,
    lap: Lap,
    /// The index of the pass that is being swept.
    pass: usize,
    /// Its edits in `current`, and the sweep over them; `None` before the sweep starts.
    sweep: Option<(Arc<Offer>, Sweep<Edit>)>,
    /// Whether this lap has gained.
    has_gained: bool,
    experience: Experience,
    odds: Odds,
    /// In a transaction: the state that began it.
    outer: Option<Arc<State>>,
    debt: Option<Debt<State>>,
    /// So many more steps are tested that would else be taken on trust.
    distrusted: usize,
}

impl Trial {
    /// The trial that a search starts from: the input, accepted.
    pub fn first(setup: &Setup, input: Arc<Snapshot>, order: Order) -> Self {
        let state = State {
            current: input.clone(),
            order,
            lap: Lap::Shrinking,
            pass: 0,
            sweep: None,
            has_gained: false,
            experience: Experience::new(setup.passes.len(), setup.is_frugal),
            odds: Odds::default(),
            outer: None,
            debt: None,
            distrusted: 0,
        };
        let input = Candidate {
            case: input,
            edits: Vec::new(),
        };
        Self::new(vec![input], Kind::Chunk, state)
    }

    fn new(candidates: Vec<Candidate>, kind: Kind, state: State) -> Self {
        let odds = match kind {
            Kind::Chunk => state
                .odds
                .of(state.current.opcodes(), candidates[0].case.opcodes()),
            Kind::Batch(_) => state.odds.in_batch(),
            Kind::Debt(_) => Odds::OF_DEBT,
        };
        Self {
            candidates,
            kind,
            odds,
            state,
        }
    }

    /// The last accepted case on the way to the candidates.
    pub fn base(&self) -> &Snapshot {
        match &self.state.debt {
            Some(debt) => &debt.before.current,
            None => &self.state.current,
        }
    }

    /// The steps between the base and the one that has made the candidate.
    pub fn steps_on_trust(&self) -> &[Step] {
        let steps = self.state.debt.as_ref().map_or(&[][..], |debt| &debt.steps);
        match self.kind {
            Kind::Debt(_) => &steps[..steps.len() - 1],
            Kind::Chunk | Kind::Batch(_) => steps,
        }
    }

    pub fn pass(&self) -> usize {
        match self.kind {
            Kind::Debt(last) => last.pass,
            Kind::Chunk | Kind::Batch(_) => self.state.pass,
        }
    }

    /// In a batch, the search does not go on from an accepted candidate, but from a later merge.
    pub fn is_batch(&self) -> bool {
        matches!(self.kind, Kind::Batch(_))
    }

    pub fn odds(&self) -> f64 {
        self.odds
    }

    /// The next trial that is worth judging. Once `cancel` is set, it is just the next one.
    pub fn next(&self, setup: &Setup, accepted: &[bool], cancel: &Cancel) -> Option<Self> {
        let mut state = self.state.clone();
        match self.kind {
            Kind::Chunk => state.take_verdict(setup, &self.candidates[0], accepted[0]),
            Kind::Batch(settled) => state.end_batch(setup, &self.candidates, accepted, settled),
            Kind::Debt(_) => state.settle_debt(accepted[0]),
        }
        loop {
            if let Some(last) = state.last_step_of_due_debt(setup) {
                let present = Candidate {
                    case: state.current.clone(),
                    edits: Vec::new(),
                };
                return Some(Self::new(vec![present], Kind::Debt(last), state));
            }
            if state.pass == setup.passes.len() {
                return None;
            }
            let Some((offer, sweep)) = state.sweep.clone() else {
                state.start_sweep(setup);
                continue;
            };
            if sweep.chunk().is_empty() {
                state.end_sweep(setup);
            } else if cancel.is_set() {
                let candidate = state.candidate(setup, &offer, sweep.chunk());
                return Some(Self::new(vec![candidate], Kind::Chunk, state));
            } else if state.goes_in_batches(setup)
                && let Some(edits) = sweep.batch(BATCH)
            {
                let candidates = state.make_batch(setup, &offer, edits);
                if !candidates.is_empty() {
                    return Some(Self::new(candidates, Kind::Batch(edits.len()), state));
                }
                state.update_sweep(|sweep| sweep.after_batch(edits.len(), &[]));
            } else if let Some(candidate) = state.make_chunk(setup, &offer, &sweep) {
                if !state.may_trust(setup) {
                    return Some(Self::new(vec![candidate], Kind::Chunk, state));
                }
                if state.distrusted > 0 {
                    state.distrusted -= 1;
                    return Some(Self::new(vec![candidate], Kind::Chunk, state));
                }
                state.take_on_trust(setup, &candidate.case);
            }
        }
    }
}

impl State {
    fn point<'a>(&self, setup: &Setup, current: &'a Snapshot) -> Point<'a> {
        Point {
            lap: self.lap,
            index: self.pass,
            pass: setup.passes[self.pass],
            current,
        }
    }

    /// Batches suit edits that mostly fail. Those of the last phase mostly pass, and the first
    /// makes the others needless.
    fn goes_in_batches(&self, setup: &Setup) -> bool {
        self.lap == Lap::Confirming && setup.passes[self.pass].phase != Phase::Last
    }

    fn candidate(&self, setup: &Setup, offer: &Offer, edits: &[Edit]) -> Candidate {
        let case = offer.apply(&self.current, &setup.constraints, edits);
        Candidate {
            case: case.into(),
            edits: edits.to_vec(),
        }
    }

    fn is_worth_a_test(&self, setup: &Setup, candidate: &Snapshot) -> bool {
        let at = self.point(setup, &self.current);
        // A growing lap takes just the candidates that the other laps do not.
        let suits_lap = match self.lap {
            Lap::Growing => candidate.measure > self.current.measure,
            Lap::Shrinking | Lap::Confirming => candidate.measure < self.current.measure,
        };
        suits_lap
            && !self.experience.rules_out(at, candidate)
            && setup.constraints.allow(at.pass, &self.current, candidate)
    }

    /// The candidate of the sweep's chunk. If that needs no test, the sweep moves on instead.
    fn make_chunk(
        &mut self,
        setup: &Setup,
        offer: &Offer,
        sweep: &Sweep<Edit>,
    ) -> Option<Candidate> {
        let candidate = self.candidate(setup, offer, sweep.chunk());
        if !self.is_worth_a_test(setup, &candidate.case) {
            if !self.drop_held_edits(setup, &candidate) {
                self.turn_down_chunk(setup);
            }
            return None;
        }
        // The bisection has narrowed a failure down to this edit.
        if self.lap == Lap::Shrinking && sweep.is_foregone() {
            self.reject(setup, &candidate);
            return None;
        }
        Some(candidate)
    }

    /// Takes the candidate's edits that the constraints forbid out of the sweep, if there are enough
    /// of them. Were a few enough, a long chain of hazards would cost a candidate for each link.
    fn drop_held_edits(&mut self, setup: &Setup, candidate: &Candidate) -> bool {
        let Candidate { case, edits } = candidate;
        if self.lap != Lap::Shrinking || edits.len() == 1 {
            return false;
        }
        let pass = setup.passes[self.pass];
        let held = setup
            .constraints
            .held_edits(pass, &self.current, case, edits);
        if held.len() * HELD_ONE_IN < edits.len() {
            return false;
        }
        for &edit in &held {
            self.note_useless(setup, edit);
        }
        let held = Set::from_iter(held);
        self.update_sweep(|sweep| sweep.without(|edit| held.contains(&edit)));
        true
    }

    /// A candidate for each of the edits that is worth a test.
    fn make_batch(&mut self, setup: &Setup, offer: &Offer, edits: &[Edit]) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for &edit in edits {
            let candidate = self.candidate(setup, offer, &[edit]);
            if self.is_worth_a_test(setup, &candidate.case) {
                candidates.push(candidate);
            } else {
                self.note_useless(setup, edit);
            }
        }
        candidates
    }

    fn end_batch(
        &mut self,
        setup: &Setup,
        candidates: &[Candidate],
        accepted: &[bool],
        settled: usize,
    ) {
        let mut passed = Vec::new();
        for (candidate, &is_accepted) in candidates.iter().zip(accepted) {
            self.odds.learn_in_batch(is_accepted);
            if is_accepted {
                passed.extend(&candidate.edits);
            } else {
                self.note_rejection(setup, candidate);
            }
        }
        self.update_sweep(|sweep| sweep.after_batch(settled, &passed));
    }

    fn take_verdict(&mut self, setup: &Setup, candidate: &Candidate, is_accepted: bool) {
        // The input has no sweep behind it.
        if self.sweep.is_none() {
            return;
        }
        let opcodes = [self.current.opcodes(), candidate.case.opcodes()];
        self.odds
            .learn(opcodes[0], opcodes[1], candidate.edits.len(), is_accepted);
        if is_accepted {
            self.debt = None;
            self.accept(setup, &candidate.case);
        } else {
            if let Some(debt) = &mut self.debt {
                debt.note_rejection();
            }
            self.reject(setup, candidate);
        }
    }

    /// Whether the pass's edits can be made without a run. A transaction must know when it has paid
    /// off, and a confirming lap offers edits that are expected to fail.
    fn may_trust(&self, setup: &Setup) -> bool {
        let at = self.point(setup, &self.current);
        let suits_lap = self.lap == Lap::Shrinking || at.pass.phase == Phase::Last;
        suits_lap && self.outer.is_none() && self.experience.expects_acceptance(at)
    }

    fn take_on_trust(&mut self, setup: &Setup, candidate: &Arc<Snapshot>) {
        let step = Step {
            pass: self.pass,
            measure: candidate.measure,
        };
        match &mut self.debt {
            Some(debt) => debt.steps.push(step),
            None => self.debt = Some(Debt::new(self.clone(), step)),
        }
        self.accept(setup, candidate);
    }

    /// Neither a transaction nor the end of the search may rest on a debt.
    fn last_step_of_due_debt(&self, setup: &Setup) -> Option<Step> {
        let debt = self.debt.as_ref()?;
        let is_due =
            debt.is_suspect() || self.lap == Lap::Growing || self.pass == setup.passes.len();
        debt.steps.last().copied().filter(|_| is_due)
    }

    fn settle_debt(&mut self, is_accepted: bool) {
        if let Some(debt) = self.debt.take()
            && !is_accepted
        {
            *self = Self::clone(&debt.before);
            self.distrusted = debt.steps.len();
        }
    }

    fn start_sweep(&mut self, setup: &Setup) {
        let at = self.point(setup, &self.current);
        if self.experience.is_put_off(at)
            || (self.lap == Lap::Growing && !self.may_begin_transaction(setup))
        {
            return self.end_sweep(setup);
        }
        let offer = Offer::of(at.pass, &self.current, &setup.constraints);
        let mut edits = offer.edits.clone();
        edits.retain(|&edit| !self.experience.has_failed(at, edit));
        if self.order == Order::Reverse {
            edits.reverse();
        }
        let sweep = match self.lap {
            Lap::Shrinking => Sweep::bold(edits),
            Lap::Growing | Lap::Confirming => Sweep::cautious(edits),
        };
        let cuts_code = at.pass.cuts_code || !at.pass.edits_modules();
        self.odds.trend = if self.lap == Lap::Shrinking && cuts_code {
            0.15
        } else {
            0.85
        };
        self.sweep = Some((offer.into(), sweep));
    }

    /// Transactions nest only where one rewrite exists to prepare for another.
    fn may_begin_transaction(&self, setup: &Setup) -> bool {
        let pass = setup.passes[self.pass];
        let is_prepared = match &self.outer {
            None => true,
            Some(outer) => setup.passes[outer.pass].prepares.contains(&pass.name),
        };
        is_prepared && pass.may_grow
    }

    fn end_sweep(&mut self, setup: &Setup) {
        if self
            .sweep
            .as_ref()
            .is_some_and(|(_, sweep)| sweep.has_sampled())
        {
            self.experience
                .note_sampled(self.point(setup, &self.current));
        }
        let next = setup.passes.get(self.pass + 1);
        let boundary =
            Boundary::between(setup.passes[self.pass].phase, next.map(|next| next.phase));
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
                self.turn_down_chunk(setup);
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
        let pass = self.pass;
        if self.lap == Lap::Growing {
            self.begin_transaction(setup);
        } else if let Some((_, sweep)) = &self.sweep {
            let offer = Offer::of(setup.passes[pass], candidate, &setup.constraints);
            let still_offered = Set::from_iter(offer.edits.iter().copied());
            let sweep = sweep.accepted(|edit| still_offered.contains(&edit));
            self.sweep = Some((offer.into(), sweep));
            self.has_gained = true;
        }
        self.experience.note_acceptance(pass, candidate);
        self.current = candidate.clone();
        self.commit_transactions();
    }

    fn begin_transaction(&mut self, setup: &Setup) {
        self.outer = Some(Arc::new(self.clone()));
        // The rewrite may have removed the hazard for which an edit was turned down.
        if setup.constraints.keeps_defined() {
            self.experience.forget_failed_cuts();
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

    /// The test rejects the candidate of the current chunk.
    fn reject(&mut self, setup: &Setup, candidate: &Candidate) {
        self.note_rejection(setup, candidate);
        self.update_sweep(Sweep::rejected);
    }

    /// The current chunk is of no use, whatever the test would say.
    fn turn_down_chunk(&mut self, setup: &Setup) {
        if let Some((_, sweep)) = &self.sweep
            && let &[edit] = sweep.chunk()
        {
            self.note_useless(setup, edit);
        }
        self.update_sweep(Sweep::rejected);
    }

    fn note_rejection(&mut self, setup: &Setup, candidate: &Candidate) {
        let at = self.point(setup, &self.current);
        self.experience
            .note_rejection(at, &candidate.edits, &candidate.case);
    }

    fn note_useless(&mut self, setup: &Setup, edit: Edit) {
        self.experience
            .note_useless(self.point(setup, &self.current), edit);
    }

    fn update_sweep(&mut self, change: impl FnOnce(&Sweep<Edit>) -> Sweep<Edit>) {
        if let Some((_, sweep)) = &mut self.sweep {
            *sweep = change(sweep);
        }
    }
}
