//! Runs a child so that it can always be stopped, with all that it has started.

use std::fmt;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

use super::capture::Capture;
use super::{Cancel, kill};

/// How soon a child is stopped once it is cancelled. Its own exit is noticed at once.
const POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug)]
pub enum End {
    Exited(ExitStatus),
    TimedOut(Duration),
    Cancelled,
}

impl End {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Exited(status) if status.success())
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(status) => {
                match (
                    status.code(),
                    status
                        .signal()
                        .and_then(signal_hook::low_level::signal_name),
                ) {
                    (Some(code), _) => write!(f, "ended with exit status {code}"),
                    (_, Some(signal)) => write!(f, "was killed by {signal}"),
                    _ => write!(f, "ended with {status}"),
                }
            }
            Self::TimedOut(limit) => write!(f, "timed out after {} s", limit.as_secs_f64()),
            Self::Cancelled => f.write_str("was stopped"),
        }
    }
}

/// A child in a process group of its own. Dropping it kills whatever is left of that.
pub(super) struct Running(Child);

impl Running {
    pub fn start(mut command: Command) -> io::Result<Self> {
        receive_sigchld();
        Ok(Self(command.process_group(0).spawn()?))
    }

    /// Drains `output` meanwhile.
    pub fn wait(
        mut self,
        timeout: Option<Duration>,
        mut output: Option<&mut Capture>,
        cancel: &Cancel,
    ) -> io::Result<End> {
        let start = Instant::now();
        loop {
            let status = match output.as_mut().filter(|output| output.is_open()) {
                Some(output) => {
                    output.read(POLL);
                    self.0.try_wait()?
                }
                None => self.0.wait_timeout(POLL)?,
            };
            if let Some(status) = status {
                return Ok(End::Exited(status));
            }
            if cancel.is_set() {
                return Ok(End::Cancelled);
            }
            if let Some(limit) = timeout.filter(|&limit| start.elapsed() >= limit) {
                return Ok(End::TimedOut(limit));
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        kill::everything_under(&mut self.0);
    }
}

/// Whether this process was started with the signal ignored.
pub fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: a zeroed `sigaction` is valid, and with no new action the call only writes to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// `wait-timeout` crashes if SIGCHLD was inherited as ignored, and misses exits if it is blocked.
fn receive_sigchld() {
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
