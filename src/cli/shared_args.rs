//! The options that a single reduction and triage have in common.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::log::Log;
use crate::Validation;
use crate::oracle::{Debugger, Repeats, Signer};

/// Past this, the threads and processes cost more than speculation can gain.
const MAX_JOBS: usize = 1024;

#[derive(Args)]
pub struct FailureArgs {
    /// Tell crashes that print nothing apart by their top frames, through gdb
    #[arg(long, help_heading = "The failure")]
    pub backtrace: bool,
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

    pub fn signer(&self, log: &Log) -> Result<Signer> {
        let debugger = self.backtrace.then(Debugger::find).transpose()?;
        if let Some(None) = debugger {
            log.warn("gdb was not found, so --backtrace cannot tell crashes with one signal apart");
        }
        Ok(Signer {
            debugger: debugger.flatten(),
        })
    }
}

/// A command that is to crash hundreds of times must not leave a core file each time.
pub fn forbid_core_files() -> Result<()> {
    Ok(setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            ..getrlimit(Resource::Core)
        },
    )?)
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

pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "expected a number of seconds above 0".into())
}

pub fn jobs(text: &str) -> Result<NonZeroUsize, String> {
    text.parse()
        .ok()
        .filter(|jobs: &NonZeroUsize| jobs.get() <= MAX_JOBS)
        .ok_or_else(|| format!("expected a number from 1 to {MAX_JOBS}"))
}
