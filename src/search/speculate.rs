//! Runs a serial search on many workers. Each worker takes the likeliest trial that the serial
//! search could come to; verdicts are consumed in the serial order, so the number of workers
//! changes only the time.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

/// A trial less likely than this to be needed is not worth the load on the machine.
const LEAST_ODDS: f64 = 0.02;

/// How many trials each worker may be ahead of a slow one. Each holds a candidate in memory.
const LOOKAHEAD: usize = 16;

pub trait Search: Sync {
    type Trial: Send + Sync;
    type Judgement: Send;

    /// The trial that follows, or `None` at the end. It must depend on its arguments alone.
    fn step(&self, trial: &Self::Trial, accepted: bool) -> Option<Self::Trial>;

    /// The slow part. Once `stale` is set, the verdict will not be read.
    fn judge(&self, trial: &Self::Trial, stale: &Arc<AtomicBool>) -> Self::Judgement;

    fn is_accepted(verdict: &Self::Judgement) -> bool;

    /// A guess at the chance that the trial is accepted.
    fn odds(trial: &Self::Trial) -> f64;
}

/// Runs the search from `start`, which counts as accepted. `consume` gets each trial of the serial
/// search with its verdict, in order, and can end the search.
pub fn speculate<S: Search, B: Send>(
    search: &S,
    start: S::Trial,
    workers: usize,
    consume: impl FnMut(&S::Trial, S::Judgement) -> ControlFlow<B> + Send,
) -> Result<ControlFlow<B>, rayon::ThreadPoolBuildError> {
    let root = Node {
        progress: Progress::Ready(Arc::new(start)),
        accepted: Some(true),
        ..Node::new()
    };
    let tree = Tree {
        nodes: HashMap::from([(0, root)]),
        root: 0,
        made: 1,
    };
    let shared = Shared {
        search,
        limit: workers * LOOKAHEAD,
        state: Mutex::new(State {
            tree,
            consume,
            is_over: false,
            result: ControlFlow::Continue(()),
        }),
        changed: Condvar::new(),
    };
    rayon::ThreadPoolBuilder::new()
        .num_threads(workers)
        .build()?
        .broadcast(|_| shared.work());
    Ok(shared
        .state
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .result)
}

struct Shared<'a, S: Search, C, B> {
    search: &'a S,
    limit: usize,
    state: Mutex<State<S, C, B>>,
    changed: Condvar,
}

struct State<S: Search, C, B> {
    tree: Tree<S>,
    consume: C,
    is_over: bool,
    result: ControlFlow<B>,
}

/// Ends the search when a worker leaves, so that a panic in one does not leave the others waiting.
struct Leaving<'a, S: Search, C, B>(&'a Shared<'a, S, C, B>);

impl<S: Search, C, B> Drop for Leaving<'_, S, C, B> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.is_over = true;
        let root = state.tree.root;
        state.tree.discard(Some(root));
        self.0.changed.notify_all();
    }
}

impl<S: Search, C, B> Shared<'_, S, C, B> {
    fn lock(&self) -> MutexGuard<'_, State<S, C, B>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S: Search, C: FnMut(&S::Trial, S::Judgement) -> ControlFlow<B>, B> Shared<'_, S, C, B> {
    fn work(&self) {
        let _leaving = Leaving(self);
        while let Some(task) = self.claim() {
            let trial = self.search.step(&task.parent, task.accepted).map(Arc::new);
            let progress = trial.clone().map_or(Progress::End, Progress::Ready);
            self.report(|tree| {
                tree.nodes
                    .get_mut(&task.node)
                    .into_iter()
                    .for_each(|node| node.progress = progress.clone())
            });
            if let Some(trial) = trial.filter(|_| !task.stale.load(Ordering::Relaxed)) {
                let verdict = self.search.judge(&trial, &task.stale);
                self.report(|tree| tree.decide(task.node, verdict));
            }
        }
    }

    fn claim(&self) -> Option<Task<S>> {
        let mut state = self.lock();
        while !state.is_over {
            if let Some(task) = state.tree.claim(self.limit) {
                return Some(task);
            }
            state = self
                .changed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    /// Changes the tree, and consumes the verdicts that are next in the serial order.
    fn report(&self, change: impl FnOnce(&mut Tree<S>)) {
        let state = &mut *self.lock();
        change(&mut state.tree);
        while !state.is_over {
            match state.tree.advance() {
                Next::Pending => break,
                Next::End => state.is_over = true,
                Next::Decided(trial, verdict) => {
                    state.result = (state.consume)(&trial, verdict);
                    state.is_over = state.result.is_break();
                }
            }
        }
        self.changed.notify_all();
    }
}

/// The trials that may yet be needed. The root is the last one consumed.
struct Tree<S: Search> {
    nodes: HashMap<usize, Node<S>>,
    root: usize,
    made: usize,
}

struct Node<S: Search> {
    progress: Progress<S::Trial>,
    accepted: Option<bool>,
    verdict: Option<S::Judgement>,
    stale: Arc<AtomicBool>,
    /// What follows a rejection, and what follows an acceptance.
    children: [Option<usize>; 2],
}

enum Progress<T> {
    Building,
    Ready(Arc<T>),
    End,
}

impl<T> Clone for Progress<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Building => Self::Building,
            Self::Ready(trial) => Self::Ready(trial.clone()),
            Self::End => Self::End,
        }
    }
}

impl<S: Search> Node<S> {
    fn new() -> Self {
        Self {
            progress: Progress::Building,
            accepted: None,
            verdict: None,
            stale: Arc::default(),
            children: [None; 2],
        }
    }
}

struct Task<S: Search> {
    node: usize,
    parent: Arc<S::Trial>,
    accepted: bool,
    stale: Arc<AtomicBool>,
}

enum Next<S: Search> {
    Pending,
    End,
    Decided(Arc<S::Trial>, S::Judgement),
}

impl<S: Search> Tree<S> {
    /// Adds the likeliest missing node.
    fn claim(&mut self, limit: usize) -> Option<Task<S>> {
        let (mut best, mut best_odds) = (None, LEAST_ODDS);
        let mut stack = vec![(self.root, 1.0)];
        while let Some((id, reached)) = stack.pop() {
            let node = &self.nodes[&id];
            let Progress::Ready(trial) = &node.progress else {
                continue;
            };
            let yes = node.accepted.map_or_else(|| S::odds(trial), f64::from);
            for (accepted, odds) in [(false, reached * (1.0 - yes)), (true, reached * yes)] {
                match node.children[usize::from(accepted)] {
                    Some(child) => stack.push((child, odds)),
                    None if odds > best_odds && (id == self.root || self.nodes.len() < limit) => {
                        (best, best_odds) = (Some((id, trial.clone(), accepted)), odds);
                    }
                    None => {}
                }
            }
        }
        let (parent_id, parent, accepted) = best?;
        let (node, fresh) = (self.made, Node::new());
        let stale = fresh.stale.clone();
        self.made += 1;
        self.nodes.insert(node, fresh);
        self.nodes.get_mut(&parent_id)?.children[usize::from(accepted)] = Some(node);
        Some(Task {
            node,
            parent,
            accepted,
            stale,
        })
    }

    fn decide(&mut self, id: usize, verdict: S::Judgement) {
        let Some(node) = self.nodes.get_mut(&id) else {
            return;
        };
        let accepted = S::is_accepted(&verdict);
        (node.accepted, node.verdict) = (Some(accepted), Some(verdict));
        let wrong_guess = node.children[usize::from(!accepted)].take();
        self.discard(wrong_guess);
    }

    fn discard(&mut self, top: Option<usize>) {
        let mut stack = Vec::from_iter(top);
        while let Some(node) = stack.pop().and_then(|id| self.nodes.remove(&id)) {
            node.stale.store(true, Ordering::Relaxed);
            stack.extend(node.children.into_iter().flatten());
        }
    }

    fn advance(&mut self) -> Next<S> {
        let Some(id) = self.nodes[&self.root].children.into_iter().flatten().next() else {
            return Next::Pending;
        };
        let node = self.nodes.get_mut(&id).expect("a child is in the tree");
        match (node.progress.clone(), node.verdict.take()) {
            (Progress::End, _) => Next::End,
            (Progress::Ready(trial), Some(verdict)) => {
                self.nodes.remove(&std::mem::replace(&mut self.root, id));
                Next::Decided(trial, verdict)
            }
            _ => Next::Pending,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A walk of 200 trials, each of which depends on every verdict before it.
    struct Walk;

    impl Search for Walk {
        type Trial = (u32, u64);
        type Judgement = bool;

        fn step(&self, &(depth, seed): &(u32, u64), accepted: bool) -> Option<(u32, u64)> {
            (depth < 200).then(|| {
                (
                    depth + 1,
                    fastrand::Rng::with_seed(seed + u64::from(accepted)).u64(..1 << 60),
                )
            })
        }

        fn judge(&self, &(_, seed): &(u32, u64), _: &Arc<AtomicBool>) -> bool {
            std::thread::sleep(std::time::Duration::from_micros(seed % 500));
            seed % 3 == 0
        }

        fn is_accepted(&verdict: &bool) -> bool {
            verdict
        }

        fn odds(_: &(u32, u64)) -> f64 {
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
        assert_eq!(walk(1).len(), 200);
        assert_eq!(walk(2), walk(1));
        assert_eq!(walk(16), walk(1));
    }
}
