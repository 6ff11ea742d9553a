//! The buckets, and the modules that each has reduced, as a function of what is known.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use super::baseline::{Known, Old};
use super::entry::{Contents, Entry};
use super::state::{Knowledge, State, Stored};
use crate::ir::Map;
use crate::oracle::Signature;
use crate::oracle::signature::{General, Kind};

/// Failures that are met while reducing can lead to more, for ever if a message varies in a way
/// that no rule knows. Those that are so many reductions away from an input are not reduced,
const WAVES: usize = 2;
/// and one input leads to no more buckets than this, besides its own.
const MOST_FOUND: usize = 3;

/// A module that fails with a bucket's signature.
#[derive(Clone)]
pub struct Source {
    pub module: Stored,
    /// The input that it is, or was made from.
    pub origin: String,
    pub is_flaky: bool,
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

    /// Those that are to be reduced or shown.
    pub fn chosen(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().take(self.quota.max(1))
    }

    pub fn is_reduced(&self, knowledge: &Knowledge) -> bool {
        self.to_reduce()
            .all(|source| knowledge.is_reduced(source.module.digest))
    }

    fn add(&mut self, module: Stored, origin: &str, is_flaky: bool) {
        let origin = origin.into();
        self.sources.push(Source {
            module,
            origin,
            is_flaky,
        });
    }
}

/// The signatures that have lost a payload, tonight or before. Each takes in those that have one.
pub fn general(knowledge: &Knowledge, known: &Known) -> General {
    let widened = knowledge.reductions.values().flat_map(|it| &it.widened);
    let sorted = knowledge
        .classifications
        .values()
        .flat_map(|it| &it.signature);
    General::among(widened.chain(sorted).chain(known.ancestors.keys()))
}

pub fn groups(state: &State, entries: &[Entry], known: &Known) -> BTreeMap<Signature, Group> {
    let triage = state.triage;
    let knowledge = state.known();
    let quota = |signature: &str, most: usize| {
        let is_done = known.failing.get(signature).is_some_and(Old::is_finished);
        if is_done || triage.is_ignored(signature) {
            0
        } else if Kind::of(signature) == Kind::Hang {
            // Each of its gains costs the whole time limit.
            triage.per_bucket.min(most).min(1)
        } else {
            most.min(triage.per_bucket)
        }
    };
    let general = general(&knowledge, known);
    let mut wave: BTreeMap<Signature, Group> = BTreeMap::new();
    for entry in entries {
        if let Some((bytes, digest)) = entry.size_and_digest()
            && let verdict = &knowledge.classifications[&digest]
            && let Some(signature) = &verdict.signature
        {
            let module = Stored {
                invalid: knowledge.validity.get(&digest) == Some(&false),
                bytes,
                digest,
            };
            let group = wave.entry(general.of(signature).clone()).or_default();
            group.inputs.push(entry.name.clone());
            group.add(module, &entry.name, verdict.is_flaky);
        }
    }

    for (signature, old) in &known.failing {
        let group = wave.entry(general.of(signature).clone()).or_default();
        group.add(old.reproducer, &old.bucket.origin, old.bucket.flaky);
    }

    let (mut groups, mut most) = (BTreeMap::new(), usize::MAX);
    let mut bred = Map::default();
    for depth in 1.. {
        for (signature, group) in &mut wave {
            group
                .sources
                .sort_by_key(|source| (source.is_flaky, source.module));
            group.sources.dedup_by_key(|source| source.module);
            group.quota = quota(signature, most);
        }
        let mut next = found_in(&wave, &knowledge, &general);
        let is_finished = wave.values().all(|group| group.is_reduced(&knowledge));
        groups.append(&mut wave);
        next.retain(|signature, _| !groups.contains_key(signature));
        limit_breeding(&mut next, &mut bred);
        if next.is_empty() {
            break;
        }
        // Until a wave is finished, a smaller module may yet turn up.
        most = if is_finished && depth <= WAVES { 1 } else { 0 };
        wave = next;
    }
    groups
}

/// The other failures that these groups' reductions have met.
fn found_in(
    wave: &BTreeMap<Signature, Group>,
    knowledge: &Knowledge,
    general: &General,
) -> BTreeMap<Signature, Group> {
    let mut groups = BTreeMap::<_, Group>::new();
    for source in wave.values().flat_map(|group| &group.sources) {
        let progress = knowledge.reductions.get(&source.module.digest);
        for (signature, &module) in progress.iter().flat_map(|progress| &progress.found) {
            let group = groups.entry(general.of(signature).clone()).or_default();
            group.add(module, &source.origin, false);
        }
    }
    groups
}

/// Keeps the failures that matter most: crashes, then those that most reductions have met. `bred`
/// counts the buckets that each input has led to.
fn limit_breeding(found: &mut BTreeMap<Signature, Group>, bred: &mut Map<String, usize>) {
    let mut all = Vec::from_iter(std::mem::take(found));
    all.sort_by_cached_key(|(signature, group)| {
        (Kind::of(signature), Reverse(group.sources.len()))
    });
    for (signature, group) in all {
        for source in &group.sources {
            let count = bred.entry(source.origin.clone()).or_default();
            if *count < MOST_FOUND {
                *count += 1;
                found.insert(signature, group);
                break;
            }
        }
    }
}

/// Copies into the state the inputs that are to be reduced or shown, since the job that made them
/// may clear them away. One that has gone or changed already becomes unreadable, and the next stands in.
pub fn copy_inputs(state: &State, entries: &mut [Entry], known: &Known) -> Result<()> {
    loop {
        let groups = groups(state, entries, known);
        let chosen = groups.values().flat_map(Group::chosen);
        let missing = chosen.filter(|source| !state.file_of(source.module.digest).exists());
        let mut missing: Map<&str, Stored> = missing
            .map(|source| (&*source.origin, source.module))
            .collect();
        let mut has_lost = false;
        for entry in entries.iter_mut() {
            let Some(wanted) = missing.remove(&*entry.name) else {
                continue;
            };
            if let Ok(case) = state.triage.read_input(entry)
                && case.subject().digest() == wanted.digest
            {
                state.store(&case, wanted.invalid)?;
            } else {
                let cause = "it went or changed during the run, or is past a limit";
                entry.contents = Contents::Unreadable(cause.into());
                has_lost = true;
            }
        }
        if !has_lost {
            return Ok(());
        }
    }
}
