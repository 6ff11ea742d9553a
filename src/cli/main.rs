//! Runs the command that the arguments name.

use std::process::ExitCode;

use anyhow::Result;

use super::args::{Command, VulkanCommand};
use super::{Signals, apply, capture, has_op, manuals, parse, reduce, triage};
use crate::tasks::{HeldDevice, Task, could_not_try, print, print_error};
use crate::tools::{Ending, cache_switches};
use crate::vulkan::Loader;
use crate::{sys, worker};

/// Runs the command with the arguments of this process.
pub fn main() -> ExitCode {
    let signals = Signals::default();
    let result = sys::with_large_stack(|| run(parse::command(), &signals));
    if let Err(error) = &result {
        print_error(&format!("error: {error:#}"));
    }
    match (signals.received(), result) {
        (Some(signal), _) => ExitCode::from(128 + signal),
        (None, result) => result.unwrap_or(ExitCode::FAILURE),
    }
}

fn run(command: Command, signals: &Signals) -> Result<ExitCode> {
    match command {
        Command::Reduce(args) => reduce::run(&args, signals)?,
        Command::Apply(args) => apply::run(&args, signals)?,
        Command::Vulkan(VulkanCommand::Devices) => {
            return Ok(exit_code(
                list_devices().unwrap_or_else(|error| could_not_try(&error)),
            ));
        }
        Command::Vulkan(VulkanCommand::Task(task)) => {
            for (name, value) in cache_switches() {
                // SAFETY: no other thread is at work yet.
                unsafe { std::env::set_var(name, value) };
            }
            return Ok(perform(Task::Device(*task)));
        }
        Command::Interpret(args) => return Ok(perform(Task::Interpret(*args))),
        Command::Validate(args) => return Ok(perform(Task::Validate(args))),
        Command::HasOp(args) => return Ok(exit_code(has_op::has_op(&args))),
        Command::Worker { with_device: true } => return Ok(exit_code(worker::serve()?)),
        Command::Worker { with_device: false } => worker::host(&signals.catch()?)?,
        Command::Passes => manuals::passes()?,
        Command::Capture(args) => return capture::run(&args, signals),
        Command::Triage(args) => return triage::run(&args, signals),
        Command::Merge(args) => return triage::merge(&args),
        Command::Completions { shell } => manuals::completions(shell)?,
        Command::Man { folder } => manuals::man(folder.as_deref())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list_devices() -> Result<Ending> {
    for (index, offer) in Loader::load()?.offers()?.iter().enumerate() {
        print(&format!("{index}  {}", offer.description()))?;
    }
    Ok(Ending::SUCCESS)
}

fn perform(task: Task) -> ExitCode {
    let ending = task.perform(&mut HeldDevice::default(), false);
    // A worker does not print this, so that a failing tool's output stays the tool's alone.
    if let Some(fault) = ending.tools_fault() {
        could_not_try(&anyhow::Error::msg(fault));
    }
    exit_code(ending)
}

fn exit_code(ending: Ending) -> ExitCode {
    let status = ending.status().unwrap_or(1) as u8;
    if ending.leaves_device_busy() {
        // The driver's own exit handlers would wait for the shader.
        sys::exit_at_once(status);
    }
    ExitCode::from(status)
}
