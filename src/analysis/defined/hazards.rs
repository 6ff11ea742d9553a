//! The hazards of an edited module that are not plainly safe, as the nodes that must be unchanged.

use spirv::{Capability, Decoration, GlslStd450Op, Op, StorageClass};

use super::memory::{Index, Region, is_derivation};
use super::origins::{INVOCATION, LENGTHS};
use super::{Comparison, Mask, Node};
use crate::analysis::{BlockId, Cfg, Facts};
use crate::ir::{Id, Inst, Limit, Set};

struct Hazards<'a> {
    old: &'a Facts,
    new: &'a Facts,
    /// Whether a workgroup is one invocation, which has none to race with.
    is_alone: bool,
    /// The values that may be undefined, whole or in part.
    undefined: Set<Id>,
    held: Vec<Node>,
}

impl Comparison<'_> {
    /// `None` if the edit has removed something that must stay, or added what must not be.
    pub(super) fn hazards(&self) -> Option<Vec<Node>> {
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
        Some(hazards.held)
    }
}

impl Hazards<'_> {
    /// Holds an operand, and the tests that may protect it.
    fn hold(&mut self, inst: &Inst, arg: usize, label: Id, also: Mask) {
        let origins = inst.id_at(arg).map_or(0, |id| self.old.origins(id));
        self.held.extend([
            Node::Operand(inst.name(), arg),
            Node::Guards(label, origins | also),
        ]);
    }

    fn check_ending(&mut self, cfg: &Cfg, block: BlockId) -> Option<()> {
        let (label, terminator) = (cfg[block].label, &cfg[block].terminator);
        if !cfg.control().can_end(block) {
            let (before, same) = self.old.block_of(self.old.def(label)?)?;
            (!before.control().can_end(same)).then_some(())?;
        }
        if terminator.op() == Op::Unreachable {
            self.held
                .extend([Node::Inst(terminator.name()), Node::When(terminator.name())]);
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
        self.held
            .extend(headers.map(|&header| Node::Exit(cfg[header].label, label)));
        Some(())
    }

    fn check_operands(&mut self, inst: &Inst, label: Id) {
        let facts = self.new;
        for (arg, limit) in inst.limited_operands() {
            let races = inst.op() == Op::ImageWrite && !self.is_alone;
            if races || !is_within(facts, inst, arg, limit) {
                self.hold(
                    inst,
                    arg,
                    label,
                    if limit == Limit::Coordinate {
                        LENGTHS | INVOCATION
                    } else {
                        0
                    },
                );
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
            if may_diverge || facts.most_at(index, inst) >= length.unwrap_or(1).into() {
                self.hold(
                    inst,
                    step.arg,
                    label,
                    if length.is_none() { LENGTHS } else { 0 },
                );
                self.held.push(Node::Extent(inst.name(), step.arg));
            }
        }
        use GlslStd450Op::*;
        if matches!(facts.glsl_op(inst), Some(FClamp | UClamp | SClamp | NClamp)) {
            inst.later_extended_operands()
                .for_each(|arg| self.hold(inst, arg, label, 0));
        }

        let result = inst.result().unwrap_or(Id(0));
        let must_not_wrap = [Decoration::NoSignedWrap, Decoration::NoUnsignedWrap]
            .map(|mark| facts.is_decorated(result, mark));
        let is_plain = is_derivation(inst)
            || inst.is_variable()
            || matches!(inst.op(), Op::FunctionCall | Op::ImageTexelPointer);
        let makes_pointer = facts.is_pointer(result) && !is_plain;
        if makes_pointer || must_not_wrap.contains(&true) {
            self.held.extend([
                Node::Inst(inst.name()),
                Node::Guards(label, self.old.origins(result)),
            ]);
        }
        if !facts.is_non_semantic(inst) && !self.undefined.contains(&result) {
            for (arg, _) in inst
                .args()
                .iter()
                .enumerate()
                .filter(|(_, word)| word.id().is_some_and(|id| self.undefined.contains(&id)))
            {
                self.held
                    .extend([Node::Operand(inst.name(), arg), Node::Control(label)]);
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
                self.held.extend([
                    Node::Operand(inst.name(), access.arg),
                    Node::Writes(place.0),
                    Node::Control(label),
                ]);
            }
            if region.is_shared
                && !region.writers.is_empty()
                && !self.is_alone
                && region.has_plain_access
            {
                self.hold(inst, access.arg, label, INVOCATION);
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
                self.held
                    .extend([Node::Inst(barrier.name()), Node::When(barrier.name())]);
            }
        }
    }

    /// What was written of an output is written on every path, or just when it was before.
    fn check_outputs(&mut self) {
        let (old, new) = (self.old, self.new);
        let emits = new
            .code()
            .any(|inst| matches!(inst.op(), Op::EmitVertex | Op::EmitStreamVertex));
        for variable in old
            .globals()
            .filter(|inst| inst.is_variable() && inst.storage_class() == Some(StorageClass::Output))
        {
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
                path.truncate(
                    path.iter()
                        .take_while(|index| matches!(index, Index::Constant(_)))
                        .count(),
                );
                let place = (id, if root == id { path } else { Vec::new() });
                !emits && returns.iter().all(|end| new.is_stored_before(&place, end))
            };
            let writers = &old.memory().region(id).writers;
            self.held.extend(
                (!writers.is_empty() || variable.initializer().is_some())
                    .then_some(Node::Inst(variable.name())),
            );
            self.held
                .extend((!writers.iter().all(is_always_written)).then_some(Node::Writes(id)));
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
    let (mut later, mut stack) = (Set::default(), vec![start]);
    while let Some(block) = stack.pop() {
        stack.extend(cfg[block].successors.iter().filter(|&&to| later.insert(to)));
    }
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
        Limit::Coordinate | Limit::Offset => range.most == 0,
    }
}

/// Undefs, and what they are carried into.
fn undefined_values(facts: &Facts) -> Set<Id> {
    use Op::*;
    let mut stack: Vec<Id> = facts
        .insts()
        .iter()
        .filter(|inst| inst.op() == Undef)
        .filter_map(Inst::result)
        .collect();
    let mut values = Set::default();
    while let Some(id) = stack.pop() {
        let carries = |user: &&Inst| {
            user.is_construction()
                || matches!(
                    user.op(),
                    Phi | Select | CopyObject | CompositeInsert | VectorShuffle
                )
        };
        if values.insert(id) {
            stack.extend(facts.users(id).filter(carries).filter_map(Inst::result));
        }
    }
    values
}
