//! The shared libraries of this process.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::ptr::null_mut;

/// Those that are loaded now. They are known only on Linux and Android.
pub fn loaded_libraries() -> BTreeSet<PathBuf> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let paths = maps
        .lines()
        .filter_map(|line| Some(&line[line.find('/')?..]));
    paths
        .filter(|path| path.contains(".so"))
        .map(PathBuf::from)
        .collect()
}

/// Writes out what they have printed with `printf`, as the end of the process would.
pub fn flush_c_streams() {
    unsafe extern "C" {
        fn fflush(stream: *mut std::ffi::c_void) -> std::ffi::c_int;
    }
    // SAFETY: a null pointer stands for all streams.
    unsafe { fflush(null_mut()) };
}
