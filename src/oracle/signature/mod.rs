//! Names a failure, so that one bug has one name in any module, and two bugs have two.

mod normalize;
mod rules;
mod stack;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Cancel, End, Run, Script};
use rules::{COMPLAINT, RULES, Severity};
pub use stack::Debugger;

/// One line of text.
pub type Signature = String;

#[derive(Default)]
pub struct Signer {
    /// Tells bare signals apart.
    pub debugger: Option<Debugger>,
}

impl Signer {
    /// The patterns whose matches a run's output must keep.
    pub fn patterns() -> impl Iterator<Item = &'static Regex> {
        RULES.iter().map(|rule| &rule.pattern).chain([&*COMPLAINT])
    }

    /// The signature of a run on `module`; `None` if it succeeded or did not end by itself.
    pub fn sign(
        &self,
        script: &Script,
        module: &[u8],
        run: &Run,
        cancel: &Cancel,
    ) -> io::Result<Option<Signature>> {
        let End::Exited(status) = run.end else {
            return Ok(None);
        };
        let (output, signal) = (run.output_naming("_"), fatal_signal(status));
        let normalized = |message: &str| normalize::message(message, &normalize::names_in(module));

        let mut rules = RULES
            .iter()
            .filter(|rule| !status.success() || rule.severity == Severity::Always);
        if let Some((rule, found)) =
            rules.find_map(|rule| Some((rule, rule.pattern.captures(&output)?)))
        {
            let signature = fill(rule.template, &found, normalized);
            return Ok(Some(
                match signal.filter(|_| rule.severity == Severity::Error) {
                    Some(signal) => format!("{signal} after {signature}"),
                    None => signature,
                },
            ));
        }
        Ok(match (signal, &self.debugger) {
            _ if status.success() => None,
            (Some(signal), Some(debugger)) => {
                let traced =
                    script.run_under(module, |command| debugger.around(command), cancel)?;
                match stack::debugger_top(&traced.stdout).join(" < ") {
                    frames if frames.is_empty() => Some(signal),
                    frames => Some(format!("{signal} in {frames}")),
                }
            }
            (Some(signal), None) => Some(signal),
            (None, _) => {
                let is_error = |line: &&str| {
                    COMPLAINT.is_match(line) && !line.to_lowercase().contains("warning:")
                };
                let line = output
                    .lines()
                    .find(is_error)
                    .map(|line| format!(": {}", normalized(line)));
                Some(format!(
                    "exit status {}{}",
                    status.code().unwrap_or_default(),
                    line.unwrap_or_default()
                ))
            }
        })
    }
}

/// The signal that killed the command, or the child of a shell that passed its status on.
fn fatal_signal(status: ExitStatus) -> Option<String> {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP};
    let passed_on = status.code().map(|code| code - 128);
    let crashes = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP];
    let signal = status
        .signal()
        .or(passed_on.filter(|signal| crashes.contains(signal)))?;
    Some(
        signal_hook::low_level::signal_name(signal)
            .map_or_else(|| format!("signal {signal}"), String::from),
    )
}

fn fill(template: &str, found: &Captures, normalized: impl Fn(&str) -> String) -> Signature {
    static GROUP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(\w+)\}").unwrap());
    let filled = GROUP.replace_all(template, |group: &Captures| {
        let text = found.name(&group[1]).map_or("", |text| text.as_str());
        match &group[1] {
            "message" => normalized(text),
            "function" => normalize::function(text),
            "file" => normalize::file(text).into(),
            "stack" => stack::sanitizer_top(text),
            _ => text.chars().take(400).collect(),
        }
    });
    filled.trim_end_matches([':', ' ']).into()
}
