//! Permissions, the identity of files, and names that stand for open descriptors.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

/// Fails if the file exists and this user may not write it.
pub fn check_writable(path: &Path) -> io::Result<()> {
    match access(path, Access::WRITE_OK) {
        Ok(()) | Err(rustix::io::Errno::NOENT) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Equal for all names of one file.
pub fn file_identity(path: &Path) -> Option<(u64, u64)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.dev(), metadata.ino()))
}

/// What an ordinary new file gets, before the umask.
pub fn draft_permissions() -> Permissions {
    Permissions::from_mode(0o666)
}

pub fn is_executable(path: &Path) -> bool {
    access(path, Access::EXEC_OK).is_ok()
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// Where scripts put scratch files when they do not heed `TMPDIR`.
pub fn shared_temporary_folders() -> [PathBuf; 2] {
    [std::env::temp_dir(), PathBuf::from("/tmp")]
}

/// If the path names one of our descriptors, as `/dev/stdout` does, a copy of that descriptor.
/// Opening the path anew would start at the file's beginning, over what a log already holds.
pub fn inherited_descriptor(path: &Path) -> io::Result<Option<File>> {
    let number = match path.to_str() {
        Some("/dev/stdout") => Some("1"),
        Some("/dev/stderr") => Some("2"),
        Some(path) => path
            .strip_prefix("/dev/fd/")
            .or_else(|| path.strip_prefix("/proc/self/fd/")),
        None => None,
    };
    let Some(number) = number.and_then(|number| number.parse::<u16>().ok()) else {
        return Ok(None);
    };
    // The name exists only while the descriptor is open.
    fs::metadata(path)?;
    // SAFETY: it is open, and is borrowed only to be copied.
    let descriptor = unsafe { BorrowedFd::borrow_raw(number.into()) };
    Ok(Some(descriptor.try_clone_to_owned()?.into()))
}
