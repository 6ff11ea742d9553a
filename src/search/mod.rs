//! Which edits to try next, and how to try several at once. Nothing here knows SPIR-V.

mod speculate;
mod sweep;
mod tree;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use speculate::speculate;
pub use sweep::Sweep;

pub trait Search: Sync {
    /// One candidate, or a batch of candidates that do not depend on each other's verdicts.
    type Trial: Send + Sync;
    type Judgement: Send;

    /// The number of candidates, which is at least one.
    fn width(trial: &Self::Trial) -> usize;

    /// The trial that follows, given which candidates were accepted, or `None` at the end. It must
    /// depend on its arguments alone.
    fn step(&self, trial: &Self::Trial, accepted: &[bool]) -> Option<Self::Trial>;

    /// The slow part. Once `stale` is set, the judgement will not be read.
    fn judge(&self, trial: &Self::Trial, index: usize, stale: &Arc<AtomicBool>) -> Self::Judgement;

    fn is_accepted(judgement: &Self::Judgement) -> bool;

    /// A guess at the chance that any one of the candidates is accepted.
    fn odds(trial: &Self::Trial) -> f64;
}
