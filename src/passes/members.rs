//! Struct members. The editor does the rewriting; these passes choose the members.

use spirv::Op;

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst};

pub enum RemoveMembers {
    /// Members that nothing accesses.
    Unused,
    /// Members that code accesses, together with those accesses.
    Used,
}

impl Pass for RemoveMembers {
    /// The member's number. Removing later members leaves it as it is, so they are tried first.
    type Choice = u32;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, u32)> {
        let structs = facts.structs();
        let is_offered = |ty: Id, member: u32| {
            let mut accesses = structs.accesses(ty, member).peekable();
            let is_code = |name| {
                facts
                    .inst(name)
                    .is_some_and(|access| facts.function_of(access).is_some())
            };
            match self {
                Self::Unused => accesses.peek().is_none(),
                Self::Used => accesses.peek().is_some() && accesses.all(is_code),
            }
        };
        let mut edits = Vec::new();
        for inst in facts.globals_of(Op::TypeStruct) {
            let Some(ty) = inst
                .result()
                .filter(|&ty| structs.leads_flexible_family(ty))
            else {
                continue;
            };
            for member in (0..inst.member_count()).filter(|&member| is_offered(ty, member)) {
                edits.push((inst, member));
            }
        }
        // Outer structs come later in a module, and take inner ones with them.
        edits.reverse();
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &member: &u32) {
        let (facts, Some(ty)) = (editor.facts, site.result()) else {
            return;
        };
        let accesses = facts.structs().accesses(ty, member);
        for access in accesses.filter_map(|name| facts.inst(name)) {
            if let Some(composite) = access.insert_target() {
                editor.replace_value(access, composite);
            }
        }
        editor.remove_member(ty, member);
    }
}
