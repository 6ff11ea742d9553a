//! What a task says of a comparison, and how it ends.

use anyhow::Result;

use super::console::{print, print_error};
use crate::divergence::{Actual, Suspect, Trial, find_culprit};
use crate::interpret::{Mismatch, Run};
use crate::tools::{Ending, Wrong, WrongKind, WrongNumber};

/// `suspect` has given `actual`. It is run again if that is wrong, to find the culprit.
pub(super) fn judge(trial: Trial, actual: &Actual, suspect: Option<Suspect>) -> Ending {
    let mut kind = WrongKind::Value;
    let mut mismatches = actual.wrong_numbers(trial.expected);
    let mut details = first_of_each_output(&mismatches);
    if let (true, Actual::Interpreted(run)) = (mismatches.is_empty(), actual) {
        kind = WrongKind::Undefined;
        mismatches = actual.lost_numbers(trial.expected);
        details = run
            .undefined
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
    }
    if details.is_empty() {
        return conclude_without_fault(trial.expected, actual);
    }
    let first = mismatches.first().map(|first| WrongNumber {
        output: first.output.clone(),
        offset: first.offset,
    });
    let culprit = suspect.and_then(|suspect| find_culprit(trial, &mismatches, suspect));
    if let Some(culprit) = &culprit {
        details += &format!("\n{}", culprit.account);
    }
    report_wrong(
        Wrong {
            kind,
            first,
            culprit,
        },
        &details,
    )
}

fn first_of_each_output(mismatches: &[Mismatch]) -> String {
    let line = |wrong: &[Mismatch]| match wrong.len() - 1 {
        0 => wrong[0].to_string(),
        more => format!("{} (and {more} more)", wrong[0]),
    };
    Vec::from_iter(mismatches.chunk_by(|a, b| a.output == b.output).map(line)).join("\n")
}

/// Only a run that is defined, and has some number to compare, can pass.
fn conclude_without_fault(expected: &Run, actual: &Actual) -> Ending {
    if let Some(undefined) = &expected.undefined {
        let how = format!("the run is undefined: {undefined}");
        print_error(&format!("error: {how}"));
        return Ending::Undefined(how);
    }
    let known = expected.known();
    let compared = match actual {
        Actual::Interpreted(run) => expected.known_to_both(run),
        Actual::Executed(_) => known,
    };
    if compared < known {
        print_error(&format!(
            "warning: the other module leaves {} of the {known} known numbers unspecified, so it may be wrong in those",
            known - compared
        ));
    }
    match compared {
        0 => {
            let why = Ending::NothingCompared.why_not_judged().unwrap_or_default();
            print_error(&format!("error: {why}"));
            Ending::NothingCompared
        }
        compared => Ending::Right(compared),
    }
}

pub(super) fn report_wrong(wrong: Wrong, details: &str) -> Ending {
    print_error(&format!("{}\n{details}", wrong.headline()));
    Ending::Wrong(wrong)
}

/// Says how much of each output can be compared.
pub(super) fn summarize(run: &Run) -> Result<()> {
    for output in &run.outputs {
        let (name, (known, unspecified)) = (&output.name, output.counts());
        print(&if output.is_unspecified {
            format!("{name}: all of it is unspecified")
        } else {
            format!("{name}: {known} known, {unspecified} unspecified")
        })?;
    }
    if !run.is_complete {
        print("not followed to the end: a branch or an address hangs on an unspecified value")?;
    }
    Ok(())
}
