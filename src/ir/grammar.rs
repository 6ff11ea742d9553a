//! Fast look-ups in rspirv's grammar tables.

use std::sync::LazyLock;

use rspirv::dr::Operand;
use rspirv::grammar::{INSTRUCTION_TABLE, Instruction, LogicalOperand, OperandKind};

use super::Map;

/// The grammar of a core instruction. rspirv's own look-up is a linear scan.
pub fn instruction(opcode: u32) -> Option<&'static Instruction<'static>> {
    static BY_OPCODE: LazyLock<Map<u32, &Instruction>> = LazyLock::new(|| {
        INSTRUCTION_TABLE
            .iter()
            .map(|entry| (entry.opcode as u32, entry))
            .collect()
    });
    BY_OPCODE.get(&opcode).copied()
}

/// An opcode's name, without `Op`.
pub fn name(op: spirv::Op) -> &'static str {
    instruction(op as u32).map_or("", |entry| entry.opname)
}

/// As in assembly, or else by its number.
pub fn opcode_name(opcode: u16) -> String {
    match instruction(opcode.into()) {
        Some(entry) => format!("Op{}", entry.opname),
        None => format!("opcode {opcode}"),
    }
}

/// The opcode with this name, with or without `Op`, in either case.
pub fn opcode_named(name: &str) -> Option<u16> {
    let is_named = |entry: &&Instruction| {
        name.eq_ignore_ascii_case(entry.opname)
            || name.eq_ignore_ascii_case(&format!("Op{}", entry.opname))
    };
    INSTRUCTION_TABLE
        .iter()
        .find(is_named)
        .map(|entry| entry.opcode as u16)
}

/// Whether this names a standard extended instruction set.
pub fn is_known_set(name: &str) -> bool {
    let unversioned = name.trim_end_matches(|character: char| character.is_ascii_digit());
    [
        "NonSemantic.Shader.DebugInfo.",
        "NonSemantic.ClspvReflection.",
    ]
    .contains(&unversioned)
        || rspirv::grammar::ext_inst_table(name).is_some()
}

/// The capabilities that declaring this one declares too.
pub fn implied(capability: spirv::Capability) -> Vec<spirv::Capability> {
    // Validators disagree: older headers have it imply `Shader`, and newer ones `Int64`.
    if capability == spirv::Capability::Int64ImageEXT {
        return Vec::new();
    }
    Operand::Capability(capability).required_capabilities()
}

/// Whether a capability needs no extension.
pub fn is_core(capability: spirv::Capability) -> bool {
    extensions_of(capability).is_empty()
}

/// The extensions of which any one enables a capability.
pub fn extensions_of(capability: spirv::Capability) -> Vec<&'static str> {
    Operand::Capability(capability).required_extensions()
}

/// The operands that follow an enumerant, or `None` if it is unknown and some might.
pub(super) fn parameters(kind: OperandKind, value: u32) -> Option<Vec<LogicalOperand>> {
    use OperandKind::*;
    let takes_parameters = matches!(
        kind,
        ImageOperands
            | LoopControl
            | MemoryAccess
            | ExecutionMode
            | Decoration
            | TensorAddressingOperands
            | TensorOperands
    );
    if !takes_parameters {
        return Some(Vec::new());
    }
    if let Some(entry) = super::newer::enumerant(kind, value) {
        return Some(entry.parameters.to_vec());
    }
    Some(
        enumerants(kind, value)?
            .iter()
            .flat_map(Operand::additional_operands)
            .collect(),
    )
}

macro_rules! enumerants {
    (masks: $($mask:ident)*; values: $($value:ident)*;) => {
        /// The enumerants that a word stands for, or `None` if one is unknown. A mask gives one
        /// for each bit, ascending, which is the order of their parameters; asked about a whole
        /// mask, rspirv gives another order.
        pub fn enumerants(kind: OperandKind, word: u32) -> Option<Vec<Operand>> {
            let bits = (0..32).map(|bit| 1 << bit).filter(|bit| word & bit != 0);
            match kind {
                $(OperandKind::$mask => bits.map(|bit| spirv::$mask::from_bits(bit).map(Operand::$mask)).collect(),)*
                $(OperandKind::$value => Some(vec![Operand::$value(spirv::$value::from_u32(word)?)]),)*
                _ => Some(Vec::new()),
            }
        }
    };
}

enumerants! {
    masks: ImageOperands FPFastMathMode LoopControl FunctionControl MemoryAccess RawAccessChainOperands
        TensorAddressingOperands TensorOperands;
    values: ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim SamplerAddressingMode
        SamplerFilterMode ImageFormat FPRoundingMode FPDenormMode FPOperationMode LinkageType AccessQualifier
        HostAccessQualifier FunctionParameterAttribute Decoration BuiltIn GroupOperation Capability
        PackedVectorFormat InitializationModeQualifier LoadCacheControl StoreCacheControl
        NamedMaximumNumberOfRegisters FPEncoding;
}
