//! The modules that are one small edit away from a failing one. The closest that passes tells a
//! shader's author how to avoid the bug, and a maintainer where to look.
//!
//! Nearly any deletion loses the failure of a smallest module, and one that deletes the shader's
//! work tells nothing. So a neighbour must still write something. Those come first in which a number
//! is one less, as in an array of 18 for one of 19; then those that lose the fewest effects.

use spirv::Op;

use crate::analysis::{Facts, Freedom};
use crate::edit::{Cascade, Editor};
use crate::ir::{Inst, Module};
use crate::passes::{PASSES, Usage};

/// A failure that needs a number seldom needs many, and each try is a run.
const MAX_NUMBERS: usize = 3;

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
                && (writes(&neighbour) || !writes(module))
            {
                let distance =
                    changed(module, &neighbour).count() + changed(&neighbour, module).count();
                let lost = effect_count(module).saturating_sub(effect_count(&neighbour));
                neighbours.push(((lost, distance), neighbour));
            }
        }
    }
    neighbours.sort_by_key(|(rank, _)| *rank);
    let mut closest = with_one_less(module, smallest);
    closest.extend(neighbours.into_iter().map(|(_, neighbour)| neighbour));
    closest
}

/// The module with one integer a step closer to zero, for each that the reduction has had to keep.
/// That makes a number 1 or 2 where it can.
fn with_one_less(module: &Facts, smallest: &Facts) -> Vec<Facts> {
    let lessened = |constant: &Inst| {
        let id = constant.result()?;
        let ty = module.type_def(id)?;
        let is_length = module.users(id).any(|user| user.length_id() == Some(id));
        smallest.inst(constant.name())?;
        let bits = module.integer(id)?;
        let unused = 64_u32.checked_sub(ty.width()?)?;
        let value = bits.checked_shl(unused)?.cast_signed() >> unused;
        let is_needed = value.unsigned_abs() > 2 && module.freedom(id) == Freedom::Any;
        if !(is_needed || is_length && value > 1) {
            return None;
        }
        let less = if ty.is_signed() {
            (value - value.signum()).cast_unsigned()
        } else {
            bits - 1
        };
        let mut editor = Editor::new(module);
        editor.set(constant, constant.with_constant_bits(less));
        Some(Facts::new(
            editor.finish(Cascade::Nothing, None),
            module.rules,
        ))
    };
    let constants = module.globals_of(Op::Constant);
    constants.filter_map(lessened).take(MAX_NUMBERS).collect()
}

/// Whether the module writes something that outlasts it.
fn writes(facts: &Facts) -> bool {
    facts.code().any(|inst| match inst.op() {
        Op::Store => facts.local_store_target(inst).is_none(),
        Op::ImageWrite | Op::CopyMemory | Op::CooperativeMatrixStoreKHR => true,
        _ => false,
    })
}

fn effect_count(facts: &Facts) -> usize {
    let is_effect = |inst: &&Inst| facts.has_effect(inst) && !inst.is_frame();
    facts.code().filter(is_effect).count()
}

/// The instructions of `one` that `other` lacks, or has with other words. A name or an entry
/// point's list only follows a change elsewhere.
fn changed<'a>(one: &'a Facts, other: &'a Facts) -> impl Iterator<Item = &'a Inst> {
    one.insts()
        .iter()
        .filter(|inst| match other.inst(inst.name()) {
            _ if matches!(inst.op(), Op::Name | Op::MemberName) => false,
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
