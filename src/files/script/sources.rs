//! Makes modules of a script's shaders, and reads the files that it names.
//!
//! A script may come from a stranger, and what is made of it may be published. So it gets no file
//! from outside its own folder, and its GLSL includes none.

use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use spirv::{BuiltIn, Capability, Decoration, ExecutionModel, Op, StorageClass};

use super::words::shortened;
use crate::files::assembly;
use crate::ir::Module;
use crate::reflect::{MAX_TOTAL_BYTES, Stage};
use crate::tools::{self, Cancel, Reading, RunLimits, Scratch, Tools};

static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)#(?:[^\S\n]|/\*.*?\*/)*include").unwrap());
static ENVIRONMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:vulkan1\.([0-9]))?(?:spv1\.([0-9]))?$").unwrap());

#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    /// `None` for a script that has come through a pipe.
    pub folder: Option<&'a Path>,
    pub tools: &'a Tools,
    pub cancel: &'a Cancel,
}

/// The minor version of SPIR-V for a target such as `spv1.3` or `vulkan1.2`.
pub(super) fn version_in(environment: &str) -> Result<u8> {
    let unknown = || format!("the target `{}` is not supported", shortened(environment));
    let parts = ENVIRONMENT.captures(environment).with_context(unknown)?;
    let minor = |group| parts.get(group).and_then(|it| it.as_str().parse().ok());
    Ok(match (minor(2), minor(1).unwrap_or(0)) {
        (Some(version), _) => version,
        (None, 0) => 0,
        (None, 1) => 3,
        (None, 2) => 5,
        (None, _) => 6,
    })
}

impl Sources<'_> {
    pub fn file(&self, name: &str) -> Result<Vec<u8>> {
        self.read_within(name).with_context(|| name.to_owned())
    }

    fn read_within(&self, name: &str) -> Result<Vec<u8>> {
        let folder = self.folder.context("a piped script can name no file")?;
        let folder = folder.canonicalize()?;
        let path = folder.join(name).canonicalize()?;
        ensure!(
            path.starts_with(&folder) && path.is_file(),
            "a script can name only plain files in or under its own folder"
        );
        let file = std::fs::File::open(path)?;
        let limit = MAX_TOTAL_BYTES as u64;
        ensure!(
            file.metadata()?.len() <= limit,
            "larger than the limit of {} MiB",
            limit >> 20
        );
        let mut bytes = Vec::new();
        file.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The version is the `stated` one, else that of the header comment, else the `usual` one.
    pub fn assemble(&self, text: &str, stated: Option<u8>, usual: u8) -> Result<Module> {
        let mut tools = self.tools.clone();
        tools.target_env = Some(format!("spv1.{usual}"));
        let header = stated.map(|minor| format!("; Version: 1.{minor}\n"));
        let text = header.unwrap_or_default() + text;
        let bytes = assembly::assemble(text.as_bytes(), &tools, self.cancel)?;
        Ok(Module::from_bytes(&bytes)?)
    }

    pub fn compile(&self, glsl: &str, stage: Option<Stage>, version: u8) -> Result<Module> {
        ensure!(
            !INCLUDE.is_match(&glsl.replace('\r', "\n").replace("\\\n", "")),
            "#include is not supported"
        );
        let found = (self.tools.find("glslang")).or_else(|_| self.tools.find("glslangValidator"));
        let Ok(compiler) = found else {
            bail!("GLSL needs glslang; install it, or name its folder with --tools");
        };
        let source = match stage.context("a shader of several stages cannot be GLSL")? {
            Stage::Vertex => "shader.vert",
            Stage::Fragment => "shader.frag",
            _ => "shader.comp",
        };
        let vulkan = match version {
            0 => "vulkan1.0",
            1..=4 => "vulkan1.1",
            5 => "vulkan1.2",
            _ => "vulkan1.3",
        };
        let scratch = Scratch::new()?;
        std::fs::write(scratch.path().join(source), glsl)?;
        let mut command = Command::new(std::path::absolute(&compiler.path)?);
        command.current_dir(scratch.path());
        command.args(["-V", "--target-env", vulkan, "--target-env"]);
        command.args([&format!("spirv1.{version}"), source, "-o", "shader.spv"]);
        let limits = RunLimits::of_time(Duration::from_secs(120));
        let ran = tools::execute(command, Some(Reading::PLAIN), limits, self.cancel)?;
        ensure!(ran.ending.is_success(), "glslang {}", ran.account());
        let bytes = std::fs::read(scratch.path().join("shader.spv"))?;
        Ok(Module::from_bytes(&bytes)?)
    }
}

/// What a script's assembly with this minor version gives.
pub fn assemble(text: &str, version: u8, tools: &Tools, cancel: &Cancel) -> Result<Module> {
    let sources = Sources {
        folder: None,
        tools,
        cancel,
    };
    sources.assemble(text, Some(version), version)
}

/// A module from numbers in hex, which are its bytes or its words.
pub(super) fn from_hex(text: &str) -> Result<Module> {
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let mut numbers = Vec::new();
    for word in lines.flat_map(str::split_whitespace) {
        let number = u32::from_str_radix(word.trim_start_matches("0x"), 16).ok();
        numbers.push(number.with_context(|| format!("`{}` is not hex", shortened(word)))?);
    }
    let bytes: Result<Vec<u8>, _> = numbers.iter().map(|&it| u8::try_from(it)).collect();
    Ok(Module::from_bytes(&bytes.unwrap_or(bytes_of(&numbers)))?)
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// A vertex shader whose position is its input at location 0.
pub fn passthrough() -> Module {
    let [main, input, output, void, signature, float] = [1, 2, 3, 4, 5, 6];
    let [vector, to_input, to_output, label, loaded, bound] = [7, 8, 9, 10, 11, 12];
    let (inward, outward) = (StorageClass::Input as u32, StorageClass::Output as u32);
    let (vertex, name) = (ExecutionModel::Vertex as u32, u32::from_le_bytes(*b"main"));
    let (built_in, position) = (Decoration::BuiltIn as u32, BuiltIn::Position as u32);
    let instructions: &[(Op, &[u32])] = &[
        (Op::Capability, &[Capability::Shader as u32]),
        (Op::MemoryModel, &[0, spirv::MemoryModel::GLSL450 as u32]),
        (Op::EntryPoint, &[vertex, main, name, 0, input, output]),
        (Op::Decorate, &[input, Decoration::Location as u32, 0]),
        (Op::Decorate, &[output, built_in, position]),
        (Op::TypeVoid, &[void]),
        (Op::TypeFunction, &[signature, void]),
        (Op::TypeFloat, &[float, 32]),
        (Op::TypeVector, &[vector, float, 4]),
        (Op::TypePointer, &[to_input, inward, vector]),
        (Op::Variable, &[to_input, input, inward]),
        (Op::TypePointer, &[to_output, outward, vector]),
        (Op::Variable, &[to_output, output, outward]),
        (Op::Function, &[void, main, 0, signature]),
        (Op::Label, &[label]),
        (Op::Load, &[vector, loaded, input]),
        (Op::Store, &[output, loaded]),
        (Op::Return, &[]),
        (Op::FunctionEnd, &[]),
    ];
    let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0000, 0, bound, 0];
    for (op, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | *op as u32);
        words.extend(*operands);
    }
    Module::from_bytes(&bytes_of(&words)).expect("the words are a whole module")
}
