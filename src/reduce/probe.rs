//! Asks about single variants of a result once the search is over, through the search's own gates.

use super::gates::{Gates, Judgement, Verdict};
use super::ledger::Ledger;
use super::setup::Setup;
use super::{Failure, Options, Rejection, StartError};
use crate::analysis::{Facts, Rules};
use crate::case::Case;
use crate::ir::Module;
use crate::oracle::{Answer, Cancel, Judge, Validity};
use crate::readable::{Readable, make_readable};

pub struct Prober<'a> {
    setup: Setup,
    judge: &'a dyn Judge,
    ledger: Ledger,
}

impl<'a> Prober<'a> {
    /// Variants are held to what `result` passes. Any of their functions may differ.
    pub fn new(
        result: &Case,
        options: &Options,
        judge: &'a dyn Judge,
        cancel: &Cancel,
    ) -> Result<Self, StartError> {
        let options = Options {
            target_function: None,
            ..options.clone()
        };
        Ok(Self {
            setup: Setup::new(result, &options, cancel)?,
            judge,
            ledger: Ledger::in_memory(),
        })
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
        // The last run may have shown the bug, and left the device failing on anything.
        self.judge.reset()?;
        let gates = Gates::new(&self.setup, self.judge, &self.ledger, cancel);
        let [base, variant] =
            [base, variant].map(|case| self.setup.constraints.snapshot(case.clone()));
        Ok(match gates.judgement(&base, &variant, cancel) {
            Judgement::Reached(_, Verdict::Accepted) => Some(Answer::Interesting),
            Judgement::Reached(_, Verdict::Rejected(Rejection::Answered(answer))) => Some(answer),
            Judgement::Reached(..) | Judgement::Cancelled => None,
            Judgement::Failed(failure) => return Err(failure),
        })
    }

    /// The readable form of one of the case's modules, with the names that `names_from` has. That
    /// must be the module of which it was made by edits.
    pub fn readable(
        &self,
        case: &Case,
        index: usize,
        names_from: Option<&Module>,
        cancel: &Cancel,
    ) -> anyhow::Result<Readable> {
        let original = names_from.map(|module| Facts::new(module.clone(), Rules::VULKAN));
        let mut still_fails = |base: &Facts, candidate: &Facts| {
            let [base, candidate] =
                [base, candidate].map(|facts| case.with_module(index, facts.module()));
            if !self.allows(&base, &candidate) {
                return Ok(None);
            }
            Ok(self
                .answer(&base, &candidate, cancel)?
                .map(|answer| answer.is_interesting()))
        };
        let mut readable = make_readable(
            &self.facts(case, index),
            original.as_ref(),
            &mut still_fails,
        )?;
        let has_finding = readable
            .undefined
            .iter()
            .any(|undefined| undefined.is_needed);
        if has_finding
            && !self.is_still_interesting(&case.with_module(index, &readable.module), cancel)?
        {
            for undefined in &mut readable.undefined {
                undefined.is_needed = false;
            }
        }
        Ok(readable)
    }

    /// Whether a case that was interesting still is. If not, the test is down or flaky, and its
    /// last rejections prove nothing.
    pub fn is_still_interesting(&self, case: &Case, cancel: &Cancel) -> Result<bool, Failure> {
        self.ledger.forget(vec![case.subject().digest()])?;
        Ok(self.answer(case, case, cancel)? == Some(Answer::Interesting))
    }
}
