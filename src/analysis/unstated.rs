//! Needs for capabilities and extensions that the specification states in prose, so that the
//! grammar does not hold them. Each rule errs on the side of a need.

use spirv::{Capability, Dim, Op, StorageClass};

use super::Facts;
use crate::ir::{Id, Inst, Set, classes};

pub(super) fn capabilities(facts: &Facts) -> Set<Capability> {
    let mut capabilities: Set<Capability> = Set::default();
    let mut narrow = Narrow::default();
    for inst in facts.insts() {
        capabilities.extend(narrow.storage_capabilities(facts, inst));
        capabilities.extend(of_type(inst));
        capabilities.extend(of_variable(facts, inst));
        capabilities.extend(of_operation(facts, inst));
        if has_64_bit_texels(facts, inst) {
            capabilities.insert(Capability::Int64ImageEXT);
        }
    }
    if !facts.has_global(Op::EntryPoint) {
        capabilities.insert(Capability::Linkage);
    }
    // A scope is an id, which may turn out to mean the device.
    let has_scope = |inst: &Inst| inst.scopes().next().is_some() || facts.has_effect(inst);
    if facts.globals().find_map(Inst::memory_model) == Some(spirv::MemoryModel::Vulkan)
        && facts.code().any(has_scope)
    {
        capabilities.insert(Capability::VulkanMemoryModelDeviceScope);
    }
    capabilities
}

/// The types that hold 8-bit scalars, and those that hold 16-bit ones.
#[derive(Default)]
struct Narrow([Set<Id>; 2]);

impl Narrow {
    /// Takes in the next instruction. A pointer to narrow data needs its storage class's capability.
    fn storage_capabilities(&mut self, facts: &Facts, inst: &Inst) -> Vec<Capability> {
        use Capability::*;
        let mut needed = Vec::new();
        let (true, Some(id)) = (inst.is_type(), inst.result()) else {
            return needed;
        };
        let by_width = [
            (
                8,
                [
                    StorageBuffer8BitAccess,
                    UniformAndStorageBuffer8BitAccess,
                    StoragePushConstant8,
                    WorkgroupMemoryExplicitLayout8BitAccessKHR,
                    Int8,
                ],
            ),
            (
                16,
                [
                    StorageBuffer16BitAccess,
                    UniformAndStorageBuffer16BitAccess,
                    StoragePushConstant16,
                    WorkgroupMemoryExplicitLayout16BitAccessKHR,
                    StorageInputOutput16,
                ],
            ),
        ];
        for (types, (width, [buffer, uniform, push, workgroup, stage])) in
            self.0.iter_mut().zip(by_width)
        {
            // An untyped pointer may point to anything.
            let is_narrow = inst.op() == Op::TypeUntypedPointerKHR
                || inst.width() == Some(width)
                || inst.arg_ids().any(|part| types.contains(&part));
            if !is_narrow {
                continue;
            }
            match inst.storage_class() {
                Some(StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer) => {
                    needed.push(buffer)
                }
                Some(StorageClass::Uniform) => needed.extend([buffer, uniform]),
                Some(StorageClass::PushConstant) => needed.push(push),
                Some(StorageClass::Workgroup) => needed.push(workgroup),
                Some(StorageClass::Input | StorageClass::Output) => needed.push(stage),
                Some(_) => {}
                None => {
                    types.insert(id);
                }
            }
            // Without its own capability, the type may be declared only thanks to one of these.
            if inst.width() == Some(width) && !facts.allows_undef(id) {
                needed.extend([buffer, uniform, push, workgroup, stage]);
            }
        }
        needed
    }
}

fn of_type(inst: &Inst) -> &'static [Capability] {
    use Capability::*;
    match (inst.op(), inst.width()) {
        (Op::TypeInt, Some(8)) => &[Int8],
        (Op::TypeInt, Some(16)) => &[Int16],
        (Op::TypeInt, Some(32)) => &[],
        (Op::TypeInt, Some(64)) => &[Int64],
        (Op::TypeInt, _) => &[Int4TypeINTEL, ArbitraryPrecisionIntegersALTERA],
        (Op::TypeFloat, Some(16)) => &[Float16, Float16Buffer, Float16ImageAMD],
        (Op::TypeFloat, Some(64)) => &[Float64],
        (Op::TypeVector, _) if inst.component_count() > Some(4) => {
            &[Vector16, VectorAnyINTEL, LongVectorEXT]
        }
        (Op::TypeCooperativeMatrixKHR, _) => &[
            Float8CooperativeMatrixEXT,
            Int4CooperativeMatrixINTEL,
            BFloat16CooperativeMatrixKHR,
            VulkanMemoryModel,
        ],
        (Op::TypeImage, _) => match inst.image_dim() {
            Some(Dim::Dim1D) => &[ImageBasic, ImageReadWrite, Image1D],
            Some(Dim::DimCube) => &[ImageBasic, ImageReadWrite, ImageCubeArray, SampledCubeArray],
            Some(Dim::DimRect) => &[ImageBasic, ImageReadWrite, ImageRect],
            Some(Dim::DimBuffer) => &[ImageBasic, ImageReadWrite, ImageBuffer],
            _ => &[
                ImageBasic,
                ImageReadWrite,
                ImageMipmap,
                ImageMSArray,
                StorageImageMultisample,
            ],
        },
        _ => &[],
    }
}

fn has_64_bit_texels(facts: &Facts, inst: &Inst) -> bool {
    let is_wide = |part| facts.def(part).and_then(Inst::width) == Some(64);
    inst.op() == Op::TypeImage && inst.arg_ids().any(is_wide)
}

fn of_variable(facts: &Facts, inst: &Inst) -> &'static [Capability] {
    use Capability::*;
    let held = Some(inst)
        .filter(|inst| inst.is_variable())
        .and_then(|variable| facts.def(facts.variable_type(variable)?));
    match (inst.storage_class(), held.map(Inst::op)) {
        (_, Some(Op::TypeRuntimeArray)) => &[RuntimeDescriptorArray],
        (_, Some(Op::TypePointer | Op::TypeUntypedPointerKHR)) => {
            &[VariablePointers, VariablePointersStorageBuffer]
        }
        (Some(StorageClass::Workgroup), Some(Op::TypeStruct)) => {
            &[WorkgroupMemoryExplicitLayoutKHR]
        }
        _ => &[],
    }
}

fn of_operation(facts: &Facts, inst: &Inst) -> &'static [Capability] {
    use Capability::*;
    let pointer_class = |value: Id| {
        facts
            .type_def(value)
            .filter(|ty| !ty.result().is_some_and(|id| facts.allows_undef(id)))?
            .storage_class()
    };
    let varies = match inst.op() {
        Op::FunctionCall => inst.arg_ids().any(|arg| {
            let is_declaration = facts
                .def(arg)
                .is_some_and(|def| def.is_variable() || def.op() == Op::FunctionParameter);
            pointer_class(arg)
                .is_some_and(|class| class == StorageClass::StorageBuffer || !is_declaration)
        }),
        Op::PtrEqual
        | Op::PtrNotEqual
        | Op::PtrDiff
        | Op::PtrAccessChain
        | Op::UntypedPtrAccessChainKHR => true,
        _ if inst.is_variable() || inst.chain_base().is_some() => false,
        Op::FunctionParameter | Op::CopyObject | Op::ImageTexelPointer => false,
        _ => inst.result().and_then(pointer_class).is_some(),
    };
    match inst.op() {
        _ if varies => &[VariablePointers, VariablePointersStorageBuffer],
        Op::ImageRead | Op::ImageSparseRead => {
            &[StorageImageReadWithoutFormat, ImageReadWriteLodAMD]
        }
        Op::ImageWrite => &[StorageImageWriteWithoutFormat, ImageReadWriteLodAMD],
        Op::ImageGather | Op::ImageSparseGather => &[ImageGatherBiasLodAMD],
        Op::Dot => &[BFloat16DotProductKHR],
        Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => &[
            DotProductInputAll,
            DotProductInput4x8Bit,
            DotProductInput4x8BitPacked,
        ],
        op if classes::is_atomic(op) => &[
            Int64Atomics,
            AtomicStorageOps,
            AtomicFloat16AddEXT,
            AtomicFloat32AddEXT,
            AtomicFloat64AddEXT,
            AtomicFloat16MinMaxEXT,
            AtomicFloat32MinMaxEXT,
            AtomicFloat64MinMaxEXT,
            AtomicFloat16VectorNV,
        ],
        _ => &[],
    }
}

pub(super) fn extension(inst: &Inst) -> Option<&'static str> {
    match (inst.op(), inst.width()) {
        (Op::ExtInstImport, _) if inst.text().starts_with("NonSemantic.") => {
            Some("SPV_KHR_non_semantic_info")
        }
        (Op::TypeFloat, Some(16)) => Some("SPV_AMD_gpu_shader_half_float"),
        (Op::TypeInt, Some(16)) => Some("SPV_AMD_gpu_shader_int16"),
        _ => None,
    }
}
