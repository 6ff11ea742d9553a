//! What a program that uses the library sees of a reduction.

use super::{Conclusion, Event, Failure, Job, Options, PassStats, Prober, StartError, Stop};
use crate::case::Case;
use crate::ir::Module;
use crate::oracle::{InProcess, Judge, Oracle, Validity};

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
            Event::Refused { .. } | Event::TestOutput(_) | Event::Started { .. } => {}
        }
        Ok(())
    };
    let job = Job::new(
        Case::of_module(module.clone()),
        options,
        options.start_clock(),
    );
    let (best, ending, passes) = match job.run(&InProcess(oracle), &mut observe) {
        Ok(conclusion) if options.readable && matches!(conclusion.ending, Ok(Stop::Finished)) => {
            match readable_form(&conclusion, module, &InProcess(oracle), options) {
                Ok(readable) => (readable, conclusion.ending, conclusion.passes),
                Err(failure) => (
                    conclusion.best.modules[0].clone(),
                    Err(failure),
                    conclusion.passes,
                ),
            }
        }
        Ok(Conclusion {
            mut best,
            ending,
            passes,
            ..
        }) => (best.modules.remove(0), ending, passes),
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
        Err(broken @ Failure::TestBroken(_)) => Err(Error::Failed {
            cause: broken.into(),
            best,
        }),
    }
}

fn readable_form(
    conclusion: &Conclusion,
    original: &Module,
    judge: &dyn Judge,
    options: &Options,
) -> Result<Module, Failure> {
    let cancel = &conclusion.overtime;
    let prober = match Prober::new(&conclusion.best, options, judge, cancel) {
        Err(StartError::Stopped(_)) => return Ok(conclusion.best.modules[0].clone()),
        prober => prober.map_err(|error| Failure::Other(error.into()))?,
    };
    let names_from = (!options.scrub).then_some(original);
    Ok(prober
        .readable(&conclusion.best, 0, names_from, cancel)?
        .module)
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
