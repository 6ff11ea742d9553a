//! Takes each pipeline of a Fossilize archive as an input of its own.

use super::entry::{Contents, Entry};
use crate::archive::{Archive, is_archive};

/// Replaces each archive by its pipelines, which are named `FILE#HASH`. A pipeline may refer to
/// entries in another of the archives, since a recording leaves out what an earlier one has.
pub fn split(entries: Vec<Entry>, warn: &dyn Fn(&str)) -> Vec<Entry> {
    let mut inputs = Vec::new();
    let mut archives = Vec::new();
    for mut entry in entries {
        if entry.is_classified() || !is_archive(&entry.path) {
            inputs.push(entry);
            continue;
        }
        match Archive::open(&[&entry.path], warn) {
            Ok(archive) => archives.push((entry, archive)),
            Err(error) => {
                entry.contents = Contents::Unreadable(error.root_cause().to_string());
                inputs.push(entry);
            }
        }
    }
    let all = Vec::from_iter(archives.iter().map(|(_, archive)| archive));
    for (file, archive) in &archives {
        let whole = archive.completed_from(&all);
        inputs.extend(archive.pipelines().map(|key| Entry {
            name: format!("{}#{:016x}", file.name, key.hash),
            path: file.path.clone(),
            pipeline: Some((whole.clone(), key)),
            contents: Contents::Unclassified,
        }));
    }
    inputs
}
