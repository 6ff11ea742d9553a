//! Lists the edits of the original, each with how near it is to the failure.
//!
//! An instruction keeps its name through a reduction, so the reduced module says which of the
//! original's matter. But a reduction keeps one place where the bug strikes, and the original may
//! have many. So the instructions that are like those count too.

use spirv::Op;

use super::table::{Edit, KINDS};
use crate::analysis::Facts;
use crate::ir::{Inst, InstId, Map, Module, Set};

/// A part of the original. They are tried in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Region {
    /// The instruction at which a wrong result begins, and the loops and branches around it.
    Culprit,
    /// Also all others of the same operation.
    LikeCulprit,
    /// What the reduced module still has, and the loops and branches around that.
    Left,
    LikeLeft,
    Everywhere,
}

pub(super) const REGIONS: [Region; 5] = [
    Region::Culprit,
    Region::LikeCulprit,
    Region::Left,
    Region::LikeLeft,
    Region::Everywhere,
];

/// All edits of a case.
#[derive(Default)]
pub struct Menu {
    /// Each with whether it is in each of the [`REGIONS`].
    edits: Vec<(Edit, [bool; 5])>,
}

impl Menu {
    /// Adds those of one module. `reduced` must have been made of it by edits. `culprit` is a
    /// position in the original.
    pub fn add(
        &mut self,
        module: usize,
        original: &Facts,
        reduced: Option<&Module>,
        culprit: Option<usize>,
    ) {
        let culprit = Vec::from_iter(culprit.and_then(|position| original.insts().get(position)));
        let kept = reduced.into_iter().flat_map(Module::insts);
        let kept = Map::from_iter(kept.map(|inst| (inst.origin(), inst.op())));
        // An edit may have put another instruction in this one's place.
        let is_left = |inst: &&Inst| kept.get(&inst.name()) == Some(&inst.op());
        let mut left = Vec::from_iter(original.insts().iter().filter(is_left));
        left.extend(&culprit);

        let [culprit, left] = [culprit, left].map(|insts| Surroundings::of(original, &insts));
        for (kind, row) in KINDS.iter().enumerate() {
            for inst in row.sites(original) {
                let regions = REGIONS.map(|region| match region {
                    Region::Culprit => culprit.has(inst),
                    Region::LikeCulprit => culprit.has_like(inst),
                    Region::Left => left.has(inst),
                    Region::LikeLeft => left.has_like(inst),
                    Region::Everywhere => true,
                });
                let site = inst.name();
                self.edits.push((Edit { module, kind, site }, regions));
            }
        }
    }

    /// The edits in a region, the nearest and the easiest to repeat last.
    pub(super) fn within(&self, region: Region) -> Vec<Edit> {
        let mut edits = Vec::from_iter(self.edits.iter().filter(|it| it.1[region as usize]));
        edits.sort_by_key(|(edit, regions)| (std::cmp::Reverse(edit.kind().family), *regions));
        edits.into_iter().map(|&(edit, _)| edit).collect()
    }
}

/// Some instructions, with the merge instructions of the constructs that they are in or head.
struct Surroundings {
    names: Set<InstId>,
    operations: Set<Operation>,
}

/// An opcode, and the number of an extended instruction.
type Operation = (Op, Option<u32>);

fn operation(inst: &Inst) -> Operation {
    (inst.op(), inst.extended().map(|(_, number)| number))
}

impl Surroundings {
    fn of(facts: &Facts, insts: &[&Inst]) -> Self {
        let mut names = Set::from_iter(insts.iter().map(|inst| inst.name()));
        let mut seen_blocks = Set::default();
        for inst in insts {
            let Some((cfg, block)) = facts.block_of(inst) else {
                continue;
            };
            let mut next = Some(block);
            while let Some(block) = next.filter(|&block| seen_blocks.insert(cfg[block].label)) {
                names.extend(cfg[block].merge_inst.as_ref().map(Inst::name));
                next = cfg.constructs().place(block).header;
            }
        }
        let all = names.iter().filter_map(|&name| facts.inst(name));
        Self {
            operations: all.map(operation).collect(),
            names,
        }
    }

    fn has(&self, inst: &Inst) -> bool {
        self.names.contains(&inst.name())
    }

    fn has_like(&self, inst: &Inst) -> bool {
        self.operations.contains(&operation(inst))
    }
}
