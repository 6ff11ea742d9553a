//! The commands, and the options of a single reduction.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Subcommand};

use super::capture::CaptureArgs;
use super::has_op::HasOpArgs;
use super::plan_args::PlanArgs;
use super::triage::{MergeArgs, TriageArgs};
use crate::plan::{Goal, Plan};
use crate::tasks::{DeviceTask, Interpret, Validate, seconds};

#[derive(Subcommand)]
pub enum Command {
    /// Shrink a module; the same as with no command
    Reduce(Box<ReduceArgs>),
    /// Run an application, and find and reduce its compute dispatches that go wrong
    Capture(Box<CaptureArgs>),
    /// Sort a folder's failures into bugs, and reduce each
    Triage(Box<TriageArgs>),
    /// Join the results of several shards of a triage
    Merge(MergeArgs),
    /// Apply passes with no test, or convert a module
    Apply(ApplyArgs),
    /// List the passes, in the order in which they are tried
    Passes,
    /// Run a shader on the CPU, and tell whether that is defined
    Interpret(Box<Interpret>),
    /// Tell whether modules hold instructions of some kinds
    HasOp(HasOpArgs),
    /// Tell whether a tool's output is valid
    Validate(Validate),
    /// Give a shader to a Vulkan driver
    #[command(subcommand)]
    Vulkan(VulkanCommand),
    /// Serve the --remote of another spvmin, on standard input and output
    #[command(hide = true)]
    Worker {
        /// Be one of the processes that hold the device
        #[arg(long, hide = true)]
        with_device: bool,
    },
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write all pages into a folder
    Man { folder: Option<PathBuf> },
}

#[derive(Subcommand)]
pub enum VulkanCommand {
    /// List the devices
    Devices,
    #[command(flatten)]
    Task(Box<DeviceTask>),
}

#[derive(Args)]
pub struct ApplyArgs {
    /// The module: binary, assembly, or a list of numbers; or a Fossilize archive, or a folder of archives
    pub input: PathBuf,
    /// Where to write the result: assembly if it ends in .spvasm, a script if in .amber, standard output for -. For a file with several modules, a folder for them; an archive can also be written as .foz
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
    /// The module, a script, a Fossilize archive, or a folder of archives
    ///
    /// A module is binary, assembly, or a list of numbers. A script is Amber's or VkRunner's.
    pub input: PathBuf,
    /// The test and its arguments; {} is the candidate
    ///
    /// Exit status 0 means interesting, unless --crash or its like says otherwise. With no {}, the candidate's name comes last.
    #[arg(required_unless_present_any = ["wrong_result", "keep_op"], trailing_var_arg = true)]
    test: Vec<OsString>,
    /// Where to keep the smallest module so far
    ///
    /// It is assembly if it ends in .spvasm, a script with its data if in .amber, standard output for -, and a folder with --also.
    #[arg(short, long)]
    pub output: PathBuf,
    /// Shrink this module together with the input; {2}, {3} and so on name them. For an archive, a further file of it. May be repeated
    #[arg(long, value_name = "FILE", conflicts_with_all = ["target_function", "breaks_validity"])]
    also: Vec<PathBuf>,
    /// Start afresh, and do not carry on from the journal of an unfinished reduction
    #[arg(long)]
    pub restart: bool,
    /// Stop after this many candidates
    #[arg(long, value_name = "N")]
    step_limit: Option<usize>,
    /// Change only this function, by id or by name; 0 means all
    #[arg(long, value_name = "ID", conflicts_with = "scrub")]
    target_function: Option<String>,
    /// Write candidates as PREFIX0000.spv and so on, and keep them
    #[arg(long, value_name = "PREFIX")]
    temp_file_prefix: Option<OsString>,
    /// Write sizes, runs, time and each pass's figures as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Print only warnings and errors
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Print the first run's output, every candidate, and a table of the passes
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// Write a bug report in this folder
    ///
    /// It has the module, a script that reproduces the failure, and Markdown for a tracker.
    #[arg(long, value_name = "DIR", help_heading = "Sharing")]
    pub report: Option<PathBuf>,
    /// Make the output the readable form: a little larger, with inputs, outputs and names, and nothing undefined
    #[arg(long, conflicts_with = "target_function", help_heading = "Sharing")]
    readable: bool,
    #[command(flatten)]
    plan: PlanArgs,
    /// Keep the candidates for which the command is still running after this long
    #[arg(long, value_name = "TIME", value_parser = seconds, help_heading = "The failure")]
    #[arg(conflicts_with_all = ["crash", "signature", "status", "timeout", "wrong_result", "breaks_validity"])]
    hang: Option<Duration>,
    /// Stop at the first invalid candidate, and write it beside the output
    #[arg(long, help_heading = "Validation")]
    fail_on_validation_error: bool,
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

    /// For a test that gets so many files.
    pub fn plan(&self, file_count: usize) -> anyhow::Result<Plan> {
        let goal = if self.hang.is_some() {
            Goal::Hang
        } else {
            Goal::Acceptance
        };
        let mut plan = self.plan.plan(&self.test, file_count, goal)?;
        plan.criteria.timeout = self.hang.or(plan.criteria.timeout);
        plan.edits.target_function = self.target_function.clone();
        plan.limits.step_limit = self.step_limit;
        plan.limits.fail_on_invalid = self.fail_on_validation_error;
        plan.limits.kept_prefix = self.temp_file_prefix.clone();
        plan.readable = self.readable;
        Ok(plan)
    }
}
