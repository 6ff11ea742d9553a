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
        for store in facts.code() {
            let Some(value) = store.written_value() else {
                continue;
            };
            let variable = store
                .pointer()
                .and_then(|pointer| facts.variable_behind(pointer));
            let class = variable.and_then(Inst::storage_class);
            let is_seen = class.is_some() && !variable.is_some_and(Inst::is_local);
            if !is_seen && store.op() != Op::ImageWrite {
                continue;
            }
            let is_plain = class == Some(StorageClass::Output)
                && variable.and_then(Inst::result) == store.pointer();
            // The deepest first: it leaves the least.
            for id in behind(facts, value).into_iter().rev() {
                let ty = facts.type_of(id);
                if (!is_plain || ty != facts.type_of(value))
                    && ty.is_some_and(|ty| facts.takes_one_location(ty))
                    && facts.dominates(id, store)
                {
                    edits.push((store, id));
                }
            }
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
        let id = editor.new_global(StorageClass::Output, ty);
        editor.set(store, Inst::statement(Op::Store, [id, value]));

        match vacated_output(facts, store) {
            Some(old) => {
                for decoration in [Decoration::Location, Decoration::Index] {
                    if let Some(mark) = facts.decoration(old, decoration) {
                        editor.declare(mark.about(id));
                    }
                }
            }
            None => {
                let location = editor.fresh_output_location();
                editor.decorate(id, Decoration::Location, location);
            }
        }
    }
}

/// The output that a store writes, if nothing else uses it or its location.
fn vacated_output(facts: &Facts, store: &Inst) -> Option<Id> {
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
    let has_own_location = facts.is_decorated(variable, Decoration::Location)
        && !facts.is_decorated(variable, Decoration::Component);
    (is_sole && has_own_location).then_some(variable)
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
