//! Takes each pipeline of a Fossilize archive as an input of its own.

use super::entry::{Contents, Entry};
use crate::archive::{Archive, Key, is_archive};

/// Replaces each archive by its pipelines, which are named `FILE#HASH`. A pipeline may refer to
/// entries in another of the archives, since a recording leaves out what an earlier one has.
/// A file that is no recording, such as Steam's whitelist, gives no input.
pub fn split(entries: Vec<Entry>, warn: &dyn Fn(&str)) -> Vec<Entry> {
    let mut inputs = Vec::new();
    let mut archives = Vec::new();
    for mut entry in entries {
        if entry.is_classified() || !is_archive(&entry.path) {
            inputs.push(entry);
            continue;
        }
        match Archive::of_file(&entry.path, warn) {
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
            inputs.push(pipeline_of(file, &whole, key));
        }
        // Pipelines may have been there, so the night must show it.
        if let Some(gap) = archive.gaps().first() {
            inputs.push(Entry {
                name: file.name.clone(),
                path: file.path.clone(),
                pipeline: None,
                contents: Contents::Unreadable(gap.clone()),
            });
        }
    }
    inputs
}

fn pipeline_of(file: &Entry, archive: &Archive, key: Key) -> Entry {
    Entry {
        name: format!("{}#{:016x}", file.name, key.hash),
        path: file.path.clone(),
        pipeline: Some((archive.clone(), key)),
        contents: match archive.entry(key) {
            Ok(_) => Contents::Unclassified,
            Err(error) => Contents::Unreadable(error.to_string()),
        },
    }
}
