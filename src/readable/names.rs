//! The steps that give names to variables, functions and their parameters, and put the ids in order.

use spirv::{Op, StorageClass};

use super::draft::Draft;
use crate::analysis::Facts;
use crate::ir::Inst;

pub(super) fn unnamed(facts: &Facts) -> Vec<&Inst> {
    let is_name = |inst: &Inst| inst.op() == Op::Name;
    let has_name = |id| facts.annotations(id).iter().any(is_name);
    facts
        .insts()
        .iter()
        .filter(|inst| {
            inst.is_variable()
                || matches!(
                    inst.op(),
                    Op::Function | Op::FunctionParameter | Op::TypeStruct
                )
        })
        .filter(|inst| inst.result().is_some_and(|id| !has_name(id)))
        .collect()
}

pub(super) fn give_name(draft: &mut Draft, site: &Inst) {
    let facts = draft.editor.facts;
    let Some(id) = site.result() else { return };
    let entry = facts
        .entry_points()
        .find(|entry| entry.entry_function() == Some(id));
    let name = match (draft.names.in_original(site), entry, site.op()) {
        (Some(name), ..) => name,
        (None, Some(entry), _) => entry.text(),
        (None, None, Op::FunctionParameter | Op::TypeStruct) => return,
        (None, None, _) => draft.names.plain(plain_start(site)),
    };
    draft.editor.declare(Inst::name_of(id, &name));
}

fn plain_start(site: &Inst) -> &'static str {
    match site.storage_class() {
        None => "f",
        Some(StorageClass::Input) => "in",
        Some(StorageClass::Output) => "out",
        Some(StorageClass::UniformConstant) => "res",
        Some(StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::PushConstant) => {
            "buf"
        }
        Some(_) => "v",
    }
}

/// The first instruction, which stands for the module.
pub(super) fn whole_module(facts: &Facts) -> Vec<&Inst> {
    facts.insts().iter().take(1).collect()
}

/// A disassembly shows names only where the ids are in order.
pub(super) fn renumber(draft: &mut Draft, _: &Inst) {
    draft.editor.renumber();
}
