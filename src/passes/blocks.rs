//! Blocks and phis that add nothing to the control flow.

use spirv::Op;

use super::Pass;
use crate::analysis::{BlockId, Cfg, Facts};
use crate::edit::Editor;
use crate::ir::{Id, Inst};

/// Appends a block to its only predecessor.
pub struct MergeBlocks;

impl Pass for MergeBlocks {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let follows = |cfg: &Cfg, id: BlockId| {
            let [from] = cfg[id].predecessors[..] else {
                return false;
            };
            let constructs = cfg.constructs();
            // A continue from inside a selection must stay a branch out of it.
            let is_nested = constructs.place(from).header != constructs.place(id).header
                && cfg[from].merge.is_none();
            cfg[from].terminator.op() == Op::Branch
                && constructs.is_attached(from)
                && !constructs.is_merge(id)
                && !is_nested
        };
        facts
            .blocks()
            .filter(|&(cfg, id)| follows(cfg, id))
            .map(|(cfg, id)| (&cfg[id].terminator, ()))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        if let Some((cfg, id)) = editor.facts.block_of(site) {
            editor.join_to_predecessor(cfg[id].label);
        }
    }
}

/// Sends the branches to an empty block straight on to its target.
pub struct ThreadBlocks;

impl Pass for ThreadBlocks {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        facts
            .blocks()
            .filter(|&(cfg, id)| can_bypass(cfg, id))
            .map(|(cfg, id)| (&cfg[id].terminator, ()))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        let Some((cfg, id)) = editor.facts.block_of(site) else {
            return;
        };
        let block = &cfg[id];
        for &from in &block.predecessors {
            editor.redirect(&cfg[from], block.label, cfg[block.successors[0]].label);
        }
    }
}

fn can_bypass(cfg: &Cfg, id: BlockId) -> bool {
    let (block, constructs) = (&cfg[id], cfg.constructs());
    if !block.is_empty()
        || block.terminator.op() != Op::Branch
        || id == BlockId::ENTRY
        || !constructs.is_attached(id)
    {
        return false;
    }
    let target = block.successors[0];
    // A switch can name only its own cases and its own merge block.
    let may_name = |&from: &BlockId| {
        cfg[from].terminator.op() != Op::Switch
            || cfg[from].merge.is_none_or(|merge| merge == target)
    };
    !constructs.is_merge(id)
        && !constructs.is_continue_target(id)
        && !constructs.is_back_edge(id, target)
        && block.predecessors.iter().all(may_name)
}

/// Replaces a phi that has one value by that value.
pub struct RemoveTrivialPhis;

impl Pass for RemoveTrivialPhis {
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        let only_value = |phi: &'a Inst| {
            let mut values = phi
                .incoming()
                .map(|(value, _)| value)
                .filter(|&value| Some(value) != phi.result());
            let first = values.next()?;
            (values.all(|value| value == first) && facts.dominates(first, phi))
                .then_some((phi, first))
        };
        facts.code().filter_map(only_value).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &value: &Id) {
        editor.replace_value(site, value);
    }
}
