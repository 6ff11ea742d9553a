//! The user's SPIRV-Tools programs: finding them, and running them on bytes.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::process::{self, Reading, RunLimits};
use super::scratch::nameless_file;
use super::{Cancel, Ending};

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("{0} was not found; install SPIRV-Tools, or name its folder with --tools")]
    Missing(&'static str),
    #[error("cannot run {0}: {1}")]
    Io(&'static str, io::Error),
    /// The program ran, and refused its input.
    #[error("{0}: {1}")]
    Refused(&'static str, String),
    /// It crashed or hung, which says nothing about its input.
    #[error("{0} {1}")]
    Crashed(&'static str, String),
    #[error("{0} was stopped")]
    Cancelled(&'static str),
}

/// Where to look: a folder of the user's choice, then `PATH`, then the Vulkan SDK.
#[derive(Clone, Debug, Default)]
pub struct Tools {
    pub folder: Option<PathBuf>,
    /// Gives the version of assembly that states none.
    pub target_env: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Tool {
    name: &'static str,
    pub path: PathBuf,
}

impl Tools {
    pub fn find(&self, name: &'static str) -> Result<Tool, ToolError> {
        let inside = |folder: PathBuf| which::which(folder.join(name)).ok();
        let chosen = self
            .folder
            .clone()
            .or_else(|| std::env::var_os("SPVMIN_TOOLS").map(PathBuf::from));
        let path = chosen
            .and_then(inside)
            .or_else(|| which::which(name).ok())
            .or_else(|| in_vulkan_sdk(Path::new(name)));
        path.map(|path| Tool { name, path })
            .ok_or(ToolError::Missing(name))
    }
}

/// The program of this name in the Vulkan SDK, which need not be on `PATH`.
pub(super) fn in_vulkan_sdk(name: &Path) -> Option<PathBuf> {
    let sdk = PathBuf::from(std::env::var_os("VULKAN_SDK")?);
    which::which(sdk.join("bin").join(name)).ok()
}

impl Tool {
    /// Runs the program with `input` as its standard input, and returns its standard output.
    pub fn run(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &[u8],
        cancel: &Cancel,
    ) -> Result<Vec<u8>, ToolError> {
        let (end, output, errors) = self.attempt(args, input, cancel)?;
        if end.is_success() {
            return Ok(output);
        }
        let errors = String::from_utf8_lossy(&errors);
        let lines = errors.trim().lines().take(6);
        let words =
            Vec::from_iter(lines.map(|line| &line[..line.floor_char_boundary(400)])).join("\n");
        let has_refused = end.status().is_some() && end.crash_name().is_none();
        Err(match (has_refused, words.is_empty()) {
            (true, true) => ToolError::Refused(self.name, end.to_string()),
            (true, false) => ToolError::Refused(self.name, words),
            (false, true) => ToolError::Crashed(self.name, end.to_string()),
            (false, false) => ToolError::Crashed(self.name, format!("{end}, after:\n{words}")),
        })
    }

    /// How the program ended, its standard output and its standard error.
    pub(super) fn attempt(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &[u8],
        cancel: &Cancel,
    ) -> Result<(Ending, Vec<u8>, Vec<u8>), ToolError> {
        let mut command = Command::new(&self.path);
        command.args(args);
        match filter(command, input, cancel).map_err(|error| ToolError::Io(self.name, error))? {
            (Ending::Cancelled, ..) => Err(ToolError::Cancelled(self.name)),
            ended => Ok(ended),
        }
    }
}

/// What a program prints when it is asked about itself, if it succeeds in a few seconds.
pub fn output_of(program: &OsStr, args: &[&str], cancel: &Cancel) -> Option<String> {
    let mut command = Command::new(program);
    command.args(args);
    let limits = RunLimits::of_time(Duration::from_secs(5));
    let ran = process::execute(command, Some(Reading::PLAIN), limits, cancel).ok()?;
    ran.ending.is_success().then(|| ran.streams.concat())
}

/// The first line that a program prints about its version.
pub fn version_of(program: &Path, cancel: &Cancel) -> Option<String> {
    let flag = if program
        .file_stem()
        .is_some_and(|name| name == "spirv-cross")
    {
        "--revision"
    } else {
        "--version"
    };
    let output = output_of(program.as_os_str(), &[flag], cancel)?;
    Some(output.lines().next()?.chars().take(200).collect())
}

/// Far more than a tool needs for so many bytes, unless it has lost its way: the validator can take
/// many minutes over some control flow.
fn time_limit(input_bytes: usize) -> Duration {
    Duration::from_secs(60) + Duration::from_secs_f64(input_bytes as f64 / 100_000.0)
}

/// Nameless files stand in for pipes, so that nothing has to be drained or cleaned up.
fn filter(
    mut command: Command,
    input: &[u8],
    cancel: &Cancel,
) -> io::Result<(Ending, Vec<u8>, Vec<u8>)> {
    let mut stdin = nameless_file()?;
    let stdout = nameless_file()?;
    let stderr = nameless_file()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    command
        .stdin(stdin)
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    let limits = RunLimits::of_time(time_limit(input.len()));
    let end = process::supervise(command, limits, cancel)?;
    let contents = |mut file: File| -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    Ok((end, contents(stdout)?, contents(stderr)?))
}
