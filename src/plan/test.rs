//! What is run on each candidate.

use std::ffi::OsString;

use serde::{Serialize, Serializer};

use super::RunSettings;
use crate::tools::{TOOL_INPUT, TestCommand, Validation, replaced};

#[derive(Clone, Default, Serialize)]
pub enum Test {
    /// A library user's function.
    #[default]
    Function,
    /// The user's script or tool.
    Command(TestCommand),
    /// The user's command is this very spvmin's `vulkan compile`, `run` or `check`.
    #[serde(serialize_with = "without_program")]
    Vulkan(TestCommand),
    /// The modules hold these instructions.
    Opcodes(Vec<u16>),
    BreaksValidity(Rewriter),
    WrongRewrite(Rewriter),
    /// With the user's choice of device.
    WrongOnDevice(Option<String>),
}

/// A tool that rewrites a module, and the rules to which its output is held.
#[derive(Clone, Serialize)]
pub struct Rewriter {
    pub tool: TestCommand,
    pub validation: Validation,
}

impl Test {
    /// The command that the user has given, if any. `--reduce-args` shrinks its arguments.
    pub fn users_command(&self) -> Option<&TestCommand> {
        match self {
            Self::Command(command) | Self::Vulkan(command) => Some(command),
            Self::BreaksValidity(rewriter) | Self::WrongRewrite(rewriter) => Some(&rewriter.tool),
            Self::Function | Self::Opcodes(_) | Self::WrongOnDevice(_) => None,
        }
    }

    /// Whether spvmin itself does the testing.
    pub fn is_own(&self) -> bool {
        !matches!(self, Self::Function | Self::Command(_))
    }

    pub fn opens_device(&self) -> bool {
        matches!(self, Self::Vulkan(_) | Self::WrongOnDevice(_))
    }

    /// A command that does the same with no reduction around it, as a report shows. `args` take the
    /// place of those of the user's command.
    pub fn command(&self, args: Option<&[OsString]>, run: Option<&RunSettings>) -> TestCommand {
        let with_args = |command: &TestCommand| command.with_args(args.unwrap_or(command.args()));
        let run = run.map(RunSettings::words).unwrap_or_default();
        let around_tool = |name: &str, rewriter: &Rewriter| {
            let mut words = vec![name.into(), "{}".into()];
            words.extend(run.clone());
            words.extend(validation_words(&rewriter.validation));
            words.push("--".into());
            for word in with_args(&rewriter.tool).words() {
                words.push(replaced(word, "{}", TOOL_INPUT.as_bytes()));
            }
            words
        };
        TestCommand::own(match self {
            Self::Function => unreachable!("a function is called, and never run as a command"),
            Self::Command(command) | Self::Vulkan(command) => return with_args(command),
            Self::Opcodes(opcodes) => {
                let options = opcodes.iter().map(|opcode| format!("--op={opcode}").into());
                ["has-op".into()].into_iter().chain(options).collect()
            }
            Self::BreaksValidity(rewriter) => around_tool("validate", rewriter),
            Self::WrongRewrite(rewriter) => around_tool("interpret", rewriter),
            Self::WrongOnDevice(device) => {
                let mut words = vec!["vulkan".into(), "check".into(), "{}".into()];
                words.extend(
                    device
                        .iter()
                        .flat_map(|name| ["--device".into(), name.into()]),
                );
                [words, run].concat()
            }
        })
    }

    /// The arguments of the user's command, given either those or the ones of [`Self::command`].
    /// A triage's folder has both forms.
    pub fn users_args_in<'a>(&self, args: &'a [OsString]) -> &'a [OsString] {
        let dashes = args.iter().position(|word| word == "--");
        match (self, dashes) {
            (Self::BreaksValidity(_) | Self::WrongRewrite(_), Some(dashes))
                if matches!(args[0].to_str(), Some("validate" | "interpret")) =>
            {
                args.get(dashes + 2..).unwrap_or_default()
            }
            _ => args,
        }
    }
}

/// Where spvmin is installed is no part of a test.
fn without_program<S: Serializer>(command: &TestCommand, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(command.args().iter().map(|word| word.as_encoded_bytes()))
}

fn validation_words(validation: &Validation) -> Vec<OsString> {
    let mut words = Vec::new();
    if validation.disabled {
        words.push("--no-validate".into());
    }
    if let Some(folder) = &validation.tools {
        words.extend(["--tools".into(), folder.into()]);
    }
    if let Some(env) = &validation.target_env {
        words.extend(["--target-env".into(), env.into()]);
    }
    let args = validation.args.iter();
    words.extend(args.map(|arg| format!("--validator-arg={arg}").into()));
    words
}
