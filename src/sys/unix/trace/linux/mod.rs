//! The tracing thread, and which of a command's crashes counts.

mod binary;
mod ptrace;
mod unwind;

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
use rustix::process::{Pid, Signal, kill_process};

use crate::sys::Crash;
use ptrace::{Event, Sender, Thread};

const CRASH_SIGNALS: [i32; 7] = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP];

/// A child that is stuck in the kernel cannot be let go, and is waited for no longer than this.
const PATIENCE: Duration = Duration::from_secs(1);

/// The same command, which starts only once [`Tracer::attach`] has been tried. Leave its standard
/// input as it is; the command itself gets an empty one.
pub fn held(command: Command) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", r#"read -r _; exec "$@" </dev/null"#, "sh"])
        .arg(command.get_program())
        .args(command.get_args())
        .stdin(Stdio::piped());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        shell.current_dir(folder);
    }
    shell
}

/// While there is one, nothing else may wait for the child: it would take a stop for the end.
pub struct Tracer {
    child: Pid,
    is_unwanted: Arc<AtomicBool>,
    result: Receiver<Crash>,
    crash: Option<Crash>,
}

impl Tracer {
    /// Lets a [`held`] child start, even if tracing turns out to be forbidden.
    pub fn attach(child: &mut Child) -> io::Result<Self> {
        let gate = child.stdin.take();
        let pid = Pid::from_child(child);
        let is_unwanted = Arc::new(AtomicBool::new(false));
        let (tell_attached, attached) = mpsc::channel();
        let (tell_result, result) = mpsc::channel();
        let flag = is_unwanted.clone();
        // Only the thread that has attached can wait for the child's stops and resume it.
        std::thread::Builder::new().spawn(move || {
            let child = Thread(pid.as_raw_pid());
            let seized = child.seize();
            if let Some(mut gate) = gate {
                _ = gate.write_all(b"\n");
            }
            let is_traced = seized.is_ok();
            _ = tell_attached.send(seized);
            if is_traced && let Some(crash) = follow(child, &flag) {
                _ = tell_result.send(crash);
            }
        })?;
        attached.recv().map_err(io::Error::other)??;
        Ok(Self {
            child: pid,
            is_unwanted,
            result,
            crash: None,
        })
    }

    /// Whether the child ends within `patience`. Its status is left for its owner to collect.
    pub fn has_ended(&mut self, patience: Duration) -> bool {
        match self.result.recv_timeout(patience) {
            Ok(crash) => self.crash = Some(crash),
            Err(RecvTimeoutError::Timeout) => return false,
            Err(RecvTimeoutError::Disconnected) => {}
        }
        true
    }

    /// Lets go of the child if it still runs.
    pub fn finish(mut self) -> Option<Crash> {
        if self.crash.is_none() && !self.has_ended(Duration::ZERO) {
            self.is_unwanted.store(true, Ordering::SeqCst);
            // This does nothing to the child, but it wakes the tracing thread.
            _ = kill_process(self.child, Signal::CONT);
            self.has_ended(PATIENCE);
        }
        self.crash
    }
}

/// Keeps the child and its descendants running until the child ends. Any that outlive it are let
/// go when this thread ends.
fn follow(child: Thread, is_unwanted: &AtomicBool) -> Option<Crash> {
    let mut crashes = Crashes::default();
    while let Some((thread, event)) = ptrace::next_event(child) {
        let mut signal = 0;
        match event {
            Event::Ended {
                killed_by,
                has_failed,
            } => crashes.note_end(thread, killed_by, has_failed),
            Event::Signal(number) => {
                signal = number;
                if CRASH_SIGNALS.contains(&signal) {
                    crashes.note_signal(thread, signal);
                }
            }
            Event::Suspended | Event::Other => {}
        }
        match event {
            Event::Ended { .. } if thread == child => break,
            Event::Ended { .. } => {}
            _ if thread == child && is_unwanted.load(Ordering::SeqCst) => {
                child.detach(signal);
                break;
            }
            Event::Suspended => thread.listen(),
            Event::Signal(_) | Event::Other => thread.resume(signal),
        }
    }
    crashes.last_death
}

/// A crash signal counts only if its process dies or fails, since some programs handle them and carry on.
/// A signal that a program raises is often an echo: its own handler passes a fault on, or a
/// wrapper such as `timeout` dies in the way that its child did. The original is kept then.
#[derive(Default)]
struct Crashes {
    signalled: HashMap<Thread, (Crash, Sender)>,
    last_death: Option<Crash>,
}

impl Crashes {
    fn note_signal(&mut self, thread: Thread, signal: i32) {
        let sender = thread.sender();
        let mut crash = Crash {
            signal,
            frames: Vec::new(),
            is_stack_overflow: false,
        };
        match sender {
            Sender::Processor(address) => {
                crash.frames = unwind::stack(thread);
                crash.is_stack_overflow =
                    signal == SIGSEGV && unwind::is_stack_overflow(thread, address);
            }
            _ if self.signalled.contains_key(&thread) => return,
            Sender::Raise => crash.frames = unwind::stack(thread),
            Sender::Kill => {}
        }
        self.signalled.insert(thread, (crash, sender));
    }

    fn note_end(&mut self, thread: Thread, killed_by: Option<i32>, has_failed: bool) {
        let Some((crash, sender)) = self.signalled.remove(&thread) else {
            return;
        };
        let is_fault = matches!(sender, Sender::Processor(_));
        // Virtual machines let their generated code fault as a matter of course.
        let is_compiled = crash.frames.first().is_some_and(|top| top.module.is_some());
        let signal = match killed_by {
            Some(signal) => signal,
            None if has_failed && is_compiled => crash.signal,
            None => return,
        };
        let repeats_last = matches!(&self.last_death, Some(last) if last.signal == signal);
        if CRASH_SIGNALS.contains(&signal) && (is_fault || !repeats_last) {
            self.last_death = Some(Crash { signal, ..crash });
        }
    }
}
