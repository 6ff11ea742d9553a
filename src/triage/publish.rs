//! From the state to what people read: a report for each bucket, and the summary.

use std::path::PathBuf;

use anyhow::Result;
use parking_lot::Mutex;

use super::baseline::Known;
use super::entry::{Contents, Entry};
use super::plan::{self, Group};
use super::state::{Record, State, Stored};
use super::summary::{Bucket, Input, SIGNATURE_VERSION};
use super::{InputStatus, Summary, Triage, in_turn, pages, shrink, verdict};
use crate::case::Case;
use crate::ir::Module;
use crate::job::{Conclusion, Job, ReportOrder};
use crate::oracle::signature::{self, Kind};
use crate::oracle::{Signature, Tester};
use crate::reduce::{Event, Failure, Searched, Stop};
use crate::report::{self, Provenance, Reporter};
use crate::tools::{Cancel, file_stem};

pub fn publish(
    state: &State,
    entries: &[Entry],
    known: &Known,
    cancel: &Cancel,
) -> Result<Summary> {
    let triage = state.triage;
    let mut groups = plan::groups(state, entries, known);
    let is_reduced = |group: &Group| group.is_reduced(&state.known());
    let complete = entries.iter().all(Entry::is_classified) && groups.values().all(is_reduced);
    let ignored = groups.extract_if(.., |signature, _| triage.is_ignored(signature));
    let ignored = Vec::from_iter(ignored.map(|(signature, _)| signature));

    let (reporter, buckets) = (Reporter::default(), Mutex::new(Vec::new()));
    in_turn(groups.into_iter(), cancel, |(signature, group)| {
        let mut reproducer = choose(state, known, &signature, &group);
        if triage.plan().edits.scrub {
            reproducer.module = shrink::scrubbed(state, &signature, reproducer.module, cancel)?;
        }
        let bucket = bucket(state, known, signature, group, &reproducer)?;
        let digest = reproducer.module.digest;
        let is_current = state.known().reported.get(&bucket.signature) == Some(&digest);
        if !is_current || !triage.output.join(&bucket.reduced).exists() {
            let has_shown = write_report(state, &reporter, &bucket, &reproducer, cancel)?;
            anyhow::ensure!(!cancel.is_set(), "stopped on a signal");
            if has_shown {
                state.record(Record::Reported(bucket.signature.clone(), digest))?;
            }
        }
        buckets.lock().push(bucket);
        Ok(())
    })?;
    anyhow::ensure!(!cancel.is_set(), "stopped on a signal");

    let buckets = buckets.into_inner();
    warn_of_weak_signatures(triage, &buckets);
    let versions = buckets.iter().map(|bucket| bucket.signature_version);
    let date = state.known().date.clone();
    let mut summary = Summary {
        signature_version: versions.min().unwrap_or(SIGNATURE_VERSION),
        date,
        command: triage.command_line(),
        shards: Vec::from_iter(triage.shard),
        complete,
        buckets,
        fixed: known.fixed.clone(),
        changed: known.changed.clone(),
        fixed_earlier: known.fixed_earlier().cloned().collect(),
        ignored,
        inputs: entries.iter().map(|entry| describe(state, entry)).collect(),
        ..Summary::empty()
    };
    summary.drop_false_fixes();
    pages::write(&mut summary, &triage.output)?;
    Ok(summary)
}

fn warn_of_weak_signatures(triage: &Triage, buckets: &[Bucket]) {
    for bucket in buckets {
        if let Some(weakness) = signature::weakness(&bucket.signature) {
            (triage.warn)(&format!("{}: {weakness}", bucket.signature));
        }
    }
}

struct Reproducer {
    module: Stored,
    /// The module that it was reduced from.
    original: PathBuf,
    /// Whether that is no input, but a candidate in the reduction of one.
    is_found: bool,
    /// See [`super::state::Progress::lineage`].
    lineage: Vec<u32>,
    /// The input that it comes from.
    origin: String,
    finished: bool,
    trace: Vec<(usize, usize)>,
}

/// The best result that there is, else the baseline's reproducer, else the best module as it is.
fn choose(state: &State, known: &Known, signature: &str, group: &Group) -> Reproducer {
    let unreduced = |source: &plan::Source| Reproducer {
        module: source.module,
        original: state.file_of(source.module.digest),
        is_found: !group.inputs.contains(&source.origin),
        lineage: Vec::new(),
        origin: source.origin.clone(),
        finished: false,
        trace: Vec::new(),
    };
    let knowledge = state.known();
    let results = group.sources.iter().filter_map(|source| {
        let progress = knowledge.reductions.get(&source.module.digest)?;
        Some(Reproducer {
            module: progress.best?,
            lineage: progress.lineage.clone(),
            finished: progress.finished,
            trace: progress.trace.clone(),
            ..unreduced(source)
        })
    });
    if let Some(best) = results.min_by_key(|result| result.module) {
        return best;
    }
    match known.failing.get(signature) {
        Some(old) if !old.is_changed => Reproducer {
            module: old.reproducer,
            original: old.original.clone(),
            is_found: old.bucket.found_while_reducing,
            lineage: Vec::new(),
            origin: old.bucket.origin.clone(),
            finished: old.bucket.finished,
            trace: old.bucket.trace.clone(),
        },
        _ => unreduced(&group.sources[0]),
    }
}

fn bucket(
    state: &State,
    known: &Known,
    signature: Signature,
    group: Group,
    reproducer: &Reproducer,
) -> Result<Bucket> {
    let old = known.failing.get(&signature);
    let lineage = known.lineage(&signature);
    let subject = state.load(reproducer.module)?.subject();
    let words = || state.triage.runner.command_for(&subject).words_as_text();
    let reduced_command = subject.args.is_some().then(words);
    let file = match subject.archive {
        Some(_) => report::ARCHIVE,
        None => report::MODULE,
    };
    let knowledge = state.known();
    // A signature that the user has picked does not show its kind.
    let sources = group.sources.iter();
    let kinds = sources.filter_map(|it| knowledge.classifications.get(&it.module.digest)?.kind);
    Ok(Bucket {
        signature_version: match old {
            Some(old) if group.inputs.is_empty() => old.signature_version,
            _ => SIGNATURE_VERSION,
        },
        kind: kinds.min().unwrap_or_else(|| Kind::of(&signature)),
        status: lineage.history.status(),
        history: lineage.history,
        first_seen: lineage.first_seen.unwrap_or_else(|| knowledge.date.clone()),
        previous_signatures: Vec::from_iter(lineage.previous_signatures),
        found_while_reducing: group.inputs.is_empty()
            && old.is_none_or(|old| old.bucket.found_while_reducing),
        reduced: format!("buckets/{}/{file}", file_stem(&signature)),
        reduced_bytes: reproducer.module.bytes,
        reduced_command,
        origin: reproducer.origin.clone(),
        finished: reproducer.finished,
        trace: reproducer.trace.clone(),
        inputs: group.inputs,
        signature,
    })
}

/// Returns whether the failure has shown for it.
fn write_report(
    state: &State,
    reporter: &Reporter,
    bucket: &Bucket,
    reproducer: &Reproducer,
    cancel: &Cancel,
) -> Result<bool> {
    let triage = state.triage;
    let mut case = state.load(reproducer.module)?.opened()?;
    // A baseline may have been trimmed.
    let originals = match triage.read(&reproducer.original).and_then(Case::opened) {
        Ok(original) => case.counterparts_in(&original),
        Err(_) => case.modules.clone(),
    };
    let mut has_lineage = false;
    if let ([module], None) = (&mut case.modules[..], &case.pipelines)
        && let Some(descendant) = module.with_lineage(&reproducer.lineage, &originals[0])
    {
        *module = descendant;
        has_lineage = true;
    }
    let tester = Tester::new(&triage.runner, Some(bucket.signature.clone()));
    let mut job = Job::new(triage.plan(), case.clone(), &tester, cancel.clone());
    job.journal = Some(state.path(reproducer.module.digest, "report"));
    job.report = Some(ReportOrder {
        reporter,
        folder: triage.output.join(bucket.folder()),
        provenance: Provenance {
            inputs: vec![PathBuf::from(&bucket.origin)],
            is_found_while_reducing: reproducer.is_found,
        },
    });
    let empty = Case::of_module(Module::empty_shader());
    let on_empty = state.verdict(empty.subject().digest());
    let stop = match bucket.finished {
        true => Stop::Finished,
        false => Stop::TimeLimit,
    };
    let searched = Searched {
        ending: Ok(stop),
        rejected: on_empty.is_some_and(|it| it.is_clean()).then_some(empty),
        ..Searched::at(case, triage.retries() > 1)
    };
    let mut conclusion = Conclusion::new(searched, originals, has_lineage);
    let mut tell = |event: Event| {
        if let Event::Warning(warning) = event {
            (triage.tell)(warning, true);
        }
        Ok(())
    };
    match job.study_stored(&mut conclusion, &mut tell) {
        Err(Failure::TestBroken(_)) => {
            verdict::check_on_tool_after(state, reproducer.module, cancel)?;
            job.publish(&conclusion, None, cancel, &mut tell)?;
            Ok(false)
        }
        studied => Ok(studied.map(|()| true)?),
    }
}

fn describe(state: &State, entry: &Entry) -> Input {
    let mut input = Input {
        path: entry.name.clone(),
        ..Input::default()
    };
    match &entry.contents {
        Contents::Unclassified => {}
        Contents::Unreadable(cause) => {
            input.outcome = InputStatus::Unreadable;
            input.cause = Some(cause.clone());
        }
        Contents::Classified { digest, .. } => {
            let knowledge = state.known();
            let verdict = &knowledge.classifications[digest];
            input.outcome = verdict.outcome;
            input.signature = verdict.signature.clone();
            input.cause = verdict.cause.clone();
            input.valid = knowledge.validity.get(digest).copied();
        }
    }
    input
}
