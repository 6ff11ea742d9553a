//! The figures of a reduction, for people and as JSON.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::log::{Log, percent};
use crate::case::Case;
use crate::job::Conclusion;
use crate::oracle::{Counts, Signature, Tester};
use crate::reduce::{Failure, PassStats, Stop};
use crate::report::Origin;
use crate::tools::Validity;

/// Raised when a field changes its meaning or goes. New fields leave it as it is.
const SCHEMA_VERSION: u32 = 1;

/// The log names so many functions, and so many lines. The JSON and the report have all.
const SHOWN_PLACES: usize = 8;

#[derive(Serialize)]
pub struct Summary {
    schema_version: u32,
    status: &'static str,
    input_bytes: usize,
    output_bytes: usize,
    command: Vec<String>,
    #[serde(flatten)]
    counts: Counts,
    /// Those of the runs that came after the search.
    report_runs: usize,
    /// Those of them that went into a workaround, and its edits if one was found.
    workaround_runs: usize,
    workaround_edits: Option<usize>,
    seconds: f64,
    jobs: usize,
    target_env: Option<String>,
    signature: Option<Signature>,
    flaky: bool,
    other_failures: Vec<OtherFailure>,
    pub strings: Option<Vec<String>>,
    /// For each module.
    origins: Vec<Option<Origin>>,
    needs_undefined: Vec<&'static str>,
    passes: Vec<PassStats>,
}

/// The smallest candidate that failed with some other signature.
#[derive(Serialize)]
struct OtherFailure {
    signature: Signature,
    bytes: usize,
    path: String,
    command: Vec<String>,
}

impl Summary {
    pub fn new<'a>(
        tester: &Tester,
        conclusion: &Conclusion,
        [input_bytes, output_bytes]: [usize; 2],
        other_failures: impl Iterator<Item = (&'a Signature, &'a Case, &'a PathBuf)>,
        time: Duration,
    ) -> Self {
        let (runner, searched) = (tester.runner, &conclusion.searched);
        let command_for = |case: &Case| runner.command_for(&case.subject()).words_as_text();
        let origin = |index| {
            let original = conclusion.traceable_original(index, &runner.plan)?;
            Some(Origin::of(original, &searched.best.modules[index]))
        };
        let undefined = conclusion.readable.iter().flat_map(|(_, all)| all);
        let needed = undefined.flatten().filter(|it| it.is_needed);
        let other_failures = other_failures.map(|(signature, case, path)| OtherFailure {
            signature: signature.clone(),
            bytes: case.size(),
            path: path.display().to_string(),
            command: command_for(case),
        });
        let validator = conclusion.validity.first().and_then(Validity::validator);
        Self {
            schema_version: SCHEMA_VERSION,
            status: match searched.ending {
                Ok(Stop::Finished) => "finished",
                Ok(Stop::StepLimit) => "step-limit",
                Ok(Stop::TimeLimit) => "time-limit",
                Ok(Stop::Interrupted) => "interrupted",
                Err(Failure::TestBroken(_) | Failure::NeedsNoShader) => "test-broken",
                Err(_) => "error",
            },
            input_bytes,
            output_bytes,
            command: command_for(&searched.best),
            counts: runner.counts(),
            report_runs: conclusion.later_runs,
            workaround_runs: conclusion.workaround.as_ref().map_or(0, |it| it.runs),
            workaround_edits: conclusion
                .workaround
                .as_ref()
                .and_then(|it| it.edit_count()),
            seconds: time.as_secs_f64(),
            jobs: searched.jobs,
            target_env: validator.map(|validator| validator.environment().into()),
            signature: tester.signature().cloned(),
            flaky: searched.is_flaky,
            other_failures: other_failures.collect(),
            strings: None,
            origins: (0..searched.best.modules.len()).map(origin).collect(),
            needs_undefined: needed.map(|it| it.what).collect(),
            passes: searched.passes.clone(),
        }
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("the summary has only plain fields") + "\n"
    }

    pub fn print(&self, log: &Log, has_reduced_command: bool) {
        log.detail(&self.table());
        for origin in self.origins.iter().flatten() {
            print_origin(log, origin);
        }
        for what in &self.needs_undefined {
            log.note(&format!("the failure needs {what}"));
        }
        if !self.other_failures.is_empty() {
            let mut list = String::from("other failures on the way:");
            for other in &self.other_failures {
                list += &format!(
                    "\n    {}\n        {} bytes, in {}",
                    other.signature, other.bytes, other.path
                );
                if has_reduced_command {
                    list += &format!(", with {}", shell_line(&other.command));
                }
            }
            log.note(&list);
        }
        if self.counts.resets > 0 {
            log.note(&format!("resets of the device: {}", self.counts.resets));
        }
        log.note(&self.headline());
        if has_reduced_command {
            log.note(&format!(
                "the smallest command: {}",
                shell_line(&self.command)
            ));
        }
    }

    fn headline(&self) -> String {
        let Counts {
            runs,
            timeouts,
            out_of_memory,
            ..
        } = self.counts;
        let seconds = self.seconds;
        let cut_off = match (timeouts, out_of_memory) {
            (0, 0) => String::new(),
            (_, 0) => format!(", of which {timeouts} timed out,"),
            (0, _) => format!(", of which {out_of_memory} ran out of memory,"),
            _ => format!(", of which {timeouts} timed out and {out_of_memory} ran out of memory,"),
        };
        let share = percent(self.output_bytes, self.input_bytes);
        format!(
            "reduced {} to {} bytes ({share}) in {runs} test runs{cut_off} and {seconds:.1} s",
            self.input_bytes, self.output_bytes
        )
    }

    fn table(&self) -> String {
        let mut table = format!(
            "{:26}{:>8}{:>8}{:>9}{:>15}",
            "pass", "tried", "kept", "invalid", "bytes removed"
        );
        for pass in self.passes.iter().filter(|pass| pass.tried > 0) {
            table += &format!(
                "\n{:26}{:>8}{:>8}{:>9}{:>15}",
                pass.name, pass.tried, pass.kept, pass.invalid, pass.bytes_removed
            );
        }
        table
    }
}

fn print_origin(log: &Log, origin: &Origin) {
    let shown = |mut items: Vec<String>, separator: &str| {
        if items.len() > SHOWN_PLACES {
            let more = items.split_off(SHOWN_PLACES).len();
            items.push(format!("and {more} more"));
        }
        items.join(separator)
    };
    if !origin.functions.is_empty() {
        log.note(&format!(
            "the code that is left is from {}",
            shown(origin.functions.clone(), ", ")
        ));
    }
    if !origin.lines.is_empty() {
        let lines = origin.lines.iter().map(ToString::to_string).collect();
        log.note(&format!(
            "the source lines that are left:\n    {}",
            shown(lines, "\n    ")
        ));
    }
    if origin.has_new_undefined {
        log.note(
            "the result has come to use an undefined value (OpUndef) that the input did not have, so \
             the cause may be code that is gone; --keep-defined prevents that",
        );
    }
}

/// The words as a person would type them.
fn shell_line(words: &[String]) -> String {
    let quote = |word: &String| {
        // A shell leaves `{}`, `{2}` and `--level=2` alone.
        let is_plain =
            |character: char| character.is_ascii_alphanumeric() || "{}=-_./".contains(character);
        if !word.is_empty() && word.chars().all(is_plain) && !word.contains("..") {
            return word.clone();
        }
        shlex::try_quote(word).map_or_else(|_| word.clone(), String::from)
    };
    Vec::from_iter(words.iter().map(quote)).join(" ")
}
