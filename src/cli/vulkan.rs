//! `spvmin vulkan`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, Subcommand};

use super::compile::{CompileArgs, compile};
use super::log;
use super::run_args::{InputArgs, InterpreterArgs, Prepared, read_source};
use super::shared_args::seconds;
use crate::interpret::{self, Mismatch, Stop};
use crate::reflect::Shader;
use crate::vulkan::{self, Device, Loader, Refused, Results, RunOptions, Saved, TimedOut};

// Status 1 is left to drivers, some of which exit with it on an internal error.
const COULD_NOT_TRY: u8 = 2;
const REFUSED: u8 = 3;
pub const DIFFERS: u8 = 4;
pub const UNDEFINED: u8 = 5;
const TIMED_OUT: u8 = 6;
/// Starts the line that says what kind of wrong result a command has found.
pub const WRONG_RESULT: &str = "wrong result: ";

#[derive(Subcommand)]
pub enum Command {
    /// List the devices
    Devices,
    /// Build a pipeline from a shader, or those of a Fossilize archive, so that a crash of the driver is a crash of this command
    #[command(after_help = "Exit status: 0 built, 2 could not try, 3 refused by the driver.")]
    Compile(CompileArgs),
    /// Execute a compute, fragment or vertex shader, and print a digest of each output
    #[command(
        after_help = "Exit status: 0 ran, 2 could not try, 3 refused by the driver, 4 the outputs differ, 6 timed out."
    )]
    Run(RunArgs),
    /// Execute a shader, and judge its outputs by what the interpreter allows
    #[command(
        after_help = "Exit status: 0 right, 2 could not try, 3 refused by the driver, 4 an output is wrong, 5 the run is undefined, 6 timed out."
    )]
    Check(CheckArgs),
}

#[derive(Args)]
pub struct ShaderArgs {
    /// The module: binary, assembly, or a C array of words; for compile, also an archive
    pub file: PathBuf,
    /// The name of the entry point [default: each one for compile, or else the first]
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// A number from `spvmin vulkan devices`, or part of the name of a device or its driver
    #[arg(long, default_value = "0")]
    pub device: String,
    /// Go on even if the device lacks a capability, an extension, or room for the shader
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
struct ExecutionArgs {
    #[command(flatten)]
    shader: ShaderArgs,
    #[command(flatten)]
    inputs: InputArgs,
    /// Give up on a device that has not finished after this many seconds
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Write the inputs and outputs to this folder, and output images as PNG too
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
}

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    execution: ExecutionArgs,
    #[command(flatten)]
    interpreter: InterpreterArgs,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    execution: ExecutionArgs,
    /// Sample the nearest texel, as the interpreter does, and do not filter
    #[arg(long)]
    nearest: bool,
    /// Take the inputs that --save wrote to this folder, and compare the outputs with those there
    #[arg(long, value_name = "DIR")]
    compare: Option<PathBuf>,
    /// How far floats may differ: absolutely up to a magnitude of 1, and relatively above
    #[arg(long, value_name = "T", default_value_t = 0.001, value_parser = tolerance)]
    tolerance: f64,
}

pub fn run(command: &Command) -> ExitCode {
    let result = match command {
        Command::Devices => devices(),
        Command::Compile(args) => compile(args),
        Command::Run(args) => execute(args),
        Command::Check(args) => check(args),
    };
    exit_code(result)
}

/// Prints an error, and chooses the exit status.
pub fn exit_code(result: Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        let status = match error.downcast_ref() {
            Some(Stop::Undefined(_)) => UNDEFINED,
            _ if error.is::<Refused>() => REFUSED,
            _ => COULD_NOT_TRY,
        };
        if status == COULD_NOT_TRY {
            // By these words, --crash and triage know that this is no failure of the driver.
            log::print(&format!("error: spvmin could not try: {error:#}"));
        } else {
            log::print(&format!("error: {error:#}"));
        }
        ExitCode::from(status)
    })
}

fn devices() -> Result<ExitCode> {
    for (index, offer) in Loader::load()?.offers()?.iter().enumerate() {
        print(&format!("{index}  {}", offer.description()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn execute(args: &RunArgs) -> Result<ExitCode> {
    let execution = &args.execution;
    let shader = execution.shader.runnable()?;
    let saved = args.compare.as_deref().map(Saved::open).transpose()?;
    let device = Device::open(&execution.shader.device, true)?;
    let options = interpret::Options {
        subgroup_size: device.subgroup_size(),
        ..Default::default()
    };
    let prepared = execution.inputs.prepare(&shader, saved.as_ref(), options)?;
    // Beside a saved run, an input that is not used means that a tool has optimized it away.
    if saved.is_none() {
        execution.inputs.check_used(&prepared.resources)?;
    }
    if let Some(hazard) = &prepared.hazard
        && !execution.shader.force
    {
        bail!("these inputs may crash a correct driver; {hazard}\n--force tries anyway");
    }
    let results = execution.run(&device, &shader, prepared, args.nearest)?;
    results.digests().try_for_each(|line| print(&line))?;
    let differences = match saved {
        Some(saved) => saved.differences(&results, args.tolerance)?,
        None => Vec::new(),
    };
    execution.save(&results)?;
    differences.iter().for_each(|line| log::print(line));
    Ok(if differences.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(DIFFERS)
    })
}

/// The device sees the shader only if the run is defined.
fn check(args: &CheckArgs) -> Result<ExitCode> {
    let execution = &args.execution;
    let shader = execution.shader.runnable()?;
    let device = Device::open(&execution.shader.device, true)?;
    let options = interpret::Options {
        subgroup_size: device.subgroup_size(),
        ..args.interpreter.options()
    };
    let prepared = execution.inputs.prepare(&shader, None, options)?;
    execution.inputs.warn_of_unused(&prepared.resources);
    let expected = interpret::interpret(&shader, &prepared.resources, &prepared.inputs, options)?;
    let results = execution.run(&device, &shader, prepared, true)?;
    execution.save(&results)?;
    print(&format!(
        "on {}, {}",
        device.offer.name(),
        device.offer.driver()
    ))?;
    super::interpret::summarize(&expected)?;
    Ok(report_mismatches(
        &expected.mismatches(|name| results.output(name)),
    ))
}

/// Prints the first wrong number of each output.
pub fn report_mismatches(mismatches: &[Mismatch]) -> ExitCode {
    if mismatches.is_empty() {
        return ExitCode::SUCCESS;
    }
    let line = |wrong: &[Mismatch]| match wrong.len() - 1 {
        0 => wrong[0].to_string(),
        more => format!("{} (and {more} more)", wrong[0]),
    };
    let lines = Vec::from_iter(mismatches.chunk_by(|a, b| a.output == b.output).map(line));
    report_wrong_result("an output has a value that is not allowed", &lines)
}

pub fn report_wrong_result(kind: &str, details: &[String]) -> ExitCode {
    log::print(&format!("{WRONG_RESULT}{kind}"));
    details.iter().for_each(|detail| log::print(detail));
    ExitCode::from(DIFFERS)
}

impl ExecutionArgs {
    fn run(
        &self,
        device: &Device,
        shader: &Shader,
        prepared: Prepared,
        nearest: bool,
    ) -> Result<Results> {
        let options = RunOptions {
            force: self.shader.force,
            nearest,
            timeout: self.timeout,
        };
        let results = vulkan::run(
            device,
            shader,
            prepared.resources,
            &prepared.inputs,
            options,
        );
        if let Err(error) = &results
            && error.is::<TimedOut>()
        {
            // Closing the device, or the driver's own exit handlers, would wait for the shader.
            log::print(&format!("error: {error}"));
            crate::sys::exit_at_once(TIMED_OUT);
        }
        results
    }

    fn save(&self, results: &Results) -> Result<()> {
        self.save
            .as_deref()
            .map_or(Ok(()), |folder| results.save(folder))
    }
}

impl ShaderArgs {
    fn runnable(&self) -> Result<Shader> {
        read_source(&self.file)?.runnable(self.entry.as_deref())
    }
}

pub fn print(line: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{line}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .ok_or("expected a number from 0 up")
}
