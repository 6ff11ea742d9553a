//! Notes which files are written in some folders, by whatever process.

#[cfg_attr(target_os = "linux", path = "inotify.rs")]
#[cfg_attr(not(target_os = "linux"), path = "notify.rs")]
mod backend;

pub use backend::Writes;
