//! Executes a shader on known inputs, and collects what it writes.

mod bind;
mod commands;
mod contents;
mod memory;
mod picture;
mod resources;
mod results;
mod texels;

use anyhow::{Result, ensure};
use spirv::Capability;

pub use contents::Inputs;
pub use results::{Results, Saved};

use super::device::Device;
use super::partner::Partners;
use super::pipeline::Pipeline;
use super::plan::Plan;
use super::requirements;
use super::shader::{Shader, Stage};
use memory::Object;

impl Shader {
    pub fn can_run(&self) -> bool {
        matches!(self.stage, Stage::Compute | Stage::Fragment)
    }
}

/// Dispatches a compute shader, or draws one triangle over the whole image. With `force`, it does
/// so even if the device lacks something for it.
pub fn run(device: &Device, shader: &Shader, inputs: &Inputs, force: bool) -> Result<Results> {
    let plan = Plan::new(shader, &[], Partners::Busy)?;
    if !force {
        requirements::check(device, &plan)?;
    }
    ensure!(
        !shader
            .source
            .facts
            .has_capability(Capability::PhysicalStorageBufferAddresses),
        "{}: spvmin cannot make up buffer addresses",
        shader.source.label
    );
    let most = device.offer.properties.limits.max_compute_work_group_count;
    ensure!(
        inputs
            .groups
            .iter()
            .zip(&most)
            .all(|(count, most)| count <= most),
        "the most workgroups are {most:?}"
    );

    let resources = resources::of(&plan, inputs)?;
    let pipeline = Pipeline::build(device, &plan)?;
    let objects = resources
        .iter()
        .map(|resource| Object::new(device, resource))
        .collect::<Result<Vec<_>>>()?;
    let sets = bind::descriptor_sets(device, &plan, &pipeline, &objects)?;
    commands::execute(device, &plan, &pipeline, &sets, &objects, inputs)?;
    let after = objects
        .iter()
        .map(|object| object.resource.is_output.then(|| object.read()))
        .collect::<Vec<_>>();
    Ok(Results(resources.into_iter().zip(after).collect()))
}
