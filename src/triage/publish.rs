//! From the state to what people read: a report for each bucket, and the summary.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::plan::{self, Group, Known};
use super::sort::{Contents, Entry};
use super::state::{Record, State};
use super::summary::{Bucket, Input, SCHEMA_VERSION};
use super::{Outcome, Status, Summary, Triage, in_turn};
use crate::oracle::{Cancel, Digest, Signature, Test};
use crate::report::{self, Report, Reporter, command_line, file_stem};

pub fn publish(triage: &Triage, state: &State, entries: &[Entry], known: &Known, cancel: &Cancel) -> Result<Summary> {
    let groups = plan::groups(triage, state, entries, known);
    let is_reduced = |group: &Group| group.to_reduce().all(|source| state.known().is_reduced(source.module.digest));
    let complete = entries.iter().all(Entry::is_sorted) && groups.values().all(is_reduced);
    let (ignored, groups): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|(signature, _)| triage.is_ignored(signature));

    let (reporter, buckets) = (std::sync::OnceLock::new(), Mutex::new(Vec::new()));
    in_turn(groups.into_iter(), cancel, |(signature, group)| {
        let (bucket, reproducer) = choose(state, known, signature, group);
        let folder = triage.output.join(bucket.folder());
        let is_current = state.known().reported.get(&bucket.signature) == Some(&reproducer.digest);
        if !is_current || !folder.join(report::MODULE).exists() {
            let reporter = reporter.get_or_init(|| Reporter::new(&triage.command, &triage.options.validation, true));
            write_report(triage, reporter, &bucket, &reproducer, &folder, cancel)?;
            anyhow::ensure!(!cancel.is_set(), "stopped on a signal");
            state.record(Record::Reported(bucket.signature.clone(), reproducer.digest))?;
        }
        buckets.lock().expect("nothing panics while it is held").push(bucket);
        Ok(())
    })?;
    anyhow::ensure!(!cancel.is_set(), "stopped on a signal");

    let mut summary = Summary {
        schema_version: SCHEMA_VERSION,
        command: command_line(&triage.command),
        shards: Vec::from_iter(triage.shard),
        complete,
        buckets: buckets.into_inner().expect("nothing panics while it is held"),
        fixed: known.fixed.clone(),
        ignored: ignored.into_iter().map(|(signature, _)| signature).collect(),
        inputs: entries.iter().map(|entry| describe(state, entry)).collect(),
    };
    summary.write(&triage.output)?;
    Ok(summary)
}

struct Reproducer {
    digest: Digest,
    path: PathBuf,
    /// The module that it was reduced from.
    original: PathBuf,
}

/// The best of tonight's results, else the baseline's reproducer, else the best module as it is.
fn choose(state: &State, known: &Known, signature: Signature, group: Group) -> (Bucket, Reproducer) {
    let knowledge = state.known();
    let results = group.to_reduce().filter_map(|source| {
        let progress = knowledge.reductions.get(&source.module.digest)?;
        Some((progress.best?, source, progress))
    });
    let mut bucket = Bucket {
        status: if known.has(&signature) { Status::Known } else { Status::New },
        found_while_reducing: group.inputs.is_empty(),
        inputs: group.inputs.clone(),
        reduced: format!("buckets/{}/{}", file_stem(&signature), report::MODULE),
        reduced_bytes: 0,
        origin: String::new(),
        finished: false,
        trace: Vec::new(),
        signature,
    };
    let reproducer = match (results.min_by_key(|&(best, ..)| best), known.failing.get(&*bucket.signature)) {
        (Some((best, source, progress)), _) => {
            (bucket.reduced_bytes, bucket.origin) = (best.bytes, source.origin.clone());
            (bucket.finished, bucket.trace) = (progress.finished, progress.trace.clone());
            Reproducer { digest: best.digest, path: state.path(best.digest, "spv"), original: source.path.clone() }
        }
        (None, Some(&(old, ref path, digest))) => {
            (bucket.reduced_bytes, bucket.origin) = (old.reduced_bytes, old.origin.clone());
            (bucket.finished, bucket.trace) = (old.finished, old.trace.clone());
            bucket.found_while_reducing &= old.found_while_reducing;
            Reproducer { digest, path: path.clone(), original: path.with_file_name(report::ORIGINAL) }
        }
        (None, None) => {
            let source = &group.sources[0];
            (bucket.reduced_bytes, bucket.origin) = (source.module.bytes, source.origin.clone());
            Reproducer { digest: source.module.digest, path: source.path.clone(), original: source.path.clone() }
        }
    };
    (bucket, reproducer)
}

fn write_report(
    triage: &Triage,
    reporter: &Reporter,
    bucket: &Bucket,
    reproducer: &Reproducer,
    folder: &Path,
    cancel: &Cancel,
) -> Result<()> {
    let module = triage.read(&reproducer.path)?;
    // The inputs may have been cleared away since.
    let original = triage.read(&reproducer.original).unwrap_or_else(|_| module.clone());
    let mut test = Test::new(triage.script()?, &triage.condition, triage.repeats);
    test.signature = Some(bucket.signature.clone());
    let run = test.demonstrate(&module.to_bytes(), cancel)?;
    let (failure, original_path) = (&bucket.signature, Path::new(&bucket.origin));
    reporter.write(
        folder,
        &Report { failure, module: &module, run: &run, original: &original, original_path, is_scrubbed: false },
    )
}

fn describe(state: &State, entry: &Entry) -> Input {
    let input =
        Input { path: entry.name.clone(), outcome: Outcome::Pending, signature: None, cause: None, valid: None };
    match &entry.contents {
        Contents::Unsorted => input,
        Contents::Unreadable(cause) => Input { outcome: Outcome::Unreadable, cause: Some(cause.clone()), ..input },
        Contents::Sorted { digest, .. } => {
            let knowledge = state.known();
            let (verdict, valid) = (&knowledge.verdicts[digest], knowledge.validity.get(digest).copied());
            Input { outcome: verdict.outcome, signature: verdict.signature.clone(), valid, ..input }
        }
    }
}
