//! The create infos that an archive records, member by member.

use ash::vk::{self, TaggedStructure};

use self::Member::*;
use crate::archive::Tag;
use crate::archive::numbers::chained;

pub type Shape = &'static [Member];

/// Members are named as in the JSON. `a/b` is within `a`, and `.` is the value itself.
pub enum Member {
    /// `sType`, and `pNext`.
    Header(u64),
    /// Some 32-bit integers, with spaces between their names.
    Words(&'static str),
    Floats(&'static str),
    ImageLayouts(&'static str),
    /// A 16-bit integer, at the end of its struct.
    Half(&'static str),
    /// A 64-bit integer.
    Wide(&'static str),
    /// A `size_t`.
    Size(&'static str),
    Handle(&'static str, Tag),
    /// The handle of a pipeline of the kind that is being built.
    PipelineHandle(&'static str),
    Text(&'static str),
    /// The size of some base64 data, and a pointer to them.
    Data(&'static str),
    Inline(&'static str, Shape),
    /// Null if the member is missing.
    Pointer(&'static str, Shape),
    /// A count, and a pointer to the items.
    List(&'static str, Shape),
    /// Only the pointer. If there are items, the second member counts them, or is as long.
    Items(&'static str, Option<&'static str>, Shape),
    Null,
}

const WORD: Shape = &[Words(".")];
const RECTANGLE: Shape = &[Words("x y width height")];

pub const SAMPLER: Shape = &[
    Header(31), Words("flags magFilter minFilter mipmapMode addressModeU addressModeV addressModeW"),
    Floats("mipLodBias"), Words("anisotropyEnable"), Floats("maxAnisotropy"), Words("compareEnable compareOp"),
    Floats("minLod maxLod"), Words("borderColor unnormalizedCoordinates"),
];

pub const SET_LAYOUT: Shape = &[
    Header(32), Words("flags"),
    List("bindings", &[
        Words("binding descriptorType descriptorCount stageFlags"),
        Items("immutableSamplers", Some("descriptorCount"), &[Handle(".", Tag::SAMPLER)]),
    ]),
];

pub const LAYOUT: Shape = &[
    Header(30), Words("flags"),
    List("setLayouts", &[Handle(".", Tag::SET_LAYOUT)]),
    List("pushConstantRanges", &[Words("stageFlags offset size")]),
];

const ATTACHMENT: &str = "flags format samples loadOp storeOp stencilLoadOp stencilStoreOp";
const DEPENDENCY: &str = "srcSubpass dstSubpass srcStageMask dstStageMask srcAccessMask dstAccessMask dependencyFlags";
const REFERENCE: Shape = &[Words("attachment"), ImageLayouts("layout")];
const REFERENCE_2: Shape = &[Header(1_000_109_001), Words("attachment"), ImageLayouts("layout"), Words("aspectMask")];

pub const RENDER_PASS: Shape = &[
    Header(38), Words("flags"),
    List("attachments", &[Words(ATTACHMENT), ImageLayouts("initialLayout finalLayout")]),
    List("subpasses", &[
        Words("flags pipelineBindPoint"),
        List("inputAttachments", REFERENCE),
        List("colorAttachments", REFERENCE),
        Items("resolveAttachments", Some("colorAttachments"), REFERENCE),
        Pointer("depthStencilAttachment", REFERENCE),
        List("preserveAttachments", WORD),
    ]),
    List("dependencies", &[Words(DEPENDENCY)]),
];

pub const RENDER_PASS_2: Shape = &[
    Header(1_000_109_004), Words("flags"),
    List("attachments", &[Header(1_000_109_000), Words(ATTACHMENT), ImageLayouts("initialLayout finalLayout")]),
    List("subpasses", &[
        Header(1_000_109_002), Words("flags pipelineBindPoint viewMask"),
        List("inputAttachments", REFERENCE_2),
        List("colorAttachments", REFERENCE_2),
        Items("resolveAttachments", Some("colorAttachments"), REFERENCE_2),
        Pointer("depthStencilAttachment", REFERENCE_2),
        List("preserveAttachments", WORD),
    ]),
    List("dependencies", &[Header(1_000_109_003), Words(DEPENDENCY), Words("viewOffset")]),
    List("correlatedViewMasks", WORD),
];

const STAGE: Shape = &[
    Header(18), Words("flags stage"), Handle("module", Tag::MODULE), Text("name"),
    Pointer("specializationInfo", &[List("mapEntries", &[Words("constantID offset"), Size("size")]), Data("data")]),
];
const DYNAMIC_STATE: Shape = &[Header(27), Words("flags"), List("dynamicState", WORD)];
const STENCIL: Shape = &[Words("failOp passOp depthFailOp compareOp compareMask writeMask reference")];
const LIBRARIES: Shape = &[Header(chained::LIBRARIES), List("libraries", &[PipelineHandle(".")])];

pub const COMPUTE: Shape = &[
    Header(29), Words("flags"), Inline("stage", STAGE), Handle("layout", Tag::LAYOUT),
    PipelineHandle("basePipelineHandle"), Words("basePipelineIndex"),
];

pub const GRAPHICS: Shape = &[
    Header(28), Words("flags"), List("stages", STAGE),
    Pointer("vertexInputState", &[
        Header(19), Words("flags"),
        List("bindings", &[Words("binding stride inputRate")]),
        List("attributes", &[Words("location binding format offset")]),
    ]),
    Pointer("inputAssemblyState", &[Header(20), Words("flags topology primitiveRestartEnable")]),
    Pointer("tessellationState", &[Header(21), Words("flags patchControlPoints")]),
    Pointer("viewportState", &[
        Header(22), Words("flags viewportCount"),
        Items("viewports", Some("viewportCount"), &[Floats("x y width height minDepth maxDepth")]),
        Words("scissorCount"), Items("scissors", Some("scissorCount"), RECTANGLE),
    ]),
    Pointer("rasterizationState", &[
        Header(23), Words("flags depthClampEnable rasterizerDiscardEnable polygonMode cullMode frontFace depthBiasEnable"),
        Floats("depthBiasConstantFactor depthBiasClamp depthBiasSlopeFactor lineWidth"),
    ]),
    Pointer("multisampleState", &[
        Header(24), Words("flags rasterizationSamples sampleShadingEnable"), Floats("minSampleShading"),
        Items("sampleMask", None, WORD), Words("alphaToCoverageEnable alphaToOneEnable"),
    ]),
    Pointer("depthStencilState", &[
        Header(25), Words("flags depthTestEnable depthWriteEnable depthCompareOp depthBoundsTestEnable stencilTestEnable"),
        Inline("front", STENCIL), Inline("back", STENCIL), Floats("minDepthBounds maxDepthBounds"),
    ]),
    Pointer("colorBlendState", &[
        Header(26), Words("flags logicOpEnable logicOp"),
        List("attachments", &[
            Words("blendEnable srcColorBlendFactor dstColorBlendFactor colorBlendOp"),
            Words("srcAlphaBlendFactor dstAlphaBlendFactor alphaBlendOp colorWriteMask"),
        ]),
        Floats("blendConstants/0 blendConstants/1 blendConstants/2 blendConstants/3"),
    ]),
    Pointer("dynamicState", DYNAMIC_STATE),
    Handle("layout", Tag::LAYOUT), Handle("renderPass", Tag::RENDER_PASS), Words("subpass"),
    PipelineHandle("basePipelineHandle"), Words("basePipelineIndex"),
];

pub const RAY_TRACING: Shape = &[
    Header(1_000_150_015), Words("flags"), List("stages", STAGE),
    List("groups", &[
        Header(1_000_150_016), Words("type generalShader closestHitShader anyHitShader intersectionShader"), Null,
    ]),
    Words("maxPipelineRayRecursionDepth"),
    Pointer("libraryInfo", LIBRARIES),
    Pointer("libraryInterface", &[Header(1_000_150_018), Words("maxPipelineRayPayloadSize maxPipelineRayHitAttributeSize")]),
    Pointer("dynamicState", DYNAMIC_STATE),
    Handle("layout", Tag::LAYOUT), PipelineHandle("basePipelineHandle"), Words("basePipelineIndex"),
];

const SAMPLE_LOCATIONS: Shape = &[
    Header(1_000_143_000), Words("sampleLocationsPerPixel sampleLocationGridSize/width sampleLocationGridSize/height"),
    List("sampleLocations", &[Floats("x y")]),
];

/// What a test compares a shape with.
const fn of<T: TaggedStructure>() -> (vk::StructureType, usize) {
    (T::STRUCTURE_TYPE, size_of::<T>())
}

/// The structs that can be in a `pNext` chain.
pub const CHAINED: &[((vk::StructureType, usize), Shape)] = &[
    // Samplers and layouts
    (of::<vk::SamplerReductionModeCreateInfo>(), &[Header(1_000_130_001), Words("reductionMode")]),
    (of::<vk::SamplerCustomBorderColorCreateInfoEXT>(), &[
        Header(1_000_287_000), Words("customBorderColor/0 customBorderColor/1 customBorderColor/2 customBorderColor/3 format"),
    ]),
    (of::<vk::SamplerBorderColorComponentMappingCreateInfoEXT>(), &[
        Header(1_000_411_001), Words("components/r components/g components/b components/a srgb"),
    ]),
    (of::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>(), &[Header(chained::BINDING_FLAGS), List("bindingFlags", WORD)]),
    (of::<vk::MutableDescriptorTypeCreateInfoEXT>(), &[
        Header(chained::MUTABLE_TYPES), List("mutableDescriptorTypeLists", &[List(".", WORD)]),
    ]),
    // Render passes
    (of::<vk::RenderPassMultiviewCreateInfo>(), &[
        Header(1_000_053_000), List("viewMasks", WORD), List("viewOffsets", WORD), List("correlationMasks", WORD),
    ]),
    (of::<vk::RenderPassInputAttachmentAspectCreateInfo>(), &[
        Header(1_000_117_001), List("aspectReferences", &[Words("subpass inputAttachmentIndex aspectMask")]),
    ]),
    (of::<vk::RenderPassFragmentDensityMapCreateInfoEXT>(), &[
        Header(1_000_218_002), Inline("fragmentDensityMapAttachment", REFERENCE),
    ]),
    (of::<vk::RenderPassCreationControlEXT>(), &[Header(1_000_458_001), Words("disallowMerging")]),
    (of::<vk::AttachmentReferenceStencilLayout>(), &[Header(1_000_241_001), ImageLayouts("stencilLayout")]),
    (of::<vk::AttachmentDescriptionStencilLayout>(), &[
        Header(1_000_241_002), ImageLayouts("stencilInitialLayout stencilFinalLayout"),
    ]),
    (of::<vk::SubpassDescriptionDepthStencilResolve>(), &[
        Header(1_000_199_001), Words("depthResolveMode stencilResolveMode"), Pointer("depthStencilResolveAttachment", REFERENCE_2),
    ]),
    (of::<vk::FragmentShadingRateAttachmentInfoKHR>(), &[
        Header(1_000_226_000), Pointer("fragmentShadingRateAttachment", REFERENCE_2),
        Words("shadingRateAttachmentTexelSize/width shadingRateAttachmentTexelSize/height"),
    ]),
    (of::<vk::MultisampledRenderToSingleSampledInfoEXT>(), &[
        Header(1_000_376_002), Words("multisampledRenderToSingleSampledEnable rasterizationSamples"),
    ]),
    (of::<vk::MemoryBarrier2>(), &[
        Header(1_000_314_000), Wide("srcStageMask"), Wide("srcAccessMask"), Wide("dstStageMask"), Wide("dstAccessMask"),
    ]),
    // Whole pipelines, and stages
    (of::<vk::PipelineCreateFlags2CreateInfoKHR>(), &[Header(chained::FLAGS_2), Wide("flags")]),
    (of::<vk::PipelineLibraryCreateInfoKHR>(), LIBRARIES),
    (of::<vk::GraphicsPipelineLibraryCreateInfoEXT>(), &[Header(chained::LIBRARY_PARTS), Words("flags")]),
    (of::<vk::PipelineRobustnessCreateInfoEXT>(), &[
        Header(1_000_068_000), Words("storageBuffers uniformBuffers vertexInputs images"),
    ]),
    (of::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(), &[Header(chained::SUBGROUP_SIZE), Words("requiredSubgroupSize")]),
    (of::<vk::PipelineRenderingCreateInfo>(), &[
        Header(chained::RENDERING), Words("viewMask"), List("colorAttachmentFormats", WORD),
        Words("depthAttachmentFormat stencilAttachmentFormat"),
    ]),
    (of::<vk::RenderingAttachmentLocationInfoKHR>(), &[
        Header(1_000_232_001), Words("colorAttachmentCount"), Items("colorAttachmentLocations", Some("colorAttachmentCount"), WORD),
    ]),
    (of::<vk::RenderingInputAttachmentIndexInfoKHR>(), &[
        Header(1_000_232_002), Words("colorAttachmentCount"), Items("colorAttachmentInputIndices", Some("colorAttachmentCount"), WORD),
        Pointer("depthInputAttachmentIndex", WORD), Pointer("stencilInputAttachmentIndex", WORD),
    ]),
    (of::<vk::PipelineDiscardRectangleStateCreateInfoEXT>(), &[
        Header(1_000_099_001), Words("flags discardRectangleMode discardRectangleCount"),
        Items("discardRectangles", Some("discardRectangleCount"), RECTANGLE),
    ]),
    (of::<vk::PipelineFragmentShadingRateStateCreateInfoKHR>(), &[
        Header(1_000_226_001), Words("fragmentSize/width fragmentSize/height combinerOps/0 combinerOps/1"),
    ]),
    // Fixed-function state
    (of::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>(), &[
        Header(chained::VERTEX_DIVISORS), List("vertexBindingDivisors", &[Words("binding divisor")]),
    ]),
    (of::<vk::PipelineTessellationDomainOriginStateCreateInfo>(), &[Header(1_000_117_003), Words("domainOrigin")]),
    (of::<vk::PipelineViewportDepthClipControlCreateInfoEXT>(), &[Header(1_000_355_001), Words("negativeOneToOne")]),
    (of::<vk::PipelineRasterizationStateStreamCreateInfoEXT>(), &[Header(1_000_028_002), Words("flags rasterizationStream")]),
    (of::<vk::PipelineRasterizationConservativeStateCreateInfoEXT>(), &[
        Header(1_000_101_001), Words("flags conservativeRasterizationMode"), Floats("extraPrimitiveOverestimationSize"),
    ]),
    (of::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>(), &[Header(1_000_102_001), Words("flags depthClipEnable")]),
    (of::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>(), &[Header(1_000_254_001), Words("provokingVertexMode")]),
    (of::<vk::PipelineRasterizationLineStateCreateInfoKHR>(), &[
        Header(1_000_259_001), Words("lineRasterizationMode stippledLineEnable lineStippleFactor"), Half("lineStipplePattern"),
    ]),
    (of::<vk::DepthBiasRepresentationInfoEXT>(), &[Header(1_000_283_002), Words("depthBiasRepresentation depthBiasExact")]),
    (of::<vk::SampleLocationsInfoEXT>(), SAMPLE_LOCATIONS),
    (of::<vk::PipelineSampleLocationsStateCreateInfoEXT>(), &[
        Header(1_000_143_002), Words("sampleLocationsEnable"), Inline("sampleLocationsInfo", SAMPLE_LOCATIONS),
    ]),
    (of::<vk::PipelineColorBlendAdvancedStateCreateInfoEXT>(), &[
        Header(1_000_148_002), Words("srcPremultiplied dstPremultiplied blendOverlap"),
    ]),
    (of::<vk::PipelineColorWriteCreateInfoEXT>(), &[
        Header(chained::COLOR_WRITES), Words("attachmentCount"), Items("colorWriteEnables", Some("attachmentCount"), WORD),
    ]),
];
