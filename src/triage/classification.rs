//! The verdict on one module.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::InputStatus;
use crate::oracle::Signature;
use crate::oracle::signature::Kind;

/// What the command does with a module.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Classification {
    pub outcome: InputStatus,
    pub signature: Option<Signature>,
    pub kind: Option<Kind>,
    /// It passes because this failure is not one that `--match` or `--status` asks for.
    pub unstated: Option<Signature>,
    /// Why it was not tried.
    pub cause: Option<String>,
    /// Whether that is the module's doing, and says nothing of the tool.
    #[serde(default)]
    pub is_unjudged: bool,
    /// Under `--wrong-result`: how many numbers a pass has compared.
    pub compared: Option<usize>,
    /// If that has judged only a sample of the workgroups: how many, and of how many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampled_workgroups: Option<[u64; 2]>,
    /// How many programs the command has tried in vain to start.
    #[serde(default)]
    pub failed_starts: usize,
    /// Whether the failure was repeated, to see if it is flaky.
    pub repeated: bool,
    /// Whether some run has missed it.
    #[serde(default)]
    pub is_flaky: bool,
    /// What a pass and a timeout are worth: a rerun that allows more asks again.
    #[serde(default)]
    pub retries: usize,
    #[serde(default)]
    pub timeout: Duration,
    /// The same for running out of memory.
    pub memory_limit: Option<u64>,
    /// It was not tried because it takes spvmin or the machine down.
    #[serde(default)]
    pub is_set_aside: bool,
}

impl Classification {
    pub fn not_tried(cause: String) -> Self {
        Self {
            outcome: InputStatus::NotTried,
            cause: Some(cause),
            ..Self::default()
        }
    }

    pub fn set_aside(cause: String) -> Self {
        Self {
            is_set_aside: true,
            ..Self::not_tried(cause)
        }
    }

    /// What went wrong, if anything did.
    pub fn trouble(&self) -> Option<&str> {
        let trouble = self.signature.as_ref().or(self.unstated.as_ref());
        trouble.or(self.cause.as_ref()).map(String::as_str)
    }

    pub fn is_clean(&self) -> bool {
        self.outcome == InputStatus::Passed && self.unstated.is_none()
    }

    pub fn fails_like(&self, other: &Self) -> bool {
        let are_untried = self.cause.is_some() && other.cause.is_some();
        // A message that is different every time makes every failure flaky.
        let are_flaky = [self.outcome, other.outcome] == [InputStatus::Flaky; 2];
        are_untried || are_flaky || (self.trouble().is_some() && self.trouble() == other.trouble())
    }
}
