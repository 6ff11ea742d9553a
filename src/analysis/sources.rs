//! What debug information says about the source.

pub use spirv::NonsemanticShaderDebuginfo100Op as DebugOp;
use spirv::Op;

use super::Facts;
use crate::ir::Inst;

impl Facts {
    /// The instruction of `NonSemantic.Shader.DebugInfo` that this is. `OpenCL.DebugInfo.100` has
    /// the same numbers for the instructions that both have.
    pub fn debug_op(&self, inst: &Inst) -> Option<DebugOp> {
        let op = DebugOp::from_u32(inst.extended()?.1)?;
        self.is_debug_info(inst).then_some(op)
    }

    /// The instructions that hold the rest of the text of an `OpSource` or a `DebugSource`.
    pub fn source_continuations(&self, source: &Inst) -> impl Iterator<Item = &Inst> + use<'_> {
        let is_source =
            source.op() == Op::Source || self.debug_op(source) == Some(DebugOp::DebugSource);
        let after = match self.position(source.name()) {
            Some(position) if is_source => &self.insts()[position + 1..],
            _ => &[],
        };
        after.iter().take_while(|inst| {
            inst.op() == Op::SourceContinued
                || self.debug_op(inst) == Some(DebugOp::DebugSourceContinued)
        })
    }
}
