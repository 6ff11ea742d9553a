//! spvmin's own tests: build a pipeline, run or check a shader, judge a tool's output.
//!
//! A [`Task`] is a value, and gives an [`Ending`](crate::tools::Ending). It is both a command of its
//! own and what a worker does, through the same code, so a report's command does what the reduction did.

mod args;
mod check;
mod compile;
mod console;
mod device;
mod execute;
mod inputs;
mod interpret;
mod judgement;
mod recorded;
mod rewriter;
mod script;
mod task;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub use args::{ValidationArgs, seconds};
pub use console::{could_not_try, leave_excuse, print, print_error};
pub use device::{HeldDevice, Opening};
pub use inputs::{check_specialized, check_used, read_inputs};
pub use interpret::Interpret;
pub use rewriter::{Validate, check_words, prepare_tool};
pub use task::{DeviceTask, Task, builds_pipelines, is_routine};
