//! Stack traces: a sanitizer's, and gdb's for a crash that prints nothing.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use tempfile::NamedTempFile;

use super::normalize;

/// How many frames tell two bare signals apart.
const FRAMES: usize = 3;

/// Frames that report a crash, or that many crashes share.
static RUNTIME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?:__|std::|_int_|lib(?:c|stdc\+\+|[am]san|ubsan)[.-]|(?:raise|abort|malloc\w*|free|new|delete|mem\w+|str\w{3,4})$)";
    Regex::new(pattern).unwrap()
});

/// The function, or the module and offset, at the top of a sanitizer's first trace.
pub(super) fn sanitizer_top(trace: &str) -> String {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\s*#\d+ 0x\w+ +(?:in (?<function>.+?) [(/.]\S*|\((?<module>\S+)\))")
            .unwrap()
    });
    let mut names = FRAME
        .captures_iter(trace)
        .map(|frame| match frame.name("function") {
            Some(function) => normalize::function(function.as_str()),
            None => normalize::file(&frame["module"]).into(),
        });
    names
        .find(|name| !RUNTIME.is_match(name))
        .unwrap_or_else(|| "an unknown function".into())
}

/// Follows every process that the command starts, and prints the stack of the first to crash.
const SCRIPT: &str = "\
set detach-on-fork off
set schedule-multiple on
set print frame-info location-and-address
set print frame-arguments none
handle all nostop noprint pass
handle SIGSEGV SIGBUS SIGABRT SIGFPE SIGILL stop
run
while $_thread == 0
  inferior 1
  continue
end
backtrace 16
info proc mappings
";

pub struct Debugger {
    gdb: PathBuf,
    script: NamedTempFile,
}

impl Debugger {
    /// `None` if gdb is not installed.
    pub fn find() -> io::Result<Option<Self>> {
        let Ok(gdb) = which::which("gdb") else {
            return Ok(None);
        };
        let script = tempfile::Builder::new()
            .prefix("spvmin-")
            .suffix(".gdb")
            .tempfile()?;
        std::fs::write(&script, SCRIPT)?;
        Ok(Some(Self { gdb, script }))
    }

    /// The shell is what gdb starts, so that the command can be a script.
    pub(super) fn around(&self, inner: &Command) -> Command {
        let mut command = Command::new(&self.gdb);
        command
            .args(["-batch", "-nx", "-x"])
            .arg(self.script.path())
            .env("DEBUGINFOD_URLS", "")
            .env("SHELL", "/bin/sh");
        command.args([
            "--args",
            "/bin/sh",
            "-c",
            r#"exec "$@" >/dev/null 2>&1"#,
            "sh",
        ]);
        command.arg(inner.get_program()).args(inner.get_args());
        command
    }
}

/// The top frames in gdb's output. One with no symbol is named by its module and offset.
pub(super) fn debugger_top(output: &str) -> Vec<String> {
    static FRAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^#\d+ +0x(\w+) in (.+?) \(").unwrap());
    static MAPPING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^ *0x(\w+) +0x(\w+) +0x\w+ +0x(\w+) [^/\n]*(/.*?) *$").unwrap()
    });
    let hex = |digits: &str| u64::from_str_radix(digits, 16).unwrap_or(0);
    let mappings: Vec<[&str; 4]> = MAPPING
        .captures_iter(output)
        .map(|mapping| mapping.extract().1)
        .collect();
    let names = FRAME.captures_iter(output).filter_map(|frame| {
        let (address, function) = (hex(&frame[1]), &frame[2]);
        let place = mappings
            .iter()
            .find(|[start, end, ..]| (hex(start)..hex(end)).contains(&address))
            .map(|[start, _, offset, path]| {
                format!(
                    "{}+{:#x}",
                    normalize::file(path),
                    address - hex(start) + hex(offset)
                )
            });
        match place {
            Some(place) if RUNTIME.is_match(&place) => None,
            _ if function == "??" => place,
            _ => Some(normalize::function(function)),
        }
    });
    let mut names: Vec<String> = names.filter(|name| !RUNTIME.is_match(name)).collect();
    names.dedup();
    names.truncate(FRAMES);
    names
}
