//! Chooses the inputs on which the shader runs, and makes them a part of the case.
//!
//! For a wrong result, the settings that `settings` finds are tried until one shows it, and the run
//! is then made smaller.
//! If the user's test is `vulkan run` or `check`, the inputs are given. But any device may be lost,
//! or never finish, on a shader that is undefined or endless. So where that is the failure, the
//! interpreter guides the search as it does for a wrong result.

use anyhow::Result;

use super::Job;
use super::coverage::Coverage;
use super::journal::Standing;
use super::settings::settings_to_try;
use crate::case::{Case, Guide};
use crate::interpret::DEFAULT_SUBGROUP_SIZE;
use crate::ir::Module;
use crate::oracle::{Run, Showing, Tester};
use crate::plan::{Driver, Goal, RunSettings};
use crate::reduce::{Choice, Event, Ledger, Observer, StartError, Stop};
use crate::tasks;
use crate::tools::{Ending, Wrong};

struct Chooser<'a> {
    job: &'a Job<'a>,
    tester: &'a Tester<'a>,
    given: &'a RunSettings,
    module: &'a Module,
}

impl Job<'_> {
    /// A job that carries on from its journal takes the choice from there.
    pub(super) fn choose_inputs(
        &self,
        input: &mut Case,
        journal: Option<&Ledger>,
        observer: &mut Observer,
    ) -> Result<Option<Choice>, StartError> {
        let Some(chooser) = self.chooser() else {
            return Ok(None);
        };
        let own = journal.filter(|ledger| matches!(self.standing(ledger, input), Standing::Own));
        let choice = match own.and_then(Ledger::choice) {
            Some(choice) => choice,
            None if self.plan.criteria.condition.goal == Goal::WrongResult => {
                chooser.for_wrong_result(observer)?
            }
            None => chooser.for_other_failure()?,
        };
        if choice.is_guided {
            input.guide = Some(chooser.guide(&choice)?.into());
        }
        Ok(Some(choice))
    }

    /// Gives a stored wrong result the plan's inputs, on which it was found.
    pub(super) fn guide_stored(&self, result: &mut Case) -> Result<()> {
        if let Some(chooser) = self.chooser()
            && self.plan.criteria.condition.goal == Goal::WrongResult
        {
            result.guide = Some(chooser.guide(&guided(chooser.given, None))?.into());
        }
        Ok(())
    }

    fn chooser(&self) -> Option<Chooser<'_>> {
        if self.plan.criteria.condition.goal == Goal::Acceptance {
            return None;
        }
        Some(Chooser {
            job: self,
            tester: self.tester?,
            given: self.plan.run.as_ref()?,
            module: self.input.modules.first()?,
        })
    }
}

fn guided(run: &RunSettings, wrong: Option<&Wrong>) -> Choice {
    let first = wrong.and_then(|wrong| wrong.first.as_ref());
    Choice {
        run: run.clone(),
        wrong: first.map(|number| (number.output.clone(), number.offset)),
        is_guided: true,
    }
}

impl Chooser<'_> {
    fn driver(&self) -> Option<&Driver> {
        self.tester.runner.driver.as_ref()
    }

    fn guide(&self, choice: &Choice) -> Result<Guide> {
        let driver = self.driver();
        let subgroup_size = driver.map_or(DEFAULT_SUBGROUP_SIZE, |driver| driver.subgroup_size);
        Ok(Guide {
            settings: choice.run.clone(),
            inputs: tasks::read_inputs(&choice.run)?,
            options: choice.run.interpreter_options(subgroup_size),
            wrong: choice.wrong.clone(),
        })
    }

    /// Whether the interpreter finds the input defined, and follows it to its end.
    fn is_complete(&self, choice: &Choice) -> Result<bool> {
        let run = self.guide(choice)?.run(self.module, None);
        Ok(run.is_ok_and(|run| run.is_complete))
    }

    /// Tests the input on these inputs.
    fn try_on(&self, run: &RunSettings) -> Result<Showing, StartError> {
        let cancel = &self.job.cancel;
        let mut subject = self.job.input.subject();
        subject.run = Some(run.clone());
        let showing = self.tester.demonstrate(&subject, 1, cancel)?;
        if cancel.is_set() {
            return Err(StartError::Stopped(Stop::on(cancel)));
        }
        Ok(showing)
    }

    fn wrong_on(&self, settings: &RunSettings) -> Result<Option<Choice>, StartError> {
        let Showing { run, has_failure } = self.try_on(settings)?;
        Ok(match &run.ending {
            Ending::Wrong(wrong) if has_failure => Some(guided(settings, Some(wrong))),
            _ => None,
        })
    }

    fn for_other_failure(&self) -> Result<Choice, StartError> {
        use Ending::{DeviceLost, TimedOut, Unfinished, Wrong};
        let ending = &self.try_on(self.given)?.run.ending;
        let mut choice = guided(self.given, None);
        choice.is_guided = matches!(ending, DeviceLost | Unfinished | TimedOut(_) | Wrong(_))
            && self.guide(&choice)?.run(self.module, None).is_ok();
        Ok(choice)
    }

    fn for_wrong_result(&self, observer: &mut Observer) -> Result<Choice, StartError> {
        let given = self.given;
        // A triage has found its failure on the plan's inputs, and its reports must show it there.
        if self.tester.given_signature.is_some() {
            return Ok(self.wrong_on(given)?.unwrap_or_else(|| guided(given, None)));
        }
        // If the module cannot be run at all, the test says why.
        if let Ok((shader, resources)) = self.guide(&guided(given, None))?.prepare(self.module) {
            tasks::check_used(given, &resources).map_err(StartError::refused)?;
            if let Err(error) = tasks::check_specialized(given, &shader) {
                observer(Event::Warning(&error.to_string()))?;
            }
        }
        // The given settings often show it, and then no others need be looked for.
        let mut attempts = Vec::new();
        if let Some(choice) = self.attempt(given, &mut attempts)? {
            return self.narrow(choice, observer);
        }
        for settings in settings_to_try(self.module, given, self.driver()) {
            if settings != *given
                && let Some(choice) = self.attempt(&settings, &mut attempts)?
            {
                let options = settings.options_beyond(given);
                observer(Event::Note(&format!(
                    "the wrong result shows with {options}"
                )))?;
                return self.narrow(choice, observer);
            }
        }
        Err(StartError::Refused(self.why_nothing_is_wrong(&attempts)))
    }

    /// Looks for the wrong result on these settings. If it is not there, the run joins `attempts`.
    fn attempt(
        &self,
        settings: &RunSettings,
        attempts: &mut Vec<(RunSettings, Run)>,
    ) -> Result<Option<Choice>, StartError> {
        let Showing { run, has_failure } = self.try_on(settings)?;
        match &run.ending {
            Ending::Wrong(wrong) if has_failure => return Ok(Some(guided(settings, Some(wrong)))),
            Ending::DeviceLost if has_failure => return Ok(Some(guided(settings, None))),
            ending if tasks::is_routine(ending) => attempts.push((settings.clone(), run)),
            _ => return Err(StartError::Refused(self.not_judged(settings, &run))),
        }
        Ok(None)
    }

    fn not_judged(&self, settings: &RunSettings, run: &Run) -> String {
        let mut options = settings.options_beyond(self.given);
        if !options.is_empty() {
            options = format!("with {options}, ");
        }
        let cause = match run.ending.tools_fault() {
            Some(fault) => format!("{fault}. {}", run.last_words()),
            None => format!("the test {}", run.account()),
        };
        format!("no result could be judged: {options}{cause}")
    }

    /// The first attempt is on the given settings.
    fn why_nothing_is_wrong(&self, attempts: &[(RunSettings, Run)]) -> String {
        let runs = || attempts.iter().map(|attempt| &attempt.1);
        if let Some(run) = runs().find(|run| matches!(run.ending, Ending::Wrong(_))) {
            return format!(
                "the input shows a wrong result, but not one that --match finds. {}",
                run.last_words()
            );
        }
        let first = &attempts[0].1;
        let Some(passed) = runs().find(|run| run.ending.is_success()) else {
            return match &first.ending {
                Ending::Undefined(how) => format!(
                    "the input itself is undefined, so no result is wrong. That may be the bug; if the made-up \
                     inputs are the cause, give real ones with --input.\n{how}"
                ),
                _ => self.not_judged(self.given, first),
            };
        };
        let (mut judged, mut compared) = (Vec::new(), 0);
        for (settings, run) in attempts {
            if let Ending::Right(numbers) = run.ending {
                judged.push(settings.clone());
                compared += numbers;
            }
        }
        let mut text = format!(
            "the input shows no wrong result, on {} {} of inputs (numbers compared: {compared}); --seed, --set, --spec and --input give others. {}",
            judged.len(),
            if judged.len() == 1 { "set" } else { "sets" },
            passed.last_words().trim_end()
        );
        if let Some(coverage) = Coverage::of(self.module, &judged, self.driver()) {
            text += &format!("\n{coverage}");
        }
        if let Ending::Undefined(how) = &first.ending {
            text += &format!("\non the first inputs that were tried, {how}");
        }
        text
    }

    /// Fewer workgroups are quicker. A smaller image may leave out the pixels that the interpreter
    /// cannot follow, in which a candidate could be undefined unnoticed.
    fn narrow(&self, mut choice: Choice, observer: &mut Observer) -> Result<Choice, StartError> {
        if choice.run.groups.is_some() {
            let mut run = choice.run.clone();
            run.groups = None;
            choice = self.wrong_on(&run)?.unwrap_or(choice);
        }
        if self.is_complete(&choice)? {
            return Ok(choice);
        }
        for size in (1..self.guide(&choice)?.inputs.size.min(9)).rev() {
            let mut run = choice.run.clone();
            run.size = Some(size);
            if let Some(smaller) = self.wrong_on(&run)?
                && self.is_complete(&smaller)?
            {
                observer(Event::Note(&format!("running with --size {size}")))?;
                return Ok(smaller);
            }
        }
        observer(Event::Warning(
            "a branch or an address in the input hangs on an unspecified value. Until that is cut \
             away, what follows it in a candidate is not known to be defined",
        ))?;
        Ok(choice)
    }
}
