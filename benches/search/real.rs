//! Tests that run real tools. Their answers are kept in a file, since one setting of the search asks
//! much of what another has asked.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use regex::Regex;
use wait_timeout::ChildExt;
use xxhash_rust::xxh3::xxh3_128;

use crate::program::{Kind, Program};

/// Each with its name. It reads `in.spv`.
pub const FAILING: [(&str, &str); 6] = [
    ("naga", "naga in.spv out.wgsl"),
    ("glsl", "spirv-cross in.spv -V"),
    ("hlsl", "spirv-cross in.spv --hlsl --shader-model 62"),
    ("msl", "spirv-cross in.spv --msl --msl-version 20300"),
    ("remap", "spirv-remap --do-everything -i in.spv -o ."),
    (
        "opt",
        "spirv-opt in.spv -o out --merge-return --inline-entry-points-exhaustive \
         --scalar-replacement=0 --ssa-rewrite --ccp --loop-invariant-code-motion --loop-unswitch \
         --loop-peeling --loop-fission=2 --loop-fusion=50 --loop-unroll-partial=2 --code-sink \
         --if-conversion --vector-dce --eliminate-dead-members --copy-propagate-arrays \
         --relax-float-ops --convert-relaxed-to-half --simplify-instructions",
    ),
];

const OPTIMIZER: &str = "spirv-opt -O in.spv -o out";
const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Ending {
    /// -1 for a crash. A run that has timed out counts as a success.
    pub status: i32,
    pub message: String,
    /// For the optimizer: the kinds of operation that it has left.
    pub left: Vec<Kind>,
}

impl Ending {
    /// What tells one failure from another: the status and the last words, without numbers or names.
    pub fn identity(&self) -> (i32, String) {
        static VARYING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"\b\d+\b|'[^']*'|"[^"]*""#).expect("it is a pattern"));
        let is_aside = |line: &&str| {
            ["Generating ", "note: "]
                .iter()
                .any(|it| line.starts_with(it))
        };
        let last = self.message.lines().rfind(|line| !is_aside(line));
        let words = VARYING.replace_all(last.unwrap_or_default(), "");
        (self.status, words.into_owned())
    }
}

pub struct Tools {
    known: Mutex<HashMap<u128, Ending>>,
    file: Mutex<File>,
}

impl Tools {
    pub fn open(path: &Path) -> Result<Self> {
        let mut options = File::options();
        let mut file = options.read(true).append(true).create(true).open(path)?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        let known = text.lines().map(serde_json::from_str::<(u128, Ending)>);
        Ok(Self {
            known: Mutex::new(known.flatten().collect()),
            file: Mutex::new(file),
        })
    }

    pub fn optimize(&self, module: &[u8]) -> Result<Vec<Kind>> {
        Ok(self.run(OPTIMIZER, module)?.left)
    }

    pub fn run(&self, command: &str, module: &[u8]) -> Result<Ending> {
        let key = xxh3_128(&[command.as_bytes(), module].concat());
        if let Some(ending) = self.known.lock().get(&key) {
            return Ok(ending.clone());
        }
        let ending = run(command, module).with_context(|| format!("cannot run `{command}`"))?;
        let line = serde_json::to_string(&(key, &ending))? + "\n";
        self.file.lock().write_all(line.as_bytes())?;
        self.known.lock().insert(key, ending.clone());
        Ok(ending)
    }
}

fn run(command: &str, module: &[u8]) -> Result<Ending> {
    let folder = tempfile::tempdir()?;
    let path = |name| folder.path().join(name);
    std::fs::write(path("in.spv"), module)?;
    let words = shlex::split(command).context("its quotes do not match")?;
    let mut child = Command::new(&words[0])
        .args(&words[1..])
        .current_dir(folder.path())
        .env_remove("RUST_BACKTRACE")
        .stdout(Stdio::null())
        .stderr(File::create(path("errors"))?)
        .spawn()?;
    let Some(status) = child.wait_timeout(TIMEOUT)? else {
        child.kill()?;
        child.wait()?;
        return Ok(Ending::default());
    };
    let errors = std::fs::read(path("errors"))?;
    let errors = String::from_utf8_lossy(&errors);
    let is_news = |line: &&str| !line.is_empty() && !line.starts_with("[WARN");
    let mut ending = Ending {
        status: status.code().unwrap_or(-1),
        message: Vec::from_iter(errors.lines().filter(is_news)).join("\n"),
        left: Vec::new(),
    };
    if command == OPTIMIZER
        && let Ok(optimized) = std::fs::read(path("out"))
        && let Some(program) = Program::parse(&optimized)
    {
        let operations = (0..program.insts.len()).filter(|&at| program.is_operation(at));
        ending.left = operations.map(|at| program.kind(at)).collect();
        ending.left.sort_unstable();
        ending.left.dedup();
    }
    Ok(ending)
}
