//! What debug information says about the source.

pub use spirv::NonsemanticShaderDebuginfo100Op as DebugOp;
use spirv::Op;

use super::Facts;
use crate::ir::{Id, Inst};

impl Facts {
    /// The instruction of `NonSemantic.Shader.DebugInfo` that this is. `OpenCL.DebugInfo.100` has
    /// the same numbers for the instructions that both have.
    pub fn debug_op(&self, inst: &Inst) -> Option<DebugOp> {
        let op = DebugOp::from_u32(inst.extended()?.1)?;
        self.is_debug_info(inst).then_some(op)
    }

    /// What the author called a variable, a function or a type.
    pub fn source_name(&self, id: Id) -> Option<String> {
        let names = self
            .annotations(id)
            .iter()
            .filter(|inst| inst.op() == Op::Name);
        let entries = self
            .entry_points()
            .filter(|entry| entry.entry_function() == Some(id));
        let name = names
            .chain(entries)
            .map(Inst::text)
            .find(|name| !name.is_empty())?;
        // glslang appends a function's parameter types, as in `shade(vf3;`.
        Some(name.split('(').next()?.into())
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
