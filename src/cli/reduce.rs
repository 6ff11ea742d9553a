//! The main command: makes a job of the arguments, gives it to the engine, and writes up the result.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, ensure};

use super::Signals;
use super::args::ReduceArgs;
use super::log::Log;
use super::narrator::{Narrator, strings_left};
use super::reduce_input::{self, Start};
use super::result_files::ResultFiles;
use super::result_form::Form;
use super::summary::Summary;
use crate::archive::Archive;
use crate::files::{Contents, Destination, Output, backups, read_module};
use crate::job::{Job, ReportOrder, runner_for};
use crate::oracle::{Tester, would_keep_as};
use crate::plan::Plan;
use crate::reduce::{Failure, StartError, Stop};
use crate::report::{self, Provenance, Reporter};
use crate::sys::is_same_file;
use crate::tools::TestCommand;

pub fn run(args: &ReduceArgs, signals: &Signals) -> Result<()> {
    let mut log = Log::new(args.quiet, args.verbose > 0);
    let paths = args.inputs();
    let (plan, starts, cancel) = reduce_input::read(args, &log, signals)?;
    let Start {
        case: sample, form, ..
    } = &starts[0];
    let tools = plan.edits.validation.programs();
    let output = if sample.pipelines.is_some() || matches!(form, Form::Pipeline(..)) {
        Output::open_archive(&args.output)?
    } else {
        Output::open(&args.output, &paths, &sample.modules, &tools, &cancel)?
    };
    let json = args.json.as_deref().map(Destination::open).transpose()?;
    refuse_clashes(args, &plan, &output, json.as_ref())?;
    if let Some(folder) = args.report.as_ref().filter(|_| plan.edits.scrub) {
        report::remove_unscrubbed(folder)?;
    }

    let runner = runner_for(plan, paths.len().min(sample.file_count()), &cancel)?;
    let Start {
        case: input, form, ..
    } = reduce_input::first_failing(starts, &runner, &log, &cancel)?;
    let (plan, tester) = (&runner.plan, Tester::new(&runner, None));
    let reporter = Reporter::default();
    let mut job = Job::new(plan, input, &tester, cancel.clone());
    job.journal = output.path().map(|_| output.path_beside(".journal"));
    job.restart = args.restart;
    job.report = args.report.clone().map(|folder| ReportOrder {
        reporter: &reporter,
        folder,
        provenance: Provenance {
            inputs: paths.clone(),
            is_found_while_reducing: false,
            ancestor: None,
        },
        wants_workaround: true,
    });
    let is_from_backups = resume_in_place(&mut job, &paths, &output);
    if let Form::Plain = form {
        let earlier = output.read(&cancel);
        job.earlier_output = earlier.filter(|it| it.size() < job.input.size());
    }

    log.start_progress("testing the input");
    let narrator = Narrator {
        log: &log,
        tester: &tester,
        inputs: &paths,
        input_bytes: job.input.size(),
    };
    let to_back_up = if is_from_backups { &[] } else { &paths[..] };
    let earlier = job.earlier_output.clone();
    let mut files = ResultFiles::new(&output, &form, earlier, to_back_up, &log, &cancel);
    let started = job.run(&mut |event| {
        files.observe(&event)?;
        narrator.narrate(&event, files.size());
        Ok(())
    });
    let conclusion = started.map_err(|error| explain_start(error, &args.input))?;
    let (result, mut wrong) = (conclusion.result(plan), None);
    if matches!(form, Form::Script(..)) && conclusion.searched.ending.is_ok() {
        wrong = job.wrong_number_in(result)?;
    }
    files.finish(result, wrong.as_ref(), conclusion.is_finished())?;
    let sizes = [job.input.size(), files.size()];
    let others = files.other_failures();
    let mut summary = Summary::new(&tester, &conclusion, sizes, others, log.elapsed());
    log.end_progress();

    if let Some(folder) = args.report.as_ref().filter(|_| conclusion.has_report) {
        log.note(&format!("the report is in {}", folder.display()));
    }
    if let (Form::Script(..), Some(script)) = (&form, output.script_beside()) {
        log.note(&format!(
            "the result needs its data, and has that in {}",
            script.display()
        ));
    }
    if plan.readable && conclusion.readable.is_none() {
        log.warn("the reduction did not finish, so the output is not the readable form");
    }
    if plan.edits.scrub {
        summary.strings = Some(strings_left(&log, &conclusion.searched.best));
        if plan.limits.kept_prefix.is_some() {
            log.warn("the candidates that --temp-file-prefix has kept are not scrubbed");
        }
    }
    summary.print(&log, plan.edits.reduce_args);
    if let Some((workaround, folder)) = conclusion.workaround.as_ref().zip(args.report.as_ref()) {
        let private = plan.edits.scrub.then(|| output.path_beside(""));
        match report::deliver_workaround(workaround, folder, private.as_deref()) {
            Ok(words) => log.note(&words),
            Err(error) => log.warn(&format!("the workaround is not written: {error:#}")),
        }
    }
    let json_written = json.map_or(Ok(()), |json| json.write(summary.json().as_bytes()));
    match conclusion.searched.ending {
        Ok(stop) => log.note(&last_words(stop, &output)),
        Err(failure) => return Err(explain_failure(&failure, &output)),
    }
    json_written
}

/// An unfinished reduction in place has replaced its own input. If the journal shows that the files
/// are its work, this makes their backups the input again, and returns true.
fn resume_in_place(job: &mut Job, paths: &[PathBuf], output: &Output) -> bool {
    if !paths.iter().all(|path| output.replaces(path)) {
        return false;
    }
    let validation = &job.plan.edits.validation;
    let read_backups = |generation| {
        let backups = paths.iter().filter_map(|it| backups(it).nth(generation));
        let backups = Vec::from_iter(backups);
        if job.input.is_closed() {
            return Archive::open(&backups, &|_| {}).ok().map(Contents::Archive);
        }
        let read = |path: &PathBuf| read_module(path, &validation.programs(), &job.cancel).ok();
        let modules: Option<_> = backups.iter().map(read).collect();
        modules.map(Contents::Modules)
    };
    let inputs = (0..).map_while(read_backups);
    let inputs = Vec::from_iter(inputs.map(|contents| job.input.holding(contents)));
    let Some(input) = inputs.into_iter().rfind(|it| job.has_made(&job.input, it)) else {
        return false;
    };
    job.input = input;
    true
}

/// Refuses to write over a file that the reduction needs.
fn refuse_clashes(
    args: &ReduceArgs,
    plan: &Plan,
    output: &Output,
    json: Option<&Destination>,
) -> Result<()> {
    let inputs = args.inputs();
    let command = plan.test.users_command();
    let program = command.and_then(TestCommand::program);
    let words = command.into_iter().flat_map(TestCommand::words);
    let words = Vec::from_iter(words.map(Path::new));
    let is_test = |file: &Destination| program.is_some_and(|program| file.is(program));
    let is_input = |file: &Destination| inputs.iter().any(|input| file.is(input));
    ensure!(
        !output.destinations().any(is_test),
        "the output {} is the test itself",
        args.output.display()
    );
    // In any other case, a test that writes the output is found out before harm is done.
    let mut in_place = inputs.iter().filter(|input| output.replaces(input));
    ensure!(
        !in_place.any(|input| words.iter().any(|word| is_same_file(input, word))),
        "the command names the file that is reduced in place; {{}} stands for the candidate"
    );
    // An archive that is written there would be part of the input when the command carries on.
    let report = args.report.clone().map(Destination::File);
    for input in &inputs {
        ensure!(
            !output
                .destinations()
                .chain(&report)
                .any(|file| file.is_within(input)),
            "the output or the report is in the input folder {}; put it elsewhere",
            input.display()
        );
    }
    if let Some(json) = json {
        let is_stdout = |file: &Destination| matches!(file, Destination::Stdout);
        let is_output = json.file().is_some_and(|path| output.replaces(path))
            || (is_stdout(json) && output.destinations().any(is_stdout));
        ensure!(
            !(is_input(json) || is_output || is_test(json)),
            "--json names the input, the output or the test; give it a file of its own"
        );
    }
    if let Some(folder) = &args.report {
        report::prepare(folder, inputs.len())?;
        // A new report replaces that folder whole.
        if let Ok(copies) = folder.join(report::COMPANIONS).canonicalize() {
            let named = inputs.iter().map(PathBuf::as_path).chain(words);
            let mut named = named.flat_map(Path::canonicalize);
            ensure!(
                !named.any(|path| path.starts_with(&copies)),
                "the report in {} would replace the input or the test",
                folder.display()
            );
        }
        for name in report::file_names(inputs.len()) {
            let file = Destination::File(folder.join(name));
            ensure!(
                !is_input(&file) && !is_test(&file),
                "the report in {} would replace the input or the test",
                folder.display()
            );
        }
    }
    if let Some(prefix) = &plan.limits.kept_prefix {
        let outputs = output.destinations().filter_map(Destination::file);
        for path in inputs.iter().map(PathBuf::as_path).chain(outputs) {
            ensure!(
                !would_keep_as(prefix, inputs.len(), path),
                "--temp-file-prefix would write a candidate over {}",
                path.display()
            );
        }
    }
    Ok(())
}

fn explain_start(error: StartError, input: &Path) -> Error {
    let input = input.display();
    match error {
        StartError::NotInteresting(objection) => anyhow!("{input} is not interesting: {objection}"),
        StartError::Stopped(stop) => {
            let cause = if stop == Stop::Interrupted {
                "a signal came"
            } else {
                "--max-time ran out"
            };
            anyhow!(
                "{cause} while the input was being validated, tested or scrubbed; nothing was written"
            )
        }
        StartError::Refused(cause) => anyhow!("{input}: {cause}"),
        StartError::Failed(cause) => anyhow!("{cause}"),
    }
}

fn explain_failure(failure: &Failure, output: &Output) -> Error {
    let sequel = match failure {
        Failure::InvalidCandidate { case, .. } => match output.write_beside(".invalid", &case.contents()) {
            Ok(path) => format!("It is in {}", path.display()),
            Err(error) => format!("{error:#}"),
        },
        Failure::NeedsNoShader => "The output is the input again.".into(),
        _ if output.path().is_none() => "The output holds the smallest module that can be trusted.".into(),
        Failure::TestBroken(_) => "The output holds the smallest module that can be trusted. Once the test \
                                   works again, the same command carries on; with --reset, spvmin restores \
                                   the device itself."
            .into(),
        Failure::Other(_) => {
            "The output holds the last gain that could be written, and the same command carries on.".into()
        }
    };
    anyhow!("{failure}\n{sequel}")
}

fn last_words(stop: Stop, output: &Output) -> String {
    let (reason, rerun) = match stop {
        Stop::Finished => ("", ""),
        Stop::StepLimit => (
            "stopped early at the step limit; ",
            ", and the same command with a higher limit carries on",
        ),
        Stop::TimeLimit => (
            "stopped early at the time limit; ",
            ", and the same command carries on",
        ),
        Stop::Interrupted => (
            "stopped early on a signal; ",
            ", and the same command carries on",
        ),
    };
    match output.path() {
        Some(path) => format!("{reason}wrote {}{rerun}", path.display()),
        None => format!("{reason}wrote the result"),
    }
}
