//! Loops that run once: the back edge leads to the merge block instead.

use spirv::Op;

use super::Pass;
use crate::analysis::{BlockId, Cfg, Facts};
use crate::edit::Editor;
use crate::ir::{Id, Inst};

pub enum Unloop {
    /// No test of the loop's own is left.
    ToBody,
    /// The loop's tests stay, as exits from a selection.
    ToSelection,
}

impl Pass for Unloop {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let loops = facts
            .blocks()
            .filter(|&(cfg, id)| cfg[id].is_loop_header() && cfg.constructs().is_attached(id));
        loops.map(|(cfg, id)| (&cfg[id].terminator, ())).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        let Some((cfg, header)) = editor.facts.block_of(site) else {
            return;
        };
        let block = &cfg[header];
        let (Some(merge), Some(next), Some(merge_inst)) =
            (block.merge, block.continue_target, &block.merge_inst)
        else {
            return;
        };
        let start = block.label;
        let merge = cfg[merge].label;
        let next = cfg[next].label;
        let exits = Loop {
            cfg,
            header,
            start,
            merge,
            next: if next == start { merge } else { next },
        };
        for &id in cfg.constructs().loop_blocks(header).iter().chain([&header]) {
            if id == header || !cfg[id].is_loop_header() {
                let terminator = exits.rewire(id, self);
                editor.set(&cfg[id].terminator, terminator);
            }
        }
        let branch = editor.current(site).filter(|new| new.op() == Op::Branch);
        let only_target = branch.and_then(|new| new.targets().next());
        match self {
            Self::ToBody => {
                editor.delete(merge_inst);
                exits.pass_on_results(editor);
            }
            Self::ToSelection => {
                editor.set(merge_inst, Inst::selection_merge(merge));
                if let Some(body) = only_target {
                    let branch = editor.globals.branch_always(body, merge);
                    editor.set(site, branch);
                }
            }
        }
    }
}

struct Loop<'a> {
    cfg: &'a Cfg,
    header: BlockId,
    start: Id,
    merge: Id,
    /// Where an iteration's body ends: the continue target, unless that is the header.
    next: Id,
}

impl Loop<'_> {
    /// Code after the loop saw the header's phis after an iteration, so it gets that one's values.
    fn pass_on_results(&self, editor: &mut Editor) {
        let facts = editor.facts;
        let cfg = self.cfg;
        let header = &cfg[self.header];
        let Some((function, merge)) = facts.function_of(&header.terminator).zip(header.merge)
        else {
            return;
        };
        for phi in &facts.body(function)[header.range.clone()] {
            let is_latch = |&(_, parent): &(Id, Id)| {
                cfg.by_label(parent)
                    .is_some_and(|from| cfg.constructs().is_back_edge(from, self.header))
            };
            let Some((old, (new, _))) = phi.result().zip(phi.incoming().find(is_latch)) else {
                continue;
            };
            let is_after = |user: &&Inst| {
                facts
                    .block_of(user)
                    .is_some_and(|(_, block)| cfg.dominators().dominates(merge, block))
            };
            for user in facts.users(old).filter(is_after) {
                editor.update(user, |user| user.with_id_replaced(old, new));
            }
        }
    }

    fn is_exit(&self, target: Id) -> bool {
        [self.start, self.merge, self.next].contains(&target)
    }

    fn with_exits_to(&self, terminator: &Inst, to: Id) -> Inst {
        terminator.map_targets(|target| if self.is_exit(target) { to } else { target })
    }

    /// A block's terminator, with no back edge, break or continue left.
    fn rewire(&self, id: BlockId, form: &Unloop) -> Inst {
        let (block, constructs) = (&self.cfg[id], self.cfg.constructs());
        let terminator = &block.terminator;
        // Inside a nested selection, the only way out that remains is its merge block.
        let nested = if block.is_selection_header() {
            Some(id)
        } else {
            constructs.place(id).header
        };
        if let Some(merge) = nested
            .filter(|&inner| id != self.header && inner != self.header)
            .and_then(|inner| self.cfg[inner].merge)
        {
            return self.with_exits_to(terminator, self.cfg[merge].label);
        }
        let closes = terminator.targets().any(|target| target == self.start);
        let inward = terminator.targets().find(|&target| !self.is_exit(target));
        match (form, terminator.op(), inward) {
            (_, Op::Branch | Op::BranchConditional, _) if closes => {
                Inst::branch(inward.unwrap_or(self.merge))
            }
            (Unloop::ToSelection, Op::BranchConditional, Some(_)) => {
                self.with_exits_to(terminator, self.merge)
            }
            (Unloop::ToSelection, Op::BranchConditional, None) => terminator.clone(),
            (_, Op::Branch | Op::BranchConditional, _) => Inst::branch(inward.unwrap_or(self.next)),
            // Both arms of a selection left the loop, and now arrive here.
            (_, Op::Unreachable, _) if !constructs.place(id).in_continue => Inst::branch(self.next),
            _ => terminator.clone(),
        }
    }
}
