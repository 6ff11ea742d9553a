//! How shell code and scripts are run.

use std::ffi::{OsStr, OsString};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::os_string;
use crate::sys::{CMD_PERCENT, Shell, quoted_for_cmd};

pub const SHELL: Shell = Shell::Cmd;
pub const SHELL_SYNTAX: &[u8] = b" \t|&<>()^%\"";

/// For each kind of script, the programs that can run it, best first, and their options.
const INTERPRETERS: [(&str, &[&str], &[&str]); 3] = [
    (
        "ps1",
        &["pwsh", "powershell"],
        &[
            "-NoProfile",
            "-NonInteractive",
            "-ExecutionPolicy",
            "Bypass",
            "-File",
        ],
    ),
    ("py", &["python", "py", "python3"], &[]),
    ("sh", &["sh"], &[]),
];

pub fn shell_word(text: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(text);
    let parts = Vec::from_iter(text.split('%').map(quoted_for_cmd));
    // Each part brings its own quotes.
    parts.join(CMD_PERCENT.trim_matches('"')).into_bytes()
}

pub fn shell_words(code: &OsStr, args: &[OsString]) -> Vec<OsString> {
    let mut line = code.to_owned();
    for arg in args {
        line.push(" ");
        line.push(os_string(shell_word(arg.as_encoded_bytes())));
    }
    vec!["cmd.exe".into(), "/c".into(), line]
}

pub fn shell_command(words: &[OsString]) -> Command {
    let mut line = OsString::from("\"");
    line.push(&words[2]);
    line.push("\"");
    let mut command = Command::new(&words[0]);
    // No AutoRun code, no expansion of `!name!`, and only the outermost quotes are taken off.
    command.args(["/d", "/v:off", "/s", "/c"]).raw_arg(line);
    command
}

/// The standard library finds only an .exe by its bare name. Given a batch file, it quotes the
/// arguments for cmd.exe.
pub fn program_command(words: &[OsString]) -> Command {
    let mut command = Command::new(which::which(&words[0]).unwrap_or(words[0].clone().into()));
    command.args(&words[1..]);
    command
}

pub fn launch_words(name: &OsStr, path: &Path, _: &[u8]) -> Result<Vec<OsString>, String> {
    let extension = path.extension().unwrap_or_default();
    let mut kinds = INTERPRETERS.iter();
    let Some((_, programs, options)) = kinds.find(|kind| extension.eq_ignore_ascii_case(kind.0))
    else {
        return Ok(vec![name.into()]);
    };
    // Windows has a `python.exe` of its own, which only offers to install Python.
    let is_real = |path: PathBuf| !path.iter().any(|folder| folder == "WindowsApps");
    let found = programs
        .iter()
        .find(|name| which::which(name).is_ok_and(is_real));
    let Some(program) = found.or(programs.iter().find(|name| which::which(name).is_ok())) else {
        return Err(format!("needs {} on PATH", programs.join(" or ")));
    };
    let mut words = vec![OsString::from(program)];
    words.extend(options.iter().map(OsString::from));
    let is_here = Path::new(name).is_file();
    words.push(if is_here { name.into() } else { path.into() });
    Ok(words)
}

/// Windows can trace a command itself.
pub fn lldb() -> Option<&'static Path> {
    None
}

/// Every driver installs the loader where the system finds it.
pub fn other_vulkan_libraries() -> Vec<PathBuf> {
    Vec::new()
}
