//! The options that a single reduction and triage have in common.

use std::ffi::OsString;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use regex::{Regex, RegexBuilder};

use crate::oracle::{Device, Repeats, ScriptOptions, Signer};
use crate::{Options, Validation};

/// Past this, the threads and processes cost more than speculation can gain.
const MAX_JOBS: usize = 1024;

#[derive(Args)]
pub struct FailureArgs {
    /// The failure's identity is the text that matches, or that of the pattern's groups. Implies --crash
    #[arg(long, value_name = "REGEX", value_parser = pattern, allow_hyphen_values = true, help_heading = "The failure")]
    pub signature: Option<Regex>,
    /// The same as --crash, which finds the place of a silent crash by itself
    #[arg(long, help_heading = "The failure")]
    pub backtrace: bool,
    /// The command must print a match; may be repeated
    #[arg(long = "match", value_name = "REGEX", value_parser = pattern, allow_hyphen_values = true, help_heading = "The failure")]
    pub patterns: Vec<Regex>,
    /// The command must exit with N, or 128 + N for signal N
    #[arg(long, value_name = "N", help_heading = "The failure")]
    pub status: Option<u8>,
    /// For a failure that comes and goes: accept a candidate that shows it in any of N runs
    #[arg(
        long,
        value_name = "N",
        default_value = "1",
        help_heading = "The failure"
    )]
    retries: NonZeroU16,
    /// For a test that can accept wrongly: demand N interesting runs in a row
    #[arg(
        long,
        value_name = "N",
        default_value = "1",
        help_heading = "The failure"
    )]
    confirm: NonZeroU16,
}

impl FailureArgs {
    pub fn repeats(&self) -> Repeats {
        Repeats {
            retries: self.retries.get().into(),
            confirm: self.confirm.get().into(),
        }
    }

    pub fn signer(&self) -> Signer {
        Signer::new(self.signature.clone())
    }
}

fn pattern(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).multi_line(true).crlf(true).build()
}

/// What may change, and what must stay.
#[derive(Args)]
pub struct EditArgs {
    /// Also drop those of the command's arguments that the failure does not need
    #[arg(long)]
    pub reduce_args: bool,
    /// Use only these passes
    #[arg(long = "pass", value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// Leave out these passes
    #[arg(long = "skip-pass", value_name = "A,B", value_delimiter = ',')]
    skip_passes: Vec<String>,
    /// Leave entry points, inputs, outputs, bindings, layouts and specialization ids as they are
    #[arg(long)]
    keep_interface: bool,
    /// Bring in no undefined behaviour that can be seen statically; use this with your own test for a wrong result
    #[arg(long)]
    keep_defined: bool,
    /// Spend two to four times the runs on a result that may be a little smaller
    #[arg(long)]
    thorough: bool,
    /// Remove or write over source text, paths, names and other strings, and list those that stay
    #[arg(long, help_heading = "Sharing")]
    pub scrub: bool,
}

impl EditArgs {
    pub fn options(&self) -> Options {
        Options {
            passes: self.passes.clone(),
            skip_passes: self.skip_passes.clone(),
            scrub: self.scrub,
            keep_interface: self.keep_interface,
            keep_defined: self.keep_defined,
            thorough: self.thorough,
            ..Options::default()
        }
    }
}

#[derive(Args)]
pub struct MachineArgs {
    /// Run tests in parallel even if they seem to write a file with a fixed name
    #[arg(long)]
    parallel_safe: bool,
    /// Kill a test that holds more memory than this, with all its processes; for example 512M or 4G
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "The machine")]
    memory_limit: Option<u64>,
    /// Shell code that succeeds while the device is well. It runs after each test, whose answer counts only then
    #[arg(long, value_name = "CMD", help_heading = "The machine")]
    health: Option<OsString>,
    /// Shell code that restores the device and returns once it is ready, so that the work goes on
    #[arg(long, value_name = "CMD", help_heading = "The machine")]
    reset: Option<OsString>,
}

impl MachineArgs {
    /// `cancel` ends the whole command.
    pub fn script_options(&self, options: &Options, cancel: &crate::Cancel) -> ScriptOptions {
        ScriptOptions {
            kept_prefix: None,
            memory_limit: self.memory_limit,
            guards_shared_files: options.job_count() > 1 && !self.parallel_safe,
            device: Device {
                health: self.health.clone(),
                reset: self.reset.clone(),
                cancel: cancel.clone(),
            },
        }
    }
}

#[derive(Args)]
pub struct ValidationArgs {
    /// Hold candidates to this spirv-val environment [default: the strictest that the input passes]
    #[arg(long, value_name = "ENV", help_heading = "Validation")]
    target_env: Option<String>,
    /// Use only the built-in structural check
    #[arg(long, help_heading = "Validation")]
    no_validate: bool,
    /// The folder of spirv-val, spirv-as and spirv-dis [default: $SPVMIN_TOOLS, PATH, the Vulkan SDK]
    #[arg(long, value_name = "DIR", help_heading = "Validation")]
    tools: Option<PathBuf>,
    /// Pass any other argument to spirv-val; may be repeated
    #[arg(
        long,
        value_name = "ARG",
        allow_hyphen_values = true,
        help_heading = "Validation"
    )]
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

impl ValidationArgs {
    pub fn validation(&self) -> Validation {
        let flags = [
            (self.before_hlsl_legalization, "--before-hlsl-legalization"),
            (self.relax_block_layout, "--relax-block-layout"),
            (self.relax_logical_pointer, "--relax-logical-pointer"),
            (self.relax_struct_store, "--relax-struct-store"),
            (self.scalar_block_layout, "--scalar-block-layout"),
            (self.skip_block_layout, "--skip-block-layout"),
        ];
        let flags = flags
            .into_iter()
            .filter(|&(is_given, _)| is_given)
            .map(|(_, flag)| flag.into());
        Validation {
            disabled: self.no_validate,
            tools: self.tools.clone(),
            target_env: self.target_env.clone(),
            args: flags.chain(self.validator_arg.iter().cloned()).collect(),
        }
    }
}

/// A bare number is in seconds.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| {
            "expected a number of seconds above 0, or a time such as 90s, 10m or 1h30m".into()
        })
}

/// Bytes, or K, M, G or T of them in powers of 1024, with or without `B` or `iB`.
fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .ok();
    bytes
        .filter(|&bytes| bytes >= 1 << 20)
        .ok_or("expected a size of at least 1M, such as 512M or 4G")
}

pub fn jobs(text: &str) -> Result<NonZeroUsize, String> {
    text.parse()
        .ok()
        .filter(|jobs: &NonZeroUsize| jobs.get() <= MAX_JOBS)
        .ok_or_else(|| format!("expected a number from 1 to {MAX_JOBS}"))
}
