//! Makes one archive of several files, or of a folder such as Steam's `shadercache/APPID`.
//!
//! A recording leaves out what an earlier one has, so references cross files.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::container::is_archive;
use super::{Archive, Key, Members, Tag};

/// Whether [`Archive::open`] is the way to read it.
pub fn is_archive_or_folder(path: &Path) -> bool {
    path.is_dir() || is_archive(path)
}

impl Archive {
    /// Each path is a file or a folder. Of two sound entries with one key, the first counts. `warn`
    /// hears of all that is left out, except for the files that are no recordings.
    pub fn open(paths: &[impl AsRef<Path>], warn: &dyn Fn(&str)) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            files.extend(files_at(path.as_ref())?);
        }
        let mut whole = Self::default();
        // The application of each recording, and its number of pipelines.
        let mut recordings = Vec::new();
        for file in &files {
            let is_named = paths.iter().any(|path| path.as_ref() == file);
            match Self::of_file(file, warn).with_context(|| file.display().to_string()) {
                Ok(None) => {}
                Ok(Some(part)) => {
                    recordings.push((part.application(), part.pipelines().count()));
                    whole.take_in(&part);
                }
                Err(error) if is_named => return Err(error),
                Err(error) => {
                    let gap = format!("{error:#}");
                    warn(&gap);
                    Arc::make_mut(&mut whole.damage).gaps.push(gap);
                }
            }
        }
        if let Some(first) = paths.first() {
            ensure!(
                !recordings.is_empty(),
                "{} holds no recorded pipelines; a whitelist, a replayer's ledger and the caches \
                 of drivers and videos only start as an archive does",
                first.as_ref().display()
            );
        }
        if recordings.len() > 1 {
            whole.keep_main_application(&recordings, warn);
        }
        whole.settle_damage();
        if let count @ 1.. = whole.broken_pipelines().count() {
            warn(&format!(
                "pipelines that are lost to broken entries: {count}"
            ));
        }
        Ok(whole)
    }

    /// With what it needs but lacks, as far as one of `others` has it. All are from [`Self::of_file`].
    pub fn completed_from(&self, others: &[&Self]) -> Self {
        let mut whole = self.clone();
        let references = self.entries.values().flat_map(|entry| &entry.references);
        let mut wanted = Vec::from_iter(references.chain(self.damage.entries.keys()).copied());
        wanted.extend(self.application());
        while let Some(key) = wanted.pop() {
            if whole.has(key) {
                continue;
            }
            if let Some(entry) = others.iter().find_map(|other| other.entries.get(&key)) {
                wanted.extend(&entry.references);
                Arc::make_mut(&mut whole.entries).insert(key, entry.clone());
            } else if let Some(cause) = others.iter().find_map(|it| it.damage.entries.get(&key)) {
                let damage = Arc::make_mut(&mut whole.damage);
                damage.entries.insert(key, cause.clone());
            }
        }
        whole.settle_damage();
        whole
    }

    fn take_in(&mut self, part: &Self) {
        let entries = Arc::make_mut(&mut self.entries);
        for (&key, entry) in part.entries.iter() {
            entries.entry(key).or_insert_with(|| entry.clone());
        }
        let damage = Arc::make_mut(&mut self.damage);
        damage.entries.extend(part.damage.entries.clone());
        damage.gaps.extend_from_slice(part.gaps());
    }

    /// The one that made this recording. If its entry is in an earlier file, a link still names it.
    fn application(&self) -> Option<Key> {
        if let Some(own) = self.keys_of(Tag::APPLICATION).next() {
            return Some(own);
        }
        let link = self.keys_of(Tag::LINK).next()?;
        let link = self.entry(link).ok()?.document().ok()?;
        link.object()["link"]["application"].as_key(Tag::APPLICATION)
    }

    /// A device is opened for one application, and a game's folder has its launcher's recordings too.
    fn keep_main_application(&mut self, recordings: &[(Option<Key>, usize)], warn: &dyn Fn(&str)) {
        let applications = self.keys_of(Tag::APPLICATION);
        let mut counts = BTreeMap::from_iter(applications.map(|key| (key, 0)));
        for (application, pipelines) in recordings {
            if let Some(count) = application.and_then(|key| counts.get_mut(&key)) {
                *count += pipelines;
            }
        }
        if counts.len() > 1
            && let Some((&main, _)) = counts.iter().min_by_key(|&(_, count)| Reverse(count))
        {
            warn(&format!(
                "the files are from {} applications; all pipelines get the names and features of \
                 {main}, which has the most",
                counts.len()
            ));
            let is_kept = |key: &Key| key.tag != Tag::APPLICATION || *key == main;
            Arc::make_mut(&mut self.entries).retain(|key, _| is_kept(key));
        }
    }
}

/// The path itself, or all files in the folder and below it that start as an archive does.
fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for found in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        match found {
            Ok(found) if is_archive(found.path()) => files.push(found.into_path()),
            Ok(_) => {}
            // A link that leads nowhere, or to a folder above, leads to nothing new.
            Err(error) if error.path().is_some_and(Path::is_symlink) => {}
            Err(error) => return Err(error.into()),
        }
    }
    ensure!(
        !files.is_empty(),
        "{} is a folder with no Fossilize archive in it; `spvmin triage` takes a folder of modules",
        path.display()
    );
    Ok(files)
}
