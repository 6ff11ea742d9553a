//! Loops that end because they count.

use spirv::Op;

use crate::analysis::{BlockId, Cfg, Facts};
use crate::ir::{Id, Inst};

impl Facts {
    /// The addition that takes a loop header's phi a constant step further in each iteration.
    pub(super) fn counter_step(&self, phi: &Inst) -> Option<&Inst> {
        let (cfg, header) = self.block_of(phi).filter(|_| phi.incoming().count() == 2)?;
        let is_latch = |label| cfg.by_label(label).is_some_and(|from| cfg.dominators().dominates(header, from));
        let step = self.def(phi.incoming().find(|&(_, from)| is_latch(from))?.0)?;
        let mut operands = step.arg_ids();
        let is_step = matches!(step.op(), Op::IAdd | Op::ISub) && operands.next() == phi.result();
        (is_step && self.integer(operands.next()?)? != 0).then_some(step)
    }

    /// Whether this is a counter that nothing after its loop sees, so that the number of iterations
    /// makes no difference to the values that it has.
    pub(super) fn is_inner_counter(&self, phi: &Inst) -> bool {
        let Some((step, (cfg, header))) = self.counter_step(phi).zip(self.block_of(phi)) else { return false };
        let is_inside = |user: &Inst| {
            let blocks = cfg[header].merge.zip(self.block_of(user));
            blocks.is_some_and(|(merge, (_, block))| !cfg.dominators().dominates(merge, block))
        };
        [phi, step].into_iter().filter_map(Inst::result).flat_map(|id| self.users(id)).all(is_inside)
    }

    /// The block that compares a counter with a bound in every iteration, and leaves the loop on that.
    pub(super) fn counted_exit(&self, cfg: &Cfg, header: BlockId, latch: BlockId) -> Option<BlockId> {
        use Op::*;
        let merge = cfg[header].merge?;
        let is_own_phi = |def: &Inst| {
            self.counter_step(def).is_some() && self.block_of(def).is_some_and(|(_, block)| block == header)
        };
        let is_counter = |id: Id| {
            let stepped = |def: &Inst| {
                def.arg_ids()
                    .next()
                    .and_then(|id| self.def(id))
                    .filter(|phi| self.counter_step(phi).and_then(Inst::result) == Some(id))
            };
            self.def(id).is_some_and(|def| is_own_phi(def) || stepped(def).is_some_and(is_own_phi))
        };
        let counts = |test: &Inst| {
            // `i >= 0` never fails for an unsigned counter, and a counter can step over a bound that it must equal.
            let orders = matches!(
                test.op(),
                ULessThan | UGreaterThan | SLessThan | SGreaterThan | SLessThanEqual | SGreaterThanEqual
            );
            orders && test.arg_ids().any(is_counter)
        };
        let above =
            std::iter::successors(Some(latch), |&block| cfg.dominators().parent(block).filter(|_| block != header));
        above
            .filter(|&block| cfg[block].successors.contains(&merge))
            .find(|&block| cfg[block].terminator.condition().and_then(|id| self.def(id)).is_some_and(counts))
    }
}
