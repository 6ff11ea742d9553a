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
pub use subgroups::sees_subgroup_size;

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

/// Dispatches a compute shader, draws with a fragment shader, or gives some vertices to a vertex shader.
/// A fragment shader with no vertex stage gets one triangle over the whole image.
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
    plan.fit_to(&resources);
    let required = subgroups::required_size(device, shader, inputs.subgroup_size)?;
    plan.subgroup_size = required.map(|size| (shader.stage, size));
    if let Some(data) = &inputs.data {
        plan.descriptors.make_room(data);
        plan.has_full_subgroups = data.has_full_subgroups && shader.stage == Stage::Compute;
    }
    if !options.force {
        for feature in inputs.robustness().features() {
            ensure!(
                device.offer.has(feature),
                "{} lacks {feature}",
                device.offer.name()
            );
        }
        if plan.has_full_subgroups {
            subgroups::check_can_be_full(device, shader, required)?;
        }
        if options.nearest {
            subgroups::check_is_known(device, shader, required)?;
        }
        requirements::check(device, &plan)?;
        for stage in shader.stages() {
            formatless::check(device, &stage, &resources)?;
        }
    }
    let most = device.offer.properties.limits.max_compute_work_group_count;
    let mut counts = inputs.groups.iter().zip(&most);
    ensure!(
        counts.all(|(count, most)| count <= most),
        "the most workgroups are {most:?}"
    );

    let limits = &device.offer.properties.limits;
    let [width, height] = inputs.extent();
    ensure!(
        shader.stage == Stage::Compute
            || width <= limits.max_framebuffer_width && height <= limits.max_framebuffer_height,
        "the device cannot draw {width} by {height} pixels"
    );
    let mut all = Vec::from_iter(resources.iter().chain(&capture).cloned());
    let mut vertices = 0;
    if shader.stage != Stage::Compute {
        let indices = shader.indices(inputs);
        vertices = indices.len() as u32;
        if inputs.draw().is_some() && vertices > 0 {
            all.push(commands::index_buffer(&indices));
        }
    }
    let objects = Object::of_all(device, &all)?;
    objects.iter().for_each(|object| object.link(&objects));
    let pipeline = Pipeline::build(device, &plan)?;
    let sets = bind::descriptor_sets(device, &plan, &pipeline, &objects, inputs, options.nearest)?;
    let work = commands::Work {
        plan: &plan,
        pipeline: &pipeline,
        sets: &sets,
        objects: &objects,
        vertices,
    };
    work.execute(device, inputs, options.timeout)?;

    let captured = capture.and(objects.get(resources.len()));
    let mut captured = captured.map_or(Vec::new(), |buffer| buffer.contents().to_vec());
    let mut after = Vec::new();
    for (resource, object) in resources.iter().zip(&objects) {
        after.push(if capture::is_captured(resource) {
            Some(Vec::from_iter(captured.drain(..resource.bytes.len())).into())
        } else {
            resource.is_output.then(|| object.read(&objects))
        });
    }
    Ok(Results(resources.into_iter().zip(after).collect()))
}
