//! `spvmin triage` and `spvmin merge`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::{ArgAction, ArgMatches, Args};
use regex::Regex;

use super::Signals;
use super::built_in::BuiltInArgs;
use super::log::Log;
use super::narrator::strings_left;
use super::shared_args::{EditArgs, FailureArgs, MachineArgs, ValidationArgs, jobs, seconds};
use super::wrong_result::{self, WrongResultArgs};
use crate::archive::{Archive, is_archive};
use crate::case::Case;
use crate::files::Contents;
use crate::oracle::{Condition, Criteria, Script, TestCommand};
use crate::sys::quieten_crashes;
use crate::triage::{self, History, InputStatus, Shard, Status, Summary, Triage};
use crate::{Cancel, Module, Options};

/// 1 is an error of ours, and 2 a wrong command line.
const NEW_BUGS: u8 = 3;
const UNSORTED: u8 = 4;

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
    /// How many commands to run at once [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// Kill a command after this long; on an input, that is a hang [default: 60 s for an input; for its candidates, as in a single reduction]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Stop after this long, and write up what there is
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    max_time: Option<Duration>,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    edits: EditArgs,
    /// The command is an interestingness test: exit status 0 means the bug
    #[arg(long, conflicts_with_all = ["status", "wrong_result", "breaks_validity", "good"], help_heading = "The failure")]
    script: bool,
    #[command(flatten)]
    failure: FailureArgs,
    #[command(flatten)]
    built_in: BuiltInArgs,
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    validation: ValidationArgs,
    #[command(flatten)]
    wrong: WrongResultArgs,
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

/// Parses the command line. After a single input, triage's command needs no `--` before it, and may
/// then have a `--` of its own, as in `spvmin triage shaders -o out cargo run -- {}`. So a second
/// word is taken for an input only if it is no program.
pub fn match_either_form(definition: clap::Command) -> ArgMatches {
    let is_input = |word: &Path| {
        let is_module = word
            .extension()
            .is_some_and(|end| end == "foz" || end == "spv" || end == "spvasm");
        is_module || word.is_dir()
    };
    let with_dashes = definition.clone().try_get_matches();
    let is_settled = with_dashes.as_ref().is_ok_and(|matches| {
        let triage = matches.subcommand_matches("triage");
        let second = triage.and_then(|triage| triage.get_many::<PathBuf>("inputs")?.nth(1));
        second.is_none_or(|word| is_input(word) || which::which(word).is_err())
    });
    if !is_settled {
        let definition = definition.mut_subcommand("triage", |triage| {
            triage
                .mut_arg("inputs", |inputs| inputs.action(ArgAction::Set).num_args(1))
                .mut_arg("command", |command| {
                    command.last(false).trailing_var_arg(true)
                })
        });
        if let Ok(matches) = definition.try_get_matches()
            && let Some(triage) = matches.subcommand_matches("triage")
            && let Some(program) = triage.get_one::<OsString>("command")
            && !is_input(Path::new(program))
        {
            return matches;
        }
    }
    with_dashes.unwrap_or_else(|error| error.exit())
}

pub fn run(args: &TriageArgs, signals: &Signals) -> Result<ExitCode> {
    let mut log = Log::new(args.quiet, false);
    let interrupt = signals.catch()?;
    quieten_crashes()?;
    log.start_progress("looking for inputs");
    let result = sort_and_reduce(args, &log, &interrupt);
    log.end_progress();
    let summary = match result {
        Ok(summary) => summary,
        Err(error) if interrupt.is_set() => return Err(error),
        Err(error) => {
            let baseline = args.baseline.as_deref();
            let cause = format!("{error:#}");
            let carried = triage::carry_over(baseline, &args.output, args.shard, &cause);
            if let (Err(second), Some(_)) = (carried, baseline) {
                log.warn(&format!("the baseline is not carried over: {second:#}"));
            }
            return Err(error);
        }
    };
    if !summary.complete {
        log.warn("the time ran out; a rerun with the same output folder carries on");
    }
    if args.edits.scrub {
        for bucket in &summary.buckets {
            let path = args.output.join(&bucket.reduced);
            log.note(&format!("in {}:", path.display()));
            let case = if is_archive(&path) {
                Case::of(Contents::Archive(Archive::open(&[&path], &|_| {})?)).opened()?
            } else {
                Case::of_module(Module::from_bytes(&std::fs::read(&path)?)?)
            };
            strings_left(&log, &case);
        }
    }
    Ok(conclude(&log, &summary, &args.output, false))
}

fn sort_and_reduce(args: &TriageArgs, log: &Log, interrupt: &Cancel) -> Result<Summary> {
    let wrong_result = args
        .wrong
        .test(&args.command, &args.validation.validation())?;
    let words = match &wrong_result {
        Some(test) => test.words.clone(),
        None => args
            .built_in
            .words(&args.command, &args.validation.validation())?,
    };
    let command = TestCommand::new(&words[0], &words[1..])?;
    ensure!(
        !args.edits.reduce_args || args.command.len() > 1,
        "--reduce-args needs the command as separate words, and it has only one"
    );
    let options = Options {
        jobs: args.jobs,
        max_time: args.max_time,
        validation: args.validation.validation(),
        cancel: interrupt.clone(),
        guide: wrong_result.map(|test| test.guide),
        ..args.edits.options()
    };
    let script_options = args
        .machine
        .script_options(&options, &options.start_clock());
    let failure = &args.failure;
    let status = if args.script { Some(0) } else { failure.status };
    let mut condition = Condition {
        crash: Some(failure.signer()),
        patterns: failure.patterns.clone(),
        status,
        is_stated: status.is_some() || !failure.patterns.is_empty(),
        ..Condition::default()
    };
    if args.wrong.wrong_result {
        condition = wrong_result::condition(condition.patterns);
    }
    let condition = args.built_in.complete(condition, &command)?;
    let triage = Triage {
        inputs: args.inputs.clone(),
        output: args.output.clone(),
        script: Script::new(command, script_options)?,
        criteria: Criteria {
            condition,
            repeats: failure.repeats(),
            timeout: args.timeout,
            input_timeout: Some(triage::INPUT_TIMEOUT),
        },
        options,
        reduce_args: args.edits.reduce_args,
        per_bucket: args.per_bucket,
        baseline: args.baseline.clone(),
        ignore: args.ignore.clone(),
        shard: args.shard,
        tell: &|state, is_news| log.progress(state, is_news),
        warn: &|text| log.warn(text),
    };
    triage.run()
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
    ))
}

fn conclude(log: &Log, summary: &Summary, folder: &Path, lacks_shard: bool) -> ExitCode {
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
