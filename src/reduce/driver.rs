//! Runs the search, keeps its accounts, and stops it when the test needs looking into.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Instant;

use super::checks::{Checker, Sequel};
use super::control::{Control, Pending};
use super::cursor::Order;
use super::doubts::Doubt;
use super::gates::{Gates, Judgement, Verdict};
use super::history::Accounts;
use super::schedule::Trial;
use super::{Event, Failure, PassStats, Rejection, Stop};
use crate::analysis::{Facts, Rules};
use crate::case::{Case, Feature, Measure, Snapshot};
use crate::ir::{Module, Set};
use crate::oracle::Answer;
use crate::passes::Work;
use crate::plan::Plan;
use crate::search::speculate;
use crate::tools::Digest;

/// A turn lasts at least so many runs of the test, or it would end before its first gain.
const LEAST_RUNS: usize = 20;

/// After so many runs, the judge is asked again whether it has something to warn of.
const RUNS_BETWEEN_WARNINGS: usize = 64;

pub(super) struct Driver<'a, 'b> {
    pub gates: &'a Gates<'a>,
    pub plan: &'a Plan,
    pub turn_end: Option<Instant>,
    pub input: Arc<Snapshot>,
    pub hints: Arc<Set<Feature>>,
    pub accounts: Accounts<'a, 'b>,
    pub checker: Checker<'a>,
    pub tally: Tally,
    /// While it is being tested.
    pub control: Option<Pending>,
}

/// The figures of the search.
#[derive(Default)]
pub(super) struct Tally {
    /// These start afresh whenever the search does, so that they end as if it never had.
    pub passes: Vec<PassStats>,
    counted: Set<Digest>,
    smallest: Measure,
    /// These cover the whole job.
    told: Set<Digest>,
    fresh_answers: usize,
    has_warned_of_validator: bool,
}

impl Tally {
    /// Counts an accepted step of this pass. `is_new` is 1 if it has not been counted before.
    fn keep(&mut self, pass: usize, measure: Measure, is_new: usize) {
        let stats = &mut self.passes[pass];
        if measure < self.smallest {
            stats.kept += 1;
            // To run one workgroup alone may cost some.
            stats.bytes_removed += self.smallest.bytes.saturating_sub(measure.bytes);
            self.smallest = measure;
        } else {
            // A step in a transaction.
            stats.kept += is_new;
        }
    }
}

/// Why the search has stopped.
enum Pause {
    Ended(Stop),
    /// A check has borne a doubt out.
    Alarm(Doubt),
}

impl Driver<'_, '_> {
    pub fn run(&mut self) -> Result<Stop, Failure> {
        loop {
            let mut stop = Stop::Finished;
            let pause = self.search()?;
            self.take_in_control()?;
            let sequel = match pause {
                Pause::Ended(Stop::Interrupted) => return Ok(Stop::Interrupted),
                Pause::Ended(reason) => {
                    stop = reason;
                    self.checker.check_result(reason, &mut self.accounts)?
                }
                Pause::Alarm(doubt) => self.checker.look_into(doubt, &mut self.accounts)?,
            };
            match sequel {
                Sequel::SearchAgain => {}
                Sequel::End => return Ok(stop),
                Sequel::Cancelled => return Ok(Stop::on(self.gates.cancel)),
            }
        }
    }

    pub fn jobs(&self) -> usize {
        if self.gates.judge.is_serial() || self.gates.is_wary() || self.checker.has_fallen_back {
            return 1;
        }
        self.plan.limits.job_count()
    }

    /// Waits for the control's result, if that is pending.
    pub fn take_in_control(&mut self) -> Result<(), Failure> {
        let Some(Ok(control)) = self.control.take().map(|pending| pending.recv()) else {
            return Ok(());
        };
        match control? {
            Control::Rejected(case) => self.checker.note_rejected(&case),
            Control::NeedsReset => {
                self.gates.be_wary(usize::MAX);
                self.accounts.warn(
                    "the bug leaves the device failing on any shader, so it is reset before every \
                     run. With --health, it would be reset only when it needs to be",
                )?;
            }
            Control::None => {}
        }
        self.pass_on_warnings()
    }

    pub fn pass_on_warnings(&mut self) -> Result<(), Failure> {
        for warning in self.gates.judge.take_warnings() {
            self.accounts.warn(&warning)?;
        }
        for (pass, reason) in self.gates.setup.constraints.take_refusals() {
            let reason = &reason;
            self.accounts.tell(Event::Refused { pass, reason })?;
        }
        Ok(())
    }

    /// Searches from the input. As far as the answers are known, that costs no run.
    fn search(&mut self) -> Result<Pause, Failure> {
        let stats = |name| PassStats {
            name,
            ..PassStats::default()
        };
        self.tally.passes = self
            .gates
            .setup
            .passes
            .iter()
            .map(|pass| stats(pass.name))
            .collect();
        self.tally.counted.clear();
        self.tally.smallest = self.input.measure;
        if let Some(stop) = self.limit_reached() {
            return Ok(Pause::Ended(stop));
        }
        match self.search_in(Order::Forward)? {
            // Its gains count only where they beat the first search's result.
            Pause::Ended(Stop::Finished) if self.plan.edits.thorough => {
                self.search_in(Order::Reverse)
            }
            pause => Ok(pause),
        }
    }

    fn search_in(&mut self, order: Order) -> Result<Pause, Failure> {
        let gates = self.gates;
        let first = Trial::first(self.input.clone(), self.hints.clone(), order);
        let jobs = self.jobs();
        let consume = |trial: &Trial, judgement| match self.consume(trial, judgement) {
            Ok(flow) => flow.map_break(Ok),
            Err(failure) => Break(Err(failure)),
        };
        match speculate(gates, first, jobs, consume) {
            Ok(Break(pause)) => pause,
            Ok(Continue(())) => Ok(Pause::Ended(Stop::Finished)),
            Err(error) => Err(Failure::Other(error.into())),
        }
    }

    /// Takes in the next judgement of the serial order.
    fn consume(
        &mut self,
        trial: &Trial,
        judgement: Judgement,
    ) -> Result<ControlFlow<Pause>, Failure> {
        self.take_in_control()?;
        let (digest, verdict) = match judgement {
            Judgement::Reached(digest, verdict) => (digest, verdict),
            Judgement::Cancelled => return Ok(Break(Pause::Ended(Stop::on(self.gates.cancel)))),
            Judgement::Failed(failure) => return Err(failure),
        };
        let pass = match verdict {
            Verdict::Rejected(Rejection::Invalid(_)) => self.gates.invalid_pass(trial),
            _ => trial.pass(),
        };
        self.count(trial, pass, digest, &verdict);
        let answer = match verdict {
            Verdict::Accepted => {
                self.accept(trial, digest)?;
                Some(Answer::Interesting)
            }
            Verdict::Rejected(reason) => {
                self.reject(trial, pass, digest, &reason)?;
                match reason {
                    Rejection::Answered(answer) => Some(answer),
                    _ => None,
                }
            }
        };
        if let Some(answer) = answer {
            let ending = self.gates.ledger.take_ending(digest);
            if ending.is_some() {
                self.tally.fresh_answers += 1;
                if self
                    .tally
                    .fresh_answers
                    .is_multiple_of(RUNS_BETWEEN_WARNINGS)
                {
                    self.pass_on_warnings()?;
                }
            }
            let history = &self.accounts.history;
            if let Some(doubt) =
                self.checker
                    .observe(trial.candidate(), &answer, ending, history)?
            {
                return Ok(Break(Pause::Alarm(doubt)));
            }
        }
        Ok(match self.limit_reached() {
            Some(stop) => Break(Pause::Ended(stop)),
            None => Continue(()),
        })
    }

    fn limit_reached(&self) -> Option<Stop> {
        let is_turn_over = self.turn_end.is_some_and(|end| Instant::now() >= end);
        if self
            .plan
            .limits
            .step_limit
            .is_some_and(|limit| self.tally.counted.len() >= limit)
        {
            Some(Stop::StepLimit)
        } else if is_turn_over && self.tally.fresh_answers >= LEAST_RUNS {
            Some(Stop::TimeLimit)
        } else {
            None
        }
    }

    /// An accepted candidate counts for the pass of each of its steps, and another for `pass`.
    fn count(&mut self, trial: &Trial, pass: usize, digest: Digest, verdict: &Verdict) {
        let is_new = usize::from(self.tally.counted.insert(digest));
        let Verdict::Rejected(reason) = verdict else {
            for steps in trial.steps().chunk_by(|one, next| one.pass == next.pass) {
                let last = &steps[steps.len() - 1];
                self.tally.passes[last.pass].tried += is_new;
                self.tally.keep(last.pass, last.measure, is_new);
            }
            return;
        };
        self.tally.passes[pass].tried += is_new;
        if let Rejection::Invalid(_) = reason {
            self.tally.passes[pass].invalid += is_new;
        }
    }

    fn accept(&mut self, trial: &Trial, digest: Digest) -> Result<(), Failure> {
        let measure = trial.candidate().measure;
        if measure >= self.accounts.history.best().measure {
            return Ok(());
        }
        let case = trial.candidate().case();
        self.accounts.history.push(case.clone(), measure, digest);
        self.gates.ledger.note_best(case.contents().digest())?;
        let pass = self.tally.passes[trial.pass()].name;
        self.accounts.tell(Event::Gain { pass, case: &case })
    }

    fn reject(
        &mut self,
        trial: &Trial,
        pass: usize,
        digest: Digest,
        reason: &Rejection,
    ) -> Result<(), Failure> {
        if !self.tally.told.insert(digest) {
            return Ok(());
        }
        let pass = self.tally.passes[pass].name;
        let case = trial.candidate().case();
        // A command that has lost an argument mostly fails for want of it, which is no new bug.
        let has_cut_command = trial
            .steps()
            .iter()
            .any(|step| matches!(self.gates.setup.passes[step.pass].work, Work::Arguments));
        let reason = match reason {
            Rejection::Answered(Answer::Other(_)) if has_cut_command => {
                &Rejection::Answered(Answer::Boring)
            }
            Rejection::Answered(Answer::Other(_))
                if self.plan.edits.scrub && has_secrets(&case) =>
            {
                &Rejection::Answered(Answer::Boring)
            }
            reason => reason,
        };
        self.accounts.tell(Event::Rejected {
            pass,
            edits: trial.steps().iter().map(|step| step.edits.len()).sum(),
            case: &case,
            reason,
        })?;
        match reason {
            Rejection::Invalid(complaint) if self.plan.limits.fail_on_invalid => Err(Failure::InvalidCandidate {
                pass,
                complaint: complaint.clone(),
                case: Box::new(case),
            }),
            Rejection::ValidatorCrashed(how) if !self.tally.has_warned_of_validator => {
                self.tally.has_warned_of_validator = true;
                self.accounts.warn(&format!(
                    "the validator crashed or hung on a candidate, and any such is skipped: spirv-val {how}"
                ))
            }
            Rejection::SetAside => self.accounts.warn(&format!(
                "spvmin died twice while the test ran on one candidate of {} bytes, so that is set aside",
                case.size()
            )),
            _ => Ok(()),
        }
    }
}

/// Whether some string had to stay. Another failure may not need it, and nobody is told to read it
/// there, so a candidate with one is not passed on as a finding.
fn has_secrets(case: &Case) -> bool {
    let has_some = |module: &Module| {
        Facts::new(module.clone(), Rules::VULKAN)
            .secrets()
            .next()
            .is_some()
    };
    let has_name = case
        .pipelines
        .iter()
        .any(|pipelines| !pipelines.names().is_empty());
    has_name || case.modules.iter().any(has_some)
}
