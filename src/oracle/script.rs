//! The oracle that runs the user's test on a file.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::process::Running;
use super::shared_files::Watch;
use super::{Cancel, End, Oracle, TestCommand, capture};

pub struct Script {
    command: TestCommand,
    store: Store,
    timeout: Option<Duration>,
    runs: AtomicUsize,
    timeouts: AtomicUsize,
}

enum Store {
    /// Each candidate is deleted after its run.
    Temporary(TempDir),
    /// Candidates stay, under this prefix.
    Kept(OsString),
}

/// What running the test on the input has shown.
pub struct FirstRun {
    pub end: End,
    /// The end of its standard output and standard error.
    pub output: String,
    /// A file that every run writes, so that two runs must not overlap.
    pub shared_file: Option<PathBuf>,
}

impl Script {
    pub fn new(command: TestCommand, prefix: Option<OsString>, timeout: Option<Duration>) -> io::Result<Self> {
        let store = match prefix {
            Some(prefix) => Store::Kept(prefix),
            None => Store::Temporary(
                tempfile::Builder::new().prefix("spvmin-").tempdir().map_err(cannot("make a temporary folder"))?,
            ),
        };
        Ok(Self { command, store, timeout, runs: AtomicUsize::new(0), timeouts: AtomicUsize::new(0) })
    }

    /// Whether some candidate kept under `prefix` would have this path.
    pub fn would_keep_as(prefix: &OsStr, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.strip_suffix(".spv").unwrap_or_default();
        let real =
            |path: &Path| Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let numbers = stem.char_indices().filter_map(|(start, _)| stem[start..].parse().ok());
        numbers
            .map(|run| numbered(prefix.into(), run))
            .any(|candidate| real(&candidate).is_some() && real(&candidate) == real(path))
    }

    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }

    pub fn timeouts(&self) -> usize {
        self.timeouts.load(Ordering::Relaxed)
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// Tests the input, and derives the timeout if none was given. With `watch`, it also looks for
    /// files with fixed names, which takes a second run if the first writes anything.
    pub fn first_run(&mut self, input: &[u8], watch: bool, cancel: &Cancel) -> io::Result<FirstRun> {
        let mut watch = watch.then(|| Watch::start(self.command.paths()));
        let start = Instant::now();
        let (pipe, writer) = io::pipe()?;
        let (end, output) = capture::tail_during(pipe, || {
            self.run(input, cancel, |command| Ok(_ = command.stdout(writer.try_clone()?).stderr(writer)))
        });
        let end = end?;
        // Candidates can be slower than the input, and share the machine with each other.
        self.timeout.get_or_insert(Duration::from_secs(10) + 10 * start.elapsed());

        let mut shared_file = None;
        if let Some(watch) = watch.as_mut().filter(|_| end.is_success()) {
            let mut first = watch.written();
            first.forget(&self.candidate(0));
            if !first.is_empty() {
                self.is_interesting(input, cancel)?;
                shared_file = first.rewritten_in(&watch.written());
            }
        }
        Ok(FirstRun { end, output, shared_file })
    }

    fn candidate(&self, run: usize) -> PathBuf {
        let prefix = match &self.store {
            // Tests name their own files after this one, also while another reduction runs.
            Store::Temporary(folder) => folder.path().join(format!("temp_{}_", std::process::id())).into(),
            Store::Kept(prefix) => prefix.clone(),
        };
        numbered(prefix, run)
    }

    fn run(
        &self,
        module: &[u8],
        cancel: &Cancel,
        connect: impl FnOnce(&mut Command) -> io::Result<()>,
    ) -> io::Result<End> {
        let path = self.candidate(self.runs.fetch_add(1, Ordering::Relaxed));
        let end = self.run_on(&path, module, cancel, connect);
        if let Store::Temporary(_) = self.store {
            // The test may have removed it.
            _ = std::fs::remove_file(&path);
        }
        self.timeouts.fetch_add(usize::from(matches!(end, Ok(End::TimedOut(_)))), Ordering::Relaxed);
        end
    }

    fn run_on(
        &self,
        path: &Path,
        module: &[u8],
        cancel: &Cancel,
        connect: impl FnOnce(&mut Command) -> io::Result<()>,
    ) -> io::Result<End> {
        std::fs::write(path, module).map_err(cannot(&format!("write the candidate {}", path.display())))?;
        let mut command = self.command.on(path);
        connect(command.stdin(Stdio::null()))?;
        let program = Path::new(command.get_program()).display().to_string();
        let running = Running::start(command).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                io::Error::other(format!("the test {program}, or the interpreter on its #! line, does not exist"))
            }
            _ => cannot(&format!("run the test {program}"))(error),
        })?;
        running.wait(self.timeout, cancel)
    }
}

impl Oracle for Script {
    fn is_interesting(&self, module: &[u8], cancel: &Cancel) -> io::Result<bool> {
        Ok(self
            .run(module, cancel, |command| Ok(_ = command.stdout(Stdio::null()).stderr(Stdio::null())))?
            .is_success())
    }
}

fn numbered(mut prefix: OsString, run: usize) -> PathBuf {
    prefix.push(format!("{run:04}.spv"));
    prefix.into()
}

fn cannot(what: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {what}: {error}"))
}
