//! The blocks of one function and the edges between them.

use std::ops::Index;
use std::sync::OnceLock;

use spirv::Op;

use super::constructs::Constructs;
use super::control::Control;
use super::dominators::Dominators;
use super::{Block, BlockId};
use crate::ir::{Id, Inst, Map};

pub struct Cfg {
    blocks: Vec<Block>,
    by_label: Map<Id, BlockId>,
    // Boxed, since most functions of a large module are never asked for these.
    dominators: OnceLock<Box<Dominators>>,
    constructs: OnceLock<Box<Constructs>>,
    control: OnceLock<Box<Control>>,
    frontiers: OnceLock<Vec<Vec<BlockId>>>,
}

impl Cfg {
    /// Gives `None` for a declaration, and for a function whose blocks are malformed.
    pub fn new(function: &[Inst]) -> Option<Self> {
        let mut blocks = split(function)?;
        let by_label: Map<Id, BlockId> = blocks
            .iter()
            .zip(0..)
            .map(|(block, index)| (block.label, BlockId(index)))
            .collect();
        if blocks.is_empty() || by_label.len() != blocks.len() {
            return None;
        }
        for index in 0..blocks.len() {
            let (this, terminator) = (BlockId(index), blocks[index].terminator.clone());
            for target in terminator.targets() {
                let target = *by_label.get(&target)?;
                if blocks[target.0].predecessors.last() != Some(&this) {
                    blocks[target.0].predecessors.push(this);
                    blocks[index].successors.push(target);
                }
            }
            if let Some(merge) = blocks[index].merge_inst.clone() {
                blocks[index].merge = Some(*by_label.get(&merge.merge_block()?)?);
                if let Some(target) = merge.continue_target() {
                    blocks[index].continue_target = Some(*by_label.get(&target)?);
                }
            }
        }
        let well_formed = blocks[0].predecessors.is_empty();
        well_formed.then(|| Self {
            blocks,
            by_label,
            dominators: OnceLock::new(),
            constructs: OnceLock::new(),
            control: OnceLock::new(),
            frontiers: OnceLock::new(),
        })
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        BlockId::all(&self.blocks)
    }

    pub fn by_label(&self, label: Id) -> Option<BlockId> {
        self.by_label.get(&label).copied()
    }

    /// The block that holds the instruction at `offset` in the function.
    pub fn block_at(&self, offset: usize) -> Option<BlockId> {
        let index = self
            .blocks
            .partition_point(|block| block.range.end <= offset);
        self.blocks
            .get(index)
            .filter(|block| block.range.contains(&offset))
            .map(|_| BlockId(index))
    }

    /// Dominance along branches.
    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| {
            Box::new(Dominators::new(self.blocks.len(), |block| {
                self[block].successors.clone()
            }))
        })
    }

    /// The blocks at which `block`'s dominance ends.
    pub(super) fn frontier(&self, block: BlockId) -> &[BlockId] {
        &self
            .frontiers
            .get_or_init(|| self.dominators().frontiers(&self.blocks))[block.0]
    }

    pub fn control(&self) -> &Control {
        self.control
            .get_or_init(|| Box::new(Control::new(&self.blocks, self.dominators())))
    }

    /// The blocks that can leave a loop, of those that run in each of its iterations.
    pub fn exits_of_every_iteration(
        &self,
        header: BlockId,
        latch: BlockId,
    ) -> impl Iterator<Item = BlockId> {
        let above = std::iter::successors(Some(latch), move |&block| {
            if block == header {
                None
            } else {
                self.dominators().parent(block)
            }
        });
        above.filter(move |&block| {
            self[header]
                .merge
                .is_some_and(|merge| self[block].successors.contains(&merge))
        })
    }

    pub fn constructs(&self) -> &Constructs {
        self.constructs
            .get_or_init(|| Box::new(Constructs::new(&self.blocks)))
    }
}

impl Index<BlockId> for Cfg {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.0]
    }
}

/// The blocks, without their edges.
fn split(function: &[Inst]) -> Option<Vec<Block>> {
    let [_, inner @ .., end] = function else {
        return None;
    };
    let labels = inner.iter().filter(|inst| inst.op() == Op::Label);
    let mut blocks = Vec::with_capacity(labels.count());
    let (mut open, mut merge_inst) = (None, None);
    for (inst, offset) in inner.iter().zip(1..) {
        match (inst.op(), open) {
            (Op::Label, None) => open = Some((inst.result()?, offset)),
            (Op::FunctionParameter, None) if blocks.is_empty() => {}
            (Op::Line | Op::NoLine, _) => {}
            (Op::Label | Op::FunctionParameter, _) | (_, None) => return None,
            (_, Some((label, start))) if inst.is_terminator() => {
                blocks.push(Block {
                    label,
                    range: start..offset + 1,
                    merge_inst: merge_inst.take(),
                    terminator: inst.clone(),
                    successors: Vec::new(),
                    predecessors: Vec::new(),
                    merge: None,
                    continue_target: None,
                });
                open = None;
            }
            _ if inst.is_merge() => merge_inst = Some(inst.clone()),
            _ => {}
        }
    }
    (open.is_none() && end.op() == Op::FunctionEnd).then_some(blocks)
}
