//! Structured control flow: which selection or loop each block is in.

use super::dominators::Dominators;
use super::{Block, BlockId};

/// Where a block sits. A header counts as outside its own construct.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// The header of the innermost construct.
    pub header: Option<BlockId>,
    /// The header of the innermost loop.
    pub loop_header: Option<BlockId>,
    /// Whether the block is in the continue construct of any loop around it.
    pub in_continue: bool,
    pub depth: usize,
}

pub struct Constructs {
    /// Dominance along branches and along the edges from a header to its merge and continue target.
    tree: Dominators,
    places: Vec<Place>,
    is_merge: Vec<bool>,
    is_continue: Vec<bool>,
    has_break: Vec<bool>,
    /// For each loop header, the blocks whose innermost loop it heads.
    loop_blocks: Vec<Vec<BlockId>>,
}

impl Constructs {
    pub(super) fn new(blocks: &[Block]) -> Self {
        let count = blocks.len();
        let tree = Dominators::new(count, |id| blocks[id].structural_successors().collect());
        let mut places = vec![Place::default(); count];
        let mut loop_blocks = vec![Vec::new(); count];
        for &id in tree.preorder() {
            let Some(parent) = tree.parent(id) else {
                continue;
            };
            let (above, mut place) = (&blocks[parent], places[parent.0]);
            if above.merge.is_some_and(|merge| merge != id) {
                place.header = Some(parent);
                place.depth += 1;
                if let Some(target) = above.continue_target {
                    place.loop_header = Some(parent);
                    place.in_continue |= target == id || target == parent;
                }
            }
            places[id.0] = place;
            if let Some(header) = place.loop_header {
                loop_blocks[header.0].push(id);
            }
        }

        let [mut is_merge, mut is_continue, mut has_break] = [(); 3].map(|()| vec![false; count]);
        for id in BlockId::all(blocks) {
            if let Some(target) = blocks[id].continue_target {
                is_continue[target.0] = true;
            }
            if let Some(merge) = blocks[id].merge {
                is_merge[merge.0] = true;
                has_break[id.0] = blocks[merge].predecessors.iter().any(|&from| {
                    let plain =
                        places[from.0].header == Some(id) && blocks[from].successors.len() == 1;
                    from != id && tree.is_reachable(from) && !plain
                });
            }
        }
        Self {
            tree,
            places,
            is_merge,
            is_continue,
            has_break,
            loop_blocks,
        }
    }

    pub fn place(&self, block: BlockId) -> Place {
        self.places[block.0]
    }

    /// Whether branches, merges or continue targets lead to the block from the entry.
    pub fn is_attached(&self, block: BlockId) -> bool {
        self.tree.is_reachable(block)
    }

    pub fn is_merge(&self, block: BlockId) -> bool {
        self.is_merge[block.0]
    }

    pub fn is_continue_target(&self, block: BlockId) -> bool {
        self.is_continue[block.0]
    }

    /// Whether a header's merge is reached conditionally or from a nested construct. Such a branch
    /// is legal only while the merge instruction stays.
    pub fn has_break(&self, header: BlockId) -> bool {
        self.has_break[header.0]
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.tree.dominates(to, from)
    }

    /// The blocks whose innermost loop starts at `header`, without `header` itself.
    pub fn loop_blocks(&self, header: BlockId) -> &[BlockId] {
        &self.loop_blocks[header.0]
    }
}
