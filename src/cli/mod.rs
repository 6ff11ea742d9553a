//! Arguments, progress and exit status: the only code that prints.

mod apply;
mod args;
mod log;
mod reduce;
mod signals;
mod summary;
mod vulkan;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::passes::PASSES;
use args::{Cli, Command};
use signals::Signals;

/// Runs the command with the arguments of this process.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let signals = Signals::default();
    let result = match (cli.command, cli.reduce) {
        (Some(Command::Vulkan(command)), _) => return vulkan::run(&command),
        (Some(Command::Passes), _) => list_passes(),
        (Some(Command::Apply(args)), _) => apply::run(&args, &signals),
        (None, Some(args)) => reduce::run(&args, &signals),
        (None, None) => unreachable!("clap requires an input or a subcommand"),
    };
    if let Err(error) = &result {
        log::print(&format!("error: {error:#}"));
    }
    match (signals.received(), result) {
        (Some(signal), _) => ExitCode::from(128 + signal),
        (None, Ok(())) => ExitCode::SUCCESS,
        (None, Err(_)) => ExitCode::FAILURE,
    }
}

fn list_passes() -> Result<()> {
    let width = PASSES.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let list: String = PASSES.iter().map(|row| format!("{:width$}  {}\n", row.name, row.about)).collect();
    match std::io::stdout().write_all(list.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
