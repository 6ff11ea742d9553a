//! What has become of an earlier night's buckets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

use super::state::{State, Stored};
use super::summary::{Bucket, Fixed};
use super::{Budget, InputStatus, Summary, Triage, classify, in_turn};
use crate::report::{self, command_line};

/// A reproducer counts as fixed once it has passed so many times.
const ATTEMPTS: usize = 3;

#[derive(Default)]
pub struct Known<'a> {
    pub signatures: BTreeSet<&'a str>,
    /// Those whose reproducer has not been seen to stop failing.
    pub failing: BTreeMap<&'a str, Old<'a>>,
    pub fixed: Vec<Fixed>,
}

pub struct Old<'a> {
    pub bucket: &'a Bucket,
    pub reproducer: Stored,
    pub original: PathBuf,
}

/// Reruns the reproducers, for up to a quarter of the time.
pub fn recheck<'a>(
    triage: &Triage,
    state: &State,
    baseline: Option<&'a Summary>,
    budget: &Budget,
) -> Result<Known<'a>> {
    let mut known = Known::default();
    let Some((baseline, folder)) = baseline.zip(triage.baseline.as_ref()) else {
        return Ok(known);
    };
    if baseline.command != command_line(&triage.script.command, 1) {
        (triage.warn)(&format!(
            "the baseline is of another command: {}",
            baseline.command
        ));
    }
    for bucket in baseline
        .buckets
        .iter()
        .filter(|bucket| !triage.is_ignored(&bucket.signature))
    {
        known.signatures.insert(&bucket.signature);
        let path = folder.join(&bucket.reduced);
        match triage.read(&path) {
            Ok(module) => {
                let (reproducer, original) = (
                    state.store(&module, false)?,
                    path.with_file_name(report::ORIGINAL),
                );
                known.failing.insert(
                    &bucket.signature,
                    Old {
                        bucket,
                        reproducer,
                        original,
                    },
                );
            }
            Err(error) => {
                (triage.warn)(&format!("a reproducer of the baseline is lost: {error:#}"))
            }
        }
    }
    in_turn(known.failing.values(), &budget.share(0.25), |old| {
        let (module, attempts) = (
            state.load(old.reproducer)?.to_bytes(),
            triage.criteria.repeats.retries.max(ATTEMPTS),
        );
        classify::judge(triage, state, &module, attempts, &budget.share(1.0)).map(drop)
    })?;
    known.failing.retain(|&signature, old| {
        let now = state
            .known()
            .classifications
            .get(&old.reproducer.digest)
            .cloned();
        let changed = now.filter(|now| {
            now.outcome != InputStatus::TimedOut && now.signature.as_deref() != Some(signature)
        });
        let Some(now) = changed else { return true };
        known.fixed.push(Fixed {
            signature: signature.into(),
            outcome: now.outcome,
            new_signature: now.signature,
        });
        false
    });
    Ok(known)
}
