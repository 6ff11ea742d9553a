//! One search, from a case that is interesting to the smallest that can be trusted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use spirv::Op;

use super::checks::Checker;
use super::control::Control;
use super::driver::{Driver, Tally};
use super::gates::Gates;
use super::history::{Accounts, History};
use super::{Failure, Ledger, Observer, PassStats, Setup, Stop};
use crate::analysis::{Facts, Rules};
use crate::case::{Case, Clues};
use crate::ir::Inst;
use crate::oracle::{Care, Judge};
use crate::plan::{Goal, Plan};
use crate::tools::Cancel;

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub plan: &'a Plan,
    pub judge: &'a dyn Judge,
    pub ledger: &'a Ledger,
    pub clues: &'a Clues,
    pub cancel: &'a Cancel,
    /// A soft time limit, for jobs that take turns: it waits for a few runs, and kills none.
    pub turn_end: Option<Instant>,
    /// How long the final check may go on once the time is up.
    pub grace: Duration,
}

pub struct Searched {
    /// The smallest case that can be trusted, however the search has ended.
    pub best: Case,
    pub ending: Result<Stop, Failure>,
    pub passes: Vec<PassStats>,
    /// How many tests ran at once in the end.
    pub jobs: usize,
    /// Whether the test has given two answers about one case.
    pub is_flaky: bool,
    /// Whether it has had to give up gains.
    pub has_gone_back: bool,
    /// A case that the test rejects, by which it can be checked later.
    pub rejected: Option<Case>,
}

impl Searched {
    pub fn is_finished(&self) -> bool {
        matches!(self.ending, Ok(Stop::Finished))
    }

    /// How many candidates have been judged.
    pub fn tried(&self) -> usize {
        self.passes.iter().map(|pass| pass.tried).sum()
    }

    /// Before any search.
    pub fn at(case: Case, is_flaky: bool) -> Self {
        Self {
            best: case,
            ending: Ok(Stop::Finished),
            passes: Vec::new(),
            jobs: 1,
            is_flaky,
            has_gone_back: false,
            rejected: None,
        }
    }
}

impl Search<'_> {
    pub fn run(
        &self,
        setup: &Setup,
        input: Case,
        is_flaky: bool,
        observer: &mut Observer,
    ) -> Searched {
        let gates = Gates::new(setup, self.judge, self.ledger, self.cancel);
        let snapshot = Arc::new(setup.constraints.snapshot(input.clone()));
        let mut driver = Driver {
            gates: &gates,
            plan: self.plan,
            turn_end: self.turn_end,
            accounts: Accounts {
                history: History::new(input, snapshot.measure),
                observer,
            },
            hints: self.clues.hints(&snapshot).into(),
            input: snapshot,
            checker: Checker::new(&gates, self.plan.limits.job_count(), is_flaky, self.grace),
            tally: Tally::default(),
            control: None,
        };
        let ending = drive(&mut driver);
        Searched {
            best: driver.accounts.history.best().case.clone(),
            ending,
            jobs: driver.jobs(),
            is_flaky: driver.checker.is_flaky,
            has_gone_back: driver.accounts.history.has_gone_back,
            rejected: driver.checker.smallest_rejected().cloned(),
            passes: driver.tally.passes,
        }
    }

    /// Looks at the last search's result for signs that the test does not look for the bug, and
    /// returns a warning.
    pub fn doubt_result(
        &self,
        setup: &Setup,
        searched: &Searched,
    ) -> Result<Option<&'static str>, Failure> {
        let (condition, edits) = (&self.plan.criteria.condition, &self.plan.edits);
        let is_script = condition.goal == Goal::Acceptance || condition.status == Some(0);
        let modules = searched.best.used_modules();
        let modules =
            Vec::from_iter(modules.map(|module| Facts::new(module.clone(), Rules::VULKAN)));
        let passes = &searched.passes;
        if self.cancel.is_set() || searched.tried() == 0 {
            return Ok(None);
        }
        let has_code = modules.iter().any(|facts| facts.code().next().is_some());
        let has_rejected = passes
            .iter()
            .any(|pass| pass.kept + pass.invalid < pass.tried);
        if !(has_code && has_rejected) && self.accepts_empty_shader(setup, &searched.best)? {
            // In a triage the other inputs show whether the tool is broken.
            if !is_script && !condition.sorts {
                return Err(Failure::NeedsNoShader);
            }
            return Ok(Some(
                "the test accepts an empty shader, so it is probably wrong: it does not look for this bug",
            ));
        }
        let is_kill = |inst: &Inst| matches!(inst.op(), Op::Kill | Op::TerminateInvocation);
        let does_something = |facts: &Facts| {
            facts.code().any(|inst| facts.has_effect(inst)) || facts.insts().iter().any(is_kill)
        };
        let is_about_values = is_script && (edits.keep_defined || edits.keep_interface);
        Ok((is_about_values && !modules.iter().any(does_something)).then_some(
            "the result writes nothing. If the test compares outputs with a fixed reference, it accepts \
             any shader that has lost its work; have it compute the reference from each candidate, or \
             use --wrong-result",
        ))
    }

    fn accepts_empty_shader(&self, setup: &Setup, like: &Case) -> Result<bool, Failure> {
        let empty = like.subject().emptied();
        for (module, validity) in empty.lone_modules().iter().zip(&setup.validity) {
            if let Some(validator) = validity.validator()
                && !matches!(validator.complaint(module, self.cancel), Ok(None))
            {
                return Ok(false);
            }
        }
        let is_accepted = || -> Result<bool, Failure> {
            let reply = self.judge.ask(&empty, Care::Fresh, self.cancel)?;
            Ok(reply.answer.is_interesting() && !self.cancel.is_set())
        };
        // The last run may have shown the bug, and left the device failing on anything.
        Ok(is_accepted()? && (!self.judge.reset()? || is_accepted()?))
    }
}

fn drive(driver: &mut Driver) -> Result<Stop, Failure> {
    let gates = driver.gates;
    let stop = std::thread::scope(|scope| {
        if driver.plan.limits.step_limit != Some(0) {
            let input = driver.input.clone();
            let (sender, receiver) = std::sync::mpsc::channel();
            scope.spawn(move || _ = sender.send(Control::find(gates, &input)));
            driver.control = Some(receiver);
        }
        // The control may show that the device has to be reset before every run.
        if driver.jobs() == 1 || gates.judge.can_reset() {
            driver.take_in_control()?;
        }
        driver.run()
    })?;
    driver.pass_on_warnings()?;
    Ok(stop)
}
