//! Works out, once, what each instruction will do when it runs.

use anyhow::Result;
use spirv::{BuiltIn, Decoration, GlslStd450Op as Glsl, Op};

use super::distribution::Distribution;
use super::program::Program;
use super::step::{Action, Edge, Register, Step};
use super::{budget, controls};
use crate::ir::{Id, Inst, Word, classes};
use crate::reflect::{Inputs, Resource, Shader};
use crate::semantics::{Cause, Controls, Decorations, Operation, Value, mask};

impl<'a> Program<'a> {
    pub fn new(
        shader: &'a Shader,
        resources: &[Resource],
        inputs: &Inputs,
        controls: Controls,
        distribution: Distribution,
    ) -> Result<Self> {
        let (mut program, insts) =
            Self::laid_out(shader, resources, inputs, controls, distribution)?;
        let steps = insts.iter().map(|inst| match inst {
            Some(inst) => program.step(inst),
            None => Step::end(),
        });
        program.steps = steps.collect();
        program.find_written(resources);
        if shader.sample(inputs).is_some() {
            program.is_sampled = true;
            program.find_coherent();
        }
        Ok(program)
    }

    fn step(&self, inst: &Inst) -> Step {
        let register = |id| self.registers.get(&id).copied();
        let is_value = |id: &Id| {
            let def = self.facts.def(*id);
            def.is_none_or(|def| def.ty().is_some() && def.op() != Op::Function)
        };
        let operands: Option<Vec<_>> = inst.arg_ids().filter(is_value).map(register).collect();
        let result = match inst.ty() {
            Some(_) => inst.result().and_then(register),
            None => Some(Register::NONE),
        };
        let mut step = Step {
            inst: inst.clone(),
            action: Action::NotSupported,
            ..Step::end()
        };
        if let (Some(operands), Some(result), false) = (operands, result, inst.is_opaque()) {
            step.operands = operands;
            step.result = result;
            step.decorations = self.decorations(inst);
            step.action = self.action(&step).unwrap_or(Action::NotSupported);
            step.steps = budget::steps_of(&step);
            step.work = budget::work_of(&step);
        }
        step
    }

    fn decorations(&self, inst: &Inst) -> Decorations {
        let has = |id: Option<Id>, mark| id.is_some_and(|id| self.facts.is_decorated(id, mark));
        let own = |mark| has(inst.result(), mark);
        // What goes through a relaxed variable may lose its precision on the way.
        let variable = inst.pointer().and_then(|id| self.facts.variable_behind(id));
        let carriers = [
            inst.result(),
            inst.pointer(),
            variable.and_then(Inst::result),
        ];
        let relaxed = Decoration::RelaxedPrecision;
        Decorations {
            relaxed_precision: carriers.into_iter().any(|id| has(id, relaxed))
                || inst
                    .pointer()
                    .is_some_and(|id| self.is_in_relaxed_member(id)),
            controls: inst.result().map_or(self.controls, |id| {
                controls::of_result(self.facts, id, self.controls)
            }),
            no_signed_wrap: own(Decoration::NoSignedWrap),
            no_unsigned_wrap: own(Decoration::NoUnsignedWrap),
        }
    }

    fn is_in_relaxed_member(&self, pointer: Id) -> bool {
        let search = || {
            let chain = self.facts.def(pointer)?;
            let mut ty = self.facts.type_def(chain.chain_base()?)?.pointee()?;
            for &index in chain.indices() {
                let member = self.facts.index_value(index);
                let source = &self.shader.source;
                if member.is_some()
                    && (source.decoration(ty, member, Decoration::RelaxedPrecision)).is_some()
                {
                    return Some(());
                }
                ty = self.facts.def(ty)?.part_type(member.unwrap_or(0))?;
            }
            None
        };
        search().is_some()
    }

    fn action(&self, step: &Step) -> Option<Action> {
        use Op::*;
        let inst = &step.inst;
        let all_cells = || step.operands.iter().map(|operand| operand.cells());
        if let Some(bits) = self.shader.source.given_bits(inst) {
            return Some(Action::Fill(Value::Exact(bits)));
        }
        Some(match inst.operation().0 {
            ConstantTrue | SpecConstantTrue => Action::Fill(true.into()),
            ConstantFalse | SpecConstantFalse => Action::Fill(false.into()),
            Constant | SpecConstant => {
                let bits = inst.with_op(Constant).constant_bits()?;
                Action::Fill(Value::Exact(bits & mask(step.result.shape.scalar.bits)))
            }
            ConstantNull => Action::Fill(Value::Exact(0)),
            Undef => Action::Fill(Cause::Undef.into()),
            ReadClockKHR => Action::Fill(Value::UNSPECIFIED),
            // A cooperative matrix is made from one number.
            ConstantComposite | SpecConstantComposite | CompositeConstruct
                if self.types.matrices.contains_key(&inst.ty()?) =>
            {
                Action::Gather(vec![all_cells().next()?; step.result.shape.count])
            }
            CooperativeMatrixLengthKHR => {
                let length = self.types.get(inst.arg_ids().next()?)?.shape.count;
                Action::Fill(Value::Exact(length as u64))
            }
            ConstantComposite
            | SpecConstantComposite
            | CompositeConstruct
            | CopyObject
            | CopyLogical
            | SampledImage => Action::Gather(all_cells().collect()),
            ConstantCompositeReplicateEXT
            | SpecConstantCompositeReplicateEXT
            | CompositeConstructReplicateEXT => {
                let part = all_cells().next()?;
                let copies = step.result.shape.count.checked_div(part.len())?;
                Action::Gather(vec![part; copies])
            }
            ExpectKHR => Action::Gather(all_cells().take(1).collect()),
            Image => Action::Gather(all_cells().map(|both| both.start..both.start + 1).collect()),
            CompositeExtract | CompositeInsert | VectorShuffle => self.rearrangement(step)?,
            Select if step.operands.first()?.shape.count == 1 => Action::Select,
            VectorExtractDynamic => Action::ExtractDynamic,
            VectorInsertDynamic => Action::InsertDynamic,

            Variable => self.variable(inst.result()?)?,
            Load => Action::Load,
            Store => Action::Store,
            CopyMemory => Action::CopyMemory,
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain => {
                self.chain(inst)?
            }
            ArrayLength => Action::ArrayLength(inst.indices().first()?.value()),
            ConvertUToPtr | Bitcast if self.facts.is_pointer(inst.result()?) => {
                Action::ToAddress(*self.types.pointees.get(&inst.ty()?)?)
            }
            ConvertPtrToU => Action::Gather(all_cells().collect()),
            Bitcast if self.facts.is_pointer(inst.arg_ids().next()?) => Action::FromAddress,
            PtrEqual | PtrNotEqual => Action::ComparePointers,
            PtrDiff => {
                let pointer = inst.arg_ids().next()?;
                let stride = self
                    .stride_of(pointer)
                    .or_else(|| self.stride_in_arrays(pointer));
                Action::SubtractPointers(stride?)
            }
            MemoryBarrier => Action::MemoryBarrier,

            Label => {
                let (cfg, block) = self.facts.block_of(inst)?;
                let merge = cfg[block].merge.filter(|_| cfg[block].is_loop_header());
                Action::Label(merge.map(|merge| self.places[&cfg[merge].label]))
            }
            Branch | BranchConditional | Switch => self.branch(step)?,
            FunctionCall => {
                let callee = self.facts.function(inst.callee()?)?;
                let parameters = self.facts.parameters(callee);
                let registers = parameters.map(|inst| self.registers.get(&inst.result()?).copied());
                Action::Call {
                    entry: *self.places.get(&callee.id)?,
                    parameters: registers.collect::<Option<_>>()?,
                }
            }
            Return | ReturnValue => Action::Return,
            Unreachable => Action::Unreachable,
            Kill | TerminateInvocation => Action::Kill,
            DemoteToHelperInvocation => Action::Demote(self.helper_cells()),
            IsHelperInvocationEXT => Action::IsHelper,

            ControlBarrier => Action::Barrier,
            DPdx | DPdy | Fwidth | DPdxFine | DPdyFine | FwidthFine | DPdxCoarse | DPdyCoarse
            | FwidthCoarse => Action::Derivative,
            CooperativeMatrixLoadKHR | CooperativeMatrixStoreKHR | CooperativeMatrixMulAddKHR => {
                Action::Cooperative
            }
            op if super::subgroups::handles(op) => Action::Subgroup,
            op if classes::is_atomic(op) => Action::Atomic,
            op if super::images::handles(op) => Action::Image,
            ExtInst => self.extended(step)?,
            op => self.computation(step, Operation::Core(op))?,
        })
    }

    /// A load of `HelperInvocation` need see a demote only if it is volatile. It may in any case.
    fn helper_cells(&self) -> Vec<(usize, Value)> {
        let mut found = Vec::new();
        for (&id, (_, cells)) in &self.locals {
            let built_in = self.facts.decoration_value(id, Decoration::BuiltIn);
            if built_in != Some(BuiltIn::HelperInvocation as u32) {
                continue;
            }
            let is_volatile = self.facts.is_decorated(id, Decoration::Volatile)
                || self.facts.real_users(id).all(Inst::is_volatile);
            let value = if is_volatile {
                true.into()
            } else {
                Value::UNSPECIFIED
            };
            found.extend(cells.clone().map(|cell| (cell, value)));
        }
        found
    }

    fn extended(&self, step: &Step) -> Option<Action> {
        match self.facts.glsl_op(&step.inst)? {
            // With one sample and full coverage, the centroid is the centre.
            Glsl::InterpolateAtCentroid => Some(Action::Load),
            Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => Some(Action::Interpolate),
            op => self.computation(step, Operation::Glsl(op)),
        }
    }

    fn computation(&self, step: &Step, operation: Operation) -> Option<Action> {
        let ty = self.facts.def(step.inst.ty()?)?;
        let shape = match ty.member_type(0) {
            Some(first) => self.types.get(first)?.shape,
            None => step.result.shape,
        };
        Some(Action::Compute {
            operation,
            shape,
            stores: matches!(operation, Operation::Glsl(Glsl::Modf | Glsl::Frexp)),
        })
    }

    fn rearrangement(&self, step: &Step) -> Option<Action> {
        let inst = &step.inst;
        let literals = inst.args().iter().filter_map(|word| match word {
            Word::Literal(literal) => Some(*literal),
            _ => None,
        });
        let literals: Vec<u32> = literals.collect();
        // The opcode within `OpSpecConstantOp` is no index.
        let is_wrapped = inst.op() == Op::SpecConstantOp;
        let skipped = usize::from(is_wrapped && matches!(inst.args()[0], Word::Literal(_)));
        let literals = literals[skipped..].iter().copied();
        let whole_type = self.facts.type_of(inst.arg_ids().next_back()?)?;
        let within = |whole: Register, start: usize, count: usize| {
            let start = whole.start + start;
            (start + count <= whole.cells().end).then_some(start..start + count)
        };
        Some(Action::Gather(
            match (inst.operation().0, &step.operands[..]) {
                (Op::CompositeExtract, &[whole]) => {
                    let offset = self.types.offset_of(whole_type, literals)?;
                    vec![within(whole, offset, step.result.shape.count)?]
                }
                (Op::CompositeInsert, &[part, whole]) => {
                    let offset = self.types.offset_of(whole_type, literals)?;
                    let hole = within(whole, offset, part.shape.count)?;
                    let (before, after) = (whole.start..hole.start, hole.end..whole.cells().end);
                    vec![before, part.cells(), after]
                }
                (Op::VectorShuffle, &[first, second]) => {
                    let component = |index: u32| {
                        let cell = first.cells().chain(second.cells()).nth(index as usize);
                        cell.map_or(Register::UNDEFINED, |cell| cell..cell + 1)
                    };
                    literals.map(component).collect()
                }
                _ => return None,
            },
        ))
    }

    fn variable(&self, id: Id) -> Option<Action> {
        Some(match self.locals.get(&id) {
            Some((pointer, cells)) => Action::Variable(*pointer, cells.clone()),
            None => Action::Variable(self.objects.globals.get(&id)?.0, 0..0),
        })
    }

    fn chain(&self, inst: &Inst) -> Option<Action> {
        let mut stride = None;
        if matches!(inst.op(), Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
            stride = Some(self.stride_of(inst.chain_base()?)?);
        }
        Some(Action::Chain {
            stride,
            may_vary: self.is_non_uniform(inst),
        })
    }

    /// How far a pointer moves from one pointee to the next.
    fn stride_of(&self, pointer: Id) -> Option<u32> {
        let ty = self.facts.type_of(pointer)?;
        let def = self.facts.def(ty)?;
        let stated = (self.shader.source).decoration(ty, None, Decoration::ArrayStride);
        match (def.storage_class()?, self.objects.block_number_size) {
            (spirv::StorageClass::Workgroup, None) => {
                Some(self.types.get(def.pointee()?)?.shape.count as u32)
            }
            (spirv::StorageClass::Workgroup, Some(size)) => Some(stated? / size as u32),
            _ => stated,
        }
    }

    /// The one stride of all arrays of its pointee, in a buffer.
    fn stride_in_arrays(&self, pointer: Id) -> Option<u32> {
        let ty = self.facts.type_def(pointer)?;
        if ty.storage_class()? == spirv::StorageClass::Workgroup {
            return None;
        }
        let pointee = ty.pointee()?;
        let arrays = self
            .facts
            .globals()
            .filter(|ty| ty.element_type() == Some(pointee));
        let mut strides = arrays.filter_map(|ty| {
            (self.shader.source).decoration(ty.result()?, None, Decoration::ArrayStride)
        });
        let first = strides.next()?;
        strides.all(|stride| stride == first).then_some(first)
    }

    /// Compilers put `NonUniform` on the index, on the pointer, or on what is made from it.
    fn is_non_uniform(&self, chain: &Inst) -> bool {
        const MAX_VISITS: usize = 32;
        if !self
            .facts
            .has_capability(spirv::Capability::ShaderNonUniform)
        {
            return false;
        }
        let is_marked = |id| self.facts.is_decorated(id, Decoration::NonUniform);
        let mut made = Vec::from_iter(chain.result());
        for next in 0..MAX_VISITS {
            let Some(&id) = made.get(next) else { break };
            let carriers = self.facts.users(id).filter(|user| {
                use Op::*;
                matches!(
                    user.op(),
                    Load | AccessChain | SampledImage | CopyObject | Image
                ) || user.op() == ImageTexelPointer
            });
            made.extend(carriers.filter_map(Inst::result));
        }
        made.into_iter().chain(chain.arg_ids()).any(is_marked)
    }

    fn branch(&self, step: &Step) -> Option<Action> {
        let inst = &step.inst;
        let (cfg, from) = self.facts.block_of(inst)?;
        let body = self.facts.body(self.facts.function_of(inst)?);
        let edge = |label: Id| {
            let mut phis = Vec::new();
            let insts = &body[cfg[cfg.by_label(label)?].range.clone()];
            for phi in insts.iter().filter(|inst| inst.op() == Op::Phi) {
                let (value, _) = phi.incoming().find(|pair| pair.1 == cfg[from].label)?;
                let own = *self.registers.get(&phi.result()?)?;
                let value = *self.registers.get(&value)?;
                (value.shape.count == own.shape.count).then(|| phis.push((value, own)))?;
            }
            let target = *self.places.get(&label)?;
            Some(Edge { target, phis })
        };
        let cases = match inst.op() {
            // The second target of a conditional branch is the case of false.
            Op::BranchConditional => vec![0],
            Op::Switch => {
                let width = mask(step.operands.first()?.shape.scalar.bits);
                inst.cases().map(|(literal, _)| literal & width).collect()
            }
            _ => Vec::new(),
        };
        let edges: Vec<Edge> = inst.targets().map(edge).collect::<Option<_>>()?;
        (edges.len() == cases.len() + 1).then_some(Action::Branch { edges, cases })
    }
}
