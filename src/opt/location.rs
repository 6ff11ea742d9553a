//! Lines and debug scopes. Each holds until the next of its kind or the end of its block, so code
//! that is copied into a block changes the location of what follows it.

use spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op};

use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::Inst;

/// How far back a location is looked for, so that a block of many calls takes linear time.
const REACH: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Scope,
    DebugLine,
    Line,
}

impl Kind {
    /// OpenCL.DebugInfo.100 numbers its scopes as the non-semantic set does.
    fn of(facts: &Facts, inst: &Inst) -> Option<Self> {
        let Some((_, number)) = inst.extended() else {
            return inst.is_line().then_some(Self::Line);
        };
        let kind = match DebugOp::from_u32(number)? {
            DebugOp::DebugScope | DebugOp::DebugNoScope => Self::Scope,
            DebugOp::DebugLine | DebugOp::DebugNoLine => Self::DebugLine,
            _ => return None,
        };
        facts.is_debug_info(inst).then_some(kind)
    }

    /// The instruction that ends `marker`, which is of this kind.
    fn end(self, marker: &Inst) -> Inst {
        let extended = |op: DebugOp| marker.with_extended_number(op as u32);
        match self {
            Self::Scope => extended(DebugOp::DebugNoScope),
            Self::DebugLine => extended(DebugOp::DebugNoLine),
            Self::Line => Inst::statement(Op::NoLine, []),
        }
    }
}

/// What must follow `code`, put before `site`, for the site's own location to hold again.
pub(super) fn restore(editor: &mut Editor, site: &Inst, code: &[Inst]) -> Vec<Inst> {
    let facts = editor.facts;
    let before = facts
        .position(site.name())
        .map_or(&[][..], |position| &facts.insts()[..position]);
    let last = |insts: &[Inst], kind| {
        let near = insts.iter().rev().take(REACH);
        let mut in_block = near.take_while(|inst| inst.op() != Op::Label);
        let found = in_block.find(|inst| Kind::of(facts, inst) == Some(kind));
        found.cloned()
    };
    let mut markers = Vec::new();
    for kind in [Kind::Scope, Kind::DebugLine, Kind::Line] {
        let Some(marker) = last(before, kind).or_else(|| Some(kind.end(&last(code, kind)?))) else {
            continue;
        };
        markers.push(match marker.result() {
            Some(_) => marker.duplicate().with_result(editor.globals.fresh_id()),
            None => marker.duplicate(),
        });
    }
    markers
}
