//! Appends blocks to their only predecessors. Whether one join is legal depends on those before
//! it, so that is decided here and not by the pass.

use spirv::Op;

use super::body::{Block, Body};
use crate::ir::{Id, Map, Set};

impl Body {
    /// Joins those of `wanted` that can be. Their phis are recorded in `substitutes`.
    pub fn join(&mut self, wanted: &Set<Id>, substitutes: &mut Map<Id, Id>) {
        if wanted.is_empty() {
            return;
        }
        let indices = self.indices();
        let mut edges_in: Map<Id, usize> = Map::default();
        for block in &self.blocks {
            for target in block.terminator.targets() {
                *edges_in.entry(target).or_default() += 1;
            }
        }
        let merges: Set<Id> = self.blocks.iter().filter_map(Block::merge_block).collect();
        let mut continues = Set::from_iter(self.blocks.iter().filter_map(Block::continue_target));
        let mut kept = vec![true; self.blocks.len()];
        let mut joined_to = Map::default();

        for index in 0..self.blocks.len() {
            while kept[index] && self.blocks[index].terminator.op() == Op::Branch {
                let target = self.blocks[index].terminator.targets().next();
                let Some(&next) = target
                    .filter(|id| wanted.contains(id) && edges_in[id] == 1)
                    .and_then(|id| indices.get(&id))
                else {
                    break;
                };
                let Ok([first, second]) = self.blocks.get_disjoint_mut([index, next]) else {
                    break;
                };
                if next < index || !can_join(first, second, &merges, &continues) {
                    break;
                }
                for inst in second.code.drain(..) {
                    match (inst.result(), inst.incoming().next()) {
                        (Some(phi), Some((value, _))) => {
                            substitutes.insert(phi, value);
                        }
                        _ => first.code.push(inst.clone()),
                    }
                }
                first.merge = first.merge.take().or(second.merge.take());
                first.terminator = second.terminator.clone();
                if continues.contains(&second.id) {
                    continues.insert(first.id);
                }
                joined_to.insert(second.id, first.id);
                kept[next] = false;
            }
        }

        self.retain(&kept);
        for block in &mut self.blocks {
            let phis = block.code.iter_mut().filter(|inst| inst.op() == Op::Phi);
            for inst in phis.chain(&mut block.merge) {
                inst.map_uses(|id| joined_to.get(&id).copied().unwrap_or(id));
            }
        }
    }
}

fn can_join(first: &Block, second: &Block, merges: &Set<Id>, continues: &Set<Id>) -> bool {
    let heads_loop = first.continue_target().is_some();
    let fits_loop_merge = second.merge.is_none()
        && matches!(second.terminator.op(), Op::Branch | Op::BranchConditional);
    // A header that is its own continue target must be the loop's only block.
    let may_continue = !merges.contains(&first.id)
        && !continues.contains(&first.id)
        && (!heads_loop || second.terminator.targets().any(|target| target == first.id));
    !merges.contains(&second.id)
        && (!heads_loop || fits_loop_merge)
        && (!continues.contains(&second.id) || may_continue)
}
