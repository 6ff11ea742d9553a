//! Temporary folders that do not outlast their owner for long, even after `kill -9`.
//!
//! Each holds a file on which its owner keeps a lock. The system drops a lock when its process
//! dies, so the next spvmin can tell a folder that was left behind from one that is in use.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Once;

use tempfile::TempDir;

use crate::sys;

const PREFIX: &str = "spvmin-";
const LOCK: &str = "owner.lock";

pub struct Scratch {
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        static SWEEP: Once = Once::new();
        SWEEP.call_once(remove_abandoned);
        let make = || {
            let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
            // It gets its name only once it is locked. Where nothing can be locked, it stays nameless.
            let unnamed = folder.path().join("unlocked");
            let lock = File::create(&unnamed)?;
            if sys::try_lock(&lock).is_ok() {
                sys::despite_scanners(|| fs::rename(&unnamed, folder.path().join(LOCK)))?;
            }
            Ok(Self {
                _lock: lock,
                folder,
            })
        };
        make().map_err(name_the_folder)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A temporary file that has no name, and so needs no cleaning up.
pub fn nameless_file() -> io::Result<File> {
    tempfile::tempfile().map_err(name_the_folder)
}

fn name_the_folder(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    let cause = match error.kind() {
        io::ErrorKind::NotFound => "it does not exist".into(),
        kind => kind.to_string(),
    };
    io::Error::other(format!(
        "cannot write in the temporary folder {}: {cause}; set {} to another",
        folder.display(),
        sys::TEMPORARY_VARIABLES[0]
    ))
}

fn remove_abandoned() {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten();
    for entry in entries.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(lock) = File::options().write(true).open(entry.path().join(LOCK))
            && sys::try_lock(&lock).is_ok()
        {
            drop(lock);
            // It may be another user's.
            _ = fs::remove_dir_all(entry.path());
        }
    }
}
