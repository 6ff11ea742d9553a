//! What a program that uses the library sees of a reduction.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::Reduction;
use crate::ir::Module;
use crate::oracle::{Cancel, Oracle, Validation};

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
    /// End with [`Error::InvalidCandidate`] at the first invalid candidate, rather than skip it.
    pub fail_on_invalid: bool,
    /// Remove or write over strings first, whichever passes are chosen.
    pub scrub: bool,
    /// Leave entry points, inputs, outputs, resources and specialization constants as they are.
    pub keep_interface: bool,
    /// Bring in no undefined behaviour that can be seen statically.
    pub keep_defined: bool,
}

/// The result of a reduction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The smallest module that the oracle accepted.
    pub module: Module,
    /// Why the reduction ended.
    pub stop: Stop,
    /// The work of each pass, in the order of the passes.
    pub passes: Vec<PassStats>,
}

/// Why a reduction ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// No single edit of any pass helps.
    Finished,
    /// [`Options::step_limit`] was reached.
    StepLimit,
    /// [`Options::max_time`] was reached.
    TimeLimit,
    /// A signal arrived.
    Interrupted,
}

/// The work of one pass. Speculative candidates that were not needed do not count.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PassStats {
    /// The pass's name.
    pub name: &'static str,
    /// Distinct candidates that were judged, the invalid ones included.
    pub tried: usize,
    /// Candidates that the oracle accepted.
    pub kept: usize,
    /// Candidates that failed validation, and so never reached the oracle.
    pub invalid: usize,
    /// The bytes by which it shrank the module.
    pub bytes_removed: usize,
}

/// Why a reduction failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The oracle rejects the input.
    #[error("the input is not interesting")]
    NotInteresting,
    /// An option is wrong, or the input is past a limit.
    #[error("{0}")]
    Refused(String),
    /// See [`Options::fail_on_invalid`].
    #[error("the pass {pass} made an invalid candidate: {complaint}")]
    #[non_exhaustive]
    InvalidCandidate {
        /// The pass that made it.
        pass: &'static str,
        /// What is wrong with it.
        complaint: String,
        /// The candidate.
        module: Module,
    },
    /// The oracle or the validator could not be run.
    #[error("{cause}")]
    #[non_exhaustive]
    Failed {
        /// What went wrong.
        cause: Box<dyn std::error::Error + Send + Sync>,
        /// The smallest module that the oracle had accepted by then, or else the input.
        best: Module,
    },
}

impl Error {
    pub(super) fn failed(
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
        best: &Module,
    ) -> Self {
        Self::Failed {
            cause: cause.into(),
            best: best.clone(),
        }
    }
}

/// Shrinks `module` for as long as `oracle` accepts the result.
pub fn reduce(module: &Module, oracle: &impl Oracle, options: &Options) -> Result<Outcome, Error> {
    let cancel = Cancel::default().with_time_limit(options.max_time);
    let reduction = Reduction::new(module.clone(), options, &Cancel::default())?;
    if !oracle
        .is_interesting(&module.to_bytes(), &Cancel::default())
        .map_err(|cause| Error::failed(cause, module))?
    {
        return Err(Error::NotInteresting);
    }
    reduction.run(
        oracle,
        options.job_count(),
        Default::default(),
        &cancel,
        &mut |_| Ok(()),
    )
}

impl Options {
    pub(crate) fn job_count(&self) -> usize {
        self.jobs
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }
}
