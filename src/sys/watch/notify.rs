//! Windows and macOS deliver events a little after the write, so they are waited for.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use notify::event::{ModifyKind, RenameMode};
use notify::{Event, EventKind, PathOp, RecommendedWatcher, Watcher};

/// How long an event may take to arrive.
const DELAY: Duration = Duration::from_millis(100);

pub struct Writes {
    _watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
}

impl Writes {
    /// `None` if this system cannot watch.
    pub fn watch(folders: &[PathBuf]) -> Option<Self> {
        let (sender, events) = mpsc::channel();
        let mut watcher = notify::recommended_watcher(sender).ok()?;
        let mut folders = Vec::from_iter(folders.iter().flat_map(dunce::canonicalize));
        folders.sort();
        folders.dedup();
        let mut additions = Vec::from_iter(folders.into_iter().map(PathOp::watch_non_recursive));
        // A folder that may not be read must not keep the others from being watched.
        while let Err(error) = watcher.update_paths(additions) {
            error.origin?;
            additions = error.remaining;
        }
        Some(Self {
            _watcher: watcher,
            events,
        })
    }

    /// The paths written since the last call. Files whose names start with `ignored_prefix`
    /// are left out, and so are those that they are renamed to.
    pub fn take(&mut self, ignored_prefix: &str) -> Vec<PathBuf> {
        std::thread::sleep(DELAY);
        let mut paths = Vec::new();
        let mut renamed_drafts = Vec::new();
        let mut follows_ignored_rename = false;
        for event in self.events.try_iter().flatten() {
            let is_rename = matches!(event.kind, EventKind::Modify(ModifyKind::Name(_)));
            for path in event.paths {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                if name.starts_with(ignored_prefix) {
                    follows_ignored_rename |= is_rename;
                } else if is_rename && follows_ignored_rename {
                    follows_ignored_rename = false;
                    renamed_drafts.push(path);
                } else if is_write(event.kind, path.is_dir()) {
                    paths.push(path);
                }
            }
        }
        paths.retain(|path| !renamed_drafts.contains(path));
        paths
    }
}

fn is_write(kind: EventKind, is_folder: bool) -> bool {
    match kind {
        EventKind::Modify(ModifyKind::Metadata(_) | ModifyKind::Name(RenameMode::From)) => false,
        // Windows calls a folder modified when a file comes or goes in it.
        EventKind::Modify(_) => !is_folder,
        EventKind::Create(_) => true,
        _ => false,
    }
}
