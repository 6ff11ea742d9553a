//! A child and all that it starts, as one thing.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use wait_timeout::ChildExt;

use super::{kill, process_table, signals};

/// The program that runs shell code.
pub const SHELL: &str = "/bin/sh";

/// A child in a process group of its own. Dropping it kills whatever is left of that.
pub struct ProcessGroup(Child);

impl ProcessGroup {
    pub fn start(mut command: Command) -> io::Result<Self> {
        signals::receive_sigchld();
        Ok(Self(command.process_group(0).spawn()?))
    }

    /// How the child has ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.try_wait()
    }

    /// The same, after waiting for up to `patience`.
    pub fn wait(&mut self, patience: Duration) -> io::Result<Option<ExitStatus>> {
        self.0.wait_timeout(patience)
    }

    /// The memory that the child and its descendants hold; 0 unless `CAN_MEASURE_MEMORY`.
    pub fn resident_bytes(&self) -> u64 {
        process_table::resident_bytes(Pid::from_child(&self.0))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        kill::everything_under(&mut self.0);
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
