//! Judges a tool that rewrites a module: `spvmin validate` asks whether what it writes is valid, and
//! `spvmin interpret` also whether that means the same.

use std::ffi::OsString;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::args::ValidationArgs;
use super::console::{report_mismatches, report_wrong};
use super::inputs::Prepared;
use crate::files::read_module;
use crate::interpret::{Fault, Options, Run, Stop};
use crate::ir::Module;
use crate::plan::FilePath;
use crate::reflect::{self, Shader, Source};
use crate::sys;
use crate::tools::{
    Cancel, Ending, Scratch, TOOL_INPUT, TOOL_OUTPUT, TestCommand, Validation, Validity, WrongKind,
    replaced,
};

#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[command(
    after_help = "Exit status: 0 the tool's output is valid, 4 it is invalid, 2 could not try."
)]
pub struct Validate {
    /// A valid module
    pub(super) file: FilePath,
    /// A tool that rewrites {} into {out}
    #[arg(last = true, required = true)]
    pub(super) tool: Vec<OsString>,
    #[command(flatten)]
    pub(super) validation: ValidationArgs,
}

impl Validate {
    pub(super) fn perform(&self) -> Result<Ending> {
        let (validation, cancel) = (self.validation.validation(), Cancel::default());
        check_words(&self.tool)?;
        let module = read_module(&self.file, &validation.programs(), &cancel)?;
        let validity = Validity::of(&module, &validation, &cancel)?;
        match &validity {
            Validity::Valid(_) => {}
            Validity::Invalid(complaint) => bail!("the input itself is invalid: {complaint}"),
            Validity::ValidatorCrashed(how) => bail!("spirv-val {how}"),
            Validity::NoValidator | Validity::Disabled => {
                bail!("this needs spirv-val; install SPIRV-Tools, or name its folder with --tools")
            }
        }
        Ok(
            match rewrite(&self.tool, &module, &validity, &validation)? {
                Rewritten::Valid(_) => Ending::SUCCESS,
                Rewritten::Invalid(complaint) => report_invalid(&complaint),
            },
        )
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the tool {0}")]
pub(super) struct ToolFailed(pub Ending);

enum Rewritten {
    Valid(Module),
    /// With what is wrong by the rules that the tool's input meets.
    Invalid(String),
}

/// Fails unless the words are a command that can be run, and that says where the tool writes.
pub fn check_words(tool: &[OsString]) -> Result<TestCommand> {
    ensure!(
        tool.iter()
            .any(|word| word.to_string_lossy().contains(TOOL_OUTPUT)),
        "the tool's arguments must name its output, as in `spirv-opt -O {{}} -o {TOOL_OUTPUT}`"
    );
    Ok(TestCommand::new(&tool[0], &tool[1..])?)
}

/// The bytes that the tool makes of a module.
fn run_tool(tool: &[OsString], module: &Module) -> Result<Vec<u8>> {
    let scratch = Scratch::new()?;
    let [input, output] = ["in.spv", "out.spv"].map(|name| scratch.path().join(name));
    std::fs::write(&input, module.to_bytes())?;
    let name = output.as_os_str().as_encoded_bytes();
    let mut words = Vec::from_iter(tool.iter().map(|word| replaced(word, TOOL_INPUT, b"{}")));
    for (index, word) in words.iter_mut().enumerate() {
        // The first word can only be shell code if it names the output.
        let quoted = sys::shell_word(name);
        *word = replaced(word, TOOL_OUTPUT, if index == 0 { &quoted } else { name });
    }
    let mut command = TestCommand::new(&words[0], &words[1..])?.on(&[input]);
    let status = command
        .stdin(Stdio::null())
        .status()
        .context("cannot run the tool")?;
    match std::fs::read(&output) {
        Ok(bytes) if status.success() => Ok(bytes),
        _ => Err(ToolFailed(Ending::of(status)).into()),
    }
}

fn rewrite(
    tool: &[OsString],
    module: &Module,
    validity: &Validity,
    validation: &Validation,
) -> Result<Rewritten> {
    let cancel = Cancel::default();
    let bytes = run_tool(tool, module)?;
    let mut complaint = match validity.validator() {
        Some(validator) => validator.complaint(&bytes, &cancel)?,
        None => None,
    };
    let made = Module::from_bytes(&bytes);
    // The input's environment may be too old for the version that the tool writes.
    if complaint.is_some()
        && let Ok(made) = &made
        && made.version() > module.version()
    {
        complaint = match Validity::of(made, validation, &cancel)? {
            Validity::Invalid(words) => Some(words),
            _ => None,
        };
    }
    Ok(match (complaint, made) {
        (Some(complaint), _) => Rewritten::Invalid(complaint),
        (None, Err(error)) => Rewritten::Invalid(error.to_string()),
        (None, Ok(made)) => Rewritten::Valid(made),
    })
}

/// A module whose run is defined, to judge others by.
pub(super) struct Reference<'a> {
    pub shader: &'a Shader,
    pub prepared: &'a Prepared,
    pub run: &'a Run,
    pub options: Options,
}

impl Reference<'_> {
    pub fn judge_tool(&self, tool: &[OsString], validation: &Validation) -> Result<Ending> {
        let module = self.shader.source.facts.module();
        let validity = Validity::of(module, validation, &Cancel::default())?;
        let made = match rewrite(tool, module, &validity, validation)? {
            Rewritten::Valid(made) => made,
            Rewritten::Invalid(complaint) => return Ok(report_invalid(&complaint)),
        };
        let other = Source::new("the tool's output".into(), made)?;
        let (kind, details) = match self.run_other(&other.runnable(Some(&self.shader.name()))?) {
            Ok(run) => return Ok(report_mismatches(&self.run.mismatches_with(&run))),
            Err(Stop::Undefined(undefined)) => match undefined.fault {
                Fault::StepLimit(_) => (WrongKind::Endless, undefined),
                _ => (WrongKind::Undefined, undefined),
            },
            Err(stop) => return Err(stop).context("in the tool's output"),
        };
        Ok(report_wrong(kind, None, &details.to_string()))
    }

    /// Runs another version of the shader on the same bytes.
    pub fn run_other(&self, other: &Shader) -> Result<Run, Stop> {
        let other = &other.specialized_as(self.shader)?;
        let inputs = self.prepared.inputs.fixed_to(&self.prepared.resources);
        let resources = reflect::resources(other, &inputs)?;
        self.run
            .run_version(other, &resources, &inputs, self.options)
    }
}

fn report_invalid(complaint: &str) -> Ending {
    let first = complaint.lines().next().unwrap_or_default();
    let message = first.trim_start_matches("error: ");
    let message = match message.split_once(": ") {
        Some((place, rest)) if place.starts_with("line ") => rest,
        _ => message,
    };
    report_wrong(
        WrongKind::Invalid(message.into()),
        None,
        complaint.trim_end(),
    )
}
