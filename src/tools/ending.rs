//! What happened in a run. Of another program only the exit status is known. One of spvmin's own
//! tasks says more, as a value, and the exit status of its command follows from that.

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sys;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    /// The name comes from the system on which it ran.
    Crashed {
        signal: i32,
        name: String,
    },
    TimedOut(Duration),
    /// It was killed for holding more than so many bytes.
    OutOfMemory(u64),
    Cancelled,
    /// The task never got to the module, for this cause.
    NotTried(String),
    /// The tool that was to rewrite the module has ended so. With success, it has written nothing.
    ToolFailed(Box<Ending>),
    /// spvmin's own code has panicked, with this message.
    Panicked(String),
    /// The driver has returned an error other than the next.
    Refused,
    DeviceLost,
    Wrong(Wrong),
    /// So many numbers were compared, and all are right.
    Right(usize),
    /// No number that is written is known, so nothing was judged.
    NothingCompared,
    /// The shader is undefined on its inputs, in this way, so nothing was judged.
    Undefined(String),
    /// An application's shader is undefined on its own data. With a name for that bug.
    ShaderAtFault(String),
    /// The device has not finished the shader in the task's time.
    Unfinished,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wrong {
    pub kind: WrongKind,
    pub first: Option<WrongNumber>,
    pub culprit: Option<Culprit>,
}

/// The instruction at which a wrong result begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    /// What it has in common with the same bug's culprit in any other module.
    pub name: String,
    /// Among the module's instructions.
    pub position: usize,
    /// The instruction, its operands, and its allowed and actual results, a line each.
    pub account: String,
    /// Whether it is in the vertex stage that runs before the fragment shader.
    #[serde(default)]
    pub is_in_vertex_stage: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum WrongKind {
    #[error("an output has a value that is not allowed")]
    Value,
    /// With the validator's complaint.
    #[error("the tool's output is invalid: {0}")]
    Invalid(String),
    #[error("the tool's output is undefined")]
    Undefined,
    #[error("the tool's output never ends")]
    Endless,
    #[error("the device does not finish")]
    Unfinished,
    #[error("the application got a value that is not allowed, but a replay does not")]
    OnlyRecorded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WrongNumber {
    pub output: String,
    pub offset: usize,
}

impl Wrong {
    pub fn of(kind: WrongKind) -> Self {
        Self {
            kind,
            first: None,
            culprit: None,
        }
    }

    /// The first line that the task prints.
    pub fn headline(&self) -> String {
        format!("wrong result: {}", self.kind)
    }
}

impl Ending {
    pub const SUCCESS: Self = Self::Exited(0);
    /// The exit status for a wrong result, and for outputs that differ.
    pub const DIFFERS: i32 = 4;

    pub fn of(status: ExitStatus) -> Self {
        match sys::ending_signal(status) {
            Some(signal) => Self::Crashed {
                signal,
                name: sys::signal_name(signal),
            },
            None => Self::Exited(status.code().unwrap_or(-1)),
        }
    }

    pub fn is_success(&self) -> bool {
        self.status() == Some(0)
    }

    /// Whether the device may still be at work on the shader.
    pub fn leaves_device_busy(&self) -> bool {
        match self {
            Self::Wrong(wrong) => wrong.kind == WrongKind::Unfinished,
            _ => *self == Self::Unfinished,
        }
    }

    /// Why a run that has gone well says nothing about the driver or the tool.
    pub fn why_not_judged(&self) -> Option<String> {
        match self {
            Self::Undefined(how) => Some(how.lines().next().unwrap_or_default().into()),
            Self::NothingCompared => {
                Some("nothing was compared: no number that is written is known".into())
            }
            _ => None,
        }
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::TimedOut(_))
    }

    /// As a shell shows it, with 128 + N for signal N. `None` if spvmin has ended the run.
    pub fn status(&self) -> Option<i32> {
        match *self {
            Self::Exited(code) => Some(code),
            Self::Right(_) => Some(0),
            Self::Crashed { signal, .. } => Some(signal.wrapping_add(128)),
            Self::TimedOut(_) | Self::OutOfMemory(_) | Self::Cancelled => None,
            // Status 1 is left to drivers, some of which exit with it on an internal error.
            Self::NotTried(_) | Self::NothingCompared | Self::ToolFailed(_) | Self::Panicked(_) => {
                Some(2)
            }
            Self::Refused | Self::DeviceLost => Some(3),
            Self::Wrong(_) => Some(Self::DIFFERS),
            Self::Undefined(_) | Self::ShaderAtFault(_) => Some(5),
            Self::Unfinished => Some(6),
        }
    }

    /// The status, unless it has crashed.
    pub fn exit_code(&self) -> Option<i32> {
        match self {
            Self::Crashed { .. } => None,
            _ => self.status(),
        }
    }

    /// Why a task has judged nothing, if that is its tool's fault.
    pub fn tools_fault(&self) -> Option<String> {
        match self {
            Self::ToolFailed(own) if own.is_success() => {
                Some("the tool wrote nothing to its output file".into())
            }
            Self::ToolFailed(own) => {
                Some(format!("the tool failed: it {own}. --crash reduces that"))
            }
            _ => None,
        }
    }

    /// The name of the signal that killed it, or of the crash that a shell has passed on.
    pub fn crash_name(&self) -> Option<String> {
        match self {
            Self::Crashed { name, .. } => Some(name.clone()),
            Self::Exited(code) => sys::passed_on_signal(*code).map(sys::signal_name),
            _ => None,
        }
    }
}

/// Words that follow "the command".
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Crashed { name, .. } => f.write_str(&sys::death_by(name)),
            Self::TimedOut(limit) => {
                write!(f, "timed out after {} s", limit.as_millis() as f64 / 1000.0)
            }
            Self::OutOfMemory(limit) => {
                write!(f, "passed the memory limit of {} MiB", limit >> 20)
            }
            Self::Cancelled => f.write_str("was stopped"),
            _ => write!(f, "ended with exit status {}", self.status().unwrap_or(0)),
        }
    }
}
