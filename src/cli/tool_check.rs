//! `spvmin interpret FILE -- TOOL...`: whether a tool that rewrites a module keeps its meaning.

use std::ffi::OsString;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, ensure};

use super::run_args::Prepared;
use super::vulkan::{report_mismatches, report_wrong_result};
use crate::interpret::{Fault, Options, Run, Stop};
use crate::oracle::{Cancel, Scratch, TOOL_INPUT, TOOL_OUTPUT, TestCommand, Validation, Validity};
use crate::reflect::{self, Shader, Source};
use crate::{Module, sys};

/// A word with one placeholder replaced.
pub fn replaced(word: &OsString, placeholder: &str, by: &[u8]) -> OsString {
    let pattern = regex::bytes::Regex::new(&regex::escape(placeholder)).expect("it is escaped");
    let word = pattern.replace_all(word.as_encoded_bytes(), regex::bytes::NoExpand(by));
    sys::os_string(word.into_owned())
}

/// Fails unless the words are a command that can be run, and that says where the tool writes.
pub fn check_words(tool: &[OsString]) -> Result<()> {
    ensure!(
        tool.iter()
            .any(|word| word.to_string_lossy().contains(TOOL_OUTPUT)),
        "the tool's arguments must name its output, as in `spirv-opt -O {{}} -o {TOOL_OUTPUT}`"
    );
    TestCommand::new(&tool[0], &tool[1..])?;
    Ok(())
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
    ensure!(
        status.success(),
        "the tool failed ({status}); --crash reduces that"
    );
    std::fs::read(&output).with_context(|| format!("the tool wrote nothing to {TOOL_OUTPUT}"))
}

/// The module that the tool makes, or else what is wrong with it by the rules that `module` meets.
pub fn valid_output(
    tool: &[OsString],
    module: &Module,
    validity: &Validity,
    validation: &Validation,
) -> Result<Result<Module, String>> {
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
    Ok(match complaint {
        Some(complaint) => Err(complaint),
        None => made.map_err(|error| error.to_string()),
    })
}

/// A module whose run is defined, to judge others by.
pub struct Reference<'a> {
    pub shader: &'a Shader,
    pub prepared: &'a Prepared,
    pub run: &'a Run,
    pub options: Options,
}

impl Reference<'_> {
    pub fn judge_tool(&self, tool: &[OsString], validation: &Validation) -> Result<ExitCode> {
        let module = self.shader.source.facts.module();
        let validity = Validity::of(module, validation, &Cancel::default())?;
        let made = match valid_output(tool, module, &validity, validation)? {
            Ok(made) => made,
            Err(complaint) => return Ok(report_invalid(&complaint)),
        };
        let other = Source::new("the tool's output".into(), made)?;
        let (kind, details) = match self.run_other(&other.runnable(Some(&self.shader.name()))?) {
            Ok(run) => return Ok(report_mismatches(&self.run.mismatches_with(&run))),
            Err(Stop::Undefined(undefined)) => match undefined.fault {
                Fault::StepLimit(_) => ("the tool's output never ends", undefined),
                _ => ("the tool's output is undefined", undefined),
            },
            Err(stop) => return Err(stop).context("in the tool's output"),
        };
        Ok(report_wrong_result(kind, &[details.to_string()]))
    }

    /// Runs another version of the shader on the same bytes.
    pub fn run_other(&self, other: &Shader) -> Result<Run, Stop> {
        let inputs = self.prepared.inputs.fixed_to(&self.prepared.resources);
        let resources = reflect::resources(other, &inputs)?;
        self.run
            .run_version(other, &resources, &inputs, self.options)
    }
}

pub fn report_invalid(complaint: &str) -> ExitCode {
    let first = complaint.lines().next().unwrap_or_default();
    let message = first.trim_start_matches("error: ");
    let message = match message.split_once(": ") {
        Some((place, rest)) if place.starts_with("line ") => rest,
        _ => message,
    };
    let kind = format!("the tool's output is invalid: {message}");
    report_wrong_result(&kind, &[complaint.trim_end().into()])
}
