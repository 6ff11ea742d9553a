//! What the engine tells its clients, during a job and at its end.

use crate::case::Case;
use crate::oracle::{Answer, Examination, LOST_CONNECTION, Signature};
use crate::tools::{Cancel, Validity};

pub type Cause = Box<dyn std::error::Error + Send + Sync>;

pub enum Event<'a> {
    /// What the validator makes of each input module.
    Validated(&'a [Validity]),
    /// A piece of the output of the first run on the input.
    TestOutput(&'a str),
    /// The input is interesting, and is the best case so far.
    Started {
        input: &'a Case,
        examination: &'a Examination,
        resumption: Resumption,
    },
    /// A candidate was judged, and is not kept.
    Rejected {
        pass: &'static str,
        edits: usize,
        case: &'a Case,
        reason: &'a Rejection,
    },
    /// A pass has made a candidate that may be undefined, so that no test has seen it. Each reason
    /// is told once.
    Refused {
        pass: &'static str,
        reason: &'a str,
    },
    /// There is a new best case.
    Gain {
        pass: &'static str,
        case: &'a Case,
    },
    /// The best case is an earlier one again. The gains since then passed once, but not in a way
    /// that can be trusted.
    FellBack {
        case: &'a Case,
        unconfirmed: &'a [Case],
    },
    /// The signature has held text that shrinks with the module. This is the same without that, and
    /// some of the other failures so far may be this one after all.
    Widened(&'a Signature),
    /// The readable form, which is to be the output.
    Readable(&'a Case),
    Note(&'a str),
    Warning(&'a str),
}

/// Is told of each event, in order. Its error ends the job.
pub type Observer<'a> = dyn FnMut(Event) -> anyhow::Result<()> + Send + 'a;

/// What became of an earlier job's journal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resumption {
    NoJournal,
    /// It was another job's, or was not wanted.
    Discarded,
    /// The search goes over the earlier job's gains again, with so many answers known.
    Resumed(usize),
    /// The same, but the output does not hold one of those gains.
    ResumedWithoutOutput(usize),
}

#[derive(Clone)]
pub enum Rejection {
    Answered(Answer),
    /// With what is wrong. The test has not seen it.
    Invalid(String),
    /// With what the validator did. The test has not seen it.
    ValidatorCrashed(String),
    /// The process has died twice while the test ran on it.
    SetAside,
}

/// Why a job did not get as far as [`Event::Started`].
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// With the test's objection.
    #[error("the input is not interesting: {0}")]
    NotInteresting(String),
    #[error("the job was stopped before the input had been tested")]
    Stopped(Stop),
    /// An option is wrong, or the input is past a limit.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Failed(Cause),
}

/// Why a job that had started could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The test gives wrong answers about cases whose answers are known.
    #[error("the test has stopped working: {0}")]
    TestBroken(String),
    #[error(
        "even an empty shader has this failure, so it is no bug in the input's code. The device may be down, or the command wrong"
    )]
    NeedsNoShader,
    #[error("the pass {pass} made an invalid candidate: {complaint}")]
    InvalidCandidate {
        pass: &'static str,
        complaint: String,
        case: Box<Case>,
    },
    /// The test or the validator could not be run, or something could not be written.
    #[error("{0}")]
    Other(Cause),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            LOST_CONNECTION => Self::TestBroken(error.to_string()),
            _ => Self::Other(error.into()),
        }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast() {
            Ok(failure) => failure,
            Err(error) => Self::Other(format!("{error:#}").into()),
        }
    }
}

impl StartError {
    pub fn refused(cause: impl std::fmt::Display) -> Self {
        Self::Refused(format!("{cause:#}"))
    }
}

impl From<anyhow::Error> for StartError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}").into())
    }
}

impl From<std::io::Error> for StartError {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.into())
    }
}

/// Why a reduction ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// No single edit of any pass helps.
    Finished,
    /// [`crate::Options::step_limit`] was reached.
    StepLimit,
    /// [`crate::Options::max_time`] was reached.
    TimeLimit,
    /// A signal arrived, or [`crate::Options::cancel`] was set.
    Interrupted,
}

/// The work of one pass. Speculative candidates that were not needed do not count.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct PassStats {
    /// The pass's name.
    pub name: &'static str,
    /// Distinct candidates that were judged, alone or as part of a later one, the invalid ones included.
    pub tried: usize,
    /// Candidates that the oracle accepted.
    pub kept: usize,
    /// Candidates that failed validation, and so never reached the oracle.
    pub invalid: usize,
    /// The bytes by which it shrank the module.
    pub bytes_removed: usize,
}

impl Stop {
    /// Why `cancel` is set.
    pub(crate) fn on(cancel: &Cancel) -> Self {
        if cancel.is_flagged() {
            Self::Interrupted
        } else {
            Self::TimeLimit
        }
    }
}
