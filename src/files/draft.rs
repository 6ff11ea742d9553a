//! A file is replaced by writing a draft beside it and renaming that.
//!
//! A kill can leave a draft behind. Its writer holds a lock on it, which the system drops when the
//! process dies, so the next spvmin to write in that folder knows which drafts it can remove.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::sys;

/// The start of the name of a file that spvmin is about to rename into place.
pub const DRAFT_PREFIX: &str = ".spvmin-";

/// The number of random characters after the prefix. Older releases use 6 and take no lock, so their
/// drafts must not be taken for abandoned ones.
const RANDOM_LENGTH: usize = 8;

/// Writes the contents of a file.
pub type Fill<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

pub(super) struct Draft {
    file: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    pub fn new(target: &Path, fill: Fill) -> io::Result<Self> {
        let folder = match target.parent() {
            Some(folder) if folder != "" => folder,
            _ => Path::new("."),
        };
        remove_abandoned_drafts(folder);
        let file = locked_file_in(folder)?;
        fill(&mut file.as_file())?;
        if let Ok(old) = fs::metadata(target) {
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self {
            file,
            target: target.into(),
        })
    }

    /// Some file systems report a full disk only now, and a driver crash can take the machine down.
    pub fn sync(&self) -> io::Result<()> {
        self.file.as_file().sync_data()
    }

    pub fn commit(self) -> io::Result<()> {
        let mut draft = Some(self.file);
        sys::despite_scanners(|| {
            let file = draft.take().expect("a failure puts it back");
            file.persist(&self.target).map(drop).map_err(|failure| {
                draft = Some(failure.file);
                failure.error
            })
        })
    }
}

fn locked_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(DRAFT_PREFIX).rand_bytes(RANDOM_LENGTH);
    sys::use_ordinary_permissions(&mut builder);
    loop {
        let file = builder
            .tempfile_in(folder)
            // The error's own text names the draft, which means nothing to the user.
            .map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => {
                    io::Error::other(format!("the folder {} does not exist", folder.display()))
                }
                kind => kind.into(),
            })?;
        // Where nothing can be locked, nothing is taken for abandoned either.
        let is_taken = matches!(sys::try_lock(file.as_file()), Err(TryLockError::WouldBlock));
        // Another process may have taken it for abandoned in the moment before it was locked.
        if !is_taken && file.path().exists() {
            return Ok(file);
        }
    }
}

/// Whether `tempfile` could have put this after the prefix.
fn is_random_part(text: &str) -> bool {
    text.len() == RANDOM_LENGTH && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Looks at each folder once in the life of the process.
pub fn remove_abandoned_drafts(folder: &Path) {
    static DONE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !DONE.lock().insert(folder.into()) {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if let Some(name) = name.to_str()
            && name.strip_prefix(DRAFT_PREFIX).is_some_and(is_random_part)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && sys::try_lock(&file).is_ok()
        {
            // It may be another user's.
            _ = fs::remove_file(entry.path());
        }
    }
}
