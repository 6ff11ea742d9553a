//! Fewer and simpler variables.

use spirv::{Decoration, Op, StorageClass};

use super::Pass;
use crate::analysis::{Facts, Function};
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map};

/// Replaces a global variable by the first one of its type.
pub struct MergeVariables;

impl Pass for MergeVariables {
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        use Decoration::*;
        let mut first_of = Map::default();
        let mut edits = Vec::new();
        for (variable, id) in facts
            .globals_of(Op::Variable)
            .filter_map(|variable| Some((variable, variable.result()?)))
        {
            // Two variables are alike if they differ only in where they are bound.
            let marks = facts.annotations(id).iter().filter(|inst| {
                !matches!(
                    inst.decoration(),
                    None | Some(Location | Binding | DescriptorSet | RelaxedPrecision)
                )
            });
            let marks: Vec<_> = marks
                .map(|inst| inst.decoration().zip(Some(inst.decoration_value())))
                .collect();
            // Each entry point has inputs, outputs and push constants of its own.
            let is_user = |entry| {
                facts
                    .used_by_entry(entry)
                    .is_some_and(|used| used.contains(&id))
            };
            let entries = Vec::from_iter(facts.entry_points().map(is_user));
            let first = *first_of
                .entry((variable.ty(), marks, entries))
                .or_insert(id);
            edits.extend((first != id && facts.users(id).len() > 0).then_some((variable, first)));
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &first: &Id) {
        editor.replace_value(site, first);
    }
}

/// Global variables that one function alone loads and stores, and that could be its own.
pub fn demotable(facts: &Facts) -> Vec<&Inst> {
    use StorageClass::*;
    let is_plain = |ty: &&Inst| {
        ty.result()
            .is_some_and(|id| facts.decorations(id).next().is_none())
    };
    let can_be_local = |variable: &&Inst| {
        let ty = facts
            .variable_type(variable)
            .filter(|&ty| facts.allows_null(ty));
        matches!(
            variable.storage_class(),
            Some(Private | Workgroup | Input | Output)
        ) && ty.is_some_and(|ty| facts.types_within(ty).iter().all(is_plain))
    };
    facts
        .globals_of(Op::Variable)
        .filter(can_be_local)
        .filter(|variable| chains(facts, variable).is_some())
        .collect()
}

/// The one function that uses a variable, and the access chains into it.
fn chains<'a>(facts: &'a Facts, variable: &Inst) -> Option<(&'a Function, Vec<&'a Inst>)> {
    let function = facts.function_of(facts.users(variable.result()?).next()?)?;
    let (mut chains, mut pointers) = (Vec::new(), vec![variable.result()?]);
    while let Some(pointer) = pointers.pop() {
        for user in facts.users(pointer) {
            facts.function_of(user).filter(|home| {
                home.id == function.id && facts.position(user.name()) > facts.def_position(pointer)
            })?;
            if user.is_plain_chain() {
                chains.push(user);
                pointers.push(user.result()?);
            } else if user.pointer() != Some(pointer)
                || user.stored_value() == Some(pointer)
                || user.optional_operands().is_some()
            {
                return None;
            }
        }
    }
    Some((function, chains))
}

pub fn demote(editor: &mut Editor, variable: &Inst) {
    let facts = editor.facts;
    let Some((function, chains)) = chains(facts, variable) else {
        return;
    };
    let local_type = |editor: &mut Editor, inst: &Inst| {
        let pointee = facts.result_type(inst)?.pointee()?;
        Some(editor.globals.pointer_type(StorageClass::Function, pointee))
    };
    for chain in chains {
        if let Some(ty) = local_type(editor, chain) {
            editor.set(chain, chain.with_type(ty));
        }
    }
    if let Some(ty) = local_type(editor, variable) {
        let id = editor.globals.fresh_id();
        let local = Inst::variable(ty, id, StorageClass::Function, variable.initializer());
        editor.add_variable(Some(function), local);
        editor.keep(id);
        editor.replace_value(variable, id);
    }
}
