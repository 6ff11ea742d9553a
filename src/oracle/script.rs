//! Runs the user's command on a module, as a file.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use regex::Regex;
use tempfile::TempDir;

use super::capture::Capture;
use super::process::Running;
use super::{Cancel, End, TestCommand};

pub struct Script {
    pub command: TestCommand,
    pub timeout: Option<Duration>,
    store: Store,
    runs: AtomicUsize,
    timeouts: AtomicUsize,
}

enum Store {
    /// Each candidate is deleted after its run.
    Temporary(TempDir),
    /// Candidates stay, under this prefix.
    Kept(OsString),
}

pub struct Run {
    pub end: End,
    pub(super) stdout: String,
    stderr: String,
    /// The name under which the command got the module.
    pub(super) file: PathBuf,
}

impl Run {
    /// Standard error, then standard output.
    pub fn output(&self) -> String {
        let gap = if self.stderr.is_empty() || self.stderr.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        [&self.stderr, gap, &self.stdout].concat()
    }

    /// The end of standard output, then the end of standard error.
    pub fn last_lines(&self) -> String {
        let last = |text| {
            let lines = Vec::from_iter(
                str::trim_end(text)
                    .lines()
                    .map(|line| &line[..line.floor_char_boundary(400)]),
            );
            lines[lines.len().saturating_sub(15)..].to_vec()
        };
        [last(&self.stdout), last(&self.stderr)].concat().join("\n")
    }

    /// The output, as if the module's file had been called `name`.
    pub fn output_naming(&self, name: &str) -> String {
        let [path, file] = [
            self.file.as_os_str(),
            self.file.file_name().unwrap_or_default(),
        ]
        .map(OsStr::to_string_lossy);
        self.output().replace(&*path, name).replace(&*file, name)
    }
}

impl Script {
    pub fn new(
        command: TestCommand,
        prefix: Option<OsString>,
        timeout: Option<Duration>,
    ) -> io::Result<Self> {
        let store = match prefix {
            Some(prefix) => Store::Kept(prefix),
            None => Store::Temporary(
                tempfile::Builder::new()
                    .prefix("spvmin-")
                    .tempdir()
                    .map_err(cannot("make a temporary folder"))?,
            ),
        };
        Ok(Self {
            command,
            store,
            timeout,
            runs: AtomicUsize::new(0),
            timeouts: AtomicUsize::new(0),
        })
    }

    /// Whether some candidate kept under `prefix` would have this path.
    pub fn would_keep_as(prefix: &OsStr, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.strip_suffix(".spv").unwrap_or_default();
        let real = |path: &Path| {
            Some(
                std::path::absolute(path)
                    .ok()?
                    .parent()?
                    .canonicalize()
                    .ok()?
                    .join(path.file_name()?),
            )
        };
        let numbers = stem
            .char_indices()
            .filter_map(|(start, _)| stem[start..].parse().ok());
        numbers
            .map(|run| numbered(prefix.into(), run))
            .any(|candidate| real(&candidate).is_some() && real(&candidate) == real(path))
    }

    /// The default timeout, given the input's time. Candidates can be slower, and share the machine.
    pub fn timeout_after(first_run: Duration) -> Duration {
        Duration::from_secs(10) + 10 * first_run
    }

    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }

    pub fn timeouts(&self) -> usize {
        self.timeouts.load(Ordering::Relaxed)
    }

    fn candidate(&self, run: usize) -> PathBuf {
        let prefix = match &self.store {
            // Tests name their own files after this one, also while another reduction runs.
            Store::Temporary(folder) => folder
                .path()
                .join(format!("temp_{}_", std::process::id()))
                .into(),
            Store::Kept(prefix) => prefix.clone(),
        };
        numbered(prefix, run)
    }

    /// The output is read only if patterns are given, whose matches it then keeps however long it is.
    pub fn run(
        &self,
        module: &[u8],
        wanted: Option<&[&Regex]>,
        cancel: &Cancel,
    ) -> io::Result<Run> {
        self.run_as(module, wanted, self.timeout, |command| command, cancel)
    }

    /// Runs the command inside another, such as a debugger, which gets a minute more.
    pub(super) fn run_under(
        &self,
        module: &[u8],
        outer: impl Fn(&Command) -> Command,
        cancel: &Cancel,
    ) -> io::Result<Run> {
        let timeout = self
            .timeout
            .map(|timeout| timeout.saturating_add(Duration::from_secs(60)));
        self.run_as(
            module,
            Some(&[]),
            timeout,
            |command| outer(&command),
            cancel,
        )
    }

    fn run_as(
        &self,
        module: &[u8],
        wanted: Option<&[&Regex]>,
        timeout: Option<Duration>,
        wrap: impl FnOnce(Command) -> Command,
        cancel: &Cancel,
    ) -> io::Result<Run> {
        let file = self.candidate(self.runs.fetch_add(1, Ordering::Relaxed));
        let written = std::fs::write(&file, module)
            .map_err(cannot(&format!("write the candidate {}", file.display())));
        let ran =
            written.and_then(|()| execute(wrap(self.command.on(&file)), wanted, timeout, cancel));
        if let Store::Temporary(_) = self.store {
            // The test may have removed it.
            _ = std::fs::remove_file(&file);
        }
        let (end, [stdout, stderr]) = ran?;
        self.timeouts.fetch_add(
            usize::from(matches!(end, End::TimedOut(_))),
            Ordering::Relaxed,
        );
        Ok(Run {
            end,
            stdout,
            stderr,
            file,
        })
    }
}

/// Returns how the command ended, with its standard output and standard error.
pub(super) fn execute(
    mut command: Command,
    wanted: Option<&[&Regex]>,
    timeout: Option<Duration>,
    cancel: &Cancel,
) -> io::Result<(End, [String; 2])> {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let Some(wanted) = wanted else {
        return Ok((
            start(command)?.wait(timeout, None, cancel)?,
            Default::default(),
        ));
    };
    let ((stdout, out), (stderr, err)) = (io::pipe()?, io::pipe()?);
    command.stdout(out).stderr(err);
    let mut output = Capture::new([stdout, stderr], wanted);
    let end = start(command)?.wait(timeout, Some(&mut output), cancel)?;
    Ok((end, output.finish()))
}

fn start(command: Command) -> io::Result<Running> {
    let program = Path::new(command.get_program()).display().to_string();
    Running::start(command).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other(format!(
            "the test {program}, or the interpreter on its #! line, does not exist"
        )),
        _ => cannot(&format!("run the test {program}"))(error),
    })
}

fn numbered(mut prefix: OsString, run: usize) -> PathBuf {
    prefix.push(format!("{run:04}.spv"));
    prefix.into()
}

fn cannot(what: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {what}: {error}"))
}
