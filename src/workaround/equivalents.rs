//! Writes an operation by means of others.
//!
//! Each rule either gives the same bits, or is the formula from which Vulkan derives the operation's
//! precision. So there is none for a division of floats: `a * (1 / b)` may be further off.
//!
//! One rule asks something of the shader: a selection that becomes a branch must have a defined
//! condition, even if its result is not used. `meaning` would show one that has not.

use spirv::{Capability, Decoration, GlslStd450Op as Glsl, Op};

use super::code::{Code, Draft, Shape, is_replaceable, noun, operands};
use super::kind::{Family, Kind, Sites};
use super::operands::partner;
use super::vectors;
use crate::analysis::Facts;
use crate::ir::{Id, Inst};

pub const EQUIVALENT: Kind = Kind {
    name: "writing operations by means of others",
    family: Family::Equivalents,
    sites: Sites::Each(|facts, inst| formula(facts, inst).is_some()),
    rewrite,
    words: |facts, site, at| {
        let formula = formula(facts, site).unwrap_or_default();
        format!("write the {} {at} as {formula}", noun(facts, site))
    },
};

const BY_WORDS: &str = "two conversions, by way of an integer of 32 bits";

/// Each comparison holds just where the other does not, also for a NaN.
const OPPOSITES: [(Op, Op); 12] = {
    use Op::*;
    [
        (IEqual, INotEqual),
        (LogicalEqual, LogicalNotEqual),
        (ULessThan, UGreaterThanEqual),
        (SLessThan, SGreaterThanEqual),
        (UGreaterThan, ULessThanEqual),
        (SGreaterThan, SLessThanEqual),
        (FOrdEqual, FUnordNotEqual),
        (FUnordEqual, FOrdNotEqual),
        (FOrdLessThan, FUnordGreaterThanEqual),
        (FUnordLessThan, FOrdGreaterThanEqual),
        (FOrdGreaterThan, FUnordLessThanEqual),
        (FUnordGreaterThan, FOrdLessThanEqual),
    ]
};

/// The rule for this instruction as a user would write it, if there is one. The operands are a, b and c.
fn formula(facts: &Facts, inst: &Inst) -> Option<&'static str> {
    use Op::*;
    if !is_replaceable(facts, inst) {
        return None;
    }
    if let Some(formula) = vectors::formula(facts, inst) {
        return Some(formula);
    }
    let shape = Shape::of_result(facts, inst)?;
    if let Some(op) = facts.glsl_op(inst) {
        return glsl_formula(facts, inst, op);
    }
    Some(match inst.op() {
        FSub | ISub => "a + -b",
        FAdd | IAdd => "a - -b",
        SNegate => "~a + 1",
        Not => "-a - 1",
        BitwiseAnd => "~(~a | ~b)",
        BitwiseOr => "~(~a & ~b)",
        BitwiseXor => "(a | b) - (a & b)",
        LogicalAnd => "!(!a || !b)",
        LogicalOr => "!(!a && !b)",
        UMod | SRem => "a - a / b * b",
        Select => "an if statement",
        ConvertFToS | ConvertFToU if shape.width < 32 => BY_WORDS,
        ConvertSToF | ConvertUToF if Shape::of_value(facts, inst.id_at(0)?)?.width < 32 => BY_WORDS,
        ShiftLeftLogical if is_plain_shift(facts, inst, shape) => "bitfieldInsert(0, a, b, 32 - b)",
        ShiftRightLogical | ShiftRightArithmetic if is_plain_shift(facts, inst, shape) => {
            "bitfieldExtract(a, b, 32 - b)"
        }
        op if partner(&OPPOSITES, op).is_some() => {
            "the negation of its opposite, as !(a >= b) for a < b"
        }
        _ => return None,
    })
}

fn glsl_formula(facts: &Facts, inst: &Inst, op: Glsl) -> Option<&'static str> {
    use Glsl::*;
    // An integer operand may differ from the result in its sign.
    let is_of_one_type = operands(inst)
        .iter()
        .all(|&it| facts.type_of(it) == inst.ty());
    let is_precise = facts.is_decorated(inst.result()?, Decoration::NoContraction);
    Some(match op {
        Length => "sqrt(dot(a, a))",
        Distance => "length(a - b)",
        _ if !is_of_one_type => return None,
        FMin => "-max(-a, -b)",
        FMax => "-min(-a, -b)",
        SMin | UMin => "b < a ? b : a",
        SMax | UMax => "a < b ? b : a",
        FClamp | SClamp | UClamp => "min(max(a, b), c)",
        SAbs => "max(a, -a)",
        Floor => "-ceil(-a)",
        Ceil => "-floor(-a)",
        Fract => "a - floor(a)",
        FMix => "a * (1 - c) + b * c",
        Fma if !is_precise => "a * b + c",
        Normalize => "a * inversesqrt(dot(a, a))",
        _ => return None,
    })
}

/// Vulkan has bit fields only of 32 bits, and a kernel has none.
fn is_plain_shift(facts: &Facts, inst: &Inst, shape: Shape) -> bool {
    let [base, amount] = operands(inst)[..] else {
        return false;
    };
    facts.has_capability(Capability::Shader)
        && shape.width == 32
        && facts.type_of(base) == Some(shape.ty)
        && Shape::of_value(facts, amount).is_some_and(|amount| amount.width == 32)
}

fn rewrite(draft: &mut Draft, site: &Inst) -> Option<()> {
    let mut code = Code::before(draft, site);
    let (facts, operands) = (code.facts, operands(site));
    let value = if vectors::formula(facts, site).is_some() {
        vectors::write(&mut code, &operands)?
    } else if let Some(op) = facts.glsl_op(site) {
        write_glsl(&mut code, op, Shape::of_result(facts, site)?, &operands)?
    } else {
        write_core(&mut code, Shape::of_result(facts, site)?, &operands)?
    };
    code.finish(value);
    Some(())
}

fn write_core(code: &mut Code, shape: Shape, operands: &[Id]) -> Option<Id> {
    use Op::*;
    let (op, ty) = (code.site.op(), shape.ty);
    let with_negated = |code: &mut Code, other, negate, [a, b]: [Id; 2]| {
        let negated = code.op(negate, ty, &[b]);
        code.op(other, ty, &[a, negated])
    };
    let by_de_morgan = |code: &mut Code, other, not, both: [Id; 2]| {
        let negated = both.map(|value| code.op(not, ty, &[value]));
        let joined = code.op(other, ty, &negated);
        code.op(not, ty, &[joined])
    };
    let with_one = |code: &mut Code, first, second, a| {
        let both = [code.op(first, ty, &[a]), code.one(shape)?];
        Some(code.op(second, ty, &both))
    };
    Some(match (op, operands) {
        (FSub, &[a, b]) => with_negated(code, FAdd, FNegate, [a, b]),
        (FAdd, &[a, b]) => with_negated(code, FSub, FNegate, [a, b]),
        (ISub, &[a, b]) => with_negated(code, IAdd, SNegate, [a, b]),
        (IAdd, &[a, b]) => with_negated(code, ISub, SNegate, [a, b]),
        (SNegate, &[a]) => with_one(code, Not, IAdd, a)?,
        (Not, &[a]) => with_one(code, SNegate, ISub, a)?,
        (BitwiseAnd, &[a, b]) => by_de_morgan(code, BitwiseOr, Not, [a, b]),
        (BitwiseOr, &[a, b]) => by_de_morgan(code, BitwiseAnd, Not, [a, b]),
        (LogicalAnd, &[a, b]) => by_de_morgan(code, LogicalOr, LogicalNot, [a, b]),
        (LogicalOr, &[a, b]) => by_de_morgan(code, LogicalAnd, LogicalNot, [a, b]),
        (BitwiseXor, _) => {
            let both = [BitwiseOr, BitwiseAnd].map(|op| code.op(op, ty, operands));
            code.op(ISub, ty, &both)
        }
        (UMod | SRem, &[a, b]) => {
            let quotient = code.op(if op == UMod { UDiv } else { SDiv }, ty, operands);
            let multiple = code.op(IMul, ty, &[quotient, b]);
            code.op(ISub, ty, &[a, multiple])
        }
        (ConvertFToS, &[a]) => convert_by_words(code, shape, [op, SConvert], a),
        (ConvertFToU, &[a]) => convert_by_words(code, shape, [op, UConvert], a),
        (ConvertSToF, &[a]) => convert_by_words(code, shape, [SConvert, op], a),
        (ConvertUToF, &[a]) => convert_by_words(code, shape, [UConvert, op], a),
        (Select, &[a, b, c]) if Shape::of_value(code.facts, a)?.count == 1 => {
            code.pick(ty, [a, b, c])
        }
        (Select, &[a, b, c]) => code.build(shape, |code, index| {
            let [a, b, c] = [a, b, c].map(|value| code.component(value, index));
            Some(code.pick(shape.scalar, [a?, b?, c?]))
        })?,
        (ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic, &[a, b]) => code
            .build(shape, |code, index| {
                shift_component(code, shape, [a, b], index)
            })?,
        _ => {
            let opposite = code.op(partner(&OPPOSITES, op)?, ty, operands);
            code.op(LogicalNot, ty, &[opposite])
        }
    })
}

fn convert_by_words(code: &mut Code, shape: Shape, steps: [Op; 2], value: Id) -> Id {
    // A kernel's integer types have no sign.
    let is_signed = steps.contains(&Op::SConvert) && code.facts.has_capability(Capability::Shader);
    let globals = &mut code.draft.editor.globals;
    let mut wide = globals.integer_type(32, is_signed);
    if shape.count > 1 {
        wide = globals.vector_type(wide, shape.count);
    }
    let between = code.op(steps[0], wide, &[value]);
    code.op(steps[1], shape.ty, &[between])
}

fn shift_component(code: &mut Code, shape: Shape, [a, b]: [Id; 2], index: u32) -> Option<Id> {
    let amount_type = Shape::of_value(code.facts, b)?.scalar;
    let globals = &mut code.draft.editor.globals;
    let (width, zero) = (
        globals.number(amount_type, 32),
        globals.number(shape.scalar, 0),
    );
    let (base, amount) = (code.component(a, index)?, code.component(b, index)?);
    let rest = code.op(Op::ISub, amount_type, &[width, amount]);
    let (op, operands) = match code.site.op() {
        Op::ShiftLeftLogical => (Op::BitFieldInsert, &[zero, base, amount, rest][..]),
        Op::ShiftRightLogical => (Op::BitFieldUExtract, &[base, amount, rest][..]),
        _ => (Op::BitFieldSExtract, &[base, amount, rest][..]),
    };
    Some(code.op(op, shape.scalar, operands))
}

fn write_glsl(code: &mut Code, op: Glsl, shape: Shape, operands: &[Id]) -> Option<Id> {
    use Glsl::*;
    let ty = shape.ty;
    let mirrored = |code: &mut Code, other| {
        let negated = Vec::from_iter(operands.iter().map(|&it| code.op(Op::FNegate, ty, &[it])));
        let result = code.glsl(other, ty, &negated)?;
        Some(code.op(Op::FNegate, ty, &[result]))
    };
    let second_if = |code: &mut Code, comparison, [a, b]: [Id; 2]| {
        let truth = code.truth_type(shape);
        let condition = code.op(comparison, truth, &[a, b]);
        Some(code.op(Op::Select, ty, &[condition, b, a]))
    };
    let clamped = |code: &mut Code, [max, min]: [Glsl; 2], [a, b, c]: [Id; 3]| {
        let raised = code.glsl(max, ty, &[a, b])?;
        code.glsl(min, ty, &[raised, c])
    };
    let square = |code: &mut Code, a| {
        let is_scalar = Shape::of_value(code.facts, a)?.count == 1;
        let op = if is_scalar { Op::FMul } else { Op::Dot };
        Some(code.op(op, shape.scalar, &[a, a]))
    };
    match (op, operands) {
        (FMin, _) => mirrored(code, FMax),
        (FMax, _) => mirrored(code, FMin),
        (Floor, _) => mirrored(code, Ceil),
        (Ceil, _) => mirrored(code, Floor),
        (SMin, &[a, b]) => second_if(code, Op::SGreaterThan, [a, b]),
        (UMin, &[a, b]) => second_if(code, Op::UGreaterThan, [a, b]),
        (SMax, &[a, b]) => second_if(code, Op::SLessThan, [a, b]),
        (UMax, &[a, b]) => second_if(code, Op::ULessThan, [a, b]),
        (FClamp, &[a, b, c]) => clamped(code, [FMax, FMin], [a, b, c]),
        (SClamp, &[a, b, c]) => clamped(code, [SMax, SMin], [a, b, c]),
        (UClamp, &[a, b, c]) => clamped(code, [UMax, UMin], [a, b, c]),
        (SAbs, &[a]) => {
            let negated = code.op(Op::SNegate, ty, &[a]);
            code.glsl(SMax, ty, &[a, negated])
        }
        (Fract, &[a]) => {
            let whole = code.glsl(Floor, ty, &[a])?;
            Some(code.op(Op::FSub, ty, &[a, whole]))
        }
        (FMix, &[a, b, c]) => {
            let one = code.one(shape)?;
            let rest = code.op(Op::FSub, ty, &[one, c]);
            let terms = [[a, rest], [b, c]].map(|factors| code.op(Op::FMul, ty, &factors));
            Some(code.op(Op::FAdd, ty, &terms))
        }
        (Fma, &[a, b, c]) => {
            let product = code.op(Op::FMul, ty, &[a, b]);
            Some(code.op(Op::FAdd, ty, &[product, c]))
        }
        (Length, &[a]) => {
            let square = square(code, a)?;
            code.glsl(Sqrt, ty, &[square])
        }
        (Distance, &[a, b]) => {
            let difference = code.op(Op::FSub, code.facts.type_of(a)?, &[a, b]);
            code.glsl(Length, ty, &[difference])
        }
        (Normalize, &[a]) => {
            let square = square(code, a)?;
            let scale = code.glsl(InverseSqrt, shape.scalar, &[square])?;
            let scale = code.splat(shape, scale)?;
            Some(code.op(Op::FMul, ty, &[a, scale]))
        }
        _ => None,
    }
}
