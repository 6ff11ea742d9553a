//! Which definition of a variable reaches a block, and where definitions meet.

use super::{BlockId, Cfg};
use crate::ir::Set;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The last definition in that block.
    Block(BlockId),
    /// Several definitions, which meet at the start of that block.
    Meeting(BlockId),
    None,
}

pub struct Reaching<'a> {
    cfg: &'a Cfg,
    defining: Set<BlockId>,
    meetings: Set<BlockId>,
    /// Both kinds of block in dominator preorder, each with the nearest one that dominates it.
    marked: Vec<(BlockId, Option<usize>)>,
}

impl<'a> Reaching<'a> {
    pub fn new(cfg: &'a Cfg, defining: impl Iterator<Item = BlockId>) -> Self {
        let dominators = cfg.dominators();
        let defining: Set<BlockId> = defining
            .filter(|&block| dominators.is_reachable(block))
            .collect();
        let (mut meetings, mut stack) = (Set::default(), Vec::from_iter(defining.iter().copied()));
        while let Some(block) = stack.pop() {
            for &meeting in cfg.frontier(block) {
                if meetings.insert(meeting) {
                    stack.push(meeting);
                }
            }
        }
        let mut blocks: Vec<BlockId> = defining.union(&meetings).copied().collect();
        blocks.sort_unstable_by_key(|&block| dominators.rank(block));
        let mut reaching = Self {
            cfg,
            defining,
            meetings,
            marked: Vec::new(),
        };
        for block in blocks {
            reaching.marked.push((block, reaching.nearest(block)));
        }
        reaching
    }

    pub fn at_start(&self, block: BlockId) -> Source {
        match self.cfg.dominators().parent(block) {
            _ if self.meetings.contains(&block) => Source::Meeting(block),
            Some(parent) => self.at_end(parent),
            None => Source::None,
        }
    }

    pub fn at_end(&self, block: BlockId) -> Source {
        match self.nearest(block).map(|index| self.marked[index].0) {
            Some(block) if self.defining.contains(&block) => Source::Block(block),
            Some(block) => Source::Meeting(block),
            None => Source::None,
        }
    }

    /// The innermost marked block that dominates `block`.
    fn nearest(&self, block: BlockId) -> Option<usize> {
        let dominators = self.cfg.dominators();
        let last = self
            .marked
            .partition_point(|&(other, _)| dominators.rank(other) <= dominators.rank(block))
            .checked_sub(1);
        std::iter::successors(last, |&index| self.marked[index].1)
            .find(|&index| dominators.dominates(self.marked[index].0, block))
    }
}
