//! Runs the real binary in a folder of its own, whose name a careless quoting would break.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::stand_in::{ALIVE, KILL, has};

/// It has an `OpKill` and samples an image.
const SHADER: &[u8] = include_bytes!("../../corpora/lighting.frag.spv");

/// Only a bug makes a test wait this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// Holds `in.spv`, and the stand-in under the name `tool`, which is on `PATH`.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        // A link cannot lead to another file system.
        let near = std::env::current_exe().unwrap().with_file_name("");
        let made = tempfile::Builder::new().prefix("a & b ш ").tempdir_in(near);
        let folder = Self(made.unwrap());
        for name in ["", "../tmp", "../bin"] {
            fs::create_dir(folder.path(name)).unwrap();
        }
        folder.write("in.spv", SHADER);
        folder.add_program("../bin/tool");
        folder
    }

    pub fn add_program(&self, name: &str) {
        let name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        fs::hard_link(std::env::current_exe().unwrap(), self.path(&name)).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        match name.strip_prefix("../") {
            Some(beside) => self.0.path().join(beside),
            None => self.0.path().join("work").join(name),
        }
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = [self.path("../bin")]
            .into_iter()
            .chain(std::env::split_paths(&path));
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.path("")).stdin(Stdio::null());
        command.env("PATH", std::env::join_paths(path).unwrap());
        for variable in ["TMPDIR", "TMP", "TEMP"] {
            command.env(variable, self.path("../tmp"));
        }
        command
    }

    /// The arguments are split as a POSIX shell would split them.
    pub fn spvmin(&self, args: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_spvmin"));
        command.args(shlex::split(args).unwrap());
        command
    }

    /// Reduces `in.spv` to `out.spv`, and returns the log.
    #[track_caller]
    pub fn reduce(&self, args: &str) -> String {
        exits(0, &mut self.spvmin(&format!("{REDUCE} {args}")))
    }

    #[track_caller]
    pub fn assert_reduced(&self, name: &str) {
        let bytes = self.read(name);
        assert!(has(&bytes, KILL), "{name} has lost its OpKill");
        assert!(bytes.len() < SHADER.len(), "{name} has not shrunk");
    }

    /// The stand-in's grandchildren hold a lock, which the system drops when the last has gone.
    pub fn assert_grandchildren_end(&self) {
        let file = File::open(self.path(ALIVE)).expect("a grandchild has run");
        wait_until("the grandchildren end", || file.try_lock().is_ok());
    }
}

pub const REDUCE: &str = "in.spv -o out.spv --no-validate --json json";

/// Returns what it has printed.
#[track_caller]
pub fn exits(code: i32, command: &mut Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let log = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    assert_eq!(status.code(), Some(code), "{log}");
    log
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
