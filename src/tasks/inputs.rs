//! Reads a shader, and all that it runs on.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::console::warn;
use crate::files::{InputFile, Script, read_module};
use crate::interpret::{self, Stop};
use crate::plan::RunSettings;
use crate::reflect::{Inputs, Resource, Shader, Source};
use crate::tools::{Cancel, Tools};
use crate::vulkan::{Saved, read_input};

/// A shader's inputs, laid out for it.
pub(super) struct Prepared {
    pub inputs: Inputs,
    pub resources: Vec<Resource>,
    /// Why these inputs may crash a correct driver.
    pub hazard: Option<Stop>,
}

pub(super) fn read_source(path: &Path) -> Result<Rc<Source>> {
    let module = read_module(path, &Tools::default(), &Cancel::default())?;
    Source::new(path.display().to_string(), module)
}

/// What a task is given to run.
pub(super) enum Runnable {
    /// The entry point that the settings choose, with their specialization.
    Shader(Shader),
    Script(Script),
}

pub(super) fn read_runnable(
    path: &Path,
    partner: Option<&Path>,
    given: &RunSettings,
) -> Result<Runnable> {
    let (file, tools, cancel) = (InputFile::read(path)?, Tools::default(), Cancel::default());
    if file.is_script() {
        ensure!(
            partner.is_none(),
            "a script has its own shaders, and takes no other"
        );
        return Ok(Runnable::Script(file.script(&tools, &cancel)?));
    }
    let module = file.module(&tools, &cancel)?;
    let mut sources = vec![Source::new(path.display().to_string(), module)?];
    sources.extend(partner.map(read_source).transpose()?);
    let shader = given.shader_among(&sources)?;
    // A reduction may have removed the constant, and must be able to go on.
    if let Err(error) = check_specialized(given, &shader) {
        warn(&error.to_string());
    }
    Ok(Runnable::Shader(shader))
}

/// Fails if a value is given for a constant that the shader does not have.
pub fn check_specialized(given: &RunSettings, shader: &Shader) -> Result<()> {
    for (id, _) in &given.spec {
        ensure!(
            shader.source.specialization.iter().any(|own| own.0 == *id),
            "the shader has no specialization constant {id}"
        );
    }
    Ok(())
}

pub fn read_inputs(given: &RunSettings) -> Result<Inputs> {
    let mut inputs = given.seeded_inputs();
    for (name, path) in &given.given {
        let contents = read_input(path).with_context(|| format!("input {name}"))?;
        inputs.given.insert(name.clone(), contents);
    }
    Ok(inputs)
}

/// The files that are given come before the saved inputs, and those before the seed.
pub(super) fn prepare(
    given: &RunSettings,
    shader: &Shader,
    saved: Option<&Saved>,
    options: interpret::Options,
) -> Result<Prepared> {
    let mut inputs = read_inputs(given)?;
    for (name, given) in saved.map(Saved::inputs).transpose()?.unwrap_or_default() {
        inputs.given.entry(name).or_insert(given);
    }
    let (resources, hazard) = interpret::safe_resources(shader, &mut inputs, options)?;
    Ok(Prepared {
        inputs,
        resources,
        hazard,
    })
}

/// Fails if a file or a number is given for an input that is not among the resources.
pub fn check_used(given: &RunSettings, resources: &[Resource]) -> Result<()> {
    let used = resources.iter().filter(|resource| !resource.is_target());
    let used: Vec<&str> = used.map(|resource| resource.name.as_str()).collect();
    let patched = given.patches.iter().map(|patch| &patch.name);
    for name in given.given.iter().map(|file| &file.0).chain(patched) {
        ensure!(
            used.contains(&name.as_str()),
            "the shader uses no input `{name}`; it uses: {}",
            used.join(", ")
        );
    }
    Ok(())
}

/// For a command that tests candidates, which may have lost an input.
pub(super) fn warn_of_unused(given: &RunSettings, resources: &[Resource]) {
    if let Err(error) = check_used(given, resources) {
        warn(&error.to_string());
    }
}
