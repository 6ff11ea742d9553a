//! One walk over a list of edits, which finds the k that fail among n in about k log n trials.

use std::sync::Arc;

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
    /// Whether the suspects failed only together with edits that have been accepted since.
    inferred: bool,
    /// Edits that were accepted, or went with those that were, since the last failure.
    streak: usize,
    failures: usize,
}

impl<E: Copy> Sweep<E> {
    /// Starts by trying everything.
    pub fn bold(edits: Vec<E>) -> Self {
        Self {
            stride: edits.len(),
            queue: edits.into(),
            start: 0,
            suspects: 0,
            inferred: false,
            streak: 0,
            failures: 0,
        }
    }

    /// Starts with one edit, for edits that are expected to fail.
    pub fn cautious(edits: Vec<E>) -> Self {
        Self { stride: 1, failures: 1, ..Self::bold(edits) }
    }

    /// The edits to try together now; none when the sweep is over.
    pub fn chunk(&self) -> &[E] {
        let rest = &self.queue[self.start..];
        let length = if self.suspects > 0 { (self.suspects / 2).max(1) } else { self.stride };
        &rest[..length.min(rest.len())]
    }

    /// Whether the chunk is the only suspect left, so that a trial would tell nothing new.
    pub fn is_foregone(&self) -> bool {
        self.inferred && self.suspects == 1
    }

    pub fn is_bisecting(&self) -> bool {
        self.suspects > 1
    }

    /// The chunk was accepted. Of the other edits, those that are not `still_offered` went with it.
    pub fn accepted(&self, still_offered: impl Fn(E) -> bool) -> Self {
        let tried = self.chunk().len();
        let rest = &self.queue[self.start + tried..];
        let queue: Arc<[E]> = rest.iter().copied().filter(|&edit| still_offered(edit)).collect();
        let suspects =
            rest.iter().take(self.suspects.saturating_sub(tried)).filter(|&&edit| still_offered(edit)).count();
        Self {
            start: 0,
            stride: if self.suspects > 0 { self.stride } else { self.stride.saturating_mul(2) },
            suspects,
            inferred: true,
            streak: self.streak + tried + rest.len() - queue.len(),
            failures: self.failures,
            queue,
        }
    }

    /// The chunk was rejected. If it was one edit, that edit is passed over.
    pub fn rejected(&self) -> Self {
        let tried = self.chunk().len();
        if tried > 1 {
            return Self { suspects: tried, inferred: false, ..self.clone() };
        }
        // A first failure may be the only one. Later, the next gap is guessed from the last.
        let stride = if self.failures == 0 { self.queue.len() } else { (self.streak / 2).max(1) };
        Self { start: self.start + 1, stride, suspects: 0, streak: 0, failures: self.failures + 1, ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The edits that end up rejected, and the number of trials.
    fn run(count: usize, needed: &[usize]) -> (Vec<usize>, usize) {
        let (mut sweep, mut failed, mut trials) = (Sweep::bold((0..count).collect()), Vec::new(), 0);
        while let chunk @ [_, ..] = sweep.chunk() {
            trials += usize::from(!sweep.is_foregone());
            let passes = !sweep.is_foregone() && !chunk.iter().any(|edit| needed.contains(edit));
            if let (false, &[edit]) = (passes, chunk) {
                failed.push(edit);
            }
            sweep = if passes { sweep.accepted(|_| true) } else { sweep.rejected() };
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
        for k in [1, 2, 5, 20] {
            let mut needed = random.choose_multiple(0..4096, k);
            needed.sort_unstable();
            let (failed, trials) = run(4096, &needed);
            assert_eq!(failed, needed);
            assert!(trials <= k * 14 + 2, "{trials} trials for {k}");
        }
    }

    #[test]
    fn wastes_few_trials_when_all_are_needed() {
        assert!(run(100, &Vec::from_iter(0..100)).1 < 120);
    }
}
