//! One walk over a list of edits, which finds the k that fail among n in about k log n trials.

use std::ops::Range;
use std::sync::Arc;

/// After a chunk that passes, the next is so many times as long.
const GROWTH: usize = 4;

/// So many edits behind the suspects are worth a detour.
const DETOUR: usize = 256;

/// A sweep is a value: each verdict gives a new one, so both outcomes of a trial can be explored.
#[derive(Clone)]
pub struct Sweep<E> {
    queue: Arc<[E]>,
    /// The edits before this are settled.
    start: usize,
    /// How many edits to try together while no failure is being tracked down.
    stride: usize,
    /// So many of the next edits are known to hold a failure; 0 if none is known.
    suspects: usize,
    /// Whether all that has been seen could be due to one failing edit that is still to be found.
    may_be_one: bool,
    /// Whether the chunk is the edits that were behind the suspects, which now follow it.
    is_on_detour: bool,
}

impl<E: Copy> Sweep<E> {
    /// It starts by trying everything.
    pub fn new(edits: Vec<E>) -> Self {
        Self {
            stride: edits.len(),
            queue: edits.into(),
            start: 0,
            suspects: 0,
            may_be_one: true,
            is_on_detour: false,
        }
    }

    /// The edits to try together now; none when the sweep is over.
    pub fn chunk(&self) -> &[E] {
        &self.queue[self.range()]
    }

    /// The edits after the chunk.
    pub fn later(&self) -> &[E] {
        &self.queue[self.range().end..]
    }

    fn range(&self) -> Range<usize> {
        let length = match self.suspects {
            0 => self.stride,
            suspects => (suspects / 2).max(1),
        };
        self.start..self.start.saturating_add(length).min(self.queue.len())
    }

    /// The chunk is of no use because of these edits. They are settled, and the others go on.
    pub fn without(&self, is_culprit: impl Fn(E) -> bool) -> Self {
        let unsettled = self.queue[self.start..].iter().copied();
        Self {
            queue: unsettled.filter(|&edit| !is_culprit(edit)).collect(),
            start: 0,
            stride: self.chunk().len(),
            suspects: 0,
            is_on_detour: false,
            ..*self
        }
    }

    /// The chunk was accepted. Of the other edits, those that are not `still_offered` went with it.
    pub fn accepted(&self, still_offered: impl Fn(E) -> bool) -> Self {
        let left =
            |edits: &[E]| Vec::from_iter(edits.iter().copied().filter(|&it| still_offered(it)));
        let suspects = match self.is_on_detour {
            true => self.later().len(),
            false => self.suspects.saturating_sub(self.chunk().len()),
        };
        Self {
            queue: left(self.later()).into(),
            start: 0,
            stride: self.stride.saturating_mul(GROWTH),
            suspects: left(&self.later()[..suspects]).len(),
            is_on_detour: false,
            ..*self
        }
    }

    /// The chunk was rejected. If it was one edit, that edit is settled.
    pub fn rejected(&self) -> Self {
        let (chunk, later) = (self.chunk(), self.later());
        let mut next = Self {
            is_on_detour: false,
            may_be_one: self.may_be_one && !self.is_on_detour && chunk.len() > 1,
            ..self.clone()
        };
        if chunk.len() <= 1 {
            next.start = self.range().end;
            next.stride = if self.may_be_one { later.len() } else { 1 };
            next.suspects = 0;
        } else if next.may_be_one && later.len() >= DETOUR {
            // A long bisection is cheaper in a small case, so the many edits behind it go first.
            next.queue = [later, chunk].concat().into();
            next.start = 0;
            next.stride = later.len();
            next.suspects = 0;
            next.is_on_detour = true;
        } else {
            next.suspects = chunk.len();
        }
        next
    }

    /// Leaves so many of the next edits untried. The chunk must have been settled.
    pub fn skipping(&self, count: usize) -> Self {
        Self {
            start: self.start.saturating_add(count).min(self.queue.len()),
            ..self.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The edits that end up rejected, and the number of trials.
    fn run(count: usize, needed: &[usize]) -> (Vec<usize>, usize) {
        let (mut sweep, mut failed, mut trials) = (Sweep::new((0..count).collect()), Vec::new(), 0);
        while let chunk @ [_, ..] = sweep.chunk() {
            trials += 1;
            let passes = !chunk.iter().any(|edit| needed.contains(edit));
            if let (false, &[edit]) = (passes, chunk) {
                failed.push(edit);
            }
            sweep = if passes {
                sweep.accepted(|_| true)
            } else {
                sweep.rejected()
            };
        }
        (failed, trials)
    }

    #[test]
    fn takes_everything_in_one_trial() {
        assert_eq!(run(1000, &[]), (vec![], 1));
    }

    #[test]
    fn finds_exactly_the_needed_edits_in_about_k_log_n_trials() {
        let mut random = fastrand::Rng::with_seed(2);
        for k in [1, 2, 5, 15] {
            let mut needed = random.choose_multiple(0..4096, k);
            needed.sort_unstable();
            let (mut failed, trials) = run(4096, &needed);
            failed.sort_unstable();
            assert_eq!(failed, needed);
            assert!(trials <= k * 12 * 3 / 2 + 2, "{trials} trials for {k}");
        }
    }

    #[test]
    fn edits_that_keep_failing_cost_about_a_trial_each() {
        let all = Vec::from_iter(0..1000);
        let (mut failed, trials) = run(1000, &all);
        failed.sort_unstable();
        assert_eq!(failed, all);
        assert!(trials < 1025);
    }

    #[test]
    fn known_culprits_leave_without_a_bisection() {
        let sweep = Sweep::new((0..6).collect());
        assert_eq!(sweep.without(|edit| edit % 2 == 0).chunk(), [1, 3, 5]);
        assert_eq!(sweep.rejected().without(|edit| edit < 2).chunk(), [2, 3, 4]);
        assert!(sweep.without(|_| true).chunk().is_empty());
    }
}
