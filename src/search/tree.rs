//! The possible futures of a search. Each node is a trial, with one child for "all rejected" and one
//! for "some accepted". A child is built before its parent's verdicts are in, if it is likely enough;
//! but what follows an acceptance in a batch has to wait, since it depends on which were accepted.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Search;

/// Work less likely than this to be needed is not worth the load on the machine.
const LEAST_ODDS: f64 = 0.02;

/// The root is the last trial whose judgements have all been consumed.
pub(super) struct Tree<S: Search> {
    nodes: HashMap<usize, Node<S>>,
    root: usize,
    made: usize,
}

struct Node<S: Search> {
    progress: Progress<S::Trial>,
    /// For each candidate, whether it is accepted, once that is known.
    accepted: Vec<Option<bool>>,
    /// Those that have come in and are not yet consumed.
    judgements: Vec<Option<S::Judgement>>,
    /// So many candidates have been given to workers, and so many consumed.
    claimed: usize,
    consumed: usize,
    stale: Arc<AtomicBool>,
    children: [Option<usize>; 2],
}

enum Progress<T> {
    Building,
    Ready(Arc<T>),
    /// The search ends here.
    End,
}

pub(super) struct Task<S: Search> {
    pub node: usize,
    /// Is set once the node is off the path that the search takes.
    pub stale: Arc<AtomicBool>,
    pub work: Work<S::Trial>,
}

pub(super) enum Work<T> {
    Build { parent: Arc<T>, accepted: Vec<bool> },
    Judge(Arc<T>, usize),
}

pub(super) enum Next<S: Search> {
    Pending,
    End,
    Judged(Arc<S::Trial>, usize, S::Judgement),
}

/// Something that a worker could do for a node.
#[derive(Clone, Copy)]
enum Opening {
    Candidate,
    Child { is_after_acceptance: bool },
}

impl<S: Search> Node<S> {
    fn new() -> Self {
        Self {
            progress: Progress::Building,
            accepted: Vec::new(),
            judgements: Vec::new(),
            claimed: 1,
            consumed: 0,
            stale: Arc::default(),
            children: [None; 2],
        }
    }

    fn undecided(&self) -> usize {
        self.accepted
            .iter()
            .filter(|verdict| verdict.is_none())
            .count()
    }

    fn odds_of_rejecting_all(&self, trial: &S::Trial) -> f64 {
        if self.accepted.contains(&Some(true)) {
            return 0.0;
        }
        (1.0 - S::odds(trial)).powi(self.undecided() as i32)
    }
}

impl<S: Search> Tree<S> {
    pub fn new(start: S::Trial) -> Self {
        let root = Node {
            progress: Progress::Ready(Arc::new(start)),
            accepted: vec![Some(true)],
            ..Node::new()
        };
        Self {
            nodes: HashMap::from([(0, root)]),
            root: 0,
            made: 1,
        }
    }

    /// Hands out the likeliest work. Past `limit` candidates, only the root gets a new child.
    pub fn claim(&mut self, limit: usize) -> Option<Task<S>> {
        let (id, opening) = self.likeliest_opening(limit)?;
        let node = self.nodes.get_mut(&id)?;
        let Progress::Ready(trial) = &node.progress else {
            return None;
        };
        let trial = trial.clone();
        let Opening::Child {
            is_after_acceptance,
        } = opening
        else {
            node.claimed += 1;
            return Some(Task {
                node: id,
                stale: node.stale.clone(),
                work: Work::Judge(trial, node.claimed - 1),
            });
        };
        let assumed = |verdict: &Option<bool>| verdict.unwrap_or(is_after_acceptance);
        let accepted = node.accepted.iter().map(assumed).collect();
        let child = Node::new();
        let task = Task {
            node: self.made,
            stale: child.stale.clone(),
            work: Work::Build {
                parent: trial,
                accepted,
            },
        };
        node.children[usize::from(is_after_acceptance)] = Some(self.made);
        self.nodes.insert(self.made, child);
        self.made += 1;
        Some(task)
    }

    fn likeliest_opening(&self, limit: usize) -> Option<(usize, Opening)> {
        let held: usize = self
            .nodes
            .values()
            .map(|node| node.accepted.len().max(1))
            .sum();
        let mut best = None;
        let mut best_odds = LEAST_ODDS;
        let mut stack = vec![(self.root, 1.0)];
        while let Some((id, reached)) = stack.pop() {
            let node = &self.nodes[&id];
            let Progress::Ready(trial) = &node.progress else {
                continue;
            };
            if node.claimed < node.accepted.len() && reached > best_odds {
                best = Some((id, Opening::Candidate));
                best_odds = reached;
            }
            let rejected = node.odds_of_rejecting_all(trial);
            for (is_after_acceptance, share) in [(false, rejected), (true, 1.0 - rejected)] {
                let odds = reached * share;
                let has_to_wait =
                    is_after_acceptance && node.accepted.len() > 1 && node.undecided() > 0;
                if let Some(child) = node.children[usize::from(is_after_acceptance)] {
                    stack.push((child, odds));
                } else if odds > best_odds && !has_to_wait && (id == self.root || held < limit) {
                    best = Some((
                        id,
                        Opening::Child {
                            is_after_acceptance,
                        },
                    ));
                    best_odds = odds;
                }
            }
        }
        best
    }

    pub fn built(&mut self, id: usize, trial: Option<Arc<S::Trial>>) {
        let Some(node) = self.nodes.get_mut(&id) else {
            return;
        };
        let width = trial.as_deref().map_or(0, S::width);
        node.accepted = vec![None; width];
        node.judgements.resize_with(width, || None);
        node.progress = trial.map_or(Progress::End, Progress::Ready);
    }

    pub fn judged(&mut self, id: usize, index: usize, judgement: S::Judgement) {
        let Some(node) = self.nodes.get_mut(&id) else {
            return;
        };
        node.accepted[index] = Some(S::is_accepted(&judgement));
        node.judgements[index] = Some(judgement);
        let is_any_accepted = node.accepted.contains(&Some(true));
        if is_any_accepted || node.undecided() == 0 {
            let wrong_guess = node.children[usize::from(!is_any_accepted)].take();
            self.discard(wrong_guess);
        }
    }

    /// The next judgement of the serial order.
    pub fn advance(&mut self) -> Next<S> {
        let Some(id) = self.nodes[&self.root].children.into_iter().flatten().next() else {
            return Next::Pending;
        };
        let node = self.nodes.get_mut(&id).expect("a child is in the tree");
        let trial = match &node.progress {
            Progress::Building => return Next::Pending,
            Progress::End => return Next::End,
            Progress::Ready(trial) => trial.clone(),
        };
        let index = node.consumed;
        let Some(judgement) = node.judgements[index].take() else {
            return Next::Pending;
        };
        node.consumed += 1;
        if node.consumed == node.judgements.len() {
            self.nodes.remove(&self.root);
            self.root = id;
        }
        Next::Judged(trial, index, judgement)
    }

    pub fn discard_all(&mut self) {
        self.discard(Some(self.root));
    }

    fn discard(&mut self, top: Option<usize>) {
        let mut stack = Vec::from_iter(top);
        while let Some(node) = stack.pop().and_then(|id| self.nodes.remove(&id)) {
            node.stale.store(true, Ordering::Relaxed);
            stack.extend(node.children.into_iter().flatten());
        }
    }
}
