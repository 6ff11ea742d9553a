//! A function cut at its labels, which can be done however malformed its blocks are.

use spirv::Op;

use crate::ir::{Id, Inst};

/// The instructions from one label up to the next. The first stretch has no label.
pub struct Stretch<'a> {
    /// From the label through the first terminator, or to the end if there is none.
    pub block: &'a [Inst],
    /// What follows, and so is in no block. The function's own start and end are among these.
    pub outside: &'a [Inst],
}

impl<'a> Stretch<'a> {
    pub fn label(&self) -> Option<Id> {
        self.block.first()?.result()
    }

    pub fn terminator(&self) -> Option<&'a Inst> {
        self.block.last().filter(|last| last.is_terminator())
    }

    pub fn merge_inst(&self) -> Option<&'a Inst> {
        self.block.iter().find(|inst| inst.is_merge())
    }
}

pub fn stretches(function: &[Inst]) -> Vec<Stretch<'_>> {
    let mut stretches = Vec::new();
    for insts in function.chunk_by(|_, next| next.op() != Op::Label) {
        let length = if insts[0].op() != Op::Label {
            0
        } else if let Some(terminator) = insts.iter().position(Inst::is_terminator) {
            terminator + 1
        } else {
            insts
                .iter()
                .take_while(|inst| inst.op() != Op::FunctionEnd)
                .count()
        };
        let (block, outside) = insts.split_at(length);
        stretches.push(Stretch { block, outside });
    }
    stretches
}
