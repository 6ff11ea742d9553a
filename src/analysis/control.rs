//! Control dependence: the branches that decide whether a block runs.

use super::dominators::Dominators;
use super::{BlockId, Cfg};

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
    pub(super) fn new(cfg: &Cfg) -> Self {
        let after = Dominators::new(cfg.block_count() + 1, |from| match from.0.checked_sub(1) {
            None => cfg
                .ids()
                .filter(|&block| cfg[block].successors.is_empty())
                .map(node)
                .collect(),
            Some(block) => cfg[BlockId(block)]
                .predecessors
                .iter()
                .copied()
                .map(node)
                .collect(),
        });
        let mut edges = vec![Vec::new(); cfg.block_count()];
        for &from in cfg
            .dominators()
            .preorder()
            .iter()
            .filter(|&&from| cfg[from].successors.len() > 1)
        {
            for &to in &cfg[from].successors {
                let later = std::iter::successors(Some(node(to)), |&block| after.parent(block));
                for block in later
                    .take_while(|&block| block.0 > 0 && Some(block) != after.parent(node(from)))
                {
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
