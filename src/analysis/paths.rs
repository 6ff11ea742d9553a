//! The one walker of composite indices, for every instruction that has them.

use spirv::Op;

use super::Facts;
use crate::ir::{Id, Inst, PathRoot, Word};

/// One index of a path.
#[derive(Clone, Copy)]
pub struct Step {
    /// Which of the instruction's arguments holds the index.
    pub arg: usize,
    pub index: Word,
    /// The type that it indexes.
    pub composite: Id,
    pub is_struct: bool,
    /// The struct member that it selects. In a struct, `None` is invalid and ends the walk.
    pub member: Option<u32>,
}

impl Facts {
    /// The types that an instruction's indices pass through, outermost first.
    pub fn steps<'a>(&'a self, inst: &'a Inst) -> impl Iterator<Item = Step> + 'a {
        let mut current = inst.index_path().and_then(|path| match path.root {
            PathRoot::Value(value) => self.type_of(value),
            PathRoot::Pointer(pointer) => self.type_def(pointer)?.pointee(),
            PathRoot::Type(ty) => Some(ty),
        });
        inst.placed_indices().map_while(move |(arg, index)| {
            let composite = current?;
            let ty = self.def(composite)?;
            let is_struct = ty.op() == Op::TypeStruct;
            let member = self
                .index_value(index)
                .filter(|&member| ty.member_type(member).is_some());
            current = ty.element_type().or_else(|| ty.member_type(member?));
            Some(Step {
                arg,
                index,
                composite,
                is_struct,
                member,
            })
        })
    }

    /// The steps that select struct members.
    pub fn member_steps<'a>(&'a self, inst: &'a Inst) -> impl Iterator<Item = Step> + 'a {
        self.steps(inst).filter(|step| step.is_struct)
    }
}
