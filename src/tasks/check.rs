//! `spvmin vulkan check`.

use anyhow::Result;

use super::HeldDevice;
use super::console::{print, report_mismatches};
use super::execute::Execution;
use super::inputs::{prepare, warn_of_unused};
use super::interpret::summarize;
use crate::interpret;
use crate::tools::Ending;

impl Execution {
    /// The device sees the shader only if the run is defined.
    pub(super) fn check(&self, held: &mut HeldDevice) -> Result<Ending> {
        let shader = self.runnable()?;
        let device = held.open(self.opening())?;
        let options = self.run.interpreter_options(device.subgroup_size());
        let prepared = prepare(&self.run, &shader, None, options)?;
        let (resources, inputs) = (&prepared.resources, &prepared.inputs);
        warn_of_unused(&self.run, resources);
        let expected = interpret::interpret(&shader, resources, inputs, options)?;
        let results = self.execute(device, &shader, prepared, true)?;
        self.save(&results)?;
        let offer = &device.offer;
        print(&format!("on {}, {}", offer.name(), offer.driver()))?;
        summarize(&expected)?;
        let mismatches = expected.mismatches(|name| results.output(name));
        Ok(report_mismatches(&mismatches))
    }
}
