//! Capabilities, extensions, execution modes and interface entries that the module can do without.

use spirv::{BuiltIn, ExecutionMode, ExecutionModel, Op};

use super::Pass;
use crate::analysis::{Declared, Facts};
use crate::edit::Editor;
use crate::ir::{Id, Inst, classes, grammar};

/// Drops capabilities and extensions that nothing needs, or that another implies.
pub struct RemoveCapabilities;

fn declarations(facts: &Facts) -> Vec<&Inst> {
    let is_declaration = |inst: &&Inst| matches!(inst.op(), Op::Capability | Op::Extension);
    facts.globals().filter(is_declaration).collect()
}

/// What earlier edits have left of them.
fn remaining<'a>(editor: &'a Editor) -> impl Iterator<Item = &'a Inst> {
    editor
        .preamble()
        .take_while(|inst| inst.op() != Op::MemoryModel)
}

fn without<'a>(declarations: impl Iterator<Item = &'a Inst>, site: &Inst) -> Declared {
    declarations
        .filter(|inst| inst.name() != site.name())
        .collect()
}

/// Whether `site` can go from `declarations`.
fn is_spare<'a>(facts: &Facts, declarations: impl Iterator<Item = &'a Inst>, site: &Inst) -> bool {
    let fewer = without(declarations, site);
    facts.has_capabilities_in(&fewer) && facts.has_extensions_in(&fewer)
}

impl Pass for RemoveCapabilities {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let all = declarations(facts);
        let (mut spare, rest): (Vec<&Inst>, Vec<&Inst>) = all.iter().rev().partition(|inst| {
            inst.op() == Op::Capability && is_spare(facts, all.iter().copied(), inst)
        });
        // An extension is offered if it can follow the capabilities that it enables.
        let extensions = rest.iter().filter(|inst| inst.op() == Op::Extension);
        spare.extend(
            extensions.filter(|inst| facts.has_extensions_in(&without(rest.iter().copied(), inst))),
        );
        spare.into_iter().map(|inst| (inst, ())).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        if is_spare(editor.facts, remaining(editor), site) {
            editor.delete(site);
        }
    }
}

/// Replaces a capability by one that it implies, where that is all that is needed of it.
pub struct WeakenCapabilities;

impl Pass for WeakenCapabilities {
    type Choice = spirv::Capability;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Self::Choice)> {
        let all = declarations(facts);
        let mut edits = Vec::new();
        for &site in &all {
            if is_spare(facts, all.iter().copied(), site) {
                continue;
            }
            for weaker in site.capability().map(all_implied).unwrap_or_default() {
                if suffices(facts, all.iter().copied(), site, weaker) {
                    edits.push((site, weaker));
                }
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &weaker: &Self::Choice) {
        if !editor.is_taken(site) && suffices(editor.facts, remaining(editor), site, weaker) {
            editor.set(site, site.with_capability(weaker));
        }
    }
}

/// The capabilities that one implies, directly or not, the weakest first.
fn all_implied(capability: spirv::Capability) -> Vec<spirv::Capability> {
    let mut all = Vec::new();
    for weaker in grammar::implied(capability) {
        all.extend(all_implied(weaker));
        all.push(weaker);
    }
    all
}

fn suffices<'a>(
    facts: &Facts,
    declarations: impl Iterator<Item = &'a Inst>,
    site: &Inst,
    weaker: spirv::Capability,
) -> bool {
    let mut all: Vec<Inst> = declarations.cloned().collect();
    all.push(site.with_capability(weaker).duplicate());
    let is_enabled = grammar::is_core(weaker)
        || site.capability().map(grammar::extensions_of) == Some(grammar::extensions_of(weaker));
    is_enabled && is_spare(facts, all.iter(), site)
}

/// The execution modes that their entry points do not require.
pub fn optional_modes(facts: &Facts) -> Vec<&Inst> {
    use ExecutionMode::*;
    let has_built_in = |built_in| {
        facts
            .globals()
            .any(|inst| inst.built_in() == Some(built_in))
    };
    let has_op = |wanted: fn(Op) -> bool| facts.code().any(|inst| wanted(inst.op()));
    let is_tessellation = |function: Option<Id>| {
        let mut entries = facts
            .globals()
            .filter(|entry| entry.entry_function() == function && function.is_some());
        entries.all(|entry| {
            matches!(
                entry.execution_model(),
                Some(ExecutionModel::TessellationControl | ExecutionModel::TessellationEvaluation)
            )
        })
    };
    let is_required = |inst: &Inst| match inst.execution_mode() {
        Some(
            OriginUpperLeft
            | OriginLowerLeft
            | InputPoints
            | InputLines
            | InputLinesAdjacency
            | InputTrianglesAdjacency,
        ) => true,
        Some(
            OutputPoints | OutputLineStrip | OutputTriangleStrip | OutputLinesEXT
            | OutputTrianglesEXT | OutputPrimitivesEXT,
        ) => true,
        Some(Triangles | OutputVertices) => !is_tessellation(inst.subject()),
        Some(LocalSize | LocalSizeId | TileShadingRateQCOM) => {
            let function = inst.subject();
            let sizes_groups = function.is_some_and(|id| facts.has_derivative_groups(id));
            sizes_groups || (facts.rules.vulkan && !has_built_in(BuiltIn::WorkgroupSize))
        }
        Some(DepthReplacing) => has_built_in(BuiltIn::FragDepth),
        Some(EarlyAndLateFragmentTestsAMD | NonCoherentTileAttachmentReadQCOM | CoalescingAMDX) => {
            true
        }
        Some(DerivativeGroupQuadsKHR | DerivativeGroupLinearKHR) => {
            has_op(classes::takes_derivatives)
        }
        Some(
            PixelInterlockOrderedEXT
            | PixelInterlockUnorderedEXT
            | SampleInterlockOrderedEXT
            | SampleInterlockUnorderedEXT,
        )
        | Some(ShadingRateInterlockOrderedEXT | ShadingRateInterlockUnorderedEXT) => has_op(|op| {
            matches!(
                op,
                Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT
            )
        }),
        _ => false,
    };
    facts
        .globals()
        .filter(|inst| inst.is_execution_mode() && !is_required(inst))
        .collect()
}

/// Drops from an entry point's interface the variables that it does not use.
pub struct RemoveInterfaceEntries;

impl Pass for RemoveInterfaceEntries {
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        let mut edits = Vec::new();
        for entry in facts.globals_of(Op::EntryPoint) {
            let used = facts.used_by_entry(entry);
            let is_unused = |id: &Id| used.is_some_and(|used| !used.contains(id));
            edits.extend(entry.interface().filter(is_unused).map(|id| (entry, id)));
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &variable: &Id) {
        editor.update(site, |entry| entry.retain_listed(|id| id != variable));
    }
}
