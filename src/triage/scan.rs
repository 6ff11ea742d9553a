//! Finds the modules under a folder, and this machine's share of them.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::classify::{Contents, Entry};
use super::{Summary, Triage, state};
use crate::ir;

/// One of `count` shares. Share 0 is share `count`, so a scheduler may count from 0 or from 1.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// It depends on the name alone, so no input moves when others come and go.
    fn has(self, name: &str) -> bool {
        xxhash_rust::xxh3::xxh3_64(name.as_bytes()) % u64::from(self.count) + 1
            == u64::from(self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((index, count @ 1..)) if index <= count => Ok(Self {
                index: if index == 0 { count } else { index },
                count,
            }),
            _ => Err("expected I/N, with I from 1 to N, or from 0 to N - 1"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// The inputs, by name. What cannot be looked into is an unreadable one.
pub fn scan(triage: &Triage) -> Result<Vec<Entry>> {
    let root = triage.inputs.canonicalize()?;
    let output = triage.output.canonicalize()?;
    ensure!(
        !root.starts_with(&output),
        "the inputs are in the output folder; give -o a folder of its own"
    );
    let baseline = triage
        .baseline
        .as_ref()
        .map(|folder| folder.canonicalize())
        .transpose()?;
    ensure!(
        baseline.as_ref() != Some(&output),
        "the baseline is the output folder; give each night its own"
    );

    // The results of this night and of others may be under the inputs.
    let is_results = |folder: &Path| {
        [state::LOCK, state::FOLDER]
            .iter()
            .all(|name| folder.join(name).exists())
            || Summary::read(folder).is_ok()
    };
    let walk = WalkDir::new(&root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let mut entries = Vec::new();
    for found in walk.filter_entry(|found| {
        found.depth() == 0 || !found.file_type().is_dir() || !is_results(found.path())
    }) {
        let (path, cause) = match found {
            Ok(found) if found.file_type().is_dir() => continue,
            Ok(found) if !found.file_type().is_file() && has_module_name(found.path()) => {
                (found.into_path(), Some("not a regular file".into()))
            }
            Ok(found) if found.file_type().is_file() && is_module(found.path()) => {
                (found.into_path(), None)
            }
            Ok(_) => continue,
            Err(error) => match error.path().zip(error.io_error()) {
                Some((path, cause)) => (path.into(), Some(cause.to_string())),
                // A link to a folder above leads to nothing new.
                None => continue,
            },
        };
        let relative = path.strip_prefix(&root).unwrap_or(&path).as_os_str();
        let name = relative.to_str().map_or_else(
            || relative.as_encoded_bytes().escape_ascii().to_string(),
            String::from,
        );
        if triage.shard.is_none_or(|shard| shard.has(&name)) {
            entries.push(Entry {
                name,
                path,
                contents: cause.map_or(Contents::Unclassified, Contents::Unreadable),
            });
        }
    }
    Ok(entries)
}

fn has_module_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("spv") || end.eq_ignore_ascii_case("spvasm"))
}

fn is_module(path: &Path) -> bool {
    let mut start = [0; 4];
    has_module_name(path)
        || (std::fs::File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
            && ir::is_binary(&start))
}
