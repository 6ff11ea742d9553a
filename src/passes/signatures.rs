//! What goes into and out of functions.

use spirv::Op;

use super::Pass;
use crate::analysis::{Facts, Function};
use crate::edit::Editor;
use crate::ir::{Id, Inst};

/// The functions that are only ever called, or are entry points.
fn changeable(facts: &Facts) -> impl Iterator<Item = &Function> {
    let is_call = |user: &Inst, id| user.callee() == Some(id) || user.op() == Op::EntryPoint;
    facts.functions().iter().filter(move |function| {
        facts
            .users(function.id)
            .all(|user| is_call(user, function.id))
    })
}

/// Gives a function and its calls the parameters that are left, and this result type.
fn resign(editor: &mut Editor, function: &Function, result: Id) {
    let facts = editor.facts;
    let kept: Vec<Option<Id>> = facts
        .parameters(function)
        .map(|parameter| editor.current(parameter)?.ty())
        .collect();
    let types = Vec::from_iter(kept.iter().flatten().copied());
    let signature = editor.globals.function_type(result, &types);
    let def = &facts.body(function)[0];
    editor.update(def, |def| def.with_signature(result, signature));
    for call in facts.calls_of(function.id) {
        let arguments = call
            .call_arguments()
            .zip(&kept)
            .filter_map(|(argument, kept)| kept.map(|_| argument));
        let operands = [function.id].into_iter().chain(arguments);
        editor.set(call, call.with_operation(Op::FunctionCall, operands));
    }
}

pub fn parameters(facts: &Facts) -> Vec<&Inst> {
    changeable(facts)
        .flat_map(|function| facts.parameters(function))
        .collect()
}

pub fn remove_parameter(editor: &mut Editor, parameter: &Inst) {
    let facts = editor.facts;
    if let Some(function) = facts.function_of(parameter)
        && let Some(result) = facts.type_of(function.id)
    {
        editor.delete(parameter);
        resign(editor, function, result);
    }
}

pub fn valued_functions(facts: &Facts) -> Vec<&Inst> {
    let has_value = |function: &&Function| {
        facts
            .type_def(function.id)
            .is_some_and(|ty| ty.op() != Op::TypeVoid)
    };
    changeable(facts)
        .filter(has_value)
        .map(|function| &facts.body(function)[0])
        .collect()
}

pub fn remove_return_value(editor: &mut Editor, def: &Inst) {
    let facts = editor.facts;
    let Some(function) = facts.function_of(def) else {
        return;
    };
    let void = editor.globals.void();
    resign(editor, function, void);
    for inst in facts.body(function).iter().filter(|inst| inst.is_return()) {
        editor.set(inst, Inst::statement(Op::Return, []));
    }
    for call in facts.calls_of(function.id) {
        let operands = Vec::from_iter(call.arg_ids());
        editor.compute_before(call, Op::FunctionCall, void, &operands);
        editor.delete(call);
    }
    let annotations = facts.annotations(function.id).iter();
    for decoration in annotations.filter(|inst| inst.describes_value()) {
        editor.delete(decoration);
    }
}

/// Makes a function that an entry point calls the entry point in its place.
pub struct EnterCallee;

impl Pass for EnterCallee {
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        let mut edits = Vec::new();
        for (entry, function) in facts
            .entry_points()
            .filter_map(|entry| Some((entry, facts.function(entry.entry_function()?)?)))
        {
            // An entry point has the one signature, and nothing may call it.
            let fits = |call: &&Inst| {
                let is_void = call.ty() == facts.type_of(function.id)
                    && call.call_arguments().next().is_none();
                let is_free = |id| {
                    !facts.is_decorated(id, spirv::Decoration::LinkageAttributes)
                        && facts.users(id).len() == 1
                };
                is_void && facts.enters_body(call) && call.callee().is_some_and(is_free)
            };
            if facts.users(function.id).len() == 1 {
                let calls = facts.body(function).iter().filter(fits);
                edits.extend(calls.filter_map(Inst::callee).map(|callee| (entry, callee)));
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, entry: &Inst, &callee: &Id) {
        if !editor.is_taken(entry) {
            editor.set_entry_function(entry, callee);
        }
    }
}
