//! Arguments and paths, which need not be UTF-8.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// The inverse of `OsStr::as_encoded_bytes`.
pub fn os_string(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}
