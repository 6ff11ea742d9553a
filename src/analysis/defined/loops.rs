//! Loops that end because they count.

use spirv::Op;

use super::memory::Index;
use crate::analysis::{BlockId, Cfg, Facts};
use crate::ir::{Id, Inst};

pub(super) struct Count {
    /// The block that tests the counter.
    pub exit: BlockId,
    counter: Id,
    /// Where a counter that rises to a constant ends, at most.
    most: Option<u64>,
}

impl Facts {
    /// The addition that takes a loop header's phi a constant step further in each iteration.
    pub(super) fn counter_step(&self, phi: &Inst) -> Option<&Inst> {
        let (cfg, header) = self.block_of(phi).filter(|_| phi.incoming().count() == 2)?;
        let is_latch = |label| {
            cfg.by_label(label)
                .is_some_and(|from| cfg.dominators().dominates(header, from))
        };
        let step = self.def(phi.incoming().find(|&(_, from)| is_latch(from))?.0)?;
        let mut operands = step.arg_ids();
        let is_step = matches!(step.op(), Op::IAdd | Op::ISub) && operands.next() == phi.result();
        (is_step && self.integer(operands.next()?)? != 0).then_some(step)
    }

    /// Whether this is a counter that nothing after its loop sees, so that the number of iterations
    /// makes no difference to the values that it has.
    pub(super) fn is_inner_counter(&self, phi: &Inst) -> bool {
        let Some((step, (cfg, header))) = self.counter_step(phi).zip(self.block_of(phi)) else {
            return false;
        };
        let is_inside = |user: &Inst| {
            let blocks = cfg[header].merge.zip(self.block_of(user));
            blocks.is_some_and(|(merge, (_, block))| !cfg.dominators().dominates(merge, block))
        };
        self.users_of(phi).chain(self.users_of(step)).all(is_inside)
    }

    /// The test by which a loop is sure to end: in every iteration a counter steps towards a fixed bound.
    pub(super) fn count(&self, cfg: &Cfg, header: BlockId, latch: BlockId) -> Option<Count> {
        let merge = cfg[header].merge?;
        cfg.exits_of_every_iteration(header, latch)
            .find_map(|exit| {
                let inward = cfg[exit].successors.iter().find(|&&to| to != merge)?;
                let order = self.order_on(cfg, exit, *inward)?;
                let counts = |(value, bound, direction): (Id, Id, i128)| {
                    let (counter, step) = self
                        .counter(value, cfg, header)
                        .filter(|(_, step)| step.signum() == direction)?;
                    let values = 1i128 << self.scalar_width(value);
                    let end = if order.is_signed { values / 2 } else { values };
                    // A longer step, or `<=`, can pass the bound by wrapping round.
                    let last = self
                        .integer(bound)
                        .map(i128::from)
                        .filter(|&bound| bound < end)
                        .map(|bound| bound + step);
                    let arrives = (order.is_strict && step.abs() == 1)
                        || last.is_some_and(|last| (end - values..end).contains(&last));
                    let most = last
                        .filter(|_| step > 0)
                        .and_then(|last| last.try_into().ok());
                    (arrives && self.is_invariant(bound, cfg, header)).then_some(Count {
                        exit,
                        counter,
                        most,
                    })
                };
                [(order.low, order.high, 1), (order.high, order.low, -1)]
                    .into_iter()
                    .find_map(counts)
            })
    }

    /// Whether a loop ends after few iterations, whatever else the module does.
    pub fn ends_soon(&self, cfg: &Cfg, header: BlockId, latch: BlockId) -> bool {
        self.count(cfg, header, latch)
            .is_some_and(|count| self.range(count.counter).most <= u16::MAX.into())
    }

    /// The value with which a rising counter starts, and the most that it can rise to.
    pub(super) fn counter_limits(&self, phi: &Inst) -> Option<(Id, u64)> {
        let (step, (cfg, header)) = self.counter_step(phi).zip(self.block_of(phi))?;
        let incoming = |is_step| {
            phi.incoming()
                .find(|&(id, _)| (Some(id) == step.result()) == is_step)
        };
        let count = self.count(cfg, header, cfg.by_label(incoming(true)?.1)?)?;
        Some(incoming(false)?.0)
            .zip(count.most)
            .filter(|_| phi.result() == Some(count.counter))
    }

    /// The header's phi that `value` is, or is one step ahead of, and that step.
    fn counter(&self, value: Id, cfg: &Cfg, header: BlockId) -> Option<(Id, i128)> {
        let def = self.def(value)?;
        let phi = if def.op() == Op::Phi {
            def
        } else {
            self.def(def.arg_ids().next()?)?
        };
        let step = self
            .counter_step(phi)
            .filter(|step| def.op() == Op::Phi || step.result() == Some(value))?;
        self.block_of(phi)
            .filter(|&(home, block)| std::ptr::eq(home, cfg) && block == header)?;
        let unused = 128 - self.scalar_width(value);
        let size = i128::from(self.integer(step.arg_ids().nth(1)?)?) << unused >> unused;
        Some((
            phi.result()?,
            if step.op() == Op::ISub { -size } else { size },
        ))
    }

    /// Whether a value is made before the loop, or is read from one place that nothing writes.
    fn is_invariant(&self, value: Id, cfg: &Cfg, header: BlockId) -> bool {
        let Some(def) = self.def(value) else {
            return false;
        };
        let is_fixed = |pointer: Id| {
            let (root, path) = self.place(pointer);
            self.def(root).is_some_and(Inst::is_variable)
                && self.memory().region(root).writers.is_empty()
                && path.iter().all(|index| matches!(index, Index::Constant(_)))
        };
        self.block_of(def)
            .is_none_or(|(_, block)| !cfg.dominators().dominates(header, block))
            || (def.op() == Op::Load && def.pointer().is_some_and(is_fixed))
    }
}
