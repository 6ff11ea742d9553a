//! Gives shaders to a Vulkan driver, in this process, so that the driver's crash is our crash.
//!
//! A crash says something about the driver only if the API was used correctly. So whatever cannot
//! be done correctly is an error before the driver sees the shader.

mod device;
mod features;
mod limits;
mod names;
mod partner;
mod pipeline;
mod plan;
mod render_pass;
mod requirements;
mod run;

use std::rc::Rc;

use anyhow::Result;

pub use device::{Device, Loader};
pub use pipeline::Refused;
pub use run::{Results, RunOptions, Saved, TimedOut, read_input, run};

use crate::reflect::{Shader, Source};
use partner::Partners;
use pipeline::Pipeline;
use plan::Plan;

/// Builds a pipeline around `main` with each kind of partner. With `force`, it does so even if
/// the device lacks something for it.
pub fn compile(device: &Device, main: &Shader, others: &[Rc<Source>], force: bool) -> Result<()> {
    let plan = Plan::new(main, others, Partners::Busy)?;
    if !force {
        requirements::check(device, &plan)?;
    }
    Pipeline::build(device, &plan)?;
    if plan.has_partners {
        Pipeline::build(device, &Plan::new(main, others, Partners::Idle)?)?;
    }
    Ok(())
}

/// The vertex shader that [`run`] puts before a fragment shader.
pub fn vertex_partner(fragment: &Shader) -> Result<Shader> {
    partner::generate(
        crate::reflect::Stage::Vertex,
        Partners::Busy,
        None,
        Some(fragment),
    )
}
