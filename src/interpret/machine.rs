//! Runs one invocation, step by step, until it ends or must wait for others.

use spirv::Op;

use super::buffer::Buffer;
use super::fault::{Fault, Halt, Stop, Undefined, describe};
use super::program::{Program, Register};
use super::races::{Clock, Contended, Races, Who};
use super::steps::{Action, Edge, Step};
use super::{Options, Run, Trace};
use crate::ir::{Map, Set};
use crate::reflect::{Inputs, Resource};
use crate::semantics::{self, Cause, Doubt, Number, Operand, Operation, Scalar, Shape, Value};

/// How many times the step limit, or its default, all invocations together may take.
const TOTAL_STEPS: u64 = 20;

/// All that the invocations of a run have in common.
pub struct Machine<'a> {
    pub program: &'a Program<'a>,
    pub resources: &'a [Resource],
    pub inputs: &'a Inputs,
    pub options: Options,
    /// One for each resource.
    pub buffers: Vec<Buffer>,
    /// The `Workgroup` variables of the current workgroup.
    pub shared: Vec<Value>,
    /// Whether anything may have been written to them.
    pub is_shared_unspecified: bool,
    pub races: Races,
    /// What the run before this one has learned about atomics.
    pub contended: &'a Contended,
    /// The descriptor that was chosen at each place where all invocations must agree.
    pub descriptor_choices: Map<Vec<Frame>, u32>,
    /// The number of the current workgroup, quad or vertex.
    pub group: u64,
    /// Those in which a branch or an address has hung on an unspecified value.
    pub unfollowed: Set<u64>,
    /// The run of the shader that this one is a version of.
    original: Option<&'a Run>,
    pub trace: Option<Trace>,
    total_steps: u64,
    most_steps: u64,
    /// Where a result is put together.
    scratch: Vec<Value>,
}

#[derive(Clone)]
pub struct Invocation {
    pub who: Who,
    pub registers: Vec<Value>,
    /// The step to take.
    pub next: usize,
    /// The calls and loops that it is in, the outermost first.
    pub frames: Vec<Frame>,
    pub state: State,
    /// A helper only serves derivatives, and writes nothing.
    pub is_helper: bool,
    pub clock: Clock,
    pub steps: u64,
}

/// A call, or one iteration of a loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    /// The call, or the label of the loop's header.
    pub step: usize,
    pub iteration: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    /// At a step that involves other invocations.
    Waiting,
    Returned,
    Killed,
    /// It has branched on an unspecified value.
    Lost,
}

impl Invocation {
    pub fn values(&self, register: Register) -> &[Value] {
        &self.registers[register.cells()]
    }

    pub fn operand(&self, register: Register) -> Operand<'_> {
        Operand {
            values: self.values(register),
            shape: register.shape,
        }
    }

    /// The first cell of a step's operand.
    pub fn scalar(&self, step: &Step, index: usize) -> Result<Number, Halt> {
        let number = self.operand(step.operand(index)?).component(0);
        number.ok_or(Halt::INSTRUCTION)
    }

    /// An operand that must be known, such as a scope.
    pub fn known(&self, step: &Step, index: usize) -> Result<u64, Halt> {
        let bits = self.scalar(step, index)?.value.bits();
        bits.map_err(|_| Halt::INSTRUCTION)
    }

    /// Where it is, with the iteration of each loop. The earlier place compares as less.
    pub fn place(&self) -> impl Iterator<Item = Frame> {
        let own = Frame {
            step: self.next,
            iteration: 0,
        };
        self.frames.iter().copied().chain([own])
    }

    /// Gives the current step its result. An undefined value learns here where it came from.
    pub fn set_result(&mut self, step: &Step, values: &[Value]) -> Result<(), Halt> {
        let cells = &mut self.registers[step.result.cells()];
        if cells.len() != values.len() {
            return Err(Halt::INSTRUCTION);
        }
        for (cell, &value) in cells.iter_mut().zip(values) {
            *cell = value.made_at(self.next);
            if step.decorations.relaxed_precision {
                *cell = semantics::relax(Number::new(*cell, step.result.shape.scalar));
            }
        }
        Ok(())
    }
}

impl Value {
    pub(super) fn made_at(mut self, step: usize) -> Self {
        if let Self::Doubt(Doubt::Undefined { origin, .. }) = &mut self {
            origin.get_or_insert(step as u32);
        }
        self
    }
}

impl<'a> Machine<'a> {
    pub fn new(
        program: &'a Program,
        resources: &'a [Resource],
        inputs: &'a Inputs,
        options: Options,
        contended: &'a Contended,
        original: Option<&'a Run>,
    ) -> Self {
        let buffer = |resource| Buffer::new(resource, resources);
        Self {
            program,
            resources,
            inputs,
            options,
            buffers: resources.iter().map(buffer).collect(),
            shared: Vec::new(),
            is_shared_unspecified: false,
            races: Races::new(contended.clone(), options.subgroup_size),
            contended,
            descriptor_choices: Map::default(),
            group: 0,
            unfollowed: Set::default(),
            original,
            trace: options.is_traced.then(Trace::default),
            total_steps: 0,
            most_steps: 0,
            scratch: Vec::new(),
        }
    }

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

    /// Ends the run, or only gives up the invocation.
    pub fn halt(&mut self, invocation: &mut Invocation, halt: Halt) -> Result<(), Stop> {
        let instruction = || self.describe_step(invocation.next);
        match halt {
            Halt::NotSupported(None) => return Err(Stop::NotSupported(instruction())),
            Halt::NotSupported(Some(what)) => {
                return Err(Stop::NotSupported(format!("{what}, in {}", instruction())));
            }
            // A helper may read what it has not been able to write.
            Halt::Fault(Fault::Value { .. }, _) if invocation.is_helper => {}
            Halt::Fault(fault, _) if self.may_be_in_original(&fault) => {}
            Halt::Fault(fault, source) => {
                return Err(self.undefined(fault, Some(invocation.next), source, invocation.who));
            }
            Halt::Lost => {}
        }
        invocation.state = State::Lost;
        self.unfollowed.insert(self.group);
        self.is_shared_unspecified = true;
        if !invocation.is_helper {
            for (buffer, &is_written) in self.buffers.iter_mut().zip(&self.program.is_written) {
                buffer.is_unspecified |= is_written;
            }
        }
        Ok(())
    }

    /// Whether the original may have this fault too, in the part of its run that was not followed.
    fn may_be_in_original(&self, fault: &Fault) -> bool {
        self.original.is_some_and(|original| match fault {
            Fault::Race { .. } => !original.is_complete,
            _ => original.unfollowed.contains(&self.group),
        })
    }

    fn is_unspecified_in_original(&self, output: &str, offset: usize, ty: Scalar) -> bool {
        let mut outputs = self.original.iter().flat_map(|original| &original.outputs);
        outputs.any(|own| own.name == output && own.read(offset, ty) == Value::UNSPECIFIED)
    }

    pub fn undefined(
        &self,
        fault: Fault,
        at: Option<usize>,
        source: Option<u32>,
        who: Who,
    ) -> Stop {
        let source = source.map(|step| step as usize);
        let is_race = matches!(fault, Fault::Race { .. });
        let source = source.filter(|&source| is_race || Some(source) != at);
        Stop::Undefined(Undefined {
            fault,
            instruction: at.map(|step| self.describe_step(step)),
            source: source.map(|step| self.describe_step(step)),
            invocation: self.describe_invocation(who),
        })
    }

    fn describe_step(&self, step: usize) -> String {
        describe(self.program.facts, &self.program.steps[step].inst)
    }

    /// The outputs, unless one of them is left with an undefined value.
    pub fn finish(mut self) -> Result<Run, Stop> {
        for (buffer, resource) in self.buffers.iter().zip(self.resources) {
            for (offset, written) in buffer.written.iter().filter(|_| !buffer.is_unspecified) {
                if let Value::Doubt(Doubt::Undefined { cause, origin }) = written.number.value
                    && !self.is_unspecified_in_original(&resource.name, *offset, written.number.ty)
                {
                    let reaches = format!("the output {} at byte {offset}", resource.name);
                    let fault = Fault::Value { cause, reaches };
                    let at = written.step.map(|step| step as usize);
                    return Err(self.undefined(fault, at, origin, written.who));
                }
            }
        }
        let trace = self.take_trace();
        let pairs = self.buffers.into_iter().zip(self.resources);
        let outputs = pairs.filter(|(_, resource)| resource.is_output);
        Ok(Run {
            outputs: outputs
                .map(|(buffer, resource)| buffer.into_output(resource))
                .collect(),
            is_complete: self.unfollowed.is_empty(),
            most_steps: self.most_steps,
            trace,
            unfollowed: self.unfollowed,
        })
    }

    fn take_step(&mut self, own: &mut Invocation, result: &mut Vec<Value>) -> Result<(), Halt> {
        let step = &self.program.steps[own.next];
        own.steps += 1;
        self.total_steps += 1;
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
            Action::ComparePointers => result.push(self.compare_pointers(own, step)?),
            Action::Atomic => self.atomic(own, step, result)?,
            Action::Image => self.image_operation(own, step, result)?,
            Action::Interpolate => self.interpolate_nearby(own, step, result)?,
            Action::MemoryBarrier => own.clock.fence(own.known(step, 1)?),
            Action::IsHelper => result.push(own.is_helper.into()),
            Action::Demote => own.is_helper = true,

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
            | Action::Subgroup => {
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
        let total = limit
            .max(super::DEFAULT_STEP_LIMIT)
            .saturating_mul(TOTAL_STEPS);
        if own.steps > limit || self.total_steps > total {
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
    match super::access::check_index(index, vector.len() as u32) {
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
