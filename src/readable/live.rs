//! The steps that make dead code live, so that it survives a translation to source.

use spirv::{Op, StorageClass};

use super::draft::{Draft, function_start, place_before};
use crate::analysis::Facts;
use crate::edit::Ports;
use crate::ir::{Id, Inst};

/// How far into nested structs and arrays a number is looked for.
const MAX_DEPTH: usize = 8;

/// The functions that nothing calls, if the one entry point can call them.
pub(super) fn uncalled_functions(facts: &Facts) -> Vec<&Inst> {
    let entry = facts.only_entry_point().and_then(Inst::entry_function);
    // The entry point would call itself.
    if entry.is_none_or(|entry| facts.users(entry).any(|user| user.callee().is_some())) {
        return Vec::new();
    }
    let can_pass = |parameter: &Inst| {
        parameter
            .ty()
            .is_some_and(|ty| facts.allows_stand_in(ty) || is_local_pointer(facts, ty))
    };
    facts
        .functions()
        .iter()
        .filter(|function| facts.users(function.id).len() == 0)
        .filter(|function| facts.cfg(function).is_some() && !facts.may_recurse(function.id))
        .filter(|function| facts.parameters(function).all(can_pass))
        .filter_map(|function| facts.def(function.id))
        .collect()
}

fn is_local_pointer(facts: &Facts, ty: Id) -> bool {
    facts.def(ty).is_some_and(|ty| {
        ty.storage_class() == Some(StorageClass::Function)
            && ty
                .pointee()
                .is_some_and(|pointee| facts.allows_null(pointee))
    })
}

/// The arguments are undefs, for later steps to replace, and variables that hold zero.
pub(super) fn call_from_entry(draft: &mut Draft, callee: &Inst) {
    let editor = &mut draft.editor;
    let facts = editor.facts;
    let entry = facts
        .entry_points()
        .find_map(|entry| facts.function(entry.entry_function()?));
    let start = entry.and_then(|entry| function_start(facts, entry));
    let (Some(start), Some(function), Some(ty)) = (start, facts.function_of(callee), callee.ty())
    else {
        return;
    };
    let mut operands = vec![function.id];
    for ty in facts.parameters(function).filter_map(Inst::ty) {
        if is_local_pointer(facts, ty) {
            let pointee = facts.def(ty).and_then(Inst::pointee);
            let zero = pointee.and_then(|pointee| editor.globals.zero(pointee));
            let id = editor.globals.fresh_id();
            editor.add_variable(entry, Inst::variable(ty, id, StorageClass::Function, zero));
            operands.push(id);
        } else {
            operands.extend(editor.globals.stand_in(ty));
        }
    }
    editor.compute_before(start, Op::FunctionCall, ty, &operands);
    editor.use_more_globals();
}

/// The instructions whose value goes nowhere, or only into a variable that nothing reads.
pub(super) fn lost_values(facts: &Facts) -> Vec<&Inst> {
    let is_use = |user: &Inst| {
        let is_only_stored = |variable| {
            facts
                .users_of(variable)
                .all(|user| user.stored_value().is_some())
        };
        let is_dead_store = facts.local_store_target(user).is_some_and(is_only_stored);
        !is_dead_store && !facts.is_debug_info(user)
    };
    facts
        .code()
        .filter(|inst| {
            !inst.is_variable() && inst.op() != Op::Undef && facts.block_of(inst).is_some()
        })
        .filter(|inst| inst.result().is_some_and(|id| !facts.users(id).any(is_use)))
        .filter(|inst| way_to_number(facts, inst).is_some())
        .collect()
}

/// How to get from a value to something that an output can hold.
struct Way {
    /// The type to load, if the value is a pointer.
    pointee: Option<Id>,
    /// The indices to extract.
    path: Vec<u32>,
    ty: Id,
}

fn way_to_number(facts: &Facts, value: &Inst) -> Option<Way> {
    let def = facts.def(value.ty()?)?;
    let pointee = def.pointee();
    // Loads through these need an alignment, or are not for every stage.
    let is_special = matches!(
        def.storage_class(),
        Some(StorageClass::PhysicalStorageBuffer | StorageClass::Image | StorageClass::Output)
    );
    let mut ty = pointee.or(value.ty())?;
    if is_special || !facts.allows_null(ty) {
        return None;
    }
    let mut path = Vec::new();
    while !Ports::can_write(facts, ty) {
        let composite = facts.def(ty)?;
        if path.len() == MAX_DEPTH || facts.length(composite)? == 0 {
            return None;
        }
        ty = composite.part_type(0)?;
        path.push(0);
    }
    Some(Way { pointee, path, ty })
}

/// The store goes at the end of the value's block.
pub(super) fn send_to_output(draft: &mut Draft, site: &Inst) {
    let editor = &mut draft.editor;
    let facts = editor.facts;
    let (Some(mut value), Some(way), Some((cfg, block))) = (
        site.result(),
        way_to_number(facts, site),
        facts.block_of(site),
    ) else {
        return;
    };
    let place = place_before(facts, &cfg[block].terminator);
    if let Some(pointee) = way.pointee {
        value = editor.compute_before(place, Op::Load, pointee, &[value]);
    }
    if !way.path.is_empty() {
        let part = editor.globals.fresh_id();
        editor.insert_before(place, Inst::extract(way.ty, part, value, &way.path));
        value = part;
    }
    draft.ports.write(editor, value, way.ty, place);
}
