//! From recorded changes to a module: the repairs, in order, and then the orphans.

use spirv::Op;

use super::Editor;
use super::additions::extend_interfaces;
use super::body::Body;
use super::malformed;
use crate::analysis::{Cfg, Facts, Function, live_instructions};
use crate::ir::{Inst, Map, Module};

/// Which orphans an edit takes with it. Code that was dead before the edit is never one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cascade {
    All,
    /// All but those that other modules and stages can see.
    Internal,
    /// Code and functions, but no type, constant or global variable.
    Code,
    Nothing,
}

impl Editor<'_> {
    /// The edited module. Given `only_in`, no orphan outside that function is collected.
    pub fn finish(mut self, cascade: Cascade, only_in: Option<&Function>) -> Module {
        let facts = self.facts;
        self.rewrite_switches();
        self.rewrite_members();
        self.rewrite_types();
        let mut insts = Vec::with_capacity(self.slots.len());
        let mut done = 0;
        for function in facts.functions() {
            if !self.reshaped.contains(&function.id) {
                continue;
            }
            self.take(done..function.range.start, &mut insts);
            let mut edited = Vec::with_capacity(function.range.len());
            self.take(function.range.clone(), &mut edited);
            insts.extend(match facts.cfg(function) {
                Some(cfg) => match Body::parse(&edited) {
                    Some(body) => self.reshape(body, cfg, self.split.contains(&function.id)),
                    None => edited,
                },
                None => malformed::prune(facts.body(function), &edited),
            });
            done = function.range.end;
        }
        self.take(done..facts.insts().len(), &mut insts);
        self.slots = Vec::new();
        insts.append(&mut self.new_functions);
        self.place_declared(&mut insts);
        let insts = self.mend_dangling(insts);
        let module = facts.module().with_insts(self.globals.place(insts));
        let mut edited = Facts::new(module, facts.rules);
        if self.uses_new_globals {
            edited = Facts::new(extend_interfaces(facts, &edited), facts.rules);
        }

        let stays = |inst: &Inst| {
            let Some(position) = facts.position(inst.name()) else {
                return inst.result().is_some_and(|id| self.kept.contains(&id));
            };
            only_in.is_some_and(|function| !function.range.contains(&position))
                || match cascade {
                    Cascade::Nothing => true,
                    Cascade::Code if facts.function_at(position).is_none() => true,
                    Cascade::Internal if is_visible(facts, inst) => true,
                    _ => facts.dead_roots().contains(&inst.name()),
                }
        };
        let live = live_instructions(&edited, stays);
        let mut module = collect_orphans(facts, edited, &live);
        for step in &self.steps {
            module = step(&Facts::new(module, facts.rules));
        }
        self.renumber
            .then(|| module.renumbered())
            .flatten()
            .unwrap_or(module)
    }

    /// Moves what has become of these positions to the end of `insts`.
    fn take(&mut self, positions: std::ops::Range<usize>, insts: &mut Vec<Inst>) {
        for position in positions {
            if !self.prepended.is_empty()
                && let Some(first) = self.prepended.remove(&position)
            {
                insts.extend(first.into_iter().rev());
            }
            if !self.inserted.is_empty()
                && let Some(before) = self.inserted.remove(&position)
            {
                insts.extend(before);
            }
            if let Some(inst) = self.slots[position].take() {
                insts.push(inst);
            }
        }
    }

    fn reshape(&mut self, mut body: Body, before: &Cfg, is_split: bool) -> Vec<Inst> {
        if is_split {
            body.follow_splits(before);
        }
        body.prune(before, &self.deleted_blocks, &mut self.globals);
        body.join(&self.joined_blocks, &mut self.substitutes);
        if is_split {
            self.carry_values(&mut body);
        }
        self.mend_ssa(body)
    }
}

/// In a malformed input, a function that lacks its end may have become the last. A module that
/// ends inside a function could not be read again, since it looks like a file that was cut off.
fn end_last_function(insts: &mut Vec<Inst>) {
    let mut frames = insts.iter().map(Inst::op);
    if frames.rfind(|op| matches!(op, Op::Function | Op::FunctionEnd)) == Some(Op::Function) {
        insts.push(Inst::statement(Op::FunctionEnd, []));
    }
}

fn is_visible(facts: &Facts, inst: &Inst) -> bool {
    if inst.is_variable() {
        return inst.is_stage_io() || facts.is_linked(inst);
    }
    inst.op() == Op::Function && facts.is_linked(inst)
}

/// Whether an operand is defined by this instruction, or by a later one.
fn refers_forward(facts: &Facts, inst: &Inst) -> bool {
    let own = facts.position(inst.name());
    inst.arg_ids().any(|id| facts.def_position(id) >= own)
}

fn collect_orphans(before: &Facts, facts: Facts, live: &[bool]) -> Module {
    let is_live = |id| facts.def_position(id).is_none_or(|position| live[position]);
    let mut pruned = Map::default();
    for list in facts.globals().filter(|inst| !inst.listed().all(is_live)) {
        pruned.insert(list.name(), super::dangling::prune_list(list, is_live));
    }
    // This opcode is valid only while it has such an operand.
    for inst in facts.globals_of(Op::ExtInstWithForwardRefsKHR) {
        let original = inst.result().and_then(|id| before.def(id));
        if original.is_some_and(|original| refers_forward(before, original))
            && !refers_forward(&facts, inst)
        {
            pruned.insert(inst.name(), Some(inst.with_op(Op::ExtInst)));
        }
    }
    facts.into_module().changed(|insts| {
        let mut flags = live.iter();
        insts.retain_mut(|inst| match (flags.next(), pruned.get(&inst.name())) {
            (Some(false), _) | (_, Some(None)) => false,
            (_, Some(Some(shorter))) => {
                *inst = shorter.clone();
                true
            }
            (_, None) => true,
        });
        end_last_function(insts);
    })
}
