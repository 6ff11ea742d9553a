//! Runs a child within limits, so that it can always be stopped, with all that it has started.

use std::fmt;
use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use regex::Regex;

use super::Cancel;
use super::capture::{Capture, Echo};
use crate::sys::{self, Crash, ProcessGroup};

/// How soon a child is stopped once it is cancelled. Its own exit is noticed at once.
const POLL: Duration = Duration::from_millis(5);

/// How often memory is measured, which takes a look at every process of the machine.
const MEMORY_POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub time: Option<Duration>,
    /// In bytes, resident, for the child and its descendants together.
    pub memory: Option<u64>,
}

impl Limits {
    pub fn of_time(time: Duration) -> Self {
        Self {
            time: Some(time),
            memory: None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum End {
    Exited(ExitStatus),
    TimedOut(Duration),
    /// It was killed for holding more than so many bytes.
    OutOfMemory(u64),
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
            Self::Exited(status) => match (status.code(), sys::ending_signal(status)) {
                (_, Some(signal)) => f.write_str(&sys::death_by(signal)),
                (Some(code), _) => write!(f, "ended with exit status {code}"),
                _ => write!(f, "ended with {status}"),
            },
            Self::TimedOut(limit) => {
                write!(f, "timed out after {} s", limit.as_millis() as f64 / 1000.0)
            }
            Self::OutOfMemory(limit) => {
                write!(f, "passed the memory limit of {} MiB", limit >> 20)
            }
            Self::Cancelled => f.write_str("was stopped"),
        }
    }
}

/// What to do with a child's output.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    /// However long the output is, the first match of each is kept.
    pub wanted: &'a [&'a Regex],
    pub echo: Option<&'a Echo<'a>>,
}

impl Reading<'static> {
    pub const PLAIN: Self = Self {
        wanted: &[],
        echo: None,
    };
}

/// Returns how the command ended, with its standard output and standard error if they are read.
pub(super) fn execute(
    mut command: Command,
    reading: Option<Reading>,
    limits: Limits,
    cancel: &Cancel,
) -> io::Result<(End, [String; 2])> {
    command.stdin(Stdio::null());
    let Some(reading) = reading else {
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let end = supervise(command, limits, None, cancel)?;
        return Ok((end, Default::default()));
    };
    let mut output = capture(&mut command, reading)?;
    let end = supervise(command, limits, Some(&mut output), cancel)?;
    Ok((end, output.finish()))
}

/// What tracing a command has shown.
#[derive(Default)]
pub(super) struct Trace {
    /// False where tracing is forbidden.
    pub was_possible: bool,
    pub crash: Option<Crash>,
}

/// The same as [`execute`], and watches for a crash.
pub(super) fn execute_traced(
    command: Command,
    reading: Reading,
    limits: Limits,
    cancel: &Cancel,
) -> io::Result<(End, [String; 2], Trace)> {
    let mut command = sys::held(command);
    let mut output = capture(&mut command, reading)?;
    let mut child = ProcessGroup::start_traced(command)?;
    let was_possible = child.is_traced();
    let end = wait_for(&mut child, limits, Some(&mut output), cancel)?;
    let trace = Trace {
        was_possible,
        crash: child.take_crash(),
    };
    drop(child);
    Ok((end, output.finish(), trace))
}

fn capture<'a>(command: &mut Command, reading: Reading<'a>) -> io::Result<Capture<'a>> {
    let (stdout, stdout_writer) = io::pipe()?;
    let (stderr, stderr_writer) = io::pipe()?;
    command.stdout(stdout_writer).stderr(stderr_writer);
    Ok(Capture::new([stdout, stderr], reading.wanted, reading.echo))
}

/// Starts the command and waits for its end, draining `output` meanwhile. Nothing of it is left.
pub(super) fn supervise(
    command: Command,
    limits: Limits,
    output: Option<&mut Capture>,
    cancel: &Cancel,
) -> io::Result<End> {
    wait_for(&mut ProcessGroup::start(command)?, limits, output, cancel)
}

fn wait_for(
    child: &mut ProcessGroup,
    limits: Limits,
    mut output: Option<&mut Capture>,
    cancel: &Cancel,
) -> io::Result<End> {
    let start = Instant::now();
    let mut last_measured = start;
    loop {
        let status = match &mut output {
            Some(output) if output.is_open() => {
                output.read(POLL);
                child.try_wait()?
            }
            _ => child.wait(POLL)?,
        };
        if let Some(status) = status {
            return Ok(End::Exited(status));
        }
        if cancel.is_set() {
            return Ok(End::Cancelled);
        }
        if let Some(limit) = limits.time
            && start.elapsed() >= limit
        {
            return Ok(End::TimedOut(limit));
        }
        if let Some(limit) = limits.memory
            && last_measured.elapsed() >= MEMORY_POLL
        {
            if child.resident_bytes() > limit {
                return Ok(End::OutOfMemory(limit));
            }
            last_measured = Instant::now();
        }
    }
}
