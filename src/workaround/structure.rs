//! Edits of functions, branches and variables, and of what has no part in the meaning.

use spirv::Op;

use super::code::{Draft, name, noun};
use super::kind::{Family, Kind, Sites};
use crate::analysis::Facts;
use crate::ir::Inst;
use crate::opt::{inline, mem2reg, sroa, wrap_kill};

pub const INVERT_BRANCH: Kind = Kind {
    name: "inverting branches",
    family: Family::Spelling,
    // Any further operands are the weights of the arms.
    sites: Sites::Each(|facts, inst| {
        inst.op() == Op::BranchConditional
            && inst.args().len() == 3
            && facts.block_of(inst).is_some()
    }),
    rewrite: invert_branch,
    words: |_, _, at| format!("negate the condition of the branch {at}, and swap its arms"),
};

pub const WRAP_KILL: Kind = Kind {
    name: "moving discards into a function",
    family: Family::Structure,
    sites: Sites::Each(|facts, inst| {
        let does_more = |function| facts.only_terminator(function).is_none();
        matches!(inst.op(), Op::Kill | Op::TerminateInvocation)
            && facts.function_of(inst).is_some_and(does_more)
    }),
    rewrite: |draft, site| {
        wrap_kill::rewrite(&mut draft.editor, site);
        Some(())
    },
    words: |_, _, at| format!("move the discard {at} into a function of its own"),
};

pub const INLINE: Kind = Kind {
    name: "inlining calls",
    family: Family::Inlining,
    sites: Sites::Listed(inline::sites),
    rewrite: |draft, site| {
        inline::rewrite(&mut draft.editor, site);
        Some(())
    },
    words: |facts, site, at| format!("inline the call of {} {at}", name(facts, site.callee())),
};

pub const SPLIT_VARIABLE: Kind = Kind {
    name: "splitting arrays and structs into variables",
    family: Family::Structure,
    sites: Sites::Listed(sroa::sites),
    rewrite: |draft, site| {
        sroa::rewrite(&mut draft.editor, site);
        Some(())
    },
    words: |facts, site, at| {
        let name = name(facts, site.result());
        format!("split {name}, used {at}, into a variable for each of its parts")
    },
};

pub const PROMOTE_VARIABLE: Kind = Kind {
    name: "replacing variables by their values",
    family: Family::Inlining,
    sites: Sites::Listed(mem2reg::sites),
    rewrite: |draft, site| {
        mem2reg::rewrite(&mut draft.editor, site);
        Some(())
    },
    words: |facts, site, at| {
        let name = name(facts, site.result());
        format!("replace {name}, used {at}, by its values, as spirv-opt --ssa-rewrite does")
    },
};

pub const REMOVE_UNUSED: Kind = Kind {
    name: "removing unused code",
    family: Family::Structure,
    sites: Sites::Each(is_unused),
    rewrite: |draft, site| {
        draft.editor.delete(site);
        Some(())
    },
    words: |facts, site, at| match site.op() {
        Op::Function => format!("remove {}, which nothing calls", name(facts, site.result())),
        _ => format!("remove the {} {at}, which nothing uses", noun(facts, site)),
    },
};

/// One edit for the whole module. It goes by the memory model, which every reduced module still has.
pub const STRIP_DEBUG: Kind = Kind {
    name: "removing debug information",
    family: Family::Structure,
    sites: Sites::Each(|facts, inst| {
        inst.op() == Op::MemoryModel && debug_information(facts).next().is_some()
    }),
    rewrite: |draft, _| {
        for inst in debug_information(draft.editor.facts) {
            draft.editor.delete(inst);
        }
        Some(())
    },
    words: |_, _, _| "compile without debug information".into(),
};

fn invert_branch(draft: &mut Draft, site: &Inst) -> Option<()> {
    let editor = &mut draft.editor;
    let (cfg, block) = editor.facts.block_of(site)?;
    let (condition, [yes, no]) = (site.condition()?, [site.id_at(1)?, site.id_at(2)?]);
    let (place, boolean) = (cfg[block].end_of_code(), editor.facts.type_of(condition)?);
    let negated = editor.compute_before(place, Op::LogicalNot, boolean, &[condition]);
    editor.set(site, site.with_operation(site.op(), [negated, no, yes]));
    Some(())
}

fn is_unused(facts: &Facts, inst: &Inst) -> bool {
    if inst.result().is_none() || facts.is_used(inst) {
        return false;
    }
    match inst.op() {
        Op::Function => !facts.is_linked(inst) && facts.entry_points().next().is_some(),
        _ => facts.block_of(inst).is_some() && !inst.is_frame() && !facts.has_effect(inst),
    }
}

/// Names stay, since an application may look its resources up by them.
fn debug_information(facts: &Facts) -> impl Iterator<Item = &Inst> {
    let insts = facts.insts().iter();
    insts.filter(|inst| inst.is_line() || facts.is_debug_info(inst))
}
