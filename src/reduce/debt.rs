//! Gains that are taken on trust, so that one run of the test answers for several passes.
//!
//! Tidying passes, such as `strip-debug` or `merge-blocks`, are nearly always accepted, and a run for
//! each would be a third of a short search. So their edits are made with no run, and the search goes
//! on *in debt*. A later candidate holds those edits too, so its acceptance clears the debt for free:
//!
//! ```text
//! strip-debug, remove-unused   on trust
//! remove-calls, all four       rejected, and the debt stands
//! remove-calls, two of them    accepted, which also shows that the first two passes did no harm
//! ```
//!
//! After a few rejections the debt itself may be their cause, and so the present case is tested as it
//! is. If that fails, the search goes back to the last case that passed, forgets what it has learned
//! since, and tests each of those steps. Only a case that the test has accepted is ever a result.

use std::sync::Arc;

use crate::case::Measure;

/// A debt is settled after so many rejections.
const PATIENCE: usize = 4;

/// A gain that the test has not seen.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub pass: usize,
    pub measure: Measure,
}

#[derive(Clone)]
pub(super) struct Debt<State> {
    /// The search just before the first step.
    pub before: Arc<State>,
    /// At least one.
    pub steps: Vec<Step>,
    rejections: usize,
}

impl<State> Debt<State> {
    pub fn new(before: State, first: Step) -> Self {
        Self {
            before: Arc::new(before),
            steps: vec![first],
            rejections: 0,
        }
    }

    pub fn note_rejection(&mut self) {
        self.rejections += 1;
    }

    /// Whether so much has been rejected that the debt may be the cause.
    pub fn is_suspect(&self) -> bool {
        self.rejections >= PATIENCE
    }
}
