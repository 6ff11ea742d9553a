//! Runs a child within limits, so that it can always be stopped, with all that it has started.

use std::collections::BTreeSet;
use std::io::{self, PipeReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::capture::{Capture, Echo};
use super::{Cancel, Ending};
use crate::sys::{self, Crash, Frame, ProcessGroup};

/// How soon a child is stopped once it is cancelled. Its own exit is noticed at once.
const POLL: Duration = Duration::from_millis(5);

/// Measuring memory takes a look at every process of the machine. So it is done no more often than
/// this, and only once the limit may have been reached at so many bytes a second.
const MEMORY_POLL: Duration = Duration::from_millis(20);
const FASTEST_GROWTH: f64 = 10e9;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct RunLimits {
    pub time: Option<Duration>,
    /// In bytes, resident, for the child and its descendants together.
    pub memory: Option<u64>,
    /// A run is not cancelled before it has had so long.
    pub grace: Duration,
    /// Whether to find out where a run is stuck once its time is up, which takes a moment.
    pub places_hang: bool,
}

impl RunLimits {
    pub fn of_time(time: Duration) -> Self {
        Self {
            time: Some(time),
            ..Self::default()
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

/// What a child has done.
#[derive(Serialize, Deserialize)]
pub struct Ran {
    pub ending: Ending,
    /// Standard output and standard error, if they were read.
    pub streams: [String; 2],
    /// False also where tracing is forbidden.
    pub was_traced: bool,
    pub crash: Option<Crash>,
    /// See [`sys::Trace::failed_starts`].
    pub failed_starts: usize,
    /// See [`sys::Trace::library_exit`].
    pub library_exit: Vec<Frame>,
    /// See [`sys::Trace::programs`]. They mean nothing on another machine.
    #[serde(skip)]
    pub programs: BTreeSet<PathBuf>,
    /// After a timeout: the calls that did not return, the innermost first, if they were found.
    pub hang: Vec<Frame>,
}

impl Ran {
    pub fn untraced(ending: Ending, streams: [String; 2]) -> Self {
        Self {
            ending,
            streams,
            was_traced: false,
            crash: None,
            failed_starts: 0,
            library_exit: Vec::new(),
            programs: BTreeSet::new(),
            hang: Vec::new(),
        }
    }

    /// How it has ended and what it has printed last, in words that follow "the command".
    pub fn account(&self) -> String {
        format!("{}. {}", self.ending, self.last_words())
    }

    /// The end of its output, as a sentence for an error message.
    pub fn last_words(&self) -> String {
        let mut shown = String::new();
        for stream in &self.streams {
            let lines = Vec::from_iter(stream.trim_end().lines());
            for line in &lines[lines.len().saturating_sub(15)..] {
                shown += "\n    ";
                shown += &line[..line.floor_char_boundary(400)];
            }
        }
        if shown.is_empty() {
            "It printed nothing.".into()
        } else {
            format!("Its last output:{shown}")
        }
    }
}

/// Runs the command to its end. With no `reading`, its output is thrown away.
pub fn execute(
    mut command: Command,
    reading: Option<Reading>,
    limits: RunLimits,
    cancel: &Cancel,
) -> io::Result<Ran> {
    command.stdin(Stdio::null());
    let Some(reading) = reading else {
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let ending = supervise(command, limits, cancel)?;
        return Ok(Ran::untraced(ending, Default::default()));
    };
    Child::start(command, false)?.finish(reading, limits, cancel)
}

/// The same as [`execute`], and watches for a crash.
pub fn execute_traced(
    command: Command,
    reading: Reading,
    limits: RunLimits,
    cancel: &Cancel,
) -> io::Result<Ran> {
    Child::start(sys::held(command), true)?.finish(reading, limits, cancel)
}

/// Starts the command with the streams that it has, and waits for its end. Nothing of it is left.
pub fn supervise(command: Command, limits: RunLimits, cancel: &Cancel) -> io::Result<Ending> {
    let mut child = Child {
        group: Some(ProcessGroup::start(command)?),
        pipes: [None, None],
    };
    Ok(child.finish(Reading::PLAIN, limits, cancel)?.ending)
}

/// A process whose output is read. Dropping it ends it.
pub struct Child {
    /// `None` once it has ended.
    group: Option<ProcessGroup>,
    pipes: [Option<PipeReader>; 2],
}

impl Child {
    pub fn start(mut command: Command, is_traced: bool) -> io::Result<Self> {
        let (stdout, stdout_writer) = io::pipe()?;
        let (stderr, stderr_writer) = io::pipe()?;
        command.stdout(stdout_writer).stderr(stderr_writer);
        let group = match is_traced {
            true => ProcessGroup::start_traced(command)?,
            false => ProcessGroup::start(command)?,
        };
        Ok(Self {
            group: Some(group),
            pipes: [Some(stdout), Some(stderr)],
        })
    }

    pub fn finish(
        &mut self,
        reading: Reading,
        limits: RunLimits,
        cancel: &Cancel,
    ) -> io::Result<Ran> {
        Ok(self.listen(None, reading, limits, cancel)?.1)
    }

    /// Waits until standard output has a line that starts with `marker`, and returns the rest of that
    /// line. The child then lives on, and has succeeded so far. If it ends first or passes a limit,
    /// there is no line, and nothing of it is left.
    pub fn listen(
        &mut self,
        marker: Option<&str>,
        reading: Reading,
        limits: RunLimits,
        cancel: &Cancel,
    ) -> io::Result<(Option<String>, Ran)> {
        let group = self.group.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        let was_traced = group.is_traced();
        let mut output = Capture::new(&mut self.pipes, reading.wanted, reading.echo);
        let start = Instant::now();
        let mut next_measurement = MEMORY_POLL;
        let ending = loop {
            let status = if output.is_open() {
                output.read(POLL);
                if let Some(line) = marker.and_then(|marker| output.take_line(marker)) {
                    let ran = Ran::untraced(Ending::SUCCESS, output.finish(Duration::ZERO));
                    return Ok((Some(line), Ran { was_traced, ..ran }));
                }
                group.try_wait()?
            } else {
                group.wait(POLL)?
            };
            if let Some(status) = status {
                break Ending::of(status);
            }
            if cancel.is_set() && start.elapsed() >= limits.grace {
                break Ending::Cancelled;
            }
            if let Some(limit) = limits.time
                && start.elapsed() >= limit
            {
                break Ending::TimedOut(limit);
            }
            if let Some(limit) = limits.memory
                && start.elapsed() >= next_measurement
            {
                let Some(room) = limit.checked_sub(group.resident_bytes()) else {
                    break Ending::OutOfMemory(limit);
                };
                let safe_time = Duration::from_secs_f64(room as f64 / FASTEST_GROWTH);
                next_measurement = start.elapsed() + safe_time.max(MEMORY_POLL);
            }
        };
        let trace = group.take_trace();
        let mut hang = Vec::new();
        if ending.is_timeout() && limits.places_hang {
            hang = group.stack_of_hang();
        }
        self.group = None;
        let ran = Ran {
            ending,
            streams: output.finish(Duration::from_millis(20)),
            was_traced,
            crash: trace.crash,
            failed_starts: trace.failed_starts,
            library_exit: trace.library_exit,
            programs: trace.programs,
            hang,
        };
        Ok((None, ran))
    }
}
