//! The main command: refuses what it can before any work, tests the input, and reduces.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::args::ReduceArgs;
use super::keeper::Keeper;
use super::log::Log;
use super::shared_args::forbid_core_files;
use super::summary::{Summary, Work};
use super::{Signals, examine};
use crate::files::{Destination, Output, read_module};
use crate::oracle::{Cancel, Script, Test, TestCommand, Tools, Validator};
use crate::reduce::Reduction;
use crate::report::{self, Report, Reporter};
use crate::{Module, Stop};

pub fn run(args: &ReduceArgs, signals: &Signals) -> Result<()> {
    let mut log = Log::new(args.quiet, args.verbose > 0);
    let options = args.options();
    let tools = Tools {
        folder: options.validation.tools.clone(),
    };
    let input = read_module(
        &args.input,
        options.validation.target_env.as_deref(),
        &tools,
        &Cancel::default(),
    )?;
    let command = TestCommand::new(&args.test[0], &args.test[1..])?;

    let interrupt = signals.catch()?;
    let cancel = interrupt.with_time_limit(options.max_time);
    let output = Output::open(&args.output, &tools, &input)?;
    let json = args.json.as_deref().map(Destination::open).transpose()?;
    refuse_clashes(args, &command, &output, json.as_ref())?;
    let reduction = Reduction::new(input.clone(), &options, &interrupt)
        .map_err(|error| anyhow!("{}: {error}", args.input.display()))?;
    let validator = reduction.validity.validator();
    examine::describe_validity(&log, &reduction.validity, &options);

    let condition = args.condition(&log)?;
    if !condition.is_script() {
        forbid_core_files()?;
    }
    log.start_progress("testing the input");
    let script = Script::new(
        command,
        args.temp_file_prefix.clone(),
        args.hang.or(args.timeout),
    )?;
    let mut test = Test::new(script, &condition, args.failure.repeats());
    let examination = examine::test_input(args, &log, &mut test, &input, &cancel)?;
    let jobs = if examination.shared_file.is_some() {
        1
    } else {
        options.job_count()
    };
    if let Some(backup) = output.back_up(&args.input)? {
        log.note(&format!("the input is kept as {}", backup.display()));
    }
    let mut keeper = Keeper::start(&output, &log, &test, &input)?;
    let result = reduction.run(&test, jobs, Default::default(), &cancel, &mut |event| {
        keeper.observe(event)
    });
    let outcome = keeper.finish(result)?;
    let (other_failures, has_fallen_back) = (keeper.other_failures(), keeper.has_fallen_back);
    if examine::accepts_empty_shader(&test, validator, &outcome, &cancel)? {
        log.warn("the test accepts an empty shader, so it is probably wrong: it does not look for this bug");
    }
    if let Some(folder) = args.report.as_ref().filter(|_| !interrupt.is_set()) {
        write_report(args, folder, &test, &input, &outcome.module, &interrupt)?;
        log.note(&format!("the report is in {}", folder.display()));
    }
    log.end_progress();

    let work = Work {
        runs: test.script.runs(),
        timeouts: test.script.timeouts(),
        seconds: log.elapsed().as_secs_f64(),
        jobs: if has_fallen_back { 1 } else { jobs },
        target_env: validator.map(Validator::environment),
        signature: test.signature.as_deref(),
        flaky: examination.hits < examination.runs || has_fallen_back,
        other_failures,
        strings: args
            .scrub
            .then(|| examine::strings_left(&log, &outcome.module)),
    };
    let summary = Summary::new(input.size(), &outcome, work);
    log.detail(&summary.table());
    summary.other_failures().inspect(|list| log.note(list));
    log.note(&summary.headline());
    log.note(&last_words(outcome.stop, &output));
    json.map_or(Ok(()), |json| json.write(summary.json().as_bytes()))
}

/// Refuses to write over a file that the reduction needs.
fn refuse_clashes(
    args: &ReduceArgs,
    command: &TestCommand,
    output: &Output,
    json: Option<&Destination>,
) -> Result<()> {
    let is_test = |destination: &Destination| {
        command
            .program()
            .is_some_and(|program| destination.is(program))
    };
    ensure!(
        !is_test(&output.destination),
        "the output {} is the test itself",
        args.output.display()
    );
    if let Some(json) = json {
        let shares_stdout = matches!(
            (json, &output.destination),
            (Destination::Stdout, Destination::Stdout)
        );
        ensure!(
            !(json.is(&args.input) || json.is(&args.output) || is_test(json) || shares_stdout),
            "--json names the input, the output or the test; give it a file of its own"
        );
    }
    if let Some(folder) = &args.report {
        report::prepare(folder)?;
        let in_report = report::FILES.map(|name| Destination::File(folder.join(name)));
        let clash = in_report
            .iter()
            .find(|file| file.is(&args.input) || is_test(file));
        ensure!(
            clash.is_none(),
            "the report in {} would replace the input or the test",
            folder.display()
        );
    }
    if let Some(prefix) = &args.temp_file_prefix {
        for path in [&args.input, &args.output] {
            ensure!(
                !Script::would_keep_as(prefix, path),
                "--temp-file-prefix would write a candidate over {}",
                path.display()
            );
        }
    }
    Ok(())
}

fn write_report(
    args: &ReduceArgs,
    folder: &Path,
    test: &Test,
    original: &Module,
    module: &Module,
    cancel: &Cancel,
) -> Result<()> {
    let validation = args.options().validation;
    let failure = test
        .signature
        .clone()
        .unwrap_or_else(|| test.condition.to_string());
    let run = test.demonstrate(&module.to_bytes(), cancel)?;
    let report = Report {
        failure: &failure,
        module,
        run: &run,
        original,
        original_path: &args.input,
        is_scrubbed: args.scrub,
    };
    Reporter::new(
        &test.script.command,
        &validation,
        !test.condition.is_script(),
    )
    .write(folder, &report)
}

fn last_words(stop: Stop, output: &Output) -> String {
    let place = output
        .destination
        .file()
        .map_or("wrote the result".into(), |path| {
            format!("wrote {}", path.display())
        });
    let reason = match stop {
        Stop::Finished => return place,
        Stop::StepLimit => "at the step limit",
        Stop::TimeLimit => "at the time limit",
        Stop::Interrupted => "on a signal",
    };
    format!("stopped early {reason}; {place}, and a rerun on it carries on")
}
