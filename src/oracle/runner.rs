//! Runs the test. All runs of one command go through one [`Runner`], which decides which of them
//! may overlap, and sees to it that each has had a healthy device.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use parking_lot::{Mutex, RwLock};
use serde::Serialize;

use super::device::Device;
use super::shared_files::{Finding, Watch};
use super::signature::Signer;
use super::workspace::{RunFolder, Workspace};
use super::{LOST_CONNECTION, Order, Run, Workers, generated};
use crate::case::Subject;
use crate::plan::{Driver, Goal, Key, Plan, Sources, Test};
use crate::sys;
use crate::tools::{
    self, Cancel, Ending, Ran, Reading, RunLimits, Stamp, TestCommand, lldb, stamp,
};

/// So many files that are named after candidates are worth a warning.
const LITTER: usize = 4;

/// How often something is tried again, each time on a new connection, after the last was lost.
const RECONNECTIONS: usize = 3;

/// How to make one run.
#[derive(Clone, Copy, Default)]
pub(super) struct RunOptions<'a> {
    pub timeout: Option<Duration>,
    /// `None` throws the output away.
    pub reading: Option<Reading<'a>>,
    /// Wait until no other run is going on, and let none start.
    pub alone: bool,
    /// Find the place of a crash, if the output is read.
    pub traced: bool,
    /// Trace it if the command is a wrapper, which may hide a crash and run any program.
    pub looks_inside: bool,
    /// See [`RunLimits::places_hang`].
    pub places_hang: bool,
    /// Whether a worker that keeps its device will do.
    pub may_keep: bool,
    /// Give the arguments to this program, in place of the command's own.
    pub program: Option<&'a TestCommand>,
    /// Look for source that the command generates.
    pub keeps_source: bool,
    /// See [`Order::save`].
    pub save: Option<&'a Path>,
}

pub struct Runner {
    pub plan: Plan,
    /// The one that spvmin's own test has opened.
    pub driver: Option<Driver>,
    /// A time before the first run.
    pub started_at: SystemTime,
    /// Present if runs are told apart by their signatures.
    pub(super) signer: Option<Signer>,
    /// Present if the test is one of spvmin's own tasks.
    workers: Option<Box<dyn Workers>>,
    device: Device,
    workspace: Workspace,
    key: Mutex<Key>,
    /// The files that the command names, each with its stamp before the first run.
    named: Vec<(String, PathBuf, Option<Stamp>)>,
    /// Runs that may overlap hold this for reading. A run alone, or a reset, holds it for writing.
    turn: RwLock<()>,
    /// Present until it is known whether runs share a file.
    watch: Mutex<Option<Watch>>,
    is_watching: AtomicBool,
    running: AtomicUsize,
    counts: Mutex<Counts>,
    pub(super) learned: Learned,
}

/// What the runs so far have shown.
#[derive(Default)]
pub(super) struct Learned {
    shares_a_file: AtomicBool,
    traces_every_run: AtomicBool,
    cannot_trace: AtomicBool,
    /// The command starts no other program, or has LeakSanitizer.
    needs_no_look_inside: AtomicBool,
    has_stopped_keeping: AtomicBool,
    has_warned_of_litter: AtomicBool,
    pub has_passed_empty_shader: AtomicBool,
    pub warnings: Mutex<Vec<String>>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub runs: usize,
    pub timeouts: usize,
    pub out_of_memory: usize,
    pub resets: usize,
}

impl Runner {
    /// Opens the device, if there is one. `cancel` ends the whole command.
    pub fn new(plan: Plan, workers: Option<Box<dyn Workers>>, cancel: &Cancel) -> io::Result<Self> {
        let (limits, condition) = (&plan.limits, &plan.criteria.condition);
        if plan.criteria.memory_limit.is_some() && !sys::CAN_MEASURE_MEMORY {
            return Err(io::Error::other(
                "--memory-limit works only on Linux, macOS and Windows",
            ));
        }
        let mut watch = None;
        let learned = Learned::default();
        // A check on a device writes no file.
        let is_safe = limits.is_parallel_safe || matches!(plan.test, Test::WrongOnDevice(_));
        if limits.job_count() > 1 && !is_safe {
            let command = plan.test.users_command();
            watch = Watch::start(command.into_iter().flat_map(TestCommand::paths));
            if watch.is_none() {
                learned.warnings.lock().push(
                    "files cannot be watched here, so it is not known whether runs of the test write one \
                     file. If they do, give -j1; if not, --parallel-safe ends this warning"
                        .into(),
                );
            }
        }
        let sources = Sources::of(&plan, cancel);
        let named = sources.named.iter();
        let named = named.map(|(name, path)| (name.clone(), path.clone(), stamp(path)));
        let mut runner = Self {
            driver: None,
            started_at: SystemTime::now(),
            signer: condition.is_signed().then(|| Signer::new(condition)),
            workers,
            device: Device {
                health: limits.health.clone(),
                reset: limits.reset.clone(),
                cancel: cancel.clone(),
            },
            workspace: Workspace::new(limits.kept_prefix.clone())?,
            key: Mutex::default(),
            named: named.collect(),
            turn: RwLock::default(),
            is_watching: AtomicBool::new(watch.is_some()),
            watch: Mutex::new(watch),
            running: AtomicUsize::new(0),
            counts: Mutex::default(),
            learned,
            plan,
        };
        if let Some(workers) = &runner.workers {
            // To watch a worker costs nearly nothing, and to start the spares anew costs much.
            let is_traced = runner.plan.test.opens_device()
                && runner.plan.criteria.condition.goal == Goal::Failure
                && sys::lldb().is_none();
            if is_traced {
                runner.trace_every_run();
            }
            let open = || workers.driver(is_traced, cancel);
            runner.driver = match open() {
                Err(error) if error.kind() == LOST_CONNECTION => {
                    runner.reconnecting(open, || None)?
                }
                Err(_) if runner.restore_device()? => open()?,
                opened => opened?,
            };
        }
        *runner.key.lock() = Key::of_test(&runner.plan, &sources, runner.driver.as_ref());
        Ok(runner)
    }

    /// The test's key, with the files that it has been seen to write so far.
    pub fn key(&self) -> Key {
        self.key.lock().clone()
    }

    pub fn counts(&self) -> Counts {
        *self.counts.lock()
    }

    /// The plain command that tests the subject.
    pub fn command_for(&self, subject: &Subject) -> TestCommand {
        let run = subject.run.as_ref().or(self.plan.run.as_ref());
        self.plan.test.command(subject.args.as_deref(), run)
    }

    /// False once tracing has turned out to be forbidden.
    pub(super) fn can_trace(&self) -> bool {
        !self.learned.cannot_trace.load(Ordering::Relaxed)
    }

    pub(super) fn trace_every_run(&self) {
        self.learned.traces_every_run.store(true, Ordering::Relaxed);
    }

    /// From now on, each run gets a fresh process.
    pub(super) fn stop_keeping(&self) {
        self.learned
            .has_stopped_keeping
            .store(true, Ordering::SeqCst);
    }

    /// Whether a worker that keeps its device has turned out to answer otherwise than a fresh one.
    pub fn has_stopped_keeping(&self) -> bool {
        self.learned.has_stopped_keeping.load(Ordering::SeqCst)
    }

    /// Whether runs have turned out to share a file, so that they now take turns.
    pub(super) fn is_serial(&self) -> bool {
        self.learned.shares_a_file.load(Ordering::SeqCst)
    }

    /// A run after which the device is unwell proves nothing: the device may have been down before
    /// it, or have gone down by chance. So that run is made again, alone on a restored device. If
    /// the device is unwell once more, the subject is the cause, and the run stands.
    pub(super) fn run(
        &self,
        subject: &Subject,
        options: RunOptions,
        cancel: &Cancel,
    ) -> io::Result<Run> {
        {
            let must_be_alone =
                options.alone || self.is_watching.load(Ordering::SeqCst) || self.is_serial();
            let _alone = must_be_alone.then(|| self.turn.write());
            let _shared = (!must_be_alone).then(|| self.turn.read());
            match self.run_watched(subject, options, cancel) {
                Err(error) if error.kind() == LOST_CONNECTION => {}
                Ok(_) if !cancel.is_set() && self.device.complaint()?.is_some() => {}
                run => return run,
            }
        }
        let _alone = self.turn.write();
        self.discard_workers();
        let run = self.reconnecting(
            || self.run_now(subject, options, cancel),
            || Some(self.run_that_takes_machine_down()),
        )?;
        self.restore_device()?;
        Ok(run)
    }

    /// Makes an attempt on a restored device, and again each time that the connection is lost. If
    /// `--health` has found the device down after each, the attempt is the cause, and `excused` may
    /// stand in for it. Otherwise there is an outage.
    fn reconnecting<T>(
        &self,
        attempt: impl Fn() -> io::Result<T>,
        excused: impl Fn() -> Option<T>,
    ) -> io::Result<T> {
        self.restore_device()?;
        let mut is_to_blame = true;
        let mut count = 0;
        loop {
            count += 1;
            let error = match attempt() {
                Err(error) if error.kind() == LOST_CONNECTION => error,
                answered => return answered,
            };
            let was_down = self.restore_device()?;
            is_to_blame &= was_down;
            if count == RECONNECTIONS {
                return is_to_blame.then(&excused).flatten().ok_or(error);
            }
            if !was_down {
                self.reset_now()?;
            }
        }
    }

    fn run_that_takes_machine_down(&self) -> Run {
        let cause = format!(
            "the other machine went down each of {RECONNECTIONS} times that it got a module"
        );
        self.learned
            .warnings
            .lock()
            .push(format!("{cause}, so that module is passed over"));
        Run {
            ran: Ran::untraced(Ending::NotTried(cause.clone()), Default::default()),
            time: Duration::ZERO,
            was_alone: true,
            was_kept: false,
            excuse: Some(cause),
            is_set_aside: true,
            generated: None,
            files: Vec::new(),
        }
    }

    /// Resets the device, whatever its health. Returns false if there is no command for that.
    pub(super) fn reset_device(&self) -> io::Result<bool> {
        let _alone = self.turn.write();
        self.reset_now()
    }

    fn reset_now(&self) -> io::Result<bool> {
        if self.device.reset.is_some() {
            self.discard_workers();
        }
        let was_reset = self.device.reset()?;
        self.counts.lock().resets += usize::from(was_reset);
        Ok(was_reset)
    }

    /// Returns whether it was unwell.
    fn restore_device(&self) -> io::Result<bool> {
        let was_reset = self.device.restore()?;
        if was_reset {
            self.counts.lock().resets += 1;
            self.discard_workers();
        }
        Ok(was_reset)
    }

    fn discard_workers(&self) {
        if let Some(workers) = &self.workers {
            workers.discard();
        }
    }

    /// What the user should know about the runs so far, and has not been told.
    pub fn take_warnings(&self) -> Vec<String> {
        let mut warnings = std::mem::take(&mut *self.learned.warnings.lock());
        let has_warned = &self.learned.has_warned_of_litter;
        if self.driver.is_none() && !has_warned.load(Ordering::Relaxed) {
            let litter = self.workspace.litter();
            if litter.len() >= LITTER && !has_warned.swap(true, Ordering::Relaxed) {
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

    fn run_watched(
        &self,
        subject: &Subject,
        options: RunOptions,
        cancel: &Cancel,
    ) -> io::Result<Run> {
        if !self.is_watching.load(Ordering::SeqCst) {
            return self.run_now(subject, options, cancel);
        }
        let mut slot = self.watch.lock();
        let Some(watch) = slot.as_mut() else {
            return self.run_now(subject, options, cancel);
        };
        watch.before_run();
        let run = self.run_now(subject, options, cancel)?;
        match watch.after_run(run.time) {
            Finding::Undecided => return Ok(run),
            Finding::Shared(file) => {
                self.learned.warnings.lock().push(format!(
                    "every run of the test writes {}, so tests run one at a time. To use all cores, \
                     have it write in {}, which each run has to itself, or give --parallel-safe \
                     if runs can share that file",
                    file.display(),
                    sys::TEMPORARY_FOLDER
                ));
                self.learned.shares_a_file.store(true, Ordering::SeqCst);
            }
            Finding::NothingShared => {}
        }
        *slot = None;
        self.is_watching.store(false, Ordering::SeqCst);
        Ok(run)
    }

    fn run_now(&self, subject: &Subject, options: RunOptions, cancel: &Cancel) -> io::Result<Run> {
        let is_wanted = options.traced || self.learned.traces_every_run.load(Ordering::Relaxed);
        let looks_inside = options.looks_inside
            && cfg!(target_os = "linux")
            && self.workers.is_none()
            && !self.learned.needs_no_look_inside.load(Ordering::Relaxed);
        let is_traced = (is_wanted || looks_inside) && self.can_trace();
        let run = self.run_once(subject, options, is_traced, cancel)?;
        // LeakSanitizer traces its own process at the end, and fails if that is traced already.
        let has_refused = run.was_traced && run.streams[1].contains("does not work under ptrace");
        let is_disturbed = run.crash.is_none() && run.programs.iter().any(|it| minds_tracing(it));
        if has_refused || (run.programs.len() == 1 && run.ending.is_success()) {
            self.learned
                .needs_no_look_inside
                .store(true, Ordering::Relaxed);
        }
        if is_disturbed {
            self.learned.cannot_trace.store(true, Ordering::Relaxed);
        }
        if has_refused || is_disturbed {
            return self.run_once(subject, options, false, cancel);
        }
        // No other run would see this crash.
        if looks_inside && run.crash.is_some() && run.ending.crash_name().is_none() {
            self.trace_every_run();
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
        let number = {
            let mut counts = self.counts.lock();
            counts.runs += 1;
            counts.runs - 1
        };
        let folder = self.workspace.prepare(number, subject)?;
        let order = Order {
            subject,
            files: &folder.modules,
            temporary: &folder.temporary,
            limits: RunLimits {
                time: options.timeout,
                memory: self.plan.memory_limit(),
                grace: Duration::ZERO,
                places_hang: options.places_hang,
            },
            is_traced: is_traced && options.reading.is_some(),
            is_fresh: !options.may_keep || self.driver.is_none() || self.has_stopped_keeping(),
            save: options.save,
        };
        // lldb can only run a whole command.
        let needs_lldb =
            order.is_traced && self.plan.limits.remote.is_none() && sys::lldb().is_some();
        let workers = self
            .workers
            .as_ref()
            .filter(|_| options.program.is_none() && !needs_lldb);

        let (start, started_at) = (Instant::now(), SystemTime::now());
        let others_at_start = self.running.fetch_add(1, Ordering::SeqCst);
        let ran = match workers {
            Some(workers) => workers.run(&order, cancel),
            None => self.run_as_process(&order, &folder, options, cancel),
        };
        self.running.fetch_sub(1, Ordering::SeqCst);
        let started_since = self.counts().runs - number - 1;
        for (name, path, before) in &self.named {
            if stamp(path) != *before {
                self.key.lock().written.insert(name.clone());
            }
        }

        let ran = ran?;
        if let (Some(_), Some(echo)) = (workers, options.reading.and_then(|it| it.echo)) {
            echo(&ran.streams.concat());
        }
        if order.is_traced && matches!(ran.ending, Ending::Exited(_) | Ending::Crashed { .. }) {
            self.learned
                .cannot_trace
                .store(!ran.was_traced, Ordering::Relaxed);
        }
        let mut excuse = fs::read_to_string(excuse_file(&folder)).ok();
        match &ran.ending {
            Ending::TimedOut(_) => self.counts.lock().timeouts += 1,
            Ending::OutOfMemory(_) => self.counts.lock().out_of_memory += 1,
            Ending::NotTried(cause) | Ending::Panicked(cause) => excuse = Some(cause.clone()),
            _ => {}
        }
        let mut run = Run {
            generated: None,
            is_set_aside: matches!(ran.ending, Ending::Panicked(_)),
            ran,
            time: start.elapsed(),
            was_alone: others_at_start == 0 && started_since == 0,
            was_kept: workers.is_some() && !order.is_fresh,
            excuse,
            files: folder.modules.clone(),
        };
        if options.keeps_source {
            run.generated = generated::find(&run.output(), &folder.path, started_at);
        }
        Ok(run)
    }

    fn run_as_process(
        &self,
        order: &Order,
        folder: &RunFolder,
        options: RunOptions,
        cancel: &Cancel,
    ) -> io::Result<Ran> {
        let mut test = self.command_for(order.subject);
        if let Some(other) = options.program {
            test = other.with_args(test.args());
        }
        let mut command = test.on(order.files);
        tools::set_for_test(&mut command, order.temporary, order.limits.time);
        command.env(tools::EXCUSE_FILE, excuse_file(folder));
        let program = PathBuf::from(command.get_program());
        // lldb does not follow a script's children.
        let ran = match options.reading.filter(|_| order.is_traced) {
            Some(reading) => match sys::lldb().filter(|_| test.compiled_program().is_some()) {
                Some(lldb) => lldb::execute_traced(lldb, command, reading, order.limits, cancel),
                None => tools::execute_traced(command, reading, order.limits, cancel),
            },
            None => tools::execute(command, options.reading, order.limits, cancel),
        };
        ran.map_err(|error| cannot_run(&program, &error))
    }
}

fn excuse_file(folder: &RunFolder) -> PathBuf {
    folder.path.join("excuse")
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

/// A process has only one tracer, and gains no rights while it has one.
fn minds_tracing(program: &Path) -> bool {
    const NAMES: [&str; 9] = [
        "doas", "gdb", "lldb", "ltrace", "pkexec", "rr", "strace", "su", "sudo",
    ];
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    NAMES.contains(&name.split('-').next().unwrap_or_default())
}
