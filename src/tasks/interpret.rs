//! `spvmin interpret`.

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::args::ValidationArgs;
use super::console::print;
use super::inputs::{Runnable, prepare, read_runnable, read_source, warn_of_unused};
use super::judgement::{judge, summarize};
use super::rewriter::{check_words, judge_tool, run_other};
use super::script;
use crate::divergence::{Actual, Trial};
use crate::interpret::{self, Output};
use crate::plan::{FilePath, RunSettings};
use crate::reflect::Shader;
use crate::tools::Ending;
use crate::vulkan::Saved;

#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[command(
    after_help = "Exit status: 0 defined, 2 not supported, could not try or nothing to compare, 4 a compared output is wrong, 5 undefined."
)]
pub struct Interpret {
    /// The module (binary, assembly, or a list of numbers), or a test script
    file: FilePath,
    /// The other one, if a vertex and a fragment shader are to run together
    #[arg(value_name = "OTHER", conflicts_with_all = ["against", "tool"])]
    partner: Option<FilePath>,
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
            partner: None,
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
    let script = match read_runnable(&args.file, args.partner.as_deref(), &args.run)? {
        Runnable::Shader(shader) => return perform_on(args, &shader),
        Runnable::Script(script) => script,
    };
    if args.compare.is_none() && args.against.is_none() && args.tool.is_empty() {
        return script::interpret(&script, &args.run, |run| match args.values {
            true => run.outputs.iter().try_for_each(print_values),
            false if script.has_expectations() => Ok(()),
            false => summarize(run),
        });
    }
    if args.tool.is_empty() {
        script::ensure_one_run(&script, "--compare and --against")?;
    }
    script::judge_each(&script, &args.run, |shader, run| {
        perform_on(
            &Interpret {
                run,
                ..args.clone()
            },
            shader,
        )
    })
}

fn perform_on(args: &Interpret, shader: &Shader) -> Result<Ending> {
    let saved = args.compare.as_deref().map(Saved::open).transpose()?;
    let mut options = args
        .run
        .interpreter_options(interpret::DEFAULT_SUBGROUP_SIZE);
    let prepared = prepare(&args.run, shader, saved.as_ref(), options)?;
    warn_of_unused(&args.run, &prepared.resources);
    options.tolerates_undefined_outputs =
        saved.is_some() || args.against.is_some() || !args.tool.is_empty();
    let run = interpret::interpret(shader, &prepared.resources, &prepared.inputs, options)?;
    let trial = Trial {
        shader,
        resources: &prepared.resources,
        inputs: &prepared.inputs,
        options,
        expected: &run,
    };
    // If the tool fails, all the output is its own.
    let mut of_tool = None;
    if args.against.is_none() && !args.tool.is_empty() {
        check_words(&args.tool)?;
        of_tool = Some(judge_tool(
            trial,
            &args.tool,
            &args.validation.validation(),
        )?);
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
        let mut trial = trial;
        trial.options.tolerates_undefined_outputs = false;
        let theirs =
            run_other(trial, &read_source(path)?).with_context(|| path.display().to_string())?;
        return Ok(judge(trial, &Actual::Interpreted(Box::new(theirs)), None));
    }
    let Some(saved) = saved else {
        return Ok(Ending::SUCCESS);
    };
    Ok(judge(trial, &Actual::Executed(saved.outputs()?), None))
}

fn print_values(output: &Output) -> Result<()> {
    if output.is_unspecified {
        return print(&format!("{} all unspecified", output.name));
    }
    let mut lines = output.written.iter();
    lines.try_for_each(|(offset, number)| print(&format!("{} {offset} {number}", output.name)))
}
