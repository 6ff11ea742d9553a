//! The place of a crash on macOS, where only a signed debugger may watch a program.
//!
//! The command first runs as usual, which gives its status and its output. Only if it crashes is it
//! run again, under lldb, for the stack. That takes a second or so.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::process::{self, Ran, Reading, RunLimits};
use super::{Cancel, Ending};
use crate::sys::{Crash, Frame};

/// A stack that has so many frames is taken for an endless recursion.
const MAX_FRAMES: usize = 1000;

/// For lldb to start, and to read a large program's symbols.
const EXTRA_TIME: Duration = Duration::from_secs(30);

/// A line for each frame. What is in braces is left out if it is unknown.
const FRAME_FORMAT: &str = concat!(
    r#"settings set frame-format "FRAME\t${frame.index}\t${frame.pc}\t"#,
    r#"{${module.file.basename}}\t{${function.name-without-args}}\n""#,
);

/// Does what [`process::execute_traced`] does, for a command that is a compiled program.
pub fn execute_traced(
    lldb: &Path,
    command: Command,
    reading: Reading,
    limits: RunLimits,
    cancel: &Cancel,
) -> io::Result<Ran> {
    let debugged = under_lldb(lldb, &command);
    let mut ran = process::execute(command, Some(reading), limits, cancel)?;
    ran.was_traced = true;
    if let Ending::Crashed { signal, .. } = ran.ending {
        // lldb waits for ever if it asks for a password and nobody answers.
        let limits = RunLimits::of_time(limits.time.unwrap_or(EXTRA_TIME) + EXTRA_TIME);
        let [output, _] = process::execute(debugged, Some(Reading::PLAIN), limits, cancel)?.streams;
        let frames = frames_in(&output);
        ran.crash = Some(Crash {
            signal,
            is_stack_overflow: output.contains(&format!("FRAME\t{}\t", MAX_FRAMES - 1)),
            frames,
        });
    }
    Ok(ran)
}

fn under_lldb(lldb: &Path, command: &Command) -> Command {
    let launch = "process launch -i /dev/null -o /dev/null -e /dev/null";
    let backtrace = format!("thread backtrace -c {MAX_FRAMES}");
    let mut debugged = Command::new(lldb);
    debugged
        .args(["--batch", "--no-lldbinit", "--no-use-colors"])
        .args(["-o", FRAME_FORMAT, "-o", launch])
        .args(["-k", &backtrace, "-k", "process kill", "-k", "quit", "--"])
        .arg(which::which(command.get_program()).unwrap_or(command.get_program().into()))
        .args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => debugged.env(name, value),
            None => debugged.env_remove(name),
        };
    }
    debugged
}

fn frames_in(output: &str) -> Vec<Frame> {
    let mut frames = Vec::new();
    for line in output.lines() {
        let Some((_, fields)) = line.split_once("FRAME\t") else {
            continue;
        };
        let [index, address, module, function] = Vec::from_iter(fields.split('\t'))[..] else {
            continue;
        };
        // The innermost frame is also printed when the program stops.
        if index == "0" {
            frames.clear();
        }
        let is_named = !function.is_empty() && !function.starts_with("___lldb_unnamed");
        frames.push(Frame {
            module: (!module.is_empty()).then(|| module.into()),
            function: is_named.then(|| function.into()),
            // lldb turns address randomization off, so this is the same in every run.
            offset: u64::from_str_radix(address.trim_start_matches("0x"), 16).unwrap_or(0),
        });
    }
    frames
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    const PROGRAM: &str = r#"
        #include <string.h>
        int lower(int *volatile place) { return *place; }
        int descend(int depth) { return descend(depth + 1) + 1; }
        int main(int count, char **words) {
            if (!strcmp(words[1], "a $fault *")) return lower(0);
            return !strcmp(words[1], "deep") ? descend(0) : 7;
        }"#;

    #[test]
    fn a_real_lldb_gives_the_stack() {
        let lldb = which::which("lldb").expect("lldb is missing; tests/run.sh installs it");
        let folder = tempfile::tempdir().unwrap();
        let [source, tool] = ["tool.c", "tool"].map(|name| folder.path().join(name));
        std::fs::write(&source, PROGRAM).unwrap();
        let built = Command::new("cc").arg(source).arg("-o").arg(&tool).status();
        assert!(built.unwrap().success());
        let crash_on = |argument| {
            let mut command = Command::new(&tool);
            command.arg(argument);
            let (limits, cancel) = (RunLimits::default(), Cancel::default());
            let ran = execute_traced(&lldb, command, Reading::PLAIN, limits, &cancel);
            ran.unwrap().crash
        };

        let fault = crash_on("a $fault *").unwrap();
        assert_eq!(fault.frames[0].module.as_deref(), Some("tool"));
        assert_eq!(fault.frames[0].function.as_deref(), Some("lower"));
        assert_eq!(fault.frames[1].function.as_deref(), Some("main"));
        assert!(!fault.is_stack_overflow);
        assert!(crash_on("deep").unwrap().is_stack_overflow);
        assert!(crash_on("exit").is_none());
    }
}
