//! Builds the phis that carry a variable's value to where it is read.

use super::globals::Globals;
use crate::analysis::{BlockId, Cfg, Reaching, Source};
use crate::ir::{Id, Inst, Map};

/// The values of one variable across a function. A phi is made only where a read needs it.
pub struct PhiBuilder<'a> {
    cfg: &'a Cfg,
    ty: Id,
    reaching: Reaching<'a>,
    at_end: Map<BlockId, Id>,
    ids: Map<BlockId, Id>,
    unfinished: Vec<BlockId>,
}

impl<'a> PhiBuilder<'a> {
    /// `at_end` has the last value that each block gives the variable. The type must allow undefs.
    pub fn new(cfg: &'a Cfg, ty: Id, at_end: Map<BlockId, Id>) -> Self {
        Self {
            cfg,
            ty,
            reaching: Reaching::new(cfg, at_end.keys().copied()),
            at_end,
            ids: Map::default(),
            unfinished: Vec::new(),
        }
    }

    pub fn at_start(&mut self, globals: &mut Globals, block: BlockId) -> Option<Id> {
        self.value(globals, self.reaching.at_start(block))
    }

    pub fn at_end(&mut self, globals: &mut Globals, block: BlockId) -> Option<Id> {
        self.value(globals, self.reaching.at_end(block))
    }

    /// The phis, each with the block that it belongs at the start of.
    pub fn finish(mut self, globals: &mut Globals) -> Vec<(BlockId, Inst)> {
        let (cfg, mut phis) = (self.cfg, Vec::new());
        while let Some(block) = self.unfinished.pop() {
            let incoming = cfg[block]
                .predecessors
                .iter()
                .filter_map(|&from| Some((self.at_end(globals, from)?, cfg[from].label)));
            let incoming: Vec<_> = incoming.collect();
            phis.push((block, Inst::phi(self.ty, self.ids[&block], incoming)));
        }
        phis
    }

    fn value(&mut self, globals: &mut Globals, source: Source) -> Option<Id> {
        match source {
            Source::Block(block) => Some(self.at_end[&block]),
            Source::Meeting(block) => Some(*self.ids.entry(block).or_insert_with(|| {
                self.unfinished.push(block);
                globals.fresh_id()
            })),
            Source::None => globals.stand_in(self.ty),
        }
    }
}
