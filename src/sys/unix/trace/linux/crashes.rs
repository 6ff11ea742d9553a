//! Which of a command's crash signals is its crash.
//!
//! A signal counts only if its process dies or fails, and has not gone on from it. Capture layers,
//! collectors and probes of the processor fault on purpose. So after a signal the thread's system
//! calls are watched: it has gone on once its handler returns, or it reads a file outside any handler.
//!
//! A signal that a program raises is often an echo: its own handler passes a fault on, or a
//! wrapper such as `timeout` dies in the way that its child did. The original is kept then.

use std::collections::HashMap;

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};

use super::ptrace::{End, Sender, Thread};
use super::unwind;
use crate::sys::Crash;

const CRASH_SIGNALS: [i32; 7] = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP];

#[derive(Default)]
pub struct Crashes {
    signalled: HashMap<Thread, Signalled>,
    pub last_death: Option<Crash>,
}

struct Signalled {
    crash: Crash,
    is_fault: bool,
    has_gone_on: bool,
}

impl Crashes {
    /// Whether the thread has had a signal, and has not been seen to go on.
    pub fn is_undecided(&self, thread: Thread) -> bool {
        self.signalled
            .get(&thread)
            .is_some_and(|it| !it.has_gone_on)
    }

    pub fn note_signal(&mut self, thread: Thread, signal: i32) {
        if !CRASH_SIGNALS.contains(&signal) {
            return;
        }
        let sender = thread.sender();
        let is_fault = matches!(sender, Sender::Processor(_));
        // A signal that a handler sends again is blocked until the handler has returned.
        if let Some(earlier) = self.signalled.get_mut(&thread)
            && !is_fault
            && (!earlier.has_gone_on || (earlier.crash.signal == signal && signal != SIGABRT))
        {
            earlier.has_gone_on = false;
            return;
        }
        let mut crash = Crash {
            signal,
            frames: Vec::new(),
            is_stack_overflow: false,
        };
        if sender != Sender::Kill {
            crash.frames = unwind::stack(thread).frames();
        }
        if let Sender::Processor(address) = sender {
            crash.is_stack_overflow =
                signal == SIGSEGV && unwind::is_stack_overflow(thread, address);
        }
        let signalled = Signalled {
            crash,
            is_fault,
            has_gone_on: false,
        };
        self.signalled.insert(thread, signalled);
    }

    pub fn note_system_call(&mut self, thread: Thread) {
        if let Some(signalled) = self.signalled.get_mut(&thread) {
            signalled.has_gone_on = match thread.system_call() {
                Some(libc::SYS_rt_sigreturn) => true,
                Some(libc::SYS_openat | libc::SYS_read) => unwind::stack(thread).is_whole,
                _ => false,
            };
        }
    }

    pub fn note_end(&mut self, thread: Thread, end: End) {
        let Some(Signalled {
            crash,
            is_fault,
            has_gone_on: false,
        }) = self.signalled.remove(&thread)
        else {
            return;
        };
        // Virtual machines let their generated code fault as a matter of course.
        let is_compiled = crash.frames.first().is_some_and(|top| top.module.is_some());
        let signal = match end.killed_by {
            Some(signal) => signal,
            None if end.has_failed && is_compiled => crash.signal,
            None => return,
        };
        let repeats_last = matches!(&self.last_death, Some(last) if last.signal == signal);
        if CRASH_SIGNALS.contains(&signal) && (is_fault || !repeats_last) {
            self.last_death = Some(Crash { signal, ..crash });
        }
    }
}
