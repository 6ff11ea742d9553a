//! The figures of a reduction, for people and as JSON.

use serde::Serialize;

use super::keeper::OtherFailure;
use super::log::percent;
use crate::{Outcome, Stop};

/// Raised when a field changes its meaning or goes. New fields leave it as it is.
const SCHEMA_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Summary<'a> {
    schema_version: u32,
    status: &'static str,
    input_bytes: usize,
    output_bytes: usize,
    #[serde(flatten)]
    work: Work<'a>,
    passes: Vec<Pass>,
}

/// What the outcome does not tell.
#[derive(Serialize)]
pub struct Work<'a> {
    pub runs: usize,
    pub timeouts: usize,
    pub seconds: f64,
    pub jobs: usize,
    pub target_env: Option<&'a str>,
    pub signature: Option<&'a str>,
    pub flaky: bool,
    pub other_failures: Vec<OtherFailure>,
    pub strings: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Pass {
    name: &'static str,
    tried: usize,
    kept: usize,
    invalid: usize,
    bytes_removed: usize,
}

impl<'a> Summary<'a> {
    pub fn new(input_bytes: usize, outcome: &Outcome, work: Work<'a>) -> Self {
        let status = match outcome.stop {
            Stop::Finished => "finished",
            Stop::StepLimit => "step-limit",
            Stop::TimeLimit => "time-limit",
            Stop::Interrupted => "interrupted",
        };
        let passes = outcome.passes.iter().map(|pass| Pass {
            name: pass.name,
            tried: pass.tried,
            kept: pass.kept,
            invalid: pass.invalid,
            bytes_removed: pass.bytes_removed,
        });
        Self {
            schema_version: SCHEMA_VERSION,
            status,
            input_bytes,
            output_bytes: outcome.module.size(),
            work,
            passes: passes.collect(),
        }
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("the summary has only plain fields") + "\n"
    }

    pub fn headline(&self) -> String {
        let Work {
            runs,
            timeouts,
            seconds,
            ..
        } = self.work;
        let share = percent(self.output_bytes, self.input_bytes);
        let timeouts = if timeouts > 0 {
            format!(", of which {timeouts} timed out,")
        } else {
            String::new()
        };
        format!(
            "reduced {} to {} bytes ({share}) in {runs} test runs{timeouts} and {seconds:.1} s",
            self.input_bytes, self.output_bytes
        )
    }

    pub fn other_failures(&self) -> Option<String> {
        let lines = self.work.other_failures.iter().map(
            |OtherFailure {
                 signature,
                 bytes,
                 path,
             }| { format!("\n    {signature}\n        {bytes} bytes, in {path}") },
        );
        Some(String::from_iter(lines))
            .filter(|list| !list.is_empty())
            .map(|list| format!("other failures on the way:{list}"))
    }

    pub fn table(&self) -> String {
        let header = format!(
            "{:26}{:>8}{:>8}{:>9}{:>15}",
            "pass", "tried", "kept", "invalid", "bytes removed"
        );
        let rows = self
            .passes
            .iter()
            .filter(|pass| pass.tried > 0)
            .map(|pass| {
                format!(
                    "\n{:26}{:>8}{:>8}{:>9}{:>15}",
                    pass.name, pass.tried, pass.kept, pass.invalid, pass.bytes_removed
                )
            });
        [header].into_iter().chain(rows).collect()
    }
}
