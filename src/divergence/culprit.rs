//! The instruction at which a wrong result begins, in words.

use spirv::Op;

use super::log::Comparison;
use crate::analysis::Facts;
use crate::interpret::describe;
use crate::ir::{Id, Inst, grammar};
use crate::reflect::{Shader, Stage};
use crate::semantics::{Number, Scalar};
use crate::tools::Culprit;

/// Whether it computes nothing. A reduction turns each of these into the others.
pub fn only_copies(inst: &Inst) -> bool {
    use Op::{CopyMemory, CopyObject, FunctionCall, FunctionParameter, Load, Phi, Store};
    matches!(
        inst.op(),
        Load | Store | CopyMemory | CopyObject | Phi | FunctionCall | FunctionParameter
    )
}

pub fn describe_culprit(
    shader: &Shader,
    inst: &Inst,
    [x, y, z]: [u32; 3],
    comparison: &Comparison,
) -> Culprit {
    let facts = &shader.source.facts;
    let name = match facts.glsl_op(inst) {
        Some(op) => format!("{op:?}"),
        None if only_copies(inst) => "a load, a store or a phi".into(),
        None => format!("Op{}", grammar::name(inst.op())),
    };
    let invocation = match shader.stage {
        Stage::Fragment => format!("pixel ({x}, {y})"),
        Stage::Vertex => format!("vertex {x}"),
        _ => format!("global invocation ({x}, {y}, {z})"),
    };
    let mut lines = vec![
        format!("it begins at {}", describe(facts, inst)),
        format!("  in:       {invocation}"),
    ];
    let difference = comparison.differences.get(&inst.name());
    let time = difference.map_or(u64::MAX, |it| it.expected.time);
    let mut operands = Vec::new();
    for id in inst.arg_ids().filter(|_| inst.op() != Op::Phi) {
        let value = constant(facts, id).or_else(|| value_before(facts, id, time, comparison));
        operands.extend(value.map(|value| format!("%{} = {value}", id.0)));
    }
    if !operands.is_empty() {
        lines.push(format!("  operands: {}", operands.join(", ")));
    }
    if let Some(difference) = difference {
        let show = |numbers: &[Number]| match inst.condition() {
            Some(_) => format!("to %{}", numbers[0]),
            None => list(numbers.iter().map(Number::to_string)),
        };
        let actual = difference
            .actual
            .as_deref()
            .map_or("it is not reached".into(), show);
        lines.push(format!(
            "  allowed:  {}",
            show(&difference.expected.numbers)
        ));
        lines.push(format!("  actual:   {actual}"));
    }
    Culprit {
        name,
        position: facts.position(inst.name()).unwrap_or_default(),
        account: lines.join("\n"),
        is_in_vertex_stage: false,
    }
}

fn list(parts: impl Iterator<Item = String>) -> String {
    match &Vec::from_iter(parts)[..] {
        [only] => only.clone(),
        parts => format!("({})", parts.join(", ")),
    }
}

fn constant(facts: &Facts, id: Id) -> Option<String> {
    let def = facts.def(id)?;
    match def.op() {
        Op::ConstantTrue => Some("1".into()),
        Op::ConstantFalse | Op::ConstantNull => Some("0".into()),
        Op::Constant => Some(Scalar::of(facts.result_type(def)?)?.show(def.constant_bits()?)),
        Op::ConstantComposite if facts.result_type(def)?.op() == Op::TypeVector => {
            let parts: Option<Vec<_>> = def.arg_ids().map(|id| constant(facts, id)).collect();
            Some(list(parts?.into_iter()))
        }
        _ => None,
    }
}

/// The last one that the interpreter has logged before that time.
fn value_before(facts: &Facts, id: Id, time: u64, comparison: &Comparison) -> Option<String> {
    let mut parts = Vec::new();
    for stream in comparison.streams.get(&facts.def(id)?.name())? {
        let entry = stream.iter().rfind(|entry| entry.time < time)?;
        parts.push(list(entry.numbers.iter().map(Number::to_string)));
    }
    Some(list(parts.into_iter()))
}
