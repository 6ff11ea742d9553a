//! Shares out a triage's time and its threads.

use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;

use crate::tools::Cancel;

/// The time that is left.
pub(super) struct Budget<'a> {
    pub interrupt: &'a Cancel,
    pub end: Option<Instant>,
}

impl Budget<'_> {
    pub fn left(&self, share: f64) -> Option<Duration> {
        self.end
            .map(|end| end.saturating_duration_since(Instant::now()).mul_f64(share))
    }

    /// Is set once that share of what is left now has passed.
    pub fn share(&self, share: f64) -> Cancel {
        self.interrupt.with_time_limit(self.left(share))
    }

    pub fn part(&self, share: f64) -> Self {
        Self {
            interrupt: self.interrupt,
            end: self.left(share).map(|left| Instant::now() + left),
        }
    }
}

/// Gives the items to the pool's workers in order, until `cancel` is set or one fails.
pub(super) fn in_turn<T: Send>(
    items: impl Iterator<Item = T> + Send,
    cancel: &Cancel,
    work: impl Fn(T) -> Result<()> + Send + Sync,
) -> Result<()> {
    items
        .take_while(|_| !cancel.is_set())
        .par_bridge()
        .try_for_each(work)
}
