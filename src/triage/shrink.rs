//! Reduces the best few modules of each bucket, sharing out the workers and the time.
//!
//! Every answer of the command goes into the reduction's own journal. The search is deterministic,
//! so one that was cut short starts over, and gets back to where it was without a run.

use std::collections::BTreeMap;
use std::io;
use std::time::Instant;

use anyhow::Result;

use super::baseline::Known;
use super::classify::Entry;
use super::journal::Journal;
use super::plan::{self, Source};
use super::state::{Progress, Record, State};
use super::{Budget, Triage, in_turn};
use crate::ir::{Map, Module};
use crate::oracle::{Answer, Cancel, Digest, Oracle, Script, Signature, Test, Validity, digest};
use crate::reduce::{Event, Findings, Reduction};
use crate::{Error, Stop};

/// A turn lasts at least so many runs of the command, or it would end before its first gain.
const LEAST_RUNS: u32 = 20;

pub fn shrink(
    triage: &Triage,
    state: &State,
    entries: &[Entry],
    known: &Known,
    budget: &Budget,
) -> Result<()> {
    while !budget.share(1.0).is_set() {
        let groups = plan::groups(triage, state, entries, known);
        let is_open = |source: &&Source| !state.known().is_reduced(source.module.digest);
        // With a time limit, no bucket starts its second module before each has had its turn.
        let per_round = if budget.end.is_some() { 1 } else { usize::MAX };
        let mut round = Vec::new();
        for (signature, group) in &groups {
            round.extend(
                group
                    .to_reduce()
                    .filter(is_open)
                    .take(per_round)
                    .map(|source| (signature, source)),
            );
        }
        if round.is_empty() {
            break;
        }
        // The time may not reach all, so the least served go first. Then the largest, so that none
        // is left to run alone at the end.
        round.sort_by_cached_key(|&(signature, source)| {
            let known = state.known();
            let tried = groups[signature]
                .to_reduce()
                .filter_map(|source| known.reductions.get(&source.module.digest));
            let runs: usize = tried
                .filter_map(|progress| progress.trace.last())
                .map(|&(runs, _)| runs)
                .sum();
            (runs, std::cmp::Reverse(source.module.bytes))
        });
        let workers = triage.options.job_count();
        in_turn(
            round.iter().enumerate(),
            &budget.share(1.0),
            |(index, &(signature, source))| {
                let share = (workers as f64 / (round.len() - index) as f64).min(1.0);
                (triage.tell)(
                    &format!("reducing {} of {}: {signature}", index + 1, round.len()),
                    false,
                );
                reduce(
                    triage,
                    state,
                    signature,
                    source,
                    (workers / round.len()).max(1),
                    budget,
                    share,
                )
            },
        )?;
    }
    Ok(())
}

/// A test that writes down its answers.
struct Recording<'a> {
    test: Test<'a>,
    answers: Journal<(Digest, Answer)>,
}

impl Oracle for Recording<'_> {
    fn is_interesting(&self, module: &[u8], cancel: &Cancel) -> io::Result<bool> {
        let record = (digest(module), self.test.answer(module, cancel)?);
        if !cancel.is_set() {
            self.answers
                .append(&record)
                .map_err(|error| io::Error::other(format!("{error:#}")))?;
        }
        Ok(self.test.note(record.0, record.1))
    }
}

fn reduce(
    triage: &Triage,
    state: &State,
    signature: &Signature,
    source: &Source,
    jobs: usize,
    budget: &Budget,
    share: f64,
) -> Result<()> {
    let (key, input, cancel) = (
        source.module.digest,
        state.load(source.module)?,
        &budget.share(1.0),
    );
    let give_up = |cause: &str| {
        (triage.tell)(&format!("cannot reduce {}: {cause}", source.origin), true);
        let earlier = state
            .known()
            .reductions
            .get(&key)
            .cloned()
            .unwrap_or_default();
        state.record(Record::Reduced(
            key,
            Progress {
                finished: true,
                ..earlier
            },
        ))
    };
    let reduction = match Reduction::new(input.clone(), &triage.options, cancel) {
        _ if cancel.is_set() => return Ok(()),
        Err(Error::Refused(cause)) => return give_up(&cause),
        reduction => reduction?,
    };
    let (mut test, start) = (
        Test::new(triage.script()?, &triage.condition, triage.repeats),
        Instant::now(),
    );
    test.signature = Some(signature.clone());
    // It has failed before, so one miss is no reason to give up.
    let mut answers = (0..3).map(|_| test.is_interesting(&input.to_bytes(), cancel));
    match answers
        .find(|answer| !matches!(answer, Ok(false)))
        .transpose()?
    {
        _ if cancel.is_set() => return Ok(()),
        None => return give_up("it does not fail again"),
        Some(_) => {
            test.script.timeout = triage
                .timeout
                .or(Some(Script::timeout_after(start.elapsed())))
        }
    }
    let cancel = &budget.turn(share, LEAST_RUNS * start.elapsed());

    let (path, mut recalled) = (state.path(key, "jsonl"), Map::default());
    let answers = Journal::open(&path, |(digest, answer)| {
        Ok(_ = recalled.insert(digest, test.note(digest, answer)))
    })?;
    let oracle = Recording { test, answers };
    let (mut tested, mut trace, mut findings) = (0, vec![(0, input.size())], Findings::default());
    let outcome = reduction.run(&oracle, jobs, recalled, cancel, &mut |event| {
        match event {
            Event::Rejected {
                invalid: Some(_), ..
            } => return Ok(()),
            Event::Rejected { module, digest, .. } => {
                _ = oracle
                    .test
                    .other_failure(digest)
                    .map(|other| findings.offer(&other, module))
            }
            Event::Gain { module, .. } | Event::FellBack { module } => {
                trace.push((tested + 1, module.size()))
            }
        }
        tested += 1;
        Ok(())
    })?;
    trace.push((tested, outcome.module.size()));

    let store =
        |module: &Module| state.store(module, matches!(reduction.validity, Validity::Invalid(_)));
    let found = findings
        .iter()
        .map(|(signature, module)| Ok((signature.clone(), store(module)?)));
    let found = found.collect::<Result<BTreeMap<_, _>>>()?;
    let (best, finished) = (store(&outcome.module)?, outcome.stop == Stop::Finished);
    // A replay that ran out of time may not have got as far as the last try.
    let earlier = state
        .known()
        .reductions
        .get(&key)
        .and_then(|earlier| earlier.best);
    if finished || earlier.is_none_or(|earlier| best.bytes <= earlier.bytes) {
        state.record(Record::Reduced(
            key,
            Progress {
                finished,
                best: Some(best),
                trace,
                found,
            },
        ))?;
    }
    if finished {
        std::fs::remove_file(path)?;
        (triage.tell)(
            &format!(
                "reduced {} from {} to {} bytes: {signature}",
                source.origin,
                input.size(),
                best.bytes
            ),
            true,
        );
    }
    Ok(())
}
