//! Runs one invocation, step by step, until it ends or must wait for others.

use spirv::Op;

use super::access::check_index;
use super::addresses;
use super::fault::{Fault, Halt, Stop};
use super::machine::{Frame, Invocation, Machine, State};
use super::races::{Clock, Fences, Who};
use super::step::{Action, Edge, Register, Step};
use super::traps::may_trap;
use crate::semantics::{self, Cause, Doubt, Operand, Operation, Shape, Value};

impl Machine<'_> {
    /// An invocation whose registers hold the constants.
    pub fn new_invocation(&mut self) -> Result<Invocation, Stop> {
        let mut invocation = Invocation {
            who: Who::default(),
            registers: vec![Cause::Undef.into(); self.program.cell_count],
            next: 0,
            frames: Vec::new(),
            state: State::Running,
            is_helper: false,
            clock: Clock::default(),
            steps: 0,
        };
        self.resume(&mut invocation)?;
        Ok(invocation)
    }

    /// Runs an invocation for as long as it needs no other.
    pub fn resume(&mut self, invocation: &mut Invocation) -> Result<(), Stop> {
        let mut result = std::mem::take(&mut self.scratch);
        while invocation.state == State::Running {
            result.clear();
            if let Err(halt) = self.take_step(invocation, &mut result) {
                self.halt(invocation, halt)?;
            }
        }
        self.most_steps = self.most_steps.max(invocation.steps);
        self.scratch = result;
        Ok(())
    }

    fn take_step(&mut self, own: &mut Invocation, result: &mut Vec<Value>) -> Result<(), Halt> {
        let step = &self.program.steps[own.next];
        own.steps += step.steps;
        self.spend(step.work)?;
        match &step.action {
            Action::Fill(value) => result.resize(step.result.shape.count, *value),
            Action::Gather(parts) => {
                for part in parts {
                    result.extend(own.registers.get(part.clone()).ok_or(Halt::INSTRUCTION)?);
                }
            }
            &Action::Compute {
                operation,
                shape,
                stores,
            } => self.compute(own, step, operation, shape, stores, result)?,
            Action::Select => {
                let condition = own.scalar(step, 0)?.value;
                let (yes, no) = (own.operand(step.operand(1)?), own.values(step.operand(2)?));
                let pairs = yes.numbers().zip(no);
                result.extend(pairs.map(|(yes, &no)| semantics::select(condition, yes, no)));
            }
            Action::ExtractDynamic | Action::InsertDynamic => choose_component(own, step, result)?,

            Action::Variable(pointer, cells) => {
                match step.operands.first() {
                    Some(initial) if initial.shape.count == cells.len() => {
                        own.registers.copy_within(initial.cells(), cells.start);
                    }
                    _ if step.inst.storage_class() == Some(spirv::StorageClass::Input) => {}
                    _ => own.registers[cells.clone()].fill(Cause::NeverWritten.into()),
                }
                result.push(Value::Pointer(*pointer));
            }
            Action::Load => {
                let pointer = own.scalar(step, 0)?.value;
                self.load(own, pointer, step.result.shape.count, result)?;
            }
            Action::Store => {
                let stored = own.operand(step.operand(1)?);
                if step.decorations.relaxed_precision {
                    result.extend(stored.numbers().map(semantics::relax));
                } else {
                    result.extend(stored.values);
                }
                self.store(own, own.scalar(step, 0)?.value, result)?;
                result.clear();
            }
            Action::CopyMemory => self.copy_memory(own, step)?,
            &Action::Chain { stride, may_vary } => {
                result.push(self.follow_chain(own, step, stride, may_vary)?);
            }
            &Action::ArrayLength(member) => result.push(self.array_length(own, step, member)?),
            &Action::ToAddress(layout) => result.push(self.to_address(own, step, layout)?),
            Action::FromAddress => match (own.scalar(step, 0)?.value, step.result.shape.count) {
                (address, 2) => result.extend(addresses::halves(address)),
                (address, 1) => result.push(address),
                _ => return Err(Halt::INSTRUCTION),
            },
            Action::ComparePointers => result.push(self.compare_pointers(own, step)?),
            Action::SubtractPointers(stride) => {
                result.push(self.subtract_pointers(own, step, *stride)?);
            }
            Action::Atomic => self.atomic(own, step, result)?,
            Action::Image => self.image_operation(own, step, result)?,
            Action::Interpolate => self.interpolate_nearby(own, step, result)?,
            Action::MemoryBarrier => {
                let fences = Fences::of(own.known(step, 0)?, own.known(step, 1)?);
                own.clock.fence(fences);
            }
            Action::IsHelper => {
                self.has_read_input = true;
                result.push(if self.has_known_helpers() {
                    own.is_helper.into()
                } else {
                    Value::UNSPECIFIED
                });
            }
            Action::Demote(cells) => {
                if !own.is_helper {
                    for &(cell, value) in cells {
                        own.registers[cell] = value;
                    }
                }
                own.is_helper = true;
            }

            &Action::Label(merge) => self.enter_block(own, merge.is_some())?,
            Action::Branch { edges, cases } => {
                branch(own, step, edges, cases, result)?;
                self.trace_branch(own, step);
                return Ok(());
            }
            Action::Call { entry, parameters } => return call(own, step, *entry, parameters),
            Action::Return => return self.leave_function(own, step, result),
            Action::Unreachable => return Err(Halt::Fault(Fault::Unreachable, None)),
            Action::NotSupported => return Err(Halt::INSTRUCTION),
            Action::Kill
            | Action::End
            | Action::Barrier
            | Action::Derivative
            | Action::Subgroup
            | Action::Cooperative => {
                own.state = match step.action {
                    Action::Kill => State::Killed,
                    Action::End => State::Returned,
                    _ => State::Waiting,
                };
                return Ok(());
            }
        }
        own.set_result(step, result)?;
        self.trace_result(own, step);
        own.next += 1;
        Ok(())
    }

    fn compute(
        &mut self,
        own: &mut Invocation,
        step: &Step,
        operation: Operation,
        shape: Shape,
        stores: bool,
        result: &mut Vec<Value>,
    ) -> Result<(), Halt> {
        let mut operands = [own.operand(Register::NONE); 4];
        let count = step.operands.len().saturating_sub(usize::from(stores));
        let operands = operands.get_mut(..count).ok_or(Halt::INSTRUCTION)?;
        for (operand, &register) in operands.iter_mut().zip(&step.operands) {
            *operand = own.operand(register);
        }
        semantics::evaluate(operation, operands, shape, step.decorations, result)
            .map_err(|_| Halt::INSTRUCTION)?;
        if self.program.has_addresses {
            addresses::follow(operation, operands, shape, result);
        }
        if may_trap(operation) {
            self.check_trap(own, operands, result)?;
        }
        if step.decorations.relaxed_precision && operation != Operation::Core(Op::Select) {
            // A relaxed operation need not see more than 16 bits of an integer.
            let mut numbers = operands.iter().flat_map(Operand::numbers);
            if numbers.any(|x| !x.ty.is_float() && semantics::relax(x) != x.value) {
                result.fill(Value::UNSPECIFIED);
            }
        }
        if stores {
            let second = result.split_off(shape.count.min(result.len()));
            self.store(own, own.scalar(step, count)?.value, &second)?;
        }
        Ok(())
    }

    /// Keeps track of the loops that an invocation is in.
    fn enter_block(&self, own: &mut Invocation, is_header: bool) -> Result<(), Halt> {
        while let Some(frame) = own.frames.last()
            && let Action::Label(Some(merge)) = self.program.steps[frame.step].action
            && !(frame.step..merge).contains(&own.next)
        {
            own.frames.pop();
        }
        match own.frames.last_mut() {
            Some(frame) if frame.step == own.next => frame.iteration += 1,
            _ if is_header => own.frames.push(Frame {
                step: own.next,
                iteration: 0,
            }),
            _ => {}
        }
        let limit = self.options.step_limit;
        if own.steps > limit {
            return Err(Halt::Fault(Fault::StepLimit(limit), None));
        }
        Ok(())
    }

    fn leave_function(
        &self,
        own: &mut Invocation,
        step: &Step,
        result: &mut Vec<Value>,
    ) -> Result<(), Halt> {
        if let Some(&value) = step.operands.first() {
            result.extend(own.values(value));
        }
        while let Some(frame) = own.frames.pop() {
            let call = &self.program.steps[frame.step];
            if matches!(call.action, Action::Call { .. }) {
                own.next = frame.step;
                own.set_result(call, result)?;
                own.next += 1;
                return Ok(());
            }
        }
        Err(Halt::INSTRUCTION)
    }
}

fn branch(
    own: &mut Invocation,
    step: &Step,
    edges: &[Edge],
    cases: &[u64],
    moved: &mut Vec<Value>,
) -> Result<(), Halt> {
    let mut edge = &edges[0];
    if edges.iter().any(|other| other.target != edge.target) {
        let condition = own.scalar(step, 0)?.value.bits();
        let bits = condition.map_err(|doubt| Halt::needing(doubt, "a branch"))?;
        if let Some(case) = cases.iter().position(|&case| case == bits) {
            edge = &edges[case + 1];
        }
    } else if let Ok(condition) = own.scalar(step, 0)
        && let Value::Doubt(doubt @ Doubt::Undefined { .. }) = condition.value
    {
        return Err(Halt::needing(doubt, "a branch"));
    }
    // All phis read before any of them writes.
    for &(value, _) in &edge.phis {
        moved.extend(own.values(value));
    }
    let cells = edge.phis.iter().flat_map(|(_, phi)| phi.cells());
    for (cell, &value) in cells.zip(&*moved) {
        own.registers[cell] = value;
    }
    own.next = edge.target;
    Ok(())
}

fn call(
    own: &mut Invocation,
    step: &Step,
    entry: usize,
    parameters: &[Register],
) -> Result<(), Halt> {
    for (index, parameter) in parameters.iter().enumerate() {
        let argument = step.operand(index)?;
        if argument.shape.count != parameter.shape.count {
            return Err(Halt::INSTRUCTION);
        }
        own.registers.copy_within(argument.cells(), parameter.start);
    }
    own.frames.push(Frame {
        step: own.next,
        iteration: 0,
    });
    own.next = entry;
    Ok(())
}

/// `OpVectorExtractDynamic` and `OpVectorInsertDynamic`.
fn choose_component(own: &Invocation, step: &Step, result: &mut Vec<Value>) -> Result<(), Halt> {
    let vector = own.values(step.operand(0)?);
    let index = own.scalar(step, step.operands.len() - 1)?;
    match check_index(index, vector.len() as u32) {
        Err(doubt) => result.resize(step.result.shape.count, doubt.into()),
        Ok(index) if matches!(step.action, Action::ExtractDynamic) => {
            result.push(vector[index as usize]);
        }
        Ok(index) => {
            result.extend(vector);
            result[index as usize] = own.scalar(step, 1)?.value;
        }
    }
    Ok(())
}
