//! `spvmin capture`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use regex::Regex;

use super::Signals;
use super::log::Log;
use super::plan_args::{jobs, size};
use super::triage::{UNSORTED, conclude, for_sorting, tell_of_strings};
use crate::capture::{Coverage, Judging, busiest_device, check_folder, inputs_of};
use crate::job::runner_for;
use crate::oracle::Runner;
use crate::plan::{Goal, Plan, RunSettings, Test};
use crate::record::{self, Order, Recording};
use crate::report::privacy_of_plan;
use crate::tasks::{ValidationArgs, seconds};
use crate::tools::Cancel;
use crate::triage::{self, Summary, Triage};

const RECORDING: &str = "state/recording";

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 nothing new, 3 new bugs, 4 nothing new but some of the work could not be judged, 1 capture itself failed or the program dispatched nothing, 2 a wrong command line"
)]
pub struct CaptureArgs {
    /// The application and its arguments. With none, the folder's last recording is judged
    #[arg(last = true)]
    command: Vec<OsString>,
    /// The folder for the recording and the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Record every dispatch, and judge all of its workgroups [default: a few of each pipeline and shape, and a sample]
    #[arg(long)]
    all: bool,
    /// Stop recording at this size
    #[arg(long, value_name = "SIZE", default_value = "4G", value_parser = size)]
    disk_limit: u64,
    /// End the application after this long, and judge what it has done
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    stop_after: Option<Duration>,
    /// Stop judging and reducing after this long, such as 90s or 2h; the reports come after that
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    max_time: Option<Duration>,
    /// The most instructions that one invocation may execute in the interpreter [default: 10000000]
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    /// An earlier capture's output folder: its buckets are known
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
    /// Mute the signatures that match; may be repeated
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    ignore: Vec<Regex>,
    /// Keep the application's data, source text, paths and names out of buckets/
    #[arg(long)]
    scrub: bool,
    /// How many dispatches to judge at once [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    validation: ValidationArgs,
}

pub fn run(args: &CaptureArgs, signals: &Signals) -> Result<ExitCode> {
    let mut log = Log::new(args.quiet, false);
    let interrupt = signals.catch()?;
    // Nothing is run if its results could not be used.
    args.baseline.as_deref().map(Summary::read).transpose()?;
    check_folder(&args.output)?;
    let recording = record_or_open(args, &log, &interrupt)?;

    log.start_progress("opening the device");
    let summary = judge(args, &recording, &log, &interrupt);
    log.end_progress();
    ensure!(!interrupt.is_set(), "{}", how_to_go_on(args));
    let summary = summary?;
    if !summary.complete {
        log.warn(
            "the time ran out; `spvmin capture` with the same folder and no program carries on",
        );
    }
    let status = conclude(&log, &summary, &args.output, false);
    for bucket in summary.buckets.iter().filter(|it| it.has_report()) {
        let script = args.output.join(&bucket.reduced);
        log.note(&format!(
            "the test is {}, and its report is beside it",
            script.display()
        ));
    }
    let has_gaps = tell_of_coverage(&log, &summary);
    log.note(&format!(
        "{} holds the application's shaders and data; {}",
        args.output.display(),
        match args.scrub {
            true => "only buckets/ is scrubbed",
            false => "with --scrub, buckets/ does not",
        }
    ));
    Ok(ExitCode::from(if status == 0 && has_gaps {
        UNSORTED
    } else {
        status
    }))
}

fn how_to_go_on(args: &CaptureArgs) -> String {
    let name = args.output.display();
    format!(
        "stopped on a signal; `spvmin capture -o {name}`, with no program, judges what was recorded"
    )
}

fn record_or_open(args: &CaptureArgs, log: &Log, interrupt: &Cancel) -> Result<Recording> {
    let (folder, name) = (args.output.join(RECORDING), args.output.display());
    let recording = if args.command.is_empty() {
        ensure!(
            folder.exists(),
            "{name} holds no recording; give the program to run after `--`"
        );
        Recording::open(&folder)?
    } else {
        let _lock = triage::reserve_for_capture(&args.output)?;
        let order = Order {
            disk_limit: args.disk_limit,
            records_all: args.all,
            ..Order::new(&args.command, &folder)
        };
        let cancel = interrupt.with_time_limit(args.stop_after);
        record::run(&order, &|state| log.progress(state, false), &cancel)?
    };
    log.note(&format!(
        "the application {}, after {}",
        recording.ending,
        dispatches(recording.seen)
    ));
    if let Some(dispatch) = &recording.in_flight {
        log.warn(&format!("the device had not finished {dispatch}"));
    }
    ensure!(!interrupt.is_set(), "{}", how_to_go_on(args));
    if recording.devices.is_empty() {
        bail!(
            "the application opened no Vulkan device, so nothing was checked. It may have ended too \
             early, chosen another back end, or cleared its environment"
        );
    }
    ensure!(
        recording.seen > 0,
        "the application submitted no compute dispatch, so nothing was checked. Draws are not captured"
    );
    Ok(recording)
}

fn judge(
    args: &CaptureArgs,
    recording: &Recording,
    log: &Log,
    interrupt: &Cancel,
) -> Result<Summary> {
    let cancel = interrupt.with_time_limit(args.max_time);
    let device = busiest_device(recording);
    let runner = runner_on(args, device, &cancel)?;
    let judging = Judging {
        output: &args.output,
        plan: &runner.plan,
        device,
        is_thorough: args.all,
        tell: &|state| log.progress(state, false),
    };
    let captured = inputs_of(recording, &judging, interrupt)?;
    let triage = Triage {
        inputs: Vec::new(),
        captured: Some(captured),
        output: args.output.clone(),
        privacy: &privacy_of_plan(&runner.plan),
        runner,
        interrupt,
        per_bucket: 1,
        baseline: args.baseline.clone(),
        ignore: args.ignore.clone(),
        shard: None,
        tell: &|state, is_news| log.progress(state, is_news),
        warn: &|text| log.warn(text),
    };
    let summary = triage::run(&triage)?;
    tell_of_strings(&triage, &summary, log)?;
    Ok(summary)
}

/// The reports name the device only if it is not the first.
fn runner_on(args: &CaptureArgs, device: &str, cancel: &Cancel) -> Result<Runner> {
    let runner = runner_for(plan_of(args, None), 1, cancel)?;
    if runner
        .driver
        .as_ref()
        .is_some_and(|it| it.device_name == device)
    {
        return Ok(runner);
    }
    runner_for(plan_of(args, Some(device.into())), 1, cancel).with_context(|| {
        format!(
            "spvmin cannot open {device}, on which the application ran. Choose that driver for spvmin \
             too; `spvmin capture -o {}` then judges the recording",
            args.output.display()
        )
    })
}

fn plan_of(args: &CaptureArgs, device: Option<String>) -> Plan {
    let mut plan = Plan {
        test: Test::WrongOnDevice(device),
        run: Some(RunSettings {
            max_steps: args.max_steps,
            ..RunSettings::default()
        }),
        ..Plan::default()
    };
    plan.criteria.condition.goal = Goal::WrongResult;
    plan.edits.scrub = args.scrub;
    plan.edits.validation = args.validation.validation();
    plan.limits.jobs = args.jobs;
    plan.limits.max_time = args.max_time;
    for_sorting(plan)
}

/// Returns whether some of the application's work should have been judged, and was not.
fn tell_of_coverage(log: &Log, summary: &Summary) -> bool {
    let Some(capture) = &summary.capture else {
        return true;
    };
    let coverage = Coverage::of(summary, capture);
    log.note(&format!(
        "{} of {} pipelines were judged",
        coverage.judged_pipelines, coverage.pipelines
    ));
    if let count @ 1.. = coverage.repeats {
        log.note(&format!(
            "left out: {} like those that were judged; --all takes each distinct one",
            dispatches(count)
        ));
    }
    if let count @ 1.. = coverage.sampled {
        log.note(&format!(
            "left out: all but a sample of the workgroups of {}; --all judges the rest",
            dispatches(count as u64)
        ));
    }
    for ((pipeline, reason), count) in &coverage.gaps {
        log.warn(&format!(
            "not judged: {} of {pipeline}: {reason}",
            dispatches(*count)
        ));
    }
    !coverage.gaps.is_empty() || capture.in_flight.is_some()
}

fn dispatches(count: u64) -> String {
    format!("{count} dispatch{}", if count == 1 { "" } else { "es" })
}
