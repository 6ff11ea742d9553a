//! Renumbering, as a tested edit like any other: a bug can depend on the ids.

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::Inst;

pub struct RenumberIds;

impl Pass for RenumberIds {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let module = facts.module();
        let changes = module
            .renumbered()
            .is_some_and(|new| new.to_bytes() != module.to_bytes());
        match facts.insts().first() {
            Some(first) if changes => vec![(first, ())],
            _ => Vec::new(),
        }
    }

    fn apply(&self, editor: &mut Editor, _: &Inst, (): &()) {
        editor.renumber();
    }
}
