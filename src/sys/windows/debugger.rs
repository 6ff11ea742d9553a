//! Finds out where a command crashes, by being the debugger of all its processes.
//!
//! A debugger hears of each exception twice: at its *first chance*, before the program's own
//! handlers, and at its *second chance*, if none has dealt with it. The second is a crash. So is a
//! fault that a handler has caught, if the process then fails: that is how a compiler reports an
//! "internal error".

use std::collections::{HashMap, HashSet};
use std::io;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    DBG_CONTINUE, DBG_EXCEPTION_NOT_HANDLED, NTSTATUS, STATUS_ACCESS_VIOLATION, STATUS_BREAKPOINT,
    STATUS_ILLEGAL_INSTRUCTION, STATUS_INTEGER_DIVIDE_BY_ZERO, STATUS_STACK_OVERFLOW,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    CREATE_PROCESS_DEBUG_EVENT, ContinueDebugEvent, DEBUG_EVENT, EXCEPTION_DEBUG_EVENT,
    EXCEPTION_DEBUG_INFO, EXIT_PROCESS_DEBUG_EVENT, LOAD_DLL_DEBUG_EVENT, WaitForDebugEvent,
};
use windows_sys::Win32::System::Threading::{DEBUG_PROCESS, INFINITE};

use super::job::Job;
use super::{checked, owned, stack};
use crate::sys::Crash;

const FAULTS: [NTSTATUS; 4] = [
    STATUS_ACCESS_VIOLATION,
    STATUS_ILLEGAL_INSTRUCTION,
    STATUS_INTEGER_DIVIDE_BY_ZERO,
    STATUS_STACK_OVERFLOW,
];

/// The loader of a 32-bit process stops at this too.
const WOW64_BREAKPOINT: NTSTATUS = 0x4000_001F;

/// A child that is stuck in a driver is waited for no longer than this.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Debugger {
    result: Receiver<Option<Crash>>,
}

impl Debugger {
    pub fn spawn(job: Arc<Job>, command: Command) -> io::Result<(Child, Self)> {
        let (tell_started, started) = mpsc::channel();
        let (tell_result, result) = mpsc::channel();
        // Only the thread that has started the child gets its events.
        std::thread::Builder::new().spawn(move || {
            let child = job.spawn(command, DEBUG_PROCESS);
            let id = child.as_ref().map(Child::id).ok();
            _ = tell_started.send(child);
            _ = tell_result.send(id.and_then(follow));
        })?;
        let child = started.recv().map_err(io::Error::other)??;
        Ok((child, Self { result }))
    }

    /// The last crash, once the child has ended.
    pub fn finish(self) -> Option<Crash> {
        self.result.recv_timeout(PATIENCE).ok()?
    }
}

/// Keeps the processes running until the first one ends. The rest are killed when this thread ends.
fn follow(first_process: u32) -> Option<Crash> {
    let mut crashes = Crashes::default();
    let mut event = DEBUG_EVENT::default();
    // SAFETY: the call only writes the event.
    while checked(unsafe { WaitForDebugEvent(&mut event, INFINITE) }).is_ok() {
        let (process, thread) = (event.dwProcessId, event.dwThreadId);
        let mut answer = DBG_CONTINUE;
        // SAFETY: the code says which member is valid, and the files are ours to close.
        unsafe {
            match event.dwDebugEventCode {
                CREATE_PROCESS_DEBUG_EVENT => drop(owned(event.u.CreateProcessInfo.hFile)),
                LOAD_DLL_DEBUG_EVENT => drop(owned(event.u.LoadDll.hFile)),
                EXCEPTION_DEBUG_EVENT => {
                    answer = crashes.note_exception(process, thread, &event.u.Exception);
                }
                EXIT_PROCESS_DEBUG_EVENT => {
                    crashes.note_exit(process, event.u.ExitProcess.dwExitCode);
                }
                _ => {}
            }
            ContinueDebugEvent(process, thread, answer);
        }
        if event.dwDebugEventCode == EXIT_PROCESS_DEBUG_EVENT && process == first_process {
            break;
        }
    }
    crashes.last_death
}

#[derive(Default)]
struct Crashes {
    /// Each process with each breakpoint at which its loader has stopped for the debugger.
    loader_stops: HashSet<(u32, NTSTATUS)>,
    /// The last fault of each process, which a handler may have caught.
    faults: HashMap<u32, Crash>,
    last_death: Option<Crash>,
}

impl Crashes {
    /// Returns how the process is to go on.
    fn note_exception(
        &mut self,
        process: u32,
        thread: u32,
        info: &EXCEPTION_DEBUG_INFO,
    ) -> NTSTATUS {
        let code = info.ExceptionRecord.ExceptionCode;
        let is_first_chance = info.dwFirstChance != 0;
        let is_breakpoint = code == STATUS_BREAKPOINT || code == WOW64_BREAKPOINT;
        if is_first_chance && is_breakpoint && self.loader_stops.insert((process, code)) {
            return DBG_CONTINUE;
        }
        let read_crash = || Crash {
            signal: code,
            frames: stack::frames(process, thread),
            is_stack_overflow: code == STATUS_STACK_OVERFLOW,
        };
        if !is_first_chance {
            let fault = self.faults.remove(&process);
            let same_fault = fault.filter(|fault| fault.signal == code);
            self.last_death = Some(same_fault.unwrap_or_else(read_crash));
        } else if FAULTS.contains(&code) {
            self.faults.insert(process, read_crash());
        }
        DBG_EXCEPTION_NOT_HANDLED
    }

    fn note_exit(&mut self, process: u32, status: u32) {
        self.loader_stops.retain(|&(other, _)| other != process);
        let Some(fault) = self.faults.remove(&process) else {
            return;
        };
        // Virtual machines let their generated code fault as a matter of course.
        let is_compiled = fault.frames.first().is_some_and(|top| top.module.is_some());
        if status != 0 && is_compiled {
            self.last_death = Some(fault);
        }
    }
}
