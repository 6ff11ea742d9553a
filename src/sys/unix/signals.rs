//! The signals that this process gets, and those that end its children.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use libc::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

/// From now on, Ctrl-C and its kin set `is_caught` and `number` instead of ending the process.
pub fn catch_stop_signals(
    is_caught: &Arc<AtomicBool>,
    number: &Arc<AtomicUsize>,
) -> io::Result<()> {
    let mut signals = vec![SIGINT, SIGTERM];
    // Under nohup, a hang-up stays ignored.
    if !is_ignored(SIGHUP) {
        signals.push(SIGHUP);
    }
    for signal in signals {
        flag::register_usize(signal, number.clone(), signal as usize)?;
        flag::register(signal, is_caught.clone())?;
    }
    // Caught, it turns a write past the file size limit into an error, as on a full disk.
    flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

/// The signal that killed a child.
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// The crash that a shell has passed on as the exit status 128 + N.
pub fn passed_on_signal(code: i32) -> Option<i32> {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP};
    let crashes = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP];
    crashes.into_iter().find(|signal| code == 128 + signal)
}

pub fn signal_name(signal: i32) -> String {
    match signal_hook::low_level::signal_name(signal) {
        Some(name) => name.into(),
        None => format!("signal {signal}"),
    }
}

/// What a child did that this signal ended, in words that follow "the command".
pub fn death_by(signal: &str) -> String {
    format!("was killed by {signal}")
}

/// Why a child never got to run its code, if its status alone says so. Here the loader prints that.
pub fn failure_to_start(_: i32) -> Option<&'static str> {
    None
}

/// Whether this process was started with the signal ignored.
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: a zeroed `sigaction` is valid, and with no new action the call only writes to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// `wait-timeout` crashes if SIGCHLD was inherited as ignored, and misses exits if it is blocked.
pub(super) fn receive_sigchld() {
    static RESET: std::sync::Once = std::sync::Once::new();
    // SAFETY: the default action runs no code of ours, and the set is initialized before its use.
    unsafe {
        RESET.call_once(|| {
            if is_ignored(libc::SIGCHLD) {
                libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            }
        });
        let mut set: libc::sigset_t = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGCHLD);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
}
