//! Splits arrays and structs of descriptors into variables with bindings of their own.

use spirv::{Decoration, Op};

use super::split::Split;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map};

pub fn sites(facts: &Facts) -> Vec<&Inst> {
    let mut owners: Map<(u32, u32), usize> = Map::default();
    let variables = || facts.global_variables();
    for slot in variables().filter_map(|variable| slot(facts, variable)) {
        *owners.entry(slot).or_default() += 1;
    }
    // A variable is offered if its bindings are free whichever of the others are split too.
    let claims_free_bindings = |variable: &&Inst| {
        let Some(((set, base), (_, bindings))) = slot(facts, variable).zip(plan(facts, variable))
        else {
            return false;
        };
        let others = |binding: u32| {
            owners
                .get(&(set, binding))
                .map_or(0, |count| count - usize::from(binding == base))
        };
        let is_free = bindings.iter().all(|&binding| others(binding) == 0);
        if is_free {
            owners.extend(bindings.iter().map(|&binding| ((set, binding), 1)));
        }
        is_free
    };
    variables().filter(claims_free_bindings).collect()
}

pub fn rewrite(editor: &mut Editor, variable: &Inst) {
    let Some((split, bindings)) = plan(editor.facts, variable) else {
        return;
    };
    let mut bindings = bindings.into_iter();
    split.apply(editor, |editor, index, id| {
        let (binding, mut seen) = (bindings.next()?, Vec::new());
        for decoration in split.decorations(index, id) {
            if !seen.contains(&decoration.decoration()) {
                seen.push(decoration.decoration());
                let is_binding = decoration.decoration() == Some(Decoration::Binding);
                editor.declare(if is_binding {
                    decoration.with_decoration_value(binding)
                } else {
                    decoration
                });
            }
        }
        None
    });
}

/// A variable's set and binding.
fn slot(facts: &Facts, variable: &Inst) -> Option<(u32, u32)> {
    let value = |decoration| facts.decoration_value(variable.result()?, decoration);
    value(Decoration::DescriptorSet).zip(value(Decoration::Binding))
}

/// The split, and the binding of each element that is used.
fn plan<'a>(facts: &'a Facts, variable: &'a Inst) -> Option<(Split<'a>, Vec<u32>)> {
    let (_, base) = slot(facts, variable)?;
    let split = Split::of(facts, variable)
        .filter(|split| !is_buffer(facts, split.ty) && !split.is_used_whole())?;
    let counts = bindings_by_type(facts, split.ty.result()?);
    let count_of = |ty: Id| counts.get(&ty).copied();
    let binding = |index: u32| {
        let earlier = match split.ty.element_type() {
            Some(element) => count_of(element)?.checked_mul(index)?,
            None => sum(split.ty.member_types().take(index as usize).map(count_of))?,
        };
        base.checked_add(earlier)
    };
    let bindings: Vec<u32> = Option::from_iter(split.used().into_iter().map(binding))?;
    // An empty struct takes no binding, and would share the next element's.
    bindings
        .is_sorted_by(|a, b| a < b)
        .then_some((split, bindings))
}

fn is_buffer(facts: &Facts, ty: &Inst) -> bool {
    use Decoration::{Block, BufferBlock, Offset};
    let has = |mark| ty.result().is_some_and(|id| facts.is_decorated(id, mark));
    ty.op() == Op::TypeStruct && (has(Offset) || has(Block) || has(BufferBlock))
}

/// How many bindings each type within `outer` takes, if its lengths are known and it fits.
fn bindings_by_type(facts: &Facts, outer: Id) -> Map<Id, u32> {
    let mut counts = Map::default();
    for ty in facts.types_within(outer) {
        let count_of = |part| counts.get(&part).copied();
        let count = match ty.op() {
            Op::TypeArray => facts
                .length(ty)
                .zip(ty.element_type().and_then(count_of))
                .and_then(|(length, each)| length.checked_mul(each)),
            Op::TypeStruct if !is_buffer(facts, ty) => sum(ty.member_types().map(count_of)),
            _ => Some(1),
        };
        counts.extend(ty.result().zip(count));
    }
    counts
}

fn sum(mut counts: impl Iterator<Item = Option<u32>>) -> Option<u32> {
    counts.try_fold(0, |sum: u32, count| sum.checked_add(count?))
}
