//! One block of a function, with its edges.

use std::ops::{Index, Range};

use crate::ir::{Id, Inst};

/// A block's place in its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub(super) usize);

impl BlockId {
    pub const ENTRY: Self = Self(0);

    pub(super) fn all(blocks: &[Block]) -> impl DoubleEndedIterator<Item = Self> + use<> {
        (0..blocks.len()).map(Self)
    }

    pub fn index(self) -> usize {
        self.0
    }
}

pub struct Block {
    pub label: Id,
    /// Offsets in the function, from the label through the terminator.
    pub range: Range<usize>,
    pub merge_inst: Option<Inst>,
    pub terminator: Inst,
    /// In the order of the terminator's targets, without repeats.
    pub successors: Vec<BlockId>,
    pub predecessors: Vec<BlockId>,
    pub merge: Option<BlockId>,
    pub continue_target: Option<BlockId>,
}

impl Block {
    /// Its successors, and then a header's continue target and merge block.
    pub fn structural_successors(&self) -> impl Iterator<Item = BlockId> {
        let successors = self.successors.iter().copied();
        successors.chain(self.continue_target).chain(self.merge)
    }

    pub fn is_loop_header(&self) -> bool {
        self.continue_target.is_some()
    }

    pub fn is_selection_header(&self) -> bool {
        self.merge.is_some() && !self.is_loop_header()
    }

    /// The instruction before which more code would go.
    pub fn end_of_code(&self) -> &Inst {
        self.merge_inst.as_ref().unwrap_or(&self.terminator)
    }

    /// Whether the block holds only its label and its terminator.
    pub fn is_empty(&self) -> bool {
        self.range.len() == 2
    }
}

impl Index<BlockId> for [Block] {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self[block.0]
    }
}
