//! The steps that give names to variables and functions, and put the ids in order.

use spirv::{Op, StorageClass};

use super::Draft;
use crate::analysis::Facts;
use crate::ir::{Inst, Map, Set};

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

    fn in_original(&self, inst: &Inst) -> Option<String> {
        let original = self.original?;
        let before = original
            .inst(inst.origin())
            .filter(|before| before.op() == inst.op())?;
        original.source_name(before.result()?)
    }

    fn plain(&mut self, start: &'static str) -> String {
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

pub(super) fn unnamed(facts: &Facts) -> Vec<&Inst> {
    let has_name = |id| {
        facts
            .annotations(id)
            .iter()
            .any(|inst| inst.op() == Op::Name)
    };
    facts
        .insts()
        .iter()
        .filter(|inst| inst.is_variable() || matches!(inst.op(), Op::Function | Op::TypeStruct))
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
        (None, None, Op::TypeStruct) => return,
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
