//! A child and all that it starts, as one thing.

use std::io;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;
use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SEM_NOOPENFILEERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};

use super::debugger::Debugger;
use super::dialogs;
use super::job::Job;
use crate::sys::{Frame, Trace};

pub const CAN_MEASURE_MEMORY: bool = true;

/// How often a child that is still running is checked for a dialog.
const DIALOG_POLL: Duration = Duration::from_millis(250);

/// When the console closes, a child may hear of it so much sooner than this process.
const CLOSING_TIME: Duration = Duration::from_millis(500);

/// A child in a job of its own. Dropping it kills whatever is left of that.
pub struct ProcessGroup {
    job: Arc<Job>,
    child: Child,
    debugger: Option<Debugger>,
    last_dialog_check: Instant,
}

impl ProcessGroup {
    pub fn start(command: Command) -> io::Result<Self> {
        Self::start_by(|job| Ok((job.spawn(command, 0)?, None)))
    }

    pub fn start_traced(command: Command) -> io::Result<Self> {
        Self::start_by(|job| {
            let (child, debugger) = Debugger::spawn(job.clone(), command)?;
            Ok((child, Some(debugger)))
        })
    }

    fn start_by(
        spawn: impl FnOnce(&Arc<Job>) -> io::Result<(Child, Option<Debugger>)>,
    ) -> io::Result<Self> {
        // Even a missing library opens a dialog.
        quieten_crashes()?;
        let job = Arc::new(Job::new()?);
        let (child, debugger) = spawn(&job)?;
        Ok(Self {
            job,
            child,
            debugger,
            last_dialog_check: Instant::now(),
        })
    }

    pub fn is_traced(&self) -> bool {
        self.debugger.is_some()
    }

    pub fn take_trace(&mut self) -> Trace {
        let mut trace = Trace::default();
        if let Some(debugger) = self.debugger.take() {
            self.job.kill();
            trace.crash = debugger.finish();
        }
        trace
    }

    /// No stack is read here but that of a crash.
    pub fn stack_of_hang(&mut self) -> Vec<Frame> {
        Vec::new()
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.wait(Duration::ZERO)
    }

    pub fn wait(&mut self, patience: Duration) -> io::Result<Option<ExitStatus>> {
        if self.last_dialog_check.elapsed() >= DIALOG_POLL {
            dialogs::dismiss(&self.job.process_ids());
            self.last_dialog_check = Instant::now();
        }
        let status = self.child.wait_timeout(patience)?;
        // This must not pass for the test's answer, so the stop is given time to come here too.
        if status.and_then(|status| status.code()) == Some(STATUS_CONTROL_C_EXIT) {
            std::thread::sleep(CLOSING_TIME);
        }
        Ok(status)
    }

    pub fn resident_bytes(&self) -> u64 {
        self.job.resident_bytes()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.job.kill();
    }
}

/// The machine's, in bytes.
pub fn total_memory() -> Option<u64> {
    let mut status = MEMORYSTATUSEX {
        dwLength: size_of::<MEMORYSTATUSEX>() as u32,
        ..Default::default()
    };
    // SAFETY: the call fills in the struct, whose length it is given.
    let is_known = unsafe { GlobalMemoryStatusEx(&mut status) } != 0;
    is_known.then_some(status.ullTotalPhys)
}

/// The command, made ready for [`ProcessGroup::start_traced`].
pub fn held(mut command: Command) -> Command {
    // Under a debugger the heap would be another one, which hides some bugs.
    command.stdin(Stdio::null()).env("_NO_DEBUG_HEAP", "1");
    command
}

pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: ending the process breaks no rule of memory.
    unsafe { TerminateProcess(GetCurrentProcess(), status.into()) };
    std::process::exit(status.into())
}

/// The main thread has 1 MiB here, and drivers and deeply nested modules need what Linux gives.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(8 << 20);
        let thread = builder
            .spawn_scoped(scope, work)
            .expect("a thread can be started");
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Keeps this process and its children from opening error dialogs.
pub fn quieten_crashes() -> io::Result<()> {
    // SAFETY: this takes no pointer.
    unsafe {
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX)
    };
    Ok(())
}
