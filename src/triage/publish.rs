//! From the state to what people read: a report for each bucket, and the summary.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::baseline::Known;
use super::classify::{Contents, Entry};
use super::plan::{self, Group};
use super::state::{Record, State, Stored};
use super::summary::{Bucket, Input, SCHEMA_VERSION};
use super::{InputStatus, Status, Summary, Triage, in_turn};
use crate::case::Case;
use crate::oracle::{Cancel, Signature, Test};
use crate::report::{self, Reduced, Report, Reporter, Study, command_line, file_stem};

pub fn publish(
    triage: &Triage,
    state: &State,
    entries: &[Entry],
    known: &Known,
    cancel: &Cancel,
) -> Result<Summary> {
    let groups = plan::groups(triage, state, entries, known);
    let is_reduced = |group: &Group| {
        group
            .to_reduce()
            .all(|source| state.known().is_reduced(source.module.digest))
    };
    let complete = entries.iter().all(Entry::is_classified) && groups.values().all(is_reduced);
    let (ignored, groups): (Vec<_>, Vec<_>) = groups
        .into_iter()
        .partition(|(signature, _)| triage.is_ignored(signature));

    let (reporter, buckets) = (Reporter::new(cancel), Mutex::new(Vec::new()));
    in_turn(groups.into_iter(), cancel, |(signature, group)| {
        let (bucket, reproducer) = choose(state, known, signature, group);
        let folder = triage.output.join(bucket.folder());
        let is_current =
            state.known().reported.get(&bucket.signature) == Some(&reproducer.module.digest);
        if !is_current || !folder.join(report::MODULE).exists() {
            write_report(
                triage,
                state,
                &reporter,
                &bucket,
                &reproducer,
                &folder,
                cancel,
            )?;
            anyhow::ensure!(!cancel.is_set(), "stopped on a signal");
            state.record(Record::Reported(
                bucket.signature.clone(),
                reproducer.module.digest,
            ))?;
        }
        buckets
            .lock()
            .expect("nothing panics while it is held")
            .push(bucket);
        Ok(())
    })?;
    anyhow::ensure!(!cancel.is_set(), "stopped on a signal");

    let mut summary = Summary {
        schema_version: SCHEMA_VERSION,
        command: command_line(&triage.script.command, 1),
        shards: Vec::from_iter(triage.shard),
        complete,
        buckets: buckets
            .into_inner()
            .expect("nothing panics while it is held"),
        fixed: known.fixed.clone(),
        ignored: ignored
            .into_iter()
            .map(|(signature, _)| signature)
            .collect(),
        inputs: entries.iter().map(|entry| describe(state, entry)).collect(),
    };
    summary.write(&triage.output)?;
    Ok(summary)
}

struct Reproducer {
    module: Stored,
    /// The module that it was reduced from.
    original: PathBuf,
    /// Whether that is no input, but a candidate in the reduction of one.
    is_found: bool,
    /// See [`super::state::Progress::lineage`].
    lineage: Vec<u32>,
}

/// The best result that there is, else the baseline's reproducer, else the best module as it is.
fn choose(
    state: &State,
    known: &Known,
    signature: Signature,
    group: Group,
) -> (Bucket, Reproducer) {
    let (knowledge, old) = (state.known(), known.failing.get(&*signature));
    let results = group.sources.iter().filter_map(|source| {
        let progress = knowledge.reductions.get(&source.module.digest)?;
        Some((progress.best?, source, progress))
    });
    let stored = |source: &plan::Source| state.path(source.module.digest, "spv");
    let result = results.min_by_key(|&(best, ..)| best);
    let (module, original, origin, finished, trace) = match (result, old) {
        (Some((best, source, progress)), _) => (
            best,
            stored(source),
            &source.origin,
            progress.finished,
            &progress.trace[..],
        ),
        (None, Some(old)) => (
            old.reproducer,
            old.original.clone(),
            &old.bucket.origin,
            old.bucket.finished,
            &old.bucket.trace[..],
        ),
        (None, None) => (
            group.sources[0].module,
            stored(&group.sources[0]),
            &group.sources[0].origin,
            false,
            &[][..],
        ),
    };
    let reproducer = Reproducer {
        module,
        original,
        is_found: match (result, old) {
            (None, Some(old)) => old.bucket.found_while_reducing,
            _ => !group.inputs.contains(origin),
        },
        lineage: result
            .map(|(.., progress)| progress.lineage.clone())
            .unwrap_or_default(),
    };
    let bucket = Bucket {
        status: if known.signatures.contains(&*signature) {
            Status::Known
        } else {
            Status::New
        },
        found_while_reducing: group.inputs.is_empty()
            && old.is_none_or(|old| old.bucket.found_while_reducing),
        reduced: format!("buckets/{}/{}", file_stem(&signature), report::MODULE),
        reduced_bytes: module.bytes,
        origin: origin.clone(),
        finished,
        trace: trace.into(),
        inputs: group.inputs,
        signature,
    };
    (bucket, reproducer)
}

fn write_report(
    triage: &Triage,
    state: &State,
    reporter: &Reporter,
    bucket: &Bucket,
    reproducer: &Reproducer,
    folder: &Path,
    cancel: &Cancel,
) -> Result<()> {
    let module = state.load(reproducer.module)?;
    // A baseline may have been trimmed.
    let original = triage
        .read(&reproducer.original)
        .unwrap_or_else(|_| module.clone());
    let test = Test::new(
        &triage.script,
        &triage.criteria,
        Some(bucket.signature.clone()),
    );
    let descendant = module.with_lineage(&reproducer.lineage, &original);
    let reduced = Reduced {
        test: &test,
        options: &triage.options,
        has_lineage: descendant.is_some(),
        smallest: &Case::of_module(descendant.unwrap_or(module)),
        originals: &[original],
        is_finished: bucket.finished,
    };
    let report = Report {
        study: &Study::new(&reduced, cancel, cancel)?,
        inputs: &[PathBuf::from(&bucket.origin)],
        is_found_while_reducing: reproducer.is_found,
    };
    for warning in reporter.write(folder, &report)? {
        (triage.tell)(&warning, true);
    }
    Ok(())
}

fn describe(state: &State, entry: &Entry) -> Input {
    let input = Input {
        path: entry.name.clone(),
        outcome: InputStatus::Pending,
        signature: None,
        cause: None,
        valid: None,
    };
    match &entry.contents {
        Contents::Unclassified => input,
        Contents::Unreadable(cause) => Input {
            outcome: InputStatus::Unreadable,
            cause: Some(cause.clone()),
            ..input
        },
        Contents::Classified { digest, .. } => {
            let knowledge = state.known();
            let (verdict, valid) = (
                &knowledge.classifications[digest],
                knowledge.validity.get(digest).copied(),
            );
            Input {
                outcome: verdict.outcome,
                signature: verdict.signature.clone(),
                valid,
                ..input
            }
        }
    }
}
