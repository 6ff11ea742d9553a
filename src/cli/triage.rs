//! `spvmin triage` and `spvmin merge`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use regex::Regex;

use super::Signals;
use super::log::Log;
use super::narrator::strings_left;
use super::plan_args::PlanArgs;
use crate::job::runner_for;
use crate::plan::{Goal, Plan};
use crate::report::{Privacy, privacy_of_plan};
use crate::sys;
use crate::tools::Cancel;
use crate::triage::{self, History, InputStatus, Shard, Status, Summary, Triage};

/// 1 is an error of ours, and 2 a wrong command line.
const NEW_BUGS: u8 = 3;
pub const UNSORTED: u8 = 4;

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 nothing new, 3 new bugs, 4 nothing new but inputs are left to sort, 1 triage itself failed, 2 a wrong command line"
)]
pub struct TriageArgs {
    /// Modules, and folders that hold modules at any depth
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The tool and its arguments. The module's name replaces {}, or else comes last
    #[arg(required_unless_present = "wrong_result", last = true)]
    command: Vec<OsString>,
    /// The folder for the results. It is also the state: a rerun carries on
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// How many of each bucket's smallest inputs to reduce
    #[arg(long, value_name = "N", default_value_t = 3)]
    per_bucket: usize,
    /// An earlier night's output folder: its buckets are known, and not reduced again
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
    /// Mute the signatures that match; may be repeated
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    ignore: Vec<Regex>,
    /// Take only share I of N of the inputs; `spvmin merge` joins the results
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    plan: PlanArgs,
    /// The command is an interestingness test: exit status 0 means the bug
    #[arg(long, conflicts_with_all = ["crash", "status", "wrong_result", "breaks_validity", "good"], help_heading = "The failure")]
    script: bool,
}

#[derive(Args)]
pub struct MergeArgs {
    /// The output folders of the shards
    #[arg(required = true, value_name = "SHARD")]
    folders: Vec<PathBuf>,
    /// The folder for the joined results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(args: &TriageArgs, signals: &Signals) -> Result<ExitCode> {
    let mut log = Log::new(args.quiet, false);
    let interrupt = signals.catch()?;
    log.start_progress("looking for inputs");
    let plan = plan_of(args);
    let privacy = plan.as_ref().map(privacy_of_plan).unwrap_or_default();
    let result = plan.and_then(|plan| sort_and_reduce(args, plan, &privacy, &log, &interrupt));
    log.end_progress();
    let summary = match result {
        Ok(summary) => summary,
        Err(error) if interrupt.is_set() => return Err(error),
        Err(error) => {
            let baseline = args.baseline.as_deref();
            let cause = privacy.hide(&format!("{error:#}"));
            let carried = triage::carry_over(
                baseline,
                &args.output,
                args.shard,
                args.plan.scrubs(),
                &cause,
            );
            if let (Err(second), Some(_)) = (carried, baseline) {
                log.warn(&format!("the baseline is not carried over: {second:#}"));
            }
            return Err(error);
        }
    };
    if !summary.complete {
        log.warn("the time ran out; a rerun with the same output folder carries on");
    }
    Ok(conclude(&log, &summary, &args.output, false).into())
}

/// The plan for inputs of which nothing is known, such as how long they take.
pub fn for_sorting(mut plan: Plan) -> Plan {
    plan.criteria.input_timeout = Some(triage::INPUT_TIMEOUT);
    if sys::CAN_MEASURE_MEMORY {
        let total = sys::total_memory();
        plan.limits.default_memory = total.map(|total| plan.limits.share_of_memory(total));
    }
    plan.criteria.condition.sorts = true;
    plan
}

fn plan_of(args: &TriageArgs) -> Result<Plan> {
    let mut plan = for_sorting(args.plan.plan(&args.command, 1, Goal::Failure)?);
    let condition = &mut plan.criteria.condition;
    // Each failure gets a signature anyway, so what is stated says which runs are failures.
    if args.script || condition.status == Some(0) {
        condition.goal = Goal::Acceptance;
        condition.status = None;
    } else if condition.goal == Goal::Failure
        && (condition.status.is_some() || !condition.patterns.is_empty())
    {
        condition.goal = Goal::Stated;
    }
    Ok(plan)
}

fn sort_and_reduce(
    args: &TriageArgs,
    plan: Plan,
    privacy: &Privacy,
    log: &Log,
    interrupt: &Cancel,
) -> Result<Summary> {
    let cancel = interrupt.with_time_limit(plan.limits.max_time);
    let triage = Triage {
        inputs: args.inputs.clone(),
        captured: None,
        output: args.output.clone(),
        runner: runner_for(plan, 1, &cancel)?,
        interrupt,
        per_bucket: args.per_bucket,
        baseline: args.baseline.clone(),
        ignore: args.ignore.clone(),
        shard: args.shard,
        privacy,
        tell: &|state, is_news| log.progress(state, is_news),
        warn: &|text| log.warn(text),
    };
    let summary = triage::run(&triage)?;
    tell_of_strings(&triage, &summary, log)?;
    Ok(summary)
}

/// Under `--scrub`, lists what has had to stay in each report's reproducer.
pub fn tell_of_strings(triage: &Triage, summary: &Summary, log: &Log) -> Result<()> {
    if triage.plan().edits.scrub {
        for bucket in summary.buckets.iter().filter(|it| it.has_report()) {
            let path = triage.output.join(&bucket.reduced);
            log.note(&format!("in {}:", path.display()));
            strings_left(log, &triage.read(&path)?.opened()?);
        }
    }
    Ok(())
}

pub fn merge(args: &MergeArgs) -> Result<ExitCode> {
    let log = Log::new(args.quiet, false);
    let summary = triage::merge(&args.folders, &args.output, &|text| log.warn(text))?;
    if let Some(error) = &summary.error {
        bail!("the merge is written, but a shard has failed. {error}");
    }
    match summary.missing_shard() {
        Some(shard) => log.warn(&format!("shard {shard} is missing")),
        None if !summary.complete => log.warn("some shard has work left"),
        None => {}
    }
    Ok(conclude(
        &log,
        &summary,
        &args.output,
        summary.missing_shard().is_some(),
    )
    .into())
}

/// Prints the summary, and returns the exit status.
pub fn conclude(log: &Log, summary: &Summary, folder: &Path, lacks_shard: bool) -> u8 {
    for bucket in &summary.buckets {
        let history = match bucket.history {
            History::Regressed => "regressed",
            History::New => "new",
            History::Changed => "changed",
            History::Known => "known",
        };
        log.note(&format!(
            "{history:9} {:5} inputs {:7} bytes  {}",
            bucket.inputs.len(),
            bucket.reduced_bytes,
            bucket.signature
        ));
    }
    for change in &summary.changed {
        let now = change.new_signature.as_deref().unwrap_or_default();
        log.note(&format!("{:38}{}", "changed from", change.signature));
        log.note(&format!("{:38}{now}", "          to"));
    }
    for fixed in &summary.fixed {
        log.note(&format!("{:38}{}", "fixed", fixed.signature));
    }
    use InputStatus::*;
    let names = [
        (Passed, "passed"),
        (Failed, "failed"),
        (TimedOut, "timed out"),
        (Flaky, "flaky"),
        (Unreadable, "unreadable"),
        (Pending, "pending"),
        (NotTried, "not tried"),
    ];
    let counts = names
        .map(|(outcome, name)| format!("{} {name}", summary.count(outcome)))
        .join(", ");
    let new = summary
        .buckets
        .iter()
        .filter(|bucket| bucket.status == Status::New)
        .count();
    log.note(&format!("{} inputs: {counts}", summary.inputs.len()));
    let mut compared = Vec::from_iter(summary.inputs.iter().filter_map(|input| input.compared));
    compared.sort_unstable();
    if let [fewest, ..] = compared[..] {
        let all: usize = compared.iter().sum();
        log.note(&format!(
            "the passes have compared {all} numbers, and each at least {fewest}"
        ));
    }
    log.note(&format!(
        "{} buckets, {new} new; see {}",
        summary.buckets.len(),
        folder.join("index.html").display()
    ));
    match new {
        1.. => NEW_BUGS,
        0 if summary.has_unsorted() || lacks_shard => UNSORTED,
        0 => 0,
    }
}
