//! The one walker of composite indices, for every instruction that has them.

use spirv::Op;

use super::Facts;
use crate::ir::{Id, Inst, PathRoot, Word};

/// One index of a path that selects a struct's member.
#[derive(Clone, Copy)]
pub struct MemberStep {
    /// Which of the instruction's arguments holds the index.
    pub arg: usize,
    pub struct_type: Id,
    /// `None` if the index is no constant or is out of range, which is invalid and ends the walk.
    pub member: Option<u32>,
}

impl Facts {
    /// Every struct member that an instruction's indices pass through, outermost first.
    pub fn member_steps<'a>(&'a self, inst: &'a Inst) -> impl Iterator<Item = MemberStep> + 'a {
        let path = inst.index_path();
        let mut current = path.as_ref().and_then(|path| match path.root {
            PathRoot::Value(value) => self.type_of(value),
            PathRoot::Pointer(pointer) => self.type_def(pointer)?.pointee(),
            PathRoot::Type(ty) => Some(ty),
        });
        path.map_or(0..0, |path| path.indices).filter_map(move |arg| {
            let struct_type = current.take()?;
            let ty = self.def(struct_type)?;
            if ty.op() != Op::TypeStruct {
                current = ty.element_type();
                return None;
            }
            let index = match inst.args()[arg] {
                Word::Id(id) => self.integer(id).and_then(|index| u32::try_from(index).ok()),
                literal => Some(literal.value()),
            };
            current = index.and_then(|member| ty.member_type(member));
            Some(MemberStep { arg, struct_type, member: current.and(index) })
        })
    }
}
