//! The options that say what a shader runs on, for all commands that run one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::log::Log;
use crate::files::read_module;
use crate::interpret::{self, Stop};
use crate::oracle::{Cancel, Tools};
use crate::reflect::{Inputs, Resource, Shader, Source};
use crate::vulkan::{Saved, read_input};

#[derive(Args, Clone)]
pub struct InputArgs {
    /// Where the numbers in buffers, textures and push constants come from [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Fill SET.BINDING, SET.BINDING.ELEMENT or `push` from a file of raw bytes, or a PNG; may be repeated
    #[arg(id = "given", long = "input", value_name = "NAME=FILE", value_parser = input)]
    given: Vec<(String, PathBuf)>,
    /// How many workgroups to dispatch [default: 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = groups)]
    pub groups: Option<[u32; 3]>,
    /// The width and height of the drawn image and of seeded images, and the number of vertices [default: 32]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096))]
    pub size: Option<u32>,
    /// The least size of a seeded storage buffer or texel buffer [default: 4096]
    #[arg(long, value_name = "BYTES")]
    buffer_size: Option<usize>,
}

/// A shader with all that it runs on.
pub struct Prepared {
    pub inputs: Inputs,
    pub resources: Vec<Resource>,
    /// Why these inputs may crash a correct driver.
    pub hazard: Option<Stop>,
}

impl InputArgs {
    /// The options that are given, for another command.
    pub fn words(&self) -> Vec<OsString> {
        let numbers = [
            ("--seed", self.seed.map(|seed| seed.to_string())),
            (
                "--groups",
                self.groups.map(|[x, y, z]| format!("{x},{y},{z}")),
            ),
            ("--size", self.size.map(|size| size.to_string())),
            (
                "--buffer-size",
                self.buffer_size.map(|size| size.to_string()),
            ),
        ];
        let mut words = Vec::new();
        for (flag, value) in numbers {
            words.extend(
                value
                    .into_iter()
                    .flat_map(|value| [flag.into(), value.into()]),
            );
        }
        for (name, path) in &self.given {
            words.extend([
                "--input".into(),
                format!("{name}={}", path.display()).into(),
            ]);
        }
        words
    }

    pub fn read(&self) -> Result<Inputs> {
        let default = Inputs::default();
        let mut inputs = Inputs {
            seed: self.seed.unwrap_or(default.seed),
            groups: self.groups.unwrap_or(default.groups),
            size: self.size.unwrap_or(default.size),
            buffer_size: self.buffer_size.unwrap_or(default.buffer_size),
            ..default
        };
        for (name, path) in &self.given {
            let given = read_input(path).with_context(|| format!("input {name}"))?;
            inputs.given.insert(name.clone(), given);
        }
        Ok(inputs)
    }

    /// The files that are given come before the saved inputs, and those before the seed.
    pub fn prepare(
        &self,
        shader: &Shader,
        saved: Option<&Saved>,
        options: interpret::Options,
    ) -> Result<Prepared> {
        let mut inputs = self.read()?;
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

    /// Fails if a file is given for an input that is not among the resources.
    pub fn check_used(&self, resources: &[Resource]) -> Result<()> {
        let used = resources.iter().filter(|resource| !resource.is_target());
        let used: Vec<&str> = used.map(|resource| resource.name.as_str()).collect();
        for (name, _) in &self.given {
            ensure!(
                used.contains(&name.as_str()),
                "the shader uses no input `{name}`; it uses: {}",
                used.join(", ")
            );
        }
        Ok(())
    }

    /// For a command that tests candidates, which may have lost an input.
    pub fn warn_of_unused(&self, resources: &[Resource]) {
        if let Err(error) = self.check_used(resources) {
            Log::new(false, false).warn(&error.to_string());
        }
    }
}

#[derive(Args)]
pub struct InterpreterArgs {
    /// The most instructions that one invocation may execute in the interpreter [default: 10000000]
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
}

impl InterpreterArgs {
    pub fn options(&self) -> interpret::Options {
        let default = interpret::Options::default();
        interpret::Options {
            step_limit: self.max_steps.unwrap_or(default.step_limit),
            ..default
        }
    }

    pub fn words(&self) -> Vec<OsString> {
        let steps = self.max_steps.iter();
        steps
            .flat_map(|steps| ["--max-steps".into(), steps.to_string().into()])
            .collect()
    }
}

pub fn read_source(path: &Path) -> Result<Rc<Source>> {
    let module = read_module(path, None, &Tools { folder: None }, &Cancel::default())?;
    Source::new(path.display().to_string(), module)
}

pub fn subgroup_size(text: &str) -> Result<u32, &'static str> {
    let size = text.parse().ok();
    size.filter(|size: &u32| size.is_power_of_two() && *size <= 128)
        .ok_or("expected a power of two, up to 128")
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
