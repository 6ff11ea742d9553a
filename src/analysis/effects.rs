//! Which instructions matter for more than their result.

use spirv::{GlslStd450Op, Op};

use super::Facts;
use crate::ir::{Id, Inst};

impl Facts {
    /// Whether code does something that is seen even if its result is unused. In doubt, it does.
    pub fn has_effect(&self, inst: &Inst) -> bool {
        use Op::*;
        match inst.op() {
            Load => inst.is_volatile(),
            Variable
            | UntypedVariableKHR
            | CopyObject
            | Phi
            | Select
            | Bitcast
            | ImageTexelPointer
            | ArrayLength
            | UntypedArrayLengthKHR
            | ConvertPtrToU
            | PtrCastToGeneric
            | GenericCastToPtr
            | PtrEqual
            | PtrNotEqual
            | PtrDiff
            | CompositeConstruct
            | CompositeInsert => false,
            FunctionCall
            | ReportIntersectionKHR
            | ReserveReadPipePackets
            | ReserveWritePipePackets
            | GroupReserveReadPipePackets
            | GroupReserveWritePipePackets
            | TaskSequenceGetALTERA
            | AsmCallINTEL => true,
            _ if inst.chain_base().is_some() || self.is_interpolation(inst) => false,
            _ => {
                let is_void = self.result_type(inst).is_none_or(|ty| ty.op() == TypeVoid);
                is_void || inst.is_opaque() || inst.arg_ids().any(|id| self.is_pointer(id))
            }
        }
    }

    pub fn is_pointer(&self, value: Id) -> bool {
        self.type_def(value)
            .is_some_and(|ty| ty.storage_class().is_some())
    }

    /// The name of the set that an extended instruction is from.
    pub fn set_name(&self, inst: &Inst) -> Option<&str> {
        let (set, _) = inst.extended()?;
        let names = self.lazy.set_names.get_or_init(|| {
            let imports = self.globals_of(Op::ExtInstImport);
            imports
                .filter_map(|import| Some((import.result()?, import.text())))
                .collect()
        });
        names.get(&set).map(String::as_str)
    }

    /// Whether this is an extended instruction that can go without changing the meaning.
    pub fn is_non_semantic(&self, inst: &Inst) -> bool {
        self.set_name(inst)
            .is_some_and(|name| name.starts_with("NonSemantic.") || name.contains("DebugInfo"))
    }

    /// Whether this only describes the code. A debug print is non-semantic, but is seen.
    pub fn is_debug_info(&self, inst: &Inst) -> bool {
        self.set_name(inst)
            .is_some_and(|name| name.contains("DebugInfo"))
    }

    /// Whether this ties its function to that function's debug information.
    pub fn is_function_definition(&self, inst: &Inst) -> bool {
        let definition = spirv::NonsemanticShaderDebuginfo100Op::DebugFunctionDefinition as u32;
        inst.extended()
            .is_some_and(|(_, number)| number == definition)
            && self.is_debug_info(inst)
    }

    /// The instruction of GLSL.std.450 that this is.
    pub fn glsl_op(&self, inst: &Inst) -> Option<GlslStd450Op> {
        if self.set_name(inst)? != "GLSL.std.450" {
            return None;
        }
        GlslStd450Op::from_u32(inst.extended()?.1)
    }

    pub(super) fn is_interpolation(&self, inst: &Inst) -> bool {
        use GlslStd450Op::*;
        matches!(
            self.glsl_op(inst),
            Some(InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset)
        )
    }

    /// The variable that a pointer is in, if access chains alone lead there.
    pub fn variable_behind(&self, mut pointer: Id) -> Option<&Inst> {
        // Real chains of chains are short, and an invalid module can hold a cycle of them.
        for _ in 0..64 {
            let def = self.def(pointer)?;
            match def.chain_base() {
                Some(base) => pointer = base,
                None => return def.is_variable().then_some(def),
            }
        }
        None
    }

    /// Whether this is a Function or Private variable that starts with no value, and could start as zero.
    pub fn is_bare_local(&self, inst: &Inst) -> bool {
        inst.op() == Op::Variable
            && inst.is_local()
            && inst.initializer().is_none()
            && !self.is_linked(inst)
            && self
                .variable_type(inst)
                .is_some_and(|ty| self.allows_null(ty))
    }

    /// The variable that a store writes, if only this invocation's own code can read it.
    pub fn local_store_target(&self, inst: &Inst) -> Option<&Inst> {
        if inst.op() != Op::Store || inst.is_volatile() {
            return None;
        }
        let variable = self.variable_behind(inst.pointer()?)?;
        variable.is_local().then_some(variable)
    }
}
