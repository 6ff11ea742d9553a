//! Telling work in progress that it is no longer wanted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Tells a test, or a whole reduction, that it is no longer wanted. The default is never set.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flags: Vec<Arc<AtomicBool>>,
    deadline: Option<Instant>,
}

impl Cancel {
    /// One that is set once you store `true` in the flag. See [`crate::Options::cancel`].
    pub fn from_flag(flag: Arc<AtomicBool>) -> Self {
        Self::default().or_flag(&flag)
    }

    /// Whether to give up. Once true, it stays true.
    pub fn is_set(&self) -> bool {
        self.is_flagged()
            || self
                .deadline
                .is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Whether it is set for another reason than the time.
    pub(crate) fn is_flagged(&self) -> bool {
        self.flags.iter().any(|flag| flag.load(Ordering::Relaxed))
    }

    pub(crate) fn or_flag(&self, flag: &Arc<AtomicBool>) -> Self {
        Self {
            flags: self.flags.iter().chain([flag]).cloned().collect(),
            deadline: self.deadline,
        }
    }

    /// The same flags, with a new time limit or none.
    pub(crate) fn with_time_limit(&self, limit: Option<Duration>) -> Self {
        Self {
            flags: self.flags.clone(),
            deadline: limit.and_then(|limit| Instant::now().checked_add(limit)),
        }
    }

    /// The same, but set after `limit` at the latest.
    pub(crate) fn at_most(&self, limit: Duration) -> Self {
        let deadlines = self
            .deadline
            .into_iter()
            .chain(Instant::now().checked_add(limit));
        Self {
            flags: self.flags.clone(),
            deadline: deadlines.min(),
        }
    }

    /// For what has to be done even when the time is up: it lasts `grace` longer than this does,
    /// and at least that long from now.
    pub(crate) fn with_overtime(&self, grace: Duration) -> Self {
        let extend = |deadline: Instant| deadline.max(Instant::now()).checked_add(grace);
        Self {
            flags: self.flags.clone(),
            deadline: self.deadline.and_then(extend),
        }
    }
}
