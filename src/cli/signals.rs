//! Ctrl-C and its kin become a flag, so that tests are killed and files removed on the way out.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::oracle::{Cancel, is_ignored};

#[derive(Default)]
pub struct Signals {
    last: Arc<AtomicUsize>,
}

impl Signals {
    /// From now on, a signal sets the result instead of ending the process.
    pub fn catch(&self) -> io::Result<Cancel> {
        let is_caught = Arc::new(AtomicBool::new(false));
        // Under nohup, a hang-up stays ignored.
        for signal in [SIGINT, SIGTERM]
            .into_iter()
            .chain((!is_ignored(SIGHUP)).then_some(SIGHUP))
        {
            flag::register_usize(signal, self.last.clone(), signal as usize)?;
            flag::register(signal, is_caught.clone())?;
        }
        // Caught, it turns a write past the file size limit into an error, as on a full disk.
        flag::register(SIGXFSZ, Arc::default())?;
        Ok(Cancel::default().or_flag(&is_caught))
    }

    pub fn received(&self) -> Option<u8> {
        Some(self.last.load(Ordering::SeqCst) as u8).filter(|&signal| signal != 0)
    }
}
