//! Every call that differs between operating systems. No other part names one.
//!
//! `unix/` and `windows/` offer the same names. Windows has no signals, so there a "signal" that
//! ends a child is an exception's code.

mod crash;
mod libraries;
mod shell;
#[cfg(unix)]
mod unix;
mod watch;
#[cfg(windows)]
mod windows;

pub use crash::{Crash, EXCEPTIONS, Frame, Trace};
pub use libraries::{flush_c_streams, loaded_libraries};
pub use shell::{CMD_PERCENT, Shell, quoted_for_cmd};
#[cfg(unix)]
pub use unix::*;
pub use watch::Writes;
#[cfg(windows)]
pub use windows::*;

/// Whether a command's first word names a file by its place, and is not looked for on `PATH`.
pub fn has_folder(word: &[u8]) -> bool {
    word.iter()
        .any(|&byte| SEPARATORS.contains(char::from(byte)))
}
