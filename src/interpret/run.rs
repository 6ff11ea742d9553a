//! What a run is asked for, and what it gives.

use super::buffer::Output;
use super::history::Trace;
use crate::ir::Set;

pub(super) const DEFAULT_STEP_LIMIT: u64 = 10_000_000;
pub const DEFAULT_SUBGROUP_SIZE: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// A power of two, up to 128.
    pub subgroup_size: u32,
    /// The most steps of one invocation. All together may take 20 times as many.
    pub step_limit: u64,
    pub is_traced: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            subgroup_size: DEFAULT_SUBGROUP_SIZE,
            step_limit: DEFAULT_STEP_LIMIT,
            is_traced: false,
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
    /// The workgroups, quads or vertices that make it incomplete.
    pub(super) unfollowed: Set<u64>,
}
