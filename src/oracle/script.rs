//! Runs the user's command. All runs of one job go through one [`Script`], which decides which of
//! them may overlap, and sees to it that each has had a healthy device.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::process::{self, Limits, Reading, Trace};
use super::shared_files::{Finding, Watch};
use super::workspace::Workspace;
use super::{Cancel, Device, End, Run, Subject, TestCommand, lldb};
use crate::sys;

/// So many files that are named after candidates are worth a warning.
const LITTER: usize = 4;

/// What holds for every run.
#[derive(Clone, Default)]
pub struct ScriptOptions {
    /// Write the modules under this prefix, and keep them.
    pub kept_prefix: Option<OsString>,
    pub memory_limit: Option<u64>,
    /// Whether to find out if runs write one file, before any two overlap.
    pub guards_shared_files: bool,
    pub device: Device,
}

/// How to make one run.
#[derive(Clone, Copy, Default)]
pub struct RunOptions<'a> {
    pub timeout: Option<Duration>,
    /// `None` throws the output away.
    pub reading: Option<Reading<'a>>,
    /// Wait until no other run is going on, and let none start.
    pub alone: bool,
    /// Find the place of a crash, if the output is read.
    pub traced: bool,
    /// Give the arguments to this program, in place of the command's own.
    pub program: Option<&'a TestCommand>,
}

pub struct Script {
    pub command: TestCommand,
    memory_limit: Option<u64>,
    device: Device,
    workspace: Workspace,
    /// Runs that may overlap hold this for reading. A run alone, or a reset, holds it for writing.
    turn: RwLock<()>,
    /// Present until it is known whether runs share a file.
    watch: Mutex<Option<Watch>>,
    is_watching: AtomicBool,
    shared_file: OnceLock<PathBuf>,
    traces_every_run: AtomicBool,
    can_trace: AtomicBool,
    running: AtomicUsize,
    counts: Counts,
    has_warned_of_shared_file: AtomicBool,
    has_warned_of_litter: AtomicBool,
    must_warn_of_no_guard: AtomicBool,
    pub(super) has_passed_empty_shader: AtomicBool,
}

#[derive(Default)]
pub struct Counts {
    pub runs: AtomicUsize,
    pub timeouts: AtomicUsize,
    pub out_of_memory: AtomicUsize,
    pub resets: AtomicUsize,
}

impl Script {
    pub fn new(command: TestCommand, options: ScriptOptions) -> io::Result<Self> {
        if options.memory_limit.is_some() && !sys::CAN_MEASURE_MEMORY {
            return Err(io::Error::other(
                "--memory-limit works only on Linux, macOS and Windows",
            ));
        }
        let workspace = Workspace::new(options.kept_prefix)?;
        let mut watch = None;
        if options.guards_shared_files {
            watch = Watch::start(command.paths());
        }
        let is_unguarded = options.guards_shared_files && watch.is_none();
        Ok(Self {
            command,
            memory_limit: options.memory_limit,
            device: options.device,
            workspace,
            turn: RwLock::default(),
            is_watching: AtomicBool::new(watch.is_some()),
            watch: Mutex::new(watch),
            shared_file: OnceLock::new(),
            traces_every_run: AtomicBool::new(false),
            can_trace: AtomicBool::new(true),
            running: AtomicUsize::new(0),
            counts: Counts::default(),
            has_warned_of_shared_file: AtomicBool::new(false),
            has_warned_of_litter: AtomicBool::new(false),
            must_warn_of_no_guard: AtomicBool::new(is_unguarded),
            has_passed_empty_shader: AtomicBool::new(false),
        })
    }

    /// One of the counts so far, as in `script.count(|counts| &counts.runs)`.
    pub fn count(&self, which: fn(&Counts) -> &AtomicUsize) -> usize {
        which(&self.counts).load(Ordering::Relaxed)
    }

    /// The command, with the subject's arguments if it has any.
    pub fn command_for(&self, subject: &Subject) -> TestCommand {
        self.command
            .with_args(subject.args.as_deref().unwrap_or(self.command.args()))
    }

    pub fn memory_limit(&self) -> Option<u64> {
        self.memory_limit
    }

    /// False once tracing has turned out to be forbidden.
    pub(super) fn can_trace(&self) -> bool {
        self.can_trace.load(Ordering::Relaxed)
    }

    pub(super) fn trace_every_run(&self) {
        self.traces_every_run.store(true, Ordering::Relaxed);
    }

    /// Whether runs have turned out to share a file, so that they now take turns.
    pub fn is_serial(&self) -> bool {
        self.shared_file.get().is_some()
    }

    /// A run after which the device is unwell proves nothing: the device may have been down before
    /// it, or have gone down by chance. So that run is made again, alone on a restored device. If
    /// the device is unwell once more, the subject is the cause, and the run stands.
    pub fn run(&self, subject: &Subject, options: RunOptions, cancel: &Cancel) -> io::Result<Run> {
        {
            let must_be_alone =
                options.alone || self.is_watching.load(Ordering::SeqCst) || self.is_serial();
            let _alone = must_be_alone.then(|| self.turn.write());
            let _shared = (!must_be_alone).then(|| self.turn.read());
            let run = self.run_watched(subject, options, cancel)?;
            if cancel.is_set() || self.device.complaint()?.is_none() {
                return Ok(run);
            }
        }
        let _alone = self.turn.write();
        self.restore_device()?;
        let run = self.run_now(subject, options, cancel)?;
        self.restore_device()?;
        Ok(run)
    }

    pub fn can_reset_device(&self) -> bool {
        self.device.reset.is_some()
    }

    /// Resets the device, whatever its health. Returns false if there is no command for that.
    pub fn reset_device(&self) -> io::Result<bool> {
        let _alone = self.turn.write();
        let was_reset = self.device.reset()?;
        self.counts
            .resets
            .fetch_add(was_reset.into(), Ordering::Relaxed);
        Ok(was_reset)
    }

    /// What the user should know about the runs so far, and has not been told.
    pub fn take_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.must_warn_of_no_guard.swap(false, Ordering::Relaxed) {
            warnings.push(
                "files cannot be watched here, so it is not known whether runs of the test write one \
                 file. If they do, give -j1; if not, --parallel-safe ends this warning"
                    .into(),
            );
        }
        if let Some(file) = self.shared_file.get()
            && !self.has_warned_of_shared_file.swap(true, Ordering::Relaxed)
        {
            warnings.push(format!(
                "every run of the test writes {}, so tests run one at a time. To use all cores, \
                 have it write in {}, which each run has to itself, or give --parallel-safe \
                 if runs can share that file",
                file.display(),
                sys::TEMPORARY_FOLDER
            ));
        }
        if !self.has_warned_of_litter.load(Ordering::Relaxed) {
            let litter = self.workspace.litter();
            if litter.len() >= LITTER && !self.has_warned_of_litter.swap(true, Ordering::Relaxed) {
                warnings.push(format!(
                    "the test leaves files such as {} behind, and they pile up. What it writes in \
                     {}, or beside the candidate, is removed after each run",
                    litter[0].display(),
                    sys::TEMPORARY_FOLDER
                ));
            }
        }
        warnings
    }

    fn restore_device(&self) -> io::Result<()> {
        let was_reset = self.device.restore()?;
        self.counts
            .resets
            .fetch_add(was_reset.into(), Ordering::Relaxed);
        Ok(())
    }

    fn run_watched(
        &self,
        subject: &Subject,
        options: RunOptions,
        cancel: &Cancel,
    ) -> io::Result<Run> {
        if !self.is_watching.load(Ordering::SeqCst) {
            return self.run_now(subject, options, cancel);
        }
        let mut slot = self.watch.lock().unwrap_or_else(PoisonError::into_inner);
        let watch = slot.as_mut().expect("the flag is cleared with the watch");
        watch.before_run();
        let run = self.run_now(subject, options, cancel)?;
        match watch.after_run(run.time) {
            Finding::Undecided => return Ok(run),
            Finding::Shared(file) => _ = self.shared_file.set(file),
            Finding::NothingShared => {}
        }
        *slot = None;
        self.is_watching.store(false, Ordering::SeqCst);
        Ok(run)
    }

    fn run_now(&self, subject: &Subject, options: RunOptions, cancel: &Cancel) -> io::Result<Run> {
        let is_wanted = options.traced || self.traces_every_run.load(Ordering::Relaxed);
        let run = self.run_once(subject, options, is_wanted && self.can_trace(), cancel)?;
        // LeakSanitizer traces its own process at the end, and fails if that is traced already.
        if run.was_traced && run.streams[1].contains("does not work under ptrace") {
            return self.run_once(subject, options, false, cancel);
        }
        Ok(run)
    }

    fn run_once(
        &self,
        subject: &Subject,
        options: RunOptions,
        is_traced: bool,
        cancel: &Cancel,
    ) -> io::Result<Run> {
        let number = self.counts.runs.fetch_add(1, Ordering::SeqCst);
        let folder = self.workspace.prepare(number, subject)?;
        let mut command = self.command_for(subject);
        if let Some(other) = options.program {
            command = other.with_args(command.args());
        }
        let mut command = command.on(&folder.modules);
        for variable in sys::TEMPORARY_VARIABLES {
            command.env(variable, &folder.temporary);
        }
        // For a test that starts work where spvmin cannot end it, as on another machine.
        match options.timeout {
            Some(limit) => command.env("SPVMIN_TIMEOUT", limit.as_secs_f64().ceil().to_string()),
            None => command.env_remove("SPVMIN_TIMEOUT"),
        };
        let program = PathBuf::from(command.get_program());
        let limits = Limits {
            time: options.timeout,
            memory: self.memory_limit,
        };

        let start = Instant::now();
        let others_at_start = self.running.fetch_add(1, Ordering::SeqCst);
        let ran = match options.reading {
            Some(reading) if is_traced => self.execute_traced(command, reading, limits, cancel),
            reading => process::execute(command, reading, limits, cancel)
                .map(|(end, streams)| (end, streams, Trace::default())),
        };
        self.running.fetch_sub(1, Ordering::SeqCst);
        let started_since = self.counts.runs.load(Ordering::SeqCst) - number - 1;

        let (end, streams, trace) = ran.map_err(|error| cannot_run(&program, &error))?;
        match end {
            End::TimedOut(_) => _ = self.counts.timeouts.fetch_add(1, Ordering::Relaxed),
            End::OutOfMemory(_) => _ = self.counts.out_of_memory.fetch_add(1, Ordering::Relaxed),
            End::Exited(_) | End::Cancelled => {}
        }
        Ok(Run {
            end,
            time: start.elapsed(),
            was_alone: others_at_start == 0 && started_since == 0,
            streams,
            was_traced: trace.was_possible,
            crash: trace.crash,
            files: folder.modules.clone(),
        })
    }

    fn execute_traced(
        &self,
        command: Command,
        reading: Reading,
        limits: Limits,
        cancel: &Cancel,
    ) -> io::Result<(End, [String; 2], Trace)> {
        // lldb does not follow a script's children.
        if let (Some(lldb), Some(_)) = (sys::lldb(), self.command.compiled_program()) {
            return lldb::execute_traced(lldb, command, reading, limits, cancel);
        }
        let (end, streams, trace) = process::execute_traced(command, reading, limits, cancel)?;
        self.can_trace.store(trace.was_possible, Ordering::Relaxed);
        Ok((end, streams, trace))
    }
}

fn cannot_run(program: &Path, error: &io::Error) -> io::Error {
    let program = program.display();
    io::Error::other(match error.kind() {
        io::ErrorKind::NotFound => {
            format!("the test {program}, or the interpreter on its #! line, does not exist")
        }
        _ => format!("cannot run the test {program}: {error}"),
    })
}
