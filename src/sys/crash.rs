//! What is known about a crash, on any system.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What tracing has seen of a command.
#[derive(Default)]
pub struct Trace {
    pub crash: Option<Crash>,
    /// How many of its processes were to start a program that is missing or cannot be run.
    pub failed_starts: usize,
    /// The stack of the last process that has exited with a failure from within a library.
    pub library_exit: Vec<Frame>,
    /// The programs and the scripts that its processes have run. Only Linux tells.
    pub programs: BTreeSet<PathBuf>,
}

/// The death of one of the command's processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crash {
    pub signal: i32,
    /// The innermost first. There are none if the signal was sent with `kill`.
    pub frames: Vec<Frame>,
    pub is_stack_overflow: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The file name of the program or library. Code that was generated at run time has none.
    pub module: Option<String>,
    /// Demangled.
    pub function: Option<String>,
    /// The instruction's address as the module's file states it, wherever that is loaded.
    pub offset: u64,
}

/// The exceptions of Windows that have a name in signatures. Every system knows them, since a
/// triage folder may have been written on another.
pub const EXCEPTIONS: [(u32, &str); 12] = [
    (0x4000_0015, "abort"),
    (0x8000_0002, "misaligned access"),
    (0x8000_0003, "breakpoint"),
    (0xC000_0005, "access violation"),
    (0xC000_001D, "illegal instruction"),
    (0xC000_0094, "division by zero"),
    (0xC000_0095, "integer overflow"),
    (0xC000_00FD, "stack overflow"),
    (0xC000_0374, "heap corruption"),
    // This is also how today's C runtime, and Rust, carry out `abort`.
    (0xC000_0409, "fail fast"),
    (0xC000_0602, "fail fast"),
    (0xE06D_7363, "uncaught exception"),
];
