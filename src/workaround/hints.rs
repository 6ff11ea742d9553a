//! Edits that change no code, but what the compiler is told about it.

use spirv::{Capability, Decoration, FunctionControl, LoopControl, Op, SelectionControl};

use super::code::{Draft, is_float_arithmetic, name, noun};
use super::kind::{Family, Kind, Sites};
use crate::analysis::Facts;
use crate::ir::{Inst, Word};

pub const DONT_UNROLL: Kind = Kind {
    name: "keeping loops from unrolling",
    family: Family::Restraint,
    sites: Sites::Each(|_, inst| lacks(inst, Op::LoopMerge, LoopControl::DONT_UNROLL.bits())),
    rewrite: |draft, site| set_control(draft, site, LoopControl::DONT_UNROLL.bits()),
    words: |_, _, at| {
        format!("keep the loop {at} from unrolling: [[dont_unroll]] in GLSL, [loop] in HLSL")
    },
};

pub const UNROLL: Kind = Kind {
    name: "unrolling loops",
    family: Family::Eagerness,
    sites: Sites::Each(|_, inst| lacks(inst, Op::LoopMerge, LoopControl::UNROLL.bits())),
    rewrite: |draft, site| set_control(draft, site, LoopControl::UNROLL.bits()),
    words: |_, _, at| format!("unroll the loop {at}: [[unroll]] in GLSL, [unroll] in HLSL"),
};

pub const DONT_FLATTEN: Kind = Kind {
    name: "keeping branches from being flattened",
    family: Family::Restraint,
    sites: Sites::Each(|_, inst| {
        lacks(
            inst,
            Op::SelectionMerge,
            SelectionControl::DONT_FLATTEN.bits(),
        )
    }),
    rewrite: |draft, site| set_control(draft, site, SelectionControl::DONT_FLATTEN.bits()),
    words: |_, _, at| {
        format!(
            "keep the branch {at} from being flattened: [[dont_flatten]] in GLSL, [branch] in HLSL"
        )
    },
};

pub const FLATTEN: Kind = Kind {
    name: "flattening branches",
    family: Family::Eagerness,
    sites: Sites::Each(|_, inst| lacks(inst, Op::SelectionMerge, SelectionControl::FLATTEN.bits())),
    rewrite: |draft, site| set_control(draft, site, SelectionControl::FLATTEN.bits()),
    words: |_, _, at| format!("flatten the branch {at}: [[flatten]] in GLSL, [flatten] in HLSL"),
};

pub const DONT_INLINE: Kind = Kind {
    name: "keeping functions from being inlined",
    family: Family::Structure,
    sites: Sites::Each(|facts, inst| {
        let is_called = |id| facts.calls_of(id).next().is_some();
        lacks(inst, Op::Function, FunctionControl::DONT_INLINE.bits())
            && inst.result().is_some_and(is_called)
    }),
    rewrite: |draft, site| set_control(draft, site, FunctionControl::DONT_INLINE.bits()),
    words: |facts, site, _| {
        let name = name(facts, site.result());
        format!("keep the function {name} from being inlined: [noinline] in HLSL")
    },
};

pub const PRECISE: Kind = Kind {
    name: "making arithmetic precise",
    family: Family::Restraint,
    sites: Sites::Each(can_be_made_precise),
    rewrite: |draft, site| {
        let mark = Inst::mark(site.result()?, Decoration::NoContraction);
        draft.editor.declare(mark);
        Some(())
    },
    words: |facts, site, at| format!("make the {} {at} `precise`", noun(facts, site)),
};

pub const FULL_PRECISION: Kind = Kind {
    name: "computing at full precision",
    family: Family::Restraint,
    sites: Sites::Each(|facts, inst| {
        facts.block_of(inst).is_some() && relaxation(facts, inst).is_some()
    }),
    rewrite: |draft, site| {
        draft.editor.delete(relaxation(draft.editor.facts, site)?);
        Some(())
    },
    words: |facts, site, at| {
        let noun = noun(facts, site);
        format!("give the {noun} {at} full precision: highp in GLSL, no min16 type in HLSL")
    },
};

/// Whether this is an `op` whose control mask lacks these bits.
fn lacks(inst: &Inst, op: Op, bits: u32) -> bool {
    let control = inst.args().iter().find(|it| matches!(it, Word::Enum(..)));
    inst.op() == op && control.is_some_and(|control| control.value() & bits == 0)
}

/// A function or a merge instruction with this hint alone. Its other hints might contradict it.
pub fn with_control(inst: &Inst, bits: u32) -> Inst {
    let plain = inst.without_hints();
    let set = |&word: &Word| match word {
        Word::Enum(kind, _) => Word::Enum(kind, bits),
        _ => word,
    };
    plain.with_args(plain.args().iter().map(set).collect())
}

fn set_control(draft: &mut Draft, site: &Inst, bits: u32) -> Option<()> {
    draft.editor.set(site, with_control(site, bits));
    Some(())
}

/// `FloatControls2` has its own decoration for this, which must not meet `NoContraction`.
fn can_be_made_precise(facts: &Facts, inst: &Inst) -> bool {
    let is_precise = |id| facts.is_decorated(id, Decoration::NoContraction);
    is_float_arithmetic(inst.op())
        && facts.has_capability(Capability::Shader)
        && !facts.has_capability(Capability::FloatControls2)
        && !inst.result().is_some_and(is_precise)
}

/// The result's own `RelaxedPrecision`. A group's is shared with others.
fn relaxation<'a>(facts: &'a Facts, inst: &Inst) -> Option<&'a Inst> {
    let mark = facts.decoration(inst.result()?, Decoration::RelaxedPrecision)?;
    (mark.subject() == inst.result()).then_some(mark)
}
