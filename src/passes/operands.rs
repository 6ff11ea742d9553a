//! Optional operands, literals and names that can be simpler.

use spirv::{ExecutionMode, ImageOperands, Op, StorageClass};

use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Inst, classes};

/// Instructions with an initializer, branch weights, or memory or image operands that can go.
pub fn with_optional(facts: &Facts) -> Vec<&Inst> {
    let is_physical = |id| {
        facts.type_def(id).and_then(Inst::storage_class)
            == Some(StorageClass::PhysicalStorageBuffer)
    };
    let can_go = |inst: &&Inst| match inst.image_operands() {
        // Memory and image operands can be what makes an access defined.
        _ if facts.rules.keep_defined => inst.is_variable() || inst.is_terminator(),
        Some(mask) => {
            !mask.contains(ImageOperands::SAMPLE) && !classes::samples_explicitly(inst.op())
        }
        // Such a pointer must state its alignment.
        None => !inst.arg_ids().any(is_physical),
    };
    let has_optional = |inst: &&Inst| inst.optional_operands().is_some() && !facts.is_linked(inst);
    let insts = facts.insts().iter();
    insts.filter(has_optional).filter(can_go).collect()
}

pub fn drop_optional(editor: &mut Editor, site: &Inst) {
    editor.set(site, site.without_optional_operands());
}

/// Loads and stores that are volatile or non-temporal.
pub fn with_access_hints(facts: &Facts) -> Vec<&Inst> {
    facts
        .code()
        .filter(|inst| inst.without_access_hints().is_some())
        .collect()
}

pub fn drop_access_hints(editor: &mut Editor, site: &Inst) {
    if let Some(plain) = site.without_access_hints() {
        editor.set(site, plain);
    }
}

/// Instructions with hints, or with a workgroup size above 1.
pub fn with_large_literals(facts: &Facts) -> Vec<&Inst> {
    let can_shrink = |inst: &&Inst| {
        with_least_literals(facts, inst).is_some_and(|least| least.args() != inst.args())
    };
    facts.insts().iter().filter(can_shrink).collect()
}

pub fn shrink_literals(editor: &mut Editor, site: &Inst) {
    if let Some(least) = with_least_literals(editor.facts, site) {
        editor.set(site, least);
    }
}

fn with_least_literals(facts: &Facts, inst: &Inst) -> Option<Inst> {
    match inst.op() {
        Op::Function | Op::SelectionMerge | Op::LoopMerge => Some(inst.without_hints()),
        _ if inst.execution_mode() == Some(ExecutionMode::LocalSize) => {
            let function = inst.subject()?;
            (!facts.has_derivative_groups(function)).then(|| Inst::single_invocation(function))
        }
        _ => None,
    }
}

/// An entry point whose name is longer than `main`, if it is the only one.
pub fn with_long_name(facts: &Facts) -> Vec<&Inst> {
    // Kernel reflection repeats the name.
    let is_named_once = |id| facts.users(id).len() == 1;
    let can_rename = |entry: &&Inst| {
        entry.text().len() >= 8 && entry.entry_function().is_some_and(is_named_once)
    };
    Vec::from_iter(facts.only_entry_point().filter(can_rename))
}

pub fn name_main(editor: &mut Editor, entry: &Inst) {
    editor.set(entry, entry.with_text("main"));
}
