//! Repairs in a function whose blocks are malformed. It has no control-flow graph, and the fault
//! may be what the test needs, so they go by the text alone and mend only what an edit has broken.

use spirv::Op;

use crate::analysis::{Stretch, reachable, stretches};
use crate::ir::{Id, Inst, Map, Set};

/// Drops the blocks that an edit has cut off, and the phis of blocks whose predecessors it has
/// changed. Instructions outside any block stay.
pub(super) fn prune(before: &[Inst], edited: &[Inst]) -> Vec<Inst> {
    let (old, new) = (stretches(before), stretches(edited));
    let (was_named, is_named) = (named_from_entry(&old), named_from_entry(&new));
    let is_cut_off = |label| was_named.contains(&label) && !is_named.contains(&label);
    let old_predecessors = predecessors(old.iter());
    let left = new
        .iter()
        .filter(|stretch| !stretch.label().is_some_and(is_cut_off));
    let new_predecessors = predecessors(left);

    let mut insts = Vec::with_capacity(edited.len());
    for stretch in &new {
        if let Some(label) = stretch.label()
            && !is_cut_off(label)
        {
            let keeps_phis = old_predecessors.get(&label) == new_predecessors.get(&label);
            let kept = stretch
                .block
                .iter()
                .filter(|inst| keeps_phis || inst.op() != Op::Phi);
            insts.extend(kept.cloned());
        }
        insts.extend_from_slice(stretch.outside);
    }
    insts
}

/// The labels to which branches and merge instructions lead from the first block. A block with no
/// terminator leads to the next.
fn named_from_entry(stretches: &[Stretch]) -> Set<Id> {
    let blocks: Vec<&Stretch> = stretches
        .iter()
        .filter(|stretch| stretch.label().is_some())
        .collect();
    let mut names: Map<Id, Vec<Id>> = Map::default();
    for (index, stretch) in blocks.iter().enumerate() {
        let Some(label) = stretch.label() else {
            continue;
        };
        let named = names.entry(label).or_default();
        let insts = stretch.block.iter().chain(stretch.outside);
        let frames = insts.filter(|inst| inst.is_frame());
        named.extend(frames.flat_map(Inst::arg_ids));
        if stretch.terminator().is_none() {
            named.extend(blocks.get(index + 1).and_then(|next| next.label()));
        }
    }
    let entry = blocks.first().and_then(|entry| entry.label());
    reachable(entry, |label| {
        names.get(&label).into_iter().flatten().copied()
    })
}

fn predecessors<'a>(stretches: impl Iterator<Item = &'a Stretch<'a>>) -> Map<Id, Set<Id>> {
    let mut predecessors: Map<Id, Set<Id>> = Map::default();
    for stretch in stretches {
        for target in stretch.terminator().into_iter().flat_map(Inst::targets) {
            predecessors
                .entry(target)
                .or_default()
                .extend(stretch.label());
        }
    }
    predecessors
}
