//! The state of a run and of its invocations, and how the run ends.

use super::budget::{Budget, ENTRY_BYTES};
use super::buffer::{Buffer, Written};
use super::fault::{Excess, Fault, Halt, Stop, Undefined, describe};
use super::history::Trace;
use super::program::Program;
use super::races::{Clock, Contended, Races, Who};
use super::run::{Options, Run};
use super::scene::{Quad, Scene};
use super::step::{Register, Step};
use crate::ir::{Map, Set};
use crate::reflect::{Inputs, Resource, Robustness, Stage};
use crate::semantics::{self, Doubt, Number, Operand, Scalar, Value};

/// All that the invocations of a run have in common.
pub struct Machine<'a> {
    pub program: &'a Program<'a>,
    pub resources: &'a [Resource],
    pub inputs: &'a Inputs,
    pub options: Options,
    pub robustness: Robustness,
    pub overruns: Overruns,
    /// By the first resource of each memory.
    pub buffers: Vec<Buffer>,
    /// The `Workgroup` variables of the current workgroup.
    pub shared: Vec<Value>,
    /// Whether anything may have been written to them.
    pub is_shared_unspecified: bool,
    pub races: Races,
    /// What the run before this one has learned about atomics.
    pub contended: &'a Contended,
    /// The descriptor that was chosen by each subgroup, at each place where its invocations must agree.
    pub descriptor_choices: Map<(u32, Vec<Frame>), u32>,
    /// What a vertex stage has given, and the current quad of that.
    pub scene: Option<&'a Scene>,
    pub quad: Option<Quad>,
    /// Whether the current group has done anything that another might do otherwise.
    pub has_read_input: bool,
    /// The last group that has written to a resource.
    pub last_writer: Option<u64>,
    /// The number of the current workgroup, quad or vertex.
    pub group: u64,
    /// Those in which a branch or an address has hung on an unspecified value.
    pub unfollowed: Set<u64>,
    /// Those in which an operation that may trap has had an unspecified result.
    pub unsure_of_traps: Set<u64>,
    /// The run of the shader that this one is a version of.
    pub original: Option<&'a Run>,
    pub trace: Option<Trace>,
    pub budget: Budget,
    /// The memory that does not grow with the run.
    pub fixed_bytes: usize,
    pub most_steps: u64,
    /// Where a result is put together.
    pub scratch: Vec<Value>,
}

/// The resources with accesses past their ends. A run that finds more is repeated with that knowledge.
#[derive(Clone, Default, PartialEq)]
pub struct Overruns {
    pub read_nearby: Set<usize>,
    pub written: Set<usize>,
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
        budget: Budget,
    ) -> Self {
        Self {
            program,
            resources,
            inputs,
            options,
            robustness: inputs.robustness(),
            overruns: Overruns::default(),
            buffers: Buffer::of_all(resources, &program.aliases),
            shared: Vec::new(),
            is_shared_unspecified: false,
            races: Races::new(contended.clone(), options.subgroup_size),
            contended,
            descriptor_choices: Map::default(),
            scene: None,
            quad: None,
            has_read_input: false,
            last_writer: None,
            group: 0,
            unfollowed: Set::default(),
            unsure_of_traps: Set::default(),
            original,
            trace: options.is_traced.then(Trace::default),
            budget,
            fixed_bytes: 0,
            most_steps: 0,
            scratch: Vec::new(),
        }
    }

    pub fn spend(&mut self, work: u64) -> Result<(), Excess> {
        if !self.budget.spend(work) {
            return Ok(());
        }
        let written: usize = self.buffers.iter().map(|it| it.written.len()).sum();
        let entries = written
            + self.races.history.len()
            + self.races.contended.len()
            + self.descriptor_choices.len();
        self.budget
            .check(self.fixed_bytes + entries * ENTRY_BYTES, 0)
    }

    /// Ends the run, or only gives up the invocation.
    pub fn halt(&mut self, invocation: &mut Invocation, halt: Halt) -> Result<(), Stop> {
        let instruction = || self.describe_step(invocation.next);
        match halt {
            Halt::NotSupported(None) => return Err(Stop::NotSupported(instruction())),
            Halt::NotSupported(Some(what)) => {
                return Err(Stop::NotSupported(format!("{what}, in {}", instruction())));
            }
            Halt::Excess(excess) => return Err(excess.into()),
            // A helper may read what it has not been able to write.
            Halt::Fault(Fault::Value { .. }, _) if invocation.is_helper => {}
            Halt::Fault(fault, _) if self.may_be_in_original(&fault) => {}
            Halt::Fault(fault, source) => {
                let undefined =
                    self.undefined(fault, Some(invocation.next), source, invocation.who);
                return Err(Stop::Undefined(undefined.into()));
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

    fn is_open_in_original(&self, output: &str, offset: usize, ty: Scalar) -> bool {
        let mut outputs = self.original.iter().flat_map(|original| &original.outputs);
        outputs.any(|own| own.name == output && !own.read(offset, ty).is_known())
    }

    fn undefined(
        &self,
        fault: Fault,
        at: Option<usize>,
        source: Option<u32>,
        who: Who,
    ) -> Undefined {
        let source = source.map(|step| step as usize);
        let is_race = matches!(fault, Fault::Race { .. });
        let source = source.filter(|&source| is_race || Some(source) != at);
        Undefined {
            fault,
            instruction: at.map(|step| self.describe_step(step)),
            source: source.map(|step| self.describe_step(step)),
            invocation: self.describe_invocation(who),
            place: self.place_of(who),
            sites: [at, source].map(|step| Some(self.program.steps[step?].inst.clone())),
        }
    }

    fn describe_step(&self, step: usize) -> String {
        describe(self.program.facts, &self.program.steps[step].inst)
    }

    pub fn workgroup_size(&self) -> [u32; 3] {
        self.program.workgroup_size
    }

    pub fn has_known_helpers(&self) -> bool {
        self.quad.is_none_or(|quad| quad.has_known_helpers)
    }

    pub fn pixel(&self, who: Who) -> [u32; 2] {
        let [columns, rows] = self.inputs.extent().map(|size| size.div_ceil(2));
        let [x, y, _] = split(who.group, [columns, rows, 1]).map(|place| 2 * place as u32);
        [x + who.index % 2, y + who.index / 2]
    }

    pub fn describe_invocation(&self, who: Who) -> String {
        let show = |[x, y, z]: [u64; 3]| format!("({x}, {y}, {z})");
        match self.program.shader.stage {
            Stage::Fragment => {
                let [x, y] = self.pixel(who);
                format!("pixel ({x}, {y})")
            }
            Stage::Vertex => format!("vertex {}", who.group),
            _ => format!(
                "invocation {} of workgroup {}",
                show(split(who.index.into(), self.workgroup_size())),
                show(split(who.group, self.inputs.groups))
            ),
        }
    }

    /// The resource through which a number of a memory has been written, and its offset there.
    pub fn destination(&self, offset: usize, written: &Written) -> (&Resource, usize) {
        let index = written.resource as usize;
        (
            &self.resources[index],
            offset - self.program.aliases[index].start,
        )
    }

    fn first_undefined_output(&self) -> Option<Undefined> {
        for buffer in self.buffers.iter().filter(|it| !it.is_unspecified) {
            for (&offset, written) in &buffer.written {
                let (resource, offset) = self.destination(offset, written);
                if let Value::Doubt(Doubt::Undefined { cause, origin }) = written.number.value
                    && !self.is_open_in_original(&resource.name, offset, written.number.ty)
                {
                    let reaches = format!("the output {} at byte {offset}", resource.name);
                    let fault = Fault::Value { cause, reaches };
                    let at = written.step.map(|step| step as usize);
                    return Some(self.undefined(fault, at, origin, written.who));
                }
            }
        }
        None
    }

    /// The outputs, unless one of them is left with an undefined value that is not tolerated.
    pub fn finish(mut self) -> Result<Run, Stop> {
        let undefined = match self.first_undefined_output() {
            Some(undefined) if !self.options.tolerates_undefined_outputs => {
                return Err(Stop::Undefined(undefined.into()));
            }
            undefined => undefined,
        };
        self.races.history = Map::default();
        self.buffers.iter_mut().for_each(Buffer::split_packed);
        let trace = self.take_trace();
        let (program, mut outputs) = (self.program, Vec::new());
        for (index, (resource, alias)) in self.resources.iter().zip(&program.aliases).enumerate() {
            if resource.is_output {
                let mut later = program.aliases[index + 1..].iter();
                let buffer = if later.any(|other| other.memory == alias.memory) {
                    self.buffers[alias.memory].clone()
                } else {
                    std::mem::take(&mut self.buffers[alias.memory])
                };
                let mut output = buffer.into_output(resource, index, alias.start, program.controls);
                output.is_partial = program.is_sampled;
                outputs.push(output);
            }
        }
        Ok(Run {
            outputs,
            is_complete: self.unfollowed.is_empty(),
            most_steps: self.most_steps,
            trace,
            undefined,
            unfollowed: self.unfollowed,
            unsure_of_traps: self.unsure_of_traps,
        })
    }
}

/// Splits an index into its place along each axis, the first of which changes fastest.
pub fn split(mut index: u64, sizes: [u32; 3]) -> [u64; 3] {
    sizes.map(|size| {
        let place = index % u64::from(size.max(1));
        index /= u64::from(size.max(1));
        place
    })
}
