//! Removes the blocks that an edit has cut off. Blocks that were dead before it stay as they are.

use std::collections::VecDeque;

use spirv::Op;

use super::body::{Block, Body};
use super::globals::Globals;
use crate::analysis::Cfg;
use crate::ir::{Id, Inst, Map, Set};

impl Body {
    pub fn prune(&mut self, before: &Cfg, deleted: &Set<Id>, globals: &mut Globals) {
        for block in &mut self.blocks {
            simplify_exit(block, before, globals);
        }
        let mut walk = Walk {
            indices: self.indices(),
            kept: vec![false; self.blocks.len()],
            declared: VecDeque::new(),
        };
        walk.follow_branches(&self.blocks, 0);

        // A construct that is left needs its merge block and continue target even if no branch does.
        while let Some((index, loop_header)) = walk.declared.pop_front() {
            if walk.kept[index] {
                continue;
            }
            let old = before.by_label(self.blocks[index].id);
            let was_live = old.is_some_and(|old| before.dominators().is_reachable(old));
            // Emptying a block inside a continue construct would lose the back edge.
            let leads_back = loop_header.is_none()
                && old.is_some_and(|old| before.constructs().place(old).in_continue);
            if was_live && !leads_back {
                self.blocks[index].reset(loop_header.map_or_else(unreachable, Inst::branch));
            }
            walk.follow_branches(&self.blocks, index);
        }

        let is_island = |id| {
            before
                .by_label(id)
                .is_some_and(|old| !before.constructs().is_attached(old))
        };
        for (block, kept) in self.blocks.iter().zip(&mut walk.kept) {
            *kept |= is_island(block.id) && !deleted.contains(&block.id);
        }
        let is_gone = |id| walk.indices.get(&id).is_none_or(|&index| !walk.kept[index]);
        for block in &mut self.blocks {
            if block
                .terminator
                .targets()
                .chain(block.merge_block())
                .chain(block.continue_target())
                .any(is_gone)
            {
                block.merge = None;
                block.terminator = unreachable();
            }
        }
        self.retain(&walk.kept);
    }
}

fn unreachable() -> Inst {
    Inst::statement(Op::Unreachable, [])
}

/// A changed condition with one target is a plain branch, and a plain branch heads no selection.
/// But a selection that something breaks out of must stay, and of a new block that is not known.
fn simplify_exit(block: &mut Block, before: &Cfg, globals: &mut Globals) {
    let old = before.by_label(block.id);
    let is_changed = old.is_none_or(|old| !before[old].terminator.is_clone_of(&block.terminator));
    let targets: Vec<Id> = block.terminator.targets().take(2).collect();
    if is_changed && block.terminator.op() == Op::BranchConditional && targets[0] == targets[1] {
        let (arm, name) = (targets[0], block.terminator.name());
        let selection_merge = block
            .merge_block()
            .filter(|&merge| merge != arm && block.continue_target().is_none());
        match (selection_merge, old) {
            (Some(_), None) => {}
            (Some(merge), Some(old)) if before.constructs().has_break(old) => {
                block.terminator = globals.branch_always(arm, merge).named(name);
            }
            _ => block.terminator = Inst::branch(arm).named(name),
        }
    }
    if block.terminator.op() == Op::Branch && block.continue_target().is_none() {
        block.merge = None;
    }
}

struct Walk {
    indices: Map<Id, usize>,
    kept: Vec<bool>,
    /// The merge blocks and continue targets of kept headers; a continue target has its header.
    declared: VecDeque<(usize, Option<Id>)>,
}

impl Walk {
    fn follow_branches(&mut self, blocks: &[Block], start: usize) {
        let mut stack = vec![start];
        while let Some(index) = stack.pop() {
            if self.kept[index] {
                continue;
            }
            self.kept[index] = true;
            let block = &blocks[index];
            let find = |label: Option<Id>| self.indices.get(&label?).copied();
            let targets = block.terminator.targets();
            stack.extend(targets.filter_map(|target| find(Some(target))));
            self.declared
                .extend(find(block.continue_target()).map(|target| (target, Some(block.id))));
            self.declared
                .extend(find(block.merge_block()).map(|merge| (merge, None)));
        }
    }
}
