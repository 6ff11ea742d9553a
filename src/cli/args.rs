//! The command line. It is a superset of spirv-reduce's.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, FromArgMatches, Subcommand};

use super::built_in::{BuiltInArgs, HasOpArgs, ValidateArgs};
use super::shared_args::{EditArgs, FailureArgs, MachineArgs, ValidationArgs, jobs, seconds};
use super::triage::{self, MergeArgs, TriageArgs};
use super::wrong_result::{self, WrongResultArgs};
use crate::Options;
use crate::oracle::{Cancel, Condition, Criteria, TestCommand};

pub enum Cli {
    Reduce(Box<ReduceArgs>),
    Command(Box<Command>),
}

impl Cli {
    pub fn definition() -> clap::Command {
        ReduceArgs::augment_args(Command::augment_subcommands(clap::Command::new("spvmin")))
            .about("Shrinks a SPIR-V module for as long as a test still finds it interesting")
            .version(env!("CARGO_PKG_VERSION"))
            .args_conflicts_with_subcommands(true)
            .args_override_self(true)
            .subcommand_negates_reqs(true)
            .arg_required_else_help(true)
            .disable_help_subcommand(true)
            .override_usage(
                "spvmin [OPTIONS] <INPUT> -o <OUTPUT> [--] <TEST>...\n       spvmin <COMMAND>",
            )
    }

    /// Exits if the arguments are wrong, or ask for help.
    pub fn parse() -> Self {
        let matches = triage::match_either_form(Self::definition());
        let parsed = match matches.subcommand() {
            Some(_) => Command::from_arg_matches(&matches)
                .map(Box::new)
                .map(Self::Command),
            None => ReduceArgs::from_arg_matches(&matches)
                .map(Box::new)
                .map(Self::Reduce),
        };
        parsed.unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Shrink a module; the same as with no command
    Reduce(Box<ReduceArgs>),
    /// Run a tool on a folder of modules, group its failures, and reduce one for each bug
    Triage(Box<TriageArgs>),
    /// Join the results of several shards of a triage
    Merge(MergeArgs),
    /// Apply every edit of some passes, with no test; with no pass, copy or convert the module
    Apply(ApplyArgs),
    /// List the passes, in the order in which they are tried
    Passes,
    /// Run a shader on the CPU, and tell whether the run is defined
    Interpret(super::interpret::InterpretArgs),
    /// Tell whether modules hold instructions of some kinds
    HasOp(HasOpArgs),
    /// Run a tool that rewrites a module, and tell whether what it writes is valid
    Validate(ValidateArgs),
    /// Give a shader to a Vulkan driver, to test for crashes and wrong results
    #[command(subcommand)]
    Vulkan(super::vulkan::Command),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write a page for each command into a folder
    Man { folder: Option<PathBuf> },
}

#[derive(Args)]
pub struct ApplyArgs {
    /// The module: binary, assembly, or a list of numbers; or a Fossilize archive
    pub input: PathBuf,
    /// Where to write the result: assembly if it ends in .spvasm, standard output for -. For an archive, a folder for its modules, unless it ends in .foz
    #[arg(short, long)]
    pub output: PathBuf,
    /// The passes, applied once each in this order
    #[arg(long = "pass", value_name = "A,B", value_delimiter = ',')]
    pub passes: Vec<String>,
    /// The environment that gives the version of assembly with no "; Version:" comment
    #[arg(long, value_name = "ENV")]
    pub target_env: Option<String>,
    /// The folder of spirv-as and spirv-dis [default: $SPVMIN_TOOLS, PATH, the Vulkan SDK]
    #[arg(long, value_name = "DIR")]
    pub tools: Option<PathBuf>,
}

#[derive(Args)]
pub struct ReduceArgs {
    /// The module: binary, assembly, or a list of numbers; or a Fossilize archive
    pub input: PathBuf,
    /// The test and its arguments; exit status 0 means interesting, unless --crash or its like says otherwise. The candidate's name replaces {}, or else comes last
    #[arg(required_unless_present_any = ["wrong_result", "keep_op"], trailing_var_arg = true)]
    pub test: Vec<OsString>,
    /// Where to keep the smallest module so far: assembly if it ends in .spvasm, standard output for -, a folder with --also
    #[arg(short, long)]
    pub output: PathBuf,
    /// Shrink this module together with the input; {2}, {3} and so on name them. For an archive, a further file of it. May be repeated
    #[arg(long, value_name = "FILE", conflicts_with_all = ["target_function", "wrong_result", "breaks_validity"])]
    also: Vec<PathBuf>,
    /// Start afresh, and do not carry on from the journal of an unfinished reduction
    #[arg(long)]
    pub restart: bool,

    /// How many tests to run at once [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// Kill a test after this long, as not interesting [default: 1 s plus twice the input's run, and more if candidates turn out slow]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Stop after this long, such as 90s or 2h, with the best module so far
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    max_time: Option<Duration>,
    /// Stop after this many candidates
    #[arg(long, value_name = "N")]
    step_limit: Option<usize>,
    #[command(flatten)]
    pub edits: EditArgs,
    /// Change only this function, by id or by name; 0 means all
    #[arg(long, value_name = "ID", conflicts_with = "scrub")]
    target_function: Option<String>,
    /// Write candidates as PREFIX0000.spv and so on, and keep them
    #[arg(long, value_name = "PREFIX")]
    pub temp_file_prefix: Option<OsString>,
    /// Write sizes, runs, time and each pass's figures as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Print only warnings and errors
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Print the first run's output, every candidate, and a table of the passes
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,

    /// Make the output the readable form: a little larger, with inputs, outputs and names, and nothing undefined
    #[arg(long, conflicts_with = "target_function", help_heading = "Sharing")]
    pub readable: bool,
    /// Write a bug report in this folder: the module, a script that reproduces it, and Markdown
    #[arg(long, value_name = "DIR", help_heading = "Sharing")]
    pub report: Option<PathBuf>,

    /// The command is the failing tool itself: keep the candidates that fail with the input's signature
    #[arg(long, conflicts_with_all = ["wrong_result", "breaks_validity"], help_heading = "The failure")]
    crash: bool,
    /// Keep the candidates for which the command is still running after this long
    #[arg(long, value_name = "TIME", value_parser = seconds, help_heading = "The failure")]
    #[arg(conflicts_with_all = ["crash", "backtrace", "signature", "status", "timeout", "wrong_result", "breaks_validity"])]
    hang: Option<Duration>,
    #[command(flatten)]
    failure: FailureArgs,
    #[command(flatten)]
    pub built_in: BuiltInArgs,
    #[command(flatten)]
    pub machine: MachineArgs,

    #[command(flatten)]
    validation: ValidationArgs,
    /// Stop at the first invalid candidate, and write it beside the output
    #[arg(long, help_heading = "Validation")]
    fail_on_validation_error: bool,

    #[command(flatten)]
    pub wrong: WrongResultArgs,
}

impl ReduceArgs {
    /// The input, then those of `--also`.
    pub fn inputs(&self) -> Vec<PathBuf> {
        [&self.input]
            .into_iter()
            .chain(&self.also)
            .cloned()
            .collect()
    }

    pub fn options(&self, cancel: Cancel) -> Options {
        Options {
            jobs: self.jobs,
            target_function: self.target_function.clone(),
            step_limit: self.step_limit,
            max_time: self.max_time,
            validation: self.validation.validation(),
            fail_on_invalid: self.fail_on_validation_error,
            readable: self.readable,
            cancel,
            ..self.edits.options()
        }
    }

    pub fn criteria(&self, test: &TestCommand) -> anyhow::Result<Criteria> {
        let failure = &self.failure;
        let is_crash = self.crash || failure.backtrace || failure.signature.is_some();
        let mut condition = Condition {
            crash: is_crash.then(|| failure.signer()),
            patterns: failure.patterns.clone(),
            status: failure.status,
            hang: self.hang.is_some(),
            ..Condition::default()
        };
        // With no other word on how the bad version fails, it is held to its signature.
        if self.built_in.good.is_some() && condition.is_script() {
            condition.crash = Some(failure.signer());
        }
        if self.wrong.wrong_result {
            condition = wrong_result::condition(condition.patterns);
        }
        Ok(Criteria {
            condition: self.built_in.complete(condition, test)?,
            repeats: failure.repeats(),
            timeout: self.hang.or(self.timeout),
            input_timeout: None,
        })
    }
}
