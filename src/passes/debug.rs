//! Debug information: names, lines, embedded source and non-semantic instructions.

use spirv::Op;

use super::Pass;
use crate::analysis::Facts;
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
        facts
            .insts()
            .iter()
            .rev()
            .filter(is_debug)
            .map(|inst| (inst, ()))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        editor.delete(site);
        continuations(editor.facts, site).for_each(|rest| editor.delete(rest));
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
        facts
            .globals()
            .filter(is_long)
            .map(|inst| (inst, ()))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        editor.set(site, site.with_text(""));
    }
}

/// The instructions that hold the rest of an `OpSource`'s text.
fn continuations<'a>(facts: &'a Facts, site: &Inst) -> impl Iterator<Item = &'a Inst> + use<'a> {
    let after = facts
        .position(site.name())
        .filter(|_| site.op() == Op::Source)
        .map_or(&[][..], |at| &facts.insts()[at + 1..]);
    after
        .iter()
        .take_while(|inst| inst.op() == Op::SourceContinued)
}
