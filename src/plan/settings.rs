//! The plan itself.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{Criteria, RunSettings, Test};
use crate::tools::Validation;

#[derive(Clone, Default)]
pub struct Plan {
    pub test: Test,
    /// What the shader runs on, if spvmin itself runs it. A job may choose other inputs.
    pub run: Option<RunSettings>,
    pub criteria: Criteria,
    pub edits: Edits,
    pub limits: Limits,
    /// Whether the result is the readable form.
    pub readable: bool,
}

/// What decides which candidates are made.
#[derive(Clone, Default, Serialize)]
pub struct Edits {
    /// All that are usual if it is empty.
    pub passes: Vec<String>,
    pub skip_passes: Vec<String>,
    pub target_function: Option<String>,
    pub reduce_args: bool,
    pub scrub: bool,
    pub keep_interface: bool,
    pub keep_defined: bool,
    pub thorough: bool,
    pub validation: Validation,
    /// Whether seeded inputs become data that is reduced too, since the result is to be a script.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reduce_inputs: bool,
}

/// How long to work, and on what. None of it changes an answer, so it is in no key.
#[derive(Clone, Default)]
pub struct Limits {
    pub jobs: Option<NonZeroUsize>,
    pub step_limit: Option<usize>,
    pub max_time: Option<Duration>,
    /// In bytes: what a run may hold if the user has set no limit.
    pub default_memory: Option<u64>,
    pub fail_on_invalid: bool,
    /// Run tests in parallel without first watching whether they write one file.
    pub is_parallel_safe: bool,
    /// Write the candidates under this prefix, and keep them.
    pub kept_prefix: Option<OsString>,
    /// Shell code that succeeds while the device is well.
    pub health: Option<OsString>,
    /// Shell code that restores the device.
    pub reset: Option<OsString>,
    /// Shell code that starts spvmin on the machine that has the device.
    pub remote: Option<OsString>,
}

impl Limits {
    pub fn job_count(&self) -> usize {
        /// The cores here say nothing about the other machine, which may be a phone.
        const MOST_BY_DEFAULT_REMOTELY: usize = 4;
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        match (self.jobs, &self.remote) {
            (Some(jobs), _) => jobs.get(),
            (None, Some(_)) => cores.min(MOST_BY_DEFAULT_REMOTELY),
            (None, None) => cores,
        }
    }

    /// What each run may have of the machine's memory, so that all of them at once leave some. With
    /// many jobs each gets more than its share, since few runs are large at a time.
    pub fn share_of_memory(&self, total: u64) -> u64 {
        const ENOUGH_FOR_MOST: u64 = 2 << 30;
        let share = total / 4 * 3 / self.job_count() as u64;
        share.max(ENOUGH_FOR_MOST).min(total / 2)
    }
}

impl Plan {
    pub fn memory_limit(&self) -> Option<u64> {
        self.criteria.memory_limit.or(self.limits.default_memory)
    }

    /// Fails if the test has no meaning for an archive, whose modules are read only once its
    /// pipelines have been chosen.
    pub fn check_for_archive(&self) -> Result<()> {
        const ADVICE: &str = "`spvmin apply FILE -o FOLDER` takes those of an archive out";
        ensure!(
            self.criteria.condition.opcodes.is_empty()
                && !matches!(self.test, Test::BreaksValidity(_)),
            "--keep-op and --breaks-validity take modules; {ADVICE}"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_run_gets_more_than_half_of_the_memory() {
        for (jobs, total, share) in [(1, 16, 8), (4, 16, 3), (64, 16, 2), (4, 2, 1)] {
            let limits = Limits {
                jobs: NonZeroUsize::new(jobs),
                ..Limits::default()
            };
            assert_eq!(limits.share_of_memory(total << 30), share << 30);
        }
    }
}
