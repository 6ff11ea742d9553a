//! Tests that need no script: `--keep-op`, `--breaks-validity` and `--good`.
//!
//! Where the user's command is not the test itself, the test is one of spvmin's own commands, as
//! with `--wrong-result`. So a report's script needs nothing but spvmin.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::log;
use super::shared_args::ValidationArgs;
use super::tool_check::{self, check_words, replaced};
use super::vulkan::exit_code;
use super::wrong_result::{self, validation_words};
use crate::Validation;
use crate::files::read_module;
use crate::ir::{Module, grammar};
use crate::oracle::{Cancel, Condition, TOOL_INPUT, TestCommand, Tools, Validity};

#[derive(Args)]
#[command(next_help_heading = "The failure")]
pub struct BuiltInArgs {
    /// An instruction of this kind must stay, such as OpKill or 252; may be repeated, and needs no command
    #[arg(long, value_name = "OP", value_parser = opcode, value_delimiter = ',')]
    keep_op: Vec<u16>,
    /// The command is a tool that rewrites a valid {} into an invalid {out}; the validator's complaint is the signature
    #[arg(long, conflicts_with_all = ["backtrace", "signature", "status", "wrong_result", "no_validate"])]
    breaks_validity: bool,
    /// Another version of the command's program, which must succeed with the same arguments
    #[arg(long, value_name = "PROGRAM", conflicts_with_all = ["breaks_validity", "wrong_result"])]
    pub good: Option<OsString>,
}

impl BuiltInArgs {
    /// The words of the test, given the user's command, which may be empty.
    pub fn words(&self, command: &[OsString], validation: &Validation) -> Result<Vec<OsString>> {
        if !command.is_empty() && !self.breaks_validity {
            return Ok(command.into());
        }
        let program = std::env::current_exe().context("cannot find spvmin's own program")?;
        let mut words = vec![program.into_os_string()];
        if self.breaks_validity {
            check_words(command)?;
            words.extend(["validate".into(), "{}".into()]);
            words.extend(validation_words(validation));
            words.push("--".into());
            words.extend(
                command
                    .iter()
                    .map(|word| replaced(word, "{}", TOOL_INPUT.as_bytes())),
            );
        } else {
            ensure!(
                self.good.is_none(),
                "--good needs a command to compare with"
            );
            words.push("has-op".into());
            words.extend(
                self.keep_op
                    .iter()
                    .map(|opcode| format!("--op={opcode}").into()),
            );
        }
        Ok(words)
    }

    /// Adds to what the other options ask of the test.
    pub fn complete(&self, mut condition: Condition, test: &TestCommand) -> Result<Condition> {
        if self.breaks_validity {
            condition = wrong_result::condition(condition.patterns);
            condition.success_means = Some("the tool's output is valid");
        }
        condition.opcodes = self.keep_op.clone();
        if let Some(good) = &self.good {
            let good = TestCommand::new(good, &[]).context("--good")?;
            ensure!(
                good.program().is_some() && test.program().is_some(),
                "--good takes a program's name, and needs the command as separate words"
            );
            condition.good = Some(good);
        }
        Ok(condition)
    }

    /// An archive's modules are read only once its pipelines have been chosen.
    pub fn refuse_archive(&self) -> Result<()> {
        ensure!(
            self.keep_op.is_empty() && !self.breaks_validity,
            "--keep-op and --breaks-validity take modules; `spvmin apply FILE -o FOLDER` takes those of an archive out"
        );
        Ok(())
    }
}

fn opcode(text: &str) -> Result<u16, &'static str> {
    let opcode = text.parse().ok().or_else(|| grammar::opcode_named(text));
    opcode.ok_or("expected an instruction's name, such as OpKill, or its number")
}

#[derive(Args)]
#[command(after_help = "Exit status: 0 they are all there, 1 one is missing, 2 could not try.")]
pub struct HasOpArgs {
    /// The modules
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// An instruction's name or number; may be repeated
    #[arg(long, required = true, value_parser = opcode, value_delimiter = ',')]
    op: Vec<u16>,
}

pub fn has_op(args: &HasOpArgs) -> ExitCode {
    let mut missing = args.op.clone();
    for path in &args.files {
        match read(path, &Validation::default()) {
            Ok(module) => missing.retain(|&opcode| !module.has_opcode(opcode)),
            Err(error) => return exit_code(Err(error)),
        }
    }
    let Some(&first) = missing.first() else {
        return ExitCode::SUCCESS;
    };
    log::print(&format!("there is no {}", grammar::opcode_name(first)));
    ExitCode::FAILURE
}

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 the tool's output is valid, 4 it is invalid, 2 could not try."
)]
pub struct ValidateArgs {
    /// A valid module
    file: PathBuf,
    /// A tool that rewrites {} into {out}
    #[arg(last = true, required = true)]
    tool: Vec<OsString>,
    #[command(flatten)]
    validation: ValidationArgs,
}

pub fn validate(args: &ValidateArgs) -> ExitCode {
    exit_code(validate_output(args))
}

fn validate_output(args: &ValidateArgs) -> Result<ExitCode> {
    let validation = args.validation.validation();
    check_words(&args.tool)?;
    let module = read(&args.file, &validation)?;
    let validity = Validity::of(&module, &validation, &Cancel::default())?;
    match &validity {
        Validity::Valid(_) => {}
        Validity::Invalid(complaint) => bail!("the input itself is invalid: {complaint}"),
        Validity::ValidatorCrashed(how) => bail!("spirv-val {how}"),
        Validity::NoValidator | Validity::Disabled => {
            bail!("this needs spirv-val; install SPIRV-Tools, or name its folder with --tools")
        }
    }
    Ok(
        match tool_check::valid_output(&args.tool, &module, &validity, &validation)? {
            Ok(_) => ExitCode::SUCCESS,
            Err(complaint) => tool_check::report_invalid(&complaint),
        },
    )
}

fn read(path: &Path, validation: &Validation) -> Result<Module> {
    let tools = Tools {
        folder: validation.tools.clone(),
    };
    read_module(
        path,
        validation.target_env.as_deref(),
        &tools,
        &Cancel::default(),
    )
}
