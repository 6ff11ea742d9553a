//! Joins the output folders of shards into one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::summary::{self, Bucket, Input, SCHEMA_VERSION};
use super::{InputStatus, Shard, Summary, state};
use crate::report;

pub fn merge(folders: &[PathBuf], output: &Path, warn: &dyn Fn(&str)) -> Result<Summary> {
    let parts = folders
        .iter()
        .map(|folder| Summary::read(folder))
        .collect::<Result<Vec<_>>>()?;
    for (part, folder) in parts
        .iter()
        .zip(folders)
        .filter(|(part, _)| part.command != parts[0].command)
    {
        warn(&format!(
            "{} is of another command than {}: {}",
            folder.display(),
            folders[0].display(),
            part.command
        ));
    }
    let (_lock, name) = (state::lock(output)?, output.display());
    ensure!(
        !output.join(state::FOLDER).exists(),
        "{name} is the folder of a triage; give the merge one of its own"
    );
    let foreign = summary::FILES
        .into_iter()
        .find(|file| output.join(file).exists() && !summary::is_own(output, file));
    ensure!(
        foreign.is_none(),
        "{name} has a {} that no merge wrote there",
        foreign.unwrap_or_default()
    );

    let mut by_signature: BTreeMap<&str, Vec<(&Bucket, &PathBuf)>> = BTreeMap::new();
    let mut inputs: Vec<Input> = parts.iter().flat_map(|part| part.inputs.clone()).collect();
    for (part, folder) in parts.iter().zip(folders) {
        part.buckets.iter().for_each(|bucket| {
            by_signature
                .entry(&bucket.signature)
                .or_default()
                .push((bucket, folder))
        });
    }
    inputs.sort_by_key(|input| {
        (
            PathBuf::from(&input.path),
            input.outcome == InputStatus::Pending,
        )
    });
    // Folders of different inputs may use one name.
    inputs.dedup_by(|later, first| {
        later.path == first.path && (later.outcome == InputStatus::Pending || later == first)
    });

    let fixed = parts
        .iter()
        .flat_map(|part| &part.fixed)
        .map(|fixed| (&fixed.signature, fixed.clone()));
    let shards = BTreeSet::from_iter(parts.iter().flat_map(|part| part.shards.iter().copied()));
    let mut summary = Summary {
        schema_version: SCHEMA_VERSION,
        command: parts
            .first()
            .map(|part| part.command.clone())
            .unwrap_or_default(),
        shards: shards.into_iter().collect(),
        complete: parts.iter().all(|part| part.complete),
        buckets: by_signature
            .into_values()
            .map(|same| join(&same, output))
            .collect::<Result<_>>()?,
        fixed: BTreeMap::from_iter(fixed).into_values().collect(),
        ignored: BTreeSet::from_iter(parts.iter().flat_map(|part| part.ignored.clone()))
            .into_iter()
            .collect(),
        inputs,
    };
    summary.complete &= summary.missing_shard().is_none();
    summary.write(output)?;
    Ok(summary)
}

impl Summary {
    /// The first share of the inputs that this does not cover.
    pub fn missing_shard(&self) -> Option<Shard> {
        let all = self
            .shards
            .iter()
            .flat_map(|&Shard { count, .. }| (1..=count).map(move |index| Shard { index, count }));
        all.into_iter().find(|shard| !self.shards.contains(shard))
    }
}

/// One bucket from those with one signature. The report of the smallest reproducer is copied.
fn join(same: &[(&Bucket, &PathBuf)], output: &Path) -> Result<Bucket> {
    let &(smallest, home) = same
        .iter()
        .min_by_key(|(bucket, _)| bucket.reduced_bytes)
        .expect("a signature has a bucket");
    let (from, to) = (home.join(smallest.folder()), output.join(smallest.folder()));
    report::copy(&from, &to)?;
    let buckets = || same.iter().map(|&(bucket, _)| bucket);
    let inputs = BTreeSet::from_iter(buckets().flat_map(|bucket| &bucket.inputs).map(Path::new));
    Ok(Bucket {
        status: buckets()
            .map(|bucket| bucket.status)
            .fold(smallest.status, Ord::max),
        found_while_reducing: buckets().all(|bucket| bucket.found_while_reducing),
        inputs: inputs
            .into_iter()
            .map(|path| path.to_string_lossy().into_owned())
            .collect(),
        ..smallest.clone()
    })
}
