//! The buckets, and the modules that each has reduced, as a function of what is known.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::sort::{self, Entry};
use super::state::{Knowledge, State, Stored};
use super::summary::{Bucket, Fixed};
use super::{Outcome, Summary, Triage};
use crate::oracle::{Cancel, Digest, Signature, digest};

/// Failures that are met while reducing can lead to more, for ever if a message varies in a way
/// that no rule knows. Those that are so many reductions away from an input are not reduced.
const WAVES: usize = 2;

/// What has become of the baseline's buckets.
#[derive(Default)]
pub struct Known<'a> {
    /// Those whose reproducer still fails in the same way, with that module's path and digest.
    pub failing: BTreeMap<&'a str, (&'a Bucket, PathBuf, Digest)>,
    pub fixed: Vec<Fixed>,
}

impl Known<'_> {
    pub fn has(&self, signature: &str) -> bool {
        self.failing.contains_key(signature) || self.fixed.iter().any(|fixed| fixed.signature == signature)
    }
}

pub fn recheck_baseline<'a>(
    triage: &Triage,
    state: &State,
    baseline: Option<&'a Summary>,
    cancel: &Cancel,
) -> Result<Known<'a>> {
    let (mut known, script) = (Known::default(), triage.script()?);
    let Some((baseline, folder)) = baseline.zip(triage.baseline.as_ref()) else { return Ok(known) };
    for bucket in baseline.buckets.iter().filter(|bucket| !triage.is_ignored(&bucket.signature)) {
        let path = folder.join(&bucket.reduced);
        let module = triage.read(&path)?.to_bytes();
        match sort::verdict(triage, state, &script, &module, cancel)? {
            None => break,
            Some(now) if now.signature.as_ref() == Some(&bucket.signature) => {
                known.failing.insert(&bucket.signature, (bucket, path, digest(&module)));
            }
            Some(now) => known.fixed.push(Fixed {
                signature: bucket.signature.clone(),
                outcome: now.outcome,
                new_signature: now.signature,
            }),
        }
    }
    Ok(known)
}

/// A module that fails with a bucket's signature.
#[derive(Clone)]
pub struct Source {
    pub module: Stored,
    pub path: PathBuf,
    /// The input that it is, or was made from.
    pub origin: String,
}

#[derive(Default)]
pub struct Group {
    pub inputs: Vec<String>,
    /// The best first. Only a signature that the baseline alone has can have none.
    pub sources: Vec<Source>,
    /// How many of those are to be reduced.
    pub quota: usize,
}

impl Group {
    pub fn to_reduce(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().take(self.quota)
    }
}

pub fn groups(triage: &Triage, state: &State, entries: &[Entry], known: &Known) -> BTreeMap<Signature, Group> {
    let knowledge = state.known();
    let quota = |signature: &str, most: usize| {
        let is_done = known.failing.get(signature).is_some_and(|(bucket, ..)| bucket.finished);
        if is_done || triage.is_ignored(signature) { 0 } else { most.min(triage.per_bucket) }
    };
    let mut wave: BTreeMap<Signature, Group> = BTreeMap::new();
    for (entry, (bytes, digest)) in entries.iter().filter_map(|entry| Some((entry, entry.size_and_digest()?))) {
        let verdict = &knowledge.verdicts[&digest];
        let can_reduce = verdict.outcome == Outcome::Failed || triage.repeats.retries > 1;
        if let Some(signature) = verdict.signature.as_ref().filter(|_| can_reduce) {
            let module = Stored { invalid: knowledge.validity.get(&digest) == Some(&false), bytes, digest };
            let group = wave.entry(signature.clone()).or_default();
            group.inputs.push(entry.name.clone());
            group.sources.push(Source { module, path: entry.path.clone(), origin: entry.name.clone() });
        }
    }

    let (mut groups, mut most) = (BTreeMap::new(), usize::MAX);
    for depth in 1.. {
        for (signature, group) in &mut wave {
            group.sources.sort_by_key(|source| source.module);
            group.sources.dedup_by_key(|source| source.module);
            group.quota = quota(signature, most);
        }
        let (mut next, is_finished) = found_in(&wave, state, &knowledge);
        groups.append(&mut wave);
        next.retain(|signature, _| !groups.contains_key(signature));
        if next.is_empty() {
            break;
        }
        // Until a wave is finished, a smaller module may yet turn up.
        (wave, most) = (next, usize::from(is_finished && depth <= WAVES));
    }
    known.failing.keys().for_each(|&signature| _ = groups.entry(signature.into()).or_default());
    groups
}

/// The other failures that these groups' reductions have met, and whether all are finished.
fn found_in(
    wave: &BTreeMap<Signature, Group>,
    state: &State,
    knowledge: &Knowledge,
) -> (BTreeMap<Signature, Group>, bool) {
    let (mut groups, mut is_finished) = (BTreeMap::<_, Group>::new(), true);
    for source in wave.values().flat_map(Group::to_reduce) {
        let progress = knowledge.reductions.get(&source.module.digest);
        is_finished &= progress.is_some_and(|progress| progress.finished);
        for (signature, &module) in progress.iter().flat_map(|progress| &progress.found) {
            let found = Source { module, path: state.path(module.digest, "spv"), origin: source.origin.clone() };
            groups.entry(signature.clone()).or_default().sources.push(found);
        }
    }
    (groups, is_finished)
}
