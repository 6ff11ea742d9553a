//! Turns Function variables into SSA values: a load gets what was last stored.

use spirv::{Op, StorageClass};

use crate::analysis::{BlockId, Facts};
use crate::edit::{Editor, PhiBuilder};
use crate::ir::{Id, Inst, Map};

/// A load or a store, of the whole variable or of the part that constant indices select.
struct Access<'a> {
    inst: &'a Inst,
    block: BlockId,
    path: Vec<u32>,
}

pub fn sites(facts: &Facts) -> Vec<&Inst> {
    facts
        .code()
        .filter(|variable| accesses(facts, variable).is_some())
        .collect()
}

/// All accesses in the module's order, if the variable has no other use.
fn accesses<'a>(facts: &'a Facts, variable: &Inst) -> Option<Vec<Access<'a>>> {
    let is_local =
        variable.op() == Op::Variable && variable.storage_class() == Some(StorageClass::Function);
    let ty = facts
        .variable_type(variable)
        .filter(|&ty| is_local && facts.allows_stand_in(ty))?;
    let (cfg, _) = facts.block_of(variable)?;
    let (mut accesses, mut pointers) = (Vec::new(), vec![(variable.result()?, ty, Vec::new())]);
    while let Some((pointer, pointee, path)) = pointers.pop() {
        for inst in facts.real_users(pointer) {
            let (_, block) = facts.block_of(inst).filter(|(home, _)| {
                std::ptr::eq(*home, cfg)
                    && facts.position(inst.name()) > facts.def_position(pointer)
            })?;
            if inst.pointer() == Some(pointer)
                && inst.stored_value() != Some(pointer)
                && !inst.is_volatile()
            {
                let path = path.clone();
                accesses.push(Access { inst, block, path });
            } else if inst.is_plain_chain() {
                let (mut part, mut path) = (pointee, path.clone());
                for &word in inst.indices() {
                    let composite = facts.def(part)?;
                    let index = facts
                        .index_value(word)
                        .filter(|&index| Some(index) < facts.length(composite))?;
                    part = composite.part_type(index)?;
                    path.push(index);
                }
                pointers.push((inst.result()?, part, path));
            } else {
                return None;
            }
        }
    }
    accesses.sort_by_key(|access| facts.position(access.inst.name()));
    // No phi may merge images and the like.
    let mut stores = accesses
        .iter()
        .filter(|access| access.inst.op() == Op::Store);
    let needs_no_phi = stores.next().is_none_or(|only| {
        stores.next().is_none()
            && accesses.iter().all(|access| {
                cfg.dominators().dominates(only.block, access.block)
                    && only.inst.name() == accesses[0].inst.name()
            })
    });
    (facts.allows_phi(ty) || needs_no_phi).then_some(accesses)
}

pub fn rewrite(editor: &mut Editor, variable: &Inst) {
    promote(editor, variable);
}

fn promote(editor: &mut Editor, variable: &Inst) -> Option<()> {
    let facts = editor.facts;
    let accesses = accesses(facts, variable)?;
    let ty = facts.variable_type(variable)?;
    let function = facts.function_of(variable)?;
    let cfg = facts.cfg(function)?;
    // What the variable holds after each store. A store to a part makes a new whole.
    let mut wholes: Vec<Option<Id>> = Vec::new();
    let mut current: Map<BlockId, Id> = Map::default();
    current.extend(variable.initializer().map(|value| (BlockId::ENTRY, value)));
    let mut at_end = current.clone();
    for access in &accesses {
        let mut whole = access.inst.stored_value();
        if whole.is_some() && !access.path.is_empty() {
            whole = Some(editor.globals.fresh_id());
        }
        at_end.extend(whole.map(|whole| (access.block, whole)));
        wholes.push(whole);
    }

    let mut phis = PhiBuilder::new(cfg, ty, at_end);
    for (Access { inst, block, path }, whole) in accesses.iter().zip(wholes) {
        let mut before = |editor: &mut Editor| {
            let stored = current.get(block).copied();
            stored.or_else(|| phis.at_start(&mut editor.globals, *block))
        };
        match (inst.stored_value().zip(whole), path.is_empty()) {
            (Some(_), true) => editor.delete(inst),
            (Some((part, whole)), false) => {
                let old = before(editor)?;
                editor.set(inst, Inst::insert(ty, whole, part, old, path));
            }
            (None, true) => {
                let value = before(editor)?;
                editor.forward(inst, value);
            }
            (None, false) => {
                let value = before(editor)?;
                editor.set(inst, Inst::extract(inst.ty()?, inst.result()?, value, path));
            }
        }
        current.extend(whole.map(|whole| (*block, whole)));
    }
    for (block, phi) in phis.finish(&mut editor.globals) {
        editor.prepend(&facts.body(function)[cfg[block].range.start + 1], phi);
    }
    editor.delete(variable);
    Some(())
}
