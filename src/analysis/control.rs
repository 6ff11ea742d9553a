//! Control dependence: the branches that decide whether a block runs.

use super::dominators::Dominators;
use super::{Block, BlockId};

pub struct Control {
    /// For each block, the edges that commit to it while another from the same branch does not.
    edges: Vec<Vec<(BlockId, BlockId)>>,
    /// Dominance in the reversed graph, whose node 0 is the way out and whose others are one on.
    after: Dominators,
}

fn node(block: BlockId) -> BlockId {
    BlockId(block.0 + 1)
}

impl Control {
    pub(super) fn new(blocks: &[Block], dominators: &Dominators) -> Self {
        let after = Dominators::new(blocks.len() + 1, |from| match from.0.checked_sub(1) {
            None => {
                let is_exit = |&block: &BlockId| blocks[block].successors.is_empty();
                BlockId::all(blocks).filter(is_exit).map(node).collect()
            }
            Some(index) => Vec::from_iter(blocks[index].predecessors.iter().copied().map(node)),
        });
        let mut edges = vec![Vec::new(); blocks.len()];
        let reachable = dominators.preorder().iter();
        for &from in reachable.filter(|&&from| blocks[from].successors.len() > 1) {
            let is_open = |&block: &BlockId| block.0 > 0 && Some(block) != after.parent(node(from));
            for &to in &blocks[from].successors {
                for block in after.upwards_from(node(to)).take_while(is_open) {
                    edges[block.0 - 1].push((from, to));
                }
            }
        }
        edges.iter_mut().for_each(|edges| edges.sort_unstable());
        Self { edges, after }
    }

    pub fn edges(&self, block: BlockId) -> &[(BlockId, BlockId)] {
        &self.edges[block.0]
    }

    /// Whether some path leads from the block out of its function.
    pub fn can_end(&self, block: BlockId) -> bool {
        self.after.is_reachable(node(block))
    }
}
