//! The modules that are one small edit away from a failing one. The closest that passes tells a
//! shader's author how to avoid the bug, and a maintainer where to look.

use spirv::Op;

use crate::analysis::Facts;
use crate::ir::{Inst, Module};
use crate::passes::{PASSES, Usage};

/// Each candidate is built before any is tested, so a large module gets only some from each pass.
const EDITS_PER_PASS: usize = 12;

/// A module with more instructions has no short diff to offer, and each candidate would be dear.
const MAX_INSTRUCTIONS: usize = 5000;

/// The neighbours of `module`, closest first. Each changes something that `smallest` has, since
/// all else is known not to matter, and none brings in an undefined value.
pub fn near_misses(module: &Facts, smallest: &Facts) -> Vec<Facts> {
    if module.insts().len() > MAX_INSTRUCTIONS {
        return Vec::new();
    }
    let mut neighbours = Vec::new();
    for row in PASSES
        .iter()
        .filter(|row| row.usage == Usage::Always && !row.may_grow)
    {
        let edits = row.edits(module, None);
        for edit in edits.ids().into_iter().take(EDITS_PER_PASS) {
            let neighbour = row.apply(module, None, &*edits, &|id| id == edit);
            let neighbour = Facts::new(neighbour, module.rules);
            let is_needed = |inst: &Inst| smallest.inst(inst.name()).is_some();
            if undefined_count(neighbour.module()) <= undefined_count(module.module())
                && changed(module, &neighbour).any(is_needed)
            {
                let distance =
                    changed(module, &neighbour).count() + changed(&neighbour, module).count();
                neighbours.push((distance, neighbour));
            }
        }
    }
    neighbours.sort_by_key(|(distance, _)| *distance);
    neighbours
        .into_iter()
        .map(|(_, neighbour)| neighbour)
        .collect()
}

/// The instructions of `one` that `other` lacks, or has with other words. A name or an entry
/// point's list only follows a change elsewhere.
fn changed<'a>(one: &'a Facts, other: &'a Facts) -> impl Iterator<Item = &'a Inst> {
    one.insts()
        .iter()
        .filter(|inst| match other.inst(inst.name()) {
            _ if inst.op() == Op::Name => false,
            None => true,
            Some(new) if inst.op() == Op::EntryPoint => {
                new.execution_model() != inst.execution_model()
            }
            Some(new) => (new.op(), new.ty(), new.args()) != (inst.op(), inst.ty(), inst.args()),
        })
}

fn undefined_count(module: &Module) -> usize {
    let is_undefined = |inst: &&Inst| matches!(inst.op(), Op::Undef | Op::Unreachable);
    module.insts().iter().filter(is_undefined).count()
}
