//! `spvmin interpret`.

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::args::ValidationArgs;
use super::console::{print, report_mismatches};
use super::inputs::{prepare, read_shader, read_source, warn_of_unused};
use super::rewriter::{Reference, check_words};
use crate::interpret::{self, Output, Run};
use crate::plan::{FilePath, RunSettings};
use crate::tools::Ending;
use crate::vulkan::Saved;

#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[command(
    after_help = "Exit status: 0 defined, 2 not supported or could not try, 4 a compared output is wrong, 5 undefined."
)]
pub struct Interpret {
    /// The module: binary, assembly, or a list of numbers
    file: FilePath,
    #[command(flatten)]
    run: RunSettings,
    /// Print each number that is written: its output, its offset, and what it may be
    #[arg(long)]
    values: bool,
    /// Take the inputs that `vulkan run --nearest --save` wrote to this folder, and judge the outputs there
    #[arg(long, value_name = "DIR")]
    compare: Option<FilePath>,
    /// Interpret this module too, on the same bytes, and judge its outputs by those of FILE
    #[arg(long, value_name = "MODULE", conflicts_with = "compare")]
    against: Option<FilePath>,
    /// A tool that rewrites {} into {out}: judge what it writes by FILE
    #[arg(last = true, conflicts_with_all = ["compare", "against"])]
    tool: Vec<OsString>,
    #[command(flatten)]
    validation: ValidationArgs,
}

impl Interpret {
    pub(super) fn of_tool(
        file: FilePath,
        run: RunSettings,
        tool: Vec<OsString>,
        validation: ValidationArgs,
    ) -> Self {
        Self {
            file,
            run,
            values: false,
            compare: None,
            against: None,
            tool,
            validation,
        }
    }
}

pub(super) fn perform(args: &Interpret) -> Result<Ending> {
    let shader = read_shader(&args.file, &args.run)?;
    let saved = args.compare.as_deref().map(Saved::open).transpose()?;
    let options = args
        .run
        .interpreter_options(interpret::DEFAULT_SUBGROUP_SIZE);
    let prepared = prepare(&args.run, &shader, saved.as_ref(), options)?;
    warn_of_unused(&args.run, &prepared.resources);
    let run = interpret::interpret(&shader, &prepared.resources, &prepared.inputs, options)?;
    let reference = Reference {
        shader: &shader,
        prepared: &prepared,
        run: &run,
        options,
    };
    // If the tool fails, all the output is its own.
    let mut of_tool = None;
    if args.against.is_none() && !args.tool.is_empty() {
        check_words(&args.tool)?;
        of_tool = Some(reference.judge_tool(&args.tool, &args.validation.validation())?);
    }
    if args.values {
        run.outputs.iter().try_for_each(print_values)?;
    } else {
        summarize(&run)?;
    }
    if let Some(ending) = of_tool {
        return Ok(ending);
    }
    if let Some(path) = &args.against {
        let other = read_source(path)?.runnable(Some(&shader.name()))?;
        let theirs = reference
            .run_other(&other)
            .with_context(|| path.display().to_string())?;
        return Ok(report_mismatches(&run.mismatches_with(&theirs)));
    }
    let Some(saved) = saved else {
        return Ok(Ending::SUCCESS);
    };
    let outputs = saved.outputs()?;
    let actual = |name: &str| Some(&outputs.iter().find(|output| output.0 == name)?.1[..]);
    Ok(report_mismatches(&run.mismatches(actual)))
}

pub(super) fn summarize(run: &Run) -> Result<()> {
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
