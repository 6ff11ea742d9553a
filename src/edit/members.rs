//! Removes struct members, and rewrites all that counts them: types, constructions, names,
//! decorations and index paths.

use spirv::Op;

use super::Editor;
use crate::ir::{Id, Inst, Map, Word};

/// The removed members of each struct, ascending.
struct Removed(Map<Id, Vec<u32>>);

impl Removed {
    /// A member's new number, or `None` if it is removed.
    fn renumber(&self, ty: Id, member: u32) -> Option<u32> {
        let earlier = self
            .0
            .get(&ty)
            .map_or(Err(0), |removed| removed.binary_search(&member));
        earlier.err().map(|count| member - count as u32)
    }

    /// An instruction with one argument for each member of `ty`, less the removed ones.
    fn drop_args(&self, ty: Id, inst: &Inst) -> Inst {
        let kept = inst
            .args()
            .iter()
            .zip(0..)
            .filter(|&(_, member)| self.renumber(ty, member).is_some());
        inst.with_args(kept.map(|(&word, _)| word).collect())
    }
}

impl Editor<'_> {
    /// Removes a member from a struct and from those that must match it. An instruction that
    /// still accesses it is deleted.
    pub fn remove_member(&mut self, leader: Id, member: u32) {
        for ty in self.facts.structs().family(leader) {
            self.removed_members.entry(ty).or_default().insert(member);
        }
    }

    pub(super) fn rewrite_members(&mut self) {
        if self.removed_members.is_empty() {
            return;
        }
        let mut removed = Removed(Map::default());
        for (&ty, members) in &self.removed_members {
            removed.0.insert(ty, members.iter().copied().collect());
        }
        for site in self.facts.insts() {
            let Some(inst) = self.current(site).cloned() else {
                continue;
            };
            match self.rewrite(site, inst, &removed) {
                Some(rewritten) => self.set_if_changed(site, rewritten),
                None => self.delete(site),
            }
        }
    }

    fn set_if_changed(&mut self, site: &Inst, new: Inst) {
        let current = self.current(site);
        if !current.is_some_and(|current| current.is_clone_of(&new)) {
            self.set(site, new);
        }
    }

    fn rewrite(&mut self, site: &Inst, mut inst: Inst, removed: &Removed) -> Option<Inst> {
        let listed_type = if inst.op() == Op::TypeStruct {
            inst.result()
        } else if inst.is_construction() {
            inst.ty()
        } else {
            None
        };
        if let Some(ty) = listed_type.filter(|ty| removed.0.contains_key(ty)) {
            return Some(removed.drop_args(ty, &inst));
        }
        if let Some((ty, member)) = inst.subject().zip(inst.member()) {
            return Some(inst.with_member(removed.renumber(ty, member)?));
        }
        if inst.op() == Op::GroupMemberDecorate {
            let rewritten = inst.map_list(|ty, member| Some((ty, removed.renumber(ty, member)?)));
            return Some(rewritten).filter(|inst| inst.listed().next().is_some());
        }
        let facts = self.facts;
        for step in facts.member_steps(site) {
            let Some(old) = step.member else { break };
            let new = removed.renumber(step.composite, old)?;
            if new != old {
                let index = match step.index {
                    Word::Id(index) => {
                        Word::Id(self.globals.number(facts.type_of(index)?, new.into()))
                    }
                    _ => Word::Literal(new),
                };
                inst = inst.with_arg(step.arg, index);
            }
        }
        Some(inst)
    }
}
