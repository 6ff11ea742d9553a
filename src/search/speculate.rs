//! Runs a serial search on many workers. Each worker takes the likeliest piece of work that the
//! serial search could come to; judgements are consumed in the serial order, so the number of workers
//! changes only the time.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Search;
use super::tree::{Next, Task, Tree};

/// How many candidates each worker may be ahead of a slow one. Each is held in memory.
const LOOKAHEAD: usize = 16;

/// Runs the search from `start`, which counts as accepted. `consume` gets each candidate of the
/// serial search with its judgement, in order, and can end the search. The other workers go on
/// while it runs.
pub fn speculate<S: Search, B: Send>(
    search: &S,
    start: S::Trial,
    workers: usize,
    consume: impl FnMut(&S::Trial, S::Judgement) -> ControlFlow<B> + Send,
) -> Result<ControlFlow<B>, rayon::ThreadPoolBuildError> {
    let state = State {
        tree: Tree::new(start),
        consume: Some(consume),
        is_over: false,
        result: ControlFlow::Continue(()),
    };
    let shared = Shared {
        search,
        limit: workers * LOOKAHEAD,
        state: Mutex::new(state),
        changed: Condvar::new(),
    };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(workers)
        .build()?;
    pool.broadcast(|_| shared.work());
    Ok(shared.state.into_inner().result)
}

struct Shared<'a, S: Search, C, B> {
    search: &'a S,
    limit: usize,
    state: Mutex<State<S, C, B>>,
    changed: Condvar,
}

struct State<S: Search, C, B> {
    tree: Tree<S>,
    /// `None` while some worker is using it.
    consume: Option<C>,
    is_over: bool,
    result: ControlFlow<B>,
}

/// Ends the search when a worker leaves, so that a panic in one does not leave the others waiting.
struct Leaving<'a, S: Search, C, B>(&'a Shared<'a, S, C, B>);

impl<S: Search, C, B> Drop for Leaving<'_, S, C, B> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.is_over = true;
        state.tree.discard_all();
        self.0.changed.notify_all();
    }
}

impl<S: Search, C: FnMut(&S::Trial, S::Judgement) -> ControlFlow<B>, B> Shared<'_, S, C, B> {
    fn work(&self) {
        let _leaving = Leaving(self);
        while let Some(task) = self.claim() {
            let Task {
                node,
                stale,
                parent,
                is_after_acceptance,
            } = task;
            let trial = self.search.step(&parent, is_after_acceptance, &stale);
            let trial = trial.map(Arc::new);
            drop(parent);
            self.report(|tree| tree.built(node, trial.clone()));
            if let Some(trial) = trial
                && !stale.load(Ordering::Relaxed)
            {
                let judgement = self.search.judge(&trial, &stale);
                self.report(|tree| tree.judged(node, judgement));
            }
        }
    }

    fn claim(&self) -> Option<Task<S>> {
        let mut state = self.state.lock();
        while !state.is_over {
            if let Some(task) = state.tree.claim(self.limit) {
                return Some(task);
            }
            self.changed.wait(&mut state);
        }
        None
    }

    /// Changes the tree, and consumes the judgements that are next in the serial order. If another
    /// worker is doing that already, it will come to them.
    fn report(&self, change: impl FnOnce(&mut Tree<S>)) {
        let mut state = self.state.lock();
        change(&mut state.tree);
        self.changed.notify_all();
        let Some(mut consume) = state.consume.take() else {
            return;
        };
        while !state.is_over {
            match state.tree.advance() {
                Next::Pending => break,
                Next::End => state.is_over = true,
                Next::Judged(trial, judgement) => {
                    let flow = MutexGuard::unlocked(&mut state, || consume(&trial, judgement));
                    state.is_over |= flow.is_break();
                    state.result = flow;
                }
            }
            self.changed.notify_all();
        }
        state.consume = Some(consume);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    /// A walk of 200 trials, each of which depends on every verdict before it.
    struct Walk;

    impl Search for Walk {
        type Trial = (u32, u64);
        type Judgement = bool;

        fn step(
            &self,
            &(depth, seed): &(u32, u64),
            is_accepted: bool,
            _: &Arc<AtomicBool>,
        ) -> Option<(u32, u64)> {
            (depth < 200).then(|| {
                (
                    depth + 1,
                    fastrand::Rng::with_seed(seed + u64::from(is_accepted)).u64(..1 << 60),
                )
            })
        }

        fn judge(&self, &(_, seed): &(u32, u64), _: &Arc<AtomicBool>) -> bool {
            std::thread::sleep(std::time::Duration::from_micros(seed % 500));
            seed.is_multiple_of(3)
        }

        fn is_accepted(&verdict: &bool) -> bool {
            verdict
        }

        fn chance(_: &(u32, u64)) -> f64 {
            0.3
        }
    }

    #[test]
    fn consumes_the_serial_order_on_any_number_of_workers() {
        let walk = |workers| {
            let mut seen = Vec::new();
            let consume = |&trial: &(u32, u64), verdict| {
                seen.push((trial, verdict));
                ControlFlow::<()>::Continue(())
            };
            assert!(
                speculate(&Walk, (0, 7), workers, consume)
                    .unwrap()
                    .is_continue()
            );
            seen
        };
        let serial = walk(1);
        assert_eq!(serial.len(), 200);
        assert_eq!(walk(2), serial);
        assert_eq!(walk(16), serial);
    }
}
