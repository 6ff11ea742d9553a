//! What a shader runs on.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::FilePath;
use crate::interpret;

/// These are also options of each command that runs a shader.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
pub struct RunSettings {
    /// The name of the entry point to run [default: the first]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub entry: Option<String>,
    /// Where the numbers in buffers, textures and push constants come from [default: 0]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub seed: Option<u64>,
    /// Fill SET.BINDING, SET.BINDING.ELEMENT or `push` from a file of raw bytes, or a PNG; may be repeated
    #[cfg_attr(feature = "cli", arg(id = "given", long = "input", value_name = "NAME=FILE", value_parser = input))]
    pub given: Vec<(String, FilePath)>,
    /// How many workgroups to dispatch [default: 1]
    #[cfg_attr(feature = "cli", arg(long, value_name = "X[,Y[,Z]]", value_parser = groups))]
    pub groups: Option<[u32; 3]>,
    /// The width and height of the drawn image and of seeded images, and the number of vertices [default: 32]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096)))]
    pub size: Option<u32>,
    /// The least size of a seeded storage buffer or texel buffer [default: 4096]
    #[cfg_attr(feature = "cli", arg(long, value_name = "BYTES"))]
    pub buffer_size: Option<usize>,
    /// The most instructions that one invocation may execute in the interpreter [default: 10000000]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub max_steps: Option<u64>,
}

impl RunSettings {
    pub fn interpreter_options(&self, subgroup_size: u32) -> interpret::Options {
        let default = interpret::Options::default();
        interpret::Options {
            step_limit: self.max_steps.unwrap_or(default.step_limit),
            subgroup_size,
            ..default
        }
    }

    /// As options of a command.
    pub fn words(&self) -> Vec<OsString> {
        let mut words = Vec::new();
        let mut add = |flag: &str, value: Option<String>| {
            words.extend(value.into_iter().flat_map(|it| [flag.into(), it.into()]));
        };
        add("--entry", self.entry.clone());
        add("--seed", self.seed.map(|seed| seed.to_string()));
        add(
            "--groups",
            self.groups.map(|[x, y, z]| format!("{x},{y},{z}")),
        );
        add("--size", self.size.map(|size| size.to_string()));
        add("--buffer-size", self.buffer_size.map(|it| it.to_string()));
        for (name, path) in &self.given {
            add("--input", Some(format!("{name}={}", path.display())));
        }
        add("--max-steps", self.max_steps.map(|it| it.to_string()));
        words
    }
}

#[cfg(feature = "cli")]
fn input(text: &str) -> Result<(String, FilePath), &'static str> {
    let (name, file) = text
        .split_once('=')
        .ok_or("expected a name and a file, such as 0.1=data.bin")?;
    // The first element of an array goes by the name of its binding.
    let name = name
        .strip_suffix(".0")
        .filter(|binding| binding.contains('.'))
        .unwrap_or(name);
    Ok((name.into(), FilePath(file.into())))
}

#[cfg(feature = "cli")]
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
