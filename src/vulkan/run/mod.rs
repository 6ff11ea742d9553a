//! Executes a shader on known inputs, and collects what it writes.

mod bind;
mod capture;
mod commands;
mod memory;
mod npy;
mod picture;
mod results;
mod subgroups;

use std::time::Duration;

use anyhow::{Result, ensure};

pub use commands::TimedOut;
pub use results::{Results, Saved, read_input};

use super::device::Device;
use super::partner::Partners;
use super::pipeline::Pipeline;
use super::plan::Plan;
use super::{formatless, requirements};
use crate::reflect::{Inputs, Resource, Shader, Stage};
use memory::Object;

#[derive(Clone, Copy)]
pub struct RunOptions {
    /// Go on even if the device lacks something for the shader.
    pub force: bool,
    /// Do as the interpreter does: sample the nearest texel, and have subgroups of a known size.
    pub nearest: bool,
    /// How long to wait for the device.
    pub timeout: Duration,
}

/// Dispatches a compute shader, draws one triangle over the whole image with a fragment shader,
/// or gives some vertices to a vertex shader.
pub fn run(
    device: &Device,
    shader: &Shader,
    resources: Vec<Resource>,
    inputs: &Inputs,
    options: RunOptions,
) -> Result<Results> {
    let (mut plan, capture) = if shader.stage == Stage::Vertex {
        ensure!(
            device.offer.has("vertexPipelineStoresAndAtomics"),
            "{} lacks vertexPipelineStoresAndAtomics, without which vertices cannot be read back",
            device.offer.name()
        );
        let (instrumented, buffer) = capture::instrument(shader, &resources)?;
        (Plan::vertices_only(&instrumented)?, Some(buffer))
    } else {
        (Plan::new(shader, &[], Partners::Busy)?, None)
    };
    let required = subgroups::required_size(device, shader, inputs.subgroup_size)?;
    plan.subgroup_size = required.map(|size| (shader.stage, size));
    if !options.force {
        if options.nearest {
            subgroups::check_is_known(device, shader, required)?;
        }
        requirements::check(device, &plan)?;
        formatless::check(device, shader, &resources)?;
    }
    let most = device.offer.properties.limits.max_compute_work_group_count;
    let mut counts = inputs.groups.iter().zip(&most);
    ensure!(
        counts.all(|(count, most)| count <= most),
        "the most workgroups are {most:?}"
    );

    let pipeline = Pipeline::build(device, &plan)?;
    let objects = (resources.iter().chain(&capture))
        .map(|resource| Object::new(device, resource))
        .collect::<Result<Vec<_>>>()?;
    objects.iter().for_each(|object| object.link(&objects));
    let sets = bind::descriptor_sets(device, &plan, &pipeline, &objects, options.nearest)?;
    let work = commands::Work {
        plan: &plan,
        pipeline: &pipeline,
        sets: &sets,
        objects: &objects,
    };
    work.execute(device, inputs, options.timeout)?;

    let captured = objects.get(resources.len());
    let mut captured = captured.map_or(Vec::new(), |buffer| buffer.read(&objects));
    let mut after = Vec::new();
    for (resource, object) in resources.iter().zip(&objects) {
        after.push(if capture::is_captured(resource) {
            Some(captured.drain(..resource.bytes.len()).collect())
        } else {
            resource.is_output.then(|| object.read(&objects))
        });
    }
    Ok(Results(resources.into_iter().zip(after).collect()))
}
