//! What a program that uses the library sees of a reduction.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::case::Case;
use crate::ir::Module;
use crate::job::Job;
use crate::oracle::{InProcess, Oracle};
use crate::plan::{Edits, Limits, Plan};
use crate::reduce::{Event, Failure, PassStats, StartError, Stop};
use crate::tools::{Cancel, Validation, Validity};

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
    /// What the tool under test prints about the input. The opcodes, ids and functions that it
    /// names are cut last, which saves runs.
    pub message: String,
    /// Once this is set, the reduction stops with the best module so far.
    pub cancel: Cancel,
    /// A file that holds the oracle's answers until the reduction is finished. A later reduction of
    /// the same module with the same options carries on from it, so remove it if the oracle changes.
    pub journal: Option<PathBuf>,
}

impl Options {
    fn plan(&self) -> Plan {
        let options = self.clone();
        Plan {
            edits: Edits {
                passes: options.passes,
                skip_passes: options.skip_passes,
                target_function: options.target_function,
                reduce_args: false,
                scrub: options.scrub,
                keep_interface: options.keep_interface,
                keep_defined: options.keep_defined,
                thorough: options.thorough,
                reduce_inputs: false,
                validation: options.validation,
            },
            limits: Limits {
                jobs: options.jobs,
                step_limit: options.step_limit,
                max_time: options.max_time,
                fail_on_invalid: options.fail_on_invalid,
                ..Limits::default()
            },
            readable: options.readable,
            ..Plan::default()
        }
    }
}

/// The result of a reduction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The smallest module that the oracle accepted, or the input if it was stopped before that.
    pub module: Module,
    /// Why the reduction ended.
    pub stop: Stop,
    /// The work of each pass, in the order of the passes.
    pub passes: Vec<PassStats>,
    /// Whether candidates were validated.
    pub validated: Validated,
}

/// Whether `spirv-val` checked the candidates. If not, they had only a structural check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Validated {
    /// It did.
    Yes,
    /// It was not found.
    NoValidator,
    /// [`crate::Validation::disabled`] was set.
    Disabled,
    /// It rejects the input too.
    InvalidInput,
    /// It crashed, hung or was stopped on the input.
    ValidatorFailed,
}

/// What [`reduce_with_progress`] tells as it goes. The order does not depend on the number of jobs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// There is a new best module.
    #[non_exhaustive]
    Gain {
        /// The pass that made it.
        pass: &'static str,
        /// The module.
        module: &'a Module,
    },
    /// A candidate is not kept.
    #[non_exhaustive]
    Rejected {
        /// The pass that made it.
        pass: &'static str,
    },
    /// The last gains failed when they were tested again.
    #[non_exhaustive]
    FellBack {
        /// The earlier module that is now the best.
        module: &'a Module,
    },
    /// Something that a person should know.
    Warning(&'a str),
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
    /// The oracle or the validator could not be run, or the oracle has stopped working.
    #[error("{cause}")]
    #[non_exhaustive]
    Failed {
        /// What went wrong.
        cause: Box<dyn std::error::Error + Send + Sync>,
        /// The smallest module that the oracle had accepted by then, or else the input.
        best: Module,
    },
}

/// Shrinks `module` for as long as `oracle` accepts the result.
pub fn reduce(module: &Module, oracle: &impl Oracle, options: &Options) -> Result<Outcome, Error> {
    reduce_with_progress(module, oracle, options, |_| {})
}

/// The same as [`reduce`], and tells `progress` what happens. The search waits while that runs.
pub fn reduce_with_progress(
    module: &Module,
    oracle: &impl Oracle,
    options: &Options,
    mut progress: impl FnMut(Progress) + Send,
) -> Result<Outcome, Error> {
    let mut validated = Validated::ValidatorFailed;
    let mut observe = |event: Event| {
        match event {
            Event::Validated(validity) => validated = Validated::of(&validity[0]),
            Event::Gain { pass, case } => progress(Progress::Gain {
                pass,
                module: &case.modules[0],
            }),
            Event::Rejected { pass, .. } => progress(Progress::Rejected { pass }),
            Event::FellBack { case, .. } => progress(Progress::FellBack {
                module: &case.modules[0],
            }),
            Event::Warning(text) => progress(Progress::Warning(text)),
            Event::Refused { .. }
            | Event::TestOutput(_)
            | Event::Started { .. }
            | Event::Readable(_)
            | Event::Widened(_)
            | Event::Note(_) => {}
        }
        Ok(())
    };
    let message = &options.message;
    let (plan, judge) = (options.plan(), InProcess { oracle, message });
    let cancel = options.cancel.with_time_limit(options.max_time);
    let mut job = Job::of_function(&plan, Case::of_module(module.clone()), &judge, cancel);
    job.journal = options.journal.clone();
    let (best, ending, passes) = match job.run(&mut observe) {
        Ok(conclusion) => (
            conclusion.result(&plan).modules[0].clone(),
            conclusion.searched.ending,
            conclusion.searched.passes,
        ),
        Err(StartError::Stopped(stop)) => (module.clone(), Ok(stop), Vec::new()),
        Err(StartError::Failed(cause)) => (module.clone(), Err(Failure::Other(cause)), Vec::new()),
        Err(StartError::NotInteresting(_)) => return Err(Error::NotInteresting),
        Err(StartError::Refused(cause)) => return Err(Error::Refused(cause)),
    };
    match ending {
        Ok(stop) => Ok(Outcome {
            module: best,
            stop,
            passes,
            validated,
        }),
        Err(Failure::InvalidCandidate {
            pass,
            complaint,
            mut case,
        }) => Err(Error::InvalidCandidate {
            pass,
            complaint,
            module: case.modules.remove(0),
        }),
        Err(Failure::Other(cause)) => Err(Error::Failed { cause, best }),
        Err(broken @ (Failure::TestBroken(_) | Failure::NeedsNoShader)) => Err(Error::Failed {
            cause: broken.into(),
            best,
        }),
    }
}

impl Validated {
    fn of(validity: &Validity) -> Self {
        match validity {
            Validity::Valid(_) => Self::Yes,
            Validity::NoValidator => Self::NoValidator,
            Validity::Disabled => Self::Disabled,
            Validity::Invalid(_) => Self::InvalidInput,
            Validity::ValidatorCrashed(_) => Self::ValidatorFailed,
        }
    }
}
