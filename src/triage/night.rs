//! Tells a night that is broken from one that finds bugs.
//!
//! A missing library or device makes the tool fail on everything. Taken at its word, that would be
//! one new bug, and the end of all known ones. So it is triage's own failure, and the baseline goes
//! on to the next night as it is.
//!
//! A missing program can also make the tool pass everything, as in `cc {} 2>&1 | grep -q bug`.
//! Two things give that away: a traced run, in which a process fails to start it, and a baseline
//! that had it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};

use super::baseline::Known;
use super::classification::Classification;
use super::entry::{Contents, Entry};
use super::state::{self, Record, State};
use super::summary::{self, History};
use super::verdict::{self, empty_shader};
use super::{InputStatus, Shard, Status, Summary, Triage, pages, reports};
use crate::oracle::Tester;
use crate::plan::{Goal, Sources};
use crate::tools::{Cancel, digest};

/// After the inputs have been sorted. A tool that fails on the empty shader may just want another
/// kind of module, so it is broken only if it treats all the others in the same way.
pub fn check(state: &State, entries: &[Entry], cancel: &Cancel) -> Result<()> {
    let is_unreadable = |entry: &Entry| matches!(entry.contents, Contents::Unreadable(_));
    if let [first, ..] = entries
        && let Contents::Unreadable(cause) = &first.contents
        && entries.iter().all(is_unreadable)
    {
        bail!("no input can be read. {}: {cause}", first.name);
    }
    let empty = empty_shader();
    let Some(on_empty) = verdict::judge(state, &empty, 1, cancel)? else {
        return Ok(());
    };
    warn_of_interestingness_test(state.triage, &on_empty);

    let mut others = state.known().classifications.clone();
    others.remove(&empty.digest());
    let Some(example) = others.values().next() else {
        return Ok(());
    };
    let is_alike = |other: &Classification| other.fails_like(example) && !other.is_unjudged;
    if !others.values().all(is_alike) {
        return Ok(());
    }
    let trouble = example.trouble().unwrap_or_default();
    let cause = if example.outcome == InputStatus::NotTried {
        "the tool cannot start, or tries no input"
    } else if !on_empty.fails_like(example) {
        return Ok(());
    } else if state.triage.is_script() {
        "the test accepts every input, and even an empty shader"
    } else {
        "the tool fails on every input in one way, and even on an empty shader"
    };
    state.record(Record::Void)?;
    bail!("{cause}: {trouble}")
}

/// After the inputs have been sorted, if the night is to say that a bug is fixed or that none was found.
pub fn check_passes(state: &State, known: &Known, cancel: &Cancel) -> Result<()> {
    let triage = state.triage;
    let passed = {
        let knowledge = state.known();
        let has_failed = |verdict: &Classification| verdict.outcome == InputStatus::Failed;
        let has_failures = knowledge.classifications.values().any(has_failed);
        if has_failures && known.fixed.is_empty() {
            return Ok(());
        }
        knowledge.last_passed.clone()
    };
    if let Some(baseline) = known.baseline.filter(|_| !known.fixed.is_empty()) {
        let sources = Sources::of(triage.plan(), cancel);
        let had = |name: &&String| baseline.program_digests.contains(&digest_of_name(name));
        if let Some(name) = sources.not_programs.iter().find(had) {
            state.record(Record::Void)?;
            bail!("the command runs {name}, which the baseline's night had and this one has not");
        }
    }
    if triage.plan().test.opens_device() {
        return Ok(());
    }
    let tester = Tester::new(&triage.runner, None);
    let mut passing = Vec::from_iter(passed);
    for &reproducer in &known.passing {
        passing.push(state.load(reproducer)?.subject());
    }
    let mut missed = 0;
    for subject in &passing {
        missed = missed.max(tester.count_failed_starts(subject, cancel)?);
    }
    if missed > optional_programs(state, known) && !cancel.is_set() {
        state.record(Record::Void)?;
        bail!(
            "a program that the command starts is not found or cannot be run, and the command hides \
             that, so its passes mean nothing. If the program is optional, look for it with `command -v`"
        );
    }
    Ok(())
}

/// What a run can miss and still find a bug is optional.
pub fn optional_programs(state: &State, known: &Known) -> usize {
    let knowledge = state.known();
    let failures = knowledge
        .classifications
        .values()
        .filter(|it| it.outcome == InputStatus::Failed);
    let tonight = failures.map(|verdict| verdict.failed_starts).min();
    tonight
        .or(known.baseline.map(|it| it.optional_programs))
        .unwrap_or(0)
}

/// For the next night. A name may be a private path, so only its digest is published.
pub fn program_digests(triage: &Triage) -> BTreeSet<String> {
    let sources = Sources::of(triage.plan(), triage.interrupt);
    sources
        .programs
        .iter()
        .map(|name| digest_of_name(name))
        .collect()
}

fn digest_of_name(name: &str) -> String {
    format!("{:032x}", digest(name.as_bytes()))
}

/// Such a test says no with a silent exit status 1, and would get a bucket for all that is boring.
fn warn_of_interestingness_test(triage: &Triage, on_empty: &Classification) {
    let command = triage.plan().test.users_command();
    let is_so_named = command.is_some_and(|it| it.mentions("interesting"));
    let says_no = on_empty.signature.as_deref() == Some("exit status 1");
    if triage.plan().criteria.condition.goal == Goal::Failure && (is_so_named || says_no) {
        (triage.warn)(
            "the command looks like an interestingness test, for which exit status 0 means the bug. \
             If it is one, give --script; without that, triage takes 0 for a pass",
        );
    }
}

/// Writes the summary of a night that has failed for `cause`, with the baseline's buckets and
/// reports. Results that the folder has, from this run or an earlier one, stay as they are.
pub fn carry_over(
    baseline: Option<&Path>,
    output: &Path,
    shard: Option<Shard>,
    scrub: bool,
    cause: &str,
) -> Result<()> {
    let mut summary = match baseline {
        Some(folder) => Summary::read(folder)?,
        None => Summary::empty(),
    };
    let _lock = state::lock(output)?;
    if scrub {
        reports::withdraw_unscrubbed(output)?;
    }
    if summary::foreign_file(output).is_some() {
        return Ok(());
    }
    if let Ok(mut own) = Summary::read(output) {
        if own.cut_short {
            own.error = Some(cause.into());
            return pages::write(&mut own, output);
        }
        if own.error.is_none() {
            return Ok(());
        }
    }
    let may_publish = summary.scrubbed || !scrub;
    summary.scrubbed = scrub;
    for bucket in &mut summary.buckets {
        if !summary.cut_short {
            bucket.status = Status::Known;
            bucket.history = History::Known;
        }
        if let Some(folder) = baseline.filter(|folder| folder.join(&bucket.reduced).exists()) {
            reports::hand_on(bucket, folder, output, may_publish)?;
        }
    }
    summary.fixed_earlier.append(&mut summary.fixed);
    summary.changed.clear();
    summary.shards = Vec::from_iter(shard);
    summary.date = summary::today();
    summary.complete = false;
    summary.error = Some(cause.into());
    pages::write(&mut summary, output)
}
