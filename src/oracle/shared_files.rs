//! Finds out whether a test writes a file under a fixed name. Tests written for a serial reducer
//! often do, and then give wrong answers when two of them overlap.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use events::Events;

/// How many folders under the working folder are watched, nearest first.
const MAX_FOLDERS: usize = 256;

pub(super) struct Watch(Option<Events>);

/// The paths that one run wrote, with the size of those that are files afterwards.
pub(super) struct Written(BTreeMap<PathBuf, Option<u64>>);

impl Watch {
    /// Watches the working folder's tree, the temporary folder, and the folders of `paths`.
    pub fn start<'a>(paths: impl Iterator<Item = &'a Path>) -> Self {
        let mut folders = vec![PathBuf::from(".")];
        let mut next = 0;
        while let Some(folder) = folders.get(next) {
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.extend(
                inner
                    .map(|entry| entry.path())
                    .take(MAX_FOLDERS - folders.len()),
            );
            next += 1;
        }
        folders.extend([std::env::temp_dir(), PathBuf::from("/tmp")]);
        folders.extend(
            paths
                .filter_map(|path| {
                    if path.is_dir() {
                        Some(path)
                    } else {
                        path.parent()
                    }
                })
                .map(PathBuf::from),
        );
        Self(Events::watch(&folders))
    }

    /// What was written since the last call, but for the candidate.
    pub fn written(&mut self, candidate: &Path) -> Written {
        let size = |path: &Path| {
            std::fs::metadata(path)
                .ok()
                .filter(|data| data.is_file())
                .map(|data| data.len())
        };
        // The kernel calls a file that has no name `#` and its inode.
        let is_shareable = |name: &OsStr| {
            Some(name) != candidate.file_name() && !name.as_encoded_bytes().starts_with(b"#")
        };
        let paths = self
            .0
            .iter_mut()
            .flat_map(Events::take)
            .filter(|path| path.file_name().is_some_and(is_shareable));
        Written(paths.map(|path| (path.clone(), size(&path))).collect())
    }
}

impl Written {
    /// A path that a later run on the same input wrote too. One that has grown is a log, which
    /// runs can share.
    pub fn rewritten_in(&self, later: &Self) -> Option<PathBuf> {
        let is_log = |before: Option<u64>, after: Option<u64>| {
            before
                .zip(after)
                .is_some_and(|(before, after)| after > before)
        };
        let again = self.0.iter().find(|&(path, &before)| {
            later
                .0
                .get(path)
                .is_some_and(|&after| !is_log(before, after))
        });
        again.map(|(path, _)| path.clone())
    }
}

#[cfg(target_os = "linux")]
mod events {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    pub struct Events {
        queue: OwnedFd,
        folders: HashMap<i32, PathBuf>,
    }

    impl Events {
        pub fn watch(folders: &[PathBuf]) -> Option<Self> {
            let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let writes = WatchFlags::CREATE
                | WatchFlags::MODIFY
                | WatchFlags::MOVED_TO
                | WatchFlags::ONLYDIR;
            let add = |folder: &PathBuf| {
                Some((
                    inotify::add_watch(&queue, folder, writes).ok()?,
                    folder.clone(),
                ))
            };
            let folders = folders.iter().rev().filter_map(add).collect();
            Some(Self { queue, folders })
        }

        pub fn take(&mut self) -> Vec<PathBuf> {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let (mut reader, mut paths) =
                (inotify::Reader::new(&self.queue, &mut buffer), Vec::new());
            while let Ok(event) = reader.next() {
                let place = self.folders.get(&event.wd()).zip(event.file_name());
                paths.extend(
                    place.map(|(folder, name)| folder.join(OsStr::from_bytes(name.to_bytes()))),
                );
            }
            paths
        }
    }
}

/// Elsewhere nothing is watched, and the recheck of the result is the only guard.
#[cfg(not(target_os = "linux"))]
mod events {
    use std::path::PathBuf;

    pub enum Events {}

    impl Events {
        pub fn watch(_: &[PathBuf]) -> Option<Self> {
            None
        }

        pub fn take(&mut self) -> Vec<PathBuf> {
            match *self {}
        }
    }
}
