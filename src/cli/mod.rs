//! Arguments, progress and exit status: the only code that prints.

mod apply;
mod apply_archive;
mod args;
mod built_in;
mod compile;
mod interpret;
mod log;
mod manuals;
mod narrator;
mod reduce;
mod result_files;
mod run_args;
mod shared_args;
mod signals;
mod summary;
mod tool_check;
mod triage;
mod vulkan;
mod wrong_result;

use std::process::ExitCode;

use args::{Cli, Command};
use signals::Signals;

/// Runs the command with the arguments of this process.
pub fn main() -> ExitCode {
    let signals = Signals::default();
    let result = crate::sys::with_large_stack(|| run(Cli::parse(), &signals));
    if let Err(error) = &result {
        log::print(&format!("error: {error:#}"));
    }
    match (signals.received(), result) {
        (Some(signal), _) => ExitCode::from(128 + signal),
        (None, result) => result.unwrap_or(ExitCode::FAILURE),
    }
}

fn run(cli: Cli, signals: &Signals) -> anyhow::Result<ExitCode> {
    match cli {
        Cli::Reduce(args) => reduce::run(&args, signals)?,
        Cli::Command(command) => match *command {
            Command::Reduce(args) => reduce::run(&args, signals)?,
            Command::Apply(args) => apply::run(&args, signals)?,
            Command::Vulkan(command) => return Ok(vulkan::run(&command)),
            Command::Interpret(args) => return Ok(interpret::run(&args)),
            Command::HasOp(args) => return Ok(built_in::has_op(&args)),
            Command::Validate(args) => return Ok(built_in::validate(&args)),
            Command::Passes => manuals::passes()?,
            Command::Triage(args) => return triage::run(&args, signals),
            Command::Merge(args) => return triage::merge(&args),
            Command::Completions { shell } => manuals::completions(shell)?,
            Command::Man { folder } => manuals::man(folder.as_deref())?,
        },
    }
    Ok(ExitCode::SUCCESS)
}
