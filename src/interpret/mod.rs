//! A reference interpreter: runs a shader on the CPU, and knows what the specification leaves open.
//!
//! A run ends in one of three ways. It is *defined*, and gives what each output may hold. It is
//! *undefined*, which is the shader's fault. Or it needs something that is *not supported* here.
//!
//! The module is first turned into a [`program::Program`]: a list of steps over a flat array of
//! scalars. Each invocation then runs alone until it reaches an instruction that involves others,
//! such as a barrier or a derivative; see `schedule`.
//!
//! An invocation that branches on an unspecified value is *lost*. It is not followed further, and
//! all that it could have written is unspecified.
//!
//! What an atomic operation returns is unspecified if another invocation could have come first.
//! That shows only once the other has run, so such a run is repeated with that knowledge.

mod access;
mod atomics;
mod buffer;
mod compare;
mod fault;
mod images;
mod inputs;
mod machine;
mod objects;
mod program;
mod races;
mod sampling;
mod schedule;
mod stages;
mod steps;
mod subgroups;
mod trace;
mod types;

pub use buffer::Output;
pub use compare::Mismatch;
pub use fault::{Fault, Stop};
pub use inputs::safe_resources;
pub use trace::Trace;

use crate::ir::Set;
use crate::reflect::{Inputs, Resource, Shader};
use machine::Machine;
use program::Program;
use races::Contended;

const DEFAULT_STEP_LIMIT: u64 = 10_000_000;
pub const DEFAULT_SUBGROUP_SIZE: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// A power of two, up to 128.
    pub subgroup_size: u32,
    /// The most steps of one invocation. All together may take 20 times as many.
    pub step_limit: u64,
    pub is_traced: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            subgroup_size: DEFAULT_SUBGROUP_SIZE,
            step_limit: DEFAULT_STEP_LIMIT,
            is_traced: false,
        }
    }
}

/// A run that is defined, as far as it could be followed.
pub struct Run {
    pub outputs: Vec<Output>,
    /// Whether every branch and every address was known. If not, a device may run code, or reach
    /// memory, that the interpreter has not judged.
    pub is_complete: bool,
    /// The steps of the longest invocation.
    pub most_steps: u64,
    pub trace: Option<Trace>,
    /// The workgroups, quads or vertices that make it incomplete.
    unfollowed: Set<u64>,
}

impl Run {
    /// Runs another version of the shader on the same inputs. It may take many more steps.
    ///
    /// An unspecified value can hide a fault that shows once a tool has folded it. So the other run
    /// is not undefined where this one was not followed, or has an unspecified output.
    pub fn run_version(
        &self,
        version: &Shader,
        resources: &[Resource],
        inputs: &Inputs,
        mut options: Options,
    ) -> Result<Self, Stop> {
        options.step_limit = 10 * self.most_steps + 100_000;
        run(version, resources, inputs, options, Some(self))
    }
}

pub fn interpret(
    shader: &Shader,
    resources: &[Resource],
    inputs: &Inputs,
    options: Options,
) -> Result<Run, Stop> {
    run(shader, resources, inputs, options, None)
}

fn run(
    shader: &Shader,
    resources: &[Resource],
    inputs: &Inputs,
    options: Options,
    original: Option<&Run>,
) -> Result<Run, Stop> {
    let program = Program::new(shader, resources)?;
    let mut contended = Contended::default();
    loop {
        let mut machine = Machine::new(&program, resources, inputs, options, &contended, original);
        machine.run_stage()?;
        if machine.races.contended == contended {
            return machine.finish();
        }
        contended = machine.races.contended;
    }
}
