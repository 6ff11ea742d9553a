//! Linux queues each event before the write returns, so nothing has to be waited for.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

pub struct Writes {
    queue: OwnedFd,
    folders: HashMap<i32, PathBuf>,
}

impl Writes {
    /// `None` if this system cannot watch.
    pub fn watch(folders: &[PathBuf]) -> Option<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let flags =
            WatchFlags::CREATE | WatchFlags::MODIFY | WatchFlags::MOVE | WatchFlags::ONLYDIR;
        let add = |folder: &PathBuf| {
            let watch = inotify::add_watch(&queue, folder, flags).ok()?;
            Some((watch, folder.clone()))
        };
        // Of two names for one folder, the first is kept.
        let folders = folders.iter().rev().filter_map(add).collect();
        Some(Self { queue, folders })
    }

    /// The paths written since the last call. Files whose names start with `ignored_prefix`
    /// are left out, and so are those that they are renamed to.
    pub fn take(&mut self, ignored_prefix: &str) -> Vec<PathBuf> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.queue, &mut buffer);
        let mut paths = Vec::new();
        // The two halves of a rename share a cookie.
        let mut ignored_renames = HashSet::new();
        while let Ok(event) = reader.next() {
            let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name()) else {
                continue;
            };
            let name = name.to_bytes();
            // The kernel calls a file that has no name `#` and its inode.
            let is_ignored = name.starts_with(ignored_prefix.as_bytes()) || name.starts_with(b"#");
            if event.events().contains(ReadFlags::MOVED_FROM) {
                if is_ignored {
                    ignored_renames.insert(event.cookie());
                }
            } else if !is_ignored && !ignored_renames.contains(&event.cookie()) {
                paths.push(folder.join(OsStr::from_bytes(name)));
            }
        }
        paths
    }
}
