//! The values from which another is computed.

use std::collections::VecDeque;

use super::Facts;
use crate::ir::{Id, Inst};

/// How many values behind one instruction are looked at.
const REACH: usize = 12;

impl Facts {
    /// The operands of an instruction that code computes, then theirs, and so on.
    pub fn values_behind(&self, inst: &Inst) -> Vec<Id> {
        let mut found = Vec::new();
        let mut queue = VecDeque::from_iter(inst.arg_ids().take(REACH));
        while found.len() < REACH
            && let Some(id) = queue.pop_front()
        {
            if let Some(def) = self.def(id)
                && !def.is_frame()
                && self.block_of(def).is_some()
                && !found.contains(&id)
            {
                found.push(id);
                queue.extend(def.arg_ids().take(REACH));
            }
        }
        found
    }
}
