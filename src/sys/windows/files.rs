//! Locks, the identity of files, and files that other programs hold.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::checked;

pub const SEPARATORS: &str = "/\\";
pub const PATHS_IGNORE_CASE: bool = true;

/// Programs that come from Unix read the last.
pub const TEMPORARY_VARIABLES: &[&str] = &["TMP", "TEMP", "TMPDIR"];
pub const TEMPORARY_FOLDER: &str = "%TEMP%";

/// How long a file that another program holds is waited for.
const SCAN_TIME: Duration = Duration::from_secs(10);

pub fn check_writable(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.permissions().readonly() => {
            Err(io::ErrorKind::PermissionDenied.into())
        }
        _ => Ok(()),
    }
}

pub fn is_same_file(first: &Path, second: &Path) -> bool {
    same_file::is_same_file(first, second).unwrap_or(false)
}

/// A new file inherits its folder's permissions anyway.
pub fn use_ordinary_permissions(_: &mut tempfile::Builder) {}

/// A folder keeps the permissions that it has inherited.
pub fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

/// A lock here keeps others from reading the bytes that it covers. So it covers one that no file has.
pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    let flags = LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY;
    // SAFETY: the file is open, and the call does not wait, so it is done with `place` on return.
    match checked(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) }) {
        Ok(()) => Ok(()),
        Err(error) if is_any_of(&error, &[ERROR_LOCK_VIOLATION]) => Err(TryLockError::WouldBlock),
        Err(error) => Err(TryLockError::Error(error)),
    }
}

/// Virus scanners and indexers open each new file for a moment, and then it cannot be replaced or removed.
pub fn despite_scanners<T>(mut change: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let start = Instant::now();
    loop {
        let result = change();
        let is_held = |error| is_any_of(error, &[ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION]);
        if !result.as_ref().is_err_and(is_held) || start.elapsed() > SCAN_TIME {
            return result;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn is_any_of(error: &io::Error, codes: &[u32]) -> bool {
    error
        .raw_os_error()
        .is_some_and(|code| codes.contains(&(code as u32)))
}

pub fn is_system_path(path: &Path) -> bool {
    let lower = |path: &Path| PathBuf::from(path.as_os_str().to_ascii_lowercase());
    let variables = [
        "SystemRoot",
        "ProgramFiles",
        "ProgramFiles(x86)",
        "VULKAN_SDK",
    ];
    let mut folders = variables.iter().filter_map(std::env::var_os);
    is_null_device(path)
        || folders
            .any(|folder| !folder.is_empty() && lower(path).starts_with(lower(folder.as_ref())))
}

pub fn is_executable(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["bat", "cmd", "com", "exe", "ps1", "sh"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// The name alone decides that here.
pub fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn shared_temporary_folders() -> Vec<PathBuf> {
    vec![std::env::temp_dir(), PathBuf::from(r"C:\Temp")]
}

pub fn open_special_file(path: &Path) -> io::Result<Option<File>> {
    if !is_null_device(path) {
        return Ok(None);
    }
    File::options().write(true).open(path).map(Some)
}

fn is_null_device(path: &Path) -> bool {
    path.as_os_str().eq_ignore_ascii_case("NUL")
}
