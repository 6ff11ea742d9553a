//! Bounds on the bits of a value, read as an unsigned number. A vector's hold for each component.

use spirv::GlslStd450Op::{SClamp, UClamp, UMax, UMin};
use spirv::{BuiltIn, Decoration, Op};

use crate::analysis::{BlockId, Cfg, Facts};
use crate::ir::{Id, Inst, Word};

/// How many instructions are looked at for one value. It also ends a cycle of phis.
const FUEL: u32 = 32;

#[derive(Clone, Copy)]
pub(super) struct Range {
    pub least: u64,
    pub most: u64,
}

impl Range {
    fn new(least: u64, most: u64) -> Self {
        Self { least, most }
    }
}

/// `low < high`, or `low <= high`.
pub(super) struct Order {
    pub low: Id,
    pub high: Id,
    pub is_strict: bool,
    pub is_signed: bool,
}

impl Facts {
    /// The comparison of integers that holds when a conditional branch takes this edge.
    pub(super) fn order_on(&self, cfg: &Cfg, from: BlockId, to: BlockId) -> Option<Order> {
        use Op::*;
        let branch =
            Some(&cfg[from].terminator).filter(|branch| branch.op() == BranchConditional)?;
        let test = self
            .def(branch.condition()?)
            .filter(|_| branch.targets().next() != branch.targets().nth(1))?;
        let is_true = branch.targets().next() == Some(cfg[to].label);
        // Of two tests, the second is looked at. That is where a limit is put.
        let test = if is_true && test.op() == LogicalAnd {
            self.def(test.arg_ids().nth(1)?)?
        } else {
            test
        };
        let (a, b) = test.arg_ids().next().zip(test.arg_ids().nth(1))?;
        let (low, high, is_strict) = match test.op() {
            ULessThan | SLessThan => (a, b, true),
            ULessThanEqual | SLessThanEqual => (a, b, false),
            UGreaterThan | SGreaterThan => (b, a, true),
            UGreaterThanEqual | SGreaterThanEqual => (b, a, false),
            _ => return None,
        };
        let is_signed = matches!(
            test.op(),
            SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual
        );
        let (low, high) = if is_true { (low, high) } else { (high, low) };
        Some(Order {
            low,
            high,
            is_strict: is_strict == is_true,
            is_signed,
        })
    }

    /// The most that a value can be where `user` runs, given the tests on the way there.
    pub fn most_at(&self, value: Id, user: &Inst) -> u64 {
        let (most, sign) = (self.range(value).most, self.sign_bit(value));
        let Some((cfg, start)) = self.block_of(user) else {
            return most;
        };
        let limit = |block: BlockId| {
            let &[from] = &cfg[block].predecessors[..] else {
                return None;
            };
            let order = self
                .order_on(cfg, from, block)
                .filter(|order| order.low == value)?;
            let high = Some(self.range(order.high).most)
                .filter(|&high| !order.is_signed || high.max(most) < sign)?;
            Some(high.saturating_sub(order.is_strict.into()))
        };
        let above = cfg.dominators().upwards_from(start).take(FUEL as usize);
        above.filter_map(limit).fold(most, u64::min)
    }

    /// The block and the member whose runtime array an access chain's argument indexes.
    pub fn runtime_array_at(&self, chain: &Inst, arg: usize) -> Option<(Id, u32)> {
        let mut steps = self.steps(chain);
        let (block, array) = (steps.next()?, steps.next()?);
        let is_runtime = self.is_a(array.composite, Op::TypeRuntimeArray);
        let base = chain.chain_base()?;
        let is_plain = chain.op() == Op::AccessChain && self.def(base)?.is_variable();
        (is_plain && is_runtime && array.arg == arg).then_some((base, block.member?))
    }

    /// Whether an index into a runtime array is a remainder by that array's length.
    pub fn is_wrapped_by_length(&self, chain: &Inst, arg: usize) -> bool {
        let matches = || {
            let (block, member) = self.runtime_array_at(chain, arg)?;
            let remainder = self
                .def(chain.id_at(arg)?)
                .filter(|def| def.op() == Op::UMod)?;
            let length = self.def(remainder.arg_ids().nth(1)?)?;
            let of_member = length.indices().first().map(|word| word.value()) == Some(member);
            Some(length.op() == Op::ArrayLength && length.id_at(0) == Some(block) && of_member)
        };
        matches() == Some(true)
    }

    pub(super) fn sign_bit(&self, value: Id) -> u64 {
        1 << (self.scalar_width(value) - 1)
    }

    pub(super) fn range(&self, value: Id) -> Range {
        self.range_within(value, &mut { FUEL })
    }

    /// The bits in a number, or in each of a vector's.
    pub(super) fn scalar_width(&self, value: Id) -> u32 {
        let ty = self.type_def(value).and_then(|ty| {
            ty.element_type()
                .map_or(Some(ty), |element| self.def(element))
        });
        ty.and_then(Inst::width).unwrap_or(64).clamp(1, 64)
    }

    fn range_within(&self, value: Id, fuel: &mut u32) -> Range {
        let all = u64::MAX >> (64 - self.scalar_width(value));
        // A mask or a modulus bounds a value however much fuel its other operand has taken.
        let def = self.def(value);
        let def = def.filter(|def| *fuel > 0 || def.constant_bits().is_some());
        let known = def.and_then(|def| {
            *fuel = fuel.saturating_sub(1);
            self.range_of(def, fuel)
        });
        known
            .filter(|range| range.most <= all)
            .unwrap_or(Range::new(0, all))
    }

    fn range_of(&self, def: &Inst, fuel: &mut u32) -> Option<Range> {
        if let Some(bits) = def.constant_bits() {
            return Some(Range::new(bits, bits));
        }
        let mut operands = |skipped| {
            def.arg_ids()
                .skip(skipped)
                .map(|id| self.range_within(id, fuel))
                .collect::<Vec<_>>()
        };
        let either = |ranges: Vec<Range>| {
            ranges
                .into_iter()
                .reduce(|a, b| Range::new(a.least.min(b.least), a.most.max(b.most)))
        };
        let pair = |ranges: Vec<Range>| <[Range; 2]>::try_from(ranges).ok();
        // For an operation that rises with both operands.
        let each_end = |ranges, operation: fn(u64, u64) -> Option<u64>| {
            let [a, b] = pair(ranges)?;
            let most = operation(a.most, b.most)?;
            Some(Range::new(operation(a.least, b.least)?, most))
        };
        let glsl_op = self.glsl_op(def);
        let up_to = |most| Some(Range::new(0, most));
        let keeps_width = || {
            def.arg_ids().all(|id| {
                def.result()
                    .is_some_and(|own| self.scalar_width(own) == self.scalar_width(id))
            })
        };
        match def.op() {
            Op::ConstantComposite | Op::CompositeConstruct | Op::CopyObject | Op::UConvert => {
                either(operands(0))
            }
            Op::Bitcast | Op::CompositeExtract if keeps_width() => either(operands(0)),
            // Element 0 of a runtime array is taken to exist.
            Op::ArrayLength => Some(Range::new(1, u32::MAX.into())),
            Op::Select => either(operands(1)),
            Op::Phi => match self.counter_limits(def) {
                // From a start that is nearer the top, the first step could wrap round.
                Some((first, most)) => Some(self.range_within(first, fuel))
                    .filter(|start| start.most.saturating_add(most) < self.sign_bit(first))
                    .map(|start| Range::new(start.least, start.most.max(most))),
                None => either(
                    def.incoming()
                        .map(|(id, _)| self.range_within(id, fuel))
                        .collect(),
                ),
            },
            Op::BitwiseAnd => pair(operands(0)).and_then(|[a, b]| up_to(a.most.min(b.most))),
            Op::BitwiseOr => {
                let [a, b] = pair(operands(0))?;
                let ones = u64::MAX.checked_shr((a.most | b.most).leading_zeros());
                Some(Range::new(a.least.max(b.least), ones.unwrap_or(0)))
            }
            Op::UMod => pair(operands(0))
                .filter(|[_, b]| b.least > 0)
                .and_then(|[_, b]| up_to(b.most - 1)),
            Op::ShiftRightLogical => pair(operands(0))
                .and_then(|[a, b]| up_to(a.most.checked_shr(b.least.try_into().ok()?)?)),
            Op::IAdd => each_end(operands(0), u64::checked_add),
            Op::IMul => each_end(operands(0), u64::checked_mul),
            Op::ExtInst if glsl_op == Some(UMin) => each_end(operands(1), |a, b| Some(a.min(b))),
            Op::ExtInst if glsl_op == Some(UMax) => each_end(operands(1), |a, b| Some(a.max(b))),
            Op::ExtInst if matches!(glsl_op, Some(UClamp | SClamp)) => {
                let [low, high] = pair(operands(2))?;
                let is_ordered = low.most <= high.least && high.most < self.sign_bit(def.result()?);
                is_ordered.then_some(Range::new(low.least, high.most))
            }
            Op::Load => {
                let variable = self.variable_behind(def.pointer()?)?.result()?;
                let built_in = self.decoration(variable, Decoration::BuiltIn)?.built_in()?;
                let locals = [BuiltIn::LocalInvocationId, BuiltIn::LocalInvocationIndex];
                if !locals.contains(&built_in) {
                    return None;
                }
                up_to(self.most_invocations()?.checked_sub(1)?)
            }
            _ => None,
        }
    }

    /// The invocations in the largest workgroup, if every entry point has a known size.
    pub(super) fn most_invocations(&self) -> Option<u64> {
        let sizes = |words: &[Word]| {
            let multiply = |all: u64, &word| all.checked_mul(self.index_value(word)?.into());
            words.iter().try_fold(1, multiply)
        };
        let constant = self
            .size_declarations()
            .find_map(|inst| inst.built_in().and(self.def(inst.subject()?)));
        let of_entry = |entry: &Inst| {
            let mut modes = self
                .size_declarations()
                .filter(|inst| inst.subject() == entry.entry_function());
            match constant {
                Some(constant) => {
                    sizes(Some(constant.args()).filter(|_| constant.op() == Op::ConstantComposite)?)
                }
                None => sizes(modes.next()?.mode_parameters()),
            }
        };
        self.entry_points()
            .map(of_entry)
            .reduce(|a, b| Some(a?.max(b?)))?
    }

    /// The execution modes and the decoration that give the size of workgroups.
    pub(super) fn size_declarations(&self) -> impl Iterator<Item = &Inst> {
        use spirv::ExecutionMode::{LocalSize, LocalSizeId};
        self.insts()
            .iter()
            .take_while(|inst| inst.is_preamble() || inst.is_unknown())
            .filter(|inst| {
                matches!(inst.execution_mode(), Some(LocalSize | LocalSizeId))
                    || inst.built_in() == Some(BuiltIn::WorkgroupSize)
            })
    }
}
