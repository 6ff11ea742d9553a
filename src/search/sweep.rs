//! One walk over a list of edits, which finds the k that fail among n in about k log n trials.

use std::ops::Range;
use std::sync::Arc;

/// After so many failures in a row, or so many in all, a bold sweep starts to pass over edits.
const PATIENCE: Misses = Misses {
    in_a_row: 4,
    in_all: 16,
};

/// Edits behind the suspects are worth a detour if they are this many, and outnumber them 3 to 1.
const DETOUR: usize = 64;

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
    /// Whether all that has been seen could be due to one failing edit.
    may_be_one: bool,
    /// `None` if every edit has to be tried.
    misses: Option<Misses>,
    has_sampled: bool,
    /// Whether the chunk is what has passed of a batch, and whether that was at most half of it.
    is_merging: bool,
    was_lean: bool,
}

#[derive(Clone, Copy, Default)]
struct Misses {
    in_a_row: u32,
    in_all: u32,
}

impl<E: Copy> Sweep<E> {
    /// Starts by trying everything. Where edits keep failing it takes ever fewer samples, and
    /// leaves the others to a later sweep.
    pub fn bold(edits: Vec<E>) -> Self {
        let (stride, queue) = (edits.len(), edits.into());
        Self {
            queue,
            start: 0,
            stride,
            suspects: 0,
            inferred: false,
            streak: 0,
            may_be_one: true,
            misses: Some(Misses::default()),
            has_sampled: false,
            is_merging: false,
            was_lean: false,
        }
    }

    /// Starts with one edit and passes over none, for edits that are expected to fail.
    pub fn cautious(edits: Vec<E>) -> Self {
        Self {
            stride: 1,
            may_be_one: false,
            misses: None,
            ..Self::bold(edits)
        }
    }

    /// The edits to try together now; none when the sweep is over.
    pub fn chunk(&self) -> &[E] {
        &self.queue[self.range()]
    }

    fn range(&self) -> Range<usize> {
        let length = if self.suspects > 0 {
            (self.suspects / 2).max(1)
        } else {
            self.stride
        };
        if self.is_on_detour() {
            self.start + self.suspects..self.queue.len()
        } else {
            self.start..self.start.saturating_add(length).min(self.queue.len())
        }
    }

    /// A long bisection is cheaper on a small module, so the many edits behind it go first.
    fn is_on_detour(&self) -> bool {
        self.may_be_one
            && self.suspects > 1
            && self.queue.len() - self.start - self.suspects >= DETOUR.max(3 * self.suspects)
    }

    /// Whether the chunk is the only suspect left, so that a trial would tell nothing new.
    pub fn is_foregone(&self) -> bool {
        self.inferred && self.suspects == 1
    }

    /// Where a cautious sweep is down to one edit at a time: the next edits, to be tried separately.
    pub fn batch(&self, width: usize) -> Option<&[E]> {
        let goes_singly = self.misses.is_none() && self.stride == 1 && self.suspects == 0;
        let end = self.queue.len().min(self.start + width);
        (goes_singly && !self.is_merging).then(|| &self.queue[self.start..end])
    }

    /// So many edits were tried separately. Those that have `passed` are the next chunk.
    pub fn after_batch(&self, tried: usize, passed: &[E]) -> Self {
        Self {
            queue: [passed, &self.queue[self.start + tried..]].concat().into(),
            start: 0,
            stride: passed.len().max(1),
            streak: 0,
            is_merging: !passed.is_empty(),
            was_lean: 2 * passed.len() <= tried,
            ..self.clone()
        }
    }

    /// The chunk is of no use because of these edits. They are settled, and the others go on.
    pub fn without(&self, is_culprit: impl Fn(E) -> bool) -> Self {
        let unsettled = self.queue[self.start..].iter().copied();
        Self {
            queue: unsettled.filter(|&edit| !is_culprit(edit)).collect(),
            start: 0,
            stride: self.chunk().len(),
            suspects: 0,
            is_merging: false,
            ..self.clone()
        }
    }

    /// Whether it has passed over edits because too many failed.
    pub fn has_sampled(&self) -> bool {
        self.has_sampled
    }

    /// The chunk was accepted. Of the other edits, those that are not `still_offered` went with it.
    pub fn accepted(&self, still_offered: impl Fn(E) -> bool) -> Self {
        let tried = self.range();
        let left = |range: Range<usize>| {
            range.filter(|index| !tried.contains(index) && still_offered(self.queue[*index]))
        };
        let queue: Arc<[E]> = left(self.start..self.queue.len())
            .map(|index| self.queue[index])
            .collect();
        Self {
            start: 0,
            stride: if self.suspects > 0 {
                self.stride
            } else if self.is_merging && self.was_lean {
                1
            } else {
                self.stride.saturating_mul(2)
            },
            suspects: left(self.start..self.start + self.suspects).count(),
            inferred: true,
            streak: self.streak + self.queue.len() - self.start - queue.len(),
            may_be_one: self.may_be_one,
            misses: self.misses.map(|misses| Misses {
                in_a_row: 0,
                ..misses
            }),
            has_sampled: self.has_sampled,
            is_merging: false,
            was_lean: false,
            queue,
        }
    }

    /// The chunk was rejected. If it was one edit, that edit is settled.
    pub fn rejected(&self) -> Self {
        if self.is_on_detour() {
            // What is behind holds few failures or many; half of it is the fair guess.
            return Self {
                may_be_one: false,
                streak: self.chunk().len(),
                ..self.clone()
            };
        }
        if self.chunk().len() > 1 {
            return Self {
                suspects: self.chunk().len(),
                inferred: false,
                ..self.clone()
            };
        }
        let misses = self.misses.map(|misses| Misses {
            in_a_row: misses.in_a_row + 1,
            in_all: misses.in_all + 1,
        });
        let Misses { in_a_row, in_all } = misses.unwrap_or_default();
        let advance = 2usize.saturating_pow(
            in_a_row
                .saturating_sub(PATIENCE.in_a_row)
                .max(in_all.saturating_sub(PATIENCE.in_all)),
        );
        Self {
            start: self.start.saturating_add(advance).min(self.queue.len()),
            // A first failure may be the only one. Later, the next gap is guessed from the last.
            stride: if self.may_be_one {
                self.queue.len()
            } else {
                (self.streak / 2).max(1)
            },
            suspects: 0,
            streak: 0,
            may_be_one: false,
            misses,
            has_sampled: self.has_sampled || advance > 1,
            is_merging: false,
            ..self.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The edits that end up rejected, and the number of trials.
    fn run(count: usize, needed: &[usize]) -> (Vec<usize>, usize) {
        let (mut sweep, mut failed, mut trials) =
            (Sweep::bold((0..count).collect()), Vec::new(), 0);
        while let chunk @ [_, ..] = sweep.chunk() {
            trials += usize::from(!sweep.is_foregone());
            let passes = !sweep.is_foregone() && !chunk.iter().any(|edit| needed.contains(edit));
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
            let (failed, trials) = run(4096, &needed);
            assert_eq!(failed, needed);
            assert!(trials <= k * 14 + 2, "{trials} trials for {k}");
        }
    }

    #[test]
    fn only_samples_edits_that_keep_failing() {
        assert!(run(4096, &Vec::from_iter(0..4096)).1 < 50);
    }

    #[test]
    fn what_passes_of_a_batch_is_merged_and_then_the_next_batch_follows() {
        let sweep = Sweep::cautious((0..10).collect());
        assert_eq!(sweep.batch(4), Some(&[0, 1, 2, 3][..]));
        assert_eq!(sweep.after_batch(4, &[]).batch(4), Some(&[4, 5, 6, 7][..]));
        let merging = sweep.after_batch(4, &[1, 3]);
        assert_eq!((merging.batch(4), merging.chunk()), (None, &[1, 3][..]));
        assert_eq!(merging.accepted(|_| true).batch(4), Some(&[4, 5, 6, 7][..]));
        // Edits that pass only apart are bisected, and a batch that mostly passes speeds the sweep up.
        assert_eq!(merging.rejected().chunk(), [1]);
        assert_eq!(
            sweep
                .after_batch(4, &[0, 1, 2])
                .accepted(|_| true)
                .chunk()
                .len(),
            6
        );
    }

    #[test]
    fn known_culprits_leave_without_a_bisection() {
        let sweep = Sweep::bold((0..6).collect());
        assert_eq!(sweep.without(|edit| edit % 2 == 0).chunk(), [1, 3, 5]);
        assert_eq!(sweep.rejected().without(|edit| edit < 2).chunk(), [2, 3, 4]);
        assert!(sweep.without(|_| true).chunk().is_empty());
    }

    #[test]
    fn a_cautious_sweep_tries_every_edit() {
        let sweeps = std::iter::successors(Some(Sweep::cautious((0..100).collect())), |sweep| {
            Some(sweep.rejected())
        });
        let tried: Vec<Vec<u32>> = sweeps
            .map(|sweep| sweep.chunk().to_vec())
            .take_while(|chunk| !chunk.is_empty())
            .collect();
        assert_eq!(tried, Vec::from_iter((0..100).map(|edit| vec![edit])));
    }
}
