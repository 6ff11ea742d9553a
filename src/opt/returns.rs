//! Copies a callee's blocks, with its returns turned into branches to the code after the call.
//!
//! Structured control flow lets a branch leave only the innermost loop. So a callee with early
//! returns is put in a loop that runs once, and each of its own loops that holds a return gets a
//! new merge block, a guard, that passes the return on.

use std::collections::BTreeMap;

use spirv::Op;

use crate::analysis::{BlockId, Cfg, Facts};
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map};

pub(super) struct Returns<'a> {
    cfg: &'a Cfg,
    /// `None` for void.
    result_type: Option<Id>,
    is_structured: bool,
    /// In a continue construct every path must go on, so `OpUnreachable` returns too.
    must_continue: bool,
    /// By the header of the loop that it guards.
    guards: BTreeMap<BlockId, Id>,
    end: Id,
    /// For a guard or the end: the results that arrive there, and the blocks that they come from.
    arrivals: Map<Id, Vec<(Option<Id>, Id)>>,
}

/// Whether a value is used outside the loop in which it is defined.
pub(super) fn leaves_loop(facts: &Facts, cfg: &Cfg, inst: &Inst) -> bool {
    let loop_of = |inst| {
        let (_, block) = facts.block_of(inst)?;
        if cfg[block].is_loop_header() {
            Some(block)
        } else {
            cfg.constructs().place(block).loop_header
        }
    };
    let home = loop_of(inst);
    home.is_some() && facts.users_of(inst).any(|user| loop_of(user) != home)
}

impl<'a> Returns<'a> {
    pub fn new(
        editor: &mut Editor,
        cfg: &'a Cfg,
        result_type: Id,
        is_structured: bool,
        must_continue: bool,
    ) -> Self {
        let ty = editor.facts.def(result_type);
        let result_type = ty.filter(|ty| ty.op() != Op::TypeVoid).map(|_| result_type);
        let end = editor.globals.fresh_id();
        let mut this = Self {
            cfg,
            result_type,
            is_structured,
            must_continue,
            guards: BTreeMap::new(),
            end,
            arrivals: Map::default(),
        };
        for block in cfg.ids() {
            if !is_structured || !this.returns(block) {
                continue;
            }
            let mut around = cfg.constructs().place(block).loop_header;
            while let Some(header) = around.filter(|header| !this.guards.contains_key(header)) {
                this.guards.insert(header, editor.globals.fresh_id());
                around = cfg.constructs().place(header).loop_header;
            }
        }
        this
    }

    fn returns(&self, block: BlockId) -> bool {
        let terminator = &self.cfg[block].terminator;
        self.cfg.constructs().is_attached(block)
            && (terminator.is_return()
                || (self.must_continue && terminator.op() == Op::Unreachable))
    }

    /// Where a return from `block` goes first.
    fn exit_from(&self, block: BlockId) -> Id {
        let around = self.cfg.constructs().place(block).loop_header;
        let guard = around.and_then(|header| self.guards.get(&header));
        guard.copied().unwrap_or(self.end)
    }

    /// The code to put in place of the call, and the call's result. `copy` renames an instruction
    /// of the callee, and `code_of` copies the code of a block.
    pub fn expand(
        mut self,
        editor: &mut Editor,
        copy: &dyn Fn(&Inst) -> Inst,
        code_of: &mut dyn FnMut(&mut Editor, BlockId) -> Vec<Inst>,
    ) -> (Vec<Inst>, Option<Id>) {
        let (cfg, constructs) = (self.cfg, self.cfg.constructs());
        let label = |block: BlockId| {
            copy(&Inst::label(cfg[block].label))
                .result()
                .expect("a label has an id")
        };
        let guarded: Map<BlockId, BlockId> = self
            .guards
            .keys()
            .filter_map(|&header| Some((cfg[header].merge?, header)))
            .collect();
        let mut blocks = BTreeMap::new();
        for block in cfg.ids().filter(|&block| constructs.is_attached(block)) {
            let mut insts = [vec![Inst::label(label(block))], code_of(editor, block)].concat();
            let breaks = cfg[block]
                .successors
                .iter()
                .chain(&cfg[block].merge)
                .filter(|&&to| !constructs.is_back_edge(block, to));
            let to_guard: Map<Id, Id> = breaks
                .filter_map(|to| Some((label(*to), self.guards[guarded.get(to)?])))
                .collect();
            let frame = cfg[block].merge_inst.iter().chain([&cfg[block].terminator]);
            insts.extend(
                frame.map(|inst| copy(inst).renamed(|id| to_guard.get(&id).copied().unwrap_or(id))),
            );
            if self.returns(block) {
                let exit = self.exit_from(block);
                let value = insts.pop().and_then(|end| end.arg_ids().next());
                let arrivals = self.arrivals.entry(exit).or_default();
                arrivals.push((value, label(block)));
                insts.push(Inst::branch(exit));
            }
            blocks.insert(block, insts);
        }
        // An inner guard's return arrives at the guard around it, so the inner ones are built first.
        let mut headers: Vec<BlockId> = self.guards.keys().copied().collect();
        headers.sort_by_key(|&header| std::cmp::Reverse(constructs.place(header).depth));
        for header in headers {
            if let Some(merge) = cfg[header].merge
                && let Some(insts) = blocks.get_mut(&merge)
            {
                let is_break = |&&from: &&BlockId| {
                    constructs.is_attached(from) && !constructs.is_back_edge(from, merge)
                };
                let breaks = cfg[merge].predecessors.iter().filter(is_break);
                let breaks = Vec::from_iter(breaks.map(|&from| label(from)));
                let guard = self.guard(editor, header, &breaks, label(merge), insts);
                insts.splice(..0, guard);
            }
        }

        let (entry, mut code) = (label(BlockId::ENTRY), Vec::new());
        let is_early = |block| self.returns(block) && constructs.place(block).header.is_some();
        let once = (self.is_structured && cfg.ids().any(is_early))
            .then(|| (editor.globals.fresh_id(), editor.globals.fresh_id()));
        if let Some((header, never)) = once {
            code.extend([
                Inst::branch(header),
                Inst::label(header),
                Inst::loop_merge(self.end, never),
            ]);
        }
        code.push(Inst::branch(entry));
        code.extend(blocks.into_values().flatten());
        if let Some((header, never)) = once {
            code.extend([Inst::label(never), Inst::branch(header)]);
        }
        code.push(Inst::label(self.end));
        editor.join_to_predecessor(entry);
        editor.join_to_predecessor(self.end);
        let arrivals = self.arrivals.remove(&self.end).unwrap_or_default();
        let result = self.merge_results(editor, &arrivals, &mut code);
        (code, result)
    }

    /// A loop's guard, which takes over its breaks. `merge` is the old merge block's label.
    fn guard(
        &mut self,
        editor: &mut Editor,
        header: BlockId,
        breaks: &[Id],
        merge: Id,
        merge_code: &mut [Inst],
    ) -> Vec<Inst> {
        let label = self.guards[&header];
        let mut code = vec![Inst::label(label)];
        let returns = self.arrivals.remove(&label).unwrap_or_default();
        for phi in merge_code.iter_mut().filter(|inst| inst.op() == Op::Phi) {
            let (moved, stay): (Vec<_>, Vec<_>) = phi
                .incoming()
                .partition(|(_, parent)| breaks.contains(parent));
            let Some(ty) = phi.ty() else { continue };
            let Some(undef) = editor.globals.stand_in(ty) else {
                continue;
            };
            let id = editor.globals.fresh_id();
            let undefs = returns.iter().map(|&(_, from)| (undef, from));
            code.push(Inst::phi(ty, id, moved.into_iter().chain(undefs)));
            *phi = phi.with_incoming(stay.into_iter().chain([(id, label)]));
        }
        let yes = editor.globals.boolean(true);
        let no = editor.globals.boolean(false);
        let has_returned = editor.globals.fresh_id();
        let flags = returns
            .iter()
            .map(|&(_, from)| (yes, from))
            .chain(breaks.iter().map(|&from| (no, from)));
        code.push(Inst::phi(editor.globals.bool_type(), has_returned, flags));
        let mut arrivals = returns;
        arrivals.extend(breaks.iter().map(|&from| (None, from)));
        let result = self.merge_results(editor, &arrivals, &mut code);
        let exit = self.exit_from(header);
        self.arrivals.entry(exit).or_default().push((result, label));
        let operands = [has_returned, exit, merge];
        code.push(Inst::statement(Op::BranchConditional, operands));
        code
    }

    /// The result at the start of a block, through a phi if it can come from several.
    fn merge_results(
        &self,
        editor: &mut Editor,
        arrivals: &[(Option<Id>, Id)],
        code: &mut Vec<Inst>,
    ) -> Option<Id> {
        let ty = self.result_type?;
        let incoming = arrivals
            .iter()
            .map(|&(value, from)| Some((value.or_else(|| editor.globals.stand_in(ty))?, from)));
        match incoming.collect::<Option<Vec<_>>>()?[..] {
            [] => None,
            [(only, _)] => Some(only),
            ref incoming => {
                let id = editor.globals.fresh_id();
                code.push(Inst::phi(ty, id, incoming.iter().copied()));
                Some(id)
            }
        }
    }
}
