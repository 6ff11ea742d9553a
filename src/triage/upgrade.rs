//! Carries on from folders whose signatures are of version 1. Those held less: all silent crashes
//! were `SIGSEGV`, and an error could be named after a warning. So one old bucket may be several
//! new ones, and an old reproducer may not show its input's bug.

use anyhow::Result;

use super::baseline::{Known, old_signatures};
use super::entry::Entry;
use super::state::{Progress, Record, State};
use super::summary::SIGNATURE_VERSION;
use super::{InputStatus, in_turn, plan, verdict};
use crate::oracle::{Signature, signature};
use crate::tools::{Cancel, Digest};

/// Marks as known those of tonight's buckets that an old baseline has under another name.
pub fn recognize_buckets(
    state: &State,
    entries: &[Entry],
    known: &mut Known,
    cancel: &Cancel,
) -> Result<()> {
    let is_old = |version| version < SIGNATURE_VERSION;
    let Some(baseline) = known.baseline.filter(|it| is_old(it.signature_version)) else {
        return Ok(());
    };
    // A hang had no bucket.
    if baseline.count(InputStatus::TimedOut) > 0 {
        known.ancestors.entry(signature::HANG.into()).or_default();
    }
    let buckets = baseline.buckets.iter();
    let buckets = Vec::from_iter(buckets.filter(|bucket| is_old(bucket.signature_version)));
    let mut candidates = Vec::from_iter(buckets.iter().map(|bucket| &bucket.signature));
    candidates.extend(&baseline.ignored);

    for (new, group) in plan::groups(state, entries, known) {
        if new == signature::HANG {
            continue;
        }
        for source in group.chosen() {
            if known.ancestors.contains_key(&new) {
                break;
            }
            for old in old_signatures(state, source.module, &candidates, cancel)? {
                let ancestors = known.ancestors.entry(new.clone()).or_default();
                ancestors.extend(buckets.iter().filter(|bucket| bucket.signature == *old));
            }
        }
    }
    Ok(())
}

/// Takes over each reduction of an old state, or of an earlier build of the tool, whose result still has the signature of its source.
/// The others start afresh.
pub fn adopt_reductions(state: &State, cancel: &Cancel) -> Result<()> {
    let mut old = state.known().old_reductions.clone();
    old.retain(|source, _| !state.known().reductions.contains_key(source));
    let signature_of = |digest: Digest| -> Result<Option<Signature>> {
        if let Some(verdict) = state.verdict(digest) {
            return Ok(verdict.signature);
        }
        let Ok(case) = state.load_by_digest(digest) else {
            return Ok(None);
        };
        let verdict = verdict::judge(state, &case.subject(), state.triage.retries(), cancel)?;
        Ok(verdict.and_then(|verdict| verdict.signature))
    };
    in_turn(old.into_iter(), cancel, |(source, old)| {
        let Some(best) = old.best else {
            return Ok(());
        };
        let wanted = signature_of(source)?;
        if wanted.is_none() || signature_of(best.digest)? != wanted {
            return Ok(());
        }
        let mut progress = Progress {
            found: Default::default(),
            ..old
        };
        for module in old.found.into_values() {
            if let Some(signature) = signature_of(module.digest)? {
                let smallest = progress.found.entry(signature).or_insert(module);
                *smallest = module.min(*smallest);
            }
        }
        if !cancel.is_set() {
            state.record(Record::Reduced(source, progress))?;
        }
        Ok(())
    })
}
