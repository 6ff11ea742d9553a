//! What a module's capabilities and extensions need of a device, after the Vulkan specification's
//! appendix "Vulkan Environment for SPIR-V".

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use ash::vk::{self, SubgroupFeatureFlags as Subgroup};
use spirv::{Capability, ExecutionMode, Op};

use super::device::Device;
use super::features::Offer;
use super::limits;
use super::names::stage_flags;
use super::plan::Plan;
use crate::reflect::Shader;

/// SPIR-V extensions that Vulkan 1.2 always has.
const CORE_EXTENSIONS: &[&str] = &[
    "SPV_EXT_descriptor_indexing",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_device_group",
    "SPV_KHR_float_controls",
    "SPV_KHR_multiview",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_physical_storage_buffer",
    "SPV_KHR_shader_draw_parameters",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_variable_pointers",
    "SPV_KHR_vulkan_memory_model",
];

/// SPIR-V extensions that are part of Vulkan 1.3.
const EXTENSIONS_OF_13: &[(&str, &str)] = &[
    (
        "SPV_EXT_demote_to_helper_invocation",
        "VK_EXT_shader_demote_to_helper_invocation",
    ),
    (
        "SPV_KHR_integer_dot_product",
        "VK_KHR_shader_integer_dot_product",
    ),
    (
        "SPV_KHR_non_semantic_info",
        "VK_KHR_shader_non_semantic_info",
    ),
    (
        "SPV_KHR_subgroup_uniform_control_flow",
        "VK_KHR_shader_subgroup_uniform_control_flow",
    ),
    (
        "SPV_KHR_terminate_invocation",
        "VK_KHR_shader_terminate_invocation",
    ),
];

const EXTENSIONS: &[(&str, &str)] = &[
    ("SPV_AMD_gcn_shader", "VK_AMD_gcn_shader"),
    (
        "SPV_AMD_gpu_shader_half_float",
        "VK_AMD_gpu_shader_half_float",
    ),
    ("SPV_AMD_gpu_shader_int16", "VK_AMD_gpu_shader_int16"),
    ("SPV_AMD_shader_ballot", "VK_AMD_shader_ballot"),
    (
        "SPV_AMD_shader_explicit_vertex_parameter",
        "VK_AMD_shader_explicit_vertex_parameter",
    ),
    (
        "SPV_AMD_shader_fragment_mask",
        "VK_AMD_shader_fragment_mask",
    ),
    (
        "SPV_AMD_shader_image_load_store_lod",
        "VK_AMD_shader_image_load_store_lod",
    ),
    (
        "SPV_AMD_shader_trinary_minmax",
        "VK_AMD_shader_trinary_minmax",
    ),
    (
        "SPV_AMD_texture_gather_bias_lod",
        "VK_AMD_texture_gather_bias_lod",
    ),
    (
        "SPV_EXT_fragment_fully_covered",
        "VK_EXT_conservative_rasterization",
    ),
    (
        "SPV_EXT_fragment_shader_interlock",
        "VK_EXT_fragment_shader_interlock",
    ),
    (
        "SPV_EXT_shader_atomic_float16_add",
        "VK_EXT_shader_atomic_float2",
    ),
    (
        "SPV_EXT_shader_atomic_float_add",
        "VK_EXT_shader_atomic_float",
    ),
    (
        "SPV_EXT_shader_atomic_float_min_max",
        "VK_EXT_shader_atomic_float2",
    ),
    (
        "SPV_EXT_shader_image_int64",
        "VK_EXT_shader_image_atomic_int64",
    ),
    (
        "SPV_EXT_shader_stencil_export",
        "VK_EXT_shader_stencil_export",
    ),
    (
        "SPV_EXT_shader_viewport_index_layer",
        "VK_EXT_shader_viewport_index_layer",
    ),
    ("SPV_GOOGLE_decorate_string", "VK_GOOGLE_decorate_string"),
    (
        "SPV_GOOGLE_hlsl_functionality1",
        "VK_GOOGLE_hlsl_functionality1",
    ),
    ("SPV_GOOGLE_user_type", "VK_GOOGLE_user_type"),
    ("SPV_KHR_cooperative_matrix", "VK_KHR_cooperative_matrix"),
    ("SPV_KHR_expect_assume", "VK_KHR_shader_expect_assume"),
    ("SPV_KHR_float_controls2", "VK_KHR_shader_float_controls2"),
    (
        "SPV_KHR_fragment_shader_barycentric",
        "VK_KHR_fragment_shader_barycentric",
    ),
    (
        "SPV_KHR_fragment_shading_rate",
        "VK_KHR_fragment_shading_rate",
    ),
    (
        "SPV_KHR_maximal_reconvergence",
        "VK_KHR_shader_maximal_reconvergence",
    ),
    ("SPV_KHR_post_depth_coverage", "VK_EXT_post_depth_coverage"),
    ("SPV_KHR_quad_control", "VK_KHR_shader_quad_control"),
    ("SPV_KHR_ray_query", "VK_KHR_ray_query"),
    ("SPV_KHR_shader_ballot", "VK_EXT_shader_subgroup_ballot"),
    ("SPV_KHR_shader_clock", "VK_KHR_shader_clock"),
    ("SPV_KHR_subgroup_rotate", "VK_KHR_shader_subgroup_rotate"),
    ("SPV_KHR_subgroup_vote", "VK_EXT_shader_subgroup_vote"),
    (
        "SPV_KHR_workgroup_memory_explicit_layout",
        "VK_KHR_workgroup_memory_explicit_layout",
    ),
    (
        "SPV_NV_compute_shader_derivatives",
        "VK_NV_compute_shader_derivatives",
    ),
    (
        "SPV_NV_shader_subgroup_partitioned",
        "VK_NV_shader_subgroup_partitioned",
    ),
];

pub fn vulkan_extensions() -> impl Iterator<Item = &'static str> {
    EXTENSIONS
        .iter()
        .chain(EXTENSIONS_OF_13)
        .map(|&(_, vulkan)| vulkan)
}

/// Fails, naming everything that the device lacks for this pipeline.
pub fn check(device: &Device, plan: &Plan) -> Result<()> {
    let mut lacks: BTreeSet<String> = plan
        .shaders
        .iter()
        .flat_map(|shader| lacks(&device.offer, shader))
        .collect();
    lacks.extend(limits::exceeded(device, plan)?);
    let list = Vec::from_iter(lacks).join("; ");
    ensure!(
        list.is_empty(),
        "{} lacks: {list}\n--force tries anyway",
        device.offer.name()
    );
    Ok(())
}

fn lacks(offer: &Offer, shader: &Shader) -> Vec<String> {
    let facts = &shader.source.facts;
    let mut lacks = Vec::new();
    let mut need = |what: String, is_there: Option<bool>| match is_there {
        Some(true) => {}
        Some(false) => lacks.push(what),
        None => lacks.push(format!("{what} (or spvmin cannot enable it)")),
    };
    let (major, minor) = facts.module().version();
    need(
        format!("SPIR-V {major}.{minor}"),
        Some((major, minor) <= (1, if offer.minor() >= 3 { 6 } else { 5 })),
    );
    for inst in facts.globals_of(Op::Capability) {
        match inst.capability() {
            Some(capability) => need(
                format!("capability {capability:?}"),
                has_capability(offer, capability),
            ),
            None => need(
                format!(
                    "capability {}",
                    inst.args().first().map_or(0, |word| word.value())
                ),
                None,
            ),
        }
    }
    for name in facts.globals_of(Op::Extension).map(|inst| inst.text()) {
        need(format!("extension {name}"), has_extension(offer, &name));
    }
    if shader.has_mode(ExecutionMode::LocalSizeId) {
        need(
            "execution mode LocalSizeId".into(),
            Some(offer.features.v13.maintenance4 == vk::TRUE),
        );
    }
    if shader
        .code()
        .any(|inst| crate::ir::grammar::name(inst.op()).starts_with("GroupNonUniform"))
    {
        let is_there = offer
            .v11
            .subgroup_supported_stages
            .contains(stage_flags(&[shader.stage]));
        need(
            format!("subgroup operations in {} shaders", shader.stage.name()),
            Some(is_there),
        );
    }
    lacks
}

fn has_extension(offer: &Offer, name: &str) -> Option<bool> {
    let within = |table: &[(&str, &str)]| {
        table
            .iter()
            .find(|row| row.0 == name)
            .map(|row| offer.has(row.1))
    };
    let of_13 = within(EXTENSIONS_OF_13).map(|is_there| is_there || offer.minor() >= 3);
    CORE_EXTENSIONS
        .contains(&name)
        .then_some(true)
        .or(of_13)
        .or(within(EXTENSIONS))
}

/// Whether the device has a capability, if we know how to tell.
fn has_capability(offer: &Offer, capability: Capability) -> Option<bool> {
    use Capability::*;
    let (features, floats) = (&offer.features, &offer.v12);
    let (core, v11, v12, v13) = (&features.core, &features.v11, &features.v12, &features.v13);
    let (atomic, atomic2, layout) = (
        &features.atomic_float,
        &features.atomic_float2,
        &features.workgroup_layout,
    );
    let extension = |name| u32::from(offer.has(name));
    let subgroup = |flag| u32::from(offer.v11.subgroup_supported_operations.contains(flag));
    let any_format = u32::from(offer.minor() >= 3);
    let flag = match capability {
        Matrix | Shader | InputAttachment | Sampled1D | Image1D | SampledBuffer | ImageBuffer
        | ImageQuery => vk::TRUE,
        DerivativeControl | StorageImageExtendedFormats | DeviceGroup | ShaderNonUniform => {
            vk::TRUE
        }
        Geometry => core.geometry_shader,
        Tessellation => core.tessellation_shader,
        Float64 => core.shader_float64,
        Int64 => core.shader_int64,
        Int64Atomics => {
            v12.shader_buffer_int64_atomics
                | v12.shader_shared_int64_atomics
                | features.image_int64.shader_image_int64_atomics
        }
        AtomicFloat16AddEXT => {
            atomic2.shader_buffer_float16_atomic_add | atomic2.shader_shared_float16_atomic_add
        }
        AtomicFloat32AddEXT => {
            atomic.shader_buffer_float32_atomic_add
                | atomic.shader_shared_float32_atomic_add
                | atomic.shader_image_float32_atomic_add
        }
        AtomicFloat64AddEXT => {
            atomic.shader_buffer_float64_atomic_add | atomic.shader_shared_float64_atomic_add
        }
        AtomicFloat16MinMaxEXT => {
            atomic2.shader_buffer_float16_atomic_min_max
                | atomic2.shader_shared_float16_atomic_min_max
        }
        AtomicFloat32MinMaxEXT => {
            atomic2.shader_buffer_float32_atomic_min_max
                | atomic2.shader_shared_float32_atomic_min_max
                | atomic2.shader_image_float32_atomic_min_max
        }
        AtomicFloat64MinMaxEXT => {
            atomic2.shader_buffer_float64_atomic_min_max
                | atomic2.shader_shared_float64_atomic_min_max
        }
        Int64ImageEXT => features.image_int64.shader_image_int64_atomics,
        Int16 => core.shader_int16,
        TessellationPointSize | GeometryPointSize => {
            core.shader_tessellation_and_geometry_point_size
        }
        ImageGatherExtended => core.shader_image_gather_extended,
        StorageImageMultisample | ImageMSArray => core.shader_storage_image_multisample,
        UniformBufferArrayDynamicIndexing => core.shader_uniform_buffer_array_dynamic_indexing,
        SampledImageArrayDynamicIndexing => core.shader_sampled_image_array_dynamic_indexing,
        StorageBufferArrayDynamicIndexing => core.shader_storage_buffer_array_dynamic_indexing,
        StorageImageArrayDynamicIndexing => core.shader_storage_image_array_dynamic_indexing,
        ClipDistance => core.shader_clip_distance,
        CullDistance => core.shader_cull_distance,
        ImageCubeArray | SampledCubeArray => core.image_cube_array,
        SampleRateShading | InterpolationFunction => core.sample_rate_shading,
        SparseResidency => core.shader_resource_residency,
        MinLod => core.shader_resource_min_lod,
        StorageImageReadWithoutFormat => core.shader_storage_image_read_without_format | any_format,
        StorageImageWriteWithoutFormat => {
            core.shader_storage_image_write_without_format | any_format
        }
        MultiViewport => core.multi_viewport,
        DrawParameters => v11.shader_draw_parameters,
        MultiView => v11.multiview,
        VariablePointersStorageBuffer => v11.variable_pointers_storage_buffer,
        VariablePointers => v11.variable_pointers,
        ShaderClockKHR => extension("VK_KHR_shader_clock"),
        StencilExportEXT => extension("VK_EXT_shader_stencil_export"),
        SubgroupBallotKHR => extension("VK_EXT_shader_subgroup_ballot"),
        SubgroupVoteKHR => extension("VK_EXT_shader_subgroup_vote"),
        ImageReadWriteLodAMD => extension("VK_AMD_shader_image_load_store_lod"),
        ImageGatherBiasLodAMD => extension("VK_AMD_texture_gather_bias_lod"),
        FragmentMaskAMD => extension("VK_AMD_shader_fragment_mask"),
        ShaderViewportIndex => v12.shader_output_viewport_index,
        ShaderLayer => v12.shader_output_layer,
        ShaderViewportIndexLayerEXT => extension("VK_EXT_shader_viewport_index_layer"),
        StorageBuffer16BitAccess => v11.storage_buffer16_bit_access,
        UniformAndStorageBuffer16BitAccess => v11.uniform_and_storage_buffer16_bit_access,
        StoragePushConstant16 => v11.storage_push_constant16,
        StorageInputOutput16 => v11.storage_input_output16,
        GroupNonUniform => subgroup(Subgroup::BASIC),
        GroupNonUniformVote => subgroup(Subgroup::VOTE),
        GroupNonUniformArithmetic => subgroup(Subgroup::ARITHMETIC),
        GroupNonUniformBallot => subgroup(Subgroup::BALLOT),
        GroupNonUniformShuffle => subgroup(Subgroup::SHUFFLE),
        GroupNonUniformShuffleRelative => subgroup(Subgroup::SHUFFLE_RELATIVE),
        GroupNonUniformClustered => subgroup(Subgroup::CLUSTERED),
        GroupNonUniformQuad => subgroup(Subgroup::QUAD),
        GroupNonUniformPartitionedEXT => subgroup(Subgroup::PARTITIONED_NV),
        SampleMaskPostDepthCoverage => extension("VK_EXT_post_depth_coverage"),
        RuntimeDescriptorArray => v12.runtime_descriptor_array,
        InputAttachmentArrayDynamicIndexing => v12.shader_input_attachment_array_dynamic_indexing,
        UniformTexelBufferArrayDynamicIndexing => {
            v12.shader_uniform_texel_buffer_array_dynamic_indexing
        }
        StorageTexelBufferArrayDynamicIndexing => {
            v12.shader_storage_texel_buffer_array_dynamic_indexing
        }
        UniformBufferArrayNonUniformIndexing => {
            v12.shader_uniform_buffer_array_non_uniform_indexing
        }
        SampledImageArrayNonUniformIndexing => v12.shader_sampled_image_array_non_uniform_indexing,
        StorageBufferArrayNonUniformIndexing => {
            v12.shader_storage_buffer_array_non_uniform_indexing
        }
        StorageImageArrayNonUniformIndexing => v12.shader_storage_image_array_non_uniform_indexing,
        InputAttachmentArrayNonUniformIndexing => {
            v12.shader_input_attachment_array_non_uniform_indexing
        }
        UniformTexelBufferArrayNonUniformIndexing => {
            v12.shader_uniform_texel_buffer_array_non_uniform_indexing
        }
        StorageTexelBufferArrayNonUniformIndexing => {
            v12.shader_storage_texel_buffer_array_non_uniform_indexing
        }
        FragmentFullyCoveredEXT => extension("VK_EXT_conservative_rasterization"),
        Float16 => v12.shader_float16 | extension("VK_AMD_gpu_shader_half_float"),
        Int8 => v12.shader_int8,
        StorageBuffer8BitAccess => v12.storage_buffer8_bit_access,
        UniformAndStorageBuffer8BitAccess => v12.uniform_and_storage_buffer8_bit_access,
        StoragePushConstant8 => v12.storage_push_constant8,
        VulkanMemoryModel => v12.vulkan_memory_model,
        VulkanMemoryModelDeviceScope => v12.vulkan_memory_model_device_scope,
        DenormPreserve => {
            floats.shader_denorm_preserve_float16
                | floats.shader_denorm_preserve_float32
                | floats.shader_denorm_preserve_float64
        }
        DenormFlushToZero => {
            floats.shader_denorm_flush_to_zero_float16
                | floats.shader_denorm_flush_to_zero_float32
                | floats.shader_denorm_flush_to_zero_float64
        }
        SignedZeroInfNanPreserve => {
            floats.shader_signed_zero_inf_nan_preserve_float16
                | floats.shader_signed_zero_inf_nan_preserve_float32
                | floats.shader_signed_zero_inf_nan_preserve_float64
        }
        RoundingModeRTE => {
            floats.shader_rounding_mode_rte_float16
                | floats.shader_rounding_mode_rte_float32
                | floats.shader_rounding_mode_rte_float64
        }
        RoundingModeRTZ => {
            floats.shader_rounding_mode_rtz_float16
                | floats.shader_rounding_mode_rtz_float32
                | floats.shader_rounding_mode_rtz_float64
        }
        ComputeDerivativeGroupQuadsKHR => features.derivatives.compute_derivative_group_quads,
        ComputeDerivativeGroupLinearKHR => features.derivatives.compute_derivative_group_linear,
        RayQueryKHR | RayTraversalPrimitiveCullingKHR => features.ray_query.ray_query,
        TransformFeedback => features.feedback.transform_feedback,
        GeometryStreams => features.feedback.geometry_streams,
        PhysicalStorageBufferAddresses => v12.buffer_device_address,
        FragmentShaderSampleInterlockEXT => features.interlock.fragment_shader_sample_interlock,
        FragmentShaderPixelInterlockEXT => features.interlock.fragment_shader_pixel_interlock,
        FragmentShaderShadingRateInterlockEXT => {
            features.interlock.fragment_shader_shading_rate_interlock
        }
        DemoteToHelperInvocation => {
            v13.shader_demote_to_helper_invocation
                | features.demote.shader_demote_to_helper_invocation
        }
        FragmentShadingRateKHR => {
            features.shading_rate.pipeline_fragment_shading_rate
                | features.shading_rate.primitive_fragment_shading_rate
                | features.shading_rate.attachment_fragment_shading_rate
        }
        WorkgroupMemoryExplicitLayoutKHR => layout.workgroup_memory_explicit_layout,
        WorkgroupMemoryExplicitLayout8BitAccessKHR => {
            layout.workgroup_memory_explicit_layout8_bit_access
        }
        WorkgroupMemoryExplicitLayout16BitAccessKHR => {
            layout.workgroup_memory_explicit_layout16_bit_access
        }
        DotProductInputAll | DotProductInput4x8Bit | DotProductInput4x8BitPacked | DotProduct => {
            v13.shader_integer_dot_product | features.dot.shader_integer_dot_product
        }
        FragmentBarycentricKHR => features.barycentric.fragment_shader_barycentric,
        CooperativeMatrixKHR => features.cooperative.cooperative_matrix,
        ExpectAssumeKHR => features.expect.shader_expect_assume,
        FloatControls2 => features.float_controls2.shader_float_controls2,
        GroupNonUniformRotateKHR => features.rotate.shader_subgroup_rotate,
        Groups => extension("VK_AMD_shader_ballot"),
        QuadControlKHR => features.quad.shader_quad_control,
        _ => return None,
    };
    Some(flag != vk::FALSE)
}
