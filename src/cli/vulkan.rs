//! `spvmin vulkan`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};

use super::log;
use crate::files::read_module;
use crate::oracle::{Cancel, Tools};
use crate::vulkan::{self, Device, Inputs, Loader, Refused, Shader, Source};

// Status 1 is left to drivers, some of which exit with it on an internal error.
const COULD_NOT_TRY: u8 = 2;
const REFUSED: u8 = 3;
const DIFFERS: u8 = 4;

#[derive(Subcommand)]
pub enum Command {
    /// List the devices
    Devices,
    /// Build a pipeline from a shader, so that a crash of the driver is a crash of this command
    #[command(after_help = "Exit status: 0 built, 2 could not try, 3 refused by the driver.")]
    Compile(CompileArgs),
    /// Execute a compute shader or draw with a fragment shader, and print a digest of each output
    #[command(
        after_help = "Exit status: 0 ran, 2 could not try, 3 refused by the driver, 4 the outputs differ."
    )]
    Run(RunArgs),
}

#[derive(Args)]
struct ShaderArgs {
    /// The module: binary, assembly, or a C array of words
    file: PathBuf,
    /// The name of the entry point [default: each one for compile, the first for run]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// A number from `spvmin vulkan devices`, or part of the name of a device or its driver
    #[arg(long, default_value = "0")]
    device: String,
    /// Go on even if the device lacks a capability, an extension, or room for the shader
    #[arg(long)]
    force: bool,
}

#[derive(Args)]
pub struct CompileArgs {
    #[command(flatten)]
    shader: ShaderArgs,
    /// Take other stages from this module, and do not generate them; may be repeated
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,
    /// Turn on robust buffer and image access, which changes the code that drivers generate
    #[arg(long)]
    robust: bool,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    shader: ShaderArgs,
    /// Where the numbers in buffers, textures and push constants come from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Fill SET.BINDING, SET.BINDING.ELEMENT or `push` from a file of raw bytes, or a PNG; may be repeated
    #[arg(long, value_name = "NAME=FILE", value_parser = input)]
    input: Vec<(String, PathBuf)>,
    /// How many workgroups to dispatch
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = groups)]
    groups: [u32; 3],
    /// The width and height of the drawn image, and of seeded images
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..=4096))]
    size: u32,
    /// The least size of a seeded storage buffer or texel buffer
    #[arg(long, value_name = "BYTES", default_value_t = 4096)]
    buffer_size: usize,
    /// Write the inputs and outputs to this folder, and output images as PNG too
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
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
    };
    result.unwrap_or_else(|error| {
        log::print(&format!("error: {error:#}"));
        ExitCode::from(if error.is::<Refused>() {
            REFUSED
        } else {
            COULD_NOT_TRY
        })
    })
}

fn devices() -> Result<ExitCode> {
    for (index, offer) in Loader::load()?.offers()?.iter().enumerate() {
        print(&format!(
            "{index}  {}, Vulkan {}, {}",
            offer.name(),
            offer.version(),
            offer.driver()
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn compile(args: &CompileArgs) -> Result<ExitCode> {
    let mut shaders = args.shader.read()?;
    let others = args
        .with
        .iter()
        .map(|path| read(path))
        .collect::<Result<Vec<_>>>()?;
    if !others.is_empty() {
        // The other stages fit one entry point at most.
        shaders.truncate(1);
    }
    let device = Device::open(&args.shader.device, args.robust)?;
    for shader in &shaders {
        vulkan::compile(&device, shader, &others, args.shader.force)?;
        let (stage, name) = (shader.stage.name(), shader.name());
        print(&format!(
            "built the {stage} shader `{}` on {}",
            name.escape_debug(),
            device.offer.name()
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn execute(args: &RunArgs) -> Result<ExitCode> {
    let shaders = args.shader.read()?;
    let shader = shaders.iter().find(|shader| shader.can_run());
    let shader = shader.context("only a compute shader or a fragment shader can be run")?;
    let saved = args
        .compare
        .as_deref()
        .map(vulkan::Saved::open)
        .transpose()?;
    let inputs = Inputs {
        seed: args.seed,
        files: args.input.iter().cloned().collect(),
        saved: saved.as_ref(),
        groups: args.groups,
        size: args.size,
        buffer_size: args.buffer_size,
    };
    let device = Device::open(&args.shader.device, true)?;
    let results = vulkan::run(&device, shader, &inputs, args.shader.force)?;
    results.digests().try_for_each(|line| print(&line))?;
    let differences = saved
        .map(|saved| saved.differences(&results, args.tolerance))
        .transpose()?
        .unwrap_or_default();
    if let Some(folder) = &args.save {
        results.save(folder)?;
    }
    differences
        .iter()
        .for_each(|difference| log::print(difference));
    Ok(if differences.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(DIFFERS)
    })
}

impl ShaderArgs {
    fn read(&self) -> Result<Vec<Shader>> {
        read(&self.file)?.shaders(self.entry.as_deref())
    }
}

fn read(path: &Path) -> Result<Rc<Source>> {
    let module = read_module(path, None, &Tools { folder: None }, &Cancel::default())?;
    Source::new(path.display().to_string(), module)
}

fn print(line: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{line}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn input(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, file) = text
        .split_once('=')
        .ok_or("expected a name and a file, such as 0.1=data.bin")?;
    // The first element of an array goes by the name of its binding.
    let name = name
        .strip_suffix(".0")
        .filter(|binding| binding.contains('.'))
        .unwrap_or(name);
    Ok((name.into(), file.into()))
}

fn groups(text: &str) -> Result<[u32; 3], &'static str> {
    let counts: Option<Vec<u32>> = text
        .split(',')
        .map(|count| count.parse().ok().filter(|&count| count > 0))
        .collect();
    let counts = counts
        .filter(|counts| counts.len() <= 3)
        .ok_or("expected one to three numbers above 0")?;
    Ok([0, 1, 2].map(|axis| counts.get(axis).copied().unwrap_or(1)))
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .ok_or("expected a number from 0 up")
}
