//! What the tasks do with a test script. Each gives its own way of doing one run.

use anyhow::{Context, Result, ensure};

use super::console::{print, print_error, warn};
use super::inputs::Prepared;
use super::judgement::report_wrong;
use crate::files::Script;
use crate::interpret::{self, Fault, Run, Stop};
use crate::plan::RunSettings;
use crate::reflect::Shader;
use crate::script::{self, Player, ScriptRun, Tally};
use crate::tools::{Ending, Wrong, WrongKind};
use crate::vulkan::Results;

/// A message lists no more expectations than this.
const MOST_LISTED: usize = 10;

/// Prints the lines of the expectations that fail.
type Report = fn(Wrong, &str) -> Ending;

/// How a run on a device has ended, and what it has left if it has finished.
pub(super) struct Outcome {
    pub ending: Ending,
    pub results: Option<Results>,
}

impl Outcome {
    pub fn of(ending: Ending, results: Results) -> Self {
        let results = Some(results);
        Self { ending, results }
    }
}

/// Of a run that has left nothing.
impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Self {
        let results = None;
        Self { ending, results }
    }
}

pub(super) fn ensure_one_run(script: &Script, options: &str) -> Result<()> {
    let (name, count) = (&script.name, script.run_count());
    ensure!(
        count == 1,
        "{name}: for {options}, a script must have one run, and not {count}"
    );
    Ok(())
}

/// Adds the options that a user has given. Those about inputs would contradict the script.
fn adjust(run: &mut ScriptRun, given: &RunSettings) -> Result<()> {
    let allowed = RunSettings {
        max_steps: given.max_steps,
        spec: given.spec.clone(),
        subgroup_size: given.subgroup_size,
        robust: given.robust,
        ..RunSettings::default()
    };
    let others = given.options_beyond(&allowed);
    ensure!(
        others.is_empty(),
        "a script states its own run, so it cannot have {others}"
    );
    let settings = &mut run.settings;
    settings.max_steps = allowed.max_steps;
    settings.spec.extend(allowed.spec);
    settings.subgroup_size = allowed.subgroup_size.or(settings.subgroup_size);
    settings.robust |= allowed.robust;
    Ok(())
}

/// Goes through the commands until `perform` gives an ending for a run.
fn play(
    player: &mut Player,
    given: &RunSettings,
    mut perform: impl FnMut(&mut Player, &ScriptRun) -> Result<Option<Ending>>,
) -> Result<Option<Ending>> {
    while let Some(mut run) = player.next_run()? {
        adjust(&mut run, given)?;
        if let Some(ending) = perform(player, &run).with_context(|| player.place(run.line))? {
            return Ok(Some(ending));
        }
    }
    Ok(None)
}

/// `show` prints what a run gives. An undefined value in an output matters only if it leaves an
/// expectation open, or if there are none.
pub(super) fn interpret(
    script: &Script,
    given: &RunSettings,
    show: impl Fn(&Run) -> Result<()>,
) -> Result<Ending> {
    let (mut player, has_expectations) = (Player::new(script), script.has_expectations());
    let (mut undefined, mut is_followed) = (None, script.run_count() > 0);
    let played = play(&mut player, given, |player, run| {
        let place = player.place(run.line);
        let Some(result) = player.interpret(run, has_expectations)? else {
            warn(&format!(
                "{place}: it reads numbers that are not known exactly, so its outputs are not known"
            ));
            is_followed = false;
            return Ok(None);
        };
        if let Some(how) = &result.undefined {
            undefined.get_or_insert(format!("{place}: the run is undefined: {how}"));
        }
        show(&result).map(|()| None)
    });
    if let Some(failure) = failure(&player.tally, played, report_wrong)? {
        return Ok(failure);
    }
    if !has_expectations && is_followed {
        print("the script has no expectations")?;
        return Ok(Ending::SUCCESS);
    }
    if player.has_open_subgroups
        && !player.tally.open.is_empty()
        && let Some(tally) = with_consecutive_subgroups(script, given)
    {
        print("devices differ on which invocations form a subgroup here; with consecutive ones:")?;
        return conclude(&tally);
    }
    match (conclude(&player.tally)?, undefined) {
        (Ending::NothingCompared, Some(how)) => {
            print_error(&format!("error: {how}"));
            Ok(Ending::Undefined(how))
        }
        (ending, how) => {
            how.iter().for_each(|how| warn(how));
            Ok(ending)
        }
    }
}

/// The tally in one arrangement of subgroups that Vulkan allows, if all expectations hold in it.
/// That they fail in it would show nothing.
fn with_consecutive_subgroups(script: &Script, given: &RunSettings) -> Option<Tally> {
    let mut player = Player::new(script);
    player.assumes_consecutive_subgroups = true;
    play(&mut player, given, |player, run| {
        player.interpret(run, true).map(|_| None)
    })
    .ok()?;
    let mut tally = player.tally;
    tally.held_narrowly = tally.held;
    (tally.open.is_empty() && tally.failed.is_empty()).then_some(tally)
}

/// Does each run on a device, and checks the expectations if there are any.
pub(super) fn execute(
    script: &Script,
    given: &RunSettings,
    on_device: impl FnMut(&Shader, RunSettings) -> Result<Outcome>,
) -> Result<Ending> {
    execute_and_report(script, given, on_device, report_wrong)
}

/// The same, but expectations that fail get no headline. [`check_each`] gives it, once that knows more.
pub(super) fn check_expectations(
    script: &Script,
    given: &RunSettings,
    on_device: impl FnMut(&Shader, RunSettings) -> Result<Outcome>,
) -> Result<Ending> {
    execute_and_report(script, given, on_device, |wrong, details| {
        print_error(details);
        Ending::Wrong(wrong)
    })
}

fn execute_and_report(
    script: &Script,
    given: &RunSettings,
    mut on_device: impl FnMut(&Shader, RunSettings) -> Result<Outcome>,
    report: Report,
) -> Result<Ending> {
    ensure!(
        script.run_count() > 0,
        "{}: the script runs nothing",
        script.name
    );
    let mut player = Player::new(script);
    let played = play(&mut player, given, |player, run| {
        let ending = take(
            player,
            run,
            on_device(&run.shader()?, run.settings.clone())?,
        )?;
        Ok((!ending.is_success()).then_some(ending))
    });
    match failure(&player.tally, played, report)? {
        Some(ending) => Ok(ending),
        None if script.has_expectations() => conclude(&player.tally),
        None => Ok(Ending::SUCCESS),
    }
}

fn take(player: &mut Player, run: &ScriptRun, outcome: Outcome) -> Result<Ending> {
    if let Some(results) = &outcome.results {
        player.take_outputs(run, |name| results.output(name))?;
    }
    Ok(outcome.ending)
}

/// Judges each run on a device by the interpreter. `failure` is that of the script's expectations,
/// and stands unless a run is found to be wrong or undefined.
pub(super) fn check_each(
    script: &Script,
    given: &RunSettings,
    failure: Option<Ending>,
    mut check: impl FnMut(&Shader, RunSettings) -> Result<Outcome>,
) -> Result<Ending> {
    let mut count = Count::default();
    let played = play(&mut Player::new(script), given, |player, run| {
        print(&format!("{}:", player.place(run.line)))?;
        let outcome = check(&run.shader()?, run.settings.clone())?;
        Ok(count.add(take(player, run, outcome)?))
    });
    let Some(failure) = failure else {
        return Ok(played?.unwrap_or_else(|| count.ending()));
    };
    match played {
        Ok(Some(ending)) => return Ok(ending),
        Ok(None) if count.unjudged == 0 => print_error(
            "the interpreter finds nothing wrong in what the device gives, so the script may expect more than Vulkan promises",
        ),
        Ok(None) => {}
        Err(error) if matches!(error.downcast_ref(), Some(Stop::NotSupported(_))) => {
            warn(&format!("no culprit is known: {error:#}"));
        }
        Err(error) => return Err(error),
    }
    if let Ending::Wrong(wrong) = &failure {
        print_error(&wrong.headline());
    }
    Ok(failure)
}

/// Has `judge` take each run as a module with its inputs. The expectations are not looked at.
pub(super) fn judge_each(
    script: &Script,
    given: &RunSettings,
    mut judge: impl FnMut(&Shader, RunSettings) -> Result<Ending>,
) -> Result<Ending> {
    let (mut count, runs) = (Count::default(), script::runs(script)?);
    count.unjudged = script.run_count() - runs.len();
    for mut run in runs {
        adjust(&mut run, given)?;
        run.note.iter().for_each(|note| warn(note));
        let ending = judge(&run.shader()?, run.settings);
        let place = || format!("{}: line {}", script.name, run.line);
        if let Some(ending) = count.add(ending.with_context(place)?) {
            return Ok(ending);
        }
    }
    Ok(count.ending())
}

/// Of the runs that have been judged with nothing found.
#[derive(Default)]
struct Count {
    numbers: usize,
    unjudged: usize,
}

impl Count {
    /// Gives the ending back if it ends the script.
    fn add(&mut self, ending: Ending) -> Option<Ending> {
        match ending {
            Ending::Right(numbers) => self.numbers += numbers,
            Ending::NothingCompared => self.unjudged += 1,
            _ => return Some(ending),
        }
        None
    }

    fn ending(&self) -> Ending {
        match (self.numbers, self.unjudged) {
            (1.., 0) => return Ending::Right(self.numbers),
            (_, 0) => print_error("error: the script runs nothing"),
            (_, count) => print_error(&format!(
                "error: {count} of the script's runs were not judged"
            )),
        }
        Ending::NothingCompared
    }
}

/// What ends the script early: an expectation that has failed, or else what has stopped the play.
fn failure(
    tally: &Tally,
    played: Result<Option<Ending>>,
    report: Report,
) -> Result<Option<Ending>> {
    if tally.failed.is_empty() {
        return played;
    }
    // A device that is stuck or lost must be seen to.
    if let Err(error) = played {
        if !error.is::<Stop>() {
            print_error(&listed(&tally.failed));
            return Err(error);
        }
        warn(&format!("the later commands were not run: {error:#}"));
    }
    let wrong = Wrong {
        first: tally.first_wrong.clone(),
        ..Wrong::of(WrongKind::Value)
    };
    Ok(Some(report(wrong, &listed(&tally.failed))))
}

/// For a script of which no expectation has failed.
fn conclude(tally: &Tally) -> Result<Ending> {
    let total = tally.held + tally.open.len();
    let mut line = format!("{} of {total} expectations hold", tally.held);
    if tally.held_narrowly > 0 {
        let count = tally.held_narrowly;
        line += &format!(", {count} of them only for some of the values that Vulkan allows");
    }
    print(&line)?;
    if total == 0 {
        print_error("error: nothing was judged");
    } else if tally.open.is_empty() {
        return Ok(Ending::Right(tally.numbers));
    } else {
        print_error(&format!(
            "error: these expectations cannot be judged:\n{}",
            listed(&tally.open)
        ));
    }
    Ok(Ending::NothingCompared)
}

fn listed(lines: &[String]) -> String {
    let text = lines[..lines.len().min(MOST_LISTED)].join("\n");
    match lines.len().saturating_sub(MOST_LISTED) {
        0 => text,
        more => format!("{text}\nand {more} more"),
    }
}

/// Keeps a run from the device if a short look shows that it is undefined, since that may crash a
/// correct driver. A run that takes long is not followed.
pub(super) fn refuse_undefined(
    shader: &Shader,
    prepared: &Prepared,
    mut options: interpret::Options,
) -> Result<()> {
    const STEPS: u64 = 5_000_000;
    let (resources, inputs) = (&prepared.resources, &prepared.inputs);
    options.step_limit = options.step_limit.min(STEPS / shader.invocations(inputs));
    options.tolerates_undefined_outputs = true;
    match interpret::interpret(shader, resources, inputs, options) {
        Err(Stop::Undefined(how)) if !matches!(how.fault, Fault::StepLimit(_)) => {
            Err(Stop::Undefined(how).into())
        }
        _ => Ok(()),
    }
}
