//! Runs an application under the Vulkan layer of `layer/`, and reads what that has recorded.

mod dispatch;
mod format;
mod launch;
mod memory;
mod pointers;
mod recording;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub use dispatch::Dispatch;
pub use launch::{Order, run};
pub use recording::{Reason, Recording};
