//! Selections, switches and conditional branches.

use spirv::Op;

use super::Pass;
use crate::analysis::{BlockId, Cfg, Facts};
use crate::edit::Editor;
use crate::ir::{Id, Inst};

/// Replaces a selection or a loop by a branch to its merge block.
pub struct RemoveConstructs;

impl Pass for RemoveConstructs {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let mut headers: Vec<_> = facts
            .blocks()
            .filter(|&(cfg, block)| cfg[block].merge.is_some())
            .collect();
        headers.sort_by_key(|&(cfg, block)| cfg.constructs().place(block).depth);
        headers
            .into_iter()
            .map(|(cfg, block)| (&cfg[block].terminator, ()))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        let Some((cfg, header)) = editor.facts.block_of(site) else {
            return;
        };
        let Some(merge) = cfg[header].merge else {
            return;
        };
        editor.delete_merge(&cfg[header]);
        editor.branch_to(&cfg[header], cfg[merge].label);
    }
}

/// Makes a conditional branch or a switch take one of its targets always.
pub struct KeepArm;

impl Pass for KeepArm {
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        let mut edits = Vec::new();
        for (cfg, id) in facts.blocks() {
            let block = &cfg[id];
            if block.terminator.condition().is_none() {
                continue;
            }
            // Skipping a whole construct is another pass's edit.
            let arms = block
                .successors
                .iter()
                .filter(|&&arm| block.merge != Some(arm) && facts.can_keep_only(cfg, id, arm));
            edits.extend(arms.map(|&arm| (&block.terminator, cfg[arm].label)));
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &arm: &Id) {
        editor.keep_only(site, arm);
    }
}

/// Drops the cases of a switch, and its default.
pub struct RemoveCases;

impl Pass for RemoveCases {
    /// The case's literal, or `None` for the default.
    type Choice = Option<u64>;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Option<u64>)> {
        let mut edits = Vec::new();
        for (cfg, id) in facts
            .blocks()
            .filter(|&(cfg, id)| cfg[id].terminator.op() == Op::Switch)
        {
            let (block, default) = (&cfg[id], cfg[id].successors[0]);
            for (literal, _) in block.terminator.cases() {
                edits.push((&block.terminator, Some(literal)));
            }
            if block.merge.is_some_and(|merge| merge != default)
                && cfg[default].predecessors == [id]
            {
                edits.push((&block.terminator, None));
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, case: &Option<u64>) {
        let Some((cfg, id)) = editor.facts.block_of(site) else {
            return;
        };
        match (*case, cfg[id].merge) {
            (Some(literal), _) => editor.remove_case(site, literal),
            (None, Some(merge)) => {
                editor.update(site, |switch| switch.with_default(cfg[merge].label))
            }
            (None, None) => {}
        }
    }
}

/// The selection merges that are not needed, because one arm is a break or a continue.
pub fn needless_merges(facts: &Facts) -> Vec<&Inst> {
    let is_needless = |cfg: &Cfg, id: BlockId| {
        let loop_header = cfg.constructs().place(id).loop_header;
        let around = loop_header.map(|header| &cfg[header]);
        let leaves = |&arm: &BlockId| {
            around.is_some_and(|header| [header.merge, header.continue_target].contains(&Some(arm)))
        };
        cfg[id].is_selection_header()
            && cfg[id].terminator.op() == Op::BranchConditional
            && !cfg.constructs().has_break(id)
            && cfg[id].successors.iter().any(leaves)
    };
    facts
        .blocks()
        .filter(|&(cfg, id)| is_needless(cfg, id))
        .filter_map(|(cfg, id)| cfg[id].merge_inst.as_ref())
        .collect()
}
