//! Whether an edit can have brought in undefined behaviour.
//!
//! A hazard is an operand, read, loop or barrier that is undefined for some values. It is accepted
//! if it is safe for every value that it can get, or if all that it depends on is as it was before
//! the edit. So a module that was well defined stays so, although nothing proves that it is.

mod hazards;
mod inputs;
mod loops;
mod memory;
mod origins;
mod ranges;

use std::fmt;

use spirv::Op;

use super::Facts;
use crate::ir::{Id, Inst, InstId, Set};
use inputs::Comparison;
pub(super) use memory::Memory;
use origins::Mask;
pub(super) use origins::Origins;

/// Something that a hazard depends on, by names that an edit keeps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Number(u64),
    /// An instruction's words, and the value that it gives.
    Inst(InstId),
    /// An instruction's argument.
    Operand(InstId, usize),
    /// The length of what an access chain's argument indexes.
    Extent(InstId, usize),
    /// Where a pointer points.
    Address(Id),
    /// What the memory behind a pointer may hold.
    Contents(Id),
    /// Which parts of that memory are written, and when.
    Writes(Id),
    /// What a function returns.
    Returns(Id),
    /// When a function is called.
    Calls(Id),
    /// When an instruction runs.
    When(InstId),
    /// When, in its function, the block with this label runs.
    Control(Id),
    /// The same, through all callers, but only the tests of values with one of these origins.
    Guards(Id, Mask),
    /// How the loop that the first block heads and the second closes comes to an end.
    Exit(Id, Id),
    /// The discards and the like by which a call can fail to return.
    Aborts,
    WorkgroupSize,
}

/// What an edit may have made undefined, such as "the divisor" of some instruction.
#[derive(Clone, Copy, Debug)]
pub struct Hazard {
    what: &'static str,
    op: Op,
    result: Option<Id>,
}

impl Hazard {
    fn new(what: &'static str, inst: &Inst) -> Self {
        Self {
            what,
            op: inst.op(),
            result: inst.result(),
        }
    }
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, at ", self.what)?;
        if let Some(id) = self.result {
            write!(f, "%{} = ", id.0)?;
        }
        write!(f, "Op{:?}", self.op)
    }
}

impl Facts {
    /// A hazard of this module, which an edit has made of `old`, that is not as it was in `old`.
    pub fn changed_hazard(&self, old: &Facts) -> Option<Hazard> {
        let comparison = Comparison { old, new: self };
        let mut stack = match comparison.hazards() {
            Ok(held) => held,
            Err(hazard) => return Some(hazard),
        };
        let mut seen = Set::default();
        while let Some((hazard, node)) = stack.pop() {
            if seen.insert(node) {
                match comparison.inputs(self, node) {
                    Some(inputs) if comparison.inputs(old, node).as_ref() == Some(&inputs) => {
                        stack.extend(inputs.into_iter().map(|input| (hazard, input)));
                    }
                    _ => return Some(hazard),
                }
            }
        }
        None
    }

    /// The calls, writes and functions of `old` that the hazards of this edited module depend on.
    /// While those hazards stay, an edit that removes one of these is bound to change one.
    pub fn held_of(&self, old: &Facts) -> Set<InstId> {
        let comparison = Comparison { old, new: self };
        let hazards = comparison.hazards().unwrap_or_default();
        let mut stack = Vec::from_iter(hazards.into_iter().map(|(_, node)| node));
        let mut seen = Set::default();
        let mut held = Set::default();
        while let Some(node) = stack.pop() {
            if !seen.insert(node) {
                continue;
            }
            match node {
                Node::When(name) => {
                    held.insert(name);
                }
                Node::Writes(root) => {
                    let writers = comparison.writers(old, root);
                    held.extend(writers.map(|(writer, _)| writer.name()));
                }
                Node::Calls(function) => held.extend(old.def(function).map(Inst::name)),
                _ => {}
            }
            stack.extend(comparison.inputs(old, node).unwrap_or_default());
        }
        held
    }
}
