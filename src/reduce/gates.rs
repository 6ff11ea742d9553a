//! Judges a candidate, cheapest gate first: seen before, structural check, validator, test.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use super::Reduction;
use super::schedule::Trial;
use crate::analysis::{Facts, Faults};
use crate::ir::Map;
use crate::oracle::{Cancel, Digest, Oracle, ToolError, digest};
use crate::search::Search;

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(super) enum Verdict {
    Interesting,
    Boring,
    Invalid(String),
}

impl From<bool> for Verdict {
    fn from(is_interesting: bool) -> Self {
        if is_interesting {
            Self::Interesting
        } else {
            Self::Boring
        }
    }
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
    /// `recalled` has the oracle's answers from an earlier try, which are not asked for again.
    pub fn new(
        reduction: &'a Reduction,
        oracle: &'a O,
        cancel: &'a Cancel,
        recalled: Map<Digest, bool>,
    ) -> Self {
        let seen = recalled
            .into_iter()
            .map(|(digest, is_interesting)| (digest, is_interesting.into()))
            .collect();
        Self {
            reduction,
            oracle,
            cancel,
            seen: Mutex::new(seen),
        }
    }

    fn verdict(&self, candidate: &Facts, bytes: &[u8], cancel: &Cancel) -> Result<Verdict, Cause> {
        if let Some(fault) = Faults::of(candidate).beyond(&self.reduction.faults) {
            return Ok(Verdict::Invalid(fault.to_string()));
        }
        let complaint = self
            .reduction
            .validity
            .validator()
            .map(|validator| validator.complaint(bytes, cancel));
        if let Some(complaint) = complaint.transpose()?.flatten() {
            return Ok(Verdict::Invalid(
                ToolError::Refused("spirv-val", complaint).to_string(),
            ));
        }
        let is_interesting = !cancel.is_set() && self.oracle.is_interesting(bytes, cancel)?;
        Ok(is_interesting.into())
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
        let digest = digest(&bytes);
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
