//! How shell code and scripts are run, and where libraries are.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::sys::Shell;

pub const SHELL: Shell = Shell::Posix;
const SHELL_PROGRAM: &str = "/bin/sh";

/// A word that holds one of these, and names no program, is shell code.
pub const SHELL_SYNTAX: &[u8] = b" \t\n|&;<>()$`\\\"'*?[~=!";

/// Shell code for this text as one word.
pub fn shell_word(text: &[u8]) -> Vec<u8> {
    shlex::bytes::try_quote(text).unwrap_or_default().to_vec()
}

/// The words that run shell code with `args` after it.
pub fn shell_words(code: &OsStr, args: &[OsString]) -> Vec<OsString> {
    let mut code = code.to_owned();
    if !args.is_empty() {
        code.push(" \"$@\"");
    }
    let mut words = vec![SHELL_PROGRAM.into(), "-c".into(), code, "sh".into()];
    words.extend_from_slice(args);
    words
}

/// The command for what [`shell_words`] has given.
pub fn shell_command(words: &[OsString]) -> Command {
    program_command(words)
}

/// The command for a program and its arguments.
pub fn program_command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// The words that start the file at `path`, which the user calls `name` and which begins with
/// `start`. The error says what is wrong with it.
pub fn launch_words(name: &OsStr, path: &Path, start: &[u8]) -> Result<Vec<OsString>, String> {
    let first_line = start
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    match start.starts_with(b"#!") {
        true if first_line.ends_with(b"\r") => Err(
            "has Windows line endings, which break its #! line; convert it with dos2unix".into(),
        ),
        // Only a shell will run a script that has no `#!` line.
        false if !start.is_empty() && !start.contains(&0) => {
            Ok(vec![SHELL_PROGRAM.into(), path.into()])
        }
        _ => Ok(vec![name.into()]),
    }
}

/// The debugger that finds the place of a crash on macOS, which lets no other program trace.
pub fn lldb() -> Option<&'static Path> {
    // Without the developer tools, /usr/bin/lldb opens a dialog that offers to install them.
    static IS_INSTALLED: LazyLock<bool> = LazyLock::new(|| {
        let mut query = Command::new("/usr/bin/xcode-select");
        query.arg("-p").stdout(Stdio::null()).stderr(Stdio::null());
        query.status().is_ok_and(|status| status.success())
    });
    (cfg!(target_os = "macos") && *IS_INSTALLED).then_some(Path::new("/usr/bin/lldb"))
}

/// Where to look for Vulkan if it is not where the system looks by itself, as it seldom is on macOS.
/// MoltenVK comes last, since it serves without a loader but brings no layers.
pub fn other_vulkan_libraries() -> Vec<PathBuf> {
    if !cfg!(target_os = "macos") {
        return Vec::new();
    }
    let sdk = std::env::var_os("VULKAN_SDK").map(|sdk| Path::new(&sdk).join("lib"));
    let mut folders = Vec::from_iter(sdk);
    folders
        .extend(["", "/usr/local/lib", "/opt/homebrew/lib", "/opt/local/lib"].map(PathBuf::from));
    let mut libraries = Vec::new();
    for name in ["libvulkan.1.dylib", "libMoltenVK.dylib"] {
        libraries.extend(folders.iter().map(|folder| folder.join(name)));
    }
    libraries
}
