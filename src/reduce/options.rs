//! How to reduce.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::case::Guide;
use crate::oracle::{Cancel, Validation};

/// How to reduce. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How many tests may run at once; by default, one for each core. The result does not depend on it.
    pub jobs: Option<NonZeroUsize>,
    /// The names of the passes to use; all of them if empty.
    pub passes: Vec<String>,
    /// The names of passes to leave out.
    pub skip_passes: Vec<String>,
    /// Change only this function, given by id or by name.
    pub target_function: Option<String>,
    /// Stop after so many candidates.
    pub step_limit: Option<usize>,
    /// Stop after so long.
    pub max_time: Option<Duration>,
    /// How to validate candidates.
    pub validation: Validation,
    /// End with [`crate::Error::InvalidCandidate`] at the first invalid candidate, rather than skip it.
    pub fail_on_invalid: bool,
    /// Remove or write over strings first, whichever passes are chosen and whatever the limits say.
    pub scrub: bool,
    /// Once the smallest module is found, return it made easier to read: with inputs in place of
    /// undefined values, with outputs, and with names, as far as the oracle allows.
    pub readable: bool,
    /// Leave entry points, inputs, outputs, resources and specialization constants as they are.
    pub keep_interface: bool,
    /// Bring in no undefined behaviour that can be seen statically.
    pub keep_defined: bool,
    /// Spend two to four times the runs on a result that may be a little smaller: try every edit
    /// again at the end, and search once more with the edits in reverse order.
    pub thorough: bool,
    /// Once this is set, the reduction stops with the best module so far.
    pub cancel: Cancel,
    /// A file that holds the oracle's answers until the reduction is finished. A later reduction of
    /// the same module with the same options carries on from it, so remove it if the oracle changes.
    pub journal: Option<PathBuf>,
    /// For a wrong result: how the interpreter is to run each candidate.
    pub(crate) guide: Option<Guide>,
}

impl Options {
    pub(crate) fn job_count(&self) -> usize {
        self.jobs
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }

    /// Is set on cancellation, or when `max_time` has passed from now.
    pub(crate) fn start_clock(&self) -> Cancel {
        self.cancel.with_time_limit(self.max_time)
    }

    /// The options that change which candidates are made, as text to compare.
    pub(super) fn search_settings(&self) -> String {
        let validation = &self.validation;
        let passes = (&self.passes, &self.skip_passes, &self.target_function);
        let promises = (
            self.scrub,
            self.keep_interface,
            self.keep_defined,
            self.thorough,
        );
        let validity = (
            validation.disabled,
            &validation.target_env,
            &validation.args,
        );
        format!("{passes:?} {promises:?} {validity:?}")
    }
}
