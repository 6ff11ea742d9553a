//! The oldest version of SPIR-V that can express a module. rspirv's grammar has no versions, so
//! the rules are stated here, and each errs on the side of the version that the module has.

use rspirv::grammar::OperandKind;
use spirv::ExecutionMode::{Initializer, LocalSizeHintId};
use spirv::{Capability, Decoration, ImageOperands, LoopControl, Op};

use super::Facts;
use crate::ir::{Inst, Version, Word, grammar};

impl Facts {
    /// Never above the module's own version. Below 1.4, an entry point lists only inputs and outputs.
    pub fn least_version(&self) -> Version {
        let own = self.module().version();
        let by_instructions = self
            .insts()
            .iter()
            .map(|inst| self.version_for(inst).unwrap_or(own));
        by_instructions
            .fold(self.version_for_extensions(), Version::max)
            .min(own)
    }

    /// `None` if it is not known.
    fn version_for(&self, inst: &Inst) -> Option<Version> {
        use Op::*;
        if inst.is_unknown() || inst.is_opaque() {
            return None;
        }
        let is_local = |id| self.def(id).is_some_and(Inst::is_local);
        let mut ids = inst.result().into_iter().chain(inst.arg_ids());
        let by_opcode = match inst.operation().0 {
            // Many extensions presume a version, but none above this one.
            Extension if !is_as_old_as_spirv(&inst.text()) => (1, 4),
            Capability => version_for_capability(inst.capability()?),
            Select if !self.selects_by_component(inst) => (1, 4),
            UConvert if inst.op() == SpecConstantOp => (1, 4),
            Decorate
                if inst.decoration() == Some(Decoration::NonWritable)
                    && inst.subject().is_some_and(is_local) =>
            {
                (1, 4)
            }
            CopyMemory | CopyMemorySized | CopyLogical | PtrEqual | PtrNotEqual | PtrDiff => (1, 4),
            GroupNonUniformBroadcast | GroupNonUniformQuadBroadcast => (1, 5),
            Bitcast if ids.any(|id| self.is_pointer(id)) => (1, 5),
            op if (SizeOf as u32..=GroupNonUniformQuadSwap as u32).contains(&(op as u32)) => (1, 3),
            _ => (1, 0),
        };
        let by_operands = inst.args().iter().map(version_for_operand);
        Some(by_operands.fold(by_opcode, Version::max))
    }

    /// Whether a select has a scalar or a vector result, and a condition of the same shape.
    fn selects_by_component(&self, select: &Inst) -> bool {
        let result = self.result_type(select);
        let condition = select.arg_ids().next().and_then(|id| self.type_def(id));
        result
            .zip(condition)
            .is_some_and(|(result, condition)| match result.op() {
                Op::TypeVector => condition.op() == Op::TypeVector,
                op => matches!(op, Op::TypeBool | Op::TypeInt | Op::TypeFloat),
            })
    }
}

fn is_as_old_as_spirv(extension: &str) -> bool {
    super::requirements::core_since(extension).is_some()
        && extension != "SPV_KHR_vulkan_memory_model"
}

fn version_for_capability(capability: Capability) -> Version {
    use Capability::*;
    match capability {
        _ if capability as u32 <= MultiViewport as u32 => (1, 0),
        _ if capability as u32 <= GroupNonUniformQuad as u32 => (1, 3),
        ShaderLayer | ShaderViewportIndex => (1, 5),
        // These are covered by their extensions.
        _ if !grammar::is_core(capability) => (1, 0),
        _ => (1, 6),
    }
}

fn version_for_operand(word: &Word) -> Version {
    let Word::Enum(kind, value) = *word else {
        return (1, 0);
    };
    match kind {
        OperandKind::ImageOperands if value & ImageOperands::NONTEMPORAL.bits() != 0 => (1, 6),
        OperandKind::ImageOperands if value >= ImageOperands::SIGN_EXTEND.bits() => (1, 4),
        OperandKind::LoopControl if value >= LoopControl::DEPENDENCY_INFINITE.bits() => (1, 4),
        OperandKind::Decoration if value == Decoration::MaxByteOffset as u32 => (1, 1),
        OperandKind::ExecutionMode
            if (Initializer as u32..=LocalSizeHintId as u32).contains(&value) =>
        {
            (1, 2)
        }
        _ => (1, 0),
    }
}
