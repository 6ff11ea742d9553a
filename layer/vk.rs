//! The part of Vulkan's C interface that the layer uses. The names are those of `ash`, and tests
//! compare each struct and each constant with it.

use std::ffi::{CStr, c_char, c_void};

/// An instance, a device, a queue or a command buffer. It points to the loader's table.
pub type Dispatchable = usize;
pub type Handle = u64;
pub type Status = i32;
pub type Next = *const Base;
pub type Allocator = *const AllocationCallbacks;
pub type Function = Option<unsafe extern "system" fn()>;
pub type GetProcAddr = unsafe extern "system" fn(Dispatchable, *const c_char) -> Function;

#[repr(C)]
pub struct Base {
    pub s_type: u32,
    pub p_next: Next,
}

/// The structs of a `pNext` chain, each with its type.
pub unsafe fn chain(first: Next) -> impl Iterator<Item = (u32, Next)> {
    let links = std::iter::successors(first.as_ref(), |link| link.p_next.as_ref());
    links.map(|link| (link.s_type, link as Next))
}

pub unsafe fn find<'a, T>(first: Next, s_type: u32) -> Option<&'a T> {
    let (_, found) = chain(first).find(|link| link.0 == s_type)?;
    Some(&*found.cast())
}

/// The pointer of an empty list may be anything.
pub unsafe fn list<'a, T>(first: *const T, count: u32) -> &'a [T] {
    if count == 0 || first.is_null() {
        return &[];
    }
    std::slice::from_raw_parts(first, count as usize)
}

pub unsafe fn text(start: *const c_char) -> String {
    CStr::from_ptr(start).to_string_lossy().into_owned()
}

/// Declares structs. Those with `..` start with `s_type` and `p_next`.
macro_rules! structs {
    ($($name:ident $(.. $s_type:ident $p_next:ident)? { $($field:ident: $ty:ty),* $(,)? })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $name {
                $(pub $s_type: u32, pub $p_next: Next,)?
                $(pub $field: $ty),*
            }
        )*

        #[test]
        #[allow(deprecated)]
        fn structs_have_the_layouts_that_ash_gives_them() {
            use std::mem::offset_of;
            $(
                assert_eq!(size_of::<$name>(), size_of::<ash::vk::$name>(), stringify!($name));
                $(assert_eq!(
                    (offset_of!($name, $field), size_of::<$ty>()),
                    (offset_of!(ash::vk::$name, $field), size_of_val(&ash::vk::$name::default().$field)),
                    stringify!($name.$field)
                );)*
            )*
        }
    };
}

macro_rules! constants {
    ($($name:ident: $ty:ty = $value:literal, $($in_ash:ident)::+;)*) => {
        $(pub const $name: $ty = $value;)*

        #[test]
        fn constants_have_the_values_that_ash_gives_them() {
            $(assert_eq!($name as i64, ash::vk::$($in_ash)::+.as_raw() as i64, stringify!($name));)*
        }
    };
}

include!("structs.in");

constants! {
    SUCCESS: Status = 0, Result::SUCCESS;
    INITIALIZATION_FAILED: Status = -3, Result::ERROR_INITIALIZATION_FAILED;
    DEVICE_LOST: Status = -4, Result::ERROR_DEVICE_LOST;

    MEMORY_ALLOCATE_INFO: u32 = 5, StructureType::MEMORY_ALLOCATE_INFO;
    BUFFER_CREATE_INFO: u32 = 12, StructureType::BUFFER_CREATE_INFO;
    SHADER_MODULE_CREATE_INFO: u32 = 16, StructureType::SHADER_MODULE_CREATE_INFO;
    IMAGE_MEMORY_BARRIER: u32 = 45, StructureType::IMAGE_MEMORY_BARRIER;
    MEMORY_BARRIER: u32 = 46, StructureType::MEMORY_BARRIER;
    LOADER_INSTANCE_INFO: u32 = 47, StructureType::LOADER_INSTANCE_CREATE_INFO;
    LOADER_DEVICE_INFO: u32 = 48, StructureType::LOADER_DEVICE_CREATE_INFO;
    FEATURES_2: u32 = 1_000_059_000, StructureType::PHYSICAL_DEVICE_FEATURES_2;
    PROPERTIES_2: u32 = 1_000_059_001, StructureType::PHYSICAL_DEVICE_PROPERTIES_2;
    DEVICE_GROUP_SUBMIT_INFO: u32 = 1_000_060_005, StructureType::DEVICE_GROUP_SUBMIT_INFO;
    PIPELINE_ROBUSTNESS: u32 = 1_000_068_000, StructureType::PIPELINE_ROBUSTNESS_CREATE_INFO_EXT;
    EXTERNAL_IMAGE_INFO: u32 = 1_000_072_001, StructureType::EXTERNAL_MEMORY_IMAGE_CREATE_INFO;
    IMAGE_SWAPCHAIN_INFO: u32 = 1_000_060_008, StructureType::IMAGE_SWAPCHAIN_CREATE_INFO_KHR;
    SUBGROUP_PROPERTIES: u32 = 1_000_094_000, StructureType::PHYSICAL_DEVICE_SUBGROUP_PROPERTIES;
    SAMPLER_REDUCTION: u32 = 1_000_130_001, StructureType::SAMPLER_REDUCTION_MODE_CREATE_INFO;
    WRITE_INLINE_BLOCK: u32 = 1_000_138_002, StructureType::WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK;
    YCBCR_CONVERSION: u32 = 1_000_156_001, StructureType::SAMPLER_YCBCR_CONVERSION_INFO;
    BINDING_FLAGS_INFO: u32 = 1_000_161_000, StructureType::DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO;
    DRIVER_PROPERTIES: u32 = 1_000_196_000, StructureType::PHYSICAL_DEVICE_DRIVER_PROPERTIES;
    REQUIRED_SUBGROUP_SIZE: u32 = 1_000_225_001, StructureType::PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO;
    VIEW_MIN_LOD: u32 = 1_000_391_001, StructureType::IMAGE_VIEW_MIN_LOD_CREATE_INFO_EXT;
    VIEW_SLICED: u32 = 1_000_418_001, StructureType::IMAGE_VIEW_SLICED_CREATE_INFO_EXT;
    PIPELINE_FLAGS_2: u32 = 1_000_470_005, StructureType::PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR;
    BUFFER_USAGE_2: u32 = 1_000_470_006, StructureType::BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR;

    SAMPLER: u32 = 0, DescriptorType::SAMPLER;
    COMBINED_IMAGE_SAMPLER: u32 = 1, DescriptorType::COMBINED_IMAGE_SAMPLER;
    STORAGE_IMAGE: u32 = 3, DescriptorType::STORAGE_IMAGE;
    UNIFORM_TEXEL_BUFFER: u32 = 4, DescriptorType::UNIFORM_TEXEL_BUFFER;
    STORAGE_TEXEL_BUFFER: u32 = 5, DescriptorType::STORAGE_TEXEL_BUFFER;
    UNIFORM_BUFFER: u32 = 6, DescriptorType::UNIFORM_BUFFER;
    STORAGE_BUFFER: u32 = 7, DescriptorType::STORAGE_BUFFER;
    UNIFORM_BUFFER_DYNAMIC: u32 = 8, DescriptorType::UNIFORM_BUFFER_DYNAMIC;
    STORAGE_BUFFER_DYNAMIC: u32 = 9, DescriptorType::STORAGE_BUFFER_DYNAMIC;
    INLINE_UNIFORM_BLOCK: u32 = 1_000_138_000, DescriptorType::INLINE_UNIFORM_BLOCK;
    UPDATE_AFTER_BIND: u32 = 1, DescriptorBindingFlags::UPDATE_AFTER_BIND;
    PARTIALLY_BOUND: u32 = 4, DescriptorBindingFlags::PARTIALLY_BOUND;
    LAYOUT_FOR_DESCRIPTOR_BUFFER: u32 = 0x10, DescriptorSetLayoutCreateFlags::DESCRIPTOR_BUFFER_EXT;

    BUFFER_SPARSE: u32 = 1, BufferCreateFlags::SPARSE_BINDING;
    BUFFER_PROTECTED: u32 = 8, BufferCreateFlags::PROTECTED;
    BUFFER_TRANSFER_SRC: u32 = 1, BufferUsageFlags::TRANSFER_SRC;
    BUFFER_TRANSFER_DST: u32 = 2, BufferUsageFlags::TRANSFER_DST;
    BUFFER_UNIFORM_TEXEL: u32 = 4, BufferUsageFlags::UNIFORM_TEXEL_BUFFER;
    BUFFER_STORAGE_TEXEL: u32 = 8, BufferUsageFlags::STORAGE_TEXEL_BUFFER;
    BUFFER_UNIFORM: u32 = 0x10, BufferUsageFlags::UNIFORM_BUFFER;
    BUFFER_STORAGE: u32 = 0x20, BufferUsageFlags::STORAGE_BUFFER;
    BUFFER_INDIRECT: u32 = 0x100, BufferUsageFlags::INDIRECT_BUFFER;
    BUFFER_ADDRESSED: u32 = 0x2_0000, BufferUsageFlags::SHADER_DEVICE_ADDRESS;
    HOST_VISIBLE: u32 = 2, MemoryPropertyFlags::HOST_VISIBLE;
    HOST_COHERENT: u32 = 4, MemoryPropertyFlags::HOST_COHERENT;
    HOST_CACHED: u32 = 8, MemoryPropertyFlags::HOST_CACHED;

    IMAGE_SPARSE: u32 = 1, ImageCreateFlags::SPARSE_BINDING;
    IMAGE_PROTECTED: u32 = 0x800, ImageCreateFlags::PROTECTED;
    IMAGE_TRANSFER_SRC: u32 = 1, ImageUsageFlags::TRANSFER_SRC;
    IMAGE_SAMPLED: u32 = 4, ImageUsageFlags::SAMPLED;
    IMAGE_STORAGE: u32 = 8, ImageUsageFlags::STORAGE;
    IMAGE_COLOR_ATTACHMENT: u32 = 0x10, ImageUsageFlags::COLOR_ATTACHMENT;
    IMAGE_INPUT_ATTACHMENT: u32 = 0x80, ImageUsageFlags::INPUT_ATTACHMENT;
    IMAGE_3D: u32 = 2, ImageType::TYPE_3D;
    VIEW_3D: u32 = 2, ImageViewType::TYPE_3D;
    ASPECT_COLOR: u32 = 1, ImageAspectFlags::COLOR;
    LAYOUT_GENERAL: u32 = 1, ImageLayout::GENERAL;
    LAYOUT_TRANSFER_SRC: u32 = 6, ImageLayout::TRANSFER_SRC_OPTIMAL;
    SWIZZLE_R: u32 = 3, ComponentSwizzle::R;
    LAST_PLAIN_BORDER: u32 = 5, BorderColor::INT_OPAQUE_WHITE;

    BIND_POINT_COMPUTE: u32 = 1, PipelineBindPoint::COMPUTE;
    COMPUTE: u32 = 0x20, ShaderStageFlags::COMPUTE;
    STAGE_FULL_SUBGROUPS: u32 = 2, PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
    SHADER_FULL_SUBGROUPS: u32 = 4, ShaderCreateFlagsEXT::REQUIRE_FULL_SUBGROUPS;
    CODE_SPIRV: u32 = 1, ShaderCodeTypeEXT::SPIRV;
    POOL_PROTECTED: u32 = 4, CommandPoolCreateFlags::PROTECTED;
    SIMULTANEOUS_USE: u32 = 4, CommandBufferUsageFlags::SIMULTANEOUS_USE;

    STAGE_TRANSFER: u32 = 0x1000, PipelineStageFlags::TRANSFER;
    STAGE_HOST: u32 = 0x4000, PipelineStageFlags::HOST;
    STAGE_ALL: u32 = 0x1_0000, PipelineStageFlags::ALL_COMMANDS;
    TRANSFER_READ: u32 = 0x800, AccessFlags::TRANSFER_READ;
    TRANSFER_WRITE: u32 = 0x1000, AccessFlags::TRANSFER_WRITE;
    HOST_READ: u32 = 0x2000, AccessFlags::HOST_READ;
    MEMORY_READ: u32 = 0x8000, AccessFlags::MEMORY_READ;
    MEMORY_WRITE: u32 = 0x1_0000, AccessFlags::MEMORY_WRITE;
}

pub const WHOLE_SIZE: u64 = !0;
pub const QUEUE_FAMILY_IGNORED: u32 = !0;
pub const VERSION_1_1: u32 = 1 << 22 | 1 << 12;
pub const VERSION_1_2: u32 = 1 << 22 | 2 << 12;
/// `VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT`, which is newer than `ash`.
pub const PIPELINE_DESCRIPTOR_HEAP: u64 = 0x10_0000_0000;
/// `VK_SHADER_CREATE_DESCRIPTOR_HEAP_BIT_EXT`, likewise.
pub const SHADER_DESCRIPTOR_HEAP: u32 = 0x400;

/// The size of a texel, for the uncompressed colour formats of Vulkan 1.0.
pub fn texel_bytes(format: u32) -> Option<u64> {
    Some(match format {
        1 | 9..=15 => 1,
        2..=8 | 16..=22 | 70..=76 => 2,
        23..=36 => 3,
        37..=69 | 77..=83 | 98..=100 | 122 | 123 => 4,
        84..=90 => 6,
        91..=97 | 101..=103 | 110..=112 => 8,
        104..=106 => 12,
        107..=109 | 113..=115 => 16,
        116..=118 => 24,
        119..=121 => 32,
        _ => return None,
    })
}

#[test]
fn a_texel_is_as_large_as_the_bits_in_the_name_of_its_format() {
    for format in 1..=123 {
        let name = format!("{:?}", ash::vk::Format::from_raw(format));
        let channels = name.split('_').next().unwrap().split(char::is_alphabetic);
        let bits: u64 = channels.filter_map(|bits| bits.parse::<u64>().ok()).sum();
        assert_eq!(texel_bytes(format as u32), Some(bits / 8), "{name}");
    }
}
