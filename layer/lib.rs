//! The Vulkan layer that records an application's compute dispatches. `build.rs` compiles it with
//! no dependencies, and `src/record/` carries it, starts the application and reads the recording.
//!
//! 1. The layer follows what is created and bound: `resources`, `descriptors`, `pipelines` and
//!    `commands`.
//! 2. It puts commands of its own around each dispatch, which makes that a `step`. They set a mark
//!    when the dispatch starts and another when it is done. For the dispatches of a sample, they also
//!    copy all that is bound to `staging` memory, before and after. Those copies are a `probe`.
//! 3. Each submission of a step is a run. Once its second mark is set, `harvest` moves its copies to
//!    the `journal`.
//!
//! A function with the name of a Vulkan command is called in that command's place. Its pointers are
//! as valid as Vulkan demands of the application, which is all the safety that a layer can have.

#![cfg(target_os = "linux")]
#![allow(unsafe_op_in_unsafe_fn)]

mod bound;
mod commands;
mod crash;
mod descriptors;
mod device;
mod driver;
mod harvest;
mod hooks;
mod journal;
mod json;
mod loader;
mod pipelines;
mod probe;
mod resources;
mod spirv;
mod staging;
mod step;
mod submit;
mod vk;
