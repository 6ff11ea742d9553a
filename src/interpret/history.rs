//! What a traced run has done.

use std::collections::BTreeMap;

use crate::ir::{Id, InstId, Map};
use crate::semantics::Number;

#[derive(Default)]
pub struct Trace {
    /// How often each block has been entered, by its label.
    pub blocks: Map<Id, u64>,
    /// For each branch that has run, the label to which it went, or `None` if that varied.
    pub targets: Map<InstId, Option<Id>>,
    /// For each instruction that the first invocation has run, its result, or `None` if that varied.
    pub results: Map<InstId, Option<Vec<Number>>>,
    /// The last instruction to write each number, by the name of its resource and its offset.
    pub writers: BTreeMap<(String, usize), InstId>,
    /// The invocation of each of those: its pixel, its vertex's index, or its global id.
    pub authors: BTreeMap<(String, usize), [u32; 3]>,
    /// The inputs outside images that have been read, by the index of their resource and their offset.
    pub reads: BTreeMap<(usize, usize), Number>,
}
