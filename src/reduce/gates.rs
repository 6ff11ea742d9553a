//! Judges a candidate, cheapest gate first: known answer, structural check, validator, test.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::ledger::{Ledger, Recollection, Side};
use super::schedule::Trial;
use super::setup::Setup;
use super::{Failure, Rejection};
use crate::analysis::Faults;
use crate::case::{Offer, Snapshot, Subject};
use crate::ir::Map;
use crate::oracle::{Answer, Care, Judge, Reply};
use crate::search::Search;
use crate::tools::{Cancel, Digest, ToolError};

#[derive(Clone)]
pub(super) enum Verdict {
    Accepted,
    Rejected(Rejection),
}

impl From<Answer> for Verdict {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Interesting => Self::Accepted,
            other => Self::Rejected(Rejection::Answered(other)),
        }
    }
}

/// How the attempt to judge a candidate ended.
pub(super) enum Judgement {
    Reached(Digest, Verdict),
    Cancelled,
    Failed(Failure),
}

pub(super) struct Gates<'a> {
    pub setup: &'a Setup,
    pub judge: &'a dyn Judge,
    pub ledger: &'a Ledger,
    pub cancel: &'a Cancel,
    /// For a candidate that is no suspect.
    pub care: Care,
    /// The candidates that did not get as far as the test.
    turned_away: Mutex<Map<Digest, Rejection>>,
    /// Before each of so many more runs, the device is reset.
    wary_runs: AtomicUsize,
}

impl<'a> Gates<'a> {
    pub fn new(
        setup: &'a Setup,
        judge: &'a dyn Judge,
        ledger: &'a Ledger,
        cancel: &'a Cancel,
    ) -> Self {
        Self {
            setup,
            judge,
            ledger,
            cancel,
            care: Care::Usual,
            turned_away: Mutex::default(),
            wary_runs: AtomicUsize::new(0),
        }
    }

    /// Has the device reset before each of the next runs, which must then be made one at a time.
    pub fn be_wary(&self, runs: usize) {
        self.wary_runs.fetch_max(runs, Ordering::Relaxed);
    }

    pub fn is_wary(&self) -> bool {
        self.wary_runs.load(Ordering::Relaxed) > 0
    }

    /// Asks the test, whatever is known, and records nothing.
    pub fn ask(&self, subject: &Subject, care: Care, cancel: &Cancel) -> Result<Reply, Failure> {
        if self.is_wary() {
            self.judge.reset()?;
        }
        let reply = self.judge.ask(subject, care, cancel);
        self.ledger.note_written(self.judge.key())?;
        Ok(reply?)
    }

    /// `candidate` was made from `base`, which has passed the gates.
    pub fn judgement(&self, base: &Snapshot, candidate: &Snapshot, cancel: &Cancel) -> Judgement {
        if cancel.is_set() {
            return Judgement::Cancelled;
        }
        let subject = candidate.case().subject();
        let digest = subject.digest();
        let verdict = match self.ledger.recall(digest) {
            Recollection::Known(answer) => Ok(self.judge.reconsider(answer).into()),
            Recollection::SetAside => Ok(Verdict::Rejected(Rejection::SetAside)),
            Recollection::Suspect => self.test(&subject, digest, Care::Alone, cancel),
            Recollection::Unknown => {
                match self.objection(base, candidate, &subject, digest, cancel) {
                    Ok(None) => self.test(&subject, digest, self.care, cancel),
                    Ok(Some(rejection)) => Ok(Verdict::Rejected(rejection)),
                    Err(error) => Err(Failure::Other(error.into())),
                }
            }
        };
        match verdict {
            _ if cancel.is_set() => Judgement::Cancelled,
            Ok(verdict) => Judgement::Reached(digest, verdict),
            Err(failure) => Judgement::Failed(failure),
        }
    }

    /// The pass to blame for an invalid candidate: that of the first step whose case is invalid.
    pub fn invalid_pass(&self, trial: &Trial) -> usize {
        let constraints = &self.setup.constraints;
        let mut edited = None;
        for step in &trial.steps()[..trial.steps().len().saturating_sub(1)] {
            let before = edited.as_ref().unwrap_or(trial.base());
            let offer = Offer::of(self.setup.passes[step.pass], before, constraints);
            let after = offer.apply(before, constraints, &step.edits);
            let subject = after.case().subject();
            let objection = self.objection(before, &after, &subject, subject.digest(), self.cancel);
            if let Ok(Some(Rejection::Invalid(_))) = objection {
                return step.pass;
            }
            edited = Some(after);
        }
        trial.pass()
    }

    /// Why the test must not see the candidate, if there is a reason.
    fn objection(
        &self,
        base: &Snapshot,
        candidate: &Snapshot,
        subject: &Subject,
        digest: Digest,
        cancel: &Cancel,
    ) -> Result<Option<Rejection>, ToolError> {
        if let Some(known) = self.turned_away.lock().get(&digest) {
            return Ok(Some(known.clone()));
        }
        for (index, facts) in candidate.changed_since(base) {
            let rejection = match Faults::of(facts).beyond(&self.setup.faults[index]) {
                Some(fault) => Some(Rejection::Invalid(fault.to_string())),
                None => self.validate(index, &subject.modules[index], cancel)?,
            };
            if let Some(rejection) = rejection {
                self.turned_away.lock().insert(digest, rejection.clone());
                return Ok(Some(rejection));
            }
        }
        Ok(None)
    }

    fn validate(
        &self,
        index: usize,
        module: &[u8],
        cancel: &Cancel,
    ) -> Result<Option<Rejection>, ToolError> {
        let Some(validator) = self.setup.validity[index].validator() else {
            return Ok(None);
        };
        match validator.complaint(module, cancel) {
            Ok(complaint) => {
                Ok(complaint.map(|words| Rejection::Invalid(format!("spirv-val: {words}"))))
            }
            Err(ToolError::Crashed(_, how)) => Ok(Some(Rejection::ValidatorCrashed(how))),
            Err(error) => Err(error),
        }
    }

    /// Once `cancel` is set, the verdict means nothing.
    fn test(
        &self,
        subject: &Subject,
        digest: Digest,
        care: Care,
        cancel: &Cancel,
    ) -> Result<Verdict, Failure> {
        if cancel.is_set() {
            return Ok(Answer::Boring.into());
        }
        self.ledger.begin(digest)?;
        let reply = match self.ask(subject, care, cancel) {
            Ok(reply) if !cancel.is_set() => reply,
            unanswered => {
                self.ledger.end_unanswered(digest)?;
                return unanswered.map(|reply| reply.answer.into());
            }
        };
        self.ledger
            .answer(digest, reply.answer.clone(), Some(reply.ending))?;
        if self.is_wary() {
            self.wary_runs.fetch_sub(1, Ordering::Relaxed);
            self.ledger
                .confirm(Side::of(&reply.answer), self.ledger.now())?;
        }
        Ok(reply.answer.into())
    }
}

impl Search for Gates<'_> {
    type Trial = Trial;
    type Judgement = Judgement;

    fn step(&self, trial: &Trial, is_accepted: bool, stale: &Arc<AtomicBool>) -> Option<Trial> {
        trial.next(self.setup, is_accepted, &self.cancel.or_flag(stale))
    }

    fn judge(&self, trial: &Trial, stale: &Arc<AtomicBool>) -> Judgement {
        self.judgement(trial.base(), trial.candidate(), &self.cancel.or_flag(stale))
    }

    fn is_accepted(judgement: &Judgement) -> bool {
        matches!(judgement, Judgement::Reached(_, Verdict::Accepted))
    }

    fn chance(trial: &Trial) -> f64 {
        trial.chance()
    }
}
