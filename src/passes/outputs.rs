//! A value that the test needs alive often reaches an output through code that it does not need,
//! and whose types keep that code from being bypassed. So the value gets an output of its own type.

use std::collections::VecDeque;

use spirv::{Decoration, ExecutionModel, Op, StorageClass};

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst};

/// How many values behind one store are looked at.
const REACH: usize = 12;

pub struct SendToOutput;

impl Pass for SendToOutput {
    /// The value to store.
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        use ExecutionModel::*;
        let has_plain_outputs = |entry: &Inst| {
            matches!(
                entry.execution_model(),
                Some(Vertex | Fragment | Geometry | TessellationEvaluation)
            )
        };
        if facts.rules.keep_interface
            || facts.entry_points().next().is_none()
            || !facts.entry_points().all(has_plain_outputs)
        {
            return Vec::new();
        }
        let mut edits = Vec::new();
        for (store, value) in facts
            .code()
            .filter_map(|inst| Some((inst, inst.stored_value()?)))
        {
            let Some(variable) = store
                .pointer()
                .and_then(|pointer| facts.variable_behind(pointer))
            else {
                continue;
            };
            if matches!(
                variable.storage_class(),
                Some(StorageClass::Function | StorageClass::Private)
            ) {
                continue;
            }
            let is_plain = variable.result() == store.pointer()
                && variable.storage_class() == Some(StorageClass::Output);
            let values = behind(facts, value)
                .into_iter()
                .filter(|&id| !is_plain || facts.type_of(id) != facts.type_of(value));
            // The deepest first: it leaves the least.
            edits.extend(
                values
                    .rev()
                    .filter(|&id| fits_output(facts, id) && facts.dominates(id, store))
                    .map(|id| (store, id)),
            );
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, store: &Inst, &value: &Id) {
        let facts = editor.facts;
        if editor.is_taken(store) {
            return;
        }
        let Some(ty) = facts.type_of(value) else {
            return;
        };
        let (pointer, id) = (
            editor.globals.pointer_type(StorageClass::Output, ty),
            editor.globals.fresh_id(),
        );
        editor.add_variable(
            None,
            Inst::variable(pointer, id, StorageClass::Output, None),
        );
        editor.set(store, Inst::statement(Op::Store, [id, value]));

        let location =
            vacated_location(facts, store).unwrap_or_else(|| editor.fresh_output_location());
        editor.declare(Inst::decorate(id, Decoration::Location, location));
    }
}

/// The location of the output that a store writes, if nothing else uses that.
fn vacated_location(facts: &Facts, store: &Inst) -> Option<u32> {
    let pointer = store.pointer()?;
    let variable = facts
        .variable_behind(pointer)
        .filter(|variable| variable.storage_class() == Some(StorageClass::Output))?
        .result()?;
    let is_direct = pointer == variable || facts.def(pointer)?.chain_base() == Some(variable);
    let is_sole = is_direct
        && [pointer, variable]
            .into_iter()
            .all(|id| facts.users(id).len() == 1);
    let shares = [Decoration::Component, Decoration::Index]
        .into_iter()
        .any(|mark| facts.is_decorated(variable, mark));
    if !is_sole || shares {
        return None;
    }
    facts
        .decoration(variable, Decoration::Location)?
        .decoration_value()
}

/// A value and those that it is computed from, nearest first.
fn behind(facts: &Facts, value: Id) -> Vec<Id> {
    let mut found = Vec::new();
    let mut queue = VecDeque::from([value]);
    while found.len() < REACH
        && let Some(id) = queue.pop_front()
    {
        if let Some(def) = facts.def(id)
            && !def.is_frame()
            && facts.function_of(def).is_some()
            && !found.contains(&id)
        {
            found.push(id);
            queue.extend(def.arg_ids().take(REACH));
        }
    }
    found
}

/// Whether a value takes exactly one location.
fn fits_output(facts: &Facts, value: Id) -> bool {
    let scalar = facts.type_def(value).and_then(|ty| {
        if ty.op() == Op::TypeVector {
            facts.def(ty.element_type()?)
        } else {
            Some(ty)
        }
    });
    scalar.and_then(Inst::width) == Some(32)
}
