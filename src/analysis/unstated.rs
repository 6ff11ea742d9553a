//! Needs for capabilities and extensions that the specification states in prose, so that the
//! grammar does not hold them. Each rule errs on the side of a need.

use spirv::{Capability, Op, StorageClass};

use super::Facts;
use super::requirements::Requirements;
use crate::ir::Inst;

pub(super) fn add(facts: &Facts, needs: &mut Requirements) {
    let mut capabilities = crate::ir::Set::default();
    for inst in facts.insts() {
        capabilities.insert(any_of(facts, inst));
        capabilities.extend(each_of(facts, inst).iter().map(std::slice::from_ref));
        needs.extensions.extend(extensions(inst).iter().map(|&name| vec![name]));
    }
    needs.capabilities.extend(capabilities.into_iter().map(<[_]>::to_vec));
    if facts.globals_of(Op::EntryPoint).next().is_none() {
        needs.capabilities.insert(vec![Capability::Linkage]);
    }
}

/// Capabilities of which the instruction needs one.
fn any_of(facts: &Facts, inst: &Inst) -> &'static [Capability] {
    use Capability::*;
    match inst.op() {
        Op::Phi | Op::Select | Op::ConstantNull | Op::Undef | Op::Load | Op::Function | Op::PtrAccessChain
            if is_logical_pointer(facts, inst) =>
        {
            &[VariablePointersStorageBuffer]
        }
        _ => &[],
    }
}

/// Capabilities that the instruction may need, each on its own.
fn each_of(facts: &Facts, inst: &Inst) -> &'static [Capability] {
    use Capability::*;
    let result = inst.ty().and_then(|ty| facts.def(ty));
    let name = crate::ir::grammar::instruction(inst.op() as u32).map_or("", |entry| entry.opname);
    match (inst.op(), inst.width()) {
        (Op::TypeInt, Some(8)) => &[
            Int8,
            StorageBuffer8BitAccess,
            UniformAndStorageBuffer8BitAccess,
            StoragePushConstant8,
            WorkgroupMemoryExplicitLayout8BitAccessKHR,
        ],
        (Op::TypeInt, Some(16)) => &[
            Int16,
            StorageBuffer16BitAccess,
            UniformAndStorageBuffer16BitAccess,
            StoragePushConstant16,
            StorageInputOutput16,
            WorkgroupMemoryExplicitLayout16BitAccessKHR,
        ],
        (Op::TypeFloat, Some(16)) => &[
            Float16,
            Float16Buffer,
            Float16ImageAMD,
            StorageBuffer16BitAccess,
            UniformAndStorageBuffer16BitAccess,
            StoragePushConstant16,
            StorageInputOutput16,
            WorkgroupMemoryExplicitLayout16BitAccessKHR,
        ],
        (Op::TypeInt, Some(64)) => &[Int64],
        (Op::TypeFloat, Some(64)) => &[Float64],
        (Op::TypeInt, Some(width)) if width != 32 => &[Int4TypeINTEL, ArbitraryPrecisionIntegersALTERA],
        (Op::TypeVector, _) if inst.component_count() > Some(4) => &[Vector16, VectorAnyINTEL, LongVectorEXT],
        (Op::TypeImage, _) => &[
            ImageBasic,
            ImageReadWrite,
            ImageMipmap,
            StorageImageMultisample,
            ImageCubeArray,
            SampledCubeArray,
            ImageRect,
            Image1D,
            ImageBuffer,
            ImageMSArray,
            Int64ImageEXT,
        ],
        (Op::TypeCooperativeMatrixKHR, _) => {
            &[Float8CooperativeMatrixEXT, Int4CooperativeMatrixINTEL, BFloat16CooperativeMatrixKHR, VulkanMemoryModel]
        }
        (Op::ImageRead | Op::ImageSparseRead, _) => &[StorageImageReadWithoutFormat, ImageReadWriteLodAMD],
        (Op::ImageWrite, _) => &[StorageImageWriteWithoutFormat, ImageReadWriteLodAMD],
        (Op::ImageGather | Op::ImageSparseGather, _) => &[ImageGatherBiasLodAMD],
        (Op::Dot, _) => &[BFloat16DotProductKHR],
        (Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat, _) => {
            &[DotProductInputAll, DotProductInput4x8Bit, DotProductInput4x8BitPacked]
        }
        (Op::Variable | Op::UntypedVariableKHR, _) => {
            let held = facts.variable_type(inst).and_then(|ty| facts.def(ty));
            match (inst.storage_class(), held.map(Inst::op)) {
                (_, Some(Op::TypeRuntimeArray)) => &[RuntimeDescriptorArray],
                (_, Some(Op::TypePointer | Op::TypeUntypedPointerKHR)) => {
                    &[VariablePointers, VariablePointersStorageBuffer]
                }
                (Some(StorageClass::Workgroup), Some(Op::TypeStruct)) => &[WorkgroupMemoryExplicitLayoutKHR],
                _ => &[],
            }
        }
        _ if name.starts_with("Atomic") => &[
            Int64Atomics,
            AtomicStorageOps,
            VulkanMemoryModelDeviceScope,
            AtomicFloat16AddEXT,
            AtomicFloat32AddEXT,
            AtomicFloat64AddEXT,
            AtomicFloat16MinMaxEXT,
            AtomicFloat32MinMaxEXT,
            AtomicFloat64MinMaxEXT,
            AtomicFloat16VectorNV,
        ],
        _ if result.is_some() && !any_of(facts, inst).is_empty() => &[VariablePointers],
        _ if facts.globals().find_map(Inst::memory_model) == Some(spirv::MemoryModel::Vulkan) => {
            &[VulkanMemoryModelDeviceScope]
        }
        _ => &[],
    }
}

fn is_logical_pointer(facts: &Facts, inst: &Inst) -> bool {
    inst.result().is_some_and(|id| facts.is_pointer(id)) && inst.ty().is_some_and(|ty| !facts.allows_undef(ty))
}

/// Extensions that the instruction may need, each on its own.
fn extensions(inst: &Inst) -> &'static [&'static str] {
    match inst.op() {
        Op::ExtInstImport if inst.text().starts_with("NonSemantic.") => &["SPV_KHR_non_semantic_info"],
        Op::TypeFloat if inst.width() == Some(16) => &["SPV_AMD_gpu_shader_half_float"],
        Op::TypeInt if inst.width() == Some(16) => &["SPV_AMD_gpu_shader_int16"],
        _ if inst.image_dim().is_some() => &[],
        _ => &[],
    }
}
