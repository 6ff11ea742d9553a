//! The small functions that some edits add to a module, and call.

use spirv::{LoopControl, Op, SelectionControl};

use super::code::{Code, Draft};
use super::hints::with_control;
use crate::ir::{Id, Inst};

/// For the user who repeats the edit.
pub const HIDDEN_ONE: &str =
    "uint hidden_one() { uint n = 3; [[dont_unroll]] while (n > 1) n >>= 1; return n; }";

impl Code<'_, '_> {
    /// An unsigned 1 that a compiler knows only if it runs a loop. Unlike a uniform or a
    /// specialization constant, it adds nothing to the interface.
    pub fn hidden_one(&mut self) -> Id {
        let word = self.draft.editor.globals.unsigned_type();
        let function = self.draft.function("hidden_one", word, hidden_one);
        self.op(Op::FunctionCall, word, &[function])
    }

    /// `condition ? yes : no`, by a branch.
    pub fn pick(&mut self, ty: Id, [condition, yes, no]: [Id; 3]) -> Id {
        let function = self.draft.function("pick", ty, pick);
        self.op(Op::FunctionCall, ty, &[function, condition, yes, no])
    }
}

impl Draft<'_> {
    /// `write` gets the function's id and the type of its result, and is called once for each type.
    fn function(&mut self, name: &'static str, ty: Id, write: fn(&mut Self, Id, Id)) -> Id {
        if let Some(&id) = self.functions.get(&(name, ty)) {
            return id;
        }
        let id = self.editor.globals.fresh_id();
        write(self, id, ty);
        self.editor.declare(Inst::name_of(id, name));
        self.functions.insert((name, ty), id);
        id
    }
}

fn hidden_one(draft: &mut Draft, id: Id, word: Id) {
    let globals = &mut draft.editor.globals;
    let (signature, boolean) = (globals.function_type(word, &[]), globals.bool_type());
    let [one, three] = [1, 3].map(|value| globals.number(word, value));
    let [entry, header, body, end, n, goes_on, half] = [(); 7].map(|()| globals.fresh_id());
    let control = LoopControl::DONT_UNROLL.bits();
    draft.editor.add_function(vec![
        Inst::function(word, id, signature),
        Inst::label(entry),
        Inst::branch(header),
        Inst::label(header),
        Inst::phi(word, n, [(three, entry), (half, body)]),
        Inst::value(Op::UGreaterThan, boolean, goes_on, [n, one]),
        with_control(&Inst::loop_merge(end, body), control),
        Inst::statement(Op::BranchConditional, [goes_on, body, end]),
        Inst::label(body),
        Inst::value(Op::ShiftRightLogical, word, half, [n, one]),
        Inst::branch(header),
        Inst::label(end),
        Inst::statement(Op::ReturnValue, [n]),
        Inst::statement(Op::FunctionEnd, []),
    ]);
}

fn pick(draft: &mut Draft, id: Id, ty: Id) {
    let globals = &mut draft.editor.globals;
    let boolean = globals.bool_type();
    let signature = globals.function_type(ty, &[boolean, ty, ty]);
    let [condition, yes, no, entry, arm, end, result] = [(); 7].map(|()| globals.fresh_id());
    let control = SelectionControl::DONT_FLATTEN.bits();
    draft.editor.add_function(vec![
        Inst::function(ty, id, signature),
        Inst::value(Op::FunctionParameter, boolean, condition, []),
        Inst::value(Op::FunctionParameter, ty, yes, []),
        Inst::value(Op::FunctionParameter, ty, no, []),
        Inst::label(entry),
        with_control(&Inst::selection_merge(end), control),
        Inst::statement(Op::BranchConditional, [condition, arm, end]),
        Inst::label(arm),
        Inst::branch(end),
        Inst::label(end),
        Inst::phi(ty, result, [(yes, arm), (no, entry)]),
        Inst::statement(Op::ReturnValue, [result]),
        Inst::statement(Op::FunctionEnd, []),
    ]);
}
