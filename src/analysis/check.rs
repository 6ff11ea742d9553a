//! The built-in structural check: the rules that editing can break, at a fraction of the
//! validator's cost.

use std::collections::BTreeMap;

use spirv::{Capability, Op};

use super::{BlockId, Cfg, Facts, Function};
use crate::ir::{Id, Inst, Set};

/// How often a module breaks each rule. An invalid input is held to its own count, so that it
/// can be reduced without getting worse.
#[derive(Debug, Default)]
pub struct Faults(BTreeMap<Fault, usize>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Fault {
    #[error("an id is used but not defined")]
    Undefined,
    #[error("an id is defined twice")]
    Redefined,
    #[error("an id is not below the header's bound")]
    PastBound,
    #[error("there is neither an entry point nor the Linkage capability")]
    NoEntryPoint,
    #[error("a function's blocks are malformed")]
    MalformedBlocks,
    #[error("a merge instruction does not fit its branch")]
    MisplacedMerge,
    #[error("a phi does not match its block's predecessors")]
    PhiMismatch,
    #[error("a value is used where its definition does not dominate")]
    NotDominated,
    #[error("a struct is built or indexed with the wrong members")]
    BadMember,
    #[error("an instruction is unknown, or too long to encode")]
    Unreadable,
}

impl Faults {
    pub fn of(facts: &Facts) -> Self {
        let mut faults = Self::default();
        for (position, inst) in facts.insts().iter().enumerate() {
            faults.check_instruction(facts, position, inst);
        }
        for function in facts.functions() {
            let of_blocks = function
                .shared
                .block_faults
                .get_or_init(|| Self::of_blocks(facts, function));
            for (&fault, count) in &of_blocks.0 {
                *faults.0.entry(fault).or_default() += count;
            }
        }
        let is_library = facts.has_capability(Capability::Linkage);
        let is_rootless = !facts.has_global(Op::EntryPoint) && !is_library;
        faults.add(Fault::NoEntryPoint, is_rootless);
        faults
    }

    fn of_blocks(facts: &Facts, function: &Function) -> Self {
        let mut faults = Self::default();
        match facts.cfg(function) {
            Some(cfg) => {
                for block in cfg.ids() {
                    faults.check_block(facts, function, cfg, block);
                }
            }
            None => {
                let has_blocks = facts
                    .body(function)
                    .iter()
                    .any(|inst| inst.op() == Op::Label);
                faults.add(Fault::MalformedBlocks, has_blocks);
            }
        }
        faults
    }

    /// A rule that this module breaks more often than `allowed` does.
    pub fn beyond(&self, allowed: &Self) -> Option<Fault> {
        self.0
            .iter()
            .find(|&(fault, count)| allowed.0.get(fault).is_none_or(|most| count > most))
            .map(|(&fault, _)| fault)
    }

    fn add(&mut self, fault: Fault, is_present: bool) {
        if is_present {
            *self.0.entry(fault).or_default() += 1;
        }
    }

    fn check_instruction(&mut self, facts: &Facts, position: usize, inst: &Inst) {
        let is_too_long = inst.word_count() > usize::from(u16::MAX);
        self.add(Fault::Unreadable, inst.is_undecoded() || is_too_long);
        let mut used = inst.ty().into_iter().chain(inst.arg_ids());
        self.add(Fault::Undefined, used.any(|id| facts.def(id).is_none()));
        if let Some(id) = inst.result() {
            self.add(Fault::Redefined, facts.def_position(id) != Some(position));
            self.add(Fault::PastBound, id.0 >= facts.module().bound());
        }
        let mut steps = facts.member_steps(inst);
        self.add(Fault::BadMember, steps.any(|step| step.member.is_none()));
        let members = |ty: Option<Id>| {
            let ty = facts.def(ty?)?;
            (ty.op() == Op::TypeStruct).then(|| ty.member_count())
        };
        if let Some(member) = inst.member() {
            let is_past = members(inst.subject()).is_none_or(|count| member >= count);
            self.add(Fault::BadMember, is_past);
        }
        if inst.is_construction() {
            let differs = members(inst.ty()).is_some_and(|count| count != inst.member_count());
            self.add(Fault::BadMember, differs);
        }
    }

    fn check_block(&mut self, facts: &Facts, function: &Function, cfg: &Cfg, id: BlockId) {
        let block = &cfg[id];
        let fits = match block.terminator.op() {
            Op::Branch => !block.is_selection_header(),
            Op::BranchConditional => true,
            Op::Switch => !block.is_loop_header(),
            _ => block.merge.is_none(),
        };
        self.add(Fault::MisplacedMerge, !fits);

        let is_available = |value: Id, at: BlockId, offset: usize| {
            let Some(position) = facts.def_position(value) else {
                return true;
            };
            if !function.range.contains(&position) {
                return facts
                    .function_at(position)
                    .is_none_or(|other| other.id == value);
            }
            let def = position - function.range.start;
            if cfg[at].range.contains(&def) {
                return def < offset || !cfg.dominators().is_reachable(at);
            }
            let Some(home) = cfg.block_at(def) else {
                return true;
            };
            cfg.dominators().dominates(home, at) || !cfg.dominators().is_reachable(at)
        };
        for offset in block.range.clone() {
            let inst = &facts.body(function)[offset];
            let dominated = if inst.op() == Op::Phi {
                let parents = Set::from_iter(inst.incoming().map(|(_, parent)| parent));
                let is_named = |&from: &BlockId| parents.contains(&cfg[from].label);
                let fits = block.predecessors.iter().all(is_named)
                    && inst.incoming().count() == block.predecessors.len();
                self.add(Fault::PhiMismatch, !fits);
                inst.incoming().all(|(value, parent)| {
                    cfg.by_label(parent)
                        .is_none_or(|from| is_available(value, from, usize::MAX))
                })
            } else {
                inst.arg_ids()
                    .all(|value| is_available(value, id, offset) || cfg.by_label(value).is_some())
            };
            self.add(Fault::NotDominated, !dominated);
        }
    }
}
