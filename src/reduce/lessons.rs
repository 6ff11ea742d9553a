//! What failed removals teach. If the test rejected a module without some instructions, it will
//! most likely reject any other without them, so that one need not be run until the end.

use std::sync::Arc;

use crate::case::{InstKey, Snapshot};

/// Sets of instructions, of each of which the test seems to need at least one.
#[derive(Clone, Default)]
pub(super) struct Lessons(Arc<Vec<Arc<[InstKey]>>>);

impl Lessons {
    /// Notes that the test rejected `candidate`, which was made from `base`.
    pub fn learn(&mut self, base: &Snapshot, candidate: &Snapshot) {
        let removed: Arc<[InstKey]> = candidate.removed_since(base).collect();
        if !removed.is_empty() {
            Arc::make_mut(&mut self.0).push(removed);
        }
    }

    /// Whether `candidate` lacks all of some set.
    pub fn rule_out(&self, candidate: &Snapshot) -> bool {
        self.0
            .iter()
            .any(|set| set.iter().all(|&key| !candidate.has(key)))
    }

    /// Narrows each set to what an accepted case still has. One that is left empty was wrong.
    pub fn narrowed_to(&self, accepted: &Snapshot) -> Self {
        let mut narrowed = Vec::new();
        for set in self.0.iter() {
            let left: Arc<[InstKey]> = set
                .iter()
                .copied()
                .filter(|&key| accepted.has(key))
                .collect();
            if !left.is_empty() {
                narrowed.push(left);
            }
        }
        Self(Arc::new(narrowed))
    }
}
