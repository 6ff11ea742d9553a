//! The cuts that a run shows. They keep the right answer as it is, and so nearly always keep the
//! wrong one too.

use spirv::{BuiltIn, ExecutionMode};

use super::Guide;
use super::data::count_private_words;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::interpret::Trace;
use crate::ir::{Inst, InstId, Set};
use crate::opt::Constant;
use crate::opt::ccp::{self, Folding};
use crate::passes::GuidedPass;

pub enum Cut {
    Delete(Vec<InstId>),
    OneInvocation,
    Fold(Folding),
}

/// Each edit of a pass, with the instruction by which it goes.
pub(super) fn cuts(
    pass: GuidedPass,
    facts: &Facts,
    guide: &Guide,
    trace: &Trace,
) -> Vec<(InstId, Cut)> {
    let mut cuts = Vec::new();
    match pass {
        GuidedPass::NarrowOutputs => {
            let kept = guide.wrong.as_ref().and_then(|it| trace.writers.get(it));
            let writers = Set::from_iter(trace.writers.values().copied());
            let others = facts.code().map(Inst::name);
            let others = others.filter(|name| writers.contains(name) && Some(name) != kept);
            cuts.extend(kept.map(|&kept| (kept, Cut::Delete(others.collect()))));
        }
        GuidedPass::NarrowInvocations => {
            let mut modes = facts.globals().filter(|inst| is_local_size(inst));
            cuts.extend(modes.next().map(|mode| (mode.name(), Cut::OneInvocation)));
        }
        GuidedPass::RemoveUnrunBlocks => {
            for (cfg, block) in facts.blocks() {
                let branch = cfg[block].terminator.name();
                if let Some(&Some(label)) = trace.targets.get(&branch)
                    && let Some(arm) = cfg.by_label(label)
                    && facts.can_keep_only(cfg, block, arm)
                {
                    cuts.push((branch, Cut::Fold(Folding::Branch(label))));
                }
            }
        }
        // The module is published, so private data must not become its constants.
        GuidedPass::ValuesToConstants
            if guide.is_data_private && count_private_words(&guide.settings) > 0 => {}
        GuidedPass::ValuesToConstants => {
            for inst in facts.code().rev().filter(|inst| !facts.has_effect(inst)) {
                if let Some(Some(numbers)) = trace.results.get(&inst.name())
                    && let Some(constant) = Constant::of_numbers(facts, inst, numbers)
                {
                    cuts.push((inst.name(), Cut::Fold(Folding::Value(constant))));
                }
            }
        }
    }
    cuts
}

fn is_local_size(inst: &Inst) -> bool {
    use ExecutionMode::{LocalSize, LocalSizeId};
    matches!(inst.execution_mode(), Some(LocalSize | LocalSizeId))
}

impl Cut {
    pub(super) fn apply(&self, editor: &mut Editor, site: InstId) {
        let facts = editor.facts;
        match self {
            Self::Delete(names) => {
                for inst in names.iter().filter_map(|&name| facts.inst(name)) {
                    editor.delete(inst);
                }
            }
            Self::OneInvocation => make_one_invocation(editor),
            Self::Fold(folding) => {
                if let Some(inst) = facts.inst(site) {
                    ccp::rewrite(editor, inst, folding);
                }
            }
        }
    }
}

pub(super) fn make_one_invocation(editor: &mut Editor) {
    let facts = editor.facts;
    for inst in facts.globals() {
        if is_local_size(inst)
            && let Some(function) = inst.subject()
        {
            editor.set(inst, Inst::single_invocation(function));
        }
        // Such a constant would overrule the execution mode.
        let is_constant = |id| facts.def(id).is_some_and(|def| !def.is_variable());
        if inst.built_in() == Some(BuiltIn::WorkgroupSize)
            && inst.subject().is_some_and(is_constant)
            && facts.required_workgroup_size().is_none()
        {
            editor.delete(inst);
        }
    }
}
