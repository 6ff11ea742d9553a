//! Where blocks were split or edges added with the meaning kept, a value that no longer dominates
//! its use must still get there: through phis, and not as an undef.

use std::collections::BTreeMap;

use spirv::Op;

use super::body::Body;
use super::{Editor, PhiBuilder};
use crate::analysis::{BlockId, Cfg};
use crate::ir::{Id, Inst, Map};

impl Body {
    /// A block that was split is left by its last part, which its successors' phis must name.
    pub fn follow_splits(&mut self, before: &Cfg) {
        let old_labels: Map<_, Id> = before
            .ids()
            .map(|id| (before[id].terminator.name(), before[id].label))
            .collect();
        let moved = self
            .blocks
            .iter()
            .filter_map(|block| Some((*old_labels.get(&block.terminator.name())?, block.id)));
        let moved: Map<Id, Id> = moved.filter(|(old, new)| old != new).collect();
        if !moved.is_empty() {
            let phis = self
                .blocks
                .iter_mut()
                .flat_map(|block| &mut block.code)
                .filter(|inst| inst.op() == Op::Phi);
            phis.for_each(|phi| phi.map_uses(|id| moved.get(&id).copied().unwrap_or(id)));
        }
    }
}

impl Editor<'_> {
    pub(super) fn carry_values(&mut self, body: &mut Body) {
        let Some(cfg) = Cfg::new(&body.flatten()) else {
            return;
        };
        let mut homes: Map<Id, (BlockId, Inst)> = Map::default();
        for id in cfg.ids() {
            for inst in &body.blocks[id.index()].code {
                homes.extend(inst.result().map(|value| (value, (id, inst.clone()))));
            }
        }
        let mut builders = BTreeMap::new();
        for id in cfg.ids() {
            let mut carried = |editor: &mut Self, value: Id, at: BlockId| {
                let (home, def) = homes.get(&value)?;
                if !cfg.dominators().is_reachable(at) || cfg.dominators().dominates(*home, at) {
                    return None;
                }
                let ty = def.ty()?;
                let new = || PhiBuilder::new(&cfg, ty, Map::from_iter([(*home, value)]));
                builders
                    .entry(value)
                    .or_insert_with(new)
                    .at_end(&mut editor.globals, at)
            };
            let block = &mut body.blocks[id.index()];
            let mut code = Vec::with_capacity(block.code.len());
            for mut inst in block.code.drain(..).chain([block.terminator.clone()]) {
                if inst.op() == Op::Phi {
                    let incoming = inst.incoming().map(|(value, parent)| {
                        let new = cfg.by_label(parent).and_then(|at| carried(self, value, at));
                        (new.unwrap_or(value), parent)
                    });
                    inst = inst.with_incoming(incoming.collect::<Vec<_>>());
                } else {
                    inst.map_uses(|value| match homes.get(&value) {
                        // A sampled image must be made in the block that uses it.
                        Some((home, def)) if def.op() == Op::SampledImage && *home != id => {
                            let copy = self.globals.fresh_id();
                            self.copy_decorations(value, copy);
                            code.push(def.duplicate().with_result(copy));
                            copy
                        }
                        _ => carried(self, value, id).unwrap_or(value),
                    });
                }
                code.push(inst);
            }
            block.terminator = code.pop().expect("the terminator came last");
            block.code = code;
        }
        for builder in builders.into_values() {
            for (block, phi) in builder.finish(&mut self.globals) {
                body.blocks[block.index()].code.insert(0, phi);
            }
        }
    }
}
