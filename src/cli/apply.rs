//! `spvmin apply`.

use std::path::Path;
use std::slice::from_ref;

use anyhow::{Context, Result, ensure};

use super::args::ApplyArgs;
use super::result_form::Form;
use super::{Signals, apply_archive};
use crate::analysis::{Facts, Rules, check_limits};
use crate::archive::is_archive_or_folder;
use crate::case::{Case, Constraints, Guide, Offer};
use crate::files::{Contents, Destination, InputFile, Output, Several, is_script_name};
use crate::ir::Module;
use crate::passes::{Row, Work, pass_named};
use crate::plan::RunSettings;
use crate::script;
use crate::tasks::print_error;
use crate::tools::{Cancel, Tools};

pub fn run(args: &ApplyArgs, signals: &Signals) -> Result<()> {
    let passes = args
        .passes
        .iter()
        .map(|name| pass_named(name))
        .collect::<Result<Vec<_>>>()?;
    let tools = Tools {
        folder: args.tools.clone(),
        target_env: args.target_env.clone(),
    };
    let edit = |mut case: Case, cancel: &Cancel| {
        for module in &case.modules {
            check_limits(&Facts::new(module.clone(), Rules::VULKAN))
                .with_context(|| args.input.display().to_string())?;
        }
        for pass in &passes {
            case = apply(pass, case)?;
            ensure!(!cancel.is_set(), "a signal came; nothing was written");
        }
        Ok(case)
    };
    if is_archive_or_folder(&args.input) {
        let edit = |case| edit(case, &Cancel::default());
        return apply_archive::run(&args.input, &args.output, &passes, &edit);
    }
    let file = InputFile::read(&args.input);
    let cancel = signals.catch()?;
    if is_script_name(&args.output) {
        let (mut case, run) = case_for_script(file?, &tools, &cancel)?;
        let output = Output::open(
            &args.output,
            from_ref(&args.input),
            &case.modules,
            &tools,
            &cancel,
        )?;
        case.modules = edit(Case::of(case.contents()), &cancel)?.modules;
        let script = Form::Script(run.into(), tools).contents(&case, None, &cancel)?;
        return write(&output, &args.input, &script, &cancel);
    }
    let module = match file.and_then(|file| file.module(&tools, &cancel)) {
        Ok(module) => module,
        Err(error) if names_folder(&args.output) => {
            let edit = |case| edit(case, &cancel);
            return take_out(error.downcast()?, &args.output, &edit, &tools, &cancel);
        }
        Err(error) => return Err(error),
    };
    let (inputs, modules) = (from_ref(&args.input), from_ref(&module));
    let output = Output::open(&args.output, inputs, modules, &tools, &cancel)?;
    let edited = edit(Case::of_module(module), &cancel)?;
    write(
        &output,
        &args.input,
        &Contents::Modules(edited.modules),
        &cancel,
    )
}

fn write(output: &Output, input: &Path, contents: &Contents, cancel: &Cancel) -> Result<()> {
    if let Some(backup) = output.back_up(input)? {
        print_error(&format!("the input is kept as {}", backup.display()));
    }
    output.write(contents, cancel)
}

/// The shaders of a script's only command with their run, or a module with seeded inputs.
fn case_for_script(file: InputFile, tools: &Tools, cancel: &Cancel) -> Result<(Case, RunSettings)> {
    if !file.is_script() {
        return Ok((
            Case::of_module(file.module(tools, cancel)?),
            RunSettings::default(),
        ));
    }
    let script = file.script(tools, cancel)?;
    let count = script.run_count();
    ensure!(
        count == 1,
        "{}: only a script of one run can be written anew, and this has {count}",
        script.name
    );
    let run = script::runs(&script)?
        .pop()
        .context("the script runs no shader")?;
    Ok((Case::of(Contents::Modules(run.modules)), run.settings))
}

fn names_folder(path: &Path) -> bool {
    let has_separator = path.to_string_lossy().ends_with(std::path::is_separator);
    let is_bare_name = path != "-" && path.extension().is_none() && !path.exists();
    path.is_dir() || has_separator || is_bare_name
}

/// Writes each module under its number and its stage, as in `2.fragment.spv`.
fn take_out(
    Several(found): Several,
    folder: &Path,
    edit: &dyn Fn(Case) -> Result<Case>,
    tools: &Tools,
    cancel: &Cancel,
) -> Result<()> {
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let width = found.len().to_string().len();
    for (index, found) in found.iter().enumerate() {
        ensure!(!cancel.is_set(), "a signal came after {index} modules");
        let module = found.module(tools, cancel)?;
        let stage = match module
            .insts()
            .iter()
            .find_map(|inst| inst.execution_model())
        {
            Some(spirv::ExecutionModel::GLCompute) => ".compute".into(),
            Some(stage) => format!(".{stage:?}").to_lowercase(),
            None => String::new(),
        };
        let path = folder.join(format!("{:0width$}{stage}.spv", index + 1));
        let edited = edit(Case::of_module(module))?;
        Destination::open(&path)?.write(&edited.modules[0].to_bytes())?;
    }
    let count = found.len();
    print_error(&format!("wrote {count} modules to {}", folder.display()));
    Ok(())
}

/// A guided pass goes by a run on the default inputs. Of the edits of any pass that is not just over
/// modules, those are left out that would make the case inconsistent or undefined.
fn apply(pass: &'static Row, mut case: Case) -> Result<Case> {
    if pass.edits_modules() {
        let edit = |module: &Module| pass.apply_all(&Facts::new(module.clone(), Rules::VULKAN));
        case.modules = case.modules.iter().map(edit).collect();
        return Ok(case);
    }
    let is_guided = matches!(pass.work, Work::Guided(_)) && case.pipelines.is_none();
    case.guide = is_guided.then(|| Guide::default().into());
    let constraints = Constraints::new(&case, vec![Rules::VULKAN; case.modules.len()], None)?;
    let mut current = constraints.snapshot(case);
    let mut offer = Offer::of(pass, &current, &constraints);
    for edit in offer.edits.clone() {
        let edited = offer.apply(&current, &constraints, &[edit]);
        if constraints.allow(pass, &current, &edited) {
            offer = Offer::of(pass, &edited, &constraints);
            current = edited;
        }
    }
    Ok(current.case())
}
