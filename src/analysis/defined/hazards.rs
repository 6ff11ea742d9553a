//! The hazards of an edited module that are not plainly safe, as the nodes that must be unchanged.

use std::fmt;

use spirv::{Capability, Decoration, GlslStd450Op, Op, StorageClass};

use super::inputs::Comparison;
use super::memory::{Index, Region, is_derivation};
use super::node::{Mask, Node};
use super::origins::{INVOCATION, LENGTHS};
use crate::analysis::{BlockId, Cfg, Facts, reachable};
use crate::ir::{Id, Inst, Limit, Set};

/// What an edit may have made undefined, such as "the divisor" of some instruction.
#[derive(Clone, Copy, Debug)]
pub struct Hazard {
    what: &'static str,
    op: Op,
    result: Option<Id>,
}

impl Hazard {
    fn new(what: &'static str, inst: &Inst) -> Self {
        Self {
            what,
            op: inst.op(),
            result: inst.result(),
        }
    }
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, at ", self.what)?;
        if let Some(id) = self.result {
            write!(f, "%{} = ", id.0)?;
        }
        write!(f, "Op{:?}", self.op)
    }
}

struct Hazards<'a> {
    old: &'a Facts,
    new: &'a Facts,
    /// Whether a workgroup is one invocation, which has none to race with.
    is_alone: bool,
    /// The values that may be undefined, whole or in part.
    undefined: Set<Id>,
    held: Vec<(Hazard, Node)>,
}

impl Comparison<'_> {
    /// Fails if the edit has added what must not be.
    pub(super) fn hazards(&self) -> Result<Vec<(Hazard, Node)>, Hazard> {
        let Self { old, new } = *self;
        let mut hazards = Hazards {
            old,
            new,
            is_alone: new.most_invocations() == Some(1),
            undefined: undefined_values(new),
            held: Vec::new(),
        };
        for function in new.functions() {
            let Some(cfg) = new.cfg(function) else {
                continue;
            };
            for &block in cfg.dominators().preorder() {
                hazards.check_ending(cfg, block)?;
                for inst in &new.body(function)[cfg[block].range.clone()] {
                    hazards.check_operands(inst, cfg[block].label);
                    hazards.check_accesses(inst, cfg[block].label);
                }
            }
        }
        hazards.check_barriers();
        hazards.check_outputs();
        Ok(hazards.held)
    }
}

impl Hazards<'_> {
    fn hold(&mut self, what: &'static str, at: &Inst, nodes: impl IntoIterator<Item = Node>) {
        let hazard = Hazard::new(what, at);
        self.held
            .extend(nodes.into_iter().map(|node| (hazard, node)));
    }

    /// Holds an operand, and the tests that may protect it.
    fn hold_operand(&mut self, what: &'static str, inst: &Inst, arg: usize, label: Id, also: Mask) {
        let origins = inst.id_at(arg).map_or(0, |id| self.old.origins(id));
        let guards = Node::Guards(label, origins | also);
        self.hold(what, inst, [Node::Operand(inst.name(), arg), guards]);
    }

    fn check_ending(&mut self, cfg: &Cfg, block: BlockId) -> Result<(), Hazard> {
        let (label, terminator) = (cfg[block].label, &cfg[block].terminator);
        let endless = "the end of the loop";
        if !cfg.control().can_end(block) {
            let before = self.old.block_named(label);
            if before.is_none_or(|(before, same)| before.control().can_end(same)) {
                return Err(Hazard::new(endless, terminator));
            }
        }
        if terminator.op() == Op::Unreachable {
            let nodes = [Node::Inst(terminator.name()), Node::When(terminator.name())];
            self.hold("the paths", terminator, nodes);
        }
        // Without structure, a cycle need not have a header, but it has an edge that leads back.
        let is_structured = self.new.has_capability(Capability::Shader);
        let closes = |to: BlockId| {
            if is_structured {
                cfg.dominators().dominates(to, block)
            } else {
                to <= block
            }
        };
        let headers = cfg[block]
            .successors
            .iter()
            .filter(|&&to| closes(to) && !self.new.ends_soon(cfg, to, block));
        let exits = Vec::from_iter(headers.map(|&header| Node::Exit(cfg[header].label, label)));
        self.hold(endless, terminator, exits);
        Ok(())
    }

    fn check_operands(&mut self, inst: &Inst, label: Id) {
        let facts = self.new;
        for (arg, limit) in inst.limited_operands() {
            let races = inst.op() == Op::ImageWrite && !self.is_alone;
            if !races && is_within(facts, inst, arg, limit) {
                continue;
            }
            let (what, also) = match limit {
                Limit::Divisor | Limit::SignedDivisor => ("the divisor", 0),
                Limit::NotNegative => ("the sign of an operand", 0),
                Limit::Shift => ("the size of the shift", 0),
                Limit::BitField => ("the extent of the bit field", 0),
                Limit::Component | Limit::Offset => ("the index", 0),
                Limit::Coordinate => ("the coordinates", LENGTHS | INVOCATION),
                Limit::Lane => ("the lane", INVOCATION),
            };
            self.hold_operand(what, inst, arg, label, also);
            if limit == Limit::Lane {
                // The invocation in that lane must exist, and be active.
                self.hold(what, inst, [Node::WorkgroupSize]);
            }
        }
        for step in facts
            .steps(inst)
            .filter(|step| !step.is_struct && inst.chain_base().is_some())
        {
            let length = facts.def(step.composite).and_then(|ty| facts.length(ty));
            let Some(index) = step.index.id() else {
                continue;
            };
            // An index that picks a descriptor must also stay as uniform as it was.
            let picks_descriptor = inst.chain_base().is_some_and(|base| {
                facts.is_decorated(base, Decoration::Binding)
                    && facts.def(base).and_then(|base| facts.variable_type(base))
                        == Some(step.composite)
            });
            let may_diverge = picks_descriptor && facts.integer(index).is_none();
            let fits = facts.most_at(index, inst) < length.unwrap_or(1).into()
                || length.is_none() && facts.is_wrapped_by_length(inst, step.arg);
            if may_diverge || !fits {
                let also = if length.is_none() { LENGTHS } else { 0 };
                self.hold_operand("the index", inst, step.arg, label, also);
                let extent = Node::Extent(inst.name(), step.arg);
                self.hold("the index", inst, [extent]);
            }
        }
        use GlslStd450Op::*;
        if matches!(facts.glsl_op(inst), Some(FClamp | UClamp | SClamp | NClamp)) {
            inst.later_extended_operands()
                .for_each(|arg| self.hold_operand("the bounds", inst, arg, label, 0));
        }

        let result = inst.result().unwrap_or(Id(0));
        let must_not_wrap = [Decoration::NoSignedWrap, Decoration::NoUnsignedWrap]
            .map(|mark| facts.is_decorated(result, mark));
        let is_plain = is_derivation(inst)
            || inst.is_variable()
            || matches!(inst.op(), Op::FunctionCall | Op::ImageTexelPointer);
        let makes_pointer = facts.is_pointer(result) && !is_plain;
        if makes_pointer || must_not_wrap.contains(&true) {
            let guards = Node::Guards(label, self.old.origins(result));
            self.hold("the operands", inst, [Node::Inst(inst.name()), guards]);
        }
        if !facts.is_non_semantic(inst) && !self.undefined.contains(&result) {
            for (arg, id) in inst.id_operands() {
                if self.undefined.contains(&id) {
                    let nodes = [Node::Operand(inst.name(), arg), Node::Control(label)];
                    self.hold("the use of an undef", inst, nodes);
                }
            }
        }
    }

    fn check_accesses(&mut self, inst: &Inst, label: Id) {
        let facts = self.new;
        for access in facts.accesses(inst) {
            let (region, place) = (
                facts.memory().region(access.pointer),
                facts.place(access.pointer),
            );
            if access.reads && region.starts_undefined && !facts.is_stored_before(&place, inst) {
                let address = Node::Operand(inst.name(), access.arg);
                let nodes = [address, Node::Writes(place.0), Node::Control(label)];
                self.hold("what is written before the read", inst, nodes);
            }
            let is_raced = region.is_shared && !region.writers.is_empty() && !self.is_alone;
            if is_raced && region.has_plain_access {
                let what = "the address in shared memory";
                self.hold_operand(what, inst, access.arg, label, INVOCATION);
            }
        }
    }

    /// All barriers stay while memory is passed between invocations, and any that stays is reached as it was.
    fn check_barriers(&mut self) {
        let is_barrier = |inst: &&Inst| matches!(inst.op(), Op::ControlBarrier | Op::MemoryBarrier);
        let is_passed = self.old.code().any(|inst| is_barrier(&inst))
            && self.new.memory().regions().any(|region| {
                // The host reads a buffer, and sees which of two writes came last.
                let is_seen = || {
                    region.is_read || (!region.is_workgroup && !is_written_once(self.new, region))
                };
                !region.writers.is_empty()
                    && (region.is_workgroup || region.is_shared && !self.is_alone)
                    && is_seen()
            });
        for barrier in self.old.code().filter(is_barrier) {
            if is_passed || (!self.is_alone && self.new.inst(barrier.name()).is_some()) {
                let nodes = [Node::Inst(barrier.name()), Node::When(barrier.name())];
                self.hold("the barrier", barrier, nodes);
            }
        }
    }

    /// What was written of an output is written on every path, or just when it was before.
    fn check_outputs(&mut self) {
        let (old, new) = (self.old, self.new);
        let emits = new
            .code()
            .any(|inst| matches!(inst.op(), Op::EmitVertex | Op::EmitStreamVertex));
        for variable in old.variables_in(StorageClass::Output) {
            let Some(id) = variable.result() else {
                continue;
            };
            let entries = new
                .entry_points()
                .filter(|entry| entry.interface().any(|listed| listed == id));
            let code = entries
                .filter_map(|entry| new.function(entry.entry_function()?))
                .flat_map(|function| new.body(function));
            let returns: Vec<&Inst> = code.filter(|inst| inst.is_return()).collect();
            let is_always_written = |&(_, pointer): &(_, Id)| {
                let (root, mut path) = old.place(pointer);
                let is_constant = |index: &&Index| matches!(index, Index::Constant(_));
                path.truncate(path.iter().take_while(is_constant).count());
                let place = (id, if root == id { path } else { Vec::new() });
                !emits && returns.iter().all(|end| new.is_stored_before(&place, end))
            };
            let writers = &old.memory().region(id).writers;
            let what = "the writes to the output";
            if !writers.is_empty() || variable.initializer().is_some() {
                self.hold(what, variable, [Node::Inst(variable.name())]);
            }
            if !writers.iter().all(is_always_written) {
                self.hold(what, variable, [Node::Writes(id)]);
            }
        }
    }
}

/// Whether each invocation writes to the region at most once.
fn is_written_once(facts: &Facts, region: &Region) -> bool {
    let [(writer, _)] = region.writers[..] else {
        return false;
    };
    let Some(writer) = facts.inst(writer) else {
        return false;
    };
    let Some((function, (cfg, start))) = facts.function_of(writer).zip(facts.block_of(writer))
    else {
        return false;
    };
    let successors = |block: BlockId| cfg[block].successors.iter().copied();
    let later = reachable(successors(start), successors);
    !later.contains(&start) && facts.users(function.id).all(|user| user.callee().is_none())
}

fn is_within(facts: &Facts, inst: &Inst, arg: usize, limit: Limit) -> bool {
    let Some((first, value)) = inst.arg_ids().next().zip(inst.id_at(arg)) else {
        return false;
    };
    let (range, sign) = (facts.range(value), facts.sign_bit(value));
    match limit {
        // With its sign bit alone, a float is zero too.
        Limit::Divisor if !matches!(inst.op(), Op::UDiv | Op::UMod) => {
            range.least > 0 && (range.most < sign || range.least > sign)
        }
        Limit::Divisor => range.least > 0,
        Limit::SignedDivisor => range.least > 0 && range.most < (sign - 1) * 2 + 1,
        Limit::NotNegative => range.most < sign,
        Limit::Shift => range.most < facts.scalar_width(first).into(),
        Limit::Component => facts
            .type_def(first)
            .and_then(Inst::component_count)
            .is_some_and(|count| range.most < count.into()),
        Limit::BitField => {
            let extent = inst.arg_ids().rev().take(2).map(|id| facts.range(id).most);
            extent.fold(0, u64::saturating_add) <= facts.scalar_width(first).into()
        }
        Limit::Coordinate | Limit::Offset => range.most == 0,
        Limit::Lane => false,
    }
}

/// Undefs, and what they are carried into.
fn undefined_values(facts: &Facts) -> Set<Id> {
    use Op::*;
    let carries = |user: &&Inst| {
        let carriers = [Phi, Select, CopyObject, CompositeInsert, VectorShuffle];
        user.is_construction() || carriers.contains(&user.op())
    };
    let undefs = facts.insts().iter().filter(|inst| inst.op() == Undef);
    reachable(undefs.filter_map(Inst::result), |id| {
        facts.users(id).filter(carries).filter_map(Inst::result)
    })
}
