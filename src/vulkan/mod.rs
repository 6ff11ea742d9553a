//! Gives shaders to a Vulkan driver, in this process, so that the driver's crash is our crash.
//!
//! A crash says something about the driver only if the API was used correctly. So whatever cannot
//! be done correctly is an error before the driver sees the shader.

mod descriptors;
mod device;
mod features;
mod layout;
mod limits;
mod numbers;
mod partner;
mod pipeline;
mod plan;
mod requirements;
mod shader;
mod targets;
mod varyings;

use anyhow::Result;

pub use device::{Device, Loader};
pub use pipeline::Refused;
pub use plan::Plan;
pub use shader::{Shader, Source};

/// Builds the pipeline. With `force`, it does so even if the device lacks something for it.
pub fn compile(device: &Device, plan: &Plan, force: bool) -> Result<()> {
    if !force {
        requirements::check(device, plan)?;
    }
    pipeline::Pipeline::build(device, plan).map(drop)
}
