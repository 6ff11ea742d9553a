//! Changes to control flow. Blocks that they cut off, phis and dominance are mended at the finish.

use spirv::Op;

use super::Editor;
use super::editor::SwitchEdits;
use crate::analysis::{Block, Function};
use crate::ir::{Id, Inst};

impl Editor<'_> {
    /// Makes a block branch to `target` alone. A selection is then none; a loop stays a loop.
    pub fn branch_to(&mut self, block: &Block, target: Id) {
        self.set(&block.terminator, Inst::branch(target));
    }

    /// Makes a conditional branch or a switch take `arm` always. A selection that something
    /// breaks out of stays a selection.
    pub fn keep_only(&mut self, terminator: &Inst, arm: Id) {
        if self.is_taken(terminator) {
            return;
        }
        let Some((cfg, id)) = self.facts.block_of(terminator) else {
            return;
        };
        let stays = cfg[id].is_selection_header() && cfg.constructs().has_break(id);
        let merge = cfg[id].merge.map(|merge| cfg[merge].label);
        let new = match merge.filter(|&merge| stays && merge != arm) {
            None => Inst::branch(arm),
            Some(_) if terminator.op() == Op::Switch => {
                terminator.retain_cases(|_| false).with_default(arm)
            }
            Some(merge) => self.globals.branch_always(arm, merge),
        };
        self.set(terminator, new);
    }

    /// Says that inserted labels split blocks of the function, and that its values must still reach
    /// their uses.
    pub fn split_blocks_in(&mut self, function: &Function) {
        self.split.insert(function.id);
        self.reshaped.insert(function.id);
    }

    /// Turns a block's branches to `from` into branches to `to`.
    pub fn redirect(&mut self, block: &Block, from: Id, to: Id) {
        if block.terminator.op() == Op::Switch {
            self.edits_of(&block.terminator)
                .new_targets
                .insert(from, to);
            return;
        }
        self.update(&block.terminator, |terminator| {
            terminator.map_targets(|target| if target == from { to } else { target })
        });
    }

    pub fn remove_case(&mut self, switch: &Inst, literal: u64) {
        self.edits_of(switch).removed_cases.insert(literal);
    }

    fn edits_of(&mut self, switch: &Inst) -> &mut SwitchEdits {
        self.switches.entry(self.position(switch)).or_default()
    }

    pub(super) fn rewrite_switches(&mut self) {
        for (position, edits) in std::mem::take(&mut self.switches) {
            self.update(&self.facts.insts()[position], |switch| {
                switch
                    .retain_cases(|literal| !edits.removed_cases.contains(&literal))
                    .map_targets(|target| edits.new_targets.get(&target).copied().unwrap_or(target))
            });
        }
    }

    /// Ends a header's construct: its merge block and continue target become ordinary blocks.
    pub fn delete_merge(&mut self, header: &Block) {
        if let Some(merge) = &header.merge_inst {
            self.delete(merge);
        }
    }

    /// Returns from the function just before `site`, and drops the rest of that block.
    pub fn return_before(&mut self, site: &Inst) {
        if let Some(function) = self.facts.function_of(site) {
            let exit = self.exit(function);
            self.insert_before(site, exit);
        }
    }

    /// Leaves a function one block, which returns. Its blocks need not be well formed.
    pub fn stub(&mut self, function: &Function) {
        let body = self.facts.body(function);
        let Some((end, rest)) = body.split_last() else {
            return;
        };
        let Some(label) = rest.iter().position(|inst| inst.op() == Op::Label) else {
            return;
        };
        self.slots[function.range.start + label + 1..function.range.end - 1].fill(None);
        let exit = self.exit(function);
        self.inserted.insert(function.range.end - 1, vec![exit]);
        if end.op() != Op::FunctionEnd {
            self.set(end, Inst::statement(Op::FunctionEnd, []));
        }
    }

    /// Deletes a block to which nothing leads from the entry.
    pub fn delete_block(&mut self, block: &Block) {
        self.deleted_blocks.insert(block.label);
        self.reshape_around(&block.terminator);
    }

    /// Appends a block to its only predecessor, unless structured control flow forbids it by then.
    pub fn join_to_predecessor(&mut self, label: Id) {
        self.joined_blocks.insert(label);
        if let Some(old) = self.facts.def(label) {
            self.reshape_around(old);
        }
    }

    /// The simplest terminator that leaves the function.
    pub fn exit(&mut self, function: &Function) -> Inst {
        let ty = self
            .facts
            .type_def(function.id)
            .filter(|ty| ty.op() != Op::TypeVoid)
            .and_then(Inst::result);
        match ty.map(|ty| self.globals.stand_in(ty)) {
            None => Inst::statement(Op::Return, []),
            Some(Some(value)) => Inst::statement(Op::ReturnValue, [value]),
            Some(None) => Inst::statement(Op::Unreachable, []),
        }
    }
}
