//! The buckets, and the modules that each has reduced, as a function of what is known.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Triage;
use super::baseline::Known;
use super::entry::{Contents, Entry};
use super::state::{Knowledge, State, Stored};
use crate::ir::Map;
use crate::oracle::Signature;
use crate::oracle::signature::Kind;

/// Failures that are met while reducing can lead to more, for ever if a message varies in a way
/// that no rule knows. Those that are so many reductions away from an input are not reduced.
const WAVES: usize = 2;

/// A module that fails with a bucket's signature.
#[derive(Clone)]
pub struct Source {
    pub module: Stored,
    /// The input that it is, or was made from.
    pub origin: String,
}

#[derive(Default)]
pub struct Group {
    pub inputs: Vec<String>,
    /// The best first. There is at least one.
    pub sources: Vec<Source>,
    /// How many of those are to be reduced.
    pub quota: usize,
}

impl Group {
    pub fn to_reduce(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().take(self.quota)
    }
}

pub fn groups(
    triage: &Triage,
    state: &State,
    entries: &[Entry],
    known: &Known,
) -> BTreeMap<Signature, Group> {
    let knowledge = state.known();
    let quota = |signature: &str, most: usize| {
        let is_done = known
            .failing
            .get(signature)
            .is_some_and(|old| old.is_finished());
        if is_done || triage.is_ignored(signature) {
            0
        } else if Kind::of(signature) == Kind::Hang {
            // Each of its gains costs the whole time limit.
            triage.per_bucket.min(most).min(1)
        } else {
            most.min(triage.per_bucket)
        }
    };
    let mut wave: BTreeMap<Signature, Group> = BTreeMap::new();
    for (entry, (bytes, digest)) in entries
        .iter()
        .filter_map(|entry| Some((entry, entry.size_and_digest()?)))
    {
        let verdict = &knowledge.classifications[&digest];
        if let Some(signature) = triage.bucket_of(verdict) {
            let module = Stored {
                invalid: knowledge.validity.get(&digest) == Some(&false),
                bytes,
                digest,
            };
            let group = wave.entry(signature.clone()).or_default();
            group.inputs.push(entry.name.clone());
            group.sources.push(Source {
                module,
                origin: entry.name.clone(),
            });
        }
    }

    for (signature, old) in &known.failing {
        let source = Source {
            module: old.reproducer,
            origin: old.bucket.origin.clone(),
        };
        wave.entry(signature.clone())
            .or_default()
            .sources
            .push(source);
    }

    let (mut groups, mut most) = (BTreeMap::new(), usize::MAX);
    for depth in 1.. {
        for (signature, group) in &mut wave {
            group.sources.sort_by_key(|source| source.module);
            group.sources.dedup_by_key(|source| source.module);
            group.quota = quota(signature, most);
        }
        let (mut next, is_finished) = found_in(&wave, &knowledge);
        groups.append(&mut wave);
        next.retain(|signature, _| !groups.contains_key(signature));
        if next.is_empty() {
            break;
        }
        // Until a wave is finished, a smaller module may yet turn up.
        most = if is_finished && depth <= WAVES { 1 } else { 0 };
        wave = next;
    }
    groups
}

/// The other failures that these groups' reductions have met, and whether all are finished.
fn found_in(
    wave: &BTreeMap<Signature, Group>,
    knowledge: &Knowledge,
) -> (BTreeMap<Signature, Group>, bool) {
    let mut groups = BTreeMap::<_, Group>::new();
    for source in wave.values().flat_map(|group| &group.sources) {
        let progress = knowledge.reductions.get(&source.module.digest);
        for (signature, &module) in progress.iter().flat_map(|progress| &progress.found) {
            groups
                .entry(signature.clone())
                .or_default()
                .sources
                .push(Source {
                    module,
                    origin: source.origin.clone(),
                });
        }
    }
    (
        groups,
        wave.values()
            .flat_map(Group::to_reduce)
            .all(|source| knowledge.is_reduced(source.module.digest)),
    )
}

/// Copies into the state the inputs that are to be reduced or shown, since the job that made them
/// may clear them away. One that has gone or changed already becomes unreadable, and the next stands in.
pub fn copy_inputs(
    triage: &Triage,
    state: &State,
    entries: &mut [Entry],
    known: &Known,
) -> Result<()> {
    loop {
        let groups = groups(triage, state, entries, known);
        let chosen = groups
            .values()
            .flat_map(|group| group.sources.iter().take(group.quota.max(1)));
        let missing = chosen.filter(|source| !state.file_of(source.module.digest).exists());
        let mut missing: Map<&str, Stored> = missing
            .map(|source| (&*source.origin, source.module))
            .collect();
        let mut has_lost = false;
        for entry in entries.iter_mut() {
            let Some(wanted) = missing.remove(&*entry.name) else {
                continue;
            };
            match triage
                .read_input(entry)
                .ok()
                .filter(|case| case.subject().digest() == wanted.digest)
            {
                Some(case) => _ = state.store(&case, wanted.invalid)?,
                None => {
                    (entry.contents, has_lost) = (
                        Contents::Unreadable(
                            "it went or changed during the run, or is past a limit".into(),
                        ),
                        true,
                    )
                }
            }
        }
        if !has_lost {
            return Ok(());
        }
    }
}
