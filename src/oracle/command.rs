//! The user's test as a command line: what runs, and where the candidate's name goes.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

const PLACEHOLDER: &[u8] = b"{}";
const SHELL_SYNTAX: &[u8] = b" \t\n|&;<>()$`\\\"'*?[~=!";

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("the test {0} does not exist")]
    Missing(PathBuf),
    #[error("the test {0} is not on PATH; to run the file in this folder, write ./{0}")]
    NotOnPath(PathBuf),
    #[error("the test {0} is not executable; try chmod +x")]
    NotExecutable(PathBuf),
    #[error("the test {0} is a folder")]
    Folder(PathBuf),
    #[error(
        "the test {0} has Windows line endings, which break its #! line; convert it with dos2unix"
    )]
    CarriageReturn(PathBuf),
}

#[derive(Clone)]
pub struct TestCommand {
    first: OsString,
    args: Vec<OsString>,
    launch: Launch,
}

#[derive(Clone)]
enum Launch {
    /// The first word names a program. Its arguments pass untouched.
    Program(PathBuf),
    /// The first word names a script with no `#!` line, which only a shell will run.
    BareScript(PathBuf),
    /// The first word is shell code.
    Shell,
}

impl TestCommand {
    pub fn new(first: &OsStr, args: &[OsString]) -> Result<Self, CommandError> {
        let path = Path::new(first);
        let launch = match which::which(first) {
            Ok(program) => launch_of(program, path)?,
            Err(_) if path.is_dir() => return Err(CommandError::Folder(path.into())),
            Err(_) if path.exists() && !first.as_bytes().contains(&b'/') => {
                return Err(CommandError::NotOnPath(path.into()));
            }
            Err(_) if path.exists() => return Err(CommandError::NotExecutable(path.into())),
            Err(_)
                if first
                    .as_bytes()
                    .iter()
                    .any(|byte| SHELL_SYNTAX.contains(byte)) =>
            {
                Launch::Shell
            }
            Err(_) => return Err(CommandError::Missing(path.into())),
        };
        Ok(Self {
            first: first.into(),
            args: args.to_vec(),
            launch,
        })
    }

    /// As the user gave them.
    pub fn words(&self) -> impl Iterator<Item = &OsString> {
        [&self.first].into_iter().chain(&self.args)
    }

    /// The file that is run, unless the shell finds it.
    pub fn program(&self) -> Option<&Path> {
        match &self.launch {
            Launch::Program(path) | Launch::BareScript(path) => Some(path),
            Launch::Shell => None,
        }
    }

    /// The program, unless it is a script.
    pub fn compiled_program(&self) -> Option<&Path> {
        self.program().filter(|program| {
            first_bytes(program).contains(&0) && !first_bytes(program).starts_with(b"#!")
        })
    }

    /// The test's own file, and the arguments that may name others.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.program()
            .into_iter()
            .chain(self.args.iter().map(Path::new))
    }

    pub fn on(&self, candidate: &Path) -> Command {
        let name = candidate.as_os_str().as_bytes();
        let mut is_placed = self.args.iter().any(|arg| has_placeholder(arg));
        let mut command = Command::new(if let Launch::Program(_) = self.launch {
            &self.first
        } else {
            OsStr::new("/bin/sh")
        });
        match &self.launch {
            Launch::Program(_) => {}
            Launch::BareScript(path) => _ = command.arg(path),
            Launch::Shell => {
                is_placed |= has_placeholder(&self.first);
                let quoted = shlex::bytes::try_quote(name).unwrap_or_default();
                let mut code = fill(&self.first, &quoted);
                code.push(if self.args.is_empty() && is_placed {
                    ""
                } else {
                    " \"$@\""
                });
                command.arg("-c").arg(code).arg("sh");
            }
        }
        command
            .args(self.args.iter().map(|arg| fill(arg, name)))
            .args((!is_placed).then_some(candidate));
        command
    }
}

fn first_bytes(program: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    // A program can be executable without being readable.
    _ = std::fs::File::open(program).and_then(|file| file.take(256).read_to_end(&mut start));
    start
}

fn launch_of(program: PathBuf, as_given: &Path) -> Result<Launch, CommandError> {
    let start = first_bytes(&program);
    let first_line = start
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    match start.starts_with(b"#!") {
        true if first_line.ends_with(b"\r") => Err(CommandError::CarriageReturn(as_given.into())),
        false if !start.is_empty() && !start.contains(&0) => Ok(Launch::BareScript(program)),
        _ => Ok(Launch::Program(program)),
    }
}

fn has_placeholder(word: &OsStr) -> bool {
    word.as_bytes()
        .windows(PLACEHOLDER.len())
        .any(|window| window == PLACEHOLDER)
}

fn fill(word: &OsStr, name: &[u8]) -> OsString {
    let (mut filled, mut rest) = (Vec::new(), word.as_bytes());
    while let Some(at) = rest
        .windows(PLACEHOLDER.len())
        .position(|window| window == PLACEHOLDER)
    {
        filled.extend([&rest[..at], name].concat());
        rest = &rest[at + PLACEHOLDER.len()..];
    }
    OsString::from_vec([&filled, rest].concat())
}
