//! What a triage is asked to do.

use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;

use super::{Capture, Entry, Shard};
use crate::oracle::{Runner, Signature, Tester};
use crate::plan::{Goal, Plan};
use crate::report::{MODULE, Privacy, command_line, public_command_line};
use crate::tools::{Cancel, driver_settings};

/// For a run on an input, which is not known to end.
pub const INPUT_TIMEOUT: Duration = Duration::from_secs(60);

/// A flaky failure gets so many runs to show itself, unless `--retries` gives more.
const FLAKY_RETRIES: usize = 4;

pub struct Triage<'a> {
    /// Files and folders.
    pub inputs: Vec<PathBuf>,
    /// What takes their place in a capture.
    pub captured: Option<Captured>,
    pub output: PathBuf,
    /// Its plan sorts. That is for each reduction, but `jobs` and `max_time` are for the whole.
    pub runner: Runner,
    /// Is set by a signal.
    pub interrupt: &'a Cancel,
    pub per_bucket: usize,
    pub baseline: Option<PathBuf>,
    pub ignore: Vec<Regex>,
    pub shard: Option<Shard>,
    pub privacy: &'a Privacy,
    /// Is told of progress, and whether that is worth a line in a log.
    pub tell: &'a (dyn Fn(&str, bool) + Sync),
    pub warn: &'a (dyn Fn(&str) + Sync),
}

pub struct Captured {
    pub dispatches: Vec<Entry>,
    pub account: Capture,
    /// Whether all workgroups are judged, and not only a sample.
    pub is_thorough: bool,
}

impl Triage<'_> {
    pub fn plan(&self) -> &Plan {
        &self.runner.plan
    }

    pub(super) fn retries(&self) -> usize {
        self.plan().criteria.repeats.retries
    }

    /// Without what is private.
    pub(super) fn command_line(&self) -> String {
        public_command_line(
            self.plan(),
            &[MODULE.into()],
            &driver_settings(),
            self.privacy,
        )
    }

    /// As the summaries of older releases have it.
    pub(super) fn whole_command_line(&self) -> String {
        let command = self.plan().test.command(None, self.plan().run.as_ref());
        command_line(&command, &[MODULE.into()], &driver_settings())
    }

    /// Whether the command is an interestingness test.
    pub(super) fn is_script(&self) -> bool {
        self.plan().criteria.condition.goal == Goal::Acceptance
    }

    pub(super) fn input_timeout(&self) -> Duration {
        self.plan().criteria.timeout.unwrap_or(INPUT_TIMEOUT)
    }

    /// For runs that are to show a bucket's failure.
    pub(super) fn tester(&self, signature: &Signature, is_flaky: bool) -> Tester<'_> {
        let retries = if is_flaky { FLAKY_RETRIES } else { 1 };
        Tester::with_retries(&self.runner, Some(signature.clone()), retries)
    }

    pub(super) fn is_ignored(&self, signature: &str) -> bool {
        self.ignore.iter().any(|it| it.is_match(signature))
    }
}
