//! Gives shaders to a Vulkan driver, in this process, so that the driver's crash is our crash.
//!
//! A crash says something about the driver only if the API was used correctly. So whatever cannot
//! be done correctly is an error before the driver sees the shader.

mod application;
mod build;
mod compile;
mod device;
mod features;
mod formatless;
mod limits;
mod messenger;
mod names;
mod offer;
mod partner;
mod pipeline;
mod plan;
mod record;
mod recorded;
mod registry;
mod requirements;
mod run;

pub use application::Application;
pub use build::Refused;
pub use compile::{Compilation, Replay};
pub use device::{Device, Loader};
pub use registry::{CAPABILITIES, CORE_FEATURES, SPIRV_EXTENSIONS};
pub use run::{Results, RunOptions, Saved, TimedOut, read_input, run, sees_subgroup_size};

use crate::reflect::{Shader, Stage};

/// The vertex shader that [`run`] puts before a fragment shader.
pub fn vertex_partner(fragment: &Shader) -> anyhow::Result<Shader> {
    partner::generate(Stage::Vertex, partner::Partners::Busy, None, Some(fragment))
}
