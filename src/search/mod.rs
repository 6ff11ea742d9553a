//! Which edits to try next, and how to try several at once. Nothing here knows SPIR-V.

mod speculate;
mod sweep;
mod tree;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use speculate::speculate;
pub use sweep::Sweep;

pub trait Search: Sync {
    type Trial: Send + Sync;
    type Judgement: Send;

    /// The trial that follows, or `None` at the end. It must depend on the trial and the verdict
    /// alone, until `stale` is set: then it will not be read.
    fn step(
        &self,
        trial: &Self::Trial,
        is_accepted: bool,
        stale: &Arc<AtomicBool>,
    ) -> Option<Self::Trial>;

    /// The slow part. Once `stale` is set, the judgement will not be read.
    fn judge(&self, trial: &Self::Trial, stale: &Arc<AtomicBool>) -> Self::Judgement;

    fn is_accepted(judgement: &Self::Judgement) -> bool;

    /// A guess at the chance that the trial is accepted.
    fn chance(trial: &Self::Trial) -> f64;
}
