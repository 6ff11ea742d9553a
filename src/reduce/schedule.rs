//! The serial search, as a pure function from one trial and its verdict to the next trial.
//!
//! A run tells the most if its verdict is a toss-up. So the search *leaps*: from the last accepted
//! case it makes edit after edit with no run, through as many passes as it takes, until the
//! [`Beliefs`] give the whole about an even chance. Only that is tested.
//!
//! ```text
//! strip-debug, all           chance 0.95   a step; go on
//! value-to-undef, all 40     chance 0.01   too far; halve the chunk
//! value-to-undef, 20         chance 0.70   a step; go on
//! value-to-undef, 1          chance 0.05   it loses the one OpSin, which seems needed; pass over it
//! value-to-undef, 8          chance 0.45   a step; test this
//! ```
//!
//! If the test accepts, the next leap starts there. If it rejects, the features that the leap has
//! lost become suspects, and the same way now comes to an even chance about halfway. So a bisection
//! needs no code of its own, and what it finds holds for every later pass.
//!
//! Only a case that the test has accepted is ever a result.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::beliefs::{Beliefs, Loss};
use super::cursor::{Arrival, Cursor, Order};
use super::laps::Lap;
use super::priors::{Priors, unedited};
use super::rules::Rule;
use super::setup::Setup;
use crate::case::{Class, Edit, Feature, Measure, Snapshot};
use crate::ir::Set;
use crate::passes::Row;
use crate::tools::Cancel;

/// The chance at which a leap ends. Only a single edit may take it lower.
const EVEN: RangeInclusive<f64> = 0.34..=0.56;

/// After a rejection, the steps before the last are kept if they still have this chance.
const SAFE: f64 = 0.74;

/// The least chance at which one edit gets a run: in a shrinking lap, and in the others.
const LEAST_EARLY: f64 = 0.25;
const LEAST_LATE: f64 = 0.035;

/// The odds that a lesson from a larger case is outdated.
const DOUBT: f64 = 0.07;

/// After so many misses in a row, a pass's edits no longer count as stand-ins.
const PATIENCE: u8 = 12;

/// Caution goes up with each rejection and down with each acceptance, by this share of the surprise.
const CAUTION_STEP: f64 = 0.17;
const FIRST_CAUTION: f64 = 2.0;
const MOST_CAUTION: f64 = 30.0;

/// A candidate, and the point in the search at which it is tried.
pub(super) struct Trial {
    leap: Leap,
    /// The leap before its last step, if that has made it worth a run.
    shorter: Option<Leap>,
    knowledge: Knowledge,
    chance: f64,
}

#[derive(Clone)]
struct Leap {
    /// Where the first step was taken. The test has accepted its case.
    start: Option<Arc<Cursor>>,
    steps: Vec<Arc<Step>>,
    end: Cursor,
}

/// Some edits of one pass.
pub(super) struct Step {
    pub pass: usize,
    pub edits: Vec<Edit>,
    /// Of the case after it.
    pub measure: Measure,
    losses: Vec<Loss>,
    /// The pass's other edits that have gone with these.
    gone: Vec<Edit>,
}

#[derive(Clone)]
struct Knowledge {
    beliefs: Arc<Beliefs>,
    hints: Arc<Set<Feature>>,
    /// By how much the priors are raised when the length of a leap is chosen.
    caution: f64,
    /// For each pass, how many of its edits have failed in confirming laps since one has passed.
    misses: [u8; 256],
}

impl Trial {
    /// The trial that a search starts from: the input, accepted.
    pub fn first(input: Arc<Snapshot>, hints: Arc<Set<Feature>>, order: Order) -> Self {
        Self {
            leap: Leap::from(Cursor::new(input, order)),
            shorter: None,
            knowledge: Knowledge {
                beliefs: Arc::default(),
                hints,
                misses: [0; 256],
                caution: FIRST_CAUTION,
            },
            chance: 1.0,
        }
    }

    /// The last accepted case on the way to the candidate.
    pub fn base(&self) -> &Snapshot {
        self.leap.base()
    }

    pub fn candidate(&self) -> &Snapshot {
        &self.leap.end.case
    }

    /// From the base to the candidate.
    pub fn steps(&self) -> &[Arc<Step>] {
        &self.leap.steps
    }

    /// That of the last step.
    pub fn pass(&self) -> usize {
        self.steps().last().map_or(0, |step| step.pass)
    }

    pub fn chance(&self) -> f64 {
        self.chance
    }

    /// The next trial that is worth a run. Once `cancel` is set, it is just some trial.
    pub fn next(&self, setup: &Setup, is_accepted: bool, cancel: &Cancel) -> Option<Self> {
        let knowledge = self.knowledge_after(is_accepted);
        let leap = match (&self.shorter, &self.leap.start) {
            _ if is_accepted => Leap::from(self.leap.end.clone()),
            // To make the same steps again would only take time.
            (Some(shorter), _) if knowledge.chance(shorter.losses()) >= SAFE => shorter.clone(),
            (_, start) => Leap::from(Cursor::clone(start.as_ref()?)),
        };
        let mut next = Self {
            chance: knowledge.chance(leap.losses()),
            leap,
            shorter: None,
            knowledge,
        };
        while !cancel.is_set() {
            match next.leap.end.advance(setup) {
                Arrival::Chunk => {
                    if next.consider_chunk(setup) {
                        break;
                    }
                }
                Arrival::ConfirmingLap => next.start_confirming(),
                Arrival::AbandonedTransaction => {
                    next.leap = Leap::from(next.leap.end);
                    next.chance = 1.0;
                }
                Arrival::End if next.steps().is_empty() => return None,
                Arrival::End => break,
            }
        }
        Some(next)
    }

    fn knowledge_after(&self, is_accepted: bool) -> Knowledge {
        let mut knowledge = self.knowledge.clone();
        let beliefs = if is_accepted {
            let mut cleared = Set::from_iter(self.leap.losses().map(|loss| loss.feature));
            for step in self.steps() {
                cleared.extend(step.gone.iter().map(|&edit| unedited(step.pass, edit)));
            }
            knowledge.beliefs.after_acceptance(&cleared)
        } else {
            let bytes = self.base().measure.bytes;
            knowledge.beliefs.after_rejection(self.leap.losses(), bytes)
        };
        knowledge.beliefs = beliefs.into();
        let misses = &mut knowledge.misses[self.pass()];
        if is_accepted {
            *misses = 0;
        } else if self.leap.end.lap == Lap::Confirming {
            *misses = misses.saturating_add(1);
        }
        if Rule::Caution.is_on() {
            let surprise = self.chance - f64::from(is_accepted);
            let caution = knowledge.caution * (1.0 + CAUTION_STEP * surprise);
            knowledge.caution = caution.clamp(1.0, MOST_CAUTION);
        }
        knowledge
    }

    /// A clue may be wrong, and a test can change its mind once much else has gone.
    fn start_confirming(&mut self) {
        self.knowledge.hints = Arc::default();
        if Rule::Doubt.is_on() {
            let beliefs = &self.knowledge.beliefs;
            self.knowledge.beliefs = beliefs.doubting(self.base().measure.bytes, DOUBT).into();
        }
    }

    /// Takes the cursor's chunk as a step, or turns it down. Returns whether it is time for a run.
    fn consider_chunk(&mut self, setup: &Setup) -> bool {
        let Some((edited, losses)) = self.worthwhile_edit(setup) else {
            self.leap.end.turn_down();
            return false;
        };
        let cursor = &mut self.leap.end;
        if !setup
            .constraints
            .allow(setup.passes[cursor.pass], &cursor.case, &edited)
        {
            cursor.turn_down_forbidden(setup, &edited);
            return false;
        }
        // A transaction starts from an accepted case, so that there is one to go back to.
        if cursor.lap == Lap::Growing && !self.steps().is_empty() {
            return true;
        }
        let shorter = self.leap.clone();
        self.leap.add_step(setup, edited, losses);
        self.chance = self.knowledge.chance(self.leap.losses());
        let is_long_enough = self.chance < *EVEN.end() || !Rule::Leap.is_on();
        if is_long_enough {
            self.shorter = Some(shorter);
        }
        is_long_enough
    }

    /// The case with the chunk's edits, and what it has lost, if the chance is good enough.
    fn worthwhile_edit(&self, setup: &Setup) -> Option<(Snapshot, Vec<Loss>)> {
        let cursor = &self.leap.end;
        let pass = setup.passes[cursor.pass];
        let priors = Priors {
            beliefs: &self.knowledge.beliefs,
            hints: &self.knowledge.hints,
        };
        let mut losses = priors.of_edits(pass, cursor.pass, cursor.chunk(), cursor.offered);
        // That much is known before the time is spent on making the case.
        if !self.is_worthwhile(setup, &losses) {
            return None;
        }
        let edited = cursor.edited(setup)?;
        let mut lost = edited.lost_since(&cursor.case);
        // A rewrite puts equal code in place of the code that it removes.
        if pass.may_grow {
            lost.retain(|it| it.class == Class::Declaration);
        }
        losses.extend(priors.of_features(&lost, self.base()));
        let is_worthwhile = self.is_worthwhile(setup, &losses) || self.may_stand_in(pass, &losses);
        is_worthwhile.then_some((edited, losses))
    }

    /// Where the lessons blame what an edit replaces, the test may have needed only something there.
    /// Such edits make the late gains. So the confirming lap tries each that keeps the operations
    /// which seem needed, until its pass has failed too often.
    fn may_stand_in(&self, pass: &Row, losses: &[Loss]) -> bool {
        let cursor = &self.leap.end;
        let beliefs = &self.knowledge.beliefs;
        let is_hopeful = cursor.lap == Lap::Confirming
            && cursor.chunk().len() == 1
            && !pass.only_removes
            && self.knowledge.misses[cursor.pass] < PATIENCE;
        if !is_hopeful || !Rule::StandIns.is_on() {
            return false;
        }
        let counts = |loss: &&Loss| {
            let class = loss.feature.class;
            class.is_about_operations() || matches!(class, Class::Unedited(_))
        };
        beliefs.chance(losses.iter().filter(counts), 1.0) > LEAST_EARLY
            && !beliefs.rule_out(self.leap.losses().chain(losses))
    }

    /// Whether the leap should go on with a chunk that has these losses.
    fn is_worthwhile(&self, setup: &Setup, losses: &[Loss]) -> bool {
        let cursor = &self.leap.end;
        let all_losses = self.leap.losses().chain(losses);
        if cursor.chunk().len() > 1 {
            return self.knowledge.chance(all_losses) >= *EVEN.start();
        }
        let beliefs = &self.knowledge.beliefs;
        let least = match cursor.lap {
            Lap::Shrinking if Rule::PutOff.is_on() => LEAST_EARLY,
            Lap::Confirming if !Rule::Confirm.is_on() => return false,
            Lap::Confirming if setup.tries_all_of(setup.passes[cursor.pass]) => {
                return !beliefs.rule_out(all_losses);
            }
            _ => LEAST_LATE,
        };
        // This edit's own chance, if the steps before it pass.
        beliefs.chance(all_losses, 1.0) > least * beliefs.chance(self.leap.losses(), 1.0)
    }
}

impl Knowledge {
    fn chance<'a>(&self, losses: impl Iterator<Item = &'a Loss>) -> f64 {
        self.beliefs.chance(losses, self.caution)
    }
}

impl From<Cursor> for Leap {
    fn from(end: Cursor) -> Self {
        Self {
            start: None,
            steps: Vec::new(),
            end,
        }
    }
}

impl Leap {
    fn base(&self) -> &Snapshot {
        &self.start.as_deref().unwrap_or(&self.end).case
    }

    fn losses(&self) -> impl Iterator<Item = &Loss> {
        self.steps.iter().flat_map(|step| &step.losses)
    }

    fn add_step(&mut self, setup: &Setup, edited: Snapshot, losses: Vec<Loss>) {
        self.start.get_or_insert_with(|| self.end.clone().into());
        let step = Step {
            pass: self.end.pass,
            edits: self.end.chunk().to_vec(),
            measure: edited.measure,
            losses,
            gone: self.end.take(setup, edited),
        };
        self.steps.push(step.into());
    }
}
