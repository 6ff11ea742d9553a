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
mod addresses;
mod atomics;
mod blocks;
mod bounds;
mod budget;
mod buffer;
mod compare;
mod controls;
mod cooperative;
mod distribution;
mod execute;
mod fault;
mod filtering;
mod history;
mod images;
mod inputs;
mod machine;
mod objects;
mod pointers;
mod ports;
mod program;
mod races;
mod raster;
mod run;
mod sample;
mod sampling;
mod scene;
mod schedule;
mod stages;
mod step;
mod subgroups;
mod texels;
mod trace;
mod translate;
mod traps;
mod types;

pub use buffer::Output;
pub use compare::Mismatch;
pub use fault::{Fault, Stop, Undefined, describe};
pub use history::Trace;
pub use inputs::{safe_resources, stays_in_bounds};
pub use run::{DEFAULT_SUBGROUP_SIZE, Options, Run};

use spirv::Op;

use crate::ir::Inst;
use crate::reflect::{Inputs, Resource, Shader};
use budget::Budget;
use distribution::Distribution;
use machine::{Machine, Overruns};
use program::Program;
use races::Contended;
use scene::Scene;

impl Run {
    /// Runs another version of the shader on the same inputs. It may take many more steps.
    ///
    /// An unspecified value can hide a fault that shows once a tool has folded it. So the other run
    /// is not undefined where this one was not followed, or has an output that is not known.
    ///
    /// It computes with infinities as IEEE 754 says, as a device may. So one that it makes is seen.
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
    check_array_lengths(shader)?;
    let untraced = Options {
        is_traced: false,
        ..options
    };
    let scene = Scene::of(shader, resources, inputs, &|vertex, resources, inputs| {
        interpret(vertex, resources, inputs, untraced)
    })?;
    let mut budget = Budget::new(options.step_limit);
    let mut run_with = |is_scattered: bool| {
        let distribution = Distribution {
            subgroup_size: options.subgroup_size as usize,
            is_scattered,
        };
        let mut controls = controls::of_shader(shader);
        for mode in &mut controls.0 {
            mode.keeps_infinities |= original.is_some();
        }
        let program = Program::new(shader, resources, inputs, controls, distribution)?;
        let mut contended = Contended::default();
        let mut overruns = Overruns::default();
        loop {
            let mut machine = Machine::new(
                &program, resources, inputs, options, &contended, original, budget,
            );
            machine.overruns = overruns.clone();
            machine.scene = scene.as_ref();
            machine.run_stage()?;
            budget = machine.budget;
            if machine.races.contended == contended && machine.overruns == overruns {
                return machine.finish();
            }
            overruns = machine.overruns;
            contended = machine.races.contended;
        }
    };
    let mut run = run_with(false)?;
    if shader.source.facts.has_global(Op::TypeCooperativeMatrixKHR) {
        run.keep_what_agrees(run_with(true)?);
    }
    if let Some(scene) = scene {
        scene.conclude(&mut run);
    }
    Ok(run)
}

/// A validator sees only the lengths that are literals.
fn check_array_lengths(shader: &Shader) -> Result<(), Stop> {
    let source = &shader.source;
    let mut arrays = source.facts.globals_of(Op::TypeArray);
    match arrays
        .find(|array| source.is_empty_array(array))
        .and_then(Inst::result)
    {
        Some(id) => Err(Stop::NotSupported(format!(
            "arrays with a length below 1, as %{} is with these specialization constants; give them values with --spec",
            id.0
        ))),
        None => Ok(()),
    }
}
