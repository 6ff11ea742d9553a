//! Reads the input of a single reduction, and finds the case in it.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::Signals;
use super::args::ReduceArgs;
use super::log::Log;
use super::result_form::Form;
use crate::archive::{Archive, is_archive_or_folder};
use crate::case::Case;
use crate::files::{Contents, InputFile, is_archive_name, is_script_name};
use crate::job::{Job, parts_of_pipeline, parts_of_script, runs_pipelines};
use crate::oracle::{Runner, Tester};
use crate::plan::{Plan, RunSettings, Test};
use crate::tools::Cancel;

/// A case that the input holds.
pub struct Start {
    /// Which one it is, for a message.
    place: String,
    pub case: Case,
    pub form: Form,
}

/// The plan, the cases of which one is to be reduced, and what ends the job. Reading a file may wait
/// on a pipe, so signals are caught only after that.
pub fn read(args: &ReduceArgs, log: &Log, signals: &Signals) -> Result<(Plan, Vec<Start>, Cancel)> {
    let paths = args.inputs();
    let archive = read_archive(&paths, log)?;
    let mut files = Vec::new();
    if archive.is_none() {
        for path in &paths {
            files.push(InputFile::read(path)?);
        }
    }
    let mut plan = args.plan(files.len().max(1))?;
    let wants_script = is_script_name(&args.output);
    plan.edits.reduce_inputs = wants_script;
    let cancel = signals.catch()?.with_time_limit(plan.limits.max_time);
    let tools = plan.edits.validation.programs();
    let start = |place: String, case: Case, run: Option<RunSettings>| {
        let run = run.or(plan.run.clone()).unwrap_or_default();
        // Without its data, the result could not be run.
        let form = match wants_script || case.has_data() {
            true => Form::Script(run.into(), tools.clone()),
            false => Form::Plain,
        };
        Start { place, case, form }
    };

    let mut starts = Vec::new();
    if let Some(archive) = archive {
        plan.check_for_archive()?;
        if !runs_pipelines(&plan) {
            ensure!(
                !wants_script,
                "only --wrong-result makes a script of an archive's pipeline"
            );
            starts.push(start(String::new(), Case::of_archive(archive), None));
            return Ok((plan, starts, cancel));
        }
        for key in archive.pipelines() {
            let parts = parts_of_pipeline(&archive, key, &plan).unwrap_or_else(|error| {
                log.warn(&format!("{key} is left out: {error:#}"));
                Vec::new()
            });
            for (module, part) in parts {
                let mut start = start(format!("pipeline {}", part.name), part.case, None);
                if is_archive_name(&args.output) {
                    start.form = Form::Pipeline(archive.only([key]), module);
                }
                starts.push(start);
            }
        }
        ensure!(
            !starts.is_empty(),
            "the archive has no compute, fragment or vertex shader to run"
        );
    } else if files.len() == 1 && files[0].is_script() {
        for part in parts_of_script(&files.remove(0).script(&tools, &cancel)?, &plan)? {
            part.note.iter().for_each(|note| log.warn(note));
            starts.push(start(
                format!("the command on line {}", part.name),
                part.case,
                part.run,
            ));
        }
    } else {
        ensure!(
            files.len() == 1 || !matches!(plan.test, Test::WrongRewrite(_)),
            "a tool's wrong result is judged on one module; leave out --also"
        );
        let decode = |file: InputFile| file.module(&tools, &cancel);
        let modules = files.into_iter().map(decode).collect::<Result<_>>()?;
        starts.push(start(
            String::new(),
            Case::of(Contents::Modules(modules)),
            None,
        ));
    }
    Ok((plan, starts, cancel))
}

/// Several files and folders make one archive.
fn read_archive(paths: &[PathBuf], log: &Log) -> Result<Option<Archive>> {
    if !paths.iter().any(|path| is_archive_or_folder(path)) {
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

/// The first of several cases that shows the failure. For a single one, its job will tell.
pub fn first_failing(
    mut starts: Vec<Start>,
    runner: &Runner,
    log: &Log,
    cancel: &Cancel,
) -> Result<Start> {
    let count = starts.len();
    if count == 1 {
        return Ok(starts.remove(0));
    }
    for (index, start) in starts.into_iter().enumerate() {
        log.progress(&format!("trying shader {} of {count}", index + 1), false);
        let tester = Tester::new(runner, None);
        if Job::new(&runner.plan, start.case.clone(), &tester, cancel.clone()).input_fails()? {
            log.note(&format!("the failure shows in {}", start.place));
            return Ok(start);
        }
        ensure!(
            !cancel.is_set(),
            "stopped before a failing shader was found"
        );
    }
    bail!(
        "the failure shows in none of the input's {count} shaders; `spvmin triage` tells what becomes of each"
    )
}
