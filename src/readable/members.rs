//! The step that gives the members of structs their original names.
//!
//! A reduction removes members, and changes the types and offsets of the others, so none of those
//! tell which member is which. But instructions keep their identity. One that decorates or accesses
//! member 0 now, and member 2 in the original, shows that these are the same. A member for which
//! nothing speaks gets no name, since a wrong one would mislead.

use spirv::Op;

use super::draft::Draft;
use crate::analysis::Facts;
use crate::ir::{Id, Inst, InstId, Map, Word};

pub(super) fn structs(facts: &Facts) -> Vec<&Inst> {
    facts.globals_of(Op::TypeStruct).collect()
}

pub(super) fn give_names(draft: &mut Draft, site: &Inst) {
    let facts = draft.editor.facts;
    let Some((original, before)) = draft.names.counterpart(site) else {
        return;
    };
    let (Some(id), Some(old_id)) = (site.result(), before.result()) else {
        return;
    };
    let old_members = Map::from_iter(mentions(original, before));
    let mut numbers = Map::default();
    for (mention, member) in mentions(facts, site) {
        numbers.extend(old_members.get(&mention).map(|&old| (member, old)));
    }
    let (names, old_names) = (member_names(facts, id), member_names(original, old_id));
    for member in (0..site.member_count()).filter(|it| !names.contains_key(it)) {
        let old = if site.member_count() == before.member_count() {
            Some(member)
        } else if let Some(&old) = numbers.get(&member) {
            Some(old)
        } else {
            by_type(facts, site.member_type(member), original, before)
        };
        if let Some(name) = old.and_then(|old| old_names.get(&old)) {
            let unnamed = Inst::statement(Op::MemberName, [id]).with_more([Word::Literal(member)]);
            draft.editor.declare(unnamed.with_text(name));
        }
    }
}

/// The origin of each instruction that decorates or accesses a member, with that member's number.
fn mentions(facts: &Facts, ty: &Inst) -> Vec<(InstId, u32)> {
    let Some(id) = ty.result() else {
        return Vec::new();
    };
    let mut mentions = Vec::new();
    for annotation in facts.annotations(id) {
        mentions.extend(annotation.member().map(|it| (annotation.origin(), it)));
    }
    for member in 0..ty.member_count() {
        let accesses = facts.structs().accesses(id, member);
        let accesses = accesses.filter_map(|name| facts.inst(name));
        mentions.extend(accesses.map(|access| (access.origin(), member)));
    }
    mentions
}

/// The one member of the original struct that has this very type. Only an image or a sampler
/// counts, since a reduction gives other members whatever type is at hand.
fn by_type(facts: &Facts, ty: Option<Id>, original: &Facts, before: &Inst) -> Option<u32> {
    let ty = facts.def(ty?)?;
    let old_ty = original.inst(ty.origin())?.result()?;
    let is_handle = matches!(
        ty.op(),
        Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage
    );
    let mut members = (0..).zip(before.member_types()).filter(|it| it.1 == old_ty);
    match (members.next(), members.next()) {
        (Some((member, _)), None) if is_handle => Some(member),
        _ => None,
    }
}

fn member_names(facts: &Facts, ty: Id) -> Map<u32, String> {
    let annotations = facts.annotations(ty).iter();
    let names = annotations.filter(|inst| inst.op() == Op::MemberName);
    Map::from_iter(names.filter_map(|inst| Some((inst.member()?, inst.text()))))
}
