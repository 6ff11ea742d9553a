//! Judges a candidate, cheapest gate first: seen before, structural check, validator, test.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use super::Reduction;
use super::schedule::Trial;
use crate::analysis::{Facts, Faults};
use crate::ir::Map;
use crate::oracle::{Cancel, Oracle, ToolError};
use crate::search::Search;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The hash of a candidate's bytes.
pub(super) type Digest = u128;

#[derive(Clone)]
pub(super) enum Verdict {
    Interesting,
    Boring,
    Invalid(String),
}

pub(super) enum Judgement {
    Reached(Digest, Verdict),
    Cancelled,
    Failed(Cause),
}

pub(super) struct Gates<'a, O> {
    reduction: &'a Reduction,
    oracle: &'a O,
    cancel: &'a Cancel,
    /// Speculation fills this too, which only saves time as long as the test is deterministic.
    seen: Mutex<Map<Digest, Verdict>>,
}

impl<'a, O: Oracle> Gates<'a, O> {
    pub fn new(reduction: &'a Reduction, oracle: &'a O, cancel: &'a Cancel) -> Self {
        Self { reduction, oracle, cancel, seen: Mutex::default() }
    }

    fn verdict(&self, candidate: &Facts, bytes: &[u8], cancel: &Cancel) -> Result<Verdict, Cause> {
        if self.reduction.changes_more_than_target(candidate) {
            return Ok(Verdict::Boring);
        }
        if let Some(fault) = Faults::of(candidate).beyond(&self.reduction.faults) {
            return Ok(Verdict::Invalid(fault.to_string()));
        }
        let complaint = self.reduction.validity.validator().map(|validator| validator.complaint(bytes, cancel));
        if let Some(complaint) = complaint.transpose()?.flatten() {
            return Ok(Verdict::Invalid(ToolError::Refused("spirv-val", complaint).to_string()));
        }
        let is_interesting = !cancel.is_set() && self.oracle.is_interesting(bytes, cancel)?;
        Ok(if is_interesting { Verdict::Interesting } else { Verdict::Boring })
    }
}

impl<O: Oracle> Search for Gates<'_, O> {
    type Trial = Trial;
    type Verdict = Judgement;

    fn step(&self, trial: &Trial, accepted: bool) -> Option<Trial> {
        trial.next(self.reduction, accepted, self.cancel)
    }

    fn judge(&self, trial: &Trial, stale: &Arc<AtomicBool>) -> Judgement {
        let cancel = self.cancel.or_flag(stale);
        if cancel.is_set() {
            return Judgement::Cancelled;
        }
        let bytes = trial.candidate.facts.module().to_bytes();
        let digest = xxhash_rust::xxh3::xxh3_128(&bytes);
        let seen = || self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let known = seen().get(&digest).cloned();
        match known.map_or_else(|| self.verdict(&trial.candidate.facts, &bytes, &cancel), Ok) {
            _ if cancel.is_set() => Judgement::Cancelled,
            Err(cause) => Judgement::Failed(cause),
            Ok(verdict) => {
                seen().insert(digest, verdict.clone());
                Judgement::Reached(digest, verdict)
            }
        }
    }

    fn is_accepted(judgement: &Judgement) -> bool {
        matches!(judgement, Judgement::Reached(_, Verdict::Interesting))
    }

    fn odds(trial: &Trial) -> f64 {
        trial.odds()
    }
}
