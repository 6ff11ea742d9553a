//! Asks about single variants of a result once the search is over, through the search's own gates
//! and with its ledger. Each group of questions is followed by a check on the test, so that an
//! outage is never taken for a finding.

use super::checks::{ATTEMPTS, FLAKY_TRIES, TRIES};
use super::gates::{Gates, Judgement, Verdict};
use super::{Failure, Ledger, Rejection, Search, Searched, Setup, Side, StartError};
use crate::analysis::{Facts, Rules};
use crate::case::Case;
use crate::ir::Module;
use crate::oracle::{Answer, Care, Judge, Reply};
use crate::plan::Edits;
use crate::readable::{Readable, make_readable};
use crate::tools::{Cancel, Validity};

pub struct Prober<'a> {
    setup: Setup,
    judge: &'a dyn Judge,
    ledger: &'a Ledger,
    searched: &'a Searched,
    /// Ends the checks.
    overtime: &'a Cancel,
}

impl<'a> Prober<'a> {
    /// What [`Self::tries`] is for a flaky test.
    pub const FLAKY_TRIES: usize = FLAKY_TRIES;

    /// Variants are held to what the result passes. Any of their functions may differ.
    pub fn new(
        search: &Search<'a>,
        searched: &'a Searched,
        overtime: &'a Cancel,
    ) -> Result<Self, StartError> {
        let edits = Edits {
            target_function: None,
            ..search.plan.edits.clone()
        };
        Ok(Self {
            setup: Setup::new(&searched.best, &edits, overtime)?,
            judge: search.judge,
            ledger: search.ledger,
            searched,
            overtime,
        })
    }

    /// How often in a row the test must reject the result to count as broken.
    pub fn tries(&self) -> usize {
        if self.searched.is_flaky {
            FLAKY_TRIES
        } else {
            TRIES
        }
    }

    /// Of each module of the result.
    pub fn validity(&self) -> &[Validity] {
        &self.setup.validity
    }

    /// One of the case's modules, under the rules of the reduction.
    pub fn facts(&self, case: &Case, index: usize) -> Facts {
        let snapshot = self.setup.constraints.snapshot(case.clone());
        let rules = snapshot
            .facts()
            .nth(index)
            .expect("the case has that module")
            .rules;
        Facts::new(case.modules[index].clone(), rules)
    }

    /// Whether the variant keeps all that the options promise, such as `--keep-interface`.
    pub fn allows(&self, base: &Case, variant: &Case) -> bool {
        let constraints = &self.setup.constraints;
        let [base, variant] = [base, variant].map(|case| constraints.snapshot(case.clone()));
        constraints.allow_change(&base, &variant)
    }

    /// The test's answer; none if the variant is invalid, or once `cancel` is set.
    pub fn answer(
        &self,
        base: &Case,
        variant: &Case,
        cancel: &Cancel,
    ) -> Result<Option<Answer>, Failure> {
        let [base, variant] =
            [base, variant].map(|case| self.setup.constraints.snapshot(case.clone()));
        Ok(
            match self.gates(cancel).judgement(&base, &variant, cancel) {
                Judgement::Reached(_, Verdict::Accepted) => Some(Answer::Interesting),
                Judgement::Reached(_, Verdict::Rejected(Rejection::Answered(answer))) => {
                    Some(answer)
                }
                Judgement::Reached(..) | Judgement::Cancelled => None,
                Judgement::Failed(failure) => return Err(failure),
            },
        )
    }

    /// Puts some questions, and then checks on the test. After an outage their answers are
    /// forgotten, and they are put again if the device can be reset. The flag is false if the test
    /// is only flaky, so that its rejections prove nothing.
    pub fn guarded<T>(
        &self,
        questions: impl Fn() -> Result<T, Failure>,
    ) -> Result<(T, bool), Failure> {
        let mut attempts = 0;
        loop {
            let start = self.ledger.now();
            let checked = questions().and_then(|value| Ok((value, self.check_since(start)?)));
            let Err(Failure::TestBroken(_)) = checked else {
                return checked;
            };
            self.ledger.forget_since(start)?;
            attempts += 1;
            if attempts == ATTEMPTS || !self.judge.reset()? {
                return checked;
            }
        }
    }

    /// The readable form of one of the case's modules, with the names that `names_from` has. That
    /// must be the module of which it was made by edits.
    pub fn readable(
        &self,
        case: &Case,
        index: usize,
        names_from: Option<&Module>,
        cancel: &Cancel,
    ) -> Result<Readable, Failure> {
        let original = names_from.map(|module| Facts::new(module.clone(), Rules::VULKAN));
        let (mut readable, are_rejections_sound) = self.guarded(|| {
            let mut still_fails = |base: &Facts, candidate: &Facts| {
                let [base, candidate] =
                    [base, candidate].map(|facts| case.with_module(index, facts.module()));
                if !self.allows(&base, &candidate) {
                    return Ok(None);
                }
                let answer = self.answer(&base, &candidate, cancel)?;
                Ok(answer.map(|answer| answer.is_interesting()))
            };
            Ok(make_readable(
                &self.facts(case, index),
                original.as_ref(),
                &mut still_fails,
            )?)
        })?;
        for undefined in &mut readable.undefined {
            undefined.is_needed &= are_rejections_sound;
        }
        Ok(readable)
    }

    /// Fails unless the test still rejects what it did, and accepts the result. Returns whether it
    /// did the latter at once. Only the answers since `start` give cause to ask.
    fn check_since(&self, start: usize) -> Result<bool, Failure> {
        if let Some(rejected) = &self.searched.rejected
            && self.ledger.has_unconfirmed(Side::Acceptances)
        {
            let cause = |_| "it now finds a module interesting that it rejected before".into();
            self.confirm(Side::Acceptances, rejected, cause)?;
        }
        if !self.ledger.has_rejected_since(start) {
            return Ok(true);
        }
        self.confirm(Side::Rejections, &self.searched.best, |reply| {
            format!(
                "the result is no longer interesting: the test {}. {}",
                reply.ending, reply.last_words
            )
        })
    }

    /// Asks about a case whose answer is known to be of the other side, until the test gives that.
    fn confirm(
        &self,
        side: Side,
        case: &Case,
        cause: impl Fn(Reply) -> String,
    ) -> Result<bool, Failure> {
        let mut tries = 0;
        loop {
            let start = self.ledger.now();
            let reply =
                self.gates(self.overtime)
                    .ask(&case.subject(), Care::Fresh, self.overtime)?;
            tries += 1;
            if self.overtime.is_set() {
                return Ok(false);
            }
            if Side::of(&reply.answer) != side {
                self.ledger.confirm(side, start)?;
                return Ok(tries == 1);
            }
            if tries == self.tries() {
                return Err(Failure::TestBroken(cause(reply)));
            }
        }
    }

    fn gates<'g>(&'g self, cancel: &'g Cancel) -> Gates<'g> {
        let mut gates = Gates::new(&self.setup, self.judge, self.ledger, cancel);
        gates.care = Care::Fresh;
        // The last run may have shown the bug, and left the device failing on anything.
        if self.judge.can_reset() {
            gates.be_wary(1);
        }
        gates
    }
}
