//! `spvmin vulkan compile`.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::args::ShaderArgs;
use super::console::{print, warn};
use super::inputs::read_source;
use super::{HeldDevice, Opening};
use crate::archive::{Archive, is_archive_or_folder};
use crate::files::Destination;
use crate::plan::{FilePath, RunSettings};
use crate::reflect::Source;
use crate::vulkan::{Application, Compilation, Device, Refused, Replay};

#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compile {
    #[command(flatten)]
    pub(super) shader: ShaderArgs,
    /// The name of the entry point [default: each one]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Take other stages from this module, and do not generate them; or more entries from this archive or folder; may be repeated
    #[arg(long, value_name = "FILE")]
    pub(super) with: Vec<FilePath>,
    /// Turn on robust buffer and image access, which changes the code that drivers generate
    #[arg(long)]
    robust: bool,
    /// Set a specialization constant, in every given stage that has it; may be repeated
    #[arg(long, value_name = "ID=VALUE", value_parser = RunSettings::parse_spec)]
    spec: Vec<(u32, String)>,
    /// Require this subgroup size for the shader
    #[arg(long, value_name = "N", value_parser = RunSettings::parse_subgroup_size)]
    subgroup_size: Option<u32>,
    /// Write the pipelines, with their generated stages, as a Fossilize archive before building them
    #[arg(long, value_name = "FILE.foz")]
    pub(super) save: Option<FilePath>,
}

impl Compile {
    /// For an archive, or else as spvmin's own application.
    pub(super) fn opening(&self, archive: Option<&Archive>) -> Result<Opening> {
        let mut application =
            archive.map_or_else(|| Ok(Application::spvmin(false)), Application::of)?;
        application.is_robust = self.robust;
        Ok(Opening {
            choice: self.shader.device.clone(),
            application,
        })
    }

    pub(super) fn perform(&self, held: &mut HeldDevice) -> Result<()> {
        let paths = Vec::from_iter(
            [&self.shader.file]
                .into_iter()
                .chain(&self.with)
                .map(|path| &**path),
        );
        if is_archive_or_folder(&self.shader.file) {
            compile_archive(self, &paths, held)
        } else {
            compile_modules(self, &paths, held)
        }
    }
}

fn compile_modules(args: &Compile, paths: &[&Path], held: &mut HeldDevice) -> Result<()> {
    let sources = specialized_sources(paths, &args.spec)?;
    let others = &sources[1..];
    let mut shaders = sources[0].shaders(args.entry.as_deref())?;
    if !others.is_empty() {
        // The other stages fit one entry point at most.
        shaders.truncate(1);
    }
    let compilations = shaders
        .iter()
        .map(|shader| Compilation::new(shader, others, args.subgroup_size));
    let compilations = compilations.collect::<Result<Vec<_>>>()?;
    let device = held.open(args.opening(None)?)?;
    if let Some(path) = &args.save {
        save(
            &Compilation::record(&compilations, device)?,
            path,
            paths,
            device,
        )?;
    }
    for (shader, compilation) in shaders.iter().zip(&compilations) {
        compilation.build(device, args.shader.force)?;
        let (stage, name) = (shader.stage.name(), shader.name());
        print(&format!(
            "built the {stage} shader `{}` on {}",
            name.escape_debug(),
            device.offer.name()
        ))?;
    }
    Ok(())
}

fn specialized_sources(paths: &[&Path], values: &[(u32, String)]) -> Result<Vec<Rc<Source>>> {
    let mut sources = Vec::new();
    for path in paths {
        sources.push(read_source(path)?.with_values(values)?);
    }
    for (id, _) in values {
        let mut set = sources.iter().flat_map(|source| &source.specialization);
        // A reduction may have removed the constant, and must be able to go on.
        if !set.any(|(own, _)| own == id) {
            warn(&format!("no stage has a specialization constant {id}"));
        }
    }
    Ok(sources)
}

/// Goes on past a pipeline that cannot be built, since a later one may be the one that crashes.
fn compile_archive(args: &Compile, paths: &[&Path], held: &mut HeldDevice) -> Result<()> {
    ensure!(
        args.spec.is_empty() && args.subgroup_size.is_none() && args.entry.is_none(),
        "an archive has its own entry points, constants and subgroup sizes"
    );
    let archive = Archive::open(paths, &warn)?;
    let count = archive.pipelines().count() + archive.broken_pipelines().count();
    ensure!(
        count > 0,
        "{} holds no pipeline",
        args.shader.file.display()
    );
    let device = held.open(args.opening(Some(&archive))?)?;
    if let Some(path) = &args.save {
        save(&archive, path, paths, device)?;
    }

    let mut replay = Replay::new(device, &archive, args.shader.force);
    let mut skipped = 0;
    let mut built = 0;
    let mut refusal = None;
    for (key, cause) in archive.broken_pipelines() {
        print(&format!("skipped {key}: {cause}"))?;
        skipped += 1;
    }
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
        None => match archive.gaps().first() {
            Some(gap) => bail!("pipelines may be missing, since not all could be read: {gap}"),
            None => Ok(()),
        },
    }
}

fn save(archive: &Archive, path: &Path, inputs: &[&Path], device: &Device) -> Result<()> {
    let destination = Destination::open(path)?;
    destination.file().context("--save takes a regular file")?;
    ensure!(
        !inputs.iter().any(|input| destination.is(input)),
        "--save would replace the input {}",
        path.display()
    );
    ensure!(
        !inputs.iter().any(|input| destination.is_within(input)),
        "--save would add {} to the folder that is the input",
        path.display()
    );
    destination.write_archive(archive)?;
    print(&format!(
        "saved the pipelines as built for {}",
        device.offer.description()
    ))
}
