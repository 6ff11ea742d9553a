//! The console's requests to stop, and the exceptions that end children.

use std::io;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use windows_sys::Win32::Foundation::{
    STATUS_CONTROL_C_EXIT, STATUS_DLL_INIT_FAILED, STATUS_DLL_NOT_FOUND,
    STATUS_ENTRYPOINT_NOT_FOUND, STATUS_INVALID_IMAGE_FORMAT,
};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

use super::checked;
use crate::sys::EXCEPTIONS;

/// The numbers that these have on Unix, so that the exit statuses are the same.
const HANG_UP: usize = 1;
const INTERRUPT: usize = 2;

/// What cmd.exe exits with when a batch file names a program that it cannot find.
const NOT_RECOGNIZED: i32 = 9009;

static STOP: OnceLock<(Arc<AtomicBool>, Arc<AtomicUsize>)> = OnceLock::new();

pub fn catch_stop_signals(
    is_caught: &Arc<AtomicBool>,
    number: &Arc<AtomicUsize>,
) -> io::Result<()> {
    STOP.get_or_init(|| (is_caught.clone(), number.clone()));
    // SAFETY: the handler may run on any thread at any time.
    checked(unsafe { SetConsoleCtrlHandler(Some(on_console_event), 1) })
}

extern "system" fn on_console_event(event: u32) -> BOOL {
    let is_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
    if let Some((is_caught, number)) = STOP.get() {
        number.store(if is_key { INTERRUPT } else { HANG_UP }, Ordering::SeqCst);
        is_caught.store(true, Ordering::SeqCst);
    }
    if is_key {
        return 1;
    }
    // The console is closing. Windows ends the process once this returns, or else after five
    // seconds, in which the main thread cleans up and exits.
    loop {
        std::thread::park();
    }
}

/// The exception that ended a child. A process that one ends has its code as the exit status.
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    let code = status.code()?;
    let is_named = EXCEPTIONS.iter().any(|&(known, _)| known == code as u32);
    let is_system_error = code as u32 >> 28 == 0xC;
    let is_crash = code != STATUS_CONTROL_C_EXIT && failure_to_start(code).is_none();
    ((is_named || is_system_error) && is_crash).then_some(code)
}

/// A shell here passes an exception's code on as it is.
pub fn passed_on_signal(_: i32) -> Option<i32> {
    None
}

pub fn signal_name(signal: i32) -> String {
    match EXCEPTIONS.iter().find(|&&(code, _)| code == signal as u32) {
        Some(&(_, name)) => name.into(),
        None => format!("exception {signal:#010x}"),
    }
}

pub fn death_by(signal: &str) -> String {
    format!("crashed ({signal})")
}

pub fn failure_to_start(code: i32) -> Option<&'static str> {
    match code {
        STATUS_DLL_NOT_FOUND => Some("a DLL that the program needs was not found"),
        STATUS_ENTRYPOINT_NOT_FOUND => Some("a DLL lacks a function that the program needs"),
        STATUS_INVALID_IMAGE_FORMAT => Some("the program, or a DLL, is for another processor"),
        STATUS_DLL_INIT_FAILED => Some("a DLL that the program needs failed to start"),
        NOT_RECOGNIZED => Some("a program that the script names was not found"),
        _ => None,
    }
}
