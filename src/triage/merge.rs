//! Joins the output folders of shards into one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::summary::{self, Bucket, Fate, History, Input, SCHEMA_VERSION, SIGNATURE_VERSION};
use super::{InputStatus, Shard, Summary, pages, reports, state};
use crate::oracle::signature::General;

pub fn merge(folders: &[PathBuf], output: &Path, warn: &dyn Fn(&str)) -> Result<Summary> {
    let parts = folders.iter().map(|folder| Summary::read(folder));
    let mut parts = parts.collect::<Result<Vec<_>>>()?;
    // A shard that has failed may not know its command.
    let is_sound = |part: &Summary| part.error.is_none();
    let first = parts.iter().position(is_sound).unwrap_or(0);
    let command = parts[first].command.clone();
    for (part, folder) in parts.iter().zip(folders) {
        if part.command != command && is_sound(part) {
            warn(&format!(
                "{} is of another command than {}: {}",
                folder.display(),
                folders[first].display(),
                part.command
            ));
        }
    }
    let (_lock, name) = (state::lock(output)?, output.display());
    ensure!(
        !output.join(state::JOURNAL).exists(),
        "{name} is the folder of a triage; give the merge one of its own"
    );
    if let Some(file) = summary::foreign_file(output) {
        bail!("{name} has a {file} that no merge wrote there");
    }
    let scrubbed = parts.iter().any(|part| part.scrubbed);
    if scrubbed {
        reports::withdraw_unscrubbed(output)?;
    }
    let versions = BTreeSet::from_iter(parts.iter().map(|part| part.signature_version));
    if versions.len() > 1 {
        warn(
            "some shards have the signatures of an older spvmin, so one bug may have two buckets; \
             rerun those shards to bring them up to date",
        );
    }
    let mut errors = Vec::new();
    for (part, folder) in parts.iter_mut().zip(folders) {
        if let Some(error) = &part.error {
            errors.push(format!("{}: {error}", folder.display()));
            // These may be the baseline's, and not of tonight.
            part.inputs.clear();
            for bucket in &mut part.buckets {
                bucket.inputs.clear();
            }
        }
    }

    let mut by_signature: BTreeMap<&str, Vec<Share>> = BTreeMap::new();
    let mut inputs: Vec<Input> = parts.iter().flat_map(|part| part.inputs.clone()).collect();
    let buckets = parts.iter().flat_map(|part| &part.buckets);
    let general = General::among(buckets.map(|bucket| &bucket.signature));
    for (part, folder) in parts.iter().zip(folders) {
        for bucket in &part.buckets {
            let same = by_signature
                .entry(general.of(&bucket.signature))
                .or_default();
            same.push(Share {
                bucket,
                folder,
                may_publish: part.scrubbed || !scrubbed,
            });
        }
    }
    let is_pending = |input: &Input| input.outcome == InputStatus::Pending;
    inputs.sort_by_key(|input| (PathBuf::from(&input.path), is_pending(input)));
    // Folders of different inputs may use one name.
    inputs.dedup_by(|next, first| next.path == first.path && (is_pending(next) || next == first));

    let fates = |list: fn(&Summary) -> &Vec<Fate>| {
        let all = parts.iter().flat_map(list);
        let by_signature = BTreeMap::from_iter(all.map(|fate| (&fate.signature, fate.clone())));
        Vec::from_iter(by_signature.into_values())
    };
    let dates = parts.iter().map(|part| &part.date);
    let buckets = by_signature
        .iter()
        .map(|(signature, same)| join(signature, same, output));
    let mut summary = Summary {
        schema_version: SCHEMA_VERSION,
        signature_version: versions.first().copied().unwrap_or(SIGNATURE_VERSION),
        date: dates.min().cloned().unwrap_or_default(),
        error: (!errors.is_empty()).then(|| errors.join("\n")),
        command,
        program_digests: parts
            .iter()
            .flat_map(|it| it.program_digests.clone())
            .collect(),
        optional_programs: parts
            .iter()
            .map(|it| it.optional_programs)
            .max()
            .unwrap_or(0),
        scrubbed,
        shards: sorted_set(parts.iter().flat_map(|part| &part.shards)),
        complete: parts.iter().all(|part| part.complete),
        cut_short: !errors.is_empty(),
        buckets: buckets.collect::<Result<_>>()?,
        fixed: fates(|part| &part.fixed),
        changed: fates(|part| &part.changed),
        fixed_earlier: fates(|part| &part.fixed_earlier),
        ignored: sorted_set(parts.iter().flat_map(|part| &part.ignored)),
        inputs,
        capture: None,
    };
    summary.complete &= summary.missing_shard().is_none();
    summary.drop_false_fixes();
    pages::write(&mut summary, output)?;
    Ok(summary)
}

impl Summary {
    /// The first share of the inputs that this does not cover.
    pub fn missing_shard(&self) -> Option<Shard> {
        let peers = |&Shard { count, .. }| (1..=count).map(move |index| Shard { index, count });
        let mut all = self.shards.iter().flat_map(peers);
        all.find(|shard| !self.shards.contains(shard))
    }
}

/// One shard's part of a bucket.
struct Share<'a> {
    bucket: &'a Bucket,
    folder: &'a Path,
    may_publish: bool,
}

/// One bucket from those of one bug. The report of the smallest reproducer is copied.
fn join(signature: &str, same: &[Share], output: &Path) -> Result<Bucket> {
    let rank = |share: &&Share| {
        let has_report = share.may_publish && share.bucket.has_report();
        (
            share.bucket.signature != signature,
            !has_report,
            share.bucket.reduced_bytes,
        )
    };
    let best = same
        .iter()
        .min_by_key(rank)
        .expect("a signature has a bucket");
    let mut smallest = best.bucket.clone();
    reports::hand_on(&mut smallest, best.folder, output, best.may_publish)?;
    let buckets = || same.iter().map(|share| share.bucket);
    let inputs = BTreeSet::from_iter(buckets().flat_map(|bucket| &bucket.inputs).map(Path::new));
    // What any shard can say of its past holds for all.
    let histories = buckets().map(|bucket| bucket.history);
    let history = histories.filter(|&it| it != History::New).max();
    let history = history.unwrap_or(History::New);
    let dates = buckets().map(|bucket| &bucket.first_seen);
    Ok(Bucket {
        status: history.status(),
        history,
        first_seen: dates.min().cloned().unwrap_or_default(),
        previous_signatures: sorted_set(buckets().flat_map(|it| &it.previous_signatures)),
        found_while_reducing: buckets().all(|bucket| bucket.found_while_reducing),
        inputs: Vec::from_iter(inputs.iter().map(|path| path.display().to_string())),
        ..smallest
    })
}

fn sorted_set<'a, T: Ord + Clone + 'a>(items: impl Iterator<Item = &'a T>) -> Vec<T> {
    BTreeSet::from_iter(items).into_iter().cloned().collect()
}
