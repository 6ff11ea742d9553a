//! `spvmin interpret`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use super::run_args::{InputArgs, InterpreterArgs, read_source, subgroup_size};
use super::shared_args::ValidationArgs;
use super::tool_check::{Reference, check_words};
use super::vulkan::{exit_code, print, report_mismatches};
use crate::interpret::{self, Options, Output, Run};
use crate::vulkan::Saved;

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 defined, 2 not supported or could not try, 4 a compared output is wrong, 5 undefined."
)]
pub struct InterpretArgs {
    /// The module: binary, assembly, or a list of numbers
    file: PathBuf,
    /// The name of the entry point [default: the first]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    interpreter: InterpreterArgs,
    /// How many invocations a subgroup has
    #[arg(long, value_name = "N", default_value_t = interpret::DEFAULT_SUBGROUP_SIZE, value_parser = subgroup_size)]
    subgroup_size: u32,
    /// Print each number that is written: its output, its offset, and what it may be
    #[arg(long)]
    values: bool,
    /// Take the inputs that `vulkan run --nearest --save` wrote to this folder, and judge the outputs there
    #[arg(long, value_name = "DIR")]
    compare: Option<PathBuf>,
    /// Interpret this module too, on the same bytes, and judge its outputs by those of FILE
    #[arg(long, value_name = "MODULE", conflicts_with = "compare")]
    against: Option<PathBuf>,
    /// A tool that rewrites {} into {out}: judge what it writes by FILE
    #[arg(last = true, conflicts_with_all = ["compare", "against"])]
    tool: Vec<OsString>,
    #[command(flatten)]
    validation: ValidationArgs,
}

pub fn run(args: &InterpretArgs) -> ExitCode {
    exit_code(execute(args))
}

fn execute(args: &InterpretArgs) -> Result<ExitCode> {
    let shader = read_source(&args.file)?.runnable(args.entry.as_deref())?;
    let saved = args.compare.as_deref().map(Saved::open).transpose()?;
    let options = Options {
        subgroup_size: args.subgroup_size,
        ..args.interpreter.options()
    };
    let prepared = args.inputs.prepare(&shader, saved.as_ref(), options)?;
    args.inputs.warn_of_unused(&prepared.resources);
    let run = interpret::interpret(&shader, &prepared.resources, &prepared.inputs, options)?;
    if args.values {
        run.outputs.iter().try_for_each(print_values)?;
    } else {
        summarize(&run)?;
    }
    let reference = Reference {
        shader: &shader,
        prepared: &prepared,
        run: &run,
        options,
    };
    if let Some(path) = &args.against {
        let other = read_source(path)?.runnable(Some(&shader.name()))?;
        let theirs = reference
            .run_other(&other)
            .with_context(|| path.display().to_string())?;
        return Ok(report_mismatches(&run.mismatches_with(&theirs)));
    }
    if !args.tool.is_empty() {
        check_words(&args.tool)?;
        return reference.judge_tool(&args.tool, &args.validation.validation());
    }
    let Some(saved) = saved else {
        return Ok(ExitCode::SUCCESS);
    };
    let outputs = saved.outputs()?;
    let actual = |name: &str| Some(&outputs.iter().find(|output| output.0 == name)?.1[..]);
    Ok(report_mismatches(&run.mismatches(actual)))
}

pub fn summarize(run: &Run) -> Result<()> {
    for output in &run.outputs {
        let (name, (known, unspecified)) = (&output.name, output.counts());
        print(&if output.is_unspecified {
            format!("{name}: all of it is unspecified")
        } else {
            format!("{name}: {known} known, {unspecified} unspecified")
        })?;
    }
    if !run.is_complete {
        print("not followed to the end: a branch or an address hangs on an unspecified value")?;
    }
    Ok(())
}

fn print_values(output: &Output) -> Result<()> {
    if output.is_unspecified {
        return print(&format!("{} all unspecified", output.name));
    }
    let mut lines = output.written.iter();
    lines.try_for_each(|(offset, number)| print(&format!("{} {offset} {number}", output.name)))
}
