//! Code that is dead in the input. Bugs live there too, so it goes by tested edits of its own.

use spirv::Op;

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::Inst;

/// Unused functions, variables, values, constants, types and imports: the functions first.
pub fn unused(facts: &Facts) -> Vec<&Inst> {
    let is_top = |inst: &&Inst| facts.dead_roots().contains(&inst.name());
    let mut tops = Vec::from_iter(facts.insts().iter().rev().filter(is_top));
    tops.sort_by_key(|inst| inst.op() != Op::Function);
    tops
}

/// Deletes blocks to which nothing leads.
pub struct RemoveDeadBlocks;

impl Pass for RemoveDeadBlocks {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let islands = facts
            .blocks()
            .filter(|(cfg, block)| !cfg.constructs().is_attached(*block));
        islands
            .map(|(cfg, block)| (&cfg[block].terminator, ()))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        if let Some((cfg, block)) = editor.facts.block_of(site) {
            editor.delete_block(&cfg[block]);
        }
    }
}
