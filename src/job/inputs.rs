//! Chooses the inputs on which the shader runs, and makes them a part of the case.
//!
//! For a wrong result, a few seeds are tried until one shows it, and the run is then made smaller.
//! If the user's test is `vulkan run` or `check`, the inputs are given. But any device may be lost,
//! or never finish, on a shader that is undefined or endless. So where that is the failure, the
//! interpreter guides the search as it does for a wrong result.

use std::sync::Arc;

use anyhow::Result;

use super::Job;
use super::journal::Standing;
use crate::case::{Case, Guide};
use crate::interpret::DEFAULT_SUBGROUP_SIZE;
use crate::oracle::{Run, Tester};
use crate::plan::{Goal, RunInputs, RunSettings};
use crate::reduce::{Choice, Event, Ledger, Observer, StartError, Stop};
use crate::tools::{Ending, Wrong};
use crate::{sys, tasks};

/// How many seeds are tried if none is given.
const SEEDS: u64 = 4;

struct Chooser<'a> {
    job: &'a Job<'a>,
    tester: &'a Tester<'a>,
    settings: &'a RunSettings,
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
            input.guide = Some(Arc::new(chooser.guide(&choice)?));
        }
        Ok(Some(choice))
    }

    /// Gives a stored wrong result the plan's inputs, on which it was found.
    pub(super) fn guide_stored(&self, result: &mut Case) -> Result<()> {
        if let Some(chooser) = self.chooser()
            && self.plan.criteria.condition.goal == Goal::WrongResult
        {
            result.guide = Some(Arc::new(
                chooser.guide(&guided(&chooser.settings.inputs, None))?,
            ));
        }
        Ok(())
    }

    fn chooser(&self) -> Option<Chooser<'_>> {
        let is_failure = self.plan.criteria.condition.goal != Goal::Acceptance;
        (is_failure && self.input.pipelines.is_none()).then_some(Chooser {
            job: self,
            tester: self.tester?,
            settings: self.plan.run.as_ref()?,
        })
    }
}

fn guided(inputs: &RunInputs, wrong: Option<&Wrong>) -> Choice {
    let first = wrong.and_then(|wrong| wrong.first.as_ref());
    Choice {
        inputs: inputs.clone(),
        wrong: first.map(|number| (number.output.clone(), number.offset)),
        is_guided: true,
    }
}

impl Chooser<'_> {
    fn guide(&self, choice: &Choice) -> Result<Guide> {
        let driver = self.tester.runner.driver.as_ref();
        let subgroup_size = driver.map_or(DEFAULT_SUBGROUP_SIZE, |driver| driver.subgroup_size);
        Ok(Guide {
            settings: RunSettings {
                inputs: choice.inputs.clone(),
                ..self.settings.clone()
            },
            inputs: tasks::read_inputs(&choice.inputs)?,
            options: self.settings.interpreter_options(subgroup_size),
            wrong: choice.wrong.clone(),
        })
    }

    /// Whether the interpreter finds the input defined, and follows it to its end.
    fn is_complete(&self, choice: &Choice) -> Result<bool> {
        let run = self.guide(choice)?.run(&self.job.input.modules[0], None);
        Ok(run.is_ok_and(|run| run.is_complete))
    }

    /// A run that is interesting, or else the last that is not.
    fn try_on(&self, inputs: &RunInputs) -> Result<Result<Run, Run>, StartError> {
        let mut subject = self.job.input.subject();
        subject.run = Some(RunSettings {
            inputs: inputs.clone(),
            ..self.settings.clone()
        });
        let shown = self.tester.demonstrate(&subject, 1, &self.job.cancel)?;
        if self.job.cancel.is_set() {
            return Err(StartError::Stopped(Stop::on(&self.job.cancel)));
        }
        Ok(shown)
    }

    fn wrong_on(&self, inputs: &RunInputs) -> Result<Option<Choice>, StartError> {
        Ok(self.try_on(inputs)?.ok().and_then(|run| match &run.ending {
            Ending::Wrong(wrong) => Some(guided(inputs, Some(wrong))),
            _ => None,
        }))
    }

    fn for_other_failure(&self) -> Result<Choice, StartError> {
        let inputs = &self.settings.inputs;
        let (Ok(run) | Err(run)) = self.try_on(inputs)?;
        let mut choice = guided(inputs, None);
        choice.is_guided = matches!(
            run.ending,
            Ending::Refused {
                is_device_lost: true
            } | Ending::Unfinished
                | Ending::TimedOut(_)
                | Ending::Wrong(_)
        ) && self
            .guide(&choice)?
            .run(&self.job.input.modules[0], None)
            .is_ok();
        Ok(choice)
    }

    fn for_wrong_result(&self, observer: &mut Observer) -> Result<Choice, StartError> {
        let given = &self.settings.inputs;
        // A triage has found its failure on the plan's inputs, and its reports must show it there.
        if self.tester.given_signature.is_some() {
            return Ok(self.wrong_on(given)?.unwrap_or_else(|| guided(given, None)));
        }
        // If the module cannot be run at all, the test says why.
        if let Ok((_, resources)) = self
            .guide(&guided(given, None))?
            .prepare(&self.job.input.modules[0])
        {
            tasks::check_used(given, &resources)
                .map_err(|error| StartError::Refused(error.to_string()))?;
        }
        let mut refusals = Vec::new();
        for seed in given.seed.map_or(0..=SEEDS - 1, |seed| seed..=seed) {
            let inputs = RunInputs {
                seed: given.seed.or((seed > 0).then_some(seed)),
                ..given.clone()
            };
            let shown = self.try_on(&inputs)?;
            let is_interesting = shown.is_ok();
            let (Ok(run) | Err(run)) = shown;
            match &run.ending {
                Ending::Wrong(wrong) if is_interesting => {
                    if inputs.seed != given.seed {
                        observer(Event::Note(&format!(
                            "the wrong result shows with --seed {seed}"
                        )))?;
                    }
                    self.advise_on_drift(wrong, observer)?;
                    return self.narrow(guided(&inputs, Some(wrong)), observer);
                }
                &Ending::SUCCESS | Ending::Wrong(_) | Ending::Undefined(_) => refusals.push(run),
                ending => {
                    let cause = format!(
                        "no result could be judged: the test {ending}. {}",
                        run.last_words()
                    );
                    return Err(StartError::Refused(cause));
                }
            }
        }
        Err(StartError::Refused(why_nothing_is_wrong(&refusals)))
    }

    /// To hold the wrong value keeps all the arithmetic that leads to it, so that is the user's choice.
    fn advise_on_drift(&self, wrong: &Wrong, observer: &mut Observer) -> Result<()> {
        let has_patterns = !self.job.plan.criteria.condition.patterns.is_empty();
        let Some(number) = wrong.first.as_ref().filter(|_| !has_patterns) else {
            return Ok(());
        };
        let word = sys::shell_word(format!(r"{}\b", regex::escape(&number.values)).as_bytes());
        observer(Event::Note(&format!(
            "any wrong value will do, so the result may show another bug; --match {} holds on to the input's",
            String::from_utf8_lossy(&word)
        )))
    }

    /// Fewer workgroups are quicker. A smaller image may leave out the pixels that the interpreter
    /// cannot follow, in which a candidate could be undefined unnoticed.
    fn narrow(&self, mut choice: Choice, observer: &mut Observer) -> Result<Choice, StartError> {
        if choice.inputs.groups.is_some() {
            let mut inputs = choice.inputs.clone();
            inputs.groups = None;
            choice = self.wrong_on(&inputs)?.unwrap_or(choice);
        }
        if self.is_complete(&choice)? {
            return Ok(choice);
        }
        for size in (1..self.guide(&choice)?.inputs.size.min(9)).rev() {
            let mut inputs = choice.inputs.clone();
            inputs.size = Some(size);
            if let Some(smaller) = self.wrong_on(&inputs)?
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

/// There is one run for each seed.
fn why_nothing_is_wrong(runs: &[Run]) -> String {
    if let Some(run) = runs
        .iter()
        .find(|run| matches!(run.ending, Ending::Wrong(_)))
    {
        return format!(
            "the input shows a wrong result, but not one that --match finds. {}",
            run.last_words()
        );
    }
    let run = runs
        .iter()
        .find(|run| run.ending.is_success())
        .unwrap_or(&runs[0]);
    match &run.ending {
        Ending::Undefined(how) => format!(
            "the input itself is undefined, so no result is wrong. That may be the bug; if the made-up \
             inputs are the cause, give real ones with --input.\n{how}"
        ),
        _ => format!(
            "the input shows no wrong result, on {} {}; --seed and --input give other inputs. {}",
            runs.len(),
            if runs.len() == 1 { "seed" } else { "seeds" },
            run.last_words()
        ),
    }
}
