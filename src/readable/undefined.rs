//! The steps that replace what is undefined, and the list of what is left.

use spirv::{Op, StorageClass};

use super::draft::{Draft, function_start, place_before};
use crate::analysis::{Facts, Freedom};
use crate::edit::Ports;
use crate::ir::{Id, Inst, InstId, Map, Set, Word};
use crate::opt::Constant;

/// A kind of undefined thing that a module holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Undefined {
    pub what: &'static str,
    /// Whether the failure went away when it was replaced. If not, no replacement was tested.
    pub is_needed: bool,
}

pub(super) fn left_in(facts: &Facts, refused: &Set<InstId>) -> Vec<Undefined> {
    let is_reached = |end: &&Inst| {
        facts
            .block_of(end)
            .is_some_and(|(cfg, block)| cfg.dominators().is_reachable(block))
    };
    let ends = facts
        .insts()
        .iter()
        .filter(|inst| inst.op() == Op::Unreachable);
    let kinds = [
        ("an undefined value (`OpUndef`)", undefs(facts).collect()),
        (
            "a branch that can end in `OpUnreachable`",
            ends.filter(is_reached).collect(),
        ),
        (
            "a read of a variable that is never written",
            unwritten_variables(facts),
        ),
    ];
    kinds
        .into_iter()
        .filter(|(_, sites)| !sites.is_empty())
        .map(|(what, sites)| Undefined {
            what,
            is_needed: sites.iter().any(|site| refused.contains(&site.name())),
        })
        .collect()
}

pub(super) fn unreachable_ends(facts: &Facts) -> Vec<&Inst> {
    // No return may leave a continue construct.
    facts
        .insts()
        .iter()
        .filter(|inst| inst.op() == Op::Unreachable && !facts.is_in_continue(inst))
        .collect()
}

pub(super) fn return_instead(draft: &mut Draft, end: &Inst) {
    if let Some(function) = draft.editor.facts.function_of(end) {
        let exit = draft.editor.exit(function);
        draft.editor.set(end, exit);
    }
}

/// Function and Private variables that are read, and that nothing can have written.
pub(super) fn unwritten_variables(facts: &Facts) -> Vec<&Inst> {
    let is_only_read = |variable: &&Inst| {
        let mut pointers = Vec::from_iter(variable.result());
        let mut seen = Set::default();
        let mut is_read = false;
        while let Some(pointer) = pointers.pop() {
            for user in facts.users(pointer) {
                if user.op() == Op::Load {
                    is_read = true;
                } else if user.chain_base().is_some() {
                    pointers.extend(user.result().filter(|&id| seen.insert(id)));
                } else if !facts.is_debug_info(user) {
                    return false;
                }
            }
        }
        is_read
    };
    let bare = facts
        .insts()
        .iter()
        .filter(|inst| facts.is_bare_local(inst));
    bare.filter(is_only_read).collect()
}

/// A local variable gets a store of an undef, which a later step replaces. Another starts as zero.
pub(super) fn write_first(draft: &mut Draft, variable: &Inst) {
    let editor = &mut draft.editor;
    let facts = editor.facts;
    let (Some(id), Some(ty)) = (variable.result(), facts.variable_type(variable)) else {
        return;
    };
    let start = facts
        .function_of(variable)
        .and_then(|function| function_start(facts, function));
    if let Some(start) = start {
        if let Some(value) = editor.globals.stand_in(ty) {
            editor.insert_before(start, Inst::statement(Op::Store, [id, value]));
        }
    } else if let Some(zero) = editor.globals.zero(ty) {
        editor.set(variable, variable.with_more([Word::Id(zero)]));
    }
}

fn undefs(facts: &Facts) -> impl Iterator<Item = &Inst> {
    facts.insts().iter().filter(|inst| inst.op() == Op::Undef)
}

/// The undefs in use for which there is neither a constant nor an input, such as that of a struct
/// with an image in it. No source gives one, so a failure that has one may be another than the user's.
pub fn irreplaceable(facts: &Facts) -> impl Iterator<Item = &Inst> {
    let has_no_stand_in = |ty: Id| {
        let is_pointer = facts.def(ty).is_some_and(|it| it.storage_class().is_some());
        !facts.allows_null(ty) && !Ports::can_read(facts, ty) && !is_pointer
    };
    undefs(facts)
        .filter(move |undef| facts.is_used(undef) && undef.ty().is_some_and(has_no_stand_in))
}

/// The undefs that an input can replace: those that only code uses.
pub(super) fn readable(facts: &Facts) -> Vec<&Inst> {
    let is_code = |user: &Inst| {
        facts.block_of(user).is_some() && !user.is_variable() && !facts.is_debug_info(user)
    };
    undefs(facts)
        .filter(|undef| undef.ty().is_some_and(|ty| Ports::can_read(facts, ty)))
        .filter(|undef| facts.is_used(undef) && facts.users_of(undef).all(is_code))
        .collect()
}

/// Those of them that code computes with, and that a compiler would fold if they were constants.
/// For one that is only stored, or that is an index, a constant reads better.
pub(super) fn operands(facts: &Facts) -> Vec<&Inst> {
    let computes = |user: &Inst| {
        let only_moves = match user.op() {
            Op::Store => facts.local_store_target(user).is_none(),
            Op::ReturnValue | Op::Phi => true,
            _ => user.chain_base().is_some(),
        };
        // What an effect takes is not folded away.
        let is_effect = facts.has_effect(user) && user.result().is_none() && !user.is_frame();
        !only_moves && (user.op() == Op::Store || !is_effect)
    };
    let has_constants = |undef: &Inst| undef.ty().is_some_and(|ty| facts.allows_null(ty));
    let mut sites = readable(facts);
    sites.retain(|undef| !has_constants(undef) || facts.users_of(undef).any(computes));
    sites
}

pub(super) fn read_input(draft: &mut Draft, undef: &Inst) {
    let editor = &mut draft.editor;
    let facts = editor.facts;
    let (Some(old), Some(ty)) = (undef.result(), undef.ty()) else {
        return;
    };
    let input = draft.ports.add_input(editor, ty);
    // An image must be loaded in the block that uses it. Anything else is loaded once a function.
    let is_loaded_once = facts.allows_phi(ty);
    let mut loads: Map<InstId, Id> = Map::default();
    for user in facts.users_of(undef) {
        let start = facts
            .function_of(user)
            .and_then(|function| function_start(facts, function));
        let place = match start {
            Some(start) if is_loaded_once || user.op() == Op::Phi => start,
            _ => place_before(facts, user),
        };
        let value = *loads
            .entry(place.name())
            .or_insert_with(|| Ports::read(editor, input, ty, place));
        editor.update(user, |user| user.with_id_replaced(old, value));
    }
    editor.delete(undef);
}

/// A kernel's undefined pointers to memory in which a module can declare a variable. A null pointer
/// would be no better defined.
pub(super) fn pointers(facts: &Facts) -> Vec<&Inst> {
    use StorageClass::*;
    let is_declarable = |ty: &Inst| {
        matches!(
            ty.storage_class(),
            Some(Function | Workgroup | CrossWorkgroup)
        ) && ty
            .pointee()
            .is_some_and(|pointee| facts.allows_null(pointee))
    };
    let is_code = |user: &Inst| facts.block_of(user).is_some() && !user.is_variable();
    undefs(facts)
        .filter(|undef| facts.result_type(undef).is_some_and(is_declarable))
        .filter(|undef| facts.users_of(undef).all(is_code))
        .collect()
}

pub(super) fn point_to_variable(draft: &mut Draft, undef: &Inst) {
    let editor = &mut draft.editor;
    let facts = editor.facts;
    let class = undef.ty().and_then(|ty| facts.def(ty)?.storage_class());
    let (Some(old), Some(ty), Some(class)) = (undef.result(), undef.ty(), class) else {
        return;
    };
    let mut variables: Map<Option<Id>, Id> = Map::default();
    for user in facts.users_of(undef) {
        let home = facts
            .function_of(user)
            .filter(|_| class == StorageClass::Function);
        let variable = *variables
            .entry(home.map(|function| function.id))
            .or_insert_with(|| {
                let id = editor.globals.fresh_id();
                editor.add_variable(home, Inst::variable(ty, id, class, None));
                id
            });
        editor.update(user, |user| user.with_id_replaced(old, variable));
    }
    editor.delete(undef);
}

/// The undefs that a constant can replace.
pub(super) fn constants(facts: &Facts) -> Vec<&Inst> {
    undefs(facts)
        .filter(|undef| undef.ty().is_some_and(|ty| facts.allows_null(ty)))
        .collect()
}

/// 1 can be divided by, where 0 cannot. But only 0 is surely in range as an index or an offset.
pub(super) fn make_one(draft: &mut Draft, undef: &Inst) {
    let editor = &mut draft.editor;
    let facts = editor.facts;
    if let (Some(id), Some(ty)) = (undef.result(), undef.ty())
        && facts.freedom(id) == Freedom::Any
        && let Some(one) = one(facts, ty).and_then(|one| one.declare(editor, ty))
    {
        editor.replace_value(undef, one);
    }
}

fn one(facts: &Facts, ty: Id) -> Option<Constant> {
    let def = facts.def(ty)?;
    match def.op() {
        Op::TypeBool => Some(Constant::Scalar(1)),
        Op::TypeVector => {
            let component = Constant::number(facts, def.element_type()?, 1)?;
            let count = def.component_count().filter(|&count| count <= 16)?;
            Some(Constant::Composite(vec![component; count as usize].into()))
        }
        _ => Constant::number(facts, ty, 1),
    }
}

pub(super) fn make_zero(draft: &mut Draft, undef: &Inst) {
    let editor = &mut draft.editor;
    let Some(ty) = undef.ty() else { return };
    // `%uint_0` says more than a null's number does.
    let zero = match Constant::number(editor.facts, ty, 0) {
        Some(zero) => zero.declare(editor, ty),
        None => editor.globals.zero(ty),
    };
    if let Some(zero) = zero {
        editor.replace_value(undef, zero);
    }
}
