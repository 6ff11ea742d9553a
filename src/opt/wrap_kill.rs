//! Moves `OpKill` and `OpTerminateInvocation` into functions of their own. A continue construct
//! may hold neither, so a function that does cannot be inlined there; a call to one can.

use spirv::Op;

use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::Inst;

pub fn sites(facts: &Facts) -> Vec<&Inst> {
    let functions = facts
        .functions()
        .iter()
        .filter(|function| facts.is_called_from_continue(function.id));
    let code = functions
        .filter(|function| facts.only_terminator(function).is_none())
        .flat_map(|function| facts.body(function));
    code.filter(|inst| matches!(inst.op(), Op::Kill | Op::TerminateInvocation))
        .collect()
}

/// The call takes the place of the kill, and so its line and its debug scope.
pub fn rewrite(editor: &mut Editor, kill: &Inst) {
    let Some(function) = editor.facts.function_of(kill) else {
        return;
    };
    let wrapper = editor.function_of_only(kill.op());
    let void = editor.globals.void();
    editor.compute_before(kill, Op::FunctionCall, void, &[wrapper]);
    let exit = editor.exit(function);
    editor.set(kill, exit);
}
