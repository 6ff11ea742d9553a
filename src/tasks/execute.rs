//! `spvmin vulkan run` and `spvmin vulkan check`.

use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::args::{ShaderArgs, seconds};
use super::console::{print, print_error, report_mismatches};
use super::inputs::{Prepared, check_used, prepare, read_source, warn_of_unused};
use super::interpret::summarize;
use super::{HeldDevice, Opening};
use crate::interpret;
use crate::plan::{FilePath, RunInputs, RunSettings};
use crate::reflect::Shader;
use crate::tools::Ending;
use crate::vulkan::{self, Application, Device, Results, RunOptions, Saved};

const DEFAULT_SECONDS: &str = "60";

#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Execution {
    #[command(flatten)]
    pub(super) shader: ShaderArgs,
    #[command(flatten)]
    pub(super) inputs: RunInputs,
    /// Give up on a device that has not finished after this many seconds
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_SECONDS, value_parser = seconds)]
    timeout: Duration,
    /// Write the inputs and outputs to this folder, and output images as PNG too
    #[arg(long, value_name = "DIR")]
    pub(super) save: Option<FilePath>,
}

#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    #[command(flatten)]
    pub(super) execution: Execution,
    /// The most instructions that one invocation may execute in the interpreter [default: 10000000]
    #[arg(long, value_name = "N")]
    pub(super) max_steps: Option<u64>,
}

#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    #[command(flatten)]
    pub(super) execution: Execution,
    /// Sample the nearest texel, as the interpreter does, and do not filter
    #[arg(long)]
    nearest: bool,
    /// Take the inputs that --save wrote to this folder, and compare the outputs with those there
    #[arg(long, value_name = "DIR")]
    pub(super) compare: Option<FilePath>,
    /// How far floats may differ: absolutely up to a magnitude of 1, and relatively above
    #[arg(long, value_name = "T", default_value_t = 0.001, value_parser = tolerance)]
    tolerance: f64,
}

impl Run {
    pub(super) fn perform(&self, held: &mut HeldDevice) -> Result<Ending> {
        let execution = &self.execution;
        let shader = execution.runnable()?;
        let saved = self.compare.as_deref().map(Saved::open).transpose()?;
        let device = held.open(execution.opening())?;
        let options = execution
            .settings(None)
            .interpreter_options(device.subgroup_size());
        let prepared = prepare(&execution.inputs, &shader, saved.as_ref(), options)?;
        // Beside a saved run, an input that is not used means that a tool has optimized it away.
        if saved.is_none() {
            check_used(&execution.inputs, &prepared.resources)?;
        }
        if let Some(hazard) = &prepared.hazard
            && !execution.shader.force
        {
            bail!("these inputs may crash a correct driver; {hazard}\n--force tries anyway");
        }
        let results = execution.run(device, &shader, prepared, self.nearest)?;
        results.digests().try_for_each(|line| print(&line))?;
        let differences = match saved {
            Some(saved) => saved.differences(&results, self.tolerance)?,
            None => Vec::new(),
        };
        execution.save(&results)?;
        differences.iter().for_each(|line| print_error(line));
        Ok(Ending::Exited(if differences.is_empty() {
            0
        } else {
            Ending::DIFFERS
        }))
    }
}

impl Check {
    pub(super) fn new(file: FilePath, device: String, run: RunSettings) -> Self {
        Self {
            execution: Execution {
                shader: ShaderArgs {
                    file,
                    entry: run.entry,
                    device,
                    force: false,
                },
                inputs: run.inputs,
                timeout: seconds(DEFAULT_SECONDS).expect("it is a number"),
                save: None,
            },
            max_steps: run.max_steps,
        }
    }

    /// The device sees the shader only if the run is defined.
    pub(super) fn perform(&self, held: &mut HeldDevice) -> Result<Ending> {
        let execution = &self.execution;
        let shader = execution.runnable()?;
        let device = held.open(execution.opening())?;
        let options = execution
            .settings(self.max_steps)
            .interpreter_options(device.subgroup_size());
        let prepared = prepare(&execution.inputs, &shader, None, options)?;
        warn_of_unused(&execution.inputs, &prepared.resources);
        let expected =
            interpret::interpret(&shader, &prepared.resources, &prepared.inputs, options)?;
        let results = execution.run(device, &shader, prepared, true)?;
        execution.save(&results)?;
        print(&format!(
            "on {}, {}",
            device.offer.name(),
            device.offer.driver()
        ))?;
        summarize(&expected)?;
        Ok(report_mismatches(
            &expected.mismatches(|name| results.output(name)),
        ))
    }
}

impl Execution {
    pub(super) fn opening(&self) -> Opening {
        Opening {
            choice: self.shader.device.clone(),
            application: Application::spvmin(true),
        }
    }

    pub(super) fn settings(&self, max_steps: Option<u64>) -> RunSettings {
        RunSettings {
            entry: self.shader.entry.clone(),
            inputs: self.inputs.clone(),
            max_steps,
        }
    }

    fn runnable(&self) -> Result<Shader> {
        read_source(&self.shader.file)?.runnable(self.shader.entry.as_deref())
    }

    fn run(
        &self,
        device: &Device,
        shader: &Shader,
        prepared: Prepared,
        nearest: bool,
    ) -> Result<Results> {
        let options = RunOptions {
            force: self.shader.force,
            nearest,
            timeout: self.timeout,
        };
        vulkan::run(
            device,
            shader,
            prepared.resources,
            &prepared.inputs,
            options,
        )
    }

    fn save(&self, results: &Results) -> Result<()> {
        self.save
            .as_deref()
            .map_or(Ok(()), |folder| results.save(folder))
    }
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .ok_or("expected a number from 0 up")
}
