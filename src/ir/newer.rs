//! What the SPIR-V headers of August 2026 have and rspirv's grammar lacks. These have no `Op` or
//! `Capability`, so they go by number. Delete an entry once rspirv has it; a test says when.

use rspirv::grammar::OperandKind::{self, *};
use rspirv::grammar::{LogicalOperand, OperandQuantifier};
use spirv::Capability as Known;

pub(super) const ABORT: u16 = 5121;

pub struct Instruction {
    opcode: u16,
    pub(super) operands: &'static [LogicalOperand],
    /// Any one of them enables it.
    pub capabilities: &'static [u32],
}

pub struct Enumerant {
    kind: OperandKind,
    value: u32,
    pub(super) parameters: &'static [LogicalOperand],
    pub capabilities: &'static [u32],
}

pub struct Capability {
    pub number: u32,
    pub extension: &'static str,
    pub implies: Option<Known>,
}

pub fn instruction(opcode: u16) -> Option<&'static Instruction> {
    INSTRUCTIONS.iter().find(|entry| entry.opcode == opcode)
}

pub fn enumerant(kind: OperandKind, value: u32) -> Option<&'static Enumerant> {
    ENUMERANTS
        .iter()
        .find(|entry| entry.kind == kind && entry.value == value)
}

pub fn capability(number: u32) -> Option<&'static Capability> {
    CAPABILITIES.iter().find(|entry| entry.number == number)
}

pub(super) fn is_terminator(opcode: u16) -> bool {
    opcode == ABORT
}

const fn operand(kind: OperandKind, quantifier: OperandQuantifier) -> LogicalOperand {
    LogicalOperand { kind, quantifier }
}

const TYPE: LogicalOperand = operand(IdResultType, OperandQuantifier::One);
const RESULT: LogicalOperand = operand(IdResult, OperandQuantifier::One);
const ID: LogicalOperand = operand(IdRef, OperandQuantifier::One);
const LITERAL: LogicalOperand = operand(LiteralInteger, OperandQuantifier::One);
const LITERALS: LogicalOperand = operand(LiteralInteger, OperandQuantifier::ZeroOrMore);
const IMAGE: LogicalOperand = operand(ImageOperands, OperandQuantifier::ZeroOrOne);
const MEMORY: LogicalOperand = operand(MemoryAccess, OperandQuantifier::ZeroOrOne);

#[rustfmt::skip]
static INSTRUCTIONS: &[Instruction] = &[
    Instruction { opcode: 4195, operands: &[TYPE, RESULT, ID, ID], capabilities: &[4232] }, // BitcastExtractEXT
    Instruction { opcode: 4545, operands: &[TYPE, RESULT, ID, ID, ID, ID, IMAGE], capabilities: &[4543, 4544] }, // ImageGatherQCOM
    Instruction { opcode: ABORT, operands: &[ID, ID], capabilities: &[5120] },
    Instruction { opcode: 5147, operands: &[TYPE, RESULT, LITERALS], capabilities: &[5146] }, // ConstantDataKHR
    Instruction { opcode: 5148, operands: &[TYPE, RESULT, LITERALS], capabilities: &[5146] }, // SpecConstantDataKHR
    Instruction { opcode: 5158, operands: &[TYPE, RESULT], capabilities: &[5156] }, // PoisonKHR
    Instruction { opcode: 5159, operands: &[TYPE, RESULT, ID], capabilities: &[5156] }, // FreezeKHR
    Instruction { opcode: 5363, operands: &[TYPE, RESULT, ID, ID], capabilities: &[5438] }, // CooperativeMatrixGetCoordinateEXT
    Instruction { opcode: 6258, operands: &[TYPE, RESULT, ID, ID, ID, MEMORY], capabilities: &[6257] }, // PredicatedLoadINTEL
    Instruction { opcode: 6259, operands: &[ID, ID, ID, MEMORY], capabilities: &[6257] }, // PredicatedStoreINTEL
    Instruction { opcode: 6916, operands: &[TYPE, RESULT, ID, ID, ID], capabilities: &[6912, 6914] }, // FDot2MixAcc32VALVE
    Instruction { opcode: 6917, operands: &[TYPE, RESULT, ID, ID, ID], capabilities: &[6913, 6914] }, // FDot2MixAcc16VALVE
    Instruction { opcode: 6918, operands: &[TYPE, RESULT, ID, ID, ID], capabilities: &[6915] }, // FDot4MixAcc32VALVE
];

#[rustfmt::skip]
static ENUMERANTS: &[Enumerant] = &[
    Enumerant { kind: ExecutionMode, value: 5157, parameters: &[], capabilities: &[5156] }, // ArithmeticPoisonKHR
    Enumerant { kind: ExecutionMode, value: 6031, parameters: &[ID], capabilities: &[6032] }, // OpacityMicromapIdKHR
    Enumerant { kind: LinkageType, value: 3, parameters: &[], capabilities: &[5181] }, // WeakAMD
    Enumerant { kind: Decoration, value: 5145, parameters: &[], capabilities: &[5146] }, // UTFEncodedKHR
    Enumerant { kind: Decoration, value: 5440, parameters: &[], capabilities: &[5429] }, // CooperativeMatrixTransposeEXT
    Enumerant { kind: Decoration, value: 7040, parameters: &[LITERAL], capabilities: &[7041] }, // IntrinsicSAMSUNG
    Enumerant { kind: FPEncoding, value: 4223, parameters: &[], capabilities: &[4228] }, // Float6E2M3EXT
    Enumerant { kind: FPEncoding, value: 4224, parameters: &[], capabilities: &[4228] }, // Float6E3M2EXT
    Enumerant { kind: FPEncoding, value: 4225, parameters: &[], capabilities: &[4229] }, // Float4E2M1EXT
    Enumerant { kind: FPEncoding, value: 4226, parameters: &[], capabilities: &[4230] }, // Float8UnsignedE8M0EXT
    Enumerant { kind: FPEncoding, value: 4227, parameters: &[], capabilities: &[4231] }, // MXInt8EXT
];

const fn enabled_by(number: u32, extension: &'static str, implies: Option<Known>) -> Capability {
    Capability {
        number,
        extension,
        implies,
    }
}

#[rustfmt::skip]
static CAPABILITIES: &[Capability] = &[
    enabled_by(4228, "SPV_EXT_ocp_microscaling_types", None), // Float6EXT
    enabled_by(4229, "SPV_EXT_ocp_microscaling_types", None), // Float4EXT
    enabled_by(4230, "SPV_EXT_ocp_microscaling_types", None), // Float8UnsignedE8M0EXT
    enabled_by(4231, "SPV_EXT_ocp_microscaling_types", None), // MXInt8EXT
    enabled_by(4232, "SPV_EXT_ocp_microscaling_types", None), // BitcastExtractEXT
    enabled_by(4539, "SPV_QCOM_multiple_wait_queues", None), // MultipleWaitQueuesQCOM
    enabled_by(4543, "SPV_QCOM_image_processing3", None), // ImageGatherLinearQCOM
    enabled_by(4544, "SPV_QCOM_image_processing3", None), // ImageGatherExtendedModesQCOM
    enabled_by(5120, "SPV_KHR_abort", None), // AbortKHR
    enabled_by(5146, "SPV_KHR_constant_data", None), // ConstantDataKHR
    enabled_by(5156, "SPV_KHR_poison_freeze", None), // PoisonFreezeKHR
    enabled_by(5181, "SPV_AMD_weak_linkage", Some(Known::Linkage)), // WeakLinkageAMD
    enabled_by(5429, "SPV_EXT_cooperative_matrix_maintenance1", None), // CooperativeMatrixConversionsEXT
    enabled_by(5438, "SPV_EXT_cooperative_matrix_maintenance1", None), // CooperativeMatrixGetCoordinateEXT
    enabled_by(5447, "SPV_NV_cooperative_matrix_decode_vector", Some(Known::CooperativeMatrixBlockLoadsNV)), // CooperativeMatrixDecodeVectorNV
    enabled_by(6032, "SPV_KHR_opacity_micromap", Some(Known::Shader)), // RayTracingOpacityMicromapExecutionModeKHR
    enabled_by(6257, "SPV_INTEL_predicated_io", None), // PredicatedIOINTEL
    enabled_by(6265, "SPV_INTEL_rounded_divide_sqrt", None), // RoundedDivideSqrtINTEL
    enabled_by(6912, "SPV_VALVE_mixed_float_dot_product", Some(Known::Float16)), // DotProductFloat16AccFloat32VALVE
    enabled_by(6913, "SPV_VALVE_mixed_float_dot_product", Some(Known::Float16)), // DotProductFloat16AccFloat16VALVE
    enabled_by(6914, "SPV_VALVE_mixed_float_dot_product", Some(Known::BFloat16TypeKHR)), // DotProductBFloat16AccVALVE
    enabled_by(6915, "SPV_VALVE_mixed_float_dot_product", Some(Known::Float8EXT)), // DotProductFloat8AccFloat32VALVE
    enabled_by(7041, "SPV_SAMSUNG_intrinsic", None), // IntrinsicSAMSUNG
];

#[cfg(test)]
mod tests {
    use super::super::grammar;
    use super::{CAPABILITIES, ENUMERANTS, INSTRUCTIONS, Known, capability};

    #[test]
    fn the_tables_hold_only_what_rspirv_lacks() {
        for entry in INSTRUCTIONS {
            assert!(
                grammar::instruction(entry.opcode.into()).is_none(),
                "{}",
                entry.opcode
            );
            assert!(
                entry
                    .capabilities
                    .iter()
                    .all(|&number| capability(number).is_some())
            );
        }
        for entry in ENUMERANTS {
            assert!(
                grammar::enumerants(entry.kind, entry.value).is_none(),
                "{}",
                entry.value
            );
            assert!(
                entry
                    .capabilities
                    .iter()
                    .all(|&number| capability(number).is_some())
            );
        }
        for entry in CAPABILITIES {
            assert!(Known::from_u32(entry.number).is_none(), "{}", entry.number);
        }
    }
}
