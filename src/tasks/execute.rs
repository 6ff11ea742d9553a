//! `spvmin vulkan run`, and the run on a device that `spvmin vulkan check` has too.

use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::args::{ShaderArgs, seconds};
use super::console::{print, print_error};
use super::inputs::{Prepared, Runnable, check_used, prepare, read_runnable};
use super::script::{self, Outcome};
use super::{HeldDevice, Opening};
use crate::interpret::stays_in_bounds;
use crate::plan::{FilePath, RunSettings};
use crate::reflect::Shader;
use crate::tools::Ending;
use crate::vulkan::{self, Application, Device, Results, RunOptions, Saved};

const DEFAULT_SECONDS: &str = "60";

#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Execution {
    #[command(flatten)]
    pub(super) shader: ShaderArgs,
    /// The other one, if a vertex and a fragment shader are to run together
    #[arg(value_name = "OTHER")]
    pub(super) partner: Option<FilePath>,
    #[command(flatten)]
    pub(super) run: RunSettings,
    /// Give up on a device that has not finished after this many seconds
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_SECONDS, value_parser = seconds)]
    pub(super) timeout: Duration,
    /// Write the inputs and outputs to this folder, and output images as PNG too
    #[arg(long, value_name = "DIR")]
    pub(super) save: Option<FilePath>,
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
        let script = match execution.runnable()? {
            Runnable::Shader(shader) => return Ok(self.run(execution, &shader, held)?.ending),
            Runnable::Script(script) => script,
        };
        if self.compare.is_some() {
            script::ensure_one_run(&script, "--compare")?;
        }
        script::execute(&script, &execution.run, |shader, run| {
            self.run(&execution.with(run), shader, held)
        })
    }

    fn run(
        &self,
        execution: &Execution,
        shader: &Shader,
        held: &mut HeldDevice,
    ) -> Result<Outcome> {
        let saved = self.compare.as_deref().map(Saved::open).transpose()?;
        let mut opening = execution.opening();
        let subgroup_size = held.subgroup_size(opening.clone())?;
        let options = execution.run.interpreter_options(subgroup_size);
        let prepared = prepare(&execution.run, shader, saved.as_ref(), options)?;
        // Beside a saved run, an input that is not used means that a tool has optimized it away.
        if saved.is_none() {
            check_used(&execution.run, &prepared.resources)?;
        }
        if let Some(hazard) = &prepared.hazard
            && !execution.shader.force
        {
            bail!("these inputs may crash a correct driver; {hazard}\n--force tries anyway");
        }
        let (resources, inputs) = (&prepared.resources, &prepared.inputs);
        if !execution.run.robust && !stays_in_bounds(shader, resources, inputs, options) {
            opening.application.is_robust = true;
        }
        let device = held.open(opening)?;
        let results = execution.execute(device, shader, prepared, self.nearest)?;
        results.digests().try_for_each(|line| print(&line))?;
        let differences = match saved {
            Some(saved) => saved.differences(&results, self.tolerance)?,
            None => Vec::new(),
        };
        execution.save(&results)?;
        differences.iter().for_each(|line| print_error(line));
        if differences.is_empty() {
            return Ok(Outcome::of(Ending::SUCCESS, results));
        }
        Ok(Outcome::of(Ending::Exited(Ending::DIFFERS), results))
    }
}

impl Execution {
    pub(super) fn new(file: FilePath, device: String, run: RunSettings) -> Self {
        Self {
            shader: ShaderArgs {
                file,
                device,
                force: false,
            },
            partner: None,
            run,
            timeout: seconds(DEFAULT_SECONDS).expect("it is a number"),
            save: None,
        }
    }

    /// The same for one run of a script.
    pub(super) fn with(&self, run: RunSettings) -> Self {
        Self {
            run,
            ..self.clone()
        }
    }

    pub(super) fn opening(&self) -> Opening {
        Opening {
            choice: self.shader.device.clone(),
            application: Application::of_run(self.run.robust, self.run.data.as_deref()),
        }
    }

    pub(super) fn runnable(&self) -> Result<Runnable> {
        read_runnable(&self.shader.file, self.partner.as_deref(), &self.run)
    }

    pub(super) fn execute(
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

    pub(super) fn save(&self, results: &Results) -> Result<()> {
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
