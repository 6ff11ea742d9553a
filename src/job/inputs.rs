//! Chooses the inputs on which the shader runs, and makes them a part of the case.
//!
//! For a wrong result, the settings that `settings` finds are tried until one shows it, and the run
//! is then made smaller. A case with real data keeps that, and only the workgroups that are judged
//! are chosen.
//! If the user's test is `vulkan run` or `check`, the inputs are given. But any device may be lost,
//! or never finish, on a shader that is undefined or endless. So where that is the failure, the
//! interpreter guides the search as it does for a wrong result.

use anyhow::Result;

use super::Job;
use super::coverage::Coverage;
use super::journal::Standing;
use super::settings::settings_to_try;
use crate::case::{Case, Guide};
use crate::interpret;
use crate::ir::Module;
use crate::oracle::signature::Kind;
use crate::oracle::{Run, Showing, Tester};
use crate::plan::{Driver, Goal, RunSettings};
use crate::reduce::{Choice, Event, Ledger, Observer, StartError, Stop};
use crate::reflect::{Data, Stage};
use crate::tasks;
use crate::tools::{Ending, Wrong, WrongNumber};

struct Chooser<'a> {
    job: &'a Job<'a>,
    tester: &'a Tester<'a>,
    given: RunSettings,
    modules: &'a [Module],
}

impl Job<'_> {
    /// A job that carries on from its journal takes the choice from there.
    pub(super) fn choose_inputs(
        &self,
        input: &mut Case,
        journal: Option<&Ledger>,
        observer: &mut Observer,
    ) -> Result<Option<Choice>, StartError> {
        let Some(chooser) = self.chooser(&self.input) else {
            return Ok(None);
        };
        let own = journal.filter(|ledger| matches!(self.standing(ledger, input), Standing::Own));
        let choice = match own.and_then(Ledger::choice) {
            Some(choice) => choice,
            None if self.plan.criteria.condition.goal == Goal::WrongResult => {
                let choice = chooser.for_wrong_result(observer)?;
                chooser.with_data(choice)?
            }
            None => chooser.for_other_failure()?,
        };
        if choice.is_guided {
            input.guide = Some(chooser.guide(&choice)?.into());
        } else if input.own_run.is_some() {
            input.own_run = Some(choice.run.clone().into());
        }
        Ok(Some(choice))
    }

    /// Gives a stored wrong result the inputs on which it was found: its own, or else the plan's.
    pub(super) fn guide_stored(&self, result: &mut Case) -> Result<()> {
        if let Some(chooser) = self.chooser(&result.clone())
            && self.plan.criteria.condition.goal == Goal::WrongResult
        {
            result.guide = Some(chooser.guide(&guided(&chooser.given, None))?.into());
        }
        Ok(())
    }

    /// Whether the input shows the failure, on any inputs that a job would try.
    pub fn input_fails(&self) -> Result<bool, StartError> {
        let (Some(tester), goal) = (self.tester, self.plan.criteria.condition.goal) else {
            return Ok(true);
        };
        match self
            .chooser(&self.input)
            .filter(|_| goal == Goal::WrongResult)
        {
            Some(chooser) => match chooser.for_wrong_result(&mut |_| Ok(())) {
                Err(StartError::Refused(_)) => Ok(false),
                chosen => chosen.map(|_| true),
            },
            None => Ok(tester
                .demonstrate(&self.input.subject(), 1, &self.cancel)?
                .has_failure),
        }
    }

    /// A number that is wrong in the result. The input's may have moved, or have gone.
    pub fn wrong_number_in(&self, result: &Case) -> Result<Option<WrongNumber>> {
        let is_wanted = self.plan.criteria.condition.goal == Goal::WrongResult;
        let Some(tester) = self.tester.filter(|_| is_wanted && !self.cancel.is_set()) else {
            return Ok(None);
        };
        let showing = tester.demonstrate(&result.subject(), 1, &self.cancel)?;
        Ok(match &showing.run.ending {
            Ending::Wrong(wrong) => wrong.first.clone(),
            _ => None,
        })
    }

    fn chooser<'a>(&'a self, input: &'a Case) -> Option<Chooser<'a>> {
        if self.plan.criteria.condition.goal == Goal::Acceptance || input.modules.is_empty() {
            return None;
        }
        let given = input.own_run.as_deref().or(self.plan.run.as_ref())?;
        Some(Chooser {
            job: self,
            tester: self.tester?,
            given: given.for_replay(),
            modules: &input.modules,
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
        let subgroup_size = Driver::subgroup_size_or_default(driver);
        let inputs = tasks::read_inputs(&choice.run)?;
        let mut guide = Guide::new(choice.run.clone(), inputs, subgroup_size);
        guide.wrong = choice.wrong.clone();
        guide.is_data_private = self.job.plan.edits.scrub;
        if self.tester.given_signature.as_deref().map(Kind::of) == Some(Kind::Undefined) {
            guide.fault = match guide.run(self.modules, None) {
                Ok(run) => run.undefined,
                Err(interpret::Stop::Undefined(undefined)) => Some(*undefined),
                Err(interpret::Stop::NotSupported(_)) => None,
            };
        }
        Ok(guide)
    }

    /// Whether the interpreter finds the input defined, and follows it to its end.
    fn is_complete(&self, choice: &Choice) -> Result<bool> {
        let run = self.guide(choice)?.run(self.modules, None);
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
        let ending = &self.try_on(&self.given)?.run.ending;
        let mut choice = guided(&self.given, None);
        choice.is_guided = matches!(ending, DeviceLost | Unfinished | TimedOut(_) | Wrong(_))
            && self.guide(&choice)?.run(self.modules, None).is_ok();
        Ok(choice)
    }

    fn for_wrong_result(&self, observer: &mut Observer) -> Result<Choice, StartError> {
        let given = &self.given;
        // A triage has found its failure on the plan's inputs, and its reports must show it there.
        if self.tester.given_signature.is_some() {
            return Ok(self.wrong_on(given)?.unwrap_or_else(|| guided(given, None)));
        }
        if given.data.is_some() {
            return self.on_real_data(observer);
        }
        // If the module cannot be run at all, the test says why.
        if let Ok((shader, resources)) = self.guide(&guided(given, None))?.prepare(self.modules) {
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
        for settings in settings_to_try(self.modules, given, self.driver()) {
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

    /// A dispatch that is too long for the interpreter is judged by a sample of its workgroups.
    fn on_real_data(&self, observer: &mut Observer) -> Result<Choice, StartError> {
        let mut attempts = Vec::new();
        for settings in [self.given.clone()]
            .into_iter()
            .chain(self.given.smaller_samples())
        {
            attempts.clear();
            if let Some(choice) = self.attempt(&settings, &mut attempts)? {
                return self.narrow(choice, observer);
            }
            if !matches!(attempts[0].1.ending, Ending::NotTried(_)) {
                break;
            }
        }
        let (settings, run) = &attempts[0];
        Err(StartError::Refused(match &run.ending {
            Ending::Right(compared) => format!(
                "the input shows no wrong result (numbers compared: {compared}, in {} of {} workgroups)",
                settings.judged_workgroups(),
                settings.workgroup_count()
            ),
            Ending::Undefined(how) => {
                format!(
                    "the input itself is undefined, so no result is wrong. That may be the bug.\n{how}"
                )
            }
            _ => self.why_nothing_is_wrong(&attempts),
        }))
    }

    /// If the result is to be a script: the seeded inputs of a dispatch as data, which can be reduced.
    fn with_data(&self, choice: Choice) -> Result<Choice, StartError> {
        if !self.job.plan.edits.reduce_inputs || choice.run.data.is_some() {
            return Ok(choice);
        }
        let guide = self.guide(&choice)?;
        match guide.prepare(self.modules) {
            Ok((shader, resources)) if shader.stage == Stage::Compute => {
                let data = Data::of_resources(&shader, &resources, &guide.inputs)?;
                Ok(self.wrong_on(&choice.run.on_data(data))?.unwrap_or(choice))
            }
            _ => Ok(choice),
        }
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
        let mut options = settings.options_beyond(&self.given);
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
                _ => self.not_judged(&self.given, first),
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
        if let [module] = self.modules
            && let Some(coverage) = Coverage::of(module, &judged, self.driver())
        {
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
        let is_seeded = choice.run.data.is_none();
        if is_seeded && choice.run.groups.is_some() {
            let mut run = choice.run.clone();
            run.groups = None;
            choice = self.wrong_on(&run)?.unwrap_or(choice);
        }
        if self.is_complete(&choice)? {
            return Ok(choice);
        }
        let present_size = if is_seeded {
            self.guide(&choice)?.inputs.size
        } else {
            0
        };
        for size in (1..present_size.min(9)).rev() {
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
