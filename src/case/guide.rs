//! Lets execution guide the reduction of a wrong result.
//!
//! The interpreter runs each candidate before any test does, and turns it away unless it is defined.
//! That takes the place of the static rules of `--keep-defined`. What the run has done also shows
//! cuts that keep the right answer as it is, and so nearly always keep the wrong one too.

use anyhow::Result;
use spirv::{BuiltIn, ExecutionMode};

use crate::analysis::Facts;
use crate::edit::Editor;
use crate::interpret::{self, Run, Stop, Trace};
use crate::ir::{Inst, InstId, Module, Set};
use crate::opt::Constant;
use crate::opt::ccp::{self, Folding};
use crate::passes::GuidedPass;
use crate::plan::RunSettings;
use crate::reflect::{Inputs, Resource, Shader, Source};

/// The inputs of a run, with which the interpreter does as the test does.
#[derive(Clone, Debug, Default)]
pub struct Guide {
    pub settings: RunSettings,
    /// Those of `settings`, with their files read.
    pub inputs: Inputs,
    pub options: interpret::Options,
    /// The resource and the offset of one wrong number in the input's run, if that is known.
    pub wrong: Option<(String, usize)>,
}

impl Guide {
    /// The entry point of a module, and what it runs on.
    pub fn prepare(&self, module: &Module) -> Result<(Shader, Vec<Resource>)> {
        let shader = self
            .settings
            .shader_in(Source::new("the module".into(), module.clone())?)?;
        let (resources, _) =
            interpret::safe_resources(&shader, &mut self.inputs.clone(), self.options)?;
        Ok((shader, resources))
    }

    /// A traced run. A candidate may take about as many steps as the module that it was made from.
    /// So an endless loop costs little, and no loop grows until a driver cuts it short.
    /// It may write undefined values only for as long as that module does.
    pub fn run(&self, module: &Module, base: Option<&Run>) -> Result<Run, Stop> {
        const SPARE_STEPS: u64 = 1000;
        let mut guide = self.clone();
        if let Some(base) = base {
            let limit = 2 * base.most_steps + SPARE_STEPS;
            guide.options.step_limit = self.options.step_limit.min(limit);
        }
        let (shader, resources) = guide.prepare(module)?;
        guide.options.tolerates_undefined_outputs = base.is_none_or(|it| it.undefined.is_some());
        guide.options.is_traced = true;
        interpret::interpret(&shader, &resources, &self.inputs, guide.options)
    }
}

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
    inst.execution_mode() == Some(ExecutionMode::LocalSize)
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
            Self::OneInvocation => {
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
            Self::Fold(folding) => {
                if let Some(inst) = facts.inst(site) {
                    ccp::rewrite(editor, inst, folding);
                }
            }
        }
    }
}
