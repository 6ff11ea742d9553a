//! A triage's steps, in their order.

use std::time::Instant;

use anyhow::{Result, bail, ensure};

use super::baseline::Known;
use super::entry::{Contents, Entry};
use super::publish::Reports;
use super::state::{Record, State};
use super::{
    Budget, Summary, Triage, baseline, classify, night, plan, publish, reports, scan, shrink,
    upgrade,
};

pub fn run(triage: &Triage) -> Result<Summary> {
    let (interrupt, limits) = (triage.interrupt, &triage.plan().limits);
    let end = limits
        .max_time
        .and_then(|it| Instant::now().checked_add(it));
    let budget = Budget { interrupt, end };
    for input in &triage.inputs {
        ensure!(input.exists(), "{} is no folder or file", input.display());
    }
    let baseline = triage.baseline.as_deref().map(Summary::read).transpose()?;
    let state = State::open(triage)?;
    if triage.plan().edits.scrub {
        reports::withdraw_unscrubbed(&triage.output)?;
    }
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(limits.job_count())
        .build()?;
    pool.install(|| {
        let mut entries = scan::scan(triage)?;
        let mut known = baseline::recheck(&state, baseline.as_ref(), &budget)?;
        // While inputs are left to sort, no step may use up the time.
        while !budget.share(1.0).is_set() {
            sort(&state, &mut entries, &budget)?;
            // A capture has no tool that could be broken, and lists what it cannot judge.
            if triage.captured.is_none() {
                night::check(&state, &entries, &budget.share(1.0))?;
                night::check_passes(&state, &known, &budget.share(1.0))?;
            }
            if !interrupt.is_set() {
                settle(&state, &mut entries, &mut known)?;
                publish::write_summary(&state, &entries, &known, Reports::ToCome)?;
            }
            upgrade::adopt_reductions(&state, &budget.share(1.0))?;
            let is_classified = entries.iter().all(Entry::is_classified);
            classify::validate(&state, &entries, true, &budget.share(0.25))?;
            plan::copy_inputs(&state, &mut entries, &known)?;
            let time = budget.part(if is_classified { 1.0 } else { 0.5 });
            shrink::shrink(&state, &entries, &known, &time)?;
            if is_classified {
                classify::validate(&state, &entries, false, &budget.share(1.0))?;
                break;
            }
        }
        if interrupt.is_set() {
            bail!("stopped on a signal; a rerun with the same output folder carries on");
        }
        settle(&state, &mut entries, &mut known)?;
        publish::publish(&state, &entries, &known)
    })
}

/// Gets ready for a summary: each bucket has its module in the state, and knows its past.
fn settle(state: &State, entries: &mut [Entry], known: &mut Known) -> Result<()> {
    plan::copy_inputs(state, entries, known)?;
    upgrade::recognize_buckets(state, entries, known, state.triage.interrupt)
}

/// If what a driver remembers turns out to decide a verdict, the passes so far are in doubt too.
fn sort(state: &State, entries: &mut [Entry], budget: &Budget) -> Result<()> {
    let triage = state.triage;
    let was_keeping = !triage.runner.has_stopped_keeping();
    classify::classify(state, entries, budget)?;
    if was_keeping && triage.runner.has_stopped_keeping() {
        (triage.warn)(
            "a process that keeps the device has answered otherwise than a fresh one, so the inputs \
             are sorted again, with a fresh process for each run",
        );
        state.record(Record::Void)?;
        for entry in entries.iter_mut() {
            if let Contents::Classified { .. } = entry.contents {
                entry.contents = Contents::Unclassified;
            }
        }
        classify::classify(state, entries, budget)?;
    }
    for warning in triage.runner.take_warnings() {
        (triage.warn)(&warning);
    }
    Ok(())
}
