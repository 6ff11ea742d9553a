//! From the state to what people read: the summary, and a report for each bucket.
//!
//! The summary is a function of the state, and takes no run of the command. So it is written as soon
//! as the inputs are sorted, and again after the reductions and after the reports.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::baseline::Known;
use super::entry::{Contents, Entry};
use super::plan::{self, Group};
use super::reproducer::{Reproducer, choose};
use super::state::{self, Record, State, Stored};
use super::summary::{BUCKETS, Bucket, Input, SIGNATURE_VERSION};
use super::{InputStatus, Summary, Triage, in_turn, night, pages, scrub, stored_cases, verdict};
use crate::case::Case;
use crate::ir::Module;
use crate::job::{Conclusion, Job, ReportOrder};
use crate::oracle::Signature;
use crate::oracle::signature::{self, General, Kind};
use crate::reduce::{Event, Failure, Searched, Stop};
use crate::report::{self, Provenance, Reporter};
use crate::tools::{file_stem_showing, surviving_panic};

/// Writes the reports, and the summary before and after them.
pub fn publish(state: &State, entries: &[Entry], known: &Known) -> Result<Summary> {
    let (triage, cancel) = (state.triage, state.triage.interrupt);
    write_summary(state, entries, known, Reports::ToCome)?;
    let mut groups = plan::groups(state, entries, known);
    groups.retain(|signature, _| !triage.is_ignored(signature));
    let reporter = Reporter::default();
    let written = in_turn(groups.iter(), cancel, |(signature, group)| {
        let reproducer = choose(state, known, signature, group);
        let module = reproducer.module;
        let written = surviving_panic(|| {
            let input = entries.iter().find(|entry| entry.name == reproducer.origin);
            report_on(state, known, &reporter, signature, reproducer, input)
        });
        if let Err(error) = written.unwrap_or_else(|panic| Err(panic.into()))
            && !cancel.is_set()
        {
            verdict::check_on_tool_after(state, module, cancel)?;
            (triage.warn)(&format!("{signature}: there is no report: {error:#}"));
        }
        Ok(())
    });
    let reports = match written {
        Ok(()) if !cancel.is_set() => Reports::Written,
        _ => Reports::ToCome,
    };
    let summary = write_summary(state, entries, known, reports)?;
    written?;
    ensure!(!cancel.is_set(), "stopped on a signal");
    warn_of_weak_signatures(triage, &summary.buckets);
    Ok(summary)
}

#[derive(PartialEq)]
pub enum Reports {
    ToCome,
    Written,
}

pub fn write_summary(
    state: &State,
    entries: &[Entry],
    known: &Known,
    reports: Reports,
) -> Result<Summary> {
    let triage = state.triage;
    let groups = plan::groups(state, entries, known);
    let is_reduced = |group: &Group| group.is_reduced(&state.known());
    let complete = reports == Reports::Written
        && entries.iter().all(Entry::is_classified)
        && groups.values().all(is_reduced);
    let (mut buckets, mut ignored) = (Vec::new(), Vec::new());
    for (signature, group) in groups {
        match triage.is_ignored(&signature) {
            true => ignored.push(signature),
            false => buckets.push(bucket(state, known, signature, group)?),
        }
    }
    let versions = buckets.iter().map(|bucket| bucket.signature_version);
    let date = state.known().date.clone();
    let general = plan::general(&state.known(), known);
    let mut summary = Summary {
        signature_version: versions.min().unwrap_or(SIGNATURE_VERSION),
        date,
        command: triage.command_line(),
        program_digests: night::program_digests(triage),
        optional_programs: night::optional_programs(state, known),
        scrubbed: triage.plan().edits.scrub,
        shards: Vec::from_iter(triage.shard),
        complete,
        cut_short: reports == Reports::ToCome,
        buckets,
        fixed: known.fixed.clone(),
        changed: known.changed.clone(),
        fixed_earlier: known.fixed_earlier().cloned().collect(),
        ignored,
        inputs: Vec::from_iter(entries.iter().map(|it| describe(state, it, &general))),
        capture: triage.captured.as_ref().map(|it| it.account.clone()),
        ..Summary::empty()
    };
    summary.drop_false_fixes();
    pages::write(&mut summary, &triage.output)?;
    Ok(summary)
}

fn report_folder(triage: &Triage, signature: &str) -> String {
    let shown = triage.privacy.hide(signature);
    format!("{BUCKETS}/{}", file_stem_showing(signature, &shown))
}

/// Where the bucket's report has this module, from the output folder, if it has.
fn path_in_report(state: &State, signature: &str, module: Stored) -> Option<String> {
    let is_archive = state.file_of(module.digest) == state.path(module.digest, "foz");
    let file = if is_archive {
        report::ARCHIVE
    } else if state.own_run(module).is_some_and(|run| run.data.is_some()) {
        report::SCRIPT
    } else {
        report::MODULE
    };
    let path = format!("{}/{file}", report_folder(state.triage, signature));
    let is_current = state.known().shown(signature) == Some(module.digest);
    (is_current && state.triage.output.join(&path).exists()).then_some(path)
}

fn report_on(
    state: &State,
    known: &Known,
    reporter: &Reporter,
    signature: &Signature,
    mut reproducer: Reproducer,
    input: Option<&Entry>,
) -> Result<()> {
    let cancel = state.triage.interrupt;
    if state.triage.plan().edits.scrub {
        reproducer.module = scrub::scrubbed(state, signature, &reproducer, cancel)?;
    }
    let digest = reproducer.module.digest;
    let is_whole = state.known().reported.contains_key(signature);
    if is_whole && path_in_report(state, signature, reproducer.module).is_some() {
        return Ok(());
    }
    if let Some(earlier) = scrubbed_report_of_baseline(state, known, signature, reproducer.module) {
        let folder = state
            .triage
            .output
            .join(report_folder(state.triage, signature));
        report::copy(&earlier, &folder)?;
        return state.record(Record::Reported(signature.clone(), digest));
    }
    let has_shown = write_report(state, reporter, signature, &reproducer, input)?;
    if cancel.is_set() {
        Ok(())
    } else if has_shown {
        state.record(Record::Reported(signature.clone(), digest))
    } else {
        state.known().unproven.insert(signature.clone(), digest);
        Ok(())
    }
}

/// Its folder, if it shows this module. A new report could not keep out the names of an input that has gone.
fn scrubbed_report_of_baseline(
    state: &State,
    known: &Known,
    signature: &Signature,
    module: Stored,
) -> Option<PathBuf> {
    let old = known.failing.get(signature)?;
    let are_scrubbed = state.triage.plan().edits.scrub && known.baseline?.scrubbed;
    let is_same = old.bucket.signature == *signature && old.reproducer.digest == module.digest;
    let folder = state.triage.baseline.as_ref()?.join(old.bucket.folder());
    (are_scrubbed && is_same && old.bucket.has_report() && folder.join(report::PAGE).exists())
        .then_some(folder)
}

fn warn_of_weak_signatures(triage: &Triage, buckets: &[Bucket]) {
    for bucket in buckets {
        if let Some(weakness) = signature::weakness(&bucket.signature) {
            (triage.warn)(&format!("{}: {weakness}", bucket.signature));
        }
    }
}

fn bucket(state: &State, known: &Known, signature: Signature, group: Group) -> Result<Bucket> {
    let mut reproducer = choose(state, known, &signature, &group);
    if let Some(&scrubbed) = state.known().scrubbed.get(&reproducer.module.digest) {
        reproducer.module = scrubbed;
    }
    let old = known.failing.get(&signature);
    let lineage = known.lineage(&signature);
    let mut reduced_command = None;
    if state.path(reproducer.module.digest, "args").exists() {
        let subject = state.load(reproducer.module)?.subject();
        reduced_command = Some(state.triage.runner.command_for(&subject).words_as_text());
    }
    let stored = state.file_of(reproducer.module.digest);
    let name = stored.file_name().unwrap_or_default().display();
    let reduced = path_in_report(state, &signature, reproducer.module)
        .unwrap_or(format!("{}/{name}", state::FOLDER));
    // Real data is in the reproducer, which is a script then.
    let seeded_run = state
        .own_run(reproducer.module)
        .filter(|run| run.data.is_none());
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
        flaky: reproducer.is_flaky,
        reduced,
        reduced_bytes: reproducer.module.bytes,
        reduced_command,
        runs_on: seeded_run.or(knowledge.runs_on.get(&reproducer.module.digest).cloned()),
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
    signature: &Signature,
    reproducer: &Reproducer,
    input: Option<&Entry>,
) -> Result<bool> {
    let (triage, cancel) = (state.triage, state.triage.interrupt);
    let mut case = state.load(reproducer.module)?.opened()?;
    // A baseline may have been trimmed.
    let original = stored_cases::read(&reproducer.original, &triage.plan().test);
    let original = original.and_then(Case::opened).ok();
    let originals = match &original {
        Some(original) => case.counterparts_in(original),
        None => case.modules.clone(),
    };
    // A nightly triage's users mend the tool itself, and need no workaround.
    let dispatch = original.filter(|it| triage.captured.is_some() && it.has_data());
    let mut has_lineage = false;
    if let ([module], None) = (&mut case.modules[..], &case.pipelines)
        && let Some(descendant) = module.with_lineage(&reproducer.lineage, &originals[0])
    {
        *module = descendant;
        has_lineage = true;
    }
    let mut ancestor = None;
    if triage.plan().edits.scrub
        && let Some(input) = input
        && let Ok(case) = triage.read_input(input).and_then(Case::opened)
    {
        ancestor = Some((input.path.clone(), case.modules));
    }
    let tester = triage.tester(signature, reproducer.is_flaky);
    let plan = state.plan_for(reproducer.module.digest);
    let mut job = Job::new(&plan, case.clone(), &tester, cancel.clone());
    job.journal = Some(state.path(reproducer.module.digest, "report"));
    let folder = triage.output.join(report_folder(triage, signature));
    job.report = Some(ReportOrder {
        reporter,
        folder: folder.clone(),
        provenance: Provenance {
            inputs: vec![PathBuf::from(&reproducer.origin)],
            is_found_while_reducing: reproducer.is_found,
            ancestor,
        },
        wants_workaround: dispatch.is_some(),
    });
    let empty = Case::of_module(Module::empty_shader());
    let on_empty = state.verdict(empty.subject().digest());
    let stop = match reproducer.finished {
        true => Stop::Finished,
        false => Stop::TimeLimit,
    };
    let searched = Searched {
        ending: Ok(stop),
        rejected: on_empty.is_some_and(|it| it.is_clean()).then_some(empty),
        ..Searched::at(case, reproducer.is_flaky || triage.retries() > 1)
    };
    let mut conclusion = Conclusion::new(searched, originals, has_lineage);
    if let Some(dispatch) = dispatch {
        conclusion.start = dispatch;
        conclusion.search_runs = reproducer.trace.last().map(|&(runs, _)| runs);
    }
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
        studied => {
            studied?;
            if let Some(workaround) = &conclusion.workaround {
                let stem = state.path(reproducer.module.digest, "").with_extension("");
                let private = triage.plan().edits.scrub.then_some(&*stem);
                (triage.tell)(
                    &report::deliver_workaround(workaround, &folder, private)?,
                    true,
                );
            }
            Ok(true)
        }
    }
}

fn describe(state: &State, entry: &Entry, general: &General) -> Input {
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
            input.signature = verdict.signature.as_ref().map(|it| general.of(it).clone());
            input.compared = verdict.compared;
            input.sampled_workgroups = verdict.sampled_workgroups;
            input.set_aside = verdict.is_set_aside;
            input.cause = verdict.cause.clone();
            input.valid = knowledge.validity.get(digest).copied();
        }
    }
    input
}
