//! What failed removals teach. If the test rejected a case without some instructions, it will most
//! likely reject any other without them, so that one need not be run.

use std::sync::Arc;

use crate::case::{InstKey, Snapshot};

#[derive(Clone, Default)]
pub(super) struct Lessons(Arc<Vec<Lesson>>);

#[derive(Clone)]
struct Lesson {
    /// The test seems to need at least one of these.
    needed: Arc<[InstKey]>,
    /// The size of the case in which that was learned.
    bytes: usize,
}

impl Lessons {
    /// Notes that the test rejected `candidate`, which was made from `base`.
    pub fn learn(&mut self, base: &Snapshot, candidate: &Snapshot) {
        let needed: Arc<[InstKey]> = candidate.removed_since(base).collect();
        if !needed.is_empty() {
            let bytes = base.measure.bytes;
            Arc::make_mut(&mut self.0).push(Lesson { needed, bytes });
        }
    }

    /// Whether `candidate` lacks all that some lesson needs. Lessons that were learned in a case of
    /// more than `most_bytes` do not count.
    pub fn rule_out(&self, candidate: &Snapshot, most_bytes: usize) -> bool {
        self.0
            .iter()
            .filter(|lesson| lesson.bytes <= most_bytes)
            .any(|lesson| lesson.needed.iter().all(|&key| !candidate.has(key)))
    }

    /// Narrows each lesson to what an accepted case still has. One that is left empty was wrong.
    pub fn narrowed_to(&self, accepted: &Snapshot) -> Self {
        let mut narrowed = Vec::new();
        for lesson in self.0.iter() {
            let needed: Arc<[InstKey]> = lesson
                .needed
                .iter()
                .copied()
                .filter(|&key| accepted.has(key))
                .collect();
            if !needed.is_empty() {
                narrowed.push(Lesson { needed, ..*lesson });
            }
        }
        Self(Arc::new(narrowed))
    }
}
