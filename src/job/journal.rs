//! Decides whether a journal is this job's, so that the job can carry on from it.

use anyhow::{Result, bail};

use super::Job;
use crate::case::Case;
use crate::oracle::{Care, Signature, signature};
use crate::plan::Key;
use crate::reduce::{Event, Ledger, Observer, Owner, Resumption, Side};

/// How a journal stands to a job.
pub(super) enum Standing {
    Own,
    /// It is of version 1 and of one of spvmin's own tests, so its key cannot be checked.
    Unproven,
    /// The job is the same, but this has changed.
    Outdated(String),
    Foreign,
}

impl Job<'_> {
    /// An unfinished reduction in place has replaced its own input. Whether the journal shows that
    /// this job has made `current` of `input`.
    pub fn has_made(&self, current: &Case, input: &Case) -> bool {
        let Ok(Some(ledger)) = self.existing_journal() else {
            return false;
        };
        matches!(
            self.standing(&ledger, input),
            Standing::Own | Standing::Unproven
        ) && ledger.has_had_as_best(current.contents().digest())
    }

    /// None is made before the input is known to be interesting.
    pub(super) fn existing_journal(&self) -> Result<Option<Ledger>> {
        let path = self.journal.as_ref().filter(|path| path.exists());
        path.map(|path| Ledger::open(path, self.restart))
            .transpose()
    }

    pub(super) fn standing(&self, ledger: &Ledger, input: &Case) -> Standing {
        match ledger.owner() {
            Some((Owner::Job(earlier), _)) => {
                let key = self.key(input);
                match key.change_since(&earlier) {
                    _ if !key.has_settings_of(&earlier) => Standing::Foreign,
                    Some(name) => Standing::Outdated(name.into()),
                    None => Standing::Own,
                }
            }
            Some((Owner::FirstFormat(earlier), _)) => match self.first_format_key(input) {
                Some(key) if key == earlier => Standing::Own,
                Some(_) => Standing::Foreign,
                None => Standing::Unproven,
            },
            None => Standing::Foreign,
        }
    }

    /// Carries on from the existing journal if it is this job's, and else starts one. `tested` is
    /// the input as the test gets it, and `signature` what that has given.
    pub(super) fn open_journal(
        &self,
        existing: Option<Ledger>,
        tested: &Case,
        signature: Option<Signature>,
        observer: &mut Observer,
    ) -> Result<(Ledger, Resumption)> {
        let (ledger, mut resumption) = match (existing, &self.journal) {
            (Some(ledger), _) => (ledger, Resumption::Discarded),
            (None, Some(path)) => (Ledger::open(path, true)?, Resumption::NoJournal),
            (None, None) => (Ledger::in_memory(), Resumption::NoJournal),
        };
        let earlier_signature = ledger.owner().and_then(|(_, signature)| signature);
        let is_same_failure = match (&signature, &earlier_signature) {
            (Some(now), Some(earlier)) => signature::was_called(now, earlier),
            (now, earlier) => now == earlier,
        };
        let is_own = match self.standing(&ledger, &self.input) {
            Standing::Own if !is_same_failure => bail!(
                "the input now fails with `{}`, but with `{}` when {} was written. If the device \
                 is down, restore it; to reduce this failure instead, give --restart",
                signature.unwrap_or_default(),
                earlier_signature.unwrap_or_default(),
                self.journal.clone().unwrap_or_default().display()
            ),
            Standing::Own => true,
            Standing::Unproven => is_same_failure && self.output_passes(tested)?,
            Standing::Outdated(name) => {
                observer(Event::Note(&format!(
                    "{name} has changed since the journal was written"
                )))?;
                false
            }
            Standing::Foreign => false,
        };
        if is_own {
            ledger.carry_on(self.key(&self.input), signature)?;
            // Assembly is read back with another header, and the test may have written the file.
            let output = self.earlier_output.as_ref();
            let is_known = output.is_none_or(|output| ledger.has_had_as_best(output.digest()));
            resumption = match is_known || self.output_passes(tested)? {
                true => Resumption::Resumed(ledger.answer_count()),
                false => Resumption::ResumedWithoutOutput(ledger.answer_count()),
            };
        } else {
            ledger.start_afresh(self.key(&self.input), signature)?;
        }
        for (digest, answer) in &self.known_answers {
            ledger.answer(*digest, answer.clone(), None)?;
        }
        if !self.known_answers.is_empty() {
            ledger.confirm(Side::Rejections, ledger.now())?;
        }
        Ok((ledger, resumption))
    }

    /// True also if there is no earlier output.
    fn output_passes(&self, tested: &Case) -> Result<bool> {
        let Some(output) = self.earlier_output.clone() else {
            return Ok(true);
        };
        let subject = tested.holding(output).subject();
        let reply = self.judge.ask(&subject, Care::Patient, &self.cancel)?;
        Ok(reply.answer.is_interesting() || self.cancel.is_set())
    }

    fn key(&self, input: &Case) -> Key {
        let signature = self
            .tester
            .and_then(|tester| tester.given_signature.as_ref());
        self.judge
            .key()
            .for_job(self.plan, input.subject().digest(), signature)
    }
}
