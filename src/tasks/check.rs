//! `spvmin vulkan check`.

use anyhow::Result;

use super::HeldDevice;
use super::console::print;
use super::execute::Execution;
use super::inputs::{Prepared, Runnable, prepare, warn_of_unused};
use super::judgement::{judge, report_wrong, summarize};
use super::recorded;
use super::script::{self, Outcome};
use crate::divergence::{Actual, Trial};
use crate::files::Script;
use crate::interpret::{self, Stop};
use crate::reflect::Shader;
use crate::tools::{Ending, Wrong, WrongKind};
use crate::vulkan::{Device, Results, TimedOut};

impl Execution {
    pub(super) fn check(&self, held: &mut HeldDevice) -> Result<Ending> {
        match self.runnable()? {
            Runnable::Shader(shader) => Ok(self
                .check_shader(&shader, held, &mut DeviceLine::default())?
                .ending),
            Runnable::Script(script) => self.check_script(&script, held),
        }
    }

    /// A script's expectations decide. If it has none, or one fails, the interpreter judges each run.
    fn check_script(&self, script: &Script, held: &mut HeldDevice) -> Result<Ending> {
        let (mut failure, mut line) = (None, DeviceLine::default());
        if script.has_expectations() {
            let ending = script::check_expectations(script, &self.run, |shader, run| {
                let execution = self.with(run);
                let device = held.open(execution.opening())?;
                line.print_once(device)?;
                let options = execution.run.interpreter_options(device.subgroup_size());
                let prepared = prepare(&execution.run, shader, None, options)?;
                if !self.shader.force {
                    script::refuse_undefined(shader, &prepared, options)?;
                }
                let results = execution.execute(device, shader, prepared, false)?;
                execution.save(&results)?;
                Ok(Outcome::of(Ending::SUCCESS, results))
            })?;
            if !matches!(ending, Ending::Wrong(_)) {
                return Ok(ending);
            }
            failure = Some(ending);
        }
        script::check_each(script, &self.run, failure, |shader, run| {
            self.with(run).check_shader(shader, held, &mut line)
        })
    }

    /// The device sees the shader only if the run is defined, but for values that it only writes out.
    fn check_shader(
        &self,
        shader: &Shader,
        held: &mut HeldDevice,
        line: &mut DeviceLine,
    ) -> Result<Outcome> {
        let device = held.open(self.opening())?;
        let mut options = self.run.interpreter_options(device.subgroup_size());
        let prepared = prepare(&self.run, shader, None, options)?;
        let (resources, inputs) = (&prepared.resources, &prepared.inputs);
        warn_of_unused(&self.run, resources);
        options.tolerates_undefined_outputs = true;
        let expected = &match interpret::interpret(shader, resources, inputs, options) {
            Err(Stop::Undefined(undefined)) => {
                let blamed = recorded::blame(&self.run, &undefined);
                return Ok(blamed.ok_or(Stop::Undefined(undefined))?.into());
            }
            result => result?,
        };
        let trial = Trial {
            shader,
            resources,
            inputs,
            options,
            expected,
        };
        // A dispatch that an application's device has got right is not run again.
        let recorded = recorded::outputs(trial);
        if let Some(recorded) = recorded
            .as_ref()
            .filter(|it| it.wrong_numbers(expected).is_empty())
        {
            summarize(expected)?;
            return Ok(self.blaming(judge(trial, recorded, None), trial).into());
        }
        let results = match self.execute_trial(device, trial) {
            Err(error) if error.is::<TimedOut>() && expected.is_complete => {
                let details = format!(
                    "{error:#}. No invocation needs more than {} steps, so the driver is stuck in the shader, or still compiles it",
                    expected.most_steps
                );
                return Ok(report_wrong(Wrong::of(WrongKind::Unfinished), &details).into());
            }
            results => results?,
        };
        self.save(&results)?;
        line.print_once(device)?;
        summarize(expected)?;

        // A probed shader may bring the device down, and then nothing more must run on it.
        let mut breakdown = None;
        let mut suspect = |trial: Trial| {
            if breakdown.is_some() {
                return None;
            }
            match self.execute_trial(device, trial) {
                Ok(results) => return Some(Actual::Executed(results.changed())),
                Err(error) if error.is::<TimedOut>() => breakdown = Some(error),
                Err(_) => {}
            }
            None
        };
        let mut ending = judge(
            trial,
            &Actual::Executed(results.changed()),
            Some(&mut suspect),
        );
        if let Some(recorded) = recorded.filter(|_| !matches!(ending, Ending::Wrong(_))) {
            ending = recorded::explain(trial, &recorded, device);
        }
        if breakdown.is_some() {
            held.abandon();
        }
        Ok(Outcome::of(self.blaming(ending, trial), results))
    }

    /// An application's shader is at fault too if it only writes out an undefined value.
    fn blaming(&self, ending: Ending, trial: Trial) -> Ending {
        match (&ending, &trial.expected.undefined) {
            (Ending::Undefined(_), Some(how)) => recorded::blame(&self.run, how).unwrap_or(ending),
            _ => ending,
        }
    }

    fn execute_trial(&self, device: &Device, trial: Trial) -> Result<Results> {
        let prepared = Prepared {
            inputs: trial.inputs.clone(),
            resources: trial.resources.to_vec(),
            hazard: None,
        };
        self.execute(device, trial.shader, prepared, true)
    }
}

/// Names the device, once for all the runs of a script.
#[derive(Default)]
struct DeviceLine {
    is_printed: bool,
}

impl DeviceLine {
    fn print_once(&mut self, device: &Device) -> Result<()> {
        if std::mem::replace(&mut self.is_printed, true) {
            return Ok(());
        }
        let offer = &device.offer;
        print(&format!("on {}, {}", offer.name(), offer.driver()))
    }
}
