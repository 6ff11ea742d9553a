//! Mends the references to ids that are gone: by their substitutes, by undefs, or by deleting
//! the instruction that holds them.

use spirv::{Capability, Op};

use super::Editor;
use crate::analysis::Facts;
use crate::ir::{Id, Inst, Map, Set, Word};

/// A set of ids. It may hold most of the snapshot's, so those have a flag each.
struct Ids<'a> {
    facts: &'a Facts,
    /// By the position of the id's definition.
    old: Vec<bool>,
    new: Set<Id>,
    /// How many insertions there have been.
    count: usize,
}

impl Ids<'_> {
    fn contains(&self, id: Id) -> bool {
        match self.facts.def_position(id) {
            Some(position) => self.old[position],
            None => self.new.contains(&id),
        }
    }

    fn insert(&mut self, id: Id) {
        self.count += 1;
        match self.facts.def_position(id) {
            Some(position) => self.old[position] = true,
            None => {
                self.new.insert(id);
            }
        }
    }

    fn remove(&mut self, id: Id) {
        match self.facts.def_position(id) {
            Some(position) => self.old[position] = false,
            None => {
                self.new.remove(&id);
            }
        }
    }
}

impl<'a> Editor<'a> {
    pub(super) fn mend_dangling(&mut self, mut insts: Vec<Inst>) -> Vec<Inst> {
        let substitutes = resolve(std::mem::take(&mut self.substitutes));
        if !substitutes.is_empty() {
            let negative = self.negative_constants();
            for inst in &mut insts {
                // A name or decoration goes with the value that it described, and its parameters follow theirs.
                if inst.is_preamble() {
                    if inst.needs().any(|id| substitutes.contains_key(&id)) {
                        *inst = inst.map_needs(|id| substitutes.get(&id).copied().unwrap_or(id));
                    }
                    continue;
                }
                // A composite constant may hold an undef, but a variable may not start as one.
                let start = inst.initializer().and_then(|id| substitutes.get(&id));
                if start.is_some_and(|&id| self.facts.is_a(id, Op::Undef)) {
                    *inst = inst.without_initializer();
                }
                // In a shader a negative index is undefined, and as a constant it is invalid too.
                if inst.chain_base().is_some() {
                    for (place, index) in inst.clone().placed_indices() {
                        let ty = index
                            .id()
                            .and_then(|id| negative.get(substitutes.get(&id)?));
                        if let Some(zero) = ty.and_then(|&ty| self.globals.zero(ty)) {
                            *inst = inst.with_arg(place, Word::Id(zero));
                        }
                    }
                }
                inst.map_uses(|id| substitutes.get(&id).copied().unwrap_or(id));
            }
        }

        self.drop_entry_descriptions(&mut insts);
        let mut gone = self.lost_ids(&insts);

        // Most uses follow their definitions, so this seldom takes more than two rounds.
        let mut settled = None;
        while settled != Some(gone.count) {
            settled = Some(gone.count);
            insts.retain_mut(|inst| {
                if !inst.references().any(|id| gone.contains(id)) {
                    return true;
                }
                let mended = prune_list(inst, |id| !gone.contains(id))
                    .filter(|inst| inst.subject().is_none_or(|id| !gone.contains(id)))
                    .and_then(|inst| self.mend_uses(&inst, |id| gone.contains(id)));
                let Some(mended) = mended else {
                    self.defined_by(inst).for_each(|id| gone.insert(id));
                    return false;
                };
                *inst = mended;
                true
            });
        }
        insts
    }

    /// The ids that the snapshot defined, or that a new declaration describes, and `insts` lack.
    fn lost_ids(&self, insts: &[Inst]) -> Ids<'a> {
        let facts = self.facts;
        let mut lost = Ids {
            facts,
            old: vec![true; facts.insts().len()],
            new: Set::default(),
            count: 0,
        };
        let subjects = self.declared.iter().filter_map(Inst::subject);
        lost.new
            .extend(subjects.filter(|&id| facts.def_position(id).is_none()));
        for inst in insts.iter().chain(self.globals.made()) {
            if inst.is_undecoded() {
                self.defined_by(inst).for_each(|id| lost.remove(id));
            } else if let Some(id) = inst.result() {
                lost.remove(id);
            }
        }
        lost
    }

    /// Each with its type, in a shader.
    fn negative_constants(&self) -> Map<Id, Id> {
        let (facts, is_shader) = (self.facts, self.facts.has_capability(Capability::Shader));
        let typed = |constant: &Inst| {
            let width = facts
                .def(constant.ty()?)
                .filter(|ty| is_shader && ty.is_signed())?
                .width()?;
            let sign = constant
                .constant_bits()?
                .checked_shr(width.checked_sub(1)?)?;
            if sign == 0 {
                return None;
            }
            constant.result().zip(constant.ty())
        };
        facts
            .globals_of(Op::Constant)
            .chain(self.globals.made())
            .filter_map(typed)
            .collect()
    }

    /// The instruction with an undef for each lost value, or `None` if it cannot do without one.
    pub(super) fn mend_uses(&mut self, inst: &Inst, is_lost: impl Fn(Id) -> bool) -> Option<Inst> {
        let facts = self.facts;
        let mut mended = inst.clone();
        if !inst.references().any(&is_lost) {
            return Some(mended);
        }
        mended.map_uses(|id| {
            // Only code has a stand-in: where a constant is used, a constant may be required.
            let code = facts.def(id).filter(|_| is_lost(id) && facts.is_code(id));
            let value = code.filter(|def| def.op() != Op::Function && !inst.is_preamble());
            value
                .and_then(|def| self.globals.stand_in(def.ty()?))
                .unwrap_or(id)
        });
        if !mended.needs().any(is_lost) {
            return Some(mended);
        }
        if inst.is_terminator() && inst.targets().next().is_none() {
            return Some(Inst::statement(Op::Unreachable, []).named(inst.name()));
        }
        inst.is_frame().then_some(mended)
    }

    /// A function that is no entry point any more has no execution modes and no kernel reflection.
    fn drop_entry_descriptions(&self, insts: &mut Vec<Inst>) {
        let mut lost = Set::from_iter(self.facts.globals().filter_map(Inst::entry_function));
        let globals = insts.iter().take_while(|inst| inst.op() != Op::Function);
        for function in globals.filter_map(Inst::entry_function) {
            lost.remove(&function);
        }
        if !lost.is_empty() {
            let is_reflection = |inst: &Inst| {
                self.facts
                    .set_name(inst)
                    .is_some_and(|set| set.contains("Reflection"))
            };
            let names_lost = |inst: &Inst| inst.arg_ids().any(|id| lost.contains(&id));
            insts.retain(|inst| {
                !(names_lost(inst) && (inst.is_execution_mode() || is_reflection(inst)))
            });
        }
    }

    fn defined_by(&self, inst: &Inst) -> impl Iterator<Item = Id> {
        let defines = |id: &Id| {
            self.facts
                .def(*id)
                .is_some_and(|def| def.name() == inst.name())
        };
        inst.references()
            .take(if inst.is_unknown() { 2 } else { 0 })
            .filter(defines)
            .chain(inst.result())
    }
}

/// Drops the dead entries of an instruction's list, and a group's decoration once it has no target.
pub(super) fn prune_list(inst: &Inst, is_live: impl Fn(Id) -> bool) -> Option<Inst> {
    if inst.listed().all(&is_live) {
        return Some(inst.clone());
    }
    Some(inst.retain_listed(is_live))
        .filter(|pruned| pruned.decoration_group().is_none() || pruned.listed().next().is_some())
}

/// Follows chains of substitutes to their ends. One that comes back to itself ends in an id that
/// is gone, and so in an undef.
pub(super) fn resolve(mut pending: Map<Id, Id>) -> Map<Id, Id> {
    let mut resolved = Map::default();
    let mut starts: Vec<Id> = pending.keys().copied().collect();
    starts.sort_unstable();
    let mut chain = Vec::new();
    for mut id in starts {
        while let Some(next) = pending.remove(&id) {
            chain.push(id);
            id = next;
        }
        let end = resolved.get(&id).copied().unwrap_or(id);
        resolved.extend(chain.drain(..).map(|link| (link, end)));
    }
    resolved
}
