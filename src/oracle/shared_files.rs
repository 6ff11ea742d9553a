//! Finds out whether a test writes a file under a fixed name. Tests written for a serial reducer
//! often do, and then give wrong answers when two of them overlap.
//!
//! The first few runs are made one at a time, while the likely folders are watched. A file that two
//! of them write is shared, with two exceptions. One that only grew is a log, which runs can share.
//! One that is also written while no test runs is some other program's.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::files::DRAFT_PREFIX;
use crate::sys::{self, Writes};

/// How many folders under the working folder are looked at, nearest first.
const MAX_FOLDERS: usize = 256;

const WATCHED_RUNS: usize = 3;

/// So much of a file's start is compared, to see whether it was appended to.
const COMPARED_BYTES: u64 = 1 << 16;

pub(super) struct Watch {
    writes: Writes,
    runs: usize,
    /// Each path that a run has written, with what it held afterwards if it is still a file.
    written: BTreeMap<PathBuf, Option<Contents>>,
}

pub(super) enum Finding {
    Undecided,
    Shared(PathBuf),
    NothingShared,
}

struct Contents {
    size: u64,
    start: Vec<u8>,
}

impl Watch {
    /// Watches the working folder's tree, the temporary folder, and the folders of `paths`.
    /// `None` if this system cannot watch.
    pub fn start<'a>(paths: impl Iterator<Item = &'a Path>) -> Option<Self> {
        let mut folders = working_folders();
        folders.extend(sys::shared_temporary_folders());
        for path in paths {
            let folder = if path.is_dir() {
                Some(path)
            } else {
                path.parent()
            };
            folders.extend(folder.map(PathBuf::from));
        }
        Some(Self {
            writes: Writes::watch(&folders)?,
            runs: 0,
            written: BTreeMap::new(),
        })
    }

    pub fn before_run(&mut self) {
        self.writes.take(DRAFT_PREFIX);
    }

    pub fn after_run(&mut self, run_time: Duration) -> Finding {
        self.runs += 1;
        let mut paths = self.writes.take(DRAFT_PREFIX);
        paths.sort();
        paths.dedup();
        let mut suspects = Vec::new();
        for path in paths {
            let now = Contents::of(&path);
            if let Some(before) = self.written.get(&path)
                && !is_appended(before.as_ref(), now.as_ref())
            {
                suspects.push(path.clone());
            }
            self.written.insert(path, now);
        }
        if !suspects.is_empty() {
            let pause = (2 * run_time).clamp(Duration::from_millis(200), Duration::from_secs(3));
            std::thread::sleep(pause);
            let written_by_others = self.writes.take(DRAFT_PREFIX);
            suspects.retain(|path| !written_by_others.contains(path));
        }
        match suspects.into_iter().next() {
            Some(path) => Finding::Shared(path),
            None if self.runs == WATCHED_RUNS => Finding::NothingShared,
            None => Finding::Undecided,
        }
    }
}

impl Contents {
    fn of(path: &Path) -> Option<Self> {
        let size = fs::metadata(path).ok().filter(|data| data.is_file())?.len();
        let mut start = Vec::new();
        let mut file = File::open(path).ok()?.take(COMPARED_BYTES);
        file.read_to_end(&mut start).ok()?;
        Some(Self { size, start })
    }
}

fn is_appended(before: Option<&Contents>, after: Option<&Contents>) -> bool {
    before.zip(after).is_some_and(|(before, after)| {
        before.size > 0 && after.size > before.size && after.start.starts_with(&before.start)
    })
}

/// The working folder, and the nearest of those under it.
pub(super) fn working_folders() -> Vec<PathBuf> {
    let mut folders = vec![PathBuf::from(".")];
    let mut next = 0;
    while let Some(folder) = folders.get(next) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let room = MAX_FOLDERS - folders.len();
        folders.extend(inner.map(|entry| entry.path()).take(room));
        next += 1;
    }
    folders
}
