//! Whether an edit can have brought in undefined behaviour.
//!
//! A hazard is an operand, read, loop or barrier that is undefined for some values. It is accepted
//! if it is safe for every value that it can get, or if all that it depends on is as it was before
//! the edit. So a module that was well defined stays so, although nothing proves that it is.

mod hazards;
mod inputs;
mod loops;
mod memory;
mod node;
mod origins;
mod ranges;

use super::Facts;
use crate::ir::{Inst, InstId, Set};
use hazards::Hazard;
use inputs::Comparison;
use node::Node;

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
