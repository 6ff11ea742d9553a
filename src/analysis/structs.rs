//! Which struct members are accessed, and which structs must keep their shape or change together.

use spirv::Op;

use super::Facts;
use crate::ir::{Id, Inst, InstId, Map, Set};

/// Structs that must keep matching each other form a family, named by its first struct.
#[derive(Default)]
pub struct Structs {
    /// Only for structs that are not alone.
    family_of: Map<Id, Id>,
    families: Map<Id, Vec<Id>>,
    fixed: Set<Id>,
    accesses: Map<(Id, u32), Vec<InstId>>,
}

impl Structs {
    /// Whether members may be removed from the family that this struct names.
    pub fn leads_flexible_family(&self, ty: Id) -> bool {
        self.leader(ty) == ty && !self.family(ty).any(|member| self.fixed.contains(&member))
    }

    pub fn family(&self, leader: Id) -> impl Iterator<Item = Id> + '_ {
        [leader]
            .into_iter()
            .chain(self.families.get(&leader).into_iter().flatten().copied())
    }

    /// The instructions that index this member in any struct of the family.
    pub fn accesses(&self, leader: Id, member: u32) -> impl Iterator<Item = InstId> + '_ {
        self.family(leader)
            .filter_map(move |ty| self.accesses.get(&(ty, member)))
            .flatten()
            .copied()
    }

    fn leader(&self, ty: Id) -> Id {
        self.family_of.get(&ty).copied().unwrap_or(ty)
    }

    /// Joins the families of two types, and of the types in them, place by place.
    fn match_up(&mut self, facts: &Facts, left: Id, right: Id) {
        let (mut pairs, mut seen) = (vec![(left, right)], Set::default());
        while let Some((left, right)) = pairs.pop() {
            let (Some(a), Some(b)) = (facts.def(left), facts.def(right)) else {
                continue;
            };
            if left == right || !seen.insert((left, right)) {
                continue;
            }
            pairs.extend(a.part_types().zip(b.part_types()));
            let (leader, other) = (self.leader(left), self.leader(right));
            if a.op() == Op::TypeStruct && b.op() == Op::TypeStruct && leader != other {
                let moved: Vec<Id> = self.family(other).collect();
                self.families.remove(&other);
                self.family_of.extend(moved.iter().map(|&ty| (ty, leader)));
                self.families.entry(leader).or_default().extend(moved);
            }
        }
    }

    /// Fixes the shape of a type and of the types in it.
    fn fix(&mut self, facts: &Facts, ty: Id) {
        let mut stack = vec![ty];
        while let Some(ty) = stack.pop() {
            if self.fixed.insert(ty) {
                stack.extend(facts.def(ty).into_iter().flat_map(Inst::part_types));
            }
        }
    }

    fn scan(&mut self, facts: &Facts, inst: &Inst) {
        for step in facts.member_steps(inst) {
            match step.member {
                Some(member) => self
                    .accesses
                    .entry((step.composite, member))
                    .or_default()
                    .push(inst.name()),
                None => self.fix(facts, step.composite),
            }
        }
        let pointee = |pointer| facts.type_def(pointer)?.pointee();
        let matched = match inst.op() {
            Op::CopyLogical => inst
                .ty()
                .zip(inst.arg_ids().next().and_then(|value| facts.type_of(value))),
            // The two differ where the validator is told to relax struct stores.
            Op::Store => inst
                .pointer()
                .and_then(pointee)
                .zip(inst.stored_value().and_then(|value| facts.type_of(value))),
            _ => inst
                .abort_message()
                .and_then(|(ty, message)| Some((ty, facts.type_of(message)?))),
        };
        if let Some((left, right)) = matched.filter(|(left, right)| left != right) {
            self.match_up(facts, left, right);
        }
        if !takes_any_shape(inst) && !facts.is_non_semantic(inst) {
            for id in inst.references() {
                let ty = facts.type_of(id).unwrap_or(id);
                // What an unknown instruction does with a pointer may depend on the pointee's shape.
                match facts.def(ty).and_then(Inst::pointee) {
                    Some(pointee) if inst.is_opaque() => self.fix(facts, pointee),
                    _ => self.fix(facts, ty),
                }
            }
        }
    }
}

impl Facts {
    pub fn structs(&self) -> &Structs {
        self.lazy.structs.get_or_init(|| {
            let mut structs = Structs::default();
            for pair in self.insts().windows(2) {
                structs.scan(self, &pair[1]);
                if let (Op::TypeStructContinuedINTEL, Some(ty)) = (pair[1].op(), pair[0].result()) {
                    structs.fix(self, ty);
                }
            }
            structs
        })
    }
}

/// Whether an instruction works on a struct of any shape, or is rewritten when one changes. Others,
/// such as `OpIAddCarry`, sparse image reads and `ModfStruct`, prescribe the members.
fn takes_any_shape(inst: &Inst) -> bool {
    use Op::*;
    let moves_values = matches!(
        inst.operation().0,
        Load | Store
            | CopyObject
            | CopyLogical
            | Phi
            | Select
            | Undef
            | ConstantNull
            | Function
            | FunctionParameter
            | FunctionCall
            | ReturnValue
    );
    moves_values
        || inst.is_construction()
        || inst.abort_message().is_some()
        || inst.is_variable()
        || inst.is_type()
        || inst.subject().is_some()
        || inst.decoration_group().is_some()
        || inst.index_path().is_some()
}
