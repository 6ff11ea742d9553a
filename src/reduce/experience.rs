//! What the search has learned from its verdicts so far, so as not to ask what is as good as known.
//!
//! An edit that has failed alone will most likely fail again, and so will a removal that a lesson
//! rules out. The shrinking laps pass over both. But a test can change its mind once much else has
//! gone, so the confirming lap asks again.
//!
//! Asking everything again would take half of the runs, for a few percent in size. So the search is
//! *frugal*:
//!
//! - The confirming lap trusts what was learned in a case at most a tenth larger than the present one.
//! - A pass whose edits keep failing waits for the confirming lap, when many of them will be gone.
//!
//! It is not if it is to be thorough, nor if it has to keep behaviour defined. There most failures
//! are refusals that cost no run, and a cut that is made late may find itself held by a hazard.
//!
//! Lessons never rule out an edit that puts something in place of what it removes. The test may
//! have needed only some value there, and such edits make the late gains of a hard bug.

use std::sync::Arc;

use super::laps::Lap;
use super::lessons::Lessons;
use crate::case::{Edit, Snapshot};
use crate::ir::{Map, Set};
use crate::passes::{Row, Tidies};

/// A frugal search puts a pass off after so many failures in a row.
const PATIENCE: usize = 8;

/// The size at which a failure that cost no run is recorded, so that a confirming lap looks again.
const UNTESTED: usize = usize::MAX;

#[derive(Clone)]
pub(super) struct Experience {
    is_frugal: bool,
    /// The edits that have failed alone, by whether the lap was growing and by their pass, with the
    /// size of the case then.
    failed: Arc<Map<(bool, usize, Edit), usize>>,
    lessons: Lessons,
    /// For each pass, how many of its candidates the test has rejected since it last accepted one.
    misses: Arc<Vec<usize>>,
    /// The passes of which the test has rejected a candidate.
    rejected: Arc<Set<usize>>,
    /// Whether it has rejected a cut in the code. If not, the bug may be in the declarations.
    is_code_needed: bool,
}

/// Where in the search a question is asked.
#[derive(Clone, Copy)]
pub(super) struct Point<'a> {
    pub lap: Lap,
    pub index: usize,
    pub pass: &'static Row,
    pub current: &'a Snapshot,
}

impl Experience {
    pub fn new(passes: usize, is_frugal: bool) -> Self {
        Self {
            is_frugal,
            failed: Arc::default(),
            lessons: Lessons::default(),
            misses: Arc::new(vec![0; passes]),
            rejected: Arc::default(),
            is_code_needed: false,
        }
    }

    pub fn has_failed(&self, at: Point, edit: Edit) -> bool {
        let size_then = self.failed.get(&(at.lap == Lap::Growing, at.index, edit));
        size_then.is_some_and(|&bytes| bytes <= self.most_bytes(at))
    }

    pub fn rules_out(&self, at: Point, candidate: &Snapshot) -> bool {
        let most_bytes = if at.pass.is_backstop && self.is_frugal {
            usize::MAX
        } else {
            self.most_bytes(at)
        };
        at.lap != Lap::Growing
            && at.pass.only_removes
            && self.lessons.rule_out(candidate, most_bytes)
    }

    /// Whether the pass only tidies, and this test has not objected to that.
    pub fn expects_acceptance(&self, at: Point) -> bool {
        let tidies = match at.pass.tidies {
            Tidies::No => false,
            Tidies::IfCodeIsNeeded => self.is_code_needed,
            Tidies::Yes => true,
        };
        tidies && !self.rejected.contains(&at.index)
    }

    pub fn is_put_off(&self, at: Point) -> bool {
        self.is_frugal && at.lap == Lap::Shrinking && self.misses[at.index] >= PATIENCE
    }

    /// The test has rejected this candidate of these edits, or is bound to.
    pub fn note_rejection(&mut self, at: Point, edits: &[Edit], candidate: &Snapshot) {
        Arc::make_mut(&mut self.rejected).insert(at.index);
        self.is_code_needed |= at.pass.cuts_code;
        let &[edit] = edits else { return };
        Arc::make_mut(&mut self.misses)[at.index] += 1;
        self.record_failure(at, edit, at.current.measure.bytes);
        if at.pass.only_removes {
            self.lessons.learn(at.current, candidate);
        }
    }

    /// The edit was turned down without a run.
    pub fn note_useless(&mut self, at: Point, edit: Edit) {
        self.record_failure(at, edit, UNTESTED);
    }

    /// So many of the pass's edits have failed that its sweep has only sampled them.
    pub fn note_sampled(&mut self, at: Point) {
        Arc::make_mut(&mut self.misses)[at.index] = PATIENCE;
    }

    pub fn note_acceptance(&mut self, pass: usize, accepted: &Snapshot) {
        Arc::make_mut(&mut self.misses)[pass] = 0;
        self.lessons = self.lessons.narrowed_to(accepted);
    }

    /// Has every edit that shrinks tried again.
    pub fn forget_failed_cuts(&mut self) {
        Arc::make_mut(&mut self.failed).retain(|&(is_growing, ..), _| is_growing);
    }

    fn record_failure(&mut self, at: Point, edit: Edit, bytes: usize) {
        Arc::make_mut(&mut self.failed).insert((at.lap == Lap::Growing, at.index, edit), bytes);
    }

    /// What was learned in a larger case than this is not trusted.
    fn most_bytes(&self, at: Point) -> usize {
        let bytes = at.current.measure.bytes;
        match at.lap {
            Lap::Shrinking | Lap::Growing => usize::MAX,
            Lap::Confirming if self.is_frugal => bytes + bytes / 10,
            Lap::Confirming => 0,
        }
    }
}
