//! What a run is asked for, and what it gives.

use std::collections::BTreeMap;

use super::buffer::Output;
use crate::ir::{Id, InstId, Map, Set};
use crate::semantics::Number;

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

#[derive(Default)]
pub struct Trace {
    /// For each branch that has run, the label to which it went, or `None` if that varied.
    pub targets: Map<InstId, Option<Id>>,
    /// For each instruction that the first invocation has run, its result, or `None` if that varied.
    pub results: Map<InstId, Option<Vec<Number>>>,
    /// The last instruction to write each number, by the name of its resource and its offset.
    pub writers: BTreeMap<(String, usize), InstId>,
    /// The inputs outside images that have been read, by the index of their resource and their offset.
    pub reads: BTreeMap<(usize, usize), Number>,
}
