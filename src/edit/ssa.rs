//! Restores SSA form after control flow has changed: block order, phis and dominance.

use spirv::Op;

use super::Editor;
use super::body::Body;
use crate::analysis::{BlockId, Cfg};
use crate::ir::{Id, Inst, Map, Set};

/// How many of a phi's lost values are considered for each new edge.
const SPARE_VALUES: usize = 8;

impl Editor<'_> {
    pub(super) fn mend_ssa(&mut self, mut body: Body) -> Vec<Inst> {
        let mut insts = body.flatten();
        let Some(mut cfg) = Cfg::new(&insts) else {
            return insts;
        };
        if let Some(order) = dominators_first(&cfg) {
            let mut blocks: Vec<_> = body.blocks.drain(..).map(Some).collect();
            body.blocks = order
                .iter()
                .filter_map(|block| blocks[block.index()].take())
                .collect();
            insts = body.flatten();
            cfg = Cfg::new(&insts).expect("the same blocks in another order");
        }
        let values = Values::new(&cfg, &insts);
        let mend = |(offset, inst): (usize, &Inst)| match cfg.block_at(offset) {
            Some(block) if inst.op() == Op::Phi => self.mend_phi(inst, block, &values),
            Some(block) => self.mend_uses(inst, |id| !values.is_available(id, block, offset)),
            None => Some(inst.clone()),
        };
        drop(body);
        insts.iter().enumerate().filter_map(mend).collect()
    }

    /// Gives a phi one value for each predecessor. A new edge takes a lost edge's value if it can.
    fn mend_phi(&mut self, phi: &Inst, block: BlockId, values: &Values) -> Option<Inst> {
        let cfg = values.cfg;
        let fits = |value, parent| {
            cfg.by_label(parent)
                .is_some_and(|from| values.is_available(value, from, usize::MAX))
        };
        let parents = cfg[block].predecessors.iter().map(|&from| cfg[from].label);
        let mut missing: Set<Id> = parents.clone().collect();
        let (mut incoming, lost): (Vec<_>, Vec<_>) = phi
            .incoming()
            .partition(|(_, parent)| missing.remove(parent));
        for parent in parents.filter(|parent| missing.contains(parent)) {
            let spare = lost
                .iter()
                .take(SPARE_VALUES)
                .map(|&(value, _)| value)
                .find(|&value| fits(value, parent));
            incoming.push((spare.or_else(|| self.globals.stand_in(phi.ty()?))?, parent));
        }
        for (value, parent) in &mut incoming {
            if !fits(*value, *parent) {
                *value = self.globals.stand_in(phi.ty()?)?;
            }
        }
        (!incoming.is_empty()).then(|| phi.with_incoming(incoming))
    }
}

/// Where each of a function's values is defined.
struct Values<'a> {
    cfg: &'a Cfg,
    homes: Map<Id, (BlockId, usize)>,
}

impl<'a> Values<'a> {
    fn new(cfg: &'a Cfg, insts: &[Inst]) -> Self {
        let mut homes = Map::default();
        for block in cfg.ids() {
            for offset in cfg[block].range.clone().skip(1) {
                homes.extend(insts[offset].result().map(|id| (id, (block, offset))));
            }
        }
        Self { cfg, homes }
    }

    /// Ids that no block defines count as available: they are global, or left to the next repair.
    fn is_available(&self, id: Id, block: BlockId, offset: usize) -> bool {
        let dominators = self.cfg.dominators();
        self.homes.get(&id).is_none_or(|&(home, defined_at)| {
            if home == block || !dominators.is_reachable(block) {
                defined_at < offset
            } else {
                dominators.dominates(home, block)
            }
        })
    }
}

/// The blocks with each moved after its dominator, or `None` if none has to move.
fn dominators_first(cfg: &Cfg) -> Option<Vec<BlockId>> {
    let dominators = cfg.dominators();
    cfg.ids()
        .find(|&block| dominators.parent(block) > Some(block))?;
    let mut order = Vec::with_capacity(cfg.block_count());
    let mut placed = vec![false; cfg.block_count()];
    let mut waiting = vec![Vec::new(); cfg.block_count()];
    for block in cfg.ids() {
        if let Some(parent) = dominators
            .parent(block)
            .filter(|parent| !placed[parent.index()])
        {
            waiting[parent.index()].push(block);
            continue;
        }
        let mut ready = vec![block];
        while let Some(block) = ready.pop() {
            order.push(block);
            placed[block.index()] = true;
            ready.extend(waiting[block.index()].drain(..).rev());
        }
    }
    Some(order)
}
