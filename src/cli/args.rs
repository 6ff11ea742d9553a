//! The command line. It is a superset of spirv-reduce's.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand};

use crate::{Options, Validation};

/// Past this, the threads and processes cost more than speculation can gain.
const MAX_JOBS: usize = 1024;

/// Shrinks a SPIR-V module for as long as a test still finds it interesting.
#[derive(Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    args_override_self = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    disable_help_subcommand = true,
    override_usage = "spvmin [OPTIONS] <INPUT> -o <OUTPUT> [--] <TEST>...\n       spvmin <COMMAND>"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub reduce: Option<ReduceArgs>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Apply every edit of some passes, with no test; with no pass, copy or convert the module
    Apply(ApplyArgs),
    /// List the passes, in the order in which they are tried
    Passes,
    /// Give a shader to a Vulkan driver, to test for crashes and wrong results
    #[command(subcommand)]
    Vulkan(super::vulkan::Command),
}

#[derive(Args)]
pub struct ApplyArgs {
    /// The module: binary, assembly, or a C array of words
    pub input: PathBuf,
    /// Where to write the result: assembly if it ends in .spvasm, standard output for -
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
    /// The module: binary, assembly, or a C array of words
    pub input: PathBuf,
    /// The test and its arguments; exit status 0 means interesting. The candidate's name replaces {}, or else comes last
    #[arg(required = true, trailing_var_arg = true)]
    pub test: Vec<OsString>,
    /// Where to keep the smallest module so far: assembly if it ends in .spvasm, standard output for -
    #[arg(short, long)]
    pub output: PathBuf,

    /// How many tests to run at once [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// Run tests in parallel even if they seem to write a file with a fixed name
    #[arg(long)]
    pub parallel_safe: bool,
    /// Kill a test after this long, as not interesting [default: 10 s plus 10 times the first run]
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Stop after this long, with the best module so far
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    max_time: Option<Duration>,
    /// Stop after this many candidates
    #[arg(long, value_name = "N")]
    step_limit: Option<usize>,
    /// Use only these passes
    #[arg(long = "pass", value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// Leave out these passes
    #[arg(long = "skip-pass", value_name = "A,B", value_delimiter = ',')]
    skip_passes: Vec<String>,
    /// Change only this function, by id or by name; 0 means all
    #[arg(long, value_name = "ID")]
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
    /// Print every candidate, and a table of the passes
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,

    /// Hold candidates to this spirv-val environment [default: the strictest that the input passes]
    #[arg(long, value_name = "ENV", help_heading = "Validation")]
    target_env: Option<String>,
    /// Use only the built-in structural check
    #[arg(long, help_heading = "Validation")]
    no_validate: bool,
    /// Stop at the first invalid candidate, and write it beside the output
    #[arg(long, help_heading = "Validation")]
    fail_on_validation_error: bool,
    /// The folder of spirv-val, spirv-as and spirv-dis [default: $SPVMIN_TOOLS, PATH, the Vulkan SDK]
    #[arg(long, value_name = "DIR", help_heading = "Validation")]
    tools: Option<PathBuf>,
    /// Pass any other argument to spirv-val; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, help_heading = "Validation")]
    validator_arg: Vec<String>,
    /// Passed to spirv-val
    #[arg(long, help_heading = "Validation")]
    before_hlsl_legalization: bool,
    /// Passed to spirv-val
    #[arg(long, help_heading = "Validation")]
    relax_block_layout: bool,
    /// Passed to spirv-val
    #[arg(long, help_heading = "Validation")]
    relax_logical_pointer: bool,
    /// Passed to spirv-val
    #[arg(long, help_heading = "Validation")]
    relax_struct_store: bool,
    /// Passed to spirv-val
    #[arg(long, help_heading = "Validation")]
    scalar_block_layout: bool,
    /// Passed to spirv-val
    #[arg(long, help_heading = "Validation")]
    skip_block_layout: bool,
}

impl ReduceArgs {
    pub fn options(&self) -> Options {
        let flags = [
            (self.before_hlsl_legalization, "--before-hlsl-legalization"),
            (self.relax_block_layout, "--relax-block-layout"),
            (self.relax_logical_pointer, "--relax-logical-pointer"),
            (self.relax_struct_store, "--relax-struct-store"),
            (self.scalar_block_layout, "--scalar-block-layout"),
            (self.skip_block_layout, "--skip-block-layout"),
        ];
        let flags = flags.into_iter().filter(|&(is_given, _)| is_given).map(|(_, flag)| flag.into());
        Options {
            jobs: self.jobs,
            passes: self.passes.clone(),
            skip_passes: self.skip_passes.clone(),
            target_function: self.target_function.clone(),
            step_limit: self.step_limit,
            max_time: self.max_time,
            validation: Validation {
                disabled: self.no_validate,
                tools: self.tools.clone(),
                target_env: self.target_env.clone(),
                args: flags.chain(self.validator_arg.iter().cloned()).collect(),
            },
            fail_on_invalid: self.fail_on_validation_error,
        }
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or_else(|| "expected a number of seconds above 0".into())
}

fn jobs(text: &str) -> Result<NonZeroUsize, String> {
    text.parse()
        .ok()
        .filter(|jobs: &NonZeroUsize| jobs.get() <= MAX_JOBS)
        .ok_or_else(|| format!("expected a number from 1 to {MAX_JOBS}"))
}
