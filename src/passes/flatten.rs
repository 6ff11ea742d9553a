//! A selection whose arms both hold code that the test needs can give way to neither. But all of
//! that code can run in a row.

use spirv::Op;

use super::Pass;
use crate::analysis::{BlockId, Cfg, Facts};
use crate::edit::Editor;
use crate::ir::{Id, Inst};

/// Moves the code of a selection or a switch into its header, which then leads to the merge block.
pub struct FlattenSelections;

impl Pass for FlattenSelections {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let mut edits = Vec::new();
        for (cfg, id) in facts.blocks() {
            let branch = &cfg[id].terminator;
            if cfg[id].is_selection_header()
                && cfg.dominators().is_reachable(id)
                && facts.is_in_short_function(branch)
                && !code_inside(facts, cfg, id).is_empty()
            {
                edits.push((branch, ()));
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        let facts = editor.facts;
        let (Some((cfg, id)), Some(function)) = (facts.block_of(site), facts.function_of(site))
        else {
            return;
        };
        let (header, code) = (&cfg[id], code_inside(facts, cfg, id));
        let Some(merge) = header.merge.map(|merge| &cfg[merge]) else {
            return;
        };
        if editor.is_any_taken(&code) {
            return;
        }
        let mut moved: Vec<Id> = Vec::new();
        for inst in code {
            if inst.op() == Op::Phi {
                let values = inst.incoming().map(|(value, _)| value);
                let known = values.filter(|it| moved.contains(it) || facts.dominates(*it, site));
                let known = Vec::from_iter(known);
                replace_phi(editor, inst, known, header.end_of_code());
            } else {
                editor.move_before(inst, header.end_of_code());
            }
            moved.extend(inst.result());
        }
        editor.delete_merge(header);
        editor.branch_to(header, merge.label);
        if merge.terminator.op() == Op::Unreachable && !cfg.constructs().place(id).in_continue {
            let exit = editor.exit(function);
            editor.set(&merge.terminator, exit);
        }
    }
}

/// The last of a phi's `values` takes its place. If the one before is computed too, their sum does,
/// so that both stay alive.
fn replace_phi(editor: &mut Editor, phi: &Inst, mut values: Vec<Id>, place: &Inst) {
    let facts = editor.facts;
    values.sort_by_key(|&value| facts.def_position(value));
    values.dedup();
    let ty = phi.ty().filter(|&ty| facts.takes_one_location(ty));
    match (&values[..], ty) {
        (&[.., first, second], Some(ty)) if facts.is_code(first) => {
            let is_float = |part: &&Inst| part.op() == Op::TypeFloat;
            let op = match facts.types_within(ty).iter().any(is_float) {
                true => Op::FAdd,
                false => Op::IAdd,
            };
            let sum = editor.compute_before(place, op, ty, &[first, second]);
            editor.replace_value(phi, sum);
        }
        (&[.., last], _) => editor.replace_value(phi, last),
        ([], _) => editor.delete(phi),
    }
}

/// The code of the blocks in a header's construct that can run, in order, and then the phis of its
/// merge block.
fn code_inside<'a>(facts: &'a Facts, cfg: &Cfg, header: BlockId) -> Vec<&'a Inst> {
    let is_inside = |&id: &BlockId| {
        let outer = |&id: &BlockId| cfg.constructs().place(id).header;
        let mut headers = std::iter::successors(outer(&id), outer);
        cfg.dominators().is_reachable(id) && headers.any(|other| other == header)
    };
    let blocks = cfg.ids().filter(is_inside);
    let mut code = Vec::from_iter(blocks.flat_map(|id| facts.code_in(&cfg[id])));
    // A loop's phis also have values from its back edge.
    if let Some(merge) = cfg[header]
        .merge
        .filter(|&merge| !cfg[merge].is_loop_header())
    {
        code.extend(
            facts
                .code_in(&cfg[merge])
                .filter(|inst| inst.op() == Op::Phi),
        );
    }
    code
}

/// Selections with an arm that only returns, and a merge block that could do so for it.
pub fn with_spare_return(facts: &Facts) -> Vec<&Inst> {
    let headers = facts
        .blocks()
        .filter(|&(cfg, id)| spare_return(cfg, id).is_some());
    headers.map(|(cfg, id)| &cfg[id].terminator).collect()
}

fn spare_return(cfg: &Cfg, header: BlockId) -> Option<BlockId> {
    let merge = cfg[header]
        .merge
        .filter(|_| cfg[header].is_selection_header())?;
    let is_bare = |id: BlockId, op: Op| cfg[id].is_empty() && cfg[id].terminator.op() == op;
    if !is_bare(merge, Op::Return) && !is_bare(merge, Op::Unreachable) {
        return None;
    }
    let mut arms = cfg[header].successors.iter().copied();
    arms.find(|&arm| arm != merge && is_bare(arm, Op::Return) && cfg[arm].predecessors == [header])
}

pub fn share_return(editor: &mut Editor, branch: &Inst) {
    if let Some((cfg, header)) = editor.facts.block_of(branch)
        && let Some((arm, merge)) = spare_return(cfg, header).zip(cfg[header].merge)
    {
        editor.redirect(&cfg[header], cfg[arm].label, cfg[merge].label);
        editor.set(&cfg[merge].terminator, Inst::statement(Op::Return, []));
    }
}
