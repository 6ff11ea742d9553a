//! Dominator trees, by the Semi-NCA algorithm. Nothing recurses: a function can be very deep.

use std::ops::Range;

use super::{Block, BlockId};

pub struct Dominators {
    parents: Vec<Option<BlockId>>,
    /// The reachable blocks, each before all that it dominates.
    order: Vec<BlockId>,
    /// The part of `order` that a block dominates; empty if it is unreachable.
    spans: Vec<Range<usize>>,
}

impl Dominators {
    pub(super) fn new(count: usize, successors: impl Fn(BlockId) -> Vec<BlockId>) -> Self {
        let search = DepthFirst::new(count, successors);
        let idoms = search.immediate_dominators();
        let mut sizes = vec![1; idoms.len()];
        for node in (1..idoms.len()).rev() {
            sizes[idoms[node]] += sizes[node];
        }
        let mut tree = Self {
            parents: vec![None; count],
            order: vec![BlockId::ENTRY; idoms.len()],
            spans: vec![0..0; count],
        };
        tree.spans[0] = 0..idoms.len();
        // The next unused place in each node's span.
        let mut free = vec![1; idoms.len()];
        for (node, &block) in search.blocks.iter().enumerate().skip(1) {
            let start = free[idoms[node]];
            free[idoms[node]] += sizes[node];
            free[node] = start + 1;
            tree.parents[block.0] = Some(search.blocks[idoms[node]]);
            tree.order[start] = block;
            tree.spans[block.0] = start..start + sizes[node];
        }
        tree
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        !self.spans[block.0].is_empty()
    }

    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        self.parents[block.0]
    }

    /// The block, and then those that dominate it, the nearest first.
    pub fn upwards_from(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(Some(block), |&below| self.parent(below))
    }

    /// A reachable block dominates itself; an unreachable one takes no part in dominance.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.is_reachable(below) && self.spans[above.0].contains(&self.spans[below.0].start)
    }

    /// A reachable block's place in [`Dominators::preorder`].
    pub(super) fn rank(&self, block: BlockId) -> usize {
        self.spans[block.0].start
    }

    /// The reachable blocks in a preorder of the tree.
    pub fn preorder(&self) -> &[BlockId] {
        &self.order
    }

    /// For each block, the blocks at which its dominance ends.
    pub(super) fn frontiers(&self, blocks: &[Block]) -> Vec<Vec<BlockId>> {
        let mut frontiers = vec![Vec::new(); blocks.len()];
        for block in BlockId::all(blocks) {
            let predecessors = blocks[block].predecessors.iter();
            for &from in predecessors.filter(|&&from| self.is_reachable(from)) {
                for above in self.upwards_from(from) {
                    let frontier = &mut frontiers[above.0];
                    if Some(above) == self.parent(block) || frontier.last() == Some(&block) {
                        break;
                    }
                    frontier.push(block);
                }
            }
        }
        frontiers
    }
}

/// A depth-first spanning tree. A node is a block's number in its preorder.
struct DepthFirst {
    blocks: Vec<BlockId>,
    parents: Vec<usize>,
    predecessors: Vec<Vec<usize>>,
}

impl DepthFirst {
    fn new(count: usize, successors: impl Fn(BlockId) -> Vec<BlockId>) -> Self {
        let mut tree = Self {
            blocks: Vec::new(),
            parents: Vec::new(),
            predecessors: Vec::new(),
        };
        let mut nodes = vec![None; count];
        let mut edges = vec![(0, BlockId::ENTRY)];
        while let Some((from, block)) = edges.pop() {
            let node = *nodes[block.0].get_or_insert_with(|| {
                let node = tree.blocks.len();
                tree.blocks.push(block);
                tree.parents.push(from);
                tree.predecessors.push(Vec::new());
                edges.extend(successors(block).into_iter().rev().map(|next| (node, next)));
                node
            });
            tree.predecessors[node].push(from);
        }
        tree
    }

    fn immediate_dominators(&self) -> Vec<usize> {
        let count = self.blocks.len();
        let mut semi: Vec<usize> = (0..count).collect();
        // For a finished node: the least semidominator on its path up to `ancestors[node]`.
        let mut least = semi.clone();
        let mut ancestors = self.parents.clone();
        let mut path = Vec::new();
        for node in (1..count).rev() {
            for &from in &self.predecessors[node] {
                let mut top = from;
                while ancestors[top] > node {
                    path.push(top);
                    top = ancestors[top];
                }
                while let Some(below) = path.pop() {
                    least[below] = least[below].min(least[top]);
                    ancestors[below] = ancestors[top];
                    top = below;
                }
                semi[node] = semi[node].min(least[from]);
            }
            least[node] = semi[node];
        }
        let mut idoms = self.parents.clone();
        for node in 1..count {
            while idoms[node] > semi[node] {
                idoms[node] = idoms[idoms[node]];
            }
        }
        idoms
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reachable(edges: &[Vec<BlockId>], without: Option<usize>) -> Vec<bool> {
        let mut seen = vec![false; edges.len()];
        let mut stack = vec![0];
        while let Some(block) = stack.pop() {
            if Some(block) != without && !std::mem::replace(&mut seen[block], true) {
                stack.extend(edges[block].iter().map(|next| next.0));
            }
        }
        seen
    }

    #[test]
    fn dominance_matches_its_definition_on_random_graphs() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let count = random.usize(1..14);
            let edges: Vec<Vec<_>> = (0..count)
                .map(|_| {
                    (0..random.usize(..4))
                        .map(|_| BlockId(random.usize(..count)))
                        .collect()
                })
                .collect();
            let tree = Dominators::new(count, |block| edges[block.0].clone());
            let live = reachable(&edges, None);
            for above in 0..count {
                for (below, bypassed) in reachable(&edges, Some(above)).into_iter().enumerate() {
                    assert_eq!(
                        tree.dominates(BlockId(above), BlockId(below)),
                        live[below] && !bypassed,
                        "{edges:?}"
                    );
                }
            }
        }
    }
}
