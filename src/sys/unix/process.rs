//! A child and all that it starts, as one thing.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use wait_timeout::ChildExt;

use super::trace::{Tracer, stack_of_hang};
use super::{kill, process_table, signals};
use crate::sys::{Frame, Trace};

/// A child in a process group of its own. Dropping it kills whatever is left of that.
pub struct ProcessGroup {
    child: Child,
    tracer: Option<Tracer>,
}

impl ProcessGroup {
    pub fn start(mut command: Command) -> io::Result<Self> {
        signals::receive_sigchld();
        Ok(Self {
            child: command.process_group(0).spawn()?,
            tracer: None,
        })
    }

    /// Starts a command that is [`super::held`], and watches it for a crash if that is allowed.
    pub fn start_traced(command: Command) -> io::Result<Self> {
        let mut group = Self::start(command)?;
        group.tracer = Tracer::attach(&mut group.child).ok();
        Ok(group)
    }

    pub fn is_traced(&self) -> bool {
        self.tracer.is_some()
    }

    /// Ends the tracing, and returns what it has seen.
    pub fn take_trace(&mut self) -> Trace {
        self.tracer.take().map(Tracer::finish).unwrap_or_default()
    }

    /// The calls that do not return, the innermost first. Tracing must have ended.
    pub fn stack_of_hang(&mut self) -> Vec<Frame> {
        let members = process_table::under(Pid::from_child(&self.child));
        // A process that has a child is waiting for that.
        let mut childless = Vec::from_iter(members.iter().map(|process| process.id));
        childless.retain(|&id| members.iter().all(|process| process.parent != id));
        let all = Vec::from_iter(members.iter().map(|process| process.id));
        stack_of_hang(&all, &childless)
    }

    /// How the child has ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        match self.tracer {
            Some(_) => self.wait(Duration::ZERO),
            None => self.child.try_wait(),
        }
    }

    /// The same, after waiting for up to `patience`.
    pub fn wait(&mut self, patience: Duration) -> io::Result<Option<ExitStatus>> {
        match self
            .tracer
            .as_mut()
            .map(|tracer| tracer.has_ended(patience))
        {
            Some(true) => self.child.try_wait(),
            Some(false) => Ok(None),
            None => self.child.wait_timeout(patience),
        }
    }

    /// The memory that the child and its descendants hold; 0 unless `CAN_MEASURE_MEMORY`.
    pub fn resident_bytes(&self) -> u64 {
        let members = process_table::under(Pid::from_child(&self.child));
        members.iter().map(|process| process.resident_bytes).sum()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.take_trace();
        kill::everything_under(&mut self.child);
    }
}

/// Ends this process, and runs no library's exit handler.
pub fn exit_at_once(status: u8) -> ! {
    signal_hook::low_level::exit(status.into())
}

/// The main thread's stack is large enough here.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    work()
}

/// Keeps this process and its children from leaving core files.
pub fn quieten_crashes() -> io::Result<()> {
    let limit = Rlimit {
        current: Some(0),
        ..getrlimit(Resource::Core)
    };
    Ok(setrlimit(Resource::Core, limit)?)
}
