//! When to check on the test. A check costs a run, so it is made only when the last answers look
//! like those of a test that has stopped working. Checks on a healthy test change no result.

use crate::ir::Set;
use crate::oracle::Answer;

/// The end of every search has about so many rejections in a row.
const REJECTIONS: usize = 24;
const ACCEPTANCES: usize = 12;

/// So many rejections in a row, in a way that the test has never ended while it was known to work.
const STRANGE_REJECTIONS: usize = 3;

/// So many timeouts with no acceptance between them. It is multiplied by 4 with each real hang.
const TIMEOUTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    /// As when the device is offline.
    RejectsEverything,
    /// As when a wedged device gives the bug's own error for any shader.
    AcceptsEverything,
    /// The candidates that time out may be slow, and not hung.
    TooImpatient,
    /// The answers depend on what the driver has seen before.
    Retracted,
}

pub(super) struct Doubts {
    /// A check holds up all workers, so with more of them the streaks are longer.
    workers: usize,
    rejections: usize,
    acceptances: usize,
    timeouts: usize,
    timeouts_allowed: usize,
    /// The ways in which a working test has rejected.
    familiar: Set<(Answer, String)>,
    /// Those of the current streak.
    recent: Vec<(Answer, String)>,
}

impl Doubts {
    pub fn new(workers: usize) -> Self {
        Self {
            workers,
            rejections: 0,
            acceptances: 0,
            timeouts: 0,
            timeouts_allowed: TIMEOUTS,
            familiar: Set::default(),
            recent: Vec::new(),
        }
    }

    /// Takes in the next answer that the test has given, with what the test did.
    pub fn observe(&mut self, answer: &Answer, ending: String) -> Option<Doubt> {
        if answer.is_interesting() {
            self.settle(Doubt::RejectsEverything);
            self.timeouts = 0;
            self.acceptances += 1;
            let is_long = self.acceptances >= ACCEPTANCES.max(self.workers);
            return is_long.then_some(Doubt::AcceptsEverything);
        }
        self.settle(Doubt::AcceptsEverything);
        self.rejections += 1;
        self.timeouts += usize::from(*answer == Answer::TimedOut);
        self.recent.push((answer.clone(), ending));
        if self.rejections >= REJECTIONS.max(4 * self.workers) || self.has_turned_strange() {
            Some(Doubt::RejectsEverything)
        } else if *answer == Answer::TimedOut && self.timeouts >= self.timeouts_allowed {
            Some(Doubt::TooImpatient)
        } else {
            None
        }
    }

    /// The doubt has been laid to rest.
    pub fn settle(&mut self, doubt: Doubt) {
        match doubt {
            Doubt::RejectsEverything => {
                self.rejections = 0;
                self.familiar.extend(self.recent.drain(..));
            }
            Doubt::AcceptsEverything => self.acceptances = 0,
            Doubt::Retracted => {}
            Doubt::TooImpatient => {
                self.timeouts = 0;
                self.timeouts_allowed = self.timeouts_allowed.saturating_mul(4);
            }
        }
    }

    /// The last answers have been forgotten.
    pub fn start_over(&mut self) {
        self.rejections = 0;
        self.acceptances = 0;
        self.timeouts = 0;
        self.recent.clear();
    }

    fn has_turned_strange(&self) -> bool {
        let Some(last) = self.recent.last_chunk::<STRANGE_REJECTIONS>() else {
            return false;
        };
        !self.familiar.is_empty() && last.iter().all(|way| !self.familiar.contains(way))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `y` is an acceptance, `t` a timeout, and any other letter a way to reject. Each doubt is
    /// settled, and returned with its position.
    fn doubts_on(answers: &str) -> Vec<(usize, Doubt)> {
        let mut doubts = Doubts::new(1);
        let mut raised = Vec::new();
        for (position, letter) in answers.chars().enumerate() {
            let answer = match letter {
                'y' => Answer::Interesting,
                't' => Answer::TimedOut,
                _ => Answer::Boring,
            };
            if let Some(doubt) = doubts.observe(&answer, letter.into()) {
                doubts.settle(doubt);
                raised.push((position, doubt));
            }
        }
        raised
    }

    #[test]
    fn a_test_that_gives_both_answers_is_never_checked() {
        assert_eq!(doubts_on(&"nnnnnnnnyyyy".repeat(50)), []);
    }

    #[test]
    fn a_long_streak_of_either_answer_is_checked_now_and_then() {
        assert_eq!(
            doubts_on(&"n".repeat(50)),
            [23, 47].map(|at| (at, Doubt::RejectsEverything))
        );
        assert_eq!(
            doubts_on(&"y".repeat(30)),
            [11, 23].map(|at| (at, Doubt::AcceptsEverything))
        );
    }

    #[test]
    fn a_new_way_to_reject_is_checked_soon_and_once() {
        assert_eq!(doubts_on("nyxxxxxxyxxx"), [(4, Doubt::RejectsEverything)]);
    }

    #[test]
    fn real_hangs_are_waited_for_ever_more_seldom() {
        let raised = doubts_on(&"t".repeat(200));
        let patient = raised
            .iter()
            .filter(|(_, doubt)| *doubt == Doubt::TooImpatient);
        assert_eq!(Vec::from_iter(patient.map(|(at, _)| *at)), [7, 39, 168]);
    }
}
