//! Reduces the best few modules of each bucket, sharing out the workers and the time.
//!
//! Each reduction is a job of the engine, with a journal of its own, so one that was cut short
//! carries on at its next turn.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};

use super::baseline::Known;
use super::entry::Entry;
use super::plan::{self, Source};
use super::state::{Progress, Record, State};
use super::{Budget, in_turn, verdict};
use crate::case::Case;
use crate::files::Journal;
use crate::job::Job;
use crate::oracle::{Answer, Signature};
use crate::reduce::{Event, Findings, Rejection, StartError};
use crate::tools::{Digest, Validity, surviving_panic};

pub fn shrink(state: &State, entries: &[Entry], known: &Known, budget: &Budget) -> Result<()> {
    while !budget.share(1.0).is_set() {
        let groups = plan::groups(state, entries, known);
        let is_open = |source: &&Source| !state.known().is_reduced(source.module.digest);
        // With a time limit, no bucket starts its second module before each has had its turn.
        let per_round = if budget.end.is_some() { 1 } else { usize::MAX };
        let mut round = Vec::new();
        for (signature, group) in &groups {
            // The others wait for the first, whose result is a clue for them.
            let has_precedent = group.sources.first().is_some_and(|first| !is_open(&first));
            let count = if has_precedent { per_round } else { 1 };
            let open = group.to_reduce().filter(is_open).take(count);
            round.extend(open.map(|source| (signature, source)));
        }
        if round.is_empty() {
            break;
        }
        // The time may not reach all, so the least served go first. Then the largest, so that none
        // is left to run alone at the end.
        round.sort_by_cached_key(|&(signature, source)| {
            let known = state.known();
            let sources = groups[signature].to_reduce();
            let tried = sources.filter_map(|source| known.reductions.get(&source.module.digest));
            let ends = tried.filter_map(|progress| progress.trace.last());
            let runs: usize = ends.map(|&(runs, _)| runs).sum();
            (runs, std::cmp::Reverse(source.module.bytes))
        });
        let workers = state.triage.plan().limits.job_count();
        let jobs = (workers / round.len()).max(1);
        let turns = round.iter().enumerate();
        in_turn(
            turns,
            &budget.share(1.0),
            |(index, &(signature, source))| {
                let share = (workers as f64 / (round.len() - index) as f64).min(1.0);
                let progress = format!("reducing {} of {}: {signature}", index + 1, round.len());
                (state.triage.tell)(&progress, false);
                let first = &groups[signature].sources[0];
                let reduce = || reduce(state, signature, source, first, jobs, budget, share);
                match surviving_panic(reduce) {
                    Ok(reduced) => reduced,
                    Err(panic) => put_off(state, source, &panic.to_string(), budget),
                }
            },
        )?;
    }
    Ok(())
}

/// What the events of one reduction add up to.
#[derive(Default)]
struct Course {
    tested: usize,
    trace: Vec<(usize, usize)>,
    findings: Findings,
    widened: Option<Signature>,
}

impl Course {
    fn observe(&mut self, event: Event, warn: impl Fn(&str)) {
        match event {
            Event::Started { input, .. } => self.trace.push((0, input.size())),
            Event::Rejected {
                case,
                reason: Rejection::Answered(answer),
                ..
            } => {
                self.tested += 1;
                if let Answer::Other(signature) = answer {
                    self.findings.offer(signature, case);
                }
            }
            Event::Gain { case, .. } | Event::FellBack { case, .. } => {
                self.tested += 1;
                self.trace.push((self.tested, case.size()));
            }
            Event::Widened(signature) => {
                self.findings.take_those_of(signature);
                self.widened = Some(signature.clone());
            }
            Event::Warning(text) => warn(text),
            Event::Rejected { .. }
            | Event::Readable(_)
            | Event::Note(_)
            | Event::Validated(_)
            | Event::Refused { .. }
            | Event::TestOutput(_) => {}
        }
    }
}

/// `first` is the bucket's first module.
fn reduce(
    state: &State,
    signature: &Signature,
    source: &Source,
    first: &Source,
    jobs: usize,
    budget: &Budget,
    share: f64,
) -> Result<()> {
    let (triage, origin) = (state.triage, &source.origin);
    let key = source.module.digest;
    let mut plan = state.plan_for(key);
    plan.limits.jobs = NonZeroUsize::new(jobs);
    let tester = triage.tester(signature, source.is_flaky);
    let input = state.load(source.module)?;
    let mut job = Job::new(&plan, input, &tester, budget.share(1.0));
    job.journal = Some(state.path(key, "journal"));
    job.turn_end = budget.left(share).map(|left| Instant::now() + left);
    let precedent = state.progress(first.module.digest);
    if precedent.finished
        && let Some(best) = precedent.best
    {
        job.precedent = Some(state.load(best)?);
    }
    // Answers from a state of version 1 are about the signature that the module had then.
    let bare_answers = state.path(key, "jsonl");
    if state.known().old_signatures.get(&key) == Some(signature) {
        job.known_answers = read_bare_answers(&bare_answers)?;
    }
    let mut course = Course::default();
    let warn = |text: &str| (triage.warn)(&format!("reducing {origin}: {text}"));
    let started = job.run(&mut |event| {
        course.observe(event, warn);
        Ok(())
    });
    state.note_written()?;
    let conclusion = match started {
        Ok(conclusion) => conclusion,
        Err(StartError::Stopped(_)) => return Ok(()),
        Err(StartError::Refused(cause)) => return give_up(state, source, &cause),
        Err(StartError::NotInteresting(_)) => {
            return put_off(state, source, "it does not fail again", budget);
        }
        Err(StartError::Failed(cause)) => {
            return put_off(state, source, &cause.to_string(), budget);
        }
    };
    if bare_answers.exists() {
        std::fs::remove_file(bare_answers)?;
    }

    let mut validity = conclusion.validity.iter();
    let is_invalid = validity.any(|own| matches!(own, Validity::Invalid(_)));
    let store = |case: &Case| state.store(case, is_invalid);
    let mut found = BTreeMap::new();
    // What candidates have met during an outage is no bug, and what they alone meet is not an application's.
    if conclusion.searched.ending.is_ok() && triage.captured.is_none() {
        for (signature, case) in course.findings.iter() {
            found.insert(signature.clone(), store(case)?);
        }
    }
    let result = &conclusion.searched.best;
    let best = store(result)?;
    let finished = conclusion.is_finished();
    let mut trace = course.trace;
    trace.push((course.tested, best.bytes));
    // A resumed job that ran out of time may not have got as far as its last turn.
    let earlier = state.progress(key).best;
    if finished || earlier.is_none_or(|earlier| best.bytes <= earlier.bytes) {
        let mut progress = Progress {
            finished,
            best: Some(best),
            trace,
            found,
            widened: course.widened,
            lineage: Vec::new(),
        };
        if finished && result.pipelines.is_none() {
            progress.lineage = result.modules[0].lineage();
        }
        state.record(Record::Reduced(key, progress))?;
    }
    if let Err(failure) = conclusion.searched.ending {
        return put_off(state, source, &failure.to_string(), budget);
    }
    if finished {
        let sizes = format!("from {} to {} bytes", source.module.bytes, best.bytes);
        (triage.tell)(&format!("reduced {origin} {sizes}: {signature}"), true);
    }
    Ok(())
}

/// For a module whose reduction has gone wrong. That costs only this module, unless the tool is the
/// cause. A rerun tries once more.
fn put_off(state: &State, source: &Source, cause: &str, budget: &Budget) -> Result<()> {
    let news = format!("cannot reduce {}: {cause}", source.origin);
    verdict::check_on_tool_after(state, source.module, &budget.share(1.0))
        .with_context(|| news.clone())?;
    (state.triage.warn)(&news);
    state.known().put_off.insert(source.module.digest);
    Ok(())
}

fn give_up(state: &State, source: &Source, cause: &str) -> Result<()> {
    (state.triage.tell)(&format!("cannot reduce {}: {cause}", source.origin), true);
    let key = source.module.digest;
    let mut progress = state.progress(key);
    progress.finished = true;
    state.record(Record::Reduced(key, progress))
}

/// A stored state may hold an unfinished reduction as a bare list of answers, with no version.
fn read_bare_answers(path: &Path) -> Result<Vec<(Digest, Answer)>> {
    let mut answers = Vec::new();
    if path.exists() {
        Journal::open(path)?.replay(|answer| {
            answers.push(answer);
            Ok(())
        })?;
    }
    Ok(answers)
}
