//! The user's commands that say whether the device under test is well, and that restore it.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use crate::sys;
use crate::tools::{self, Cancel, Ending, Reading, RunLimits};

/// A health check that takes longer has failed: on a wedged device, it is likely to hang.
const HEALTH_TIME: Duration = Duration::from_secs(30);

/// Long enough for a reboot.
const RESET_TIME: Duration = Duration::from_secs(600);

/// How often to reset a device that stays unwell.
const RESETS: usize = 3;

/// Both commands are shell code. With neither, the device is taken to be well.
pub(super) struct Device {
    pub health: Option<OsString>,
    pub reset: Option<OsString>,
    /// Ends the commands. It is the whole job's, so that no reset is cut short merely because the
    /// run that called for it is no longer needed.
    pub cancel: Cancel,
}

impl Device {
    /// What the health command says against the device, if anything.
    pub(super) fn complaint(&self) -> io::Result<Option<String>> {
        match &self.health {
            Some(code) => self.failure_of("--health", code, HEALTH_TIME),
            None => Ok(None),
        }
    }

    /// Resets the device if it is unwell, and fails if that does not help. Returns whether it was.
    pub(super) fn restore(&self) -> io::Result<bool> {
        let mut resets = 0;
        while let Some(complaint) = self.complaint()? {
            let remedy = match &self.reset {
                None => "the device is unwell, and there is no --reset".into(),
                Some(_) if resets == RESETS => {
                    format!("the device is still unwell after {RESETS} resets")
                }
                Some(_) => {
                    self.reset()?;
                    resets += 1;
                    continue;
                }
            };
            return Err(io::Error::other(format!("{remedy}: {complaint}")));
        }
        Ok(resets > 0)
    }

    /// Returns false if there is no command for it.
    pub(super) fn reset(&self) -> io::Result<bool> {
        let Some(code) = &self.reset else {
            return Ok(false);
        };
        match self.failure_of("--reset", code, RESET_TIME)? {
            Some(failure) => Err(io::Error::other(format!(
                "cannot reset the device: {failure}"
            ))),
            None => Ok(true),
        }
    }

    fn failure_of(
        &self,
        flag: &str,
        code: &OsString,
        time: Duration,
    ) -> io::Result<Option<String>> {
        let command = sys::shell_command(&sys::shell_words(code, &[]));
        let limits = RunLimits::of_time(time);
        let ran = tools::execute(command, Some(Reading::PLAIN), limits, &self.cancel)?;
        let has_failed = !matches!(ran.ending, Ending::SUCCESS | Ending::Cancelled);
        Ok(has_failed.then(|| format!("the {flag} command {}", ran.account())))
    }
}
