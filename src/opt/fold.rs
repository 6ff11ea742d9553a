//! Computes an instruction from constant operands. Whatever is undefined, or could differ from
//! one device to the next, is not computed.

use spirv::{Decoration, Op};

use super::Constant;
use super::scalar::{self, Number};
use crate::analysis::Facts;
use crate::ir::{Id, Inst, Word};

/// The value of `inst`, given the known ones among its operands.
pub fn fold(
    facts: &Facts,
    inst: &Inst,
    known: &dyn Fn(Id) -> Option<Constant>,
) -> Option<Constant> {
    let (op, start) = inst.operation();
    // An extended instruction's operands follow its set and its number.
    let start = if facts.glsl_op(inst).is_some() {
        2
    } else {
        start
    };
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
        (Op::Any, [_]) => Some(Constant::Scalar(
            components().any(|part| part != Constant::Scalar(0)).into(),
        )),
        (Op::All, [_]) => Some(Constant::Scalar(
            components().all(|part| part != Constant::Scalar(0)).into(),
        )),
        _ => componentwise(facts, inst, ty, &ids, &values),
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

fn componentwise(
    facts: &Facts,
    inst: &Inst,
    ty: &Inst,
    ids: &[Id],
    values: &[Constant],
) -> Option<Constant> {
    let scalar_type = |ty: &Inst| {
        let scalar = if ty.op() == Op::TypeVector {
            facts.def(ty.element_type()?)?
        } else {
            ty
        };
        // A second operand of a float type names an encoding other than IEEE 754.
        let is_plain = scalar.op() != Op::TypeFloat || scalar.args().len() == 1;
        if scalar.op() == Op::TypeBool {
            Some(1)
        } else {
            scalar.width().filter(|_| is_plain)
        }
    };
    let result = inst.result()?;
    if [Decoration::FPRoundingMode, Decoration::SaturatedConversion]
        .into_iter()
        .any(|mark| facts.is_decorated(result, mark))
    {
        return None;
    }
    let (op, width) = (inst.operation().0, scalar_type(ty)?);
    let widths: Vec<u32> = ids
        .iter()
        .map(|&id| scalar_type(facts.type_def(id)?))
        .collect::<Option<_>>()?;
    let count = ty.component_count().unwrap_or(1) as usize;
    let component = |index: usize| {
        let operand = |(value, &width): (&Constant, &u32)| {
            let part = match value.parts() {
                parts if parts.len() == count => &parts[index],
                [only] if op != Op::Bitcast => only,
                _ => return None,
            };
            Some(Number {
                bits: part.bits()?,
                width,
            })
        };
        let operands: Vec<Number> = values
            .iter()
            .zip(&widths)
            .map(operand)
            .collect::<Option<_>>()?;
        let exact = match facts.glsl_op(inst) {
            Some(op) => scalar::glsl(op, &operands),
            None => scalar::exact(op, &operands, width),
        };
        let rounded = || scalar::rounded(op, &operands, width).filter(|_| !facts.sets_rounding());
        exact.or_else(rounded).map(Constant::Scalar)
    };
    if ty.op() == Op::TypeVector {
        (0..count)
            .map(component)
            .collect::<Option<_>>()
            .map(Constant::Composite)
    } else {
        component(0)
    }
}
