//! Names a failure, so that one bug has one name in any module, and two bugs have two.

mod normalize;
mod rules;
mod stack;

use std::io;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Cancel, End, Reading, Run, RunOptions, Script, Subject};
use crate::ir::Set;
use crate::sys;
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

    /// The signature of a run on `subject`; `None` if it succeeded or did not end by itself.
    pub fn sign(
        &self,
        script: &Script,
        subject: &Subject,
        run: &Run,
        cancel: &Cancel,
    ) -> io::Result<Option<Signature>> {
        let End::Exited(status) = run.end else {
            return Ok(None);
        };
        let output = run.output_naming(|_| "_".into());
        let signal = sys::crash_signal(status).map(sys::signal_name);
        let normalized = |message: &str| {
            let names = subject
                .modules
                .iter()
                .flat_map(|module| normalize::names_in(module));
            normalize::message(message, &Set::from_iter(names))
        };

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
                let options = RunOptions {
                    timeout: Some(4 * run.time + std::time::Duration::from_secs(60)),
                    reading: Some(Reading::PLAIN),
                    alone: false,
                    wrapper: Some(&|command| debugger.around(command)),
                };
                let traced = script.run(subject, options, cancel)?;
                match stack::debugger_top(traced.stdout()).join(" < ") {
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
