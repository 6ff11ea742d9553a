//! Runs the real binary in a folder of its own, and inspects what it leaves.

// Each test binary uses its own part of this.
#![allow(dead_code)]

use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use spirv::Op;
use tempfile::TempDir;

pub const SPVMIN: &str = env!("CARGO_BIN_EXE_spvmin");

/// A test that wants `OpKill`, for the scripts of a [`Sandbox`] to call.
pub const HAS_KILL: &str = r#""$SCRIPTS/has-opcodes.sh" 252"#;

/// Only a bug makes a test wait this long.
const PATIENCE: Duration = Duration::from_secs(300);

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read(path: &str) -> Vec<u8> {
    fs::read(project(path)).unwrap()
}

/// A path among other people's files, which are not in the project. A test that calls this has
/// `public_modules` in its name, so that `tests/run.sh` leaves it to `tests/extra.sh`.
pub fn shared(path: &str) -> PathBuf {
    let folder = std::env::var_os("SPVMIN_SHARED");
    Path::new(&folder.expect("SPVMIN_SHARED is not set; see tests/extra.sh")).join(path)
}

/// A program that the tests need, from `SPVMIN_TOOLS` or else `PATH`.
pub fn tool(name: &str) -> PathBuf {
    let chosen = std::env::var_os("SPVMIN_TOOLS").map(|folder| Path::new(&folder).join(name));
    let found = chosen
        .filter(|path| path.exists())
        .or_else(|| which::which(name).ok());
    found.unwrap_or_else(|| panic!("{name} is missing; tests/run.sh installs it"))
}

/// A working folder and a temporary folder. `in.spv` there is a small shader with an `OpKill`.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        fs::create_dir(sandbox.path("")).unwrap();
        fs::create_dir(sandbox.path("../tmp")).unwrap();
        sandbox.assemble("in.spv", include_str!("discard.spvasm"));
        sandbox.script("kill.sh", &format!(r#"{HAS_KILL} "$1""#));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.read(name)).into_owned()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// The sorted names in a folder.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn script(&self, name: &str, body: &str) {
        self.executable(name, &format!("#!/bin/sh\n{body}\n"));
    }

    /// A child writes the file: one that another thread forks meanwhile would hold our descriptor,
    /// and the script could not be run (ETXTBSY).
    pub fn executable(&self, name: &str, text: &str) {
        self.command("sh")
            .args(["-c", r#"printf %s "$1" >"$0""#, name, text])
            .run()
            .succeeds();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn assemble(&self, name: &str, text: &str) {
        self.write("../text", text);
        let args = [
            "--target-env",
            "spv1.0",
            "--preserve-numeric-ids",
            "../text",
            "-o",
            name,
        ];
        self.command(tool("spirv-as")).args(args).run().succeeds();
    }

    pub fn disassemble(&self, name: &str) -> String {
        self.command(tool("spirv-dis"))
            .arg(name)
            .run()
            .succeeds()
            .out()
    }

    pub fn is_valid(&self, name: &str, env: &str) -> bool {
        self.command(tool("spirv-val"))
            .args(["--target-env", env, name])
            .run()
            .status
            .success()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null());
        command
            .env("TMPDIR", self.0.path().join("tmp"))
            .env("SCRIPTS", project("interestingness"));
        command
            .env("SPVMIN", SPVMIN)
            .env("VAL", tool("spirv-val"))
            .env("DIS", tool("spirv-dis"));
        command
    }

    /// The command, with arguments that are split as a shell would split them.
    pub fn spvmin(&self, args: &str) -> Command {
        let mut command = self.command(SPVMIN);
        command.args(shlex::split(args).unwrap());
        command
    }

    pub fn run(&self, args: &str) -> Ran {
        self.spvmin(args).run()
    }

    pub fn shell(&self, code: &str) -> Ran {
        self.command("sh").args(["-c", code]).run()
    }

    /// Asserts that the file is a valid module that is smaller than `in.spv` and keeps its `OpKill`.
    #[track_caller]
    pub fn assert_reduced(&self, name: &str) {
        let bytes = self.read(name);
        assert!(
            opcodes(&bytes).contains(&(Op::Kill as u16)),
            "{name} has lost its OpKill"
        );
        assert!(
            bytes.len() < self.read("in.spv").len(),
            "{name} has not shrunk"
        );
        assert!(self.is_valid(name, "vulkan1.3"), "{name} is invalid");
    }

    #[track_caller]
    pub fn assert_no_temporary_files(&self) {
        assert_eq!(self.list("../tmp"), [""; 0]);
        assert_eq!(
            self.list("").iter().find(|name| name.starts_with('.')),
            None
        );
    }
}

pub trait Run {
    fn start(&mut self) -> Started;

    fn run(&mut self) -> Ran {
        self.start().finish()
    }
}

impl Run for Command {
    fn start(&mut self) -> Started {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let child = self
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap())
            .spawn();
        Started {
            child: child.unwrap_or_else(|error| panic!("{self:?}: {error}")),
            stdout,
            stderr,
        }
    }
}

pub struct Started {
    child: Child,
    stdout: fs::File,
    stderr: fs::File,
}

impl Started {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(mut self) -> Ran {
        wait_until("the command ends", || {
            self.child.try_wait().unwrap().is_some()
        });
        let [stdout, stderr] = [&mut self.stdout, &mut self.stderr].map(|file| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.read_to_end(&mut bytes))
                .unwrap();
            bytes
        });
        Output {
            status: self.child.wait().unwrap(),
            stdout,
            stderr,
        }
        .into()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub log: String,
}

impl From<Output> for Ran {
    fn from(
        Output {
            status,
            stdout,
            stderr,
        }: Output,
    ) -> Self {
        Self {
            status,
            stdout,
            log: String::from_utf8_lossy(&stderr).into_owned(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{}", self.log);
        self
    }

    #[track_caller]
    pub fn dies_of(self, signal: Signal) -> Self {
        assert_eq!(self.status.signal(), Some(signal.as_raw()), "{}", self.log);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.log.contains(text), "no `{text}` in:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.log.contains(text), "`{text}` in:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn fails_with(self, text: &str) -> Self {
        self.exits(1).says(text)
    }

    pub fn out(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// For a test in which a time limit must end a staged stall. On a busy machine the limit can come
/// first. So `attempt` gets more seconds each time, until it shows the stall by returning `Some`.
#[track_caller]
pub fn with_enough_time<T>(mut attempt: impl FnMut(f64) -> Option<T>) -> T {
    let mut seconds = 0.5;
    loop {
        if let Some(outcome) = attempt(seconds) {
            return outcome;
        }
        seconds *= 2.0;
        assert!(seconds < PATIENCE.as_secs_f64(), "the stall never came");
    }
}

#[track_caller]
pub fn wait_until_ended(pid: &str) {
    let stat = format!("/proc/{pid}/stat");
    wait_until("the process ends", || {
        fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z "))
    });
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    let from_bytes = if bytes[0] == 0x07 {
        u32::from_be_bytes
    } else {
        u32::from_le_bytes
    };
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(from_bytes)
        .collect()
}

pub fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The opcode of each instruction of a whole module.
pub fn opcodes(module: &[u8]) -> Vec<u16> {
    let (words, mut offset, mut opcodes) = (words(module), 5, Vec::new());
    while let Some(&first) = words.get(offset) {
        assert_ne!(first >> 16, 0);
        opcodes.push(first as u16);
        offset += first as usize >> 16;
    }
    assert_eq!(offset * 4, module.len(), "the module is cut");
    opcodes
}
