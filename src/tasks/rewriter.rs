//! Judges a tool that rewrites a module: `spvmin validate` asks whether what it writes is valid, and
//! `spvmin interpret` also whether that means the same.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::args::ValidationArgs;
use super::judgement::{judge, report_wrong};
use crate::divergence::{Actual, Trial};
use crate::files::read_module;
use crate::interpret::{Fault, Run, Stop};
use crate::ir::Module;
use crate::plan::FilePath;
use crate::reflect::{self, Shader, Source};
use crate::sys;
use crate::tools::{
    Cancel, Ending, Scratch, TOOL_INPUT, TOOL_OUTPUT, TestCommand, Validation, Validity, Wrong,
    WrongKind, replaced,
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

fn command_of(tool: &[OsString], input: PathBuf, output: &Path) -> Result<Command> {
    let name = output.as_os_str().as_encoded_bytes();
    let mut words = Vec::from_iter(tool.iter().map(|word| replaced(word, TOOL_INPUT, b"{}")));
    for (index, word) in words.iter_mut().enumerate() {
        // The first word can only be shell code if it names the output.
        let quoted = sys::shell_word(name);
        *word = replaced(word, TOOL_OUTPUT, if index == 0 { &quoted } else { name });
    }
    Ok(TestCommand::new(&words[0], &words[1..])?.on(&[input]))
}

/// Puts the module in the folder. Gives the tool's command, and the file that this is to write.
pub fn prepare_tool(
    tool: &[OsString],
    module: &Module,
    folder: &Path,
) -> Result<(Command, PathBuf)> {
    let [input, output] = ["in.spv", "out.spv"].map(|name| folder.join(name));
    std::fs::write(&input, module.to_bytes())?;
    Ok((command_of(tool, input, &output)?, output))
}

/// The bytes that the tool makes of a module. `log` takes what it prints.
fn run_tool(tool: &[OsString], module: &Module, log: fn() -> Stdio) -> Result<Vec<u8>> {
    let scratch = Scratch::new()?;
    let (mut command, output) = prepare_tool(tool, module, scratch.path())?;
    let status = command
        .stdin(Stdio::null())
        .stdout(log())
        .stderr(log())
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
    let bytes = run_tool(tool, module, Stdio::inherit)?;
    let mut complaint = match validity.validator() {
        Some(validator) => validator.for_output().complaint(&bytes, &cancel)?,
        None => None,
    };
    let made = Module::from_bytes(&bytes);
    // The input's environment may be too old for the version that the tool writes.
    if complaint.is_some()
        && let Ok(made) = &made
        && made.version() > module.version()
    {
        complaint = match Validity::of(made, &validation.for_output(), &cancel)? {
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

pub(super) fn judge_tool(
    trial: Trial,
    tool: &[OsString],
    validation: &Validation,
) -> Result<Ending> {
    let module = trial.shader.source.facts.module();
    let validity = Validity::of(module, validation, &Cancel::default())?;
    let made = match rewrite(tool, module, &validity, validation)? {
        Rewritten::Valid(made) => made,
        Rewritten::Invalid(complaint) => return Ok(report_invalid(&complaint)),
    };
    let mut suspect = |trial: Trial| {
        let bytes = run_tool(tool, trial.shader.source.facts.module(), Stdio::null).ok()?;
        let run = run_output(trial, Module::from_bytes(&bytes).ok()?);
        Some(Actual::Interpreted(Box::new(run.ok()?)))
    };
    match run_output(trial, made) {
        Ok(run) => Ok(judge(
            trial,
            &Actual::Interpreted(Box::new(run)),
            Some(&mut suspect),
        )),
        Err(Stop::Undefined(undefined)) => {
            let kind = match undefined.fault {
                Fault::StepLimit(_) => WrongKind::Endless,
                _ => WrongKind::Undefined,
            };
            Ok(report_wrong(Wrong::of(kind), &undefined.to_string()))
        }
        Err(stop) => Err(stop).context("in the tool's output"),
    }
}

fn run_output(trial: Trial, made: Module) -> Result<Run, Stop> {
    run_other(trial, &Source::new("the tool's output".into(), made)?)
}

/// Runs another version of the shader on the same bytes.
pub(super) fn run_other(trial: Trial, other: &Rc<Source>) -> Result<Run, Stop> {
    let other = counterpart(trial.shader, other)?.specialized_as(trial.shader)?;
    let inputs = trial.inputs.fixed_to(trial.resources);
    let resources = reflect::resources(&other, &inputs)?;
    trial
        .expected
        .run_version(&other, &resources, &inputs, trial.options)
}

/// The entry point of the same stage: by its name, unless a tool has renamed the only one.
fn counterpart(shader: &Shader, other: &Rc<Source>) -> Result<Shader> {
    let of_stage = |source: &Rc<Source>| {
        let mut shaders = source.shaders(None)?;
        shaders.retain(|it| it.stage == shader.stage);
        anyhow::Ok(shaders)
    };
    let (name, theirs) = (shader.name(), of_stage(other)?);
    if let Some(namesake) = theirs.iter().find(|it| it.name() == name) {
        return Ok(namesake.clone());
    }
    match (&of_stage(&shader.source)?[..], &theirs[..]) {
        ([_], [only]) => Ok(only.clone()),
        _ => bail!(
            "{} has no {:?} entry point `{name}`; --entry chooses another to judge",
            other.label,
            shader.stage
        ),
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
        Wrong::of(WrongKind::Invalid(message.into())),
        complaint.trim_end(),
    )
}
