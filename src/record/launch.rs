//! Starts a program with the layer, which is unpacked into a temporary folder for as long as it runs.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use serde_json::json;

use super::Recording;
use super::format::{CONTENTS, HEADER, Header, SHARED, VERSION, read_numbers};
use crate::sys;
use crate::tools::{Cancel, Ending, RunLimits, Scratch, supervise};

const LAYER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer.so"));
const LAYER_NAME: &str = "VK_LAYER_SPVMIN_capture";

/// How often there is news of the progress.
const TICK: Duration = Duration::from_millis(200);

pub struct Order<'a> {
    pub command: &'a [OsString],
    /// It is created. A recording that it holds is replaced.
    pub folder: &'a Path,
    /// In bytes.
    pub disk_limit: u64,
    /// The copies of one dispatch may come on top of so many bytes.
    pub memory_limit: u64,
    /// Whether to record every dispatch, and not only a few of each pipeline and shape.
    pub records_all: bool,
    /// Variables for the program, beside those of this process.
    pub environment: &'a [(OsString, OsString)],
}

impl<'a> Order<'a> {
    pub fn new(command: &'a [OsString], folder: &'a Path) -> Self {
        Self {
            command,
            folder,
            disk_limit: 4 << 30,
            memory_limit: 1 << 30,
            records_all: false,
            environment: &[],
        }
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.environment.iter().rfind(|(own, _)| own == name);
        let value = own.map(|own| own.1.clone()).or_else(|| env::var_os(name));
        value.filter(|value| !value.is_empty())
    }
}

/// Runs the program to its end, or until `cancel` is set. It has this process's standard streams.
pub fn run(order: &Order, progress: &dyn Fn(&str), cancel: &Cancel) -> Result<Recording> {
    ensure!(
        LAYER.starts_with(b"\x7fELF"),
        "this build of spvmin has no capture layer: that needs Linux, with a shared C library"
    );
    let (program, arguments) = (order.command.split_first()).context("there is no program")?;
    // A slip of the pen must not cost the last recording.
    ensure!(
        which::which_in(program, order.variable("PATH"), env::current_dir()?).is_ok(),
        "cannot run {}: there is no such program, or it is not executable",
        program.display()
    );
    let folder = prepare(order.folder)
        .with_context(|| format!("cannot record in {}", order.folder.display()))?;
    let scratch = Scratch::new()?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .envs(order.environment.iter().cloned());
    enable_layer(&mut command, order, scratch.path())?;
    // If one of these names a file, some engines load that driver themselves, past all layers. To the
    // loader they are lists, and a separator at the end changes nothing.
    for name in ["VK_ICD_FILENAMES", "VK_DRIVER_FILES"] {
        if let Some(mut drivers) = order.variable(name) {
            drivers.push(":");
            command.env(name, drivers);
        }
    }
    command.env("SPVMIN_RECORD_FOLDER", &folder);
    command.env("SPVMIN_RECORD_DISK", order.disk_limit.to_string());
    command.env("SPVMIN_RECORD_MEMORY", order.memory_limit.to_string());
    command.env("SPVMIN_RECORD_ALL", u8::from(order.records_all).to_string());
    // The program has a process group of its own, which the terminal would stop if it read.
    if io::stdin().is_terminal() {
        let (reader, mut writer) = io::pipe()?;
        command.stdin(reader);
        thread::spawn(move || io::copy(&mut io::stdin(), &mut writer));
    }

    let ending = thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || sender.send(supervise(command, RunLimits::default(), cancel)));
        loop {
            match receiver.recv_timeout(TICK) {
                Ok(ending) => return ending,
                Err(mpsc::RecvTimeoutError::Timeout) => progress(&news(&folder)),
                Err(error) => return Err(io::Error::other(error)),
            }
        }
    });
    let ending = ending.with_context(|| format!("cannot run {}", program.display()))?;
    write_header(&folder, ending)?;
    Recording::open(order.folder)
}

fn news(folder: &Path) -> String {
    let numbers = Vec::from_iter(read_numbers(&folder.join(SHARED)).take(3));
    let (dispatches, bytes) = (numbers[1], HumanBytes(numbers[2]));
    format!("recording: {dispatches} dispatches seen, {bytes} stored")
}

/// Makes an empty recording, and returns its absolute path: the program may change its folder.
fn prepare(folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let is_recording = folder.join(HEADER).exists();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let is_of_device =
            name.starts_with("device") && (name.ends_with(".jsonl") || name.ends_with(".counts"));
        ensure!(
            is_recording && (is_of_device || [HEADER, CONTENTS, SHARED].contains(&&*name)),
            "it holds {name}, which is no part of a recording"
        );
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true => fs::remove_dir_all(entry.path())?,
            false => fs::remove_file(entry.path())?,
        }
    }
    sys::make_private(folder)?;
    write_header(folder, Ending::Cancelled)?;
    fs::create_dir(folder.join(CONTENTS))?;
    sys::make_private(&folder.join(CONTENTS))?;
    Ok(std::path::absolute(folder)?)
}

fn write_header(folder: &Path, ending: Ending) -> Result<()> {
    let write = || -> Result<()> {
        let file = tempfile::NamedTempFile::new_in(folder)?;
        let version = VERSION;
        serde_json::to_writer(&file, &Header { version, ending })?;
        file.persist(folder.join(HEADER))?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", folder.join(HEADER).display()))
}

/// The layer comes first in each list, and so is the nearest to the application.
fn enable_layer(command: &mut Command, order: &Order, folder: &Path) -> Result<()> {
    let manifest = json!({
        "file_format_version": "1.1.2",
        "layer": {
            "name": LAYER_NAME,
            "type": "GLOBAL",
            "library_path": "./layer.so",
            "api_version": "1.4.0",
            "implementation_version": VERSION.to_string(),
            "description": "Records compute dispatches for spvmin",
        },
    });
    fs::write(folder.join("layer.so"), LAYER)
        .and_then(|()| fs::write(folder.join("layer.json"), manifest.to_string()))
        .with_context(|| format!("cannot write the layer to {}", folder.display()))?;
    // The loader would go on without a word, and the program would seem to dispatch nothing.
    sys::make_executable(&folder.join("layer.so"))?;
    ensure!(
        sys::is_executable(&folder.join("layer.so")),
        "nothing in {} may be executed, so the layer cannot be loaded: set {} to another folder",
        env::temp_dir().display(),
        sys::TEMPORARY_VARIABLES[0]
    );
    let mut prepend = |name, first: &OsStr| -> Result<()> {
        let rest = order.variable(name);
        let all = [first.into()].into_iter();
        let all = all.chain(rest.iter().flat_map(env::split_paths));
        command.env(name, env::join_paths(all).context(name)?);
        Ok(())
    };
    // With the first of these set, the loader ignores the second.
    let mut search_path = "VK_ADD_LAYER_PATH";
    if order.variable("VK_LAYER_PATH").is_some() {
        search_path = "VK_LAYER_PATH";
    }
    prepend(search_path, std::path::absolute(folder)?.as_os_str())?;
    prepend("VK_INSTANCE_LAYERS", LAYER_NAME.as_ref())
}
