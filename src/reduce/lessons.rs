//! What failed removals teach. If the test rejected a module without some instructions, it will
//! most likely reject any other without them, so that one need not be run until the end.

use std::sync::Arc;

use crate::analysis::Facts;
use crate::ir::InstId;

/// Sets of instructions, of each of which the test seems to need at least one.
#[derive(Clone, Default)]
pub(super) struct Lessons(Arc<Vec<Arc<[InstId]>>>);

impl Lessons {
    /// Notes that the test rejected `candidate`, which was made from `base`.
    pub fn learn(&mut self, base: &Facts, candidate: &Facts) {
        let removed: Arc<[InstId]> = base
            .insts()
            .iter()
            .map(|inst| inst.name())
            .filter(|&name| candidate.position(name).is_none())
            .collect();
        if !removed.is_empty() {
            Arc::make_mut(&mut self.0).push(removed);
        }
    }

    /// Whether `candidate` lacks all of some set.
    pub fn rule_out(&self, candidate: &Facts) -> bool {
        self.0
            .iter()
            .any(|set| set.iter().all(|&name| candidate.position(name).is_none()))
    }

    /// Narrows each set to what an accepted module still has. One that is left empty was wrong.
    pub fn narrowed_to(&self, accepted: &Facts) -> Self {
        let narrow = |set: &Arc<[InstId]>| {
            set.iter()
                .copied()
                .filter(|&name| accepted.position(name).is_some())
                .collect()
        };
        Self(Arc::new(
            self.0
                .iter()
                .map(narrow)
                .filter(|set: &Arc<[InstId]>| !set.is_empty())
                .collect(),
        ))
    }
}
