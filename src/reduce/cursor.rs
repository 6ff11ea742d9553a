//! A place in the order of all edits: a lap, a pass in it, and a chunk of that pass's edits.
//!
//! A cursor moves on in two ways. It *takes* its chunk, and is then in the edited case. Or it
//! *turns the chunk down*, and then has half of it, or the edit after it. It knows nothing of verdicts.

use std::sync::Arc;

use super::laps::{Boundary, Lap, Move, Standing};
use super::rules::Rule;
use super::setup::Setup;
use crate::case::{Edit, Offer, Snapshot};
use crate::ir::Set;
use crate::search::Sweep;

/// Forbidden edits leave a chunk together if they are at least one in so many.
const HELD_ONE_IN: usize = 16;

/// Each edit that is turned down takes time in proportion to the case. Once a run of them has taken
/// that of so many bytes, a shrinking lap samples ever fewer, and leaves the others for a later lap.
const PATIENCE: usize = 1 << 18;

/// In which order a sweep takes the edits that a pass offers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Forward,
    Reverse,
}

#[derive(Clone)]
pub(super) struct Cursor {
    pub case: Arc<Snapshot>,
    pub lap: Lap,
    /// The index of the pass.
    pub pass: usize,
    /// Its edits in `case`; `None` until they are first asked for.
    offer: Option<Arc<Offer>>,
    /// How many there were when the sweep started.
    pub offered: usize,
    sweep: Sweep<Edit>,
    /// How many of its edits in a row have been turned down, and how many are left out after the next.
    misses: usize,
    gap: usize,
    order: Order,
    /// Whether this lap has gained.
    has_gained: bool,
    /// The edits that were turned down alone, by whether the lap was growing and by their pass.
    /// Until a confirming lap, no time is spent on them again.
    passed_over: Arc<Set<(bool, usize, Edit)>>,
    /// In a transaction: the cursor that began it.
    outer: Option<Arc<Cursor>>,
}

/// What a cursor has come to.
pub(super) enum Arrival {
    Chunk,
    ConfirmingLap,
    /// It is back in the case in which the transaction began.
    AbandonedTransaction,
    End,
}

impl Cursor {
    pub fn new(case: Arc<Snapshot>, order: Order) -> Self {
        Self {
            case,
            lap: Lap::Shrinking,
            pass: 0,
            offer: None,
            offered: 0,
            sweep: Sweep::new(Vec::new()),
            misses: 0,
            gap: 0,
            order,
            has_gained: false,
            passed_over: Arc::default(),
            outer: None,
        }
    }

    /// Moves on until there is a chunk, or something else that the search has to know.
    pub fn advance(&mut self, setup: &Setup) -> Arrival {
        while self.pass < setup.passes.len() {
            if self.offer.is_none() && self.may_sweep(setup) {
                self.start_sweep(setup);
            }
            if !self.chunk().is_empty() {
                return Arrival::Chunk;
            }
            let next = setup.passes.get(self.pass + 1).map(|next| next.phase);
            let boundary = Boundary::between(setup.passes[self.pass].phase, next);
            let standing = Standing {
                has_gained: self.has_gained,
                is_in_transaction: self.outer.is_some(),
            };
            match self.lap.after_sweep(boundary, standing) {
                Move::NextPass => self.go_to(self.pass + 1),
                Move::Start(Lap::Confirming) => {
                    self.start_lap(Lap::Confirming);
                    self.reconsider_cuts();
                    return Arrival::ConfirmingLap;
                }
                Move::Start(lap) => self.start_lap(lap),
                Move::AbandonTransaction => {
                    let outer = self.outer.take().expect("there is a transaction");
                    *self = Arc::unwrap_or_clone(outer);
                    self.turn_down();
                    return Arrival::AbandonedTransaction;
                }
            }
        }
        Arrival::End
    }

    pub fn chunk(&self) -> &[Edit] {
        self.sweep.chunk()
    }

    /// The case with the chunk's edits, if that suits the lap. A growing lap takes just the cases
    /// that the others do not.
    pub fn edited(&self, setup: &Setup) -> Option<Snapshot> {
        let offer = self.offer.as_ref()?;
        let edited = offer.apply(&self.case, &setup.constraints, self.chunk());
        let suits_lap = match self.lap {
            Lap::Growing => edited.measure > self.case.measure,
            Lap::Shrinking | Lap::Confirming => edited.measure < self.case.measure,
        };
        suits_lap.then_some(edited)
    }

    /// Goes on in the `edited` case. Returns the other edits of the sweep that have gone with the chunk.
    pub fn take(&mut self, setup: &Setup, edited: Snapshot) -> Vec<Edit> {
        let mut gone = Vec::new();
        if self.lap == Lap::Growing {
            self.outer = Some(Arc::new(self.clone()));
            // The rewrite may have removed the hazard for which an edit was turned down.
            if setup.constraints.keeps_defined() {
                self.reconsider_cuts();
            }
            self.start_lap(Lap::Shrinking);
        } else if self.sweep.later().is_empty() {
            self.sweep = Sweep::new(Vec::new());
            self.has_gained = true;
        } else {
            let offer = Offer::of(setup.passes[self.pass], &edited, &setup.constraints);
            let offered = Set::from_iter(offer.edits.iter().copied());
            gone.extend(self.sweep.later().iter().filter(|it| !offered.contains(it)));
            self.sweep = self.sweep.accepted(|edit| offered.contains(&edit));
            self.offer = Some(offer.into());
            self.has_gained = true;
        }
        self.case = edited.into();
        self.misses = 0;
        self.gap = 0;
        // A transaction that has paid off is over.
        while let Some(outer) = &self.outer
            && self.case.measure < outer.case.measure
        {
            self.outer = outer.outer.clone();
        }
        gone
    }

    pub fn turn_down(&mut self) {
        let &[edit] = self.chunk() else {
            self.sweep = self.sweep.rejected();
            return;
        };
        self.pass_over(edit);
        self.misses += 1;
        if self.lap == Lap::Shrinking && self.misses * self.case.measure.bytes > PATIENCE {
            self.sweep = self.sweep.rejected().skipping(self.gap);
            self.gap = 2 * self.gap + 1;
        } else {
            self.sweep = self.sweep.rejected();
        }
    }

    /// Turns down a chunk that the constraints forbid. The edits that are to blame leave it at once,
    /// if there are enough of them. Were a few enough, a long chain of hazards would cost a
    /// candidate for each link.
    pub fn turn_down_forbidden(&mut self, setup: &Setup, edited: &Snapshot) {
        let (pass, chunk) = (setup.passes[self.pass], self.chunk());
        if self.lap != Lap::Shrinking || chunk.len() == 1 {
            return self.turn_down();
        }
        let held = setup
            .constraints
            .held_edits(pass, &self.case, edited, chunk);
        if held.len() * HELD_ONE_IN < chunk.len() {
            return self.turn_down();
        }
        for &edit in &held {
            self.pass_over(edit);
        }
        let held = Set::from_iter(held);
        self.sweep = self.sweep.without(|edit| held.contains(&edit));
    }

    /// Transactions nest only where one rewrite exists to prepare for another.
    fn may_sweep(&self, setup: &Setup) -> bool {
        let pass = setup.passes[self.pass];
        let is_prepared = match &self.outer {
            None => true,
            Some(outer) => setup.passes[outer.pass].prepares.contains(&pass.name),
        };
        self.lap != Lap::Growing || (pass.may_grow && is_prepared && Rule::Transactions.is_on())
    }

    fn start_sweep(&mut self, setup: &Setup) {
        let offer = Offer::of(setup.passes[self.pass], &self.case, &setup.constraints);
        let mut edits = offer.edits.clone();
        edits.retain(|&edit| !self.passed_over.contains(&self.key(edit)));
        if self.order == Order::Reverse {
            edits.reverse();
        }
        self.offered = offer.edits.len();
        self.offer = Some(offer.into());
        self.sweep = Sweep::new(edits);
    }

    fn start_lap(&mut self, lap: Lap) {
        self.lap = lap;
        self.has_gained = false;
        self.go_to(0);
    }

    fn go_to(&mut self, pass: usize) {
        self.pass = pass;
        self.offer = None;
        self.misses = 0;
        self.gap = 0;
        self.sweep = Sweep::new(Vec::new());
    }

    fn key(&self, edit: Edit) -> (bool, usize, Edit) {
        (self.lap == Lap::Growing, self.pass, edit)
    }

    fn pass_over(&mut self, edit: Edit) {
        let key = self.key(edit);
        Arc::make_mut(&mut self.passed_over).insert(key);
    }

    fn reconsider_cuts(&mut self) {
        Arc::make_mut(&mut self.passed_over).retain(|&(is_growing, ..)| is_growing);
    }
}
