//! The tasks as one type: how a plan's test becomes one, and how one is done.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ash::vk;
use clap::{Parser, Subcommand};
use serde::{Deserialize, Serialize};

use super::args::{FIRST_DEVICE, ValidationArgs};
use super::compile::Compile;
use super::console::{could_not_try, leave_excuse, print_error};
use super::execute::{Execution, Run};
use super::rewriter::ToolFailed;
use super::{HeldDevice, Interpret, Opening, Validate, interpret};
use crate::archive::Archive;
use crate::interpret::Stop;
use crate::plan::{FilePath, Rewriter, RunSettings, Test};
use crate::tools::{Ending, TestCommand, surviving_panic};
use crate::vulkan::{Refused, TimedOut};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Task {
    Device(DeviceTask),
    Interpret(Interpret),
    Validate(Validate),
}

#[derive(Subcommand, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DeviceTask {
    /// Build a pipeline from a shader, or those of a Fossilize archive, so that a crash of the driver is a crash of this command
    #[command(after_help = "Exit status: 0 built, 2 could not try, 3 refused by the driver.")]
    Compile(Compile),
    /// Execute a compute, fragment or vertex shader, and print a digest of each output
    #[command(
        after_help = "Exit status: 0 ran, 2 could not try, 3 refused by the driver, 4 the outputs differ, 6 timed out."
    )]
    Run(Run),
    /// Execute a shader, and judge its outputs by what the interpreter allows
    #[command(
        after_help = "Exit status: 0 right, 2 could not try, 3 refused by the driver, 4 an output is wrong, 5 the run is undefined, 6 timed out."
    )]
    Check(Execution),
}

/// A user's command that is one of those.
#[derive(Parser)]
#[command(name = "spvmin")]
enum Typed {
    #[command(subcommand)]
    Vulkan(DeviceTask),
}

/// Whether the device can be trusted with further tasks after this.
pub fn is_routine(ending: &Ending) -> bool {
    use Ending::{Exited, NotTried, NothingCompared, Right, ShaderAtFault, Undefined, Wrong};
    let is_usual = matches!(
        ending,
        Exited(_)
            | Right(_)
            | Wrong(_)
            | NothingCompared
            | Undefined(_)
            | ShaderAtFault(_)
            | NotTried(_)
    );
    is_usual && !ending.leaves_device_busy()
}

/// Whether the test is `vulkan compile`.
pub fn builds_pipelines(test: &Test, modules: usize) -> bool {
    let Test::Vulkan(command) = test else {
        return false;
    };
    matches!(
        DeviceTask::typed_for(command, modules),
        Some(DeviceTask::Compile(_))
    )
}

impl DeviceTask {
    /// What a command asks of so many modules, if its arguments are those of such a task.
    pub fn typed_for(command: &TestCommand, modules: usize) -> Option<Self> {
        Self::typed(command, &vec!["module".into(); modules]).ok()
    }

    fn typed(command: &TestCommand, files: &[PathBuf]) -> Result<Self> {
        let Typed::Vulkan(task) = Typed::try_parse_from(command.words_on(files))?;
        Ok(task)
    }

    /// What it runs the shader on, unless it runs none or takes that from a saved run.
    pub fn run_settings(&self) -> Option<RunSettings> {
        match self {
            Self::Run(run) if run.compare.is_none() => Some(run.execution.run.clone()),
            Self::Check(check) => Some(check.run.clone()),
            Self::Run(_) | Self::Compile(_) => None,
        }
    }

    /// `archive` is the one that it is given, if it is.
    pub fn opening(&self, archive: Option<&Archive>) -> Result<Opening> {
        match self {
            Self::Compile(compile) => compile.opening(archive),
            Self::Run(Run { execution, .. }) | Self::Check(execution) => Ok(execution.opening()),
        }
    }

    /// The files and folders that it reads.
    pub fn sources_mut(&mut self) -> Vec<&mut FilePath> {
        let (execution, saved) = match self {
            Self::Compile(compile) => {
                return [&mut compile.shader.file]
                    .into_iter()
                    .chain(&mut compile.with)
                    .collect();
            }
            Self::Run(run) => (&mut run.execution, run.compare.as_mut()),
            Self::Check(check) => (check, None),
        };
        let given = execution.run.given.iter_mut().map(|(_, path)| path);
        given
            .chain([&mut execution.shader.file])
            .chain(&mut execution.partner)
            .chain(saved)
            .collect()
    }

    /// The file or the folder that it writes.
    pub fn save_mut(&mut self) -> &mut Option<FilePath> {
        match self {
            Self::Compile(compile) => &mut compile.save,
            Self::Run(Run { execution, .. }) | Self::Check(execution) => &mut execution.save,
        }
    }
}

impl Task {
    /// What one of spvmin's own tests does with these files. It is what [`Test::command`] says in
    /// words, given the same `args` and `run`. It fails if `args` have lost their sense.
    pub fn of(
        test: &Test,
        args: Option<&[OsString]>,
        run: Option<&RunSettings>,
        files: &[PathBuf],
    ) -> Result<Self> {
        let file = FilePath(files[0].clone());
        let settings = run.cloned().unwrap_or_default();
        let parts = |Rewriter { tool, validation }: &Rewriter| {
            let tool = tool.with_args(args.unwrap_or(tool.args()));
            (
                tool.words().cloned().collect(),
                ValidationArgs::of(validation),
            )
        };
        Ok(match test {
            Test::Vulkan(_) => {
                let mut task = DeviceTask::typed(&test.command(args, run), files)?;
                if let DeviceTask::Run(Run { execution, .. }) | DeviceTask::Check(execution) =
                    &mut task
                    && settings.data.is_some()
                {
                    execution.run = settings;
                }
                Self::Device(task)
            }
            Test::WrongOnDevice(device) => {
                let device = device.as_deref().unwrap_or(FIRST_DEVICE).into();
                let mut check = Execution::new(file, device, settings);
                check.partner = files.get(1).cloned().map(FilePath);
                Self::Device(DeviceTask::Check(check))
            }
            Test::WrongRewrite(rewriter) => {
                let (tool, validation) = parts(rewriter);
                Self::Interpret(Interpret::of_tool(file, settings, tool, validation))
            }
            Test::BreaksValidity(rewriter) => {
                let (tool, validation) = parts(rewriter);
                Self::Validate(Validate {
                    file,
                    tool,
                    validation,
                })
            }
            Test::Function | Test::Command(_) | Test::Opcodes(_) => {
                anyhow::bail!("the test is no task")
            }
        })
    }

    /// Has `--wrong-result` give up on the device before the whole run's time is up, so that it
    /// can say why.
    pub fn fit_into(&mut self, time: Duration) {
        if let Self::Device(DeviceTask::Check(check)) = self {
            check.timeout = check.timeout.min(time.mul_f64(0.6));
        }
    }

    /// Does it, and prints what it finds. The device is closed afterwards, unless `keeps_device` and
    /// all has gone as usual.
    pub fn perform(&self, held: &mut HeldDevice, keeps_device: bool) -> Ending {
        let result = surviving_panic(|| match self {
            Self::Device(DeviceTask::Compile(compile)) => {
                compile.perform(held).map(|()| Ending::SUCCESS)
            }
            Self::Device(DeviceTask::Run(run)) => run.perform(held),
            Self::Device(DeviceTask::Check(check)) => check.check(held),
            Self::Interpret(args) => interpret::perform(args),
            Self::Validate(validate) => validate.perform(),
        });
        let ending = match result {
            Ok(result) => result.unwrap_or_else(|error| report_error(&error)),
            Err(panic) => Ending::Panicked(leave_excuse(&panic.to_string())),
        };
        match ending {
            _ if ending.leaves_device_busy() => held.abandon(),
            _ if keeps_device && is_routine(&ending) => held.tidy(),
            _ => held.close(),
        }
        ending
    }
}

fn report_error(error: &anyhow::Error) -> Ending {
    if let Some(ToolFailed(ending)) = error.downcast_ref() {
        return Ending::ToolFailed(ending.clone().into());
    }
    let ending = if let Some(Stop::Undefined(_)) = error.downcast_ref() {
        Ending::Undefined(format!("{error:#}"))
    } else if let Some(Refused { result, .. }) = error.downcast_ref() {
        match *result {
            vk::Result::ERROR_DEVICE_LOST => Ending::DeviceLost,
            _ => Ending::Refused,
        }
    } else if error.is::<TimedOut>() {
        Ending::Unfinished
    } else {
        return could_not_try(error);
    };
    print_error(&format!("error: {error:#}"));
    ending
}
