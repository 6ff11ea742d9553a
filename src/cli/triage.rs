//! `spvmin triage` and `spvmin merge`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use regex::Regex;

use super::Signals;
use super::log::Log;
use super::shared_args::{FailureArgs, MachineArgs, ValidationArgs, jobs, seconds};
use crate::Options;
use crate::oracle::{Condition, Criteria, Script, TestCommand};
use crate::sys::forbid_core_files;
use crate::triage::{self, InputStatus, Shard, Status, Summary, Triage};

/// 1 is an error of ours, and 2 a wrong command line.
const NEW_BUGS: u8 = 3;
const UNSORTED: u8 = 4;

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 nothing new, 3 new bugs, 4 nothing new but inputs are left to sort, 1 triage itself failed, 2 a wrong command line"
)]
pub struct TriageArgs {
    /// The folder that holds the modules, at any depth
    inputs: PathBuf,
    /// The tool and its arguments. The module's name replaces {}, or else comes last
    #[arg(required = true, trailing_var_arg = true)]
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
    /// How many commands to run at once [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// Kill a command after this long [default: 60 s for an input; for its candidates, as in a single reduction]
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Stop after this long, and write up what there is
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    max_time: Option<Duration>,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    failure: FailureArgs,
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    validation: ValidationArgs,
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

pub fn run(args: TriageArgs, signals: &Signals) -> Result<ExitCode> {
    let mut log = Log::new(args.quiet, false);
    let command = TestCommand::new(&args.command[0], &args.command[1..])?;
    let interrupt = signals.catch()?;
    forbid_core_files()?;
    log.start_progress("looking for inputs");
    let options = Options {
        jobs: args.jobs,
        max_time: args.max_time,
        validation: args.validation.validation(),
        cancel: interrupt,
        ..Options::default()
    };
    let script_options = args
        .machine
        .script_options(&options, &options.start_clock());
    let triage = Triage {
        inputs: args.inputs,
        output: args.output.clone(),
        script: Script::new(command, script_options)?,
        criteria: Criteria {
            condition: Condition {
                crash: Some(args.failure.signer(&log)?),
                ..Condition::default()
            },
            repeats: args.failure.repeats(),
            timeout: args.timeout,
            input_timeout: Some(triage::INPUT_TIMEOUT),
        },
        options,
        per_bucket: args.per_bucket,
        baseline: args.baseline,
        ignore: args.ignore,
        shard: args.shard,
        tell: &|state, is_news| log.progress(state, is_news),
        warn: &|text| log.warn(text),
    };
    let summary = triage.run()?;
    log.end_progress();
    if summary.inputs.is_empty() {
        log.warn("no module was found: an input starts with the magic number, or its name ends in .spv or .spvasm");
    }
    if !summary.complete {
        log.warn("the time ran out; a rerun with the same output folder carries on");
    }
    Ok(conclude(&log, &summary, &args.output, false))
}

pub fn merge(args: &MergeArgs) -> Result<ExitCode> {
    let log = Log::new(args.quiet, false);
    let summary = triage::merge(&args.folders, &args.output, &|text| log.warn(text))?;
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
    ))
}

fn conclude(log: &Log, summary: &Summary, folder: &Path, lacks_shard: bool) -> ExitCode {
    for bucket in &summary.buckets {
        let status = if bucket.status == Status::New {
            "new"
        } else {
            "known"
        };
        let (inputs, bytes) = (bucket.inputs.len(), bucket.reduced_bytes);
        log.note(&format!(
            "{status:5} {inputs:5} inputs {bytes:7} bytes  {}",
            bucket.signature
        ));
    }
    summary
        .fixed
        .iter()
        .for_each(|fixed| log.note(&format!("fixed {:28}{}", "", fixed.signature)));
    use InputStatus::*;
    let names = [
        (Passed, "passed"),
        (Failed, "failed"),
        (TimedOut, "timed out"),
        (Flaky, "flaky"),
        (Unreadable, "unreadable"),
        (Pending, "pending"),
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
    log.note(&format!(
        "{} buckets, {new} new; see {}",
        summary.buckets.len(),
        folder.join("index.html").display()
    ));
    ExitCode::from(match new {
        1.. => NEW_BUGS,
        0 if summary.count(Pending) > 0 || lacks_shard => UNSORTED,
        0 => 0,
    })
}
