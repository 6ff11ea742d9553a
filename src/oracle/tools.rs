//! The user's SPIRV-Tools programs: finding them, and running them on bytes.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::process::Running;
use super::{Cancel, End, script};

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("{0} was not found; install SPIRV-Tools, or name its folder with --tools")]
    Missing(&'static str),
    #[error("cannot run {0}: {1}")]
    Io(&'static str, io::Error),
    /// The program ran, and refused its input or crashed.
    #[error("{0}: {1}")]
    Refused(&'static str, String),
    #[error("{0} was stopped")]
    Cancelled(&'static str),
}

/// Where to look: a folder of the user's choice, then `PATH`, then the Vulkan SDK.
#[derive(Clone, Debug, Default)]
pub struct Tools {
    pub folder: Option<PathBuf>,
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
        let sdk = || {
            std::env::var_os("VULKAN_SDK").and_then(|sdk| inside(PathBuf::from(sdk).join("bin")))
        };
        let path = chosen
            .and_then(inside)
            .or_else(|| which::which(name).ok())
            .or_else(sdk);
        path.map(|path| Tool { name, path })
            .ok_or(ToolError::Missing(name))
    }
}

impl Tool {
    /// Runs the program with `input` as its standard input, and returns its standard output.
    pub fn run(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &[u8],
        cancel: &Cancel,
    ) -> Result<Vec<u8>, ToolError> {
        match self.attempt(args, input, cancel)? {
            (end, output, _) if end.is_success() => Ok(output),
            (end, _, errors) => {
                let errors = String::from_utf8_lossy(&errors);
                let lines: Vec<String> = errors
                    .trim()
                    .lines()
                    .take(6)
                    .map(|line| line.chars().take(400).collect())
                    .collect();
                Err(ToolError::Refused(
                    self.name,
                    if lines.is_empty() {
                        end.to_string()
                    } else {
                        lines.join("\n")
                    },
                ))
            }
        }
    }

    /// How the program ended, its standard output and its standard error.
    pub(super) fn attempt(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &[u8],
        cancel: &Cancel,
    ) -> Result<(End, Vec<u8>, Vec<u8>), ToolError> {
        let mut command = Command::new(&self.path);
        command.args(args);
        match filter(command, input, cancel).map_err(|error| ToolError::Io(self.name, error))? {
            (End::Cancelled, ..) => Err(ToolError::Cancelled(self.name)),
            ended => Ok(ended),
        }
    }
}

/// The first line that a program prints about its version.
pub fn version_of(program: &Path) -> Option<String> {
    let mut command = Command::new(program);
    command.arg(if program.ends_with("spirv-cross") {
        "--revision"
    } else {
        "--version"
    });
    let (end, output) = script::execute(
        command,
        Some(&[]),
        Some(Duration::from_secs(5)),
        &Cancel::default(),
    )
    .ok()?;
    output
        .concat()
        .lines()
        .next()
        .filter(|_| end.is_success())
        .map(|line| line.chars().take(200).collect())
}

/// Nameless files stand in for pipes, so that nothing has to be drained or cleaned up.
fn filter(
    mut command: Command,
    input: &[u8],
    cancel: &Cancel,
) -> io::Result<(End, Vec<u8>, Vec<u8>)> {
    let (mut stdin, stdout, stderr) = (
        tempfile::tempfile()?,
        tempfile::tempfile()?,
        tempfile::tempfile()?,
    );
    stdin.write_all(input)?;
    stdin.rewind()?;
    command
        .stdin(stdin)
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    let end = Running::start(command)?.wait(None, None, cancel)?;
    let contents = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind()
            .and_then(|()| file.read_to_end(&mut bytes))
            .map(|_| bytes)
    };
    Ok((end, contents(stdout)?, contents(stderr)?))
}
