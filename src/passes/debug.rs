//! Debug information: names, lines, embedded source and non-semantic instructions.

use spirv::{Decoration, Op};

use super::Pass;
use crate::analysis::{DebugOp, Facts};
use crate::edit::Editor;
use crate::ir::Inst;

/// Deletes debug instructions. Strings and imports go as their orphans.
pub struct StripDebug;

impl Pass for StripDebug {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let is_debug = |inst: &&Inst| match inst.op() {
            Op::String => false,
            op => {
                op.is_debug() || op == Op::Nop && !inst.is_unknown() || facts.is_non_semantic(inst)
            }
        };
        // Backwards, so that an instruction is tried before those that it depends on.
        let backwards = facts.insts().iter().rev();
        backwards.filter(is_debug).map(|inst| (inst, ())).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        editor.delete(site);
        for rest in editor.facts.source_continuations(site) {
            editor.delete(rest);
        }
    }
}

/// Drops the strings that the grammar lets an instruction do without, and the decorations that are
/// only a string. What is not there says less than filler of its length.
pub struct RemoveOptionalStrings;

impl Pass for RemoveOptionalStrings {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        facts
            .globals()
            .filter(|inst| is_only_a_string(inst) || without_text(facts, inst).is_some())
            .map(|inst| (inst, ()))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        match without_text(editor.facts, site) {
            Some(bare) => editor.set(site, bare),
            None => editor.delete(site),
        }
        for rest in editor.facts.source_continuations(site) {
            editor.delete(rest);
        }
    }
}

fn is_only_a_string(inst: &Inst) -> bool {
    matches!(
        inst.decoration(),
        Some(Decoration::UserSemantic | Decoration::UserTypeGOOGLE)
    )
}

/// An instruction that names a source file, without that file's text.
fn without_text(facts: &Facts, inst: &Inst) -> Option<Inst> {
    match facts.debug_op(inst) {
        Some(DebugOp::DebugSource) => inst.with_extended_operands_cut(1),
        _ => inst.without_source_text(),
    }
}

/// Empties embedded source text and other strings, where their instructions have to stay.
pub struct EmptyStrings;

impl Pass for EmptyStrings {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        // The validator compares the strings of non-semantic instructions with lines and names.
        let is_free = |id| !facts.users(id).any(|user| facts.is_non_semantic(user));
        let is_long = |inst: &&Inst| {
            inst.op().is_debug() && inst.text().len() >= 4 && inst.result().is_none_or(is_free)
        };
        let long = facts.globals().filter(is_long);
        long.map(|inst| (inst, ())).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        editor.set(site, site.with_text(""));
    }
}
