//! `spvmin vulkan check`.

use anyhow::Result;

use super::HeldDevice;
use super::console::print;
use super::execute::Execution;
use super::inputs::{Prepared, prepare, warn_of_unused};
use super::judgement::{judge, report_wrong, summarize};
use crate::divergence::{Actual, Trial};
use crate::interpret;
use crate::tools::{Ending, Wrong, WrongKind};
use crate::vulkan::{Device, Results, TimedOut};

impl Execution {
    /// The device sees the shader only if the run is defined, but for values that it only writes out.
    pub(super) fn check(&self, held: &mut HeldDevice) -> Result<Ending> {
        let shader = self.runnable()?;
        let device = held.open(self.opening())?;
        let mut options = self.run.interpreter_options(device.subgroup_size());
        let prepared = prepare(&self.run, &shader, None, options)?;
        let (resources, inputs) = (&prepared.resources, &prepared.inputs);
        warn_of_unused(&self.run, resources);
        options.tolerates_undefined_outputs = true;
        let expected = &interpret::interpret(&shader, resources, inputs, options)?;
        let trial = Trial {
            shader: &shader,
            resources,
            inputs,
            options,
            expected,
        };
        let results = match self.execute_trial(device, trial) {
            Err(error) if error.is::<TimedOut>() && expected.is_complete => {
                let details = format!(
                    "{error:#}. No invocation needs more than {} steps, so the driver is stuck in the shader, or still compiles it",
                    expected.most_steps
                );
                return Ok(report_wrong(Wrong::of(WrongKind::Unfinished), &details));
            }
            results => results?,
        };
        self.save(&results)?;
        let offer = &device.offer;
        print(&format!("on {}, {}", offer.name(), offer.driver()))?;
        summarize(expected)?;

        // A probed shader may bring the device down, and then nothing more must run on it.
        let mut breakdown = None;
        let mut suspect = |trial: Trial| {
            if breakdown.is_some() {
                return None;
            }
            match self.execute_trial(device, trial) {
                Ok(results) => return Some(outputs_of(&results, trial)),
                Err(error) if error.is::<TimedOut>() => breakdown = Some(error),
                Err(_) => {}
            }
            None
        };
        let ending = judge(trial, &outputs_of(&results, trial), Some(&mut suspect));
        if breakdown.is_some() {
            held.abandon();
        }
        Ok(ending)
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

fn outputs_of(results: &Results, trial: Trial) -> Actual {
    let names = trial.expected.outputs.iter().map(|output| &output.name);
    let outputs = names.filter_map(|name| Some((name.clone(), results.output(name)?.to_vec())));
    Actual::Executed(outputs.collect())
}
