//! Ctrl-C and its kin become a flag, so that tests are killed and files removed on the way out.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::sys;
use crate::tools::Cancel;

#[derive(Default)]
pub struct Signals {
    last: Arc<AtomicUsize>,
}

impl Signals {
    /// From now on, a signal sets the result instead of ending the process.
    pub fn catch(&self) -> io::Result<Cancel> {
        let is_caught = Arc::new(AtomicBool::new(false));
        sys::catch_stop_signals(&is_caught, &self.last)?;
        Ok(Cancel::from_flag(is_caught))
    }

    pub fn received(&self) -> Option<u8> {
        Some(self.last.load(Ordering::SeqCst) as u8).filter(|&signal| signal != 0)
    }
}
