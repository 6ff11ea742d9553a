//! What makes runs of the test into answers.

use std::ops::Deref;
use std::str::FromStr;
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use serde::{Serialize, Serializer};

use crate::tools::TestCommand;

#[derive(Clone, Default, Serialize)]
pub struct Criteria {
    pub condition: Condition,
    pub repeats: Repeats,
    /// The user's time limit for every run.
    pub timeout: Option<Duration>,
    /// Without that, the limit for a run on an input.
    pub input_timeout: Option<Duration>,
    /// In bytes.
    pub memory_limit: Option<u64>,
}

/// What makes one run interesting. All that is given must hold.
#[derive(Clone, Default, Serialize)]
pub struct Condition {
    pub goal: Goal,
    /// Whether each interesting run gets a signature, whatever the goal, as triage needs.
    pub sorts: bool,
    /// The user's choice of the text that is the failure's identity.
    pub signature: Option<Pattern>,
    pub patterns: Vec<Pattern>,
    /// As a shell shows it: 128 + N for signal N.
    pub status: Option<u8>,
    /// Each must be in some module. That is checked before any run.
    pub opcodes: Vec<u16>,
    /// Another version of the program, which must succeed with the same arguments.
    pub good: Option<TestCommand>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub enum Goal {
    /// The command is an interestingness script, and exits with 0.
    #[default]
    Acceptance,
    /// It has the patterns and the status, whether or not it fails.
    Stated,
    /// It fails in any way.
    Failure,
    /// It lasts until its timeout.
    Hang,
    /// One of spvmin's own tasks finds a wrong result.
    WrongResult,
}

impl Condition {
    /// Whether runs are told apart by their signatures, so that a reduction keeps the input's.
    pub fn is_signed(&self) -> bool {
        self.sorts || matches!(self.goal, Goal::Failure | Goal::WrongResult)
    }

    /// Whether the condition says which runs count, and a signature only names them.
    pub fn only_names_runs(&self) -> bool {
        self.is_signed() && self.goal != Goal::Failure
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Repeats {
    /// A module passes if any of so many runs is interesting,
    pub retries: usize,
    /// and is accepted if it passes so many times in a row.
    pub confirm: usize,
}

impl Default for Repeats {
    fn default() -> Self {
        Self {
            retries: 1,
            confirm: 1,
        }
    }
}

/// A regular expression over a tool's output, in which `^` and `$` hold at each line.
#[derive(Clone)]
pub struct Pattern(Regex);

impl FromStr for Pattern {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, regex::Error> {
        RegexBuilder::new(text)
            .multi_line(true)
            .crlf(true)
            .build()
            .map(Self)
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
