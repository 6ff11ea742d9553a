//! What a shader runs on.

use std::ffi::OsString;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::FilePath;
use crate::interpret;
use crate::reflect::{Data, Floats, Inputs, Integers, Patch, Shader, Source, Stage};

/// These are also options of each command that runs a shader.
//
// Stored keys are digests of this struct as JSON. So a field that is added must be left out of that
// while it has its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
pub struct RunSettings {
    /// The name of the entry point to run [default: the first]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub entry: Option<String>,
    /// Where the numbers in buffers, textures and push constants come from [default: 0]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub seed: Option<u64>,
    /// Fill SET.BINDING, SET.BINDING.ELEMENT or `push` from a file of raw bytes, a .npy array or a PNG; may be repeated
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
    /// Set a specialization constant; may be repeated
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID=VALUE", value_parser = Self::parse_spec))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spec: Vec<(u32, String)>,
    /// How many invocations a subgroup has [default: as on the device, or else 32]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = Self::parse_subgroup_size))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subgroup_size: Option<u32>,
    /// Turn on the device's robust buffer and image access, which changes the code that drivers generate
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub robust: bool,
    /// The range of seeded integers, `wide` for all that their type holds, or `floats` for the bits of floats [default: -128..127, or 0..255 if unsigned]
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "LOW..HIGH", allow_hyphen_values = true)
    )]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub integers: Option<Integers>,
    /// The range of seeded floats outside images [default: -1..1]
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "LOW..HIGH", allow_hyphen_values = true)
    )]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub floats: Option<Floats>,
    /// Put numbers of 32 bits into an input, as in push=4,16 or 0.1:8=0.5; may be repeated
    #[cfg_attr(feature = "cli", arg(long = "set", value_name = "NAME[:BYTE]=A,B"))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    /// The most mip levels of a sampled image [default: 1]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..)))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub levels: Option<u32>,
    /// A script's or an application's own, in place of seeded inputs. No option says it: a command
    /// gets it in a script.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Arc<Data>>,
    /// If the data is an application's own: a name for its shader. Undefined behaviour is then a bug
    /// of that shader, and no fault of the inputs.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub captured_shader: Option<String>,
}

impl RunSettings {
    /// The entry point to run, with its specialization.
    pub fn shader_in(&self, source: Rc<Source>) -> Result<Shader> {
        let source = source.with_values(&self.spec)?;
        source.runnable(self.entry.as_deref())
    }

    /// The same of one module. Of two, the fragment shader with the vertex shader before it.
    pub fn shader_among(&self, sources: &[Rc<Source>]) -> Result<Shader> {
        const PAIR: &str = "only a vertex and a fragment shader can be run together";
        let draw = self.data.as_ref().and_then(|data| data.draw.as_ref());
        let (one, other) = match sources {
            [source] => return self.shader_in(source.clone()),
            [one, other] => (one, other),
            _ => bail!(PAIR),
        };
        let find = |source: &Rc<Source>, stage, entry: Option<&str>, spec| {
            let shaders = source.clone().with_values(spec)?.shaders(entry)?;
            shaders
                .into_iter()
                .find(|it| it.stage == stage)
                .context(PAIR)
        };
        let pair = |vertex, fragment| {
            let entry = draw.and_then(|draw| draw.vertex_entry.as_deref());
            let spec = draw.map_or(&self.spec, |draw| &draw.vertex_spec);
            let vertex = find(vertex, Stage::Vertex, entry, spec)?;
            let mut fragment = find(fragment, Stage::Fragment, self.entry.as_deref(), &self.spec)?;
            fragment.vertex_stage = Some(vertex.into());
            anyhow::Ok(fragment)
        };
        pair(one, other).or_else(|error| pair(other, one).map_err(|_| error))
    }

    /// The inputs, without those that come from files.
    pub fn seeded_inputs(&self) -> Inputs {
        let default = Inputs::default();
        Inputs {
            seed: self.seed.unwrap_or(default.seed),
            groups: self.groups.unwrap_or(default.groups),
            size: self.size.unwrap_or(default.size),
            buffer_size: self.buffer_size.unwrap_or(default.buffer_size),
            levels: self.levels.unwrap_or(default.levels),
            integers: self.integers,
            floats: self.floats,
            patches: self.patches.clone(),
            subgroup_size: self.subgroup_size,
            is_robust: self.robust,
            data: self.data.clone(),
            ..default
        }
    }

    /// Whether they say which numbers the seeded inputs are to have.
    pub fn fixes_numbers(&self) -> bool {
        self.seed.is_some()
            || self.data.is_some()
            || self.integers.is_some()
            || self.floats.is_some()
            || !self.patches.is_empty()
    }

    /// `subgroup_size` counts unless the settings have their own.
    pub fn interpreter_options(&self, subgroup_size: u32) -> interpret::Options {
        let default = interpret::Options::default();
        interpret::Options {
            step_limit: self.max_steps.unwrap_or(default.step_limit),
            subgroup_size: self.subgroup_size.unwrap_or(subgroup_size),
            ..default
        }
    }

    /// As options of a command. With real data, the command gets a script that says the rest.
    pub fn words(&self) -> Vec<OsString> {
        if self.data.is_some() {
            let rest = Self {
                max_steps: self.max_steps,
                ..Self::default()
            };
            return rest.words();
        }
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
        for (id, value) in &self.spec {
            add("--spec", Some(format!("{id}={value}")));
        }
        add(
            "--subgroup-size",
            self.subgroup_size.map(|it| it.to_string()),
        );
        add("--integers", self.integers.map(|it| it.to_string()));
        add("--floats", self.floats.map(|it| it.to_string()));
        for patch in &self.patches {
            add("--set", Some(patch.to_string()));
        }
        add("--levels", self.levels.map(|it| it.to_string()));
        if self.robust {
            words.push("--robust".into());
        }
        words
    }

    /// The options that these have and `other` has not, for a message.
    pub fn options_beyond(&self, other: &Self) -> String {
        let options = |settings: &Self| {
            let words = settings.words();
            let options = words.chunks(2).map(|option| option.join(" ".as_ref()));
            Vec::from_iter(options.map(|option| option.to_string_lossy().into_owned()))
        };
        let (mut own, others) = (options(self), options(other));
        own.retain(|option| !others.contains(option));
        own.join(" ")
    }

    pub fn parse_spec(text: &str) -> Result<(u32, String), &'static str> {
        let parts = text.split_once('=');
        let parsed = parts.and_then(|(id, value)| Some((id.parse().ok()?, value.into())));
        parsed.ok_or("expected a constant's id and its value, such as 3=2")
    }

    pub fn parse_subgroup_size(text: &str) -> Result<u32, &'static str> {
        let size = text.parse().ok();
        size.filter(|size: &u32| size.is_power_of_two() && *size <= 128)
            .ok_or("expected a power of two, up to 128")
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
