//! Tells a night that is broken from one that finds bugs.
//!
//! A missing library or device makes the tool fail on everything. Taken at its word, that would be
//! one new bug, and the end of all known ones. So it is triage's own failure, and the baseline goes
//! on to the next night as it is.

use std::path::Path;

use anyhow::{Result, bail};

use super::classification::Classification;
use super::entry::{Contents, Entry};
use super::state::{self, Record, State};
use super::summary::{self, History};
use super::verdict::{self, empty_shader};
use super::{InputStatus, Shard, Status, Summary, Triage, pages};
use crate::plan::Goal;
use crate::report;
use crate::tools::Cancel;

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
    if !others.values().all(|other| other.fails_like(example)) {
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
/// reports. Results that the folder has from an earlier run stay as they are.
pub fn carry_over(
    baseline: Option<&Path>,
    output: &Path,
    shard: Option<Shard>,
    cause: &str,
) -> Result<()> {
    let mut summary = match baseline {
        Some(folder) => Summary::read(folder)?,
        None => Summary::empty(),
    };
    let _lock = state::lock(output)?;
    let has_results = Summary::read(output).is_ok_and(|earlier| earlier.error.is_none());
    if has_results || summary::foreign_file(output).is_some() {
        return Ok(());
    }
    for bucket in &mut summary.buckets {
        bucket.status = Status::Known;
        bucket.history = History::Known;
        if let Some(folder) = baseline.filter(|folder| folder.join(&bucket.reduced).exists()) {
            report::copy(&folder.join(bucket.folder()), &output.join(bucket.folder()))?;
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
