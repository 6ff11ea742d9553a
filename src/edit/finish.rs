//! From recorded changes to a module: the repairs, in order, and then the orphans.

use super::Editor;
use super::body::Body;
use crate::analysis::{Cfg, Facts, Function, live_instructions};
use crate::ir::{Inst, Module};

/// Which orphans an edit takes with it. Code that was dead before the edit is never one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cascade {
    All,
    /// Code and functions, but no type, constant or global variable.
    Code,
    Nothing,
}

impl Editor<'_> {
    /// The edited module. Given `only_in`, no orphan outside that function is collected.
    pub fn finish(mut self, cascade: Cascade, only_in: Option<&Function>) -> Module {
        let facts = self.facts;
        self.rewrite_members();
        let mut insts = Vec::with_capacity(self.slots.len());
        let mut done = 0;
        for function in facts.functions() {
            if let Some(cfg) = self.reshaped.contains(&function.id).then(|| facts.cfg(function)).flatten() {
                insts.extend(self.take(done..function.range.start));
                let edited: Vec<Inst> = self.take(function.range.clone()).collect();
                insts.extend(match Body::parse(&edited) {
                    Some(body) => self.reshape(body, cfg),
                    None => edited,
                });
                done = function.range.end;
            }
        }
        insts.extend(self.take(done..facts.insts().len()));
        let insts = self.mend_dangling(insts);
        let edited = Facts::new(facts.module().with_insts(self.globals.place(insts)), facts.rules);

        let stays = |inst: &Inst| {
            let Some(position) = facts.position(inst.name()) else { return false };
            only_in.is_some_and(|function| !function.range.contains(&position))
                || match cascade {
                    Cascade::Nothing => true,
                    Cascade::Code if facts.function_at(position).is_none() => true,
                    _ => facts.dead_tops().contains(&inst.name()),
                }
        };
        let module = edited.module().with_insts(collect_orphans(&edited, stays));
        self.renumber.then(|| module.renumbered()).flatten().unwrap_or(module)
    }

    fn take(&mut self, positions: std::ops::Range<usize>) -> impl Iterator<Item = Inst> {
        positions.flat_map(|position| {
            self.inserted.remove(&position).into_iter().flatten().chain(self.slots[position].take())
        })
    }

    fn reshape(&mut self, mut body: Body, before: &Cfg) -> Vec<Inst> {
        body.prune(before, &self.deleted_blocks);
        body.join(&self.joined_blocks, &mut self.substitutes);
        self.mend_ssa(body)
    }
}

fn collect_orphans(facts: &Facts, stays: impl Fn(&Inst) -> bool) -> Vec<Inst> {
    let live = live_instructions(facts, stays);
    let is_live = |id| facts.def_position(id).is_none_or(|position| live[position]);
    let kept = facts.insts().iter().zip(&live).filter(|(_, live)| **live);
    kept.filter_map(|(inst, _)| super::dangling::prune_list(inst, is_live)).collect()
}
