//! Finds the modules among files and folders, and this machine's share of them.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::entry::{Contents, Entry, Source};
use super::parts::{split_archives, split_scripts};
use super::{Summary, Triage, state};
use crate::archive::is_archive;
use crate::ir::{self, Set};

/// The inputs, by name. What cannot be looked into is an unreadable one.
pub fn scan(triage: &Triage) -> Result<Vec<Entry>> {
    let output = dunce::canonicalize(&triage.output)?;
    if let Some(baseline) = &triage.baseline {
        ensure!(
            dunce::canonicalize(baseline)? != output,
            "the baseline is the output folder; give each night its own"
        );
    }
    if let Some(captured) = &triage.captured {
        return Ok(captured.dispatches.clone());
    }
    let mut entries = Vec::new();
    for given in &triage.inputs {
        let root = dunce::canonicalize(given)
            .with_context(|| format!("{} is no folder or file", given.display()))?;
        ensure!(
            !root.starts_with(&output),
            "the inputs are in the output folder; give -o a folder of its own"
        );
        let mut prefix = PathBuf::new();
        if triage.inputs.len() > 1 || !root.is_dir() {
            prefix.extend(given.components().filter(|part| *part != Component::CurDir));
        }
        entries.extend(entries_under(&root, &prefix));
    }
    let mut entries = split_scripts(split_archives(entries, triage), triage);
    let mut names = Set::default();
    entries.retain(|entry| names.insert(entry.name.clone()));
    ensure!(
        !entries.is_empty(),
        "no module was found: an input starts with the magic number, is a Fossilize archive or an Amber script, or has a name that ends in .spv, .spvasm or .shader_test"
    );
    entries.retain(|entry| triage.shard.is_none_or(|shard| shard.has(&entry.name)));
    Ok(entries)
}

/// If `root` is a file, it is an input whatever its name.
fn entries_under(root: &Path, prefix: &Path) -> Vec<Entry> {
    // The results of this night and of others may be under the inputs.
    let is_results = |folder: &Path| {
        let has = |name| folder.join(name).exists();
        (has(state::LOCK) && has(state::FOLDER)) || Summary::read(folder).is_ok()
    };
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
    let mut entries = Vec::new();
    for found in walk.into_iter().filter_entry(|found| {
        found.depth() == 0 || !found.file_type().is_dir() || !is_results(found.path())
    }) {
        let (path, cause) = match found {
            Ok(found) if found.file_type().is_dir() => continue,
            Ok(found) if !found.file_type().is_file() && has_module_name(found.path()) => {
                (found.into_path(), Some("not a regular file".into()))
            }
            Ok(found) if !found.file_type().is_file() => continue,
            Ok(found) if found.depth() == 0 || is_module(found.path()) => (found.into_path(), None),
            Ok(_) => continue,
            Err(error) => match error.path().zip(error.io_error()) {
                Some((path, cause)) => (path.into(), Some(cause.to_string())),
                // A link to a folder above leads to nothing new.
                None => continue,
            },
        };
        let mut relative = prefix.to_owned();
        relative.extend(path.strip_prefix(root).unwrap_or(&path));
        let bytes = relative.as_os_str().as_encoded_bytes();
        let name = match relative.to_str() {
            // An input has one name, and so one shard, on every system.
            Some(name) => name.replace(std::path::MAIN_SEPARATOR, "/"),
            None => bytes.escape_ascii().to_string(),
        };
        entries.push(Entry {
            name,
            path,
            source: Source::File,
            contents: cause.map_or(Contents::Unclassified, Contents::Unreadable),
        });
    }
    entries
}

fn has_module_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let known = ["spv", "spvasm", "amber", "shader_test"];
    known.iter().any(|end| extension.eq_ignore_ascii_case(end))
}

fn is_module(path: &Path) -> bool {
    let mut start = [0; 4];
    let mut read = || std::fs::File::open(path)?.read_exact(&mut start);
    has_module_name(path) || is_archive(path) || (read().is_ok() && ir::is_binary(&start))
}
