//! What a run is asked for, and what it gives.

use super::buffer::Output;
use super::fault::Undefined;
use super::history::Trace;
use crate::ir::Set;

pub(super) const DEFAULT_STEP_LIMIT: u64 = 10_000_000;
pub const DEFAULT_SUBGROUP_SIZE: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// A power of two, up to 128.
    pub subgroup_size: u32,
    /// The most steps of one invocation. The work of all together may be 15 times as much.
    pub step_limit: u64,
    pub is_traced: bool,
    /// Whether a run counts as defined although it leaves undefined values in its outputs. Those
    /// numbers are then not compared.
    pub tolerates_undefined_outputs: bool,
    /// Whether a subgroup is taken to be consecutive invocations even where devices differ on that.
    /// The run is then one that Vulkan allows, and no device can be judged by it.
    pub assumes_consecutive_subgroups: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            subgroup_size: DEFAULT_SUBGROUP_SIZE,
            step_limit: DEFAULT_STEP_LIMIT,
            is_traced: false,
            tolerates_undefined_outputs: false,
            assumes_consecutive_subgroups: false,
        }
    }
}

/// A run that is defined, as far as it could be followed.
pub struct Run {
    pub outputs: Vec<Output>,
    /// Whether every branch and every address was known. If not, a device may run code, or reach
    /// memory, that the interpreter has not judged.
    pub is_complete: bool,
    /// The steps of the longest invocation.
    pub most_steps: u64,
    pub trace: Option<Trace>,
    /// The first undefined value in an output, if the options tolerate those.
    pub undefined: Option<Undefined>,
    /// The workgroups, quads or vertices that make it incomplete.
    pub(super) unfollowed: Set<u64>,
    /// Those in which an operation that may trap has had an unspecified result.
    pub(super) unsure_of_traps: Set<u64>,
}

impl Run {
    /// Takes in a run of the same shader that a device may do instead. An output on which the two
    /// differ may be anything.
    pub(super) fn keep_what_agrees(&mut self, other: Self) {
        for (own, theirs) in self.outputs.iter_mut().zip(other.outputs) {
            own.is_unspecified |= theirs.is_unspecified || own.written != theirs.written;
        }
        self.is_complete &= other.is_complete;
        self.most_steps = self.most_steps.max(other.most_steps);
        self.undefined = self.undefined.take().or(other.undefined);
        self.unfollowed.extend(other.unfollowed);
        self.unsure_of_traps.extend(other.unsure_of_traps);
    }
}
