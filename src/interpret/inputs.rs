//! Makes up inputs that cannot crash a correct driver.
//!
//! Robust access covers neither an index into an array of descriptors nor a buffer address. So a
//! shader that has one of those is tried on the interpreter first. If a descriptor's index is out of
//! range, the seeded integers are made smaller until it is not.

use anyhow::Result;
use spirv::{Capability, Op};

use super::{Fault, Options, Stop, interpret};
use crate::reflect::{self, Descriptors, Inputs, Resource, Shader};
use crate::semantics::Cause;

/// The resources of a run. If they may still crash a driver, the reason comes with them.
pub fn safe_resources(
    shader: &Shader,
    inputs: &mut Inputs,
    options: Options,
) -> Result<(Vec<Resource>, Option<Stop>)> {
    let (mut has_addresses, mut lengths) = (false, Vec::new());
    for stage in shader.stages() {
        has_addresses |=
            (stage.source.facts).has_capability(Capability::PhysicalStorageBufferAddresses);
        lengths.extend(shortest_indexed_array(&stage)?);
    }
    let shortest = lengths.into_iter().min();
    loop {
        let resources = reflect::resources(shader, inputs)?;
        if shortest.is_none() && !has_addresses {
            return Ok((resources, None));
        }
        let stop = match interpret(shader, &resources, inputs, options) {
            Ok(run) if run.is_complete => return Ok((resources, None)),
            outcome => outcome.err(),
        };
        let cause = match &stop {
            Some(Stop::Undefined(undefined)) => match undefined.fault {
                Fault::Value { cause, .. } => Some(cause),
                _ => None,
            },
            _ => None,
        };
        let is_past_array = matches!(cause, Some(Cause::DescriptorIndex { .. }));
        match (inputs.integer_limit, shortest) {
            _ if inputs.data.is_some() => {
                return Ok((resources, stop.filter(|_| is_past_array || has_addresses)));
            }
            // Where the run ends early for another reason, the rest of it has not been seen.
            (None, Some(length)) => inputs.integer_limit = Some(length),
            (Some(limit @ 2..), _) if is_past_array => inputs.integer_limit = Some(limit / 2),
            _ => return Ok((resources, stop.filter(|_| is_past_array || has_addresses))),
        }
    }
}

/// Whether the run is known to need no robust access. One that takes long is not followed.
pub fn stays_in_bounds(
    shader: &Shader,
    resources: &[Resource],
    inputs: &Inputs,
    mut options: Options,
) -> bool {
    const STEPS: u64 = 5_000_000;
    const MAX_INVOCATIONS: u64 = 1 << 16;
    let invocations = shader.invocations(inputs);
    options.step_limit = options.step_limit.min(STEPS / invocations);
    invocations <= MAX_INVOCATIONS
        && interpret(shader, resources, inputs, options).is_ok_and(|run| run.is_complete)
}

/// The length of the shortest array of descriptors that the shader indexes with a variable.
fn shortest_indexed_array(shader: &Shader) -> Result<Option<u32>> {
    let facts = &shader.source.facts;
    let is_indexed = |variable| {
        let is_array = facts.def(variable).and_then(|def| facts.variable_type(def));
        let is_array = is_array
            .and_then(|ty| facts.def(ty)?.element_type())
            .is_some();
        let mut users = facts
            .users(variable)
            .filter(|user| user.op() != Op::EntryPoint);
        is_array
            && users.any(|user| {
                let first = user.indices().first();
                first.is_none_or(|&index| facts.index_value(index).is_none())
            })
    };
    let bindings = Descriptors::of(std::slice::from_ref(shader))?.bindings;
    let indexed = bindings.values().filter(|binding| {
        let mut declarations = binding.declarations.iter();
        declarations.any(|declaration| is_indexed(declaration.variable))
    });
    Ok(indexed.map(|binding| binding.count).min())
}
