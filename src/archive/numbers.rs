//! The numbers by which an archive spells the Vulkan enumerants that spvmin looks at.

pub mod stage {
    pub const VERTEX: u64 = 0x1;
    pub const TESSELLATION: u64 = 0x2 | 0x4;
    pub const GEOMETRY: u64 = 0x8;
    pub const FRAGMENT: u64 = 0x10;
    pub const TASK: u64 = 0x40;
    pub const MESH: u64 = 0x80;
    pub const RAY_GENERATION: u64 = 0x100;
}

/// Of a pipeline.
pub mod flag {
    pub const ALLOW_DERIVATIVES: u64 = 0x2;
    pub const DERIVATIVE: u64 = 0x4;
    pub const CAPTURE_STATISTICS: u64 = 0x40;
    pub const CAPTURE_INTERNAL_REPRESENTATIONS: u64 = 0x80;
    pub const FAIL_ON_COMPILE_REQUIRED: u64 = 0x100;
    pub const EARLY_RETURN_ON_FAILURE: u64 = 0x200;
    pub const LINK_TIME_OPTIMIZATION: u64 = 0x400;
    pub const LIBRARY: u64 = 0x800;
    pub const RETAIN_LINK_TIME_INFO: u64 = 0x80_0000;
    pub const DESCRIPTOR_BUFFER: u64 = 0x2000_0000;
    pub const CAPTURE_DATA: u64 = 0x8000_0000;
    pub const DESCRIPTOR_HEAP: u64 = 0x10_0000_0000;
}

/// The `sType` of structs in a `pNext` chain.
pub mod chained {
    pub const RENDERING: u64 = 1_000_044_002;
    pub const BINDING_FLAGS: u64 = 1_000_161_000;
    pub const VERTEX_DIVISORS: u64 = 1_000_190_001;
    pub const SUBGROUP_SIZE: u64 = 1_000_225_001;
    pub const SHADING_RATE_FEATURES: u64 = 1_000_226_003;
    pub const ROBUSTNESS_2_FEATURES: u64 = 1_000_286_000;
    pub const LIBRARIES: u64 = 1_000_290_000;
    pub const DESCRIPTOR_BUFFER_FEATURES: u64 = 1_000_316_002;
    pub const LIBRARY_PARTS: u64 = 1_000_320_002;
    pub const IMAGE_ROBUSTNESS_FEATURES: u64 = 1_000_335_000;
    pub const MUTABLE_TYPES: u64 = 1_000_351_002;
    pub const COLOR_WRITES: u64 = 1_000_381_001;
    pub const PRIMITIVES_QUERY_FEATURES: u64 = 1_000_382_000;
    pub const VIEW_OF_3D_FEATURES: u64 = 1_000_393_000;
    pub const FLAGS_2: u64 = 1_000_470_005;
    pub const SHADER_OBJECT_FEATURES: u64 = 1_000_482_000;
    pub const MAINTENANCE_8_FEATURES: u64 = 1_000_574_000;
}

pub mod dynamic {
    pub const VIEWPORT: u64 = 0;
    pub const SCISSOR: u64 = 1;
    pub const LINE_WIDTH: u64 = 2;
    pub const VIEWPORT_WITH_COUNT: u64 = 1_000_267_003;
    pub const SCISSOR_WITH_COUNT: u64 = 1_000_267_004;
    pub const VERTEX_INPUT: u64 = 1_000_352_000;
    pub const PATCH_CONTROL_POINTS: u64 = 1_000_377_000;
    pub const RASTERIZATION_SAMPLES: u64 = 1_000_455_005;
}

pub mod descriptor {
    pub const COMBINED_IMAGE_SAMPLER: u64 = 1;
    pub const UNIFORM_BUFFER_DYNAMIC: u64 = 8;
    pub const STORAGE_BUFFER_DYNAMIC: u64 = 9;
    pub const INLINE_UNIFORM_BLOCK: u64 = 1_000_138_000;
    pub const MUTABLE: u64 = 1_000_351_000;
}

pub const TRIANGLE_LIST: u64 = 3;
pub const TRIANGLES_HIT_GROUP: u64 = 1;
/// An index that names no shader, attachment or subpass.
pub const UNUSED: u64 = u32::MAX as u64;
