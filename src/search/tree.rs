//! The possible futures of a search. Each node is a trial, with one child for each verdict. A child
//! is built before its parent's verdict is in, if it is likely enough.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Search;

/// Work less likely than this to be needed is not worth the load on the machine.
const LEAST_CHANCE: f64 = 0.02;

/// The root is the last trial whose judgement has been consumed.
pub(super) struct Tree<S: Search> {
    nodes: HashMap<usize, Node<S>>,
    root: usize,
    made: usize,
}

struct Node<S: Search> {
    progress: Progress<S::Trial>,
    is_accepted: Option<bool>,
    /// From when it has come in until it is consumed.
    judgement: Option<S::Judgement>,
    stale: Arc<AtomicBool>,
    /// After a rejection, and after an acceptance.
    children: [Option<usize>; 2],
}

enum Progress<T> {
    Building,
    Ready(Arc<T>),
    /// The search ends here.
    End,
}

/// To build a node's trial, and to judge it.
pub(super) struct Task<S: Search> {
    pub node: usize,
    /// Is set once the node is off the path that the search takes.
    pub stale: Arc<AtomicBool>,
    pub parent: Arc<S::Trial>,
    pub is_after_acceptance: bool,
}

pub(super) enum Next<S: Search> {
    Pending,
    End,
    Judged(Arc<S::Trial>, S::Judgement),
}

impl<S: Search> Node<S> {
    fn new() -> Self {
        Self {
            progress: Progress::Building,
            is_accepted: None,
            judgement: None,
            stale: Arc::default(),
            children: [None; 2],
        }
    }
}

impl<S: Search> Tree<S> {
    pub fn new(start: S::Trial) -> Self {
        let root = Node {
            progress: Progress::Ready(Arc::new(start)),
            is_accepted: Some(true),
            ..Node::new()
        };
        Self {
            nodes: HashMap::from([(0, root)]),
            root: 0,
            made: 1,
        }
    }

    /// Hands out the likeliest work. Past `limit` trials, only the root gets a new child.
    pub fn claim(&mut self, limit: usize) -> Option<Task<S>> {
        let (id, is_after_acceptance) = self.likeliest_opening(limit)?;
        let node = self.nodes.get_mut(&id)?;
        let Progress::Ready(trial) = &node.progress else {
            return None;
        };
        let child = Node::new();
        let task = Task {
            node: self.made,
            stale: child.stale.clone(),
            parent: trial.clone(),
            is_after_acceptance,
        };
        node.children[usize::from(is_after_acceptance)] = Some(self.made);
        self.nodes.insert(self.made, child);
        self.made += 1;
        Some(task)
    }

    /// A node, and the verdict for which it has no child yet.
    fn likeliest_opening(&self, limit: usize) -> Option<(usize, bool)> {
        let mut best = None;
        let mut best_chance = LEAST_CHANCE;
        let mut stack = vec![(self.root, 1.0)];
        while let Some((id, reached)) = stack.pop() {
            let node = &self.nodes[&id];
            let Progress::Ready(trial) = &node.progress else {
                continue;
            };
            let accepted = node.is_accepted.map_or(S::chance(trial), f64::from);
            for (verdict, share) in [(false, 1.0 - accepted), (true, accepted)] {
                let chance = reached * share;
                if let Some(child) = node.children[usize::from(verdict)] {
                    stack.push((child, chance));
                } else if chance > best_chance && (id == self.root || self.nodes.len() < limit) {
                    best = Some((id, verdict));
                    best_chance = chance;
                }
            }
        }
        best
    }

    pub fn built(&mut self, id: usize, trial: Option<Arc<S::Trial>>) {
        if let Some(node) = self.nodes.get_mut(&id) {
            node.progress = trial.map_or(Progress::End, Progress::Ready);
        }
    }

    pub fn judged(&mut self, id: usize, judgement: S::Judgement) {
        let Some(node) = self.nodes.get_mut(&id) else {
            return;
        };
        let is_accepted = S::is_accepted(&judgement);
        node.is_accepted = Some(is_accepted);
        node.judgement = Some(judgement);
        let wrong_guess = node.children[usize::from(!is_accepted)].take();
        self.discard(wrong_guess);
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
        let Some(judgement) = node.judgement.take() else {
            return Next::Pending;
        };
        self.nodes.remove(&self.root);
        self.root = id;
        Next::Judged(trial, judgement)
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
