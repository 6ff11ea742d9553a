//! Whole functions: entry points, bodies and calls.

use spirv::{Capability, Op};

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::Inst;

/// Drops entry points. The last one stays, unless the module can be a library.
pub struct RemoveEntryPoints;

impl Pass for RemoveEntryPoints {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let entries = || facts.globals_of(Op::EntryPoint);
        if entries().count() <= needed_entries(facts) {
            return Vec::new();
        }
        entries().map(|entry| (entry, ())).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        let mut entries = editor.preamble().filter(|inst| inst.op() == Op::EntryPoint);
        if entries.nth(needed_entries(editor.facts)).is_some() {
            drop(entries);
            editor.delete(site);
        }
    }
}

fn needed_entries(facts: &Facts) -> usize {
    usize::from(!facts.has_capability(Capability::Linkage))
}

/// Replaces a function's body by a return.
pub struct StubFunctions;

impl Pass for StubFunctions {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let bodies = facts
            .functions()
            .iter()
            .map(|function| facts.body(function));
        // A stub is a label, a return and the end.
        let has_code = |body: &&[Inst]| {
            let blocks = body.iter().skip_while(|inst| inst.op() != Op::Label);
            blocks.count() > 3
        };
        bodies.filter(has_code).map(|body| (&body[0], ())).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        if let Some(function) = editor.facts.function_of(site) {
            editor.stub(function);
        }
    }
}

/// The first function with code, standing for all of them: many failures need only declarations.
pub fn all_code(facts: &Facts) -> Vec<&Inst> {
    Vec::from_iter(StubFunctions.find(facts).first().map(|&(site, ())| site))
}

pub fn stub_all(editor: &mut Editor, _: &Inst) {
    for function in editor.facts.functions() {
        editor.stub(function);
    }
}

pub fn calls(facts: &Facts) -> Vec<&Inst> {
    let backwards = facts.code().rev();
    backwards.filter(|inst| inst.callee().is_some()).collect()
}
