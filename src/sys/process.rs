//! A child and all that it starts, as one thing.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use wait_timeout::ChildExt;

use super::trace::{Crash, Tracer};
use super::{kill, process_table, signals};

/// The program that runs shell code.
pub const SHELL: &str = "/bin/sh";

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

    /// Lets a command that is [`super::held`] run. Returns false if it has to run untraced.
    pub fn trace(&mut self) -> bool {
        self.tracer = Tracer::attach(&mut self.child).ok();
        self.tracer.is_some()
    }

    /// Ends the tracing, and returns the crash that it has seen.
    pub fn take_crash(&mut self) -> Option<Crash> {
        self.tracer.take()?.finish()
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
        process_table::resident_bytes(Pid::from_child(&self.child))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.take_crash();
        kill::everything_under(&mut self.child);
    }
}

/// For this process and its children.
pub fn forbid_core_files() -> io::Result<()> {
    let limit = Rlimit {
        current: Some(0),
        ..getrlimit(Resource::Core)
    };
    Ok(setrlimit(Resource::Core, limit)?)
}
