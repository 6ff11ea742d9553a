//! Makes the cases from a folder of modules, and splits them into two halves.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fastrand::Rng;
use spvmin::Module;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::planted::{Planted, SHAPES};
use crate::program::{Kind, Program};
use crate::real::{Ending, Tools};

/// The share of the modules in which operations have to survive `spirv-opt -O`, which is slow.
const OPTIMIZED: f32 = 0.6;

/// A module of which the optimizer leaves fewer kinds of operation gets no such test.
const LEAST_KINDS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Half {
    Tuning,
    Unseen,
}

pub struct Case {
    /// Its family, a slash, and its module.
    pub name: String,
    pub module: Module,
    pub test: Test,
}

pub enum Test {
    /// The command fails as it did on the input.
    Fails(String, Ending),
    /// These kinds of operation survive a real optimizer.
    Survives(Vec<Kind>),
    Planted(Planted),
}

impl Case {
    pub fn wrong_message(&self) -> String {
        let Some(program) = Program::parse(&self.module.to_bytes()) else {
            return String::new();
        };
        let operations = (0..program.insts.len()).filter(|&at| program.is_operation(at));
        let mut random = Rng::with_seed(xxh3_64_with_seed(self.name.as_bytes(), 0));
        let chosen = random.choice(Vec::from_iter(operations));
        chosen.map_or(String::new(), |at| format!("Op{:?}", program.op(at)))
    }
}

impl Test {
    pub fn accepts(&self, module: &[u8], tools: &Tools) -> Result<bool> {
        Ok(match self {
            Self::Fails(command, first) => {
                tools.run(command, module)?.identity() == first.identity()
            }
            Self::Survives(kinds) => {
                let left = tools.optimize(module)?;
                kinds.iter().all(|kind| left.contains(kind))
            }
            Self::Planted(planted) => planted.shows_in(module),
        })
    }

    /// What a tool has said of the input. A planted test says nothing.
    pub fn message(&self) -> &str {
        match self {
            Self::Fails(_, first) => &first.message,
            Self::Survives(_) | Self::Planted(_) => "",
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Fails(command, first) => format!("{command}: {:?}", first.identity()),
            Self::Survives(kinds) => format!("Survives({kinds:?})"),
            Self::Planted(planted) => format!("{planted:?}"),
        }
    }
}

/// The modules of one half. A file `SOURCE-N.spv` is from that source, and the sources go to the
/// halves in turn, so that no compiler's habits are in both.
pub fn modules(folder: &Path, half: Half) -> Result<Vec<PathBuf>> {
    let listing = std::fs::read_dir(folder).with_context(|| format!("cannot list {folder:?}"))?;
    let mut paths = BTreeSet::new();
    for entry in listing {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "spv") {
            paths.insert(path);
        }
    }
    let source = |path: &PathBuf| stem(path).split('-').next().map(String::from);
    let sources = BTreeSet::from_iter(paths.iter().map(source)).into_iter();
    let ours = Vec::from_iter(sources.skip(usize::from(half == Half::Unseen)).step_by(2));
    paths.retain(|path| ours.contains(&source(path)));
    Ok(paths.into_iter().collect())
}

fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}

/// All cases of one module. `failing` are the commands whose failures count, with their names.
pub fn of_module(
    path: &Path,
    failing: &[(&str, &str)],
    seed: u64,
    tools: &Tools,
) -> Result<Vec<Case>> {
    let bytes = std::fs::read(path)?;
    let Ok(module) = Module::from_bytes(&bytes) else {
        return Ok(Vec::new());
    };
    let mut tests = Vec::new();
    for &(family, command) in failing {
        let ending = tools.run(command, &bytes)?;
        if ending.status != 0 {
            tests.push((family.into(), Test::Fails(command.into(), ending)));
        }
    }
    let mut random = Rng::with_seed(xxh3_64_with_seed(&bytes, seed));
    let mut kinds = tools.optimize(&bytes)?;
    if random.f32() < OPTIMIZED && kinds.len() >= LEAST_KINDS {
        random.shuffle(&mut kinds);
        kinds.truncate(random.usize(2..=3));
        tests.push((format!("survives.{seed}"), Test::Survives(kinds)));
    }
    for shape in SHAPES {
        if let Some(planted) = Planted::draw(shape, &bytes, &mut random) {
            tests.push((format!("{shape}.{seed}"), Test::Planted(planted)));
        }
    }
    let case = |(family, test): (String, Test)| Case {
        name: format!("{family}/{}", stem(path)),
        module: module.clone(),
        test,
    };
    Ok(tests.into_iter().map(case).collect())
}
