//! `spvmin vulkan compile`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::log;
use super::run_args::{read_source, subgroup_size};
use super::vulkan::{ShaderArgs, print};
use crate::archive::{Archive, is_archive};
use crate::files::Destination;
use crate::reflect::Source;
use crate::vulkan::{Application, Compilation, Device, Refused, Replay, SAVED_FOR};

#[derive(Args)]
pub struct CompileArgs {
    #[command(flatten)]
    shader: ShaderArgs,
    /// Take other stages from this module, and do not generate them; or more entries from this archive; may be repeated
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,
    /// Turn on robust buffer and image access, which changes the code that drivers generate
    #[arg(long)]
    robust: bool,
    /// Set a specialization constant, in every given stage that has it; may be repeated
    #[arg(long, value_name = "ID=VALUE", value_parser = assignment)]
    spec: Vec<(u32, String)>,
    /// Require this subgroup size for the shader
    #[arg(long, value_name = "N", value_parser = subgroup_size)]
    subgroup_size: Option<u32>,
    /// Write the pipelines, with their generated stages, as a Fossilize archive before building them
    #[arg(long, value_name = "FILE.foz")]
    save: Option<PathBuf>,
}

pub fn compile(args: &CompileArgs) -> Result<ExitCode> {
    let paths = Vec::from_iter([&args.shader.file].into_iter().chain(&args.with));
    if is_archive(&args.shader.file) {
        compile_archive(args, &paths)?;
    } else {
        compile_modules(args, &paths)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn compile_modules(args: &CompileArgs, paths: &[&PathBuf]) -> Result<()> {
    let sources = specialized_sources(paths, &args.spec)?;
    let others = &sources[1..];
    let mut shaders = sources[0].shaders(args.shader.entry.as_deref())?;
    if !others.is_empty() {
        // The other stages fit one entry point at most.
        shaders.truncate(1);
    }
    let compilations = shaders
        .iter()
        .map(|shader| Compilation::new(shader, others, args.subgroup_size));
    let compilations = compilations.collect::<Result<Vec<_>>>()?;
    let device = Device::open_for(&args.shader.device, &Application::spvmin(args.robust))?;
    if let Some(path) = &args.save {
        save(
            &Compilation::record(&compilations, &device)?,
            path,
            paths,
            &device,
        )?;
    }
    for (shader, compilation) in shaders.iter().zip(&compilations) {
        compilation.build(&device, args.shader.force)?;
        let (stage, name) = (shader.stage.name(), shader.name());
        print(&format!(
            "built the {stage} shader `{}` on {}",
            name.escape_debug(),
            device.offer.name()
        ))?;
    }
    Ok(())
}

fn specialized_sources(paths: &[&PathBuf], values: &[(u32, String)]) -> Result<Vec<Rc<Source>>> {
    let mut sources = Vec::new();
    for path in paths {
        sources.push(read_source(path)?.with_values(values)?);
    }
    for (id, _) in values {
        let mut set = sources.iter().flat_map(|source| &source.specialization);
        // A reduction may have removed the constant, and must be able to go on.
        if !set.any(|(own, _)| own == id) {
            log::print(&format!(
                "warning: no stage has a specialization constant {id}"
            ));
        }
    }
    Ok(sources)
}

/// Goes on past a pipeline that cannot be built, since a later one may be the one that crashes.
fn compile_archive(args: &CompileArgs, paths: &[&PathBuf]) -> Result<()> {
    ensure!(
        args.spec.is_empty() && args.subgroup_size.is_none() && args.shader.entry.is_none(),
        "an archive has its own entry points, constants and subgroup sizes"
    );
    let archive = Archive::open(paths, &|text| log::print(&format!("warning: {text}")))?;
    let count = archive.pipelines().count();
    ensure!(
        count > 0,
        "{} holds no pipeline",
        args.shader.file.display()
    );
    let mut application = Application::of(&archive)?;
    application.is_robust = args.robust;
    let device = Device::open_for(&args.shader.device, &application)?;
    if let Some(path) = &args.save {
        save(&archive, path, paths, &device)?;
    }

    let mut replay = Replay::new(&device, &archive, args.shader.force);
    let mut skipped = 0;
    let mut built = 0;
    let mut refusal = None;
    for key in archive.pipelines() {
        match replay.build(key) {
            Ok(()) => built += 1,
            Err(error) if error.is::<Refused>() => {
                print(&format!("refused {key}"))?;
                refusal.get_or_insert(error);
            }
            Err(error) => {
                let cause = format!("{error:#}");
                print(&format!("skipped {key}: {}", cause.replace('\n', "; ")))?;
                skipped += 1;
            }
        }
    }
    print(&format!(
        "built {built} of {count} pipelines on {}",
        device.offer.name()
    ))?;
    match refusal {
        Some(error) => Err(error),
        None if skipped > 0 => bail!("{skipped} of {count} pipelines had to be skipped"),
        None => Ok(()),
    }
}

fn save(archive: &Archive, path: &Path, inputs: &[&PathBuf], device: &Device) -> Result<()> {
    let destination = Destination::open(path)?;
    destination.file().context("--save takes a regular file")?;
    ensure!(
        !inputs.iter().any(|input| destination.is(input)),
        "--save would replace the input {}",
        path.display()
    );
    destination.write_archive(archive)?;
    print(&format!("{SAVED_FOR}{}", device.offer.description()))
}

fn assignment(text: &str) -> Result<(u32, String), &'static str> {
    let parts = text.split_once('=');
    let parsed = parts.and_then(|(id, value)| Some((id.parse().ok()?, value.into())));
    parsed.ok_or("expected a constant's id and its value, such as 3=2")
}
