//! What makes a run of the command interesting.

use std::fmt;

use super::Run;
use crate::case::Subject;
use crate::ir::{Module, grammar};
use crate::plan::{Condition, Goal};
use crate::tools::Ending;

impl Condition {
    /// The first of `opcodes` that the subject lacks, by name.
    pub fn missing_opcode(&self, subject: &Subject) -> Option<String> {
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

    /// Why the run is not interesting, if it shows a reason other than its signature.
    pub fn objection(&self, run: &Run) -> Option<String> {
        let end = &run.ending;
        let is_any_failure = self.goal == Goal::Failure || self.sorts;
        match (self.goal, end) {
            (_, Ending::TimedOut(_) | Ending::OutOfMemory(_))
                if is_any_failure && self.status.is_none() => {}
            (Goal::Acceptance, _) if !end.is_success() => {
                return Some(format!("the test {end}, and 0 means interesting"));
            }
            // Most systems reset a GPU that does not finish.
            (
                Goal::WrongResult,
                Ending::Wrong(_) | Ending::ShaderAtFault(_) | Ending::DeviceLost,
            )
            | (Goal::Hang, Ending::TimedOut(_)) => {}
            (Goal::WrongResult, _) if end.is_success() => {
                return Some("the result is right".into());
            }
            (Goal::WrongResult, Ending::Undefined(_) | Ending::NothingCompared) => {
                return end.why_not_judged();
            }
            (_, Ending::TimedOut(_) | Ending::Cancelled) => {
                return Some(format!("the command {end}; if that is the bug, use --hang"));
            }
            // A night that looks for wrong results must not pass over a crash.
            (Goal::WrongResult, _) if self.sorts => {}
            (_, Ending::OutOfMemory(_)) | (Goal::WrongResult, _) => {
                return Some(end.tools_fault().unwrap_or(format!("the command {end}")));
            }
            (Goal::Hang, _) => return Some(format!("the command did not hang: it {end}")),
            _ => {
                if let Some(wanted) = self
                    .status
                    .filter(|&wanted| end.status() != Some(wanted.into()))
                {
                    return Some(format!("the command {end}, and --status asks for {wanted}"));
                }
            }
        }
        let output = run.output();
        let missing = self
            .patterns
            .iter()
            .find(|pattern| !pattern.is_match(&output))?;
        Some(format!(
            "the command {end}, and nothing in its output matches `{}`",
            missing.as_str()
        ))
    }
}

/// All but the signature, in words.
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self
            .status
            .or((self.goal == Goal::Acceptance).then_some(0))
            .map(|status| format!("exits with {status}"));
        let matches = self
            .patterns
            .iter()
            .map(|pattern| format!("prints a match for `{}`", pattern.as_str()));
        let parts: Vec<String> = (self.goal == Goal::Hang)
            .then(|| "hangs".into())
            .into_iter()
            .chain(status)
            .chain(matches)
            .collect();
        write!(f, "the command {}", parts.join(" and "))
    }
}
