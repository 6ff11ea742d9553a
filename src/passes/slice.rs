//! The roots from which code hangs: effects, stores to local variables, and the ends of blocks.

use spirv::Op;

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::Inst;

/// Stores that can be seen from outside, barriers, atomics and the like, last first. Unknown
/// instructions count wherever they are.
pub fn effects(facts: &Facts) -> Vec<&Inst> {
    let is_own_root =
        |inst: &&Inst| inst.callee().is_none() && facts.local_store_target(inst).is_none();
    let in_code = facts
        .code()
        .rev()
        .filter(|inst| facts.has_effect(inst))
        .filter(is_own_root);
    in_code
        .chain(facts.globals().filter(|inst| is_stray(inst)))
        .collect()
}

/// Whether an instruction outside functions has no known business there.
fn is_stray(inst: &Inst) -> bool {
    use Op::*;
    let continues = matches!(
        inst.op(),
        TypeStructContinuedINTEL
            | ConstantCompositeContinuedINTEL
            | SpecConstantCompositeContinuedINTEL
    );
    inst.result().is_none()
        && inst.subject().is_none()
        && !inst.is_preamble()
        && !inst.is_line()
        && !inst.is_graph_frame()
        && !continues
}

pub fn local_stores(facts: &Facts) -> Vec<&Inst> {
    facts
        .code()
        .filter(|inst| facts.local_store_target(inst).is_some())
        .collect()
}

/// Every instruction of code, last first.
pub fn instructions(facts: &Facts) -> Vec<&Inst> {
    facts.code().rev().collect()
}

/// Returns in place of a block's branch, or of an `OpKill` and the like.
pub struct ReturnEarly;

impl Pass for ReturnEarly {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let mut edits = Vec::new();
        for cfg in facts.cfgs() {
            for id in cfg.ids().rev() {
                let end = &cfg[id].terminator;
                let is_last = end.is_return() || end.op() == Op::Unreachable;
                if !is_last && !cfg.constructs().place(id).in_continue {
                    edits.push((end, ()));
                }
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        if let Some((cfg, block)) = editor.facts.block_of(site) {
            editor.delete_merge(&cfg[block]);
            editor.return_before(site);
        }
    }
}
