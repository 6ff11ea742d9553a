//! The tracing thread.

mod binary;
mod crashes;
mod hang;
mod ptrace;
mod unwind;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::sys::{Frame, Trace};
use crashes::Crashes;
pub use hang::stack_of_hang;
use ptrace::{Event, Thread};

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
    result: Receiver<Trace>,
    trace: Option<Trace>,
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
            if is_traced {
                _ = tell_result.send(follow(child, &flag));
            }
        })?;
        attached.recv().map_err(io::Error::other)??;
        Ok(Self {
            child: pid,
            is_unwanted,
            result,
            trace: None,
        })
    }

    /// Whether the child ends within `patience`. Its status is left for its owner to collect.
    pub fn has_ended(&mut self, patience: Duration) -> bool {
        match self.result.recv_timeout(patience) {
            Ok(trace) => self.trace = Some(trace),
            Err(RecvTimeoutError::Timeout) => return false,
            Err(RecvTimeoutError::Disconnected) => {}
        }
        true
    }

    /// Lets go of the child if it still runs.
    pub fn finish(mut self) -> Trace {
        if self.trace.is_none() && !self.has_ended(Duration::ZERO) {
            self.is_unwanted.store(true, Ordering::SeqCst);
            // This does nothing to the child, but it wakes the tracing thread.
            _ = kill_process(self.child, Signal::CONT);
            self.has_ended(PATIENCE);
        }
        self.trace.unwrap_or_default()
    }
}

/// Keeps the child and its descendants running until the child ends. Any that outlive it are let
/// go when this thread ends.
fn follow(child: Thread, is_unwanted: &AtomicBool) -> Trace {
    let mut crashes = Crashes::default();
    let mut failed_starts = 0;
    let mut library_exit = Vec::new();
    let mut programs = BTreeSet::new();
    while let Some((thread, event)) = ptrace::next_event(child) {
        let mut signal = 0;
        match event {
            Event::Ended(end) => {
                crashes.note_end(thread, end);
                failed_starts += usize::from(end.has_failed_to_start);
            }
            Event::Signal(number) => {
                signal = number;
                crashes.note_signal(thread, signal);
            }
            Event::SystemCall => crashes.note_system_call(thread),
            Event::Ending => {
                programs.extend(programs_of(thread));
                if thread.is_giving_up() {
                    let frames = unwind::stack(thread).frames();
                    if frames.iter().any(is_in_library) {
                        library_exit = frames;
                    }
                }
            }
            Event::Suspended | Event::Other => {}
        }
        match event {
            Event::Ended(_) if thread == child => break,
            Event::Ended(_) => {}
            _ if thread == child && is_unwanted.load(Ordering::SeqCst) => {
                child.detach(signal);
                break;
            }
            Event::Suspended => thread.listen(),
            _ if crashes.is_undecided(thread) => thread.resume_until_system_call(signal),
            _ => thread.resume(signal),
        }
    }
    Trace {
        crash: crashes.last_death,
        failed_starts,
        library_exit,
        programs,
    }
}

/// Every exit goes through the C library.
fn is_in_library(frame: &Frame) -> bool {
    let module = frame.module.as_deref().unwrap_or_default();
    module.contains(".so") && !module.starts_with("libc.")
}

/// Its executable, and the script that this interprets.
fn programs_of(thread: Thread) -> Vec<PathBuf> {
    let own = Path::new("/proc").join(thread.0.to_string());
    let mut programs = Vec::from_iter(fs::read_link(own.join("exe")));
    let words = fs::read(own.join("cmdline")).unwrap_or_default();
    if let Some(first) = words.split(|&byte| byte == 0).nth(1)
        && let Ok(path) = own
            .join("cwd")
            .join(OsStr::from_bytes(first))
            .canonicalize()
        && path.is_file()
    {
        let mut start = [0; 2];
        _ = fs::File::open(&path).and_then(|mut file| file.read_exact(&mut start));
        if start == *b"#!" {
            programs.push(path);
        }
    }
    programs
}
