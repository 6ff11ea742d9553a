//! Permissions, the identity of files, and names that stand for open descriptors.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

pub const SEPARATORS: &str = "/";
pub const PATHS_IGNORE_CASE: bool = cfg!(target_os = "macos");

/// The variables that name the temporary folder. The first counts.
pub const TEMPORARY_VARIABLES: &[&str] = &["TMPDIR"];
/// The same, as a script writes it.
pub const TEMPORARY_FOLDER: &str = "$TMPDIR";

/// Fails if the file exists and this user may not write it.
pub fn check_writable(path: &Path) -> io::Result<()> {
    match access(path, Access::WRITE_OK) {
        Ok(()) | Err(rustix::io::Errno::NOENT) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Whether both are names of one file that exists.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    match (fs::metadata(first), fs::metadata(second)) {
        (Ok(first), Ok(second)) => (first.dev(), first.ino()) == (second.dev(), second.ino()),
        _ => false,
    }
}

/// Gives a temporary file the permissions of an ordinary new one.
pub fn use_ordinary_permissions(builder: &mut tempfile::Builder) {
    builder.permissions(Permissions::from_mode(0o666));
}

/// Keeps other users out of a folder.
pub fn make_private(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))
}

/// Claims the file until it is closed. Others can still read and write it.
pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

/// Replaces or removes a file. Here it is no obstacle that another program has it open.
pub fn despite_scanners<T>(mut change: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    change()
}

/// Whether the path is in a folder of what is installed, or of what is no file.
pub fn is_system_path(path: &Path) -> bool {
    const FOLDERS: [&str; 11] = [
        "/bin", "/dev", "/etc", "/lib", "/lib64", "/nix", "/opt", "/proc", "/sbin", "/sys", "/usr",
    ];
    FOLDERS.iter().any(|folder| path.starts_with(folder))
}

pub fn is_executable(path: &Path) -> bool {
    access(path, Access::EXEC_OK).is_ok()
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// Where scripts put scratch files when they do not heed `TMPDIR`.
pub fn shared_temporary_folders() -> Vec<PathBuf> {
    vec![std::env::temp_dir(), PathBuf::from("/tmp")]
}

/// If the path names one of our descriptors, as `/dev/stdout` or a link to that does, a copy of it.
/// Opening the path anew would start at the file's beginning, over what a log already holds.
pub fn open_special_file(path: &Path) -> io::Result<Option<File>> {
    let number = match path.to_str() {
        Some("/dev/stdout") => Some("1"),
        Some("/dev/stderr") => Some("2"),
        Some(path) => path
            .strip_prefix("/dev/fd/")
            .or_else(|| path.strip_prefix("/proc/self/fd/")),
        None => None,
    };
    let Some(number) = number.and_then(|number| number.parse::<u16>().ok()) else {
        return match fs::read_link(path) {
            // Links that form a loop lead to nothing that exists.
            Ok(target) if path.exists() => open_special_file(&path.with_file_name(target)),
            _ => Ok(None),
        };
    };
    // The name exists only while the descriptor is open.
    fs::metadata(path)?;
    // SAFETY: it is open, and is borrowed only to be copied.
    let descriptor = unsafe { BorrowedFd::borrow_raw(number.into()) };
    Ok(Some(descriptor.try_clone_to_owned()?.into()))
}
