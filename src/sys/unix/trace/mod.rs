//! Finds out where a command crashes, by watching it and all its descendants as a debugger does.
//!
//! 1. [`held`] puts a shell in front of the command, which waits for a line before it becomes the
//!    command. So nothing can fork or crash unseen, and the spawn needs no slow `pre_exec`.
//! 2. [`Tracer::attach`] starts a thread that attaches to the shell, and then sends the line.
//! 3. That thread passes every signal on unchanged. At a crash signal it first reads the stack.
//!
//! This works on Linux, on x86-64 and AArch64. Elsewhere attaching fails, and the command just runs.

#[cfg(all(
    feature = "cli",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#[path = "linux/mod.rs"]
mod system;
#[cfg(not(all(
    feature = "cli",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
#[path = "unsupported.rs"]
mod system;

pub use system::{Tracer, held, stack_of_hang};
