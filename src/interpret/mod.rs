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
mod execute;
mod fault;
mod history;
mod images;
mod inputs;
mod machine;
mod objects;
mod program;
mod races;
mod run;
mod sampling;
mod schedule;
mod stages;
mod step;
mod subgroups;
mod trace;
mod translate;
mod types;

pub use buffer::Output;
pub use compare::Mismatch;
pub use fault::{Fault, Stop, describe};
pub use history::Trace;
pub use inputs::{safe_resources, stays_in_bounds};
pub use run::{DEFAULT_SUBGROUP_SIZE, Options, Run};

use crate::reflect::{Inputs, Resource, Shader};
use machine::Machine;
use program::Program;
use races::Contended;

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
