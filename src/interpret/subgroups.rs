//! Subgroup operations.
//!
//! A subgroup is taken to be consecutive invocations of a workgroup. Where devices are known to
//! choose otherwise, the results are unspecified: outside compute shaders, and where the rows of a
//! workgroup do not fill whole subgroups. Operations on the quad of a fragment shader are still known.
//!
//! Devices also differ on who takes part in `if (done) { subgroupAdd(x); break; }`: those that leave
//! the loop in this iteration, or all that ever do, since a compiler may move the block past the
//! loop. Only maximal reconvergence settles that.

use spirv::{ExecutionMode, GlslStd450Op as Glsl, GroupOperation, Op};

use super::atomics::combine;
use super::budget::FLOAT_WORK;
use super::fault::Halt;
use super::machine::{Invocation, Machine, State};
use super::program::Program;
use super::step::{Register, Step};
use crate::ir::Word;
use crate::reflect::Stage;
use crate::semantics::{Cause, Doubt, Format, Interval, Number, Operation, Scalar, Value, mask};

pub fn handles(op: Op) -> bool {
    let core = Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32;
    core.contains(&(op as u32)) || op == Op::GroupNonUniformRotateKHR || modern(op) != op
}

/// The core operation that does what one of the older extensions' does. Those take no scope.
fn modern(op: Op) -> Op {
    match op {
        Op::SubgroupBallotKHR => Op::GroupNonUniformBallot,
        Op::SubgroupFirstInvocationKHR => Op::GroupNonUniformBroadcastFirst,
        Op::SubgroupReadInvocationKHR => Op::GroupNonUniformBroadcast,
        Op::SubgroupAllKHR => Op::GroupNonUniformAll,
        Op::SubgroupAnyKHR => Op::GroupNonUniformAny,
        Op::SubgroupAllEqualKHR => Op::GroupNonUniformAllEqual,
        _ => op,
    }
}

/// A set of lanes as four words.
pub fn lane_words(lanes: u128) -> Vec<Value> {
    let word = |index: u32| Value::Exact(u64::from((lanes >> (32 * index)) as u32));
    (0..4).map(word).collect()
}

/// The lanes below `end`.
pub fn lanes_below(end: usize) -> u128 {
    1u128
        .checked_shl(end as u32)
        .map_or(u128::MAX, |bit| bit - 1)
}

/// The active invocations of one subgroup, at one step.
struct Subgroup<'a> {
    /// In the order of their lanes.
    lanes: Vec<(usize, &'a Invocation)>,
    size: usize,
    step: &'a Step,
    /// Without the scope.
    operands: &'a [Register],
}

impl Machine<'_> {
    pub fn has_known_subgroups(&self) -> bool {
        let [x, y, z] = self.program.workgroup_size;
        let has_whole_rows = (y, z) == (1, 1) || x.is_multiple_of(self.options.subgroup_size);
        self.program.shader.stage == Stage::Compute
            && (has_whole_rows || self.options.assumes_consecutive_subgroups)
    }

    /// Whether invocations from other iterations of a loop may join this one.
    fn may_be_joined(&self, own: &Invocation) -> bool {
        let Program {
            shader,
            leaving_steps,
            ..
        } = self.program;
        own.place().any(|frame| leaving_steps.contains(&frame.step))
            && !shader.has_mode(ExecutionMode::MaximallyReconvergesKHR)
    }

    /// The result for each active invocation.
    pub fn subgroup_operation(
        &mut self,
        group: &[Invocation],
        active: &[usize],
        step: &Step,
    ) -> Result<Vec<Vec<Value>>, Halt> {
        let op = modern(step.inst.op());
        let is_quad = matches!(
            op,
            Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformQuadSwap
        );
        let is_in_quad = is_quad && self.program.shader.stage == Stage::Fragment;
        let is_known = is_in_quad || self.has_known_subgroups();
        let size = if is_in_quad {
            4
        } else {
            self.options.subgroup_size as usize
        };
        let operands = step.operands.get(usize::from(op == step.inst.op())..);
        let may_be_joined = self.may_be_joined(&group[active[0]]);
        let mut results = Vec::new();
        for members in active.chunk_by(|a, b| a / size == b / size) {
            let subgroup = Subgroup {
                lanes: members.iter().map(|&at| (at % size, &group[at])).collect(),
                size,
                step,
                operands: operands.ok_or(Halt::INSTRUCTION)?,
            };
            let mut all = group.iter().skip(members[0] / size * size).take(size);
            let is_open = may_be_joined && members.len() < all.len()
                || all.any(|invocation| invocation.state == State::Lost);
            let (first_lane, first) = subgroup.lanes[0];
            let count = step.result.shape.count;
            let work = FLOAT_WORK * (members.len() * count) as u64;
            self.spend(work)?;
            if !is_known || is_open {
                results.resize(
                    results.len() + members.len(),
                    vec![Value::UNSPECIFIED; count],
                );
            } else if subgroup.is_same_for_all(op) {
                results.resize(
                    results.len() + members.len(),
                    subgroup.result(op, first_lane, first)?,
                );
            } else {
                // Each result of a scan takes a pass over the subgroup, and that of a shuffle a search.
                let passes = if subgroup.group_operation().is_some() {
                    members.len()
                } else {
                    members.len() / 16
                };
                self.spend(work * passes as u64)?;
                for &(lane, own) in &subgroup.lanes {
                    results.push(subgroup.result(op, lane, own)?);
                }
            }
        }
        Ok(results)
    }
}

impl Subgroup<'_> {
    fn operand(&self, index: usize) -> Result<Register, Halt> {
        let operand = self
            .operands
            .get(index)
            .filter(|operand| operand.shape.count > 0);
        operand.copied().ok_or(Halt::INSTRUCTION)
    }

    fn bits(&self, own: &Invocation, index: usize) -> Result<Result<u64, Doubt>, Halt> {
        Ok(own.values(self.operand(index)?)[0].bits())
    }

    fn all_of(&self, value: impl Into<Value>) -> Vec<Value> {
        vec![value.into(); self.step.result.shape.count]
    }

    fn group_operation(&self) -> Option<GroupOperation> {
        self.step.inst.args().iter().find_map(|word| match word {
            Word::Enum(_, value) => GroupOperation::from_u32(*value),
            _ => None,
        })
    }

    fn is_same_for_all(&self, op: Op) -> bool {
        use Op::*;
        match op {
            GroupNonUniformAll | GroupNonUniformAny | GroupNonUniformAllEqual => true,
            GroupNonUniformBallot => true,
            GroupNonUniformBallotBitCount => false,
            _ => self.group_operation() == Some(GroupOperation::Reduce),
        }
    }

    fn result(&self, op: Op, lane: usize, own: &Invocation) -> Result<Vec<Value>, Halt> {
        use Op::*;
        let (first_lane, first) = self.lanes[0];
        Ok(match op {
            GroupNonUniformElect => vec![(lane == first_lane).into()],
            GroupNonUniformBroadcastFirst => first.values(self.operand(0)?).to_vec(),
            GroupNonUniformAllEqual => vec![self.all_equal()?],
            GroupNonUniformBallot => {
                let mut lanes = 0;
                for &(lane, other) in &self.lanes {
                    match self.bits(other, 0)? {
                        Ok(truth) => lanes |= u128::from(truth != 0) << lane,
                        Err(doubt) => return Ok(self.all_of(doubt)),
                    }
                }
                lane_words(lanes)
            }
            GroupNonUniformInverseBallot
            | GroupNonUniformBallotBitExtract
            | GroupNonUniformBallotBitCount
            | GroupNonUniformBallotFindLSB
            | GroupNonUniformBallotFindMSB => vec![Value::from_bits(self.examine(op, lane, own)?)],
            GroupNonUniformBroadcast
            | GroupNonUniformShuffle
            | GroupNonUniformShuffleXor
            | GroupNonUniformShuffleUp
            | GroupNonUniformShuffleDown
            | GroupNonUniformQuadBroadcast
            | GroupNonUniformQuadSwap
            | GroupNonUniformRotateKHR => self.shuffle(op, lane as u64, own)?,
            _ => self.scan(op, lane, own)?,
        })
    }

    /// Whether an operand is the same in all active invocations.
    fn is_uniform(&self, index: usize) -> Result<bool, Halt> {
        let operand = self.operand(index)?;
        let first = self.lanes[0].1.values(operand);
        Ok(self
            .lanes
            .iter()
            .all(|(_, other)| other.values(operand) == first))
    }

    fn all_equal(&self) -> Result<Value, Halt> {
        let operand = self.operand(0)?;
        let is_float = operand.shape.scalar.is_float();
        let compare = Operation::Core(if is_float { Op::FOrdEqual } else { Op::IEqual });
        let mut all = Value::from(true);
        for (_, other) in &self.lanes[1..] {
            let firsts = self.lanes[0].1.operand(operand);
            for (first, &value) in firsts.numbers().zip(other.values(operand)) {
                let equal = combine(compare, first, value, Scalar::BOOL)?;
                let so_far = Number::new(all, Scalar::BOOL);
                all = combine(Operation::Core(Op::LogicalAnd), so_far, equal, Scalar::BOOL)?;
            }
        }
        Ok(all)
    }

    /// The operations that look at a ballot.
    fn examine(&self, op: Op, lane: usize, own: &Invocation) -> Result<Result<u64, Doubt>, Halt> {
        let mut lanes = 0u128;
        let words = own
            .values(self.operand(0)?)
            .iter()
            .take(self.size.div_ceil(32));
        for (index, word) in words.enumerate() {
            match word.bits() {
                Ok(bits) => lanes |= u128::from(bits) << (32 * index),
                Err(doubt) => return Ok(Err(doubt)),
            }
        }
        lanes &= lanes_below(self.size);
        let count = |end| Ok((lanes & lanes_below(end)).count_ones().into());
        Ok(match (op, self.group_operation()) {
            (Op::GroupNonUniformInverseBallot, _) if !self.is_uniform(0)? => {
                Err(Cause::NotUniform.into())
            }
            (Op::GroupNonUniformInverseBallot, _) => Ok((lanes >> lane) as u64 & 1),
            (Op::GroupNonUniformBallotBitExtract, _) => match self.bits(own, 1)? {
                Ok(index) if index < self.size as u64 => Ok((lanes >> index) as u64 & 1),
                Ok(_) => Err(Cause::InactiveInvocation.into()),
                Err(doubt) => Err(doubt),
            },
            (_, Some(GroupOperation::InclusiveScan)) => count(lane + 1),
            (_, Some(GroupOperation::ExclusiveScan)) => count(lane),
            (_, Some(_)) => count(self.size),
            _ if lanes == 0 => Err(Cause::Domain.into()),
            (Op::GroupNonUniformBallotFindLSB, _) => Ok(lanes.trailing_zeros().into()),
            _ => Ok(lanes.ilog2().into()),
        })
    }

    /// The operations that take the value of one other lane.
    fn shuffle(&self, op: Op, lane: u64, own: &Invocation) -> Result<Vec<Value>, Halt> {
        use Op::*;
        let by = match self.bits(own, 1)? {
            Ok(by) => by,
            Err(doubt) => return Ok(self.all_of(doubt)),
        };
        let must_be_uniform = matches!(op, GroupNonUniformBroadcast | GroupNonUniformRotateKHR);
        if must_be_uniform && !self.is_uniform(1)? {
            return Ok(self.all_of(Cause::NotUniform));
        }
        let source = match op {
            GroupNonUniformShuffleXor => Some(lane ^ by),
            GroupNonUniformShuffleUp => lane.checked_sub(by),
            GroupNonUniformShuffleDown => lane.checked_add(by),
            GroupNonUniformQuadBroadcast => (by < 4).then_some(lane & !3 | by),
            GroupNonUniformQuadSwap => (by < 3).then(|| lane ^ (by + 1)),
            GroupNonUniformRotateKHR => {
                let within = self.cluster_size(own, 2)? as u64 - 1;
                Some(lane & !within | lane.wrapping_add(by) & within)
            }
            _ => Some(by),
        };
        let found = self
            .lanes
            .iter()
            .find(|other| Some(other.0 as u64) == source);
        Ok(match found {
            Some((_, other)) => other.values(self.operand(0)?).to_vec(),
            None => self.all_of(Cause::InactiveInvocation),
        })
    }

    fn cluster_size(&self, own: &Invocation, index: usize) -> Result<usize, Halt> {
        if index >= self.operands.len() {
            return Ok(self.size);
        }
        match self.bits(own, index)? {
            Ok(size) if size.is_power_of_two() && size <= self.size as u64 => Ok(size as usize),
            _ => Err(Halt::needing(Cause::Domain.into(), "the size of a cluster")),
        }
    }

    /// Reductions and scans.
    fn scan(&self, op: Op, lane: usize, own: &Invocation) -> Result<Vec<Value>, Halt> {
        let lanes = match self.group_operation() {
            None | Some(GroupOperation::Reduce) => 0..self.size,
            Some(GroupOperation::InclusiveScan) => 0..lane + 1,
            Some(GroupOperation::ExclusiveScan) => 0..lane,
            Some(GroupOperation::ClusteredReduce) => {
                let size = self.cluster_size(own, 1)?;
                lane / size * size..lane / size * size + size
            }
            Some(_) => return Err(Halt::INSTRUCTION),
        };
        let operand = self.operand(0)?;
        let ty = operand.shape.scalar;
        let (operation, identity) = arithmetic(op, ty).ok_or(Halt::INSTRUCTION)?;
        let component = |index: usize| {
            let members = self.lanes.iter().filter(|other| lanes.contains(&other.0));
            let mut values = members.map(|(_, other)| other.values(operand)[index]);
            if op == Op::GroupNonUniformFAdd {
                return Ok(Value::float(sum_in_any_order(values.collect(), ty), ty));
            }
            let first = values.next().unwrap_or(Value::Exact(identity));
            values.try_fold(first, |all, value| {
                combine(operation, Number::new(all, ty), value, ty)
            })
        };
        (0..operand.shape.count).map(component).collect()
    }
}

fn sum_in_any_order(values: Vec<Value>, ty: Scalar) -> Result<Interval, Doubt> {
    Doubt::among(values.iter().copied())?;
    let format = Format::of(ty);
    let terms = values
        .into_iter()
        .map(|value| format.operand(Number::new(value, ty)));
    format.sum(&terms.collect::<Result<Vec<_>, _>>()?)
}

/// The operation of a reduction, and the bits of its identity.
fn arithmetic(op: Op, ty: Scalar) -> Option<(Operation, u64)> {
    use {Op::*, Operation::Core};
    let ones = mask(ty.bits);
    Some(match op {
        GroupNonUniformIAdd => (Core(IAdd), 0),
        GroupNonUniformFAdd => (Core(FAdd), 0),
        GroupNonUniformIMul => (Core(IMul), 1),
        GroupNonUniformFMul => (Core(FMul), ty.encode(1.0)),
        GroupNonUniformSMin => (Operation::Glsl(Glsl::SMin), ones >> 1),
        GroupNonUniformUMin => (Operation::Glsl(Glsl::UMin), ones),
        GroupNonUniformFMin => (Operation::Glsl(Glsl::FMin), ty.encode(f64::INFINITY)),
        GroupNonUniformSMax => (Operation::Glsl(Glsl::SMax), ones ^ ones >> 1),
        GroupNonUniformUMax => (Operation::Glsl(Glsl::UMax), 0),
        GroupNonUniformFMax => (Operation::Glsl(Glsl::FMax), ty.encode(f64::NEG_INFINITY)),
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd | GroupNonUniformAll => {
            (Core(BitwiseAnd), ones)
        }
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr | GroupNonUniformAny => {
            (Core(BitwiseOr), 0)
        }
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => (Core(BitwiseXor), 0),
        _ => return None,
    })
}
