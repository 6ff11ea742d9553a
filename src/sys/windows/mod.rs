//! Windows. Each public name does what its twin in `unix/` does.

mod debugger;
mod dialogs;
mod files;
mod job;
mod pipes;
mod process;
mod programs;
mod signals;
mod stack;

use std::ffi::OsString;
use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::core::BOOL;

pub use files::*;
pub use pipes::wait_readable;
pub use process::{
    CAN_MEASURE_MEMORY, ProcessGroup, exit_at_once, held, quieten_crashes, total_memory,
    with_large_stack,
};
pub use programs::*;
pub use signals::*;

/// The inverse of `OsStr::as_encoded_bytes`, for all well-formed text.
pub fn os_string(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// The result of a call that returns false when it fails.
fn checked(has_succeeded: BOOL) -> io::Result<()> {
    match has_succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// The result of a call that returns a handle, or null when it fails.
///
/// # Safety
///
/// Nothing else may close the handle.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the caller says so.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
