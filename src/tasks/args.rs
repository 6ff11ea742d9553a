//! The options that several tasks have.

use std::time::Duration;

use clap::Args;
use serde::{Deserialize, Serialize};

use crate::plan::FilePath;
use crate::tools::Validation;

pub(super) const FIRST_DEVICE: &str = "0";

#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShaderArgs {
    /// The module: binary, assembly, or a C array of words; for compile, also an archive, or a folder of them
    pub file: FilePath,
    /// A number from `spvmin vulkan devices`, or part of the name of a device or its driver
    #[arg(long, default_value = FIRST_DEVICE)]
    pub device: String,
    /// Go on even if the device lacks a capability, an extension, or room for the shader
    #[arg(long)]
    pub force: bool,
}

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ValidationArgs {
    /// Hold candidates to this spirv-val environment [default: the strictest that the input passes]
    #[arg(long, value_name = "ENV", help_heading = "Validation")]
    target_env: Option<String>,
    /// Use only the built-in structural check
    #[arg(long, help_heading = "Validation")]
    no_validate: bool,
    /// The folder of spirv-val, spirv-as and spirv-dis [default: $SPVMIN_TOOLS, PATH, the Vulkan SDK]
    #[arg(long, value_name = "DIR", help_heading = "Validation")]
    tools: Option<FilePath>,
    /// Pass any other argument to spirv-val; may be repeated
    #[arg(
        long,
        value_name = "ARG",
        allow_hyphen_values = true,
        help_heading = "Validation"
    )]
    validator_arg: Vec<String>,
    /// Passed to spirv-val for the input and the candidates, but not for a tool's output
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
    pub(super) fn of(validation: &Validation) -> Self {
        Self {
            target_env: validation.target_env.clone(),
            no_validate: validation.disabled,
            tools: validation.tools.clone().map(FilePath),
            validator_arg: validation.args.clone(),
            ..Self::default()
        }
    }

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
            tools: self.tools.as_deref().map(Into::into),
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
