//! Edits that leave an operation as it is, and change how it gets its operands. An optimizer's rule
//! that looks for a constant, or for one instruction that feeds another, then no longer fits.

use spirv::{Op, StorageClass};

use super::code::{
    Code, Draft, Shape, is_between, is_float_arithmetic, is_per_component, noun, operands,
    placed_operands,
};
use super::helpers::HIDDEN_ONE;
use super::kind::{Family, Kind, Sites};
use crate::analysis::Facts;
use crate::ir::{Id, Inst};

pub const SWAP: Kind = Kind {
    name: "swapping operands",
    family: Family::Spelling,
    sites: Sites::Each(|_, inst| {
        mirror(inst.op()).is_some() && matches!(operands(inst)[..], [a, b] if a != b)
    }),
    rewrite: |draft, site| {
        let swapped = site.with_operation(mirror(site.op())?, site.arg_ids().rev());
        draft.editor.set(site, swapped);
        Some(())
    },
    words: |facts, site, at| match mirror(site.op()) == Some(site.op()) {
        true => format!("swap the operands of the {} {at}", noun(facts, site)),
        false => format!("turn the comparison {at} around, as from a < b to b > a"),
    },
};

pub const COPY: Kind = Kind {
    name: "copying operands to variables",
    family: Family::Spelling,
    sites: Sites::Each(|facts, inst| !copyable(facts, inst).is_empty()),
    rewrite: copy_operands,
    words: |facts, site, at| {
        let noun = noun(facts, site);
        format!("copy each operand of the {noun} {at} to a variable of its own first")
    },
};

pub const HIDE: Kind = Kind {
    name: "hiding operands from the optimizer",
    family: Family::Hiding,
    sites: Sites::Each(|facts, inst| !hideable(facts, inst).is_empty()),
    rewrite: hide_operands,
    words: |facts, site, at| {
        let which = match hideable(facts, site)[..] {
            [(_, value, _)] if !facts.is_code(value) => "the constant",
            [(_, value, _), ..] if !facts.is_code(value) => "each constant",
            _ => "each operand",
        };
        let noun = noun(facts, site);
        format!("multiply {which} of the {noun} {at} by hidden_one(), given {HIDDEN_ONE}")
    },
};

/// The operation that gives the same with its two operands swapped.
fn mirror(op: Op) -> Option<Op> {
    use Op::*;
    const PAIRS: [(Op, Op); 8] = [
        (ULessThan, UGreaterThan),
        (SLessThan, SGreaterThan),
        (ULessThanEqual, UGreaterThanEqual),
        (SLessThanEqual, SGreaterThanEqual),
        (FOrdLessThan, FOrdGreaterThan),
        (FUnordLessThan, FUnordGreaterThan),
        (FOrdLessThanEqual, FOrdGreaterThanEqual),
        (FUnordLessThanEqual, FUnordGreaterThanEqual),
    ];
    let commutes = matches!(op, IAdd | FAdd | IMul | FMul | Dot | IEqual | INotEqual)
        || is_between(op, LogicalEqual, LogicalAnd)
        || is_between(op, FOrdEqual, FUnordNotEqual)
        || is_between(op, BitwiseOr, BitwiseAnd);
    if commutes {
        Some(op)
    } else {
        partner(&PAIRS, op)
    }
}

/// The other half of the pair that holds `op`.
pub fn partner(pairs: &[(Op, Op)], op: Op) -> Option<Op> {
    let mut both_ways = pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a)]);
    both_ways.find(|pair| pair.0 == op).map(|pair| pair.1)
}

/// An operand's place among the arguments, its value and its type.
type Operand = (usize, Id, Shape);

fn numeric_operands(facts: &Facts, inst: &Inst) -> Vec<Operand> {
    let typed = |(place, value)| Some((place, value, Shape::of_value(facts, value)?));
    placed_operands(inst).filter_map(typed).collect()
}

/// Whether it only computes, and takes any value where it takes a constant.
fn computes(facts: &Facts, inst: &Inst) -> bool {
    let is_pure_glsl = facts.glsl_op(inst).is_some() && !facts.has_effect(inst);
    is_per_component(facts, inst)
        || is_float_arithmetic(inst.op())
        || is_between(inst.op(), Op::BitFieldInsert, Op::BitFieldUExtract)
        || is_pure_glsl
}

fn copyable(facts: &Facts, inst: &Inst) -> Vec<Operand> {
    let moves_parts = is_between(inst.op(), Op::VectorExtractDynamic, Op::CompositeInsert);
    if computes(facts, inst) || moves_parts || inst.op() == Op::Bitcast {
        numeric_operands(facts, inst)
    } else {
        Vec::new()
    }
}

fn copy_operands(draft: &mut Draft, site: &Inst) -> Option<()> {
    let editor = &mut draft.editor;
    let (facts, class) = (editor.facts, StorageClass::Function);
    let function = facts.function_of(site)?;
    for (place, value, shape) in copyable(facts, site) {
        let pointer = editor.globals.pointer_type(class, shape.ty);
        let variable = editor.globals.fresh_id();
        editor.add_variable(
            Some(function),
            Inst::variable(pointer, variable, class, None),
        );
        editor.insert_before(site, Inst::statement(Op::Store, [variable, value]));
        let copy = editor.compute_before(site, Op::Load, shape.ty, &[variable]);
        editor.set_operand(site, place, copy);
    }
    Some(())
}

/// The constants if there are any, and else all numbers. A float that is only moved is left alone,
/// since a multiplication may flush a denormal or change a NaN's bits.
fn hideable(facts: &Facts, inst: &Inst) -> Vec<Operand> {
    let only_moves = matches!(inst.op(), Op::Store | Op::Select | Op::VectorExtractDynamic);
    if !only_moves && !computes(facts, inst) {
        return Vec::new();
    }
    let mut all = numeric_operands(facts, inst);
    // The memory operands of a store may be ids too.
    all.retain(|&(place, ..)| inst.op() != Op::Store || place == 1);
    all.retain(|(.., shape)| match shape.class {
        Op::TypeInt => shape.width == 32,
        Op::TypeFloat => !only_moves,
        _ => false,
    });
    if all.iter().any(|&(_, value, _)| !facts.is_code(value)) {
        all.retain(|&(_, value, _)| !facts.is_code(value));
    }
    all
}

fn hide_operands(draft: &mut Draft, site: &Inst) -> Option<()> {
    let mut code = Code::before(draft, site);
    let word = code.hidden_one();
    for (place, value, shape) in hideable(code.facts, site) {
        let (one, times) = match shape.class {
            Op::TypeFloat => (code.op(Op::ConvertUToF, shape.scalar, &[word]), Op::FMul),
            _ if code.facts.def(shape.scalar)?.is_signed() => {
                (code.op(Op::Bitcast, shape.scalar, &[word]), Op::IMul)
            }
            _ => (word, Op::IMul),
        };
        let ones = code.splat(shape, one)?;
        let hidden = code.op(times, shape.ty, &[value, ones]);
        code.draft.editor.set_operand(site, place, hidden);
    }
    Some(())
}
