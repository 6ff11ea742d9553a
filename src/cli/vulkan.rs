//! `spvmin vulkan`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::log;
use crate::files::read_module;
use crate::oracle::{Cancel, Tools};
use crate::vulkan::{self, Device, Loader, Plan, Refused, Shader, Source};

// Status 1 is left to drivers, some of which exit with it on an internal error.
const COULD_NOT_TRY: u8 = 2;
const REFUSED: u8 = 3;

#[derive(Subcommand)]
pub enum Command {
    /// List the devices
    Devices,
    /// Build a pipeline from a shader, so that a crash of the driver is a crash of this command
    #[command(after_help = "Exit status: 0 built, 2 could not try, 3 refused by the driver.")]
    Compile(CompileArgs),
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

pub fn run(command: &Command) -> ExitCode {
    let result = match command {
        Command::Devices => devices(),
        Command::Compile(args) => compile(args),
    };
    result.unwrap_or_else(|error| {
        log::print(&format!("error: {error:#}"));
        ExitCode::from(if error.is::<Refused>() { REFUSED } else { COULD_NOT_TRY })
    })
}

fn devices() -> Result<ExitCode> {
    for (index, offer) in Loader::load()?.offers()?.iter().enumerate() {
        print(&format!("{index}  {}, Vulkan {}, {}", offer.name(), offer.version(), offer.driver()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn compile(args: &CompileArgs) -> Result<ExitCode> {
    let mut shaders = args.shader.read()?;
    let others = args.with.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
    if !others.is_empty() {
        // The other stages fit one entry point at most.
        shaders.truncate(1);
    }
    let plans = shaders.iter().map(|shader| Plan::new(shader, &others)).collect::<Result<Vec<_>>>()?;
    let device = Device::open(&args.shader.device, args.robust)?;
    for (shader, plan) in shaders.iter().zip(&plans) {
        vulkan::compile(&device, plan, args.shader.force)?;
        let (stage, name) = (shader.stage.name(), shader.name());
        print(&format!("built the {stage} shader `{}` on {}", name.escape_debug(), device.offer.name()))?;
    }
    Ok(ExitCode::SUCCESS)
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
