//! Computes an instruction from constant operands. Whatever is undefined, or could differ from
//! one device to the next, is not computed.

use spirv::{Decoration, Op};

use super::Constant;
use crate::analysis::Facts;
use crate::ir::{Id, Inst, Word};
use crate::semantics::{self, Decorations, Number, Operand, Operation, Scalar, Shape, Value};

/// The value of `inst`, given the known ones among its operands.
pub fn fold(
    facts: &Facts,
    inst: &Inst,
    known: &dyn Fn(Id) -> Option<Constant>,
) -> Option<Constant> {
    let (op, start) = inst.operation();
    // An extended instruction's operands follow its set and its number.
    let is_extended = facts.glsl_op(inst).is_some();
    let start = if is_extended { 2 } else { start };
    let args = inst.args().get(start..).filter(|_| !inst.is_opaque())?;
    let ids: Vec<Id> = args.iter().filter_map(|word| word.id()).collect();
    let literals = || {
        args.iter()
            .filter(|word| matches!(word, Word::Literal(_)))
            .map(|word| word.value() as usize)
    };
    if let (Op::Select, &[condition, yes, no]) = (op, &ids[..])
        && let Some(Constant::Scalar(bits)) = known(condition)
    {
        return known(if bits != 0 { yes } else { no })
            .filter(|_| inst.ty().is_some_and(|ty| Constant::fits(facts, ty)));
    }
    let values: Vec<Constant> = ids.iter().map(|&id| known(id)).collect::<Option<_>>()?;
    let ty = facts.def(inst.ty().filter(|&ty| Constant::fits(facts, ty))?)?;
    let is_vector = ty.op() == Op::TypeVector;
    let components = || values.iter().flat_map(Constant::parts).cloned();
    match (op, &values[..]) {
        (Op::CopyObject | Op::CopyLogical, [value]) => Some(value.clone()),
        (Op::CompositeConstruct, _) if is_vector => {
            Some(Constant::Composite(components().collect()))
        }
        (Op::CompositeConstruct, _) => Some(Constant::Composite(values.into())),
        (Op::CompositeExtract, [whole]) => literals()
            .try_fold(whole, |whole, index| whole.parts().get(index))
            .cloned(),
        (Op::CompositeInsert, [part, whole]) => replaced(whole, &Vec::from_iter(literals()), part),
        (Op::VectorExtractDynamic, [whole, index]) => whole
            .parts()
            .get(usize::try_from(index.bits()?).ok()?)
            .cloned(),
        (Op::VectorInsertDynamic, [whole, part, index]) => {
            replaced(whole, &[usize::try_from(index.bits()?).ok()?], part)
        }
        (Op::VectorShuffle, _) => literals()
            .map(|index| components().nth(index))
            .collect::<Option<_>>()
            .map(Constant::Composite),
        _ => arithmetic(facts, inst, ty, &ids, &values),
    }
}

fn replaced(whole: &Constant, path: &[usize], part: &Constant) -> Option<Constant> {
    let Some((&index, rest)) = path.split_first() else {
        return Some(part.clone());
    };
    let Constant::Composite(parts) = whole else {
        return None;
    };
    let mut parts = parts.to_vec();
    parts[index] = replaced(parts.get(index)?, rest, part)?;
    Some(Constant::Composite(parts.into()))
}

/// The shape of a scalar or vector type.
fn shape(facts: &Facts, ty: &Inst) -> Option<Shape> {
    if ty.op() != Op::TypeVector {
        return Some(Shape::vector(Scalar::computable(ty)?, 1));
    }
    let scalar = Scalar::computable(facts.def(ty.element_type()?)?)?;
    Some(Shape::vector(scalar, ty.component_count()? as usize))
}

fn arithmetic(
    facts: &Facts,
    inst: &Inst,
    ty: &Inst,
    ids: &[Id],
    constants: &[Constant],
) -> Option<Constant> {
    let id = inst.result()?;
    let has = |mark| facts.is_decorated(id, mark);
    if has(Decoration::FPRoundingMode) || has(Decoration::SaturatedConversion) {
        return None;
    }
    let operation = match facts.glsl_op(inst) {
        Some(op) => Operation::Glsl(op),
        None => Operation::Core(inst.operation().0),
    };
    let mut values: Vec<Vec<Value>> = Vec::new();
    for constant in constants {
        let parts = constant.parts().iter();
        values.push(Option::from_iter(
            parts.map(|part| part.bits().map(Value::Exact)),
        )?);
    }
    let mut operands = Vec::new();
    for (&id, values) in ids.iter().zip(&values) {
        let shape = shape(facts, facts.type_def(id)?)?;
        operands.push(Operand { values, shape });
    }
    let (result, mut computed) = (shape(facts, ty)?, Vec::new());
    let decorations = Decorations::default();
    semantics::evaluate(operation, &operands, result, decorations, &mut computed).ok()?;
    if computed.len() != result.count {
        return None;
    }
    let component = |(index, value)| match Number::new(value, result.scalar).settled().value {
        Value::Exact(bits) => Some(Constant::Scalar(bits)),
        Value::Range(_) if !facts.sets_rounding() => {
            let numbers = operands.iter().map(|operand| operand.component(index));
            let numbers: Vec<_> = numbers.collect::<Option<_>>()?;
            semantics::nearest(operation, &numbers, result.scalar).map(Constant::Scalar)
        }
        _ => None,
    };
    let mut parts = computed.into_iter().enumerate().map(component);
    if ty.op() == Op::TypeVector {
        parts.collect::<Option<_>>().map(Constant::Composite)
    } else {
        parts.next()?
    }
}
