//! Carries on from folders with older signatures. In version 1 all silent crashes were `SIGSEGV`,
//! and an error could be named after a warning. In version 2 all hangs were `hang`. So one old bucket
//! may be several new ones, and an old reproducer may not show its input's bug.

use anyhow::Result;

use super::baseline::{Known, old_signatures};
use super::entry::Entry;
use super::state::{Progress, Record, State};
use super::summary::SIGNATURE_VERSION;
use super::{InputStatus, in_turn, plan, verdict};
use crate::oracle::Signature;
use crate::oracle::signature::{self, Kind};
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
    let of_version = |version| {
        let buckets = baseline.buckets.iter();
        Vec::from_iter(buckets.filter(|bucket| bucket.signature_version == version))
    };
    let (buckets, second) = (of_version(1), of_version(2));
    let mut candidates = Vec::from_iter(buckets.iter().map(|bucket| &bucket.signature));
    candidates.extend(&baseline.ignored);

    for (new, group) in plan::groups(state, entries, known) {
        // All wrong values had one bucket, which does not vouch for the bugs of other inputs.
        let mut all = buckets.iter().chain(&second);
        if let Some(&lump) = all.find(|it| signature::lacks_culprit(&it.signature, &new)) {
            if group.inputs.iter().any(|input| lump.inputs.contains(input)) {
                known.descend(&new, lump);
            }
            continue;
        }
        for &bucket in &second {
            if signature::was_called(&new, &bucket.signature) {
                known.descend(&new, bucket);
            }
        }
        if baseline.signature_version > 1 {
            continue;
        }
        // A hang had no bucket.
        if Kind::of(&new) == Kind::Hang {
            if baseline.count(InputStatus::TimedOut) > 0 {
                known.ancestors.entry(new).or_default();
            }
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
        let Some(wanted) = signature_of(source)? else {
            return Ok(());
        };
        let widened = old
            .widened
            .clone()
            .filter(|it| signature::fits(it, &wanted));
        let wanted = widened.as_ref().unwrap_or(&wanted);
        if !signature_of(best.digest)?.is_some_and(|it| signature::shows(wanted, &it)) {
            return Ok(());
        }
        let mut progress = Progress {
            found: Default::default(),
            widened,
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
