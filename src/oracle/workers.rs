//! How spvmin's own tests are run: by workers, which `worker/` has.

use std::io;
use std::path::{Path, PathBuf};

use crate::case::Subject;
use crate::plan::Driver;
use crate::tools::{Cancel, Ran, RunLimits};

/// The kind of error for another machine that cannot be reached, which may pass.
pub const LOST_CONNECTION: io::ErrorKind = io::ErrorKind::ConnectionAborted;

/// One run to make.
pub struct Order<'a> {
    pub subject: &'a Subject,
    /// Where its modules, or its archive, have been written.
    pub files: &'a [PathBuf],
    pub temporary: &'a Path,
    pub limits: RunLimits,
    pub is_traced: bool,
    /// In a process that has run nothing before, and that ends as the plain command does.
    pub is_fresh: bool,
    /// Also write there, as an archive, the pipelines that `vulkan compile` builds.
    pub save: Option<&'a Path>,
}

pub trait Workers: Send + Sync {
    /// Opens the device, if the test has one.
    fn driver(&self, is_traced: bool, cancel: &Cancel) -> io::Result<Option<Driver>>;

    fn run(&self, order: &Order, cancel: &Cancel) -> io::Result<Ran>;

    /// Ends those that hold the device, since it has been down or is about to be reset.
    fn discard(&self);
}
