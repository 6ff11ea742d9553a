//! What makes a run of the command interesting.

use std::fmt;

use regex::Regex;

use super::{End, Run, Signer, Subject, TestCommand};
use crate::ir::{Module, grammar};
use crate::sys;

/// All that is given must hold. With nothing given, the command must exit with 0.
#[derive(Default)]
pub struct Condition {
    /// The run fails, with the signature that the input's run has.
    pub crash: Option<Signer>,
    pub patterns: Vec<Regex>,
    /// As a shell shows it: 128 + N for signal N.
    pub status: Option<u8>,
    /// The run lasts until its timeout.
    pub hang: bool,
    /// With `crash`, in a triage: `patterns` and `status` alone say which runs are failures, even
    /// among those that exit with 0. The signer only names them.
    pub is_stated: bool,
    /// Each must be in some module. That is checked before any run.
    pub opcodes: Vec<u16>,
    /// Another version of the program, which must succeed with the same arguments.
    pub good: Option<TestCommand>,
    /// What an exit with 0 means, where the command and its status are not the user's own.
    pub success_means: Option<&'static str>,
}

impl Condition {
    /// Whether the command is an interestingness script.
    pub fn is_script(&self) -> bool {
        self.crash.is_none() && self.patterns.is_empty() && self.status.is_none() && !self.hang
    }

    fn limits_are_failures(&self) -> bool {
        self.crash.is_some() && self.status.is_none()
    }

    /// The patterns to look for in the output, if it is needed at all.
    pub fn wanted(&self) -> Option<Vec<&Regex>> {
        let mut wanted = Vec::from_iter(&self.patterns);
        wanted.extend(self.crash.iter().flat_map(Signer::patterns));
        (!wanted.is_empty()).then_some(wanted)
    }

    /// The first of `opcodes` that the subject lacks, by name. An archive is not looked into.
    pub fn missing_opcode(&self, subject: &Subject) -> Option<String> {
        if subject.archive.is_some() {
            return None;
        }
        let mut missing = self.opcodes.clone();
        for bytes in &subject.modules {
            if !missing.is_empty()
                && let Ok(module) = Module::from_bytes(bytes)
            {
                missing.retain(|&opcode| !module.has_opcode(opcode));
            }
        }
        missing.first().copied().map(grammar::opcode_name)
    }

    /// The options that ask for `opcodes` and `good`.
    pub fn further_options(&self) -> Vec<String> {
        let opcodes = self
            .opcodes
            .iter()
            .map(|opcode| format!("--keep-op={opcode}"));
        let good = self
            .good
            .iter()
            .map(|good| format!("--good={}", good.name()));
        opcodes.chain(good).collect()
    }

    /// Why the run is not interesting, if it shows a reason other than its signature.
    pub fn objection(&self, run: &Run) -> Option<String> {
        let end = run.end;
        match end {
            _ if self.is_script() && !end.is_success() => {
                return Some(format!("the test {end}, and 0 means interesting"));
            }
            _ if end.is_success() && self.success_means.is_some() => {
                return self.success_means.map(String::from);
            }
            End::TimedOut(_) if self.hang => {}
            End::TimedOut(_) | End::OutOfMemory(_) if self.limits_are_failures() => {}
            End::OutOfMemory(_) => return Some(format!("the command {end}")),
            End::Exited(_) if self.hang => {
                return Some(format!("the command did not hang: it {end}"));
            }
            End::Exited(status) => {
                let shown = status
                    .code()
                    .or_else(|| Some(128 + sys::ending_signal(status)?));
                if let Some(wanted) = self.status.filter(|&wanted| shown != Some(wanted.into())) {
                    return Some(format!("the command {end}, and --status asks for {wanted}"));
                }
            }
            _ => return Some(format!("the command {end}; if that is the bug, use --hang")),
        }
        let output = run.output();
        let missing = self
            .patterns
            .iter()
            .find(|pattern| !pattern.is_match(&output))?;
        Some(format!(
            "the command {end}, and nothing in its output matches `{missing}`"
        ))
    }
}

/// All but the signature, in words.
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self
            .status
            .or(self.is_script().then_some(0))
            .map(|status| format!("exits with {status}"));
        let matches = self
            .patterns
            .iter()
            .map(|pattern| format!("prints a match for `{pattern}`"));
        let parts: Vec<String> = self
            .hang
            .then(|| "hangs".into())
            .into_iter()
            .chain(status)
            .chain(matches)
            .collect();
        write!(f, "the command {}", parts.join(" and "))
    }
}
