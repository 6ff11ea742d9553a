//! What a step works on: the edit, the names that are free, and the places where new code can go.

use spirv::Op;

use crate::analysis::{Facts, Function};
use crate::edit::{Editor, Ports};
use crate::ir::{Inst, Map, Set};

/// A module being changed by one step.
pub(super) struct Draft<'a> {
    pub editor: Editor<'a>,
    pub ports: Ports,
    pub names: Names<'a>,
}

/// The instruction before which code for `inst` can go: no code may part a merge instruction from
/// its branch.
pub(super) fn place_before<'a>(facts: &'a Facts, inst: &'a Inst) -> &'a Inst {
    match facts.block_of(inst) {
        Some((cfg, block)) if inst.is_terminator() => cfg[block].end_of_code(),
        _ => inst,
    }
}

/// The instruction before which code runs first in a function: what follows its variables.
pub(super) fn function_start<'a>(facts: &'a Facts, function: &Function) -> Option<&'a Inst> {
    let body = facts.body(function);
    let last = body.iter().rposition(Inst::is_variable);
    let label = body.iter().position(|inst| inst.op() == Op::Label)?;
    body.get(last.unwrap_or(label) + 1)
}

/// Finds each instruction's name in the original, or makes a plain one such as `in0`.
pub(super) struct Names<'a> {
    original: Option<&'a Facts>,
    taken: Set<String>,
    /// The next number to try after each start of a plain name.
    numbers: Map<&'static str, usize>,
}

impl<'a> Names<'a> {
    pub fn new(facts: &Facts, original: Option<&'a Facts>) -> Self {
        Self {
            original,
            taken: facts.globals_of(Op::Name).map(Inst::text).collect(),
            numbers: Map::default(),
        }
    }

    /// The original, and what the instruction was in it.
    pub fn counterpart(&self, inst: &Inst) -> Option<(&'a Facts, &'a Inst)> {
        let original = self.original?;
        let before = original.inst(inst.origin())?;
        (before.op() == inst.op()).then_some((original, before))
    }

    pub fn in_original(&self, inst: &Inst) -> Option<String> {
        let (original, before) = self.counterpart(inst)?;
        original.source_name(before.result()?)
    }

    pub fn plain(&mut self, start: &'static str) -> String {
        let number = self.numbers.entry(start).or_default();
        loop {
            let name = format!("{start}{number}");
            *number += 1;
            if !self.taken.contains(&name) {
                return name;
            }
        }
    }
}
