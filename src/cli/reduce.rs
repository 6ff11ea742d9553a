//! The main command: makes a job of the arguments, gives it to the engine, and writes up the result.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};

use super::Signals;
use super::args::ReduceArgs;
use super::log::Log;
use super::narrator::{Narrator, strings_left};
use super::result_files::ResultFiles;
use super::summary::Summary;
use super::wrong_result::Probe;
use crate::archive::{Archive, is_archive};
use crate::case::{Arguments, Case};
use crate::files::{Contents, Destination, InputFile, Output, backups, read_module};
use crate::oracle::{Cancel, Script, ScriptOptions, Test, TestCommand, Tools, would_keep_as};
use crate::reduce::{Failure, Job, StartError};
use crate::report::{self, Reduced, Report, Reporter, Study};
use crate::{Stop, sys};

pub fn run(args: &ReduceArgs, signals: &Signals) -> Result<()> {
    let mut log = Log::new(args.quiet, args.verbose > 0);
    let paths = args.inputs();
    let archive = read_archive(&paths, &log)?;
    let files = paths
        .iter()
        .filter(|_| archive.is_none())
        .map(|path| InputFile::read(path))
        .collect::<Result<Vec<_>>>()?;

    let mut options = args.options(signals.catch()?);
    let cancel = options.start_clock();
    let tools = Tools {
        folder: options.validation.tools.clone(),
    };
    let target_env = options.validation.target_env.as_deref();
    let modules = files
        .into_iter()
        .map(|file| file.module(target_env, &tools, &cancel));
    let modules = modules.collect::<Result<Vec<_>>>()?;
    let wrong_result = args.wrong.test(&args.test, &options.validation)?;
    ensure!(
        wrong_result.is_none() || archive.is_none(),
        "--wrong-result takes a module; `spvmin apply FILE -o FOLDER` takes those of an archive out"
    );
    if archive.is_some() {
        args.built_in.refuse_archive()?;
    }
    let mut words = match &wrong_result {
        Some(test) => test.words.clone(),
        None => args.built_in.words(&args.test, &options.validation)?,
    };
    let (output, contents) = match archive {
        Some(archive) => (
            Output::open_archive(&args.output)?,
            Contents::Archive(archive),
        ),
        None => (
            Output::open(&args.output, &paths, &modules, &tools, &cancel)?,
            Contents::Modules(modules.clone()),
        ),
    };
    let json = args.json.as_deref().map(Destination::open).transpose()?;
    let own_words = if args.test.is_empty() {
        &words
    } else {
        &args.test
    };
    let own_command = TestCommand::new(&own_words[0], &own_words[1..])?;
    refuse_clashes(args, &own_command, &output, json.as_ref())?;

    let criteria = args.criteria(&own_command)?;
    if !criteria.condition.is_script() {
        // A command that is to crash hundreds of times must not leave a core file each time.
        sys::quieten_crashes()?;
    }
    let script_options = ScriptOptions {
        kept_prefix: args.temp_file_prefix.clone(),
        ..args.machine.script_options(&options, &cancel)
    };
    if let Some(first) = &wrong_result {
        let probe = Probe {
            args: &args.wrong,
            tool: &args.test,
            validation: &options.validation,
            criteria: &criteria,
            script_options: &script_options,
            module: &modules[0],
            log: &log,
            cancel: &cancel,
        };
        let chosen = probe
            .choose_inputs(first)
            .with_context(|| args.input.display().to_string())?;
        words = chosen.words;
        options.guide = Some(chosen.guide);
    }
    let script = Script::new(TestCommand::new(&words[0], &words[1..])?, script_options)?;
    let test = Test::new(&script, &criteria, None);
    let mut job = Job {
        journal: output.path().map(|_| output.path_beside(".journal")),
        restart: args.restart,
        program: Some(&words[0]),
        ..Job::new(case_of(args, &words, contents)?, &options, cancel.clone())
    };
    let is_from_backups = resume_in_place(&mut job, &test, &paths, &output, &tools);
    let mut originals = job.input.modules.clone();

    log.start_progress("testing the input");
    let narrator = Narrator {
        log: &log,
        test: &test,
        options: &options,
        inputs: &paths,
        input_bytes: job.input.size(),
    };
    let to_back_up = if is_from_backups { &[] } else { &paths[..] };
    let mut files = ResultFiles::new(&output, to_back_up, &log, &cancel);
    let started = job.run(&test, &mut |event| {
        files.observe(&event)?;
        narrator.narrate(&event, files.size());
        Ok(())
    });
    let mut conclusion = started.map_err(|error| explain_start(error, &args.input))?;
    let is_finished = matches!(conclusion.ending, Ok(Stop::Finished));
    if let Some(held) = files.held().filter(|_| !is_finished)
        && held.digest() != conclusion.best.contents().digest()
    {
        conclusion.best = conclusion.best.holding(held.clone());
    }
    if let Some(pipelines) = &conclusion.best.pipelines {
        originals = pipelines.originals().cloned().collect();
    }
    let reduced = Reduced {
        test: &test,
        options: &options,
        smallest: &conclusion.best,
        originals: &originals,
        has_lineage: is_finished || !files.is_behind(),
        is_finished,
    };
    let search_runs = script.count(|counts| &counts.runs);
    let is_wanted = args.report.is_some() || (args.readable && is_finished);
    let mut study = Ok(None);
    if is_wanted && conclusion.ending.is_ok() && !options.cancel.is_set() {
        study = Study::new(&reduced, &cancel, &conclusion.overtime).map(Some);
    }
    // The result is written, whatever has become of its readable form.
    let result = match &study {
        Ok(Some(study)) if args.readable => &study.readable,
        _ => &conclusion.best,
    };
    files.finish(result, is_finished)?;
    let mut summary = Summary::new(&reduced, &conclusion, result, files.other_failures());
    summary.input_bytes = narrator.input_bytes;
    if let Some(study) = study? {
        summary.note_findings(&study);
        if let Some(folder) = args.report.as_ref().filter(|_| !options.cancel.is_set()) {
            write_report(folder, &study, &paths, &log, &conclusion.overtime)?;
        }
    }
    if args.readable && !is_finished {
        log.warn("the reduction did not finish, so the output is not the readable form");
    }
    log.end_progress();
    if args.edits.scrub {
        summary.strings = Some(strings_left(&log, &conclusion.best));
        if args.temp_file_prefix.is_some() {
            log.warn("the candidates that --temp-file-prefix has kept are not scrubbed");
        }
    }
    summary.count_work(&script, search_runs, log.elapsed());
    summary.print(&log, args.edits.reduce_args);
    let json_written = json.map_or(Ok(()), |json| json.write(summary.json().as_bytes()));
    match conclusion.ending {
        Ok(stop) => log.note(&last_words(stop, &output)),
        Err(failure) => return Err(explain_failure(&failure, &output)),
    }
    json_written
}

/// Several files make one archive.
fn read_archive(paths: &[PathBuf], log: &Log) -> Result<Option<Archive>> {
    if !paths.iter().any(|path| is_archive(path)) {
        return Ok(None);
    }
    let archive = Archive::open(paths, &|text| log.warn(text))?;
    let count = archive.pipelines().count();
    ensure!(
        !archive.roots().is_empty(),
        "{} holds nothing to reduce",
        paths[0].display()
    );
    log.note(&format!("pipelines in the archive: {count}"));
    Ok(Some(archive))
}

fn case_of(args: &ReduceArgs, words: &[OsString], contents: Contents) -> Result<Case> {
    let mut case = Case::of(contents);
    if args.edits.reduce_args {
        ensure!(
            args.test.len() > 1,
            "--reduce-args needs the command as separate words, and it has only one"
        );
        case.arguments = Some(Arguments::new(&words[1..], case.file_count()));
    }
    Ok(case)
}

/// An unfinished reduction in place has replaced its own input. If the journal shows that the files
/// are its work, this makes their backups the input again, and returns true.
fn resume_in_place(
    job: &mut Job,
    test: &Test,
    paths: &[PathBuf],
    output: &Output,
    tools: &Tools,
) -> bool {
    if job.restart || !paths.iter().all(|path| output.replaces(path)) {
        return false;
    }
    let current = job.input.clone();
    let target_env = job.options.validation.target_env.as_deref();
    for generation in 0.. {
        let read_backup = |path: &PathBuf| {
            read_module(
                &backups(path).nth(generation)?,
                target_env,
                tools,
                &job.cancel,
            )
            .ok()
        };
        let earlier = if current.is_closed() {
            let backup = backups(&paths[0]).nth(generation);
            let archive = Archive::open(backup.as_slice(), &|_| {});
            archive.ok().map(Contents::Archive)
        } else {
            paths
                .iter()
                .map(read_backup)
                .collect::<Option<_>>()
                .map(Contents::Modules)
        };
        let Some(earlier) = earlier else { break };
        job.input = current.holding(earlier);
        if job.has_reached(test, &current) {
            return true;
        }
    }
    job.input = current;
    false
}

/// Refuses to write over a file that the reduction needs.
fn refuse_clashes(
    args: &ReduceArgs,
    command: &TestCommand,
    output: &Output,
    json: Option<&Destination>,
) -> Result<()> {
    let inputs = args.inputs();
    let is_test = |file: &Destination| command.program().is_some_and(|program| file.is(program));
    let is_input = |file: &Destination| inputs.iter().any(|input| file.is(input));
    ensure!(
        !output.destinations().any(is_test),
        "the output {} is the test itself",
        args.output.display()
    );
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
            let mut named = inputs
                .iter()
                .map(PathBuf::as_path)
                .chain(command.words().map(Path::new));
            ensure!(
                !named.any(|path| path
                    .canonicalize()
                    .is_ok_and(|path| path.starts_with(&copies))),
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
    if let Some(prefix) = &args.temp_file_prefix {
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

fn write_report(
    folder: &Path,
    study: &Study,
    inputs: &[PathBuf],
    log: &Log,
    cancel: &Cancel,
) -> Result<()> {
    let report = Report {
        study,
        inputs,
        is_found_while_reducing: false,
    };
    let warnings = Reporter::new(cancel).write(folder, &report);
    for warning in warnings.context("the output is written, but no report")? {
        log.warn(&warning);
    }
    log.note(&format!("the report is in {}", folder.display()));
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
