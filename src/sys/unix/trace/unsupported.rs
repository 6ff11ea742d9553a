//! Systems that cannot trace a command.

use std::io;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::Pid;

use crate::sys::{Frame, Trace};

pub fn held(mut command: Command) -> Command {
    command.stdin(Stdio::null());
    command
}

pub fn stack_of_hang(_: &[Pid], _: &[Pid]) -> Vec<Frame> {
    Vec::new()
}

pub enum Tracer {}

impl Tracer {
    pub fn attach(_: &mut Child) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn has_ended(&mut self, _: Duration) -> bool {
        match *self {}
    }

    pub fn finish(self) -> Trace {
        match self {}
    }
}
