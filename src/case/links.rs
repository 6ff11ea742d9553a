//! Keeps the stages of a pipeline matched while their modules shrink.
//!
//! The graphics stages of a case are put in pipeline order. Where two neighbours are in different
//! modules they form a *link*, and an output and an input at one location are the two halves of a
//! *varying*. The passes know nothing of this. After a pass has edited the modules:
//!
//! 1. If one half of a varying has gone, the other is deleted too, in the same candidate.
//! 2. The candidate is refused if a stage has gone, if the halves of a varying have come to differ,
//!    if there is a new half with no partner, or if a half's variable is left without its place.
//!
//! What did not match in the input may stay so. Modules that form no pipeline have no links.
//! In an archive, each graphics pipeline says which its stages are, and a stage may go if the link
//! that takes the place of its own has no input without an output.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use spirv::{Decoration, ExecutionModel, Op, StorageClass};

use super::Snapshot;
use super::module_part::ModulePart;
use crate::analysis::Facts;
use crate::edit::{Cascade, Editor};
use crate::ir::{Id, Inst, InstId, Map};

type Modules = [Arc<ModulePart>];

const PIPELINE_ORDER: [ExecutionModel; 7] = [
    ExecutionModel::Vertex,
    ExecutionModel::TessellationControl,
    ExecutionModel::TessellationEvaluation,
    ExecutionModel::Geometry,
    ExecutionModel::MeshNV,
    ExecutionModel::MeshEXT,
    ExecutionModel::Fragment,
];

/// The inputs or the outputs of one stage.
#[derive(Clone, Copy, PartialEq)]
struct Side {
    module: usize,
    stage: ExecutionModel,
    /// The entry point, where an archive names one.
    entry: Option<InstId>,
    class: StorageClass,
}

/// What the two halves of a varying are paired by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Location {
        location: u32,
        component: u32,
    },
    /// The block that holds `gl_Position` and its kin.
    BuiltInBlock,
}

#[derive(Clone, Copy)]
struct Half {
    variable: InstId,
    /// A hash of its type for one vertex, which is the same in any module.
    shape: u64,
}

/// Step 1: `after` are the edited modules of `before`.
pub(super) fn remove_lone_halves(before: &Snapshot, after: &mut Modules) {
    let links = links(before);
    // A deleted input can take the last store to an output of its stage with it, and so on.
    while let Some((module, lone)) = find_lone_halves(&links, &before.modules, after) {
        let facts = &after[module].facts;
        let mut editor = Editor::new(facts);
        for variable in lone.into_iter().filter_map(|name| facts.inst(name)) {
            editor.delete(variable);
        }
        let edited = editor.finish(Cascade::All, None);
        after[module] = ModulePart::new(Facts::new(edited, facts.rules));
    }
}

/// The first module with halves that have lost their partners, and those variables.
fn find_lone_halves(
    links: &[[Side; 2]],
    before: &Modules,
    after: &Modules,
) -> Option<(usize, Vec<InstId>)> {
    for &[outputs, inputs] in links {
        for (side, other) in [(outputs, inputs), (inputs, outputs)] {
            let had_partner = other.halves(before);
            let has_partner = other.halves(after);
            let mut halves = side.halves(after);
            halves.retain(|place, _| {
                had_partner.contains_key(place) && !has_partner.contains_key(place)
            });
            // A stage may write built-ins that the next one does not read.
            if side == outputs {
                halves.remove(&Place::BuiltInBlock);
            }
            if !halves.is_empty() {
                let variables = halves.values().map(|half| half.variable);
                return Some((side.module, variables.collect()));
            }
        }
    }
    None
}

/// Step 2.
pub(super) fn match_as_well(before: &Snapshot, after: &Snapshot) -> bool {
    let (old_links, new_links) = (links(before), links(after));
    if before.pipelines.is_none() && old_links != new_links {
        return false;
    }
    let (before, after) = (&before.modules, &after.modules);
    new_links.into_iter().all(|link| {
        let found = mismatches(link, after);
        if !old_links.contains(&link) {
            return found.iter().all(|(_, [_, input])| input.is_none());
        }
        let allowed = mismatches(link, before);
        let has_stray = |side| has_stray_variable(side, before, after);
        found.iter().all(|mismatch| allowed.contains(mismatch)) && !link.into_iter().any(has_stray)
    })
}

/// Whether a half has lost its location or its place in the entry point, and is still declared.
/// Some drivers and tools would take it for a varying all the same.
fn has_stray_variable(side: Side, before: &Modules, after: &Modules) -> bool {
    let halves = Vec::from_iter(side.halves(after).into_values().map(|half| half.variable));
    side.halves(before).values().any(|half| {
        after[side.module].facts.inst(half.variable).is_some() && !halves.contains(&half.variable)
    })
}

/// Each place at which the sides differ, with the shapes of the output and the input there.
fn mismatches(link: [Side; 2], modules: &Modules) -> Vec<(Place, [Option<u64>; 2])> {
    let sides = link.map(|side| side.halves(modules));
    let mut found = Vec::new();
    for &place in sides.iter().flat_map(BTreeMap::keys) {
        let shape = |side: &BTreeMap<_, Half>| side.get(&place).map(|half| half.shape);
        match sides.each_ref().map(shape) {
            [output, input] if output == input => {}
            [_, None] if place == Place::BuiltInBlock => {}
            // An output that nothing reads may change its type.
            [Some(_), None] => found.push((place, [None, None])),
            shapes => found.push((place, shapes)),
        }
    }
    found
}

/// The outputs and the inputs of each link.
fn links(case: &Snapshot) -> Vec<[Side; 2]> {
    let mut links = Vec::new();
    for stages in stages_of_each_pipeline(case) {
        for pair in stages.windows(2) {
            let inputs = Side {
                class: StorageClass::Input,
                ..pair[1]
            };
            let link = [pair[0], inputs];
            if pair[0].module != inputs.module && !links.contains(&link) {
                links.push(link);
            }
        }
    }
    links
}

/// The outputs of each stage, in pipeline order. Lone modules form one pipeline, in which the first
/// of several entry points of a stage counts.
fn stages_of_each_pipeline(case: &Snapshot) -> Vec<Vec<Side>> {
    let outputs = |module, stage, entry| Side {
        module,
        stage,
        entry,
        class: StorageClass::Output,
    };
    let Some(pipelines) = &case.pipelines else {
        let home = |stage| {
            let mut modules = case.facts();
            let module = modules.position(|facts| entry_of(facts, stage).is_some())?;
            Some(outputs(module, stage, None))
        };
        return vec![PIPELINE_ORDER.into_iter().filter_map(home).collect()];
    };
    let in_order = |stages: Vec<(usize, &Inst)>| {
        let find = |stage| {
            let mut stages = stages.iter();
            let (module, entry) =
                stages.find(|(_, entry)| entry.execution_model() == Some(stage))?;
            Some(outputs(*module, stage, Some(entry.name())))
        };
        Vec::from_iter(PIPELINE_ORDER.into_iter().filter_map(find))
    };
    let all = pipelines.graphics_stages(&case.modules);
    all.into_iter().map(in_order).collect()
}

fn entry_of(facts: &Facts, stage: ExecutionModel) -> Option<&Inst> {
    facts
        .entry_points()
        .find(|entry| entry.execution_model() == Some(stage))
}

impl Side {
    fn halves(self, modules: &Modules) -> BTreeMap<Place, Half> {
        let facts = &modules[self.module].facts;
        let entry = match self.entry {
            Some(name) => facts.inst(name),
            None => entry_of(facts, self.stage),
        };
        let listed = entry.into_iter().flat_map(Inst::interface);
        let is_own = |it: &&Inst| it.is_variable() && it.storage_class() == Some(self.class);
        let variables = listed.filter_map(|id| facts.def(id)).filter(is_own);
        variables.filter_map(|it| self.half(facts, it)).collect()
    }

    /// `None` for a lone built-in, which needs no partner.
    fn half(self, facts: &Facts, variable: &Inst) -> Option<(Place, Half)> {
        let id = variable.result()?;
        let whole = facts.variable_type(variable)?;
        let types = facts.types_within(whole);
        let mut owners = vec![id];
        owners.extend(types.iter().filter_map(|ty| ty.result()));
        let decoration = |wanted| owners.iter().find_map(|&it| facts.decoration(it, wanted));
        let component = facts.decoration_value(id, Decoration::Component);

        let place = match decoration(Decoration::Location) {
            Some(location) => Place::Location {
                location: location.decoration_value()?,
                component: component.unwrap_or(0),
            },
            None if decoration(Decoration::BuiltIn)?.member().is_some() => Place::BuiltInBlock,
            None => return None,
        };
        let is_patch = decoration(Decoration::Patch).is_some();
        let is_arrayed = (self.sees_several_vertices() && !is_patch)
            || decoration(Decoration::PerVertexKHR).is_some();
        let for_one_vertex = match facts.def(whole)?.element_type() {
            Some(element) if is_arrayed => element,
            _ => whole,
        };
        let half = Half {
            variable: variable.name(),
            shape: hash((shapes(facts, &types).get(&for_one_vertex), is_patch)),
        };
        Some((place, half))
    }

    fn sees_several_vertices(self) -> bool {
        use ExecutionModel::*;
        match (self.class, self.stage) {
            (_, TessellationControl) => true,
            (StorageClass::Input, stage) => matches!(stage, TessellationEvaluation | Geometry),
            (_, stage) => matches!(stage, MeshNV | MeshEXT),
        }
    }
}

/// A hash of each type's structure. `types` has the inner ones first.
fn shapes(facts: &Facts, types: &[&Inst]) -> Map<Id, u64> {
    use Decoration::{BuiltIn, Component, Location};
    let mut shapes = Map::default();
    for ty in types {
        let Some(id) = ty.result() else { continue };
        let parts = ty.member_types().chain(ty.element_type());
        let parts = Vec::from_iter(parts.map(|part| shapes.get(&part).copied()));
        let mut placement = Vec::new();
        for mark in facts.annotations(id) {
            if let Some(kind @ (Location | Component | BuiltIn)) = mark.decoration() {
                placement.push((mark.member(), kind, mark.decoration_value()));
            }
        }
        placement.sort_unstable();
        let is_signed = ty.op() == Op::TypeInt && ty.is_signed();
        let length = facts.length(ty);
        let shape = (ty.op(), ty.width(), is_signed, length, parts, placement);
        shapes.insert(id, hash(shape));
    }
    shapes
}

fn hash(value: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(value)
}
