//! The test as a workaround needs it. To a reduction, any run without the failure is a no. But
//! another failure, a timeout, or a run that has judged nothing helps nobody to ship.

use std::io;

use crate::case::Subject;
use crate::oracle::signature::{self, Finding};
use crate::oracle::{Answer, Care, Examination, Judge, Observation, Reply, Tester};
use crate::plan::{Goal, Key};
use crate::tools::{Cancel, Echo};

/// The test, but only clean runs are boring.
pub(super) struct CleanRuns<'a> {
    pub tester: &'a Tester<'a>,
    /// How many it takes in a row.
    pub passes: usize,
}

impl CleanRuns<'_> {
    pub fn is_clean(&self, seen: &Observation) -> bool {
        let condition = &self.tester.runner.plan.criteria.condition;
        // A stated condition may hold of a run that succeeds.
        let is_as_stated =
            condition.goal == Goal::Stated && condition.objection(&seen.run).is_none();
        seen.run.ending.is_success() && matches!(seen.finding, Finding::Passed) && !is_as_stated
    }

    fn answer(&self, seen: &Observation) -> Answer {
        let is_own = match (&seen.finding, self.tester.signature()) {
            (Finding::Failed(failure), Some(own)) => signature::shows(own, &failure.signature),
            (_, own) => own.is_none(),
        };
        if self.is_clean(seen) {
            Answer::Boring
        } else if seen.is_met && is_own {
            Answer::Interesting
        } else {
            Answer::Other(seen.run.ending.to_string())
        }
    }
}

impl Judge for CleanRuns<'_> {
    fn examine(&self, input: &Subject, echo: &Echo, cancel: &Cancel) -> io::Result<Examination> {
        self.tester.examine(input, echo, cancel)
    }

    /// Each run is in a fresh process and has the long time limit, as the input's had.
    fn ask(&self, subject: &Subject, _: Care, cancel: &Cancel) -> io::Result<Reply> {
        let mut seen = self.tester.observe(subject, cancel)?;
        for _ in 1..self.passes {
            if self.is_clean(&seen) {
                seen = self.tester.observe(subject, cancel)?;
            }
        }
        Ok(Reply {
            answer: self.answer(&seen),
            ending: seen.run.ending.to_string(),
            last_words: seen.run.last_words(),
        })
    }

    fn key(&self) -> Key {
        self.tester.key()
    }

    fn can_reset(&self) -> bool {
        self.tester.can_reset()
    }

    fn reset(&self) -> io::Result<bool> {
        self.tester.reset()
    }
}
