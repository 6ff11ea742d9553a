//! Classes of opcodes that rspirv's grammar does not carry, each as a list.

use spirv::Op::{self, *};

/// The vendor types that the grammar does not class as type declarations.
pub(super) fn is_vendor_type(op: Op) -> bool {
    matches!(
        op,
        TypeVmeImageINTEL
            | TypeAvcImePayloadINTEL
            | TypeAvcRefPayloadINTEL
            | TypeAvcSicPayloadINTEL
            | TypeAvcMcePayloadINTEL
            | TypeAvcMceResultINTEL
            | TypeAvcImeResultINTEL
            | TypeAvcImeResultSingleReferenceStreamoutINTEL
            | TypeAvcImeResultDualReferenceStreamoutINTEL
            | TypeAvcImeSingleReferenceStreaminINTEL
            | TypeAvcImeDualReferenceStreaminINTEL
            | TypeAvcRefResultINTEL
            | TypeAvcSicResultINTEL
            | TypeTaskSequenceALTERA
    )
}

pub fn is_spec_constant(op: Op) -> bool {
    matches!(
        op,
        SpecConstantTrue
            | SpecConstantFalse
            | SpecConstant
            | SpecConstantComposite
            | SpecConstantOp
            | SpecConstantCompositeReplicateEXT
            | SpecConstantCompositeContinuedINTEL
            | SpecConstantTargetINTEL
            | SpecConstantArchitectureINTEL
            | SpecConstantCapabilitiesINTEL
    )
}

pub fn is_atomic(op: Op) -> bool {
    matches!(
        op,
        AtomicLoad
            | AtomicStore
            | AtomicExchange
            | AtomicCompareExchange
            | AtomicCompareExchangeWeak
            | AtomicIIncrement
            | AtomicIDecrement
            | AtomicIAdd
            | AtomicISub
            | AtomicSMin
            | AtomicUMin
            | AtomicSMax
            | AtomicUMax
            | AtomicAnd
            | AtomicOr
            | AtomicXor
            | AtomicFlagTestAndSet
            | AtomicFlagClear
            | AtomicFMinEXT
            | AtomicFMaxEXT
            | AtomicFAddEXT
    )
}

/// Sampling at a level of detail that comes from derivatives.
pub fn samples_implicitly(op: Op) -> bool {
    matches!(
        op,
        ImageSampleImplicitLod
            | ImageSampleDrefImplicitLod
            | ImageSampleProjImplicitLod
            | ImageSampleProjDrefImplicitLod
            | ImageSparseSampleImplicitLod
            | ImageSparseSampleDrefImplicitLod
            | ImageSparseSampleProjImplicitLod
            | ImageSparseSampleProjDrefImplicitLod
    )
}

/// Sampling at a level of detail that an operand gives.
pub fn samples_explicitly(op: Op) -> bool {
    matches!(
        op,
        ImageSampleExplicitLod
            | ImageSampleDrefExplicitLod
            | ImageSampleProjExplicitLod
            | ImageSampleProjDrefExplicitLod
            | ImageSparseSampleExplicitLod
            | ImageSparseSampleDrefExplicitLod
            | ImageSparseSampleProjExplicitLod
            | ImageSparseSampleProjDrefExplicitLod
    )
}

/// Sampling that divides the coordinate by its last component.
pub fn is_projective(op: Op) -> bool {
    matches!(
        op,
        ImageSampleProjImplicitLod
            | ImageSampleProjExplicitLod
            | ImageSampleProjDrefImplicitLod
            | ImageSampleProjDrefExplicitLod
            | ImageSparseSampleProjImplicitLod
            | ImageSparseSampleProjExplicitLod
            | ImageSparseSampleProjDrefImplicitLod
            | ImageSparseSampleProjDrefExplicitLod
    )
}

pub fn is_gather(op: Op) -> bool {
    matches!(
        op,
        ImageGather | ImageDrefGather | ImageSparseGather | ImageSparseDrefGather
    )
}

/// Whether an instruction samples, reads, writes or queries an image.
pub fn is_image_operation(op: Op) -> bool {
    samples_implicitly(op)
        || samples_explicitly(op)
        || is_gather(op)
        || matches!(
            op,
            Image
                | ImageTexelPointer
                | ImageFetch
                | ImageRead
                | ImageWrite
                | ImageQueryFormat
                | ImageQueryOrder
                | ImageQuerySizeLod
                | ImageQuerySize
                | ImageQueryLod
                | ImageQueryLevels
                | ImageQuerySamples
                | ImageSparseFetch
                | ImageSparseRead
                | ImageSparseTexelsResident
                | ImageSampleFootprintNV
                | ImageSampleWeightedQCOM
                | ImageBoxFilterQCOM
                | ImageBlockMatchSSDQCOM
                | ImageBlockMatchSADQCOM
                | ImageBlockMatchWindowSSDQCOM
                | ImageBlockMatchWindowSADQCOM
                | ImageBlockMatchGatherSSDQCOM
                | ImageBlockMatchGatherSADQCOM
        )
}

/// Whether an instruction compares neighbouring invocations, openly or to find a level of detail.
pub fn takes_derivatives(op: Op) -> bool {
    samples_implicitly(op)
        || matches!(
            op,
            DPdx | DPdy
                | Fwidth
                | DPdxFine
                | DPdyFine
                | FwidthFine
                | DPdxCoarse
                | DPdyCoarse
                | FwidthCoarse
                | ImageQueryLod
                | ImageSampleFootprintNV
        )
}

/// The types of cooperative matrices and vectors, without which there is no operation on them.
pub fn is_cooperative_type(op: Op) -> bool {
    matches!(
        op,
        TypeCooperativeMatrixKHR | TypeCooperativeMatrixNV | TypeVectorIdEXT
    )
}
