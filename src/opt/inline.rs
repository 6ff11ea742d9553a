//! Replaces a call by a copy of the callee's body.

use spirv::{Capability, Decoration, Op};

use super::location;
use super::returns::{Returns, leaves_loop};
use crate::analysis::{BlockId, Cfg, Facts, Function};
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map};

/// Nested calls multiply, so one editor takes no more copies once it holds this many instructions.
const MAX_COPIED: usize = 1 << 20;

pub fn sites(facts: &Facts) -> Vec<&Inst> {
    let mut callees = Map::default();
    let can_inline = |call: &&Inst| {
        let (Some(callee), Some(caller)) = (call.callee(), facts.function_of(call)) else {
            return false;
        };
        let Some(callee) = *callees
            .entry(callee)
            .or_insert_with(|| Callee::of(facts, callee))
        else {
            return false;
        };
        let may_continue = facts.is_in_continue(call) || facts.is_called_from_continue(caller.id);
        let fits = |(cfg, block)| callee.is_one_block || can_split(cfg, block);
        !(callee.aborts && may_continue) && facts.block_of(call).is_some_and(fits)
    };
    facts.code().filter(can_inline).collect()
}

#[derive(Clone, Copy)]
struct Callee {
    is_one_block: bool,
    /// Whether it can end the invocation, which a continue construct must not.
    aborts: bool,
}

impl Callee {
    fn of(facts: &Facts, id: Id) -> Option<Self> {
        let function = facts.function(id).filter(|_| !facts.may_recurse(id))?;
        let (cfg, body) = (facts.cfg(function)?, facts.body(function));
        let is_copied_in = |inst: &Inst| {
            let attribute = |id| facts.decoration_value(id, Decoration::FuncParamAttr);
            inst.result().and_then(attribute)
                == Some(spirv::FunctionParameterAttribute::ByVal as u32)
        };
        let mut returns = Vec::from_iter(cfg.ids());
        returns.retain(|&block| cfg[block].terminator.is_return());
        let can_merge = |ty| facts.allows_phi(ty) || facts.is_a(ty, Op::TypeVoid);
        let is_nested = |&block: &BlockId| cfg.constructs().place(block).header.is_some();
        let has_early_return = returns.len() > 1 || returns.iter().any(is_nested);
        // A value that outlives a loop with a return in it has to go through a phi.
        let is_stuck = |inst: &Inst| {
            inst.ty().is_some_and(|ty| !can_merge(ty)) && leaves_loop(facts, cfg, inst)
        };
        let is_refused = body
            .iter()
            .any(|inst| inst.is_opaque() || is_copied_in(inst))
            || (has_early_return && (!can_merge(body[0].ty()?) || body.iter().any(is_stuck)));

        (!is_refused).then_some(Self {
            is_one_block: cfg.block_count() == 1 && returns.len() == 1,
            aborts: body.iter().any(Inst::is_abort),
        })
    }
}

/// A loop's test can move out of its header only if it is a break or a continue.
fn can_split(cfg: &Cfg, id: BlockId) -> bool {
    let block = &cfg[id];
    let is_exit = |&to: &BlockId| [block.merge, block.continue_target].contains(&Some(to));
    !block.is_loop_header() || block.successors.len() < 2 || block.successors.iter().any(is_exit)
}

pub fn rewrite(editor: &mut Editor, call: &Inst) {
    if editor.inserted_count() < MAX_COPIED {
        inline(editor, call);
    }
}

fn inline(editor: &mut Editor, call: &Inst) -> Option<()> {
    let facts = editor.facts;
    let (callee, caller) = (facts.function(call.callee()?)?, facts.function_of(call)?);
    let (cfg, body) = (facts.cfg(callee)?, facts.body(callee));
    let ids = fresh_ids(editor, call, body);
    let copy = |inst: &Inst| {
        inst.duplicate()
            .renamed(|id| ids.get(&id).copied().unwrap_or(id))
    };
    let mut code_of = |editor: &mut Editor, block: BlockId| {
        let code = body[cfg[block].range.clone()]
            .iter()
            .filter(|inst| !inst.is_frame() && !facts.is_function_definition(inst));
        code.filter_map(|inst| hoist_variable(editor, caller, copy(inst)))
            .collect::<Vec<Inst>>()
    };

    let (code, result) = if cfg.block_count() == 1 && cfg[BlockId::ENTRY].terminator.is_return() {
        let end = copy(&cfg[BlockId::ENTRY].terminator);
        (code_of(editor, BlockId::ENTRY), end.arg_ids().next())
    } else {
        free_loop_header(editor, call);
        editor.split_blocks_in(caller);
        let is_structured = facts.has_capability(Capability::Shader);
        let must_continue = facts.is_in_continue(call);
        let returns = Returns::new(editor, cfg, call.ty()?, is_structured, must_continue);
        returns.expand(editor, &copy, &mut code_of)
    };
    let location = location::restore(editor, call, &code);
    for inst in code.into_iter().chain(location) {
        editor.insert_before(call, inst);
    }
    match result {
        Some(value) => editor.forward(call, value),
        None => editor.delete(call),
    }
    Some(())
}

/// The id in the copy for each of the callee's: an argument for a parameter, else a new one.
fn fresh_ids(editor: &mut Editor, call: &Inst, body: &[Inst]) -> Map<Id, Id> {
    let (mut arguments, mut ids) = (call.call_arguments(), Map::default());
    for inst in &body[1..] {
        let Some(old) = inst.result() else { continue };
        if inst.op() == Op::FunctionParameter {
            ids.extend(arguments.next().map(|argument| (old, argument)));
            continue;
        }
        let new = editor.globals.fresh_id();
        editor.copy_decorations(old, new);
        if editor.facts.dead_roots().contains(&inst.name()) {
            editor.keep(new);
        }
        ids.insert(old, new);
    }
    ids
}

/// Moves a variable to the caller's first block. It leaves a store of its initializer behind,
/// since the call may run many times. Other code stays as it is.
fn hoist_variable(editor: &mut Editor, caller: &Function, inst: Inst) -> Option<Inst> {
    if !inst.is_variable() {
        return Some(inst);
    }
    editor.add_variable(Some(caller), inst.without_initializer());
    let operands = [inst.result()?, inst.initializer()?];
    Some(Inst::statement(Op::Store, operands))
}

/// A loop's merge instruction must stay in its header, so the header's code moves to a new block.
fn free_loop_header(editor: &mut Editor, call: &Inst) -> Option<()> {
    let facts = editor.facts;
    let (cfg, id) = facts.block_of(call)?;
    let merge = cfg[id]
        .merge_inst
        .as_ref()
        .filter(|merge| cfg[id].is_loop_header() && !editor.is_taken(merge))?;
    let code = &facts.body(facts.function_of(call)?)[cfg[id].range.clone()];
    let is_head = |inst: &Inst| matches!(inst.op(), Op::Phi | Op::Label);
    let first = &code[code.iter().rposition(is_head)? + 1];
    let label = editor.globals.fresh_id();
    let moved = merge.duplicate().with_id_replaced(cfg[id].label, label);
    for inst in [Inst::label(label), Inst::branch(label), moved] {
        editor.prepend(first, inst);
    }
    editor.delete(merge);
    Some(())
}
