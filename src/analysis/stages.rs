//! What ties code and variables to a pipeline stage.

use spirv::{Capability, Op, StorageClass};

use super::Facts;
use crate::ir::{Inst, classes, grammar};

impl Facts {
    /// Whether every shader stage can run the instruction. In doubt, it cannot.
    pub fn runs_in_any_stage(&self, inst: &Inst) -> bool {
        use Capability::*;
        if inst.is_ext_inst() {
            return self.is_debug_info(inst)
                || (self.glsl_op(inst).is_some() && !self.is_interpolation(inst));
        }
        let is_common = |capability: &Capability| {
            matches!(capability, Shader | Matrix | ImageQuery | SparseResidency)
        };
        let is_ordinary = grammar::instruction(inst.op() as u32).is_some_and(|entry| {
            entry.capabilities.is_empty() || entry.capabilities.iter().any(is_common)
        });
        is_ordinary
            && !inst.is_unknown()
            && !classes::takes_derivatives(inst.op())
            && !matches!(inst.op(), Op::Kill | Op::TerminateInvocation)
            && inst.scopes().next().is_none()
            && inst.image_dim() != Some(spirv::Dim::DimSubpassData)
    }
}

/// Whether every shader stage has this kind of memory, under the same rules.
pub fn is_in_every_stage(class: StorageClass) -> bool {
    use StorageClass::*;
    matches!(
        class,
        Function
            | Private
            | Uniform
            | UniformConstant
            | StorageBuffer
            | PushConstant
            | PhysicalStorageBuffer
    )
}
