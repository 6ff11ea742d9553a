//! What the command does with one module: an input, a reproducer, or the empty shader.

use anyhow::{Result, ensure};

use super::InputStatus;
use super::classification::Classification;
use super::state::{Record, State, Stored};
use crate::case::{Guide, Subject};
use crate::interpret::{Fault, Stop, interpret};
use crate::ir::Module;
use crate::job::settings_to_try;
use crate::oracle::signature::{self, Failure, Finding, Kind};
use crate::oracle::{Observation, Tester};
use crate::plan::{Driver, Goal, RunSettings};
use crate::tools::{Cancel, Ending, surviving_panic};

/// A failure is run so many times more, to see if it is flaky,
const REPEATS: usize = 2;
/// until so many modules, and all that were tried, have repeated it.
const TRUSTED: usize = 8;

/// A module is set aside once spvmin has died so often while the command had it.
const DEATHS: usize = 2;
const SET_ASIDE: &str = "set aside, since spvmin died twice while the command had it";

/// The state's verdict on the subject, which is reached now unless there is one that is as good.
/// It passes if it does so in all of `retries` runs. `None` if cancelled.
pub fn judge(
    state: &State,
    subject: &Subject,
    retries: usize,
    cancel: &Cancel,
) -> Result<Option<Classification>> {
    let triage = state.triage;
    let digest = subject.digest();
    let earlier = state.verdict(digest);
    let stands = |earlier: &Classification| match earlier.outcome {
        InputStatus::Passed => earlier.retries.max(1) >= retries,
        InputStatus::TimedOut => earlier.timeout >= triage.input_timeout(),
        InputStatus::NotTried => false,
        _ if earlier.kind == Some(Kind::OutOfMemory) => {
            earlier.memory_limit >= triage.plan().memory_limit()
        }
        _ => true,
    };
    if earlier.as_ref().is_some_and(stands) {
        return Ok(earlier);
    }
    let deaths = state.known().deaths.get(&digest).copied().unwrap_or(0);
    if deaths >= DEATHS {
        let warning = format!("an input is {SET_ASIDE}; the summary lists it as not tried");
        (triage.warn)(&warning);
        let verdict = Classification::set_aside(SET_ASIDE.into());
        state.record(Record::Sorted(digest, verdict.clone()))?;
        return Ok(Some(verdict));
    }

    let attempt = |is_alone: bool| {
        let _alone = is_alone.then(|| state.turn.write());
        let _shared = (!is_alone).then(|| state.turn.read());
        state.record(Record::Began(digest))?;
        // Waiting for the disk pays only once the machine may be one that goes down.
        if state.has_resumed {
            state.sync()?;
        }
        let verdict = surviving_panic(|| reach(state, subject, retries, cancel));
        let verdict = verdict.unwrap_or_else(|it| Ok(Classification::set_aside(it.to_string())));
        state.record(Record::Ended(digest))?;
        state.note_written()?;
        verdict
    };
    // After a death it goes alone, so that a second one can be blamed on no other module.
    let is_alone = deaths > 0 || triage.plan().limits.job_count() == 1;
    let mut verdict = attempt(is_alone)?;
    if verdict.outcome == InputStatus::Flaky && !is_alone {
        let alone = attempt(true)?;
        if alone.outcome == InputStatus::Failed && !cancel.is_set() {
            (triage.warn)(
                "an input is flaky beside other runs, and fails steadily alone. If runs of the \
                 command share a file or a device, other verdicts may be wrong too: give -j1",
            );
            verdict = alone;
        }
    }
    // A trouble that is the first of its kind may be the tool's breakdown.
    let trouble = verdict.trouble();
    if trouble.is_some_and(|trouble| !state.known().troubles.contains(trouble)) {
        check_that_tool_still_works(state, &verdict, cancel)?;
    }
    if cancel.is_set() {
        return Ok(None);
    }
    state.record(Record::Sorted(digest, verdict.clone()))?;
    if verdict.is_clean() {
        state.known().last_passed = Some(subject.clone());
    }
    Ok(Some(verdict))
}

pub fn empty_shader() -> Subject {
    Subject::of_module(Module::empty_shader().to_bytes())
}

/// If the verdict comes from a tool that has broken down, a module that has passed fails in the same way.
fn check_that_tool_still_works(
    state: &State,
    verdict: &Classification,
    cancel: &Cancel,
) -> Result<()> {
    let Some(trouble) = verdict.trouble() else {
        return Ok(());
    };
    let passed = {
        let known = state.known();
        if verdict.outcome == InputStatus::Flaky || verdict.is_set_aside {
            return Ok(());
        }
        let empty = empty_shader();
        let on_empty = known.classifications.get(&empty.digest());
        let has_passed = on_empty.is_some_and(Classification::is_clean);
        known.last_passed.clone().or(has_passed.then_some(empty))
    };
    if let Some(passed) = passed {
        let now = reach(state, &passed, 1, cancel)?;
        ensure!(
            cancel.is_set() || now.outcome == InputStatus::Flaky || !now.fails_like(verdict),
            "the tool has stopped working, and fails on a module that had passed: {trouble}\n\
             A rerun with the same output folder carries on."
        );
    }
    Ok(())
}

/// For a stored module whose job has gone wrong. That is an error if the tool is the cause.
pub fn check_on_tool_after(state: &State, module: Stored, cancel: &Cancel) -> Result<()> {
    match surviving_panic(|| reach(state, &state.load(module)?.subject(), 1, cancel)) {
        Ok(now) => check_that_tool_still_works(state, &now?, cancel),
        Err(_) => Ok(()),
    }
}

/// A fresh verdict, which means nothing if `cancel` is set. A wrong result is looked for on the same
/// inputs as in a single reduction, after those on which the module has failed before.
fn reach(
    state: &State,
    subject: &Subject,
    retries: usize,
    cancel: &Cancel,
) -> Result<Classification> {
    let (plan, digest) = (state.triage.plan(), subject.digest());
    let is_for_wrong_result = plan.criteria.condition.goal == Goal::WrongResult;
    let own_run = subject.run.as_ref().filter(|_| subject.is_run_own);
    let given = own_run
        .or(plan.run.as_ref())
        .filter(|_| is_for_wrong_result);
    let (Some(given), [_, ..]) = (given, subject.lone_modules()) else {
        return reach_on_one_input(state, subject, retries, cancel);
    };
    let reach_on = |run: &RunSettings| {
        let run = Some(run.clone());
        let subject = Subject {
            run,
            ..subject.clone()
        };
        let verdict = reach_on_one_input(state, &subject, retries, cancel)?;
        if verdict.signature.is_some() && !cancel.is_set() {
            state.note_run_of(digest, &subject)?;
        }
        anyhow::Ok(verdict)
    };
    if given.data.is_some() {
        let is_hasty = state
            .triage
            .captured
            .as_ref()
            .is_some_and(|it| !it.is_thorough);
        let first = match Module::from_bytes(&subject.modules[0]) {
            Ok(module) if is_hasty => given.sampled_as_usual(module),
            _ => given.clone(),
        };
        let driver = state.triage.runner.driver.as_ref();
        let is_undefined = |run: &RunSettings| is_undefined(&subject.modules, run, driver);
        return reach_on_samples(given, first, is_undefined, reach_on);
    }
    let first = own_run
        .cloned()
        .or(state.plan_for(digest).run)
        .unwrap_or_default();
    let mut verdict = reach_on(&first)?;
    if verdict.signature.is_some() || verdict.is_set_aside {
        return Ok(verdict);
    }
    let Ok(module) = Module::from_bytes(&subject.modules[0]) else {
        return Ok(verdict);
    };
    for run in settings_to_try(&[module], given, state.triage.runner.driver.as_ref()) {
        if run == first || cancel.is_set() {
            continue;
        }
        let next = reach_on(&run)?;
        if next.signature.is_some() {
            return Ok(next);
        }
        match (&mut verdict.compared, next.compared) {
            (Some(compared), Some(more)) => *compared += more,
            (None, Some(_)) => verdict = next,
            (_, None) => {}
        }
    }
    Ok(verdict)
}

/// On real data. A dispatch that is too long for the interpreter is judged by fewer workgroups.
fn reach_on_samples(
    given: &RunSettings,
    first: RunSettings,
    is_undefined: impl Fn(&RunSettings) -> bool,
    reach_on: impl Fn(&RunSettings) -> Result<Classification>,
) -> Result<Classification> {
    let (mut run, mut verdict) = (first.clone(), reach_on(&first)?);
    for smaller in first.smaller_samples() {
        if verdict.outcome != InputStatus::NotTried || verdict.is_unjudged {
            break;
        }
        verdict = reach_on(&smaller)?;
        run = smaller;
    }
    let [judged, all] = [run.judged_workgroups(), given.judged_workgroups()];
    if judged == all {
        return Ok(verdict);
    }
    // What looks like the device's fault may be a race with a workgroup outside the sample.
    if verdict.kind == Some(Kind::Error) && is_undefined(given) {
        return reach_on(given);
    }
    verdict.sampled_workgroups = Some([judged, all]);
    Ok(verdict)
}

/// Whether the interpreter finds that, within its budget. A long run is not.
fn is_undefined(modules: &[Vec<u8>], run: &RunSettings, driver: Option<&Driver>) -> bool {
    let subgroup_size = Driver::subgroup_size_or_default(driver);
    let guide = Guide::new(run.clone(), run.seeded_inputs(), subgroup_size);
    let modules = Vec::from_iter(modules.iter().flat_map(|bytes| Module::from_bytes(bytes)));
    let Ok((shader, resources)) = guide.prepare(&modules) else {
        return false;
    };
    let mut options = guide.options;
    options.tolerates_undefined_outputs = true;
    match interpret(&shader, &resources, &guide.inputs, options) {
        Err(Stop::Undefined(how)) => !matches!(how.fault, Fault::StepLimit(_)),
        _ => false,
    }
}

fn reach_on_one_input(
    state: &State,
    subject: &Subject,
    retries: usize,
    cancel: &Cancel,
) -> Result<Classification> {
    let triage = state.triage;
    if subject.archive.is_some()
        && let Err(error) = triage.plan().check_for_archive()
    {
        return Ok(Classification::not_tried(error.to_string()));
    }
    let test = Tester::new(&triage.runner, None);
    let mut seen = test.observe_quickly(subject, cancel)?;
    let mut misses = 0;
    while failure_in(&seen).is_none() && !has_timed_out(&seen) && misses + 1 < retries {
        seen = test.observe(subject, cancel)?;
        misses += 1;
    }
    state.note_programs(&seen.run.programs)?;
    let mut verdict = Classification {
        outcome: InputStatus::Passed,
        failed_starts: seen.run.failed_starts,
        retries,
        timeout: triage.input_timeout(),
        memory_limit: triage.plan().memory_limit(),
        is_set_aside: seen.run.is_set_aside,
        ..Classification::default()
    };
    if let Ending::Right(compared) = seen.run.ending {
        verdict.compared = Some(compared);
    }
    let Some(mut failure) = failure_in(&seen).cloned() else {
        let is_script_verdict = triage.is_script() && seen.run.ending.status().is_some();
        match seen.finding {
            Finding::NotTried(cause) => {
                verdict.outcome = InputStatus::NotTried;
                verdict.cause = Some(cause);
                verdict.is_unjudged = seen.run.ending.why_not_judged().is_some();
            }
            _ if has_timed_out(&seen) => verdict.outcome = InputStatus::TimedOut,
            Finding::Failed(other) if !is_script_verdict => {
                verdict.unstated = Some(other.signature)
            }
            Finding::Failed(_) | Finding::Passed => {}
        }
        return Ok(verdict);
    };

    let steady_modules = state.known().steady.get(&failure.signature).copied();
    verdict.repeated = misses > 0 || steady_modules.flatten() < Some(TRUSTED);
    let mut other = None;
    if verdict.repeated {
        for _ in 0..REPEATS {
            let again = test.observe_again(subject, &mut failure, cancel)?;
            if !repeats(&mut failure, &again) {
                misses += 1;
                other = other.or(failure_in(&again).cloned());
            }
        }
    }
    verdict.outcome = match misses {
        _ if has_timed_out(&seen) => InputStatus::TimedOut,
        0 => InputStatus::Failed,
        _ => InputStatus::Flaky,
    };
    // A module that is slow just once does not hang.
    if has_timed_out(&seen) && misses >= REPEATS {
        let Some(other) = other else {
            return Ok(verdict);
        };
        verdict.outcome = InputStatus::Flaky;
        failure = other;
    }
    verdict.is_flaky = misses > 0;
    verdict.signature = Some(failure.signature);
    verdict.kind = Some(failure.kind);
    Ok(verdict)
}

fn failure_in(seen: &Observation) -> Option<&Failure> {
    match &seen.finding {
        Finding::Failed(failure) if seen.is_met => Some(failure),
        _ => None,
    }
}

fn has_timed_out(seen: &Observation) -> bool {
    seen.run.ending.is_timeout()
}

/// Whether the run shows the failure again, which then keeps only what is stable.
fn repeats(failure: &mut Failure, seen: &Observation) -> bool {
    failure_in(seen).is_some_and(|again| {
        failure.widen(again);
        signature::shows(&failure.signature, &again.signature)
    })
}
