//! Takes each pipeline of a Fossilize archive, and each command of a script, as an input of its own.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::Triage;
use super::entry::{Contents, Entry, Source};
use crate::archive::{Archive, Key, is_archive};
use crate::case::Case;
use crate::files::{InputFile, is_script_file};
use crate::job::{Part, parts_of_pipeline, parts_of_script, runs_pipelines};

/// Replaces each archive by its pipelines, which are named `FILE#HASH`. A pipeline may refer to
/// entries in another of the archives, since a recording leaves out what an earlier one has.
/// A file that is no recording, such as Steam's whitelist, gives no input.
pub fn split_archives(entries: Vec<Entry>, triage: &Triage) -> Vec<Entry> {
    let mut inputs = Vec::new();
    let mut archives = Vec::new();
    for mut entry in entries {
        if entry.is_classified() || !is_archive(&entry.path) {
            inputs.push(entry);
            continue;
        }
        match Archive::of_file(&entry.path, &|text| (triage.warn)(text)) {
            Ok(None) => {}
            Ok(Some(archive)) => archives.push((entry, archive)),
            Err(error) => {
                entry.contents = Contents::Unreadable(error.root_cause().to_string());
                inputs.push(entry);
            }
        }
    }
    let all = Vec::from_iter(archives.iter().map(|(_, archive)| archive));
    for (file, archive) in &archives {
        let whole = archive.completed_from(&all);
        let broken = archive.broken_pipelines().map(|(key, _)| key);
        for key in archive.pipelines().chain(broken) {
            inputs.extend(inputs_of_pipeline(file, &whole, key, triage));
        }
        // Pipelines may have been there, so the night must show it.
        if let Some(gap) = archive.gaps().first() {
            let mut entry = Entry::new(file.name.clone(), file.path.clone(), Source::File);
            entry.contents = Contents::Unreadable(gap.clone());
            inputs.push(entry);
        }
    }
    inputs
}

/// The pipeline, or those of its stages that the test is to run.
fn inputs_of_pipeline(file: &Entry, archive: &Archive, key: Key, triage: &Triage) -> Vec<Entry> {
    let mut whole = file.part(
        &format!("{:016x}", key.hash),
        Source::Pipeline(archive.clone(), key),
    );
    if let Err(error) = archive.entry(key) {
        whole.contents = Contents::Unreadable(error.to_string());
    }
    if whole.is_classified() || !runs_pipelines(triage.plan()) {
        return vec![whole];
    }
    let parts = match parts_of_pipeline(archive, key, triage.plan()) {
        Ok(parts) if !parts.is_empty() => parts,
        other => {
            let cause = other.err().map(|error| format!("{error:#}"));
            whole.contents =
                Contents::Unreadable(cause.unwrap_or("it has no stage that can be run".into()));
            return vec![whole];
        }
    };
    let mut stages = Vec::new();
    for (index, (_, part)) in parts.iter().enumerate() {
        let (archive, plan) = (archive.clone(), triage.plan().clone());
        let load = move || {
            Ok(parts_of_pipeline(&archive, key, &plan)?
                .swap_remove(index)
                .1
                .case)
        };
        stages.push(file.part(&part.name, Source::Made(Arc::new(load))));
    }
    stages
}

/// Replaces each script that has several commands by those, which are named `FILE#LINE`. They are
/// kept in memory, since each comes of running all before it.
pub fn split_scripts(entries: Vec<Entry>, triage: &Triage) -> Vec<Entry> {
    let split = |mut file: Entry| {
        if file.is_classified()
            || !matches!(file.source, Source::File)
            || !is_script_file(&file.path)
        {
            return vec![file];
        }
        let parts = triage.parts_of_script(&file.path);
        for note in parts.iter().flatten().flat_map(|part| &part.note) {
            (triage.warn)(note);
        }
        match parts {
            Ok(parts) if parts.len() > 1 => {
                let entry = |Part { name, case, .. }| {
                    file.part(&name, Source::Made(Arc::new(move || Ok(case.clone()))))
                };
                return Vec::from_iter(parts.into_iter().map(entry));
            }
            Ok(_) => {}
            Err(error) => file.contents = Contents::Unreadable(format!("{error:#}")),
        }
        vec![file]
    };
    entries.into_par_iter().flat_map_iter(split).collect()
}

impl Triage<'_> {
    fn parts_of_script(&self, path: &Path) -> Result<Vec<Part>> {
        let tools = self.plan().edits.validation.programs();
        parts_of_script(
            &InputFile::read(path)?.script(&tools, self.interrupt)?,
            self.plan(),
        )
    }

    /// The case of a script that has one command.
    pub(super) fn read_script(&self, path: &Path) -> Result<Case> {
        let first = self.parts_of_script(path)?.into_iter().next();
        Ok(first.context("the script runs no shader")?.case)
    }
}
