//! A function taken apart into blocks, while its control flow is being mended.

use spirv::Op;

use crate::ir::{Id, Inst, Map};

pub(super) struct Body {
    head: Vec<Inst>,
    pub blocks: Vec<Block>,
    end: Inst,
}

pub(super) struct Block {
    pub id: Id,
    label: Inst,
    pub code: Vec<Inst>,
    pub merge: Option<Inst>,
    pub terminator: Inst,
}

impl Block {
    /// Empties the block.
    pub fn reset(&mut self, terminator: Inst) {
        self.code.clear();
        self.merge = None;
        self.terminator = terminator;
    }

    pub fn merge_block(&self) -> Option<Id> {
        self.merge.as_ref()?.merge_block()
    }

    pub fn continue_target(&self) -> Option<Id> {
        self.merge.as_ref()?.continue_target()
    }
}

impl Body {
    /// A block ends at its first terminator; what follows, up to the next label, is dropped.
    pub fn parse(function: &[Inst]) -> Option<Self> {
        let (end, rest) = function.split_last()?;
        let (head, rest) = rest.split_at(rest.iter().position(|inst| inst.op() == Op::Label)?);
        let blocks = rest
            .chunk_by(|_, next| next.op() != Op::Label)
            .map(|insts| {
                let (label, rest) = insts.split_first()?;
                let length = rest.iter().position(Inst::is_terminator)?;
                let (merges, code): (Vec<_>, _) =
                    rest[..length].iter().cloned().partition(Inst::is_merge);
                let (merge, terminator) = (merges.into_iter().next(), rest[length].clone());
                Some(Block {
                    id: label.result()?,
                    label: label.clone(),
                    code,
                    merge,
                    terminator,
                })
            });
        Some(Self {
            head: head.to_vec(),
            blocks: blocks.collect::<Option<_>>()?,
            end: end.clone(),
        })
    }

    pub fn flatten(&self) -> Vec<Inst> {
        let mut insts = self.head.clone();
        for block in &self.blocks {
            insts.push(block.label.clone());
            insts.extend_from_slice(&block.code);
            insts.extend(block.merge.clone());
            insts.push(block.terminator.clone());
        }
        insts.push(self.end.clone());
        insts
    }

    pub fn indices(&self) -> Map<Id, usize> {
        self.blocks.iter().map(|block| block.id).zip(0..).collect()
    }

    /// Keeps the blocks whose flag is set.
    pub fn retain(&mut self, flags: &[bool]) {
        let mut flags = flags.iter();
        self.blocks.retain(|_| flags.next() == Some(&true));
    }
}
