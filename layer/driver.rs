//! The commands of the next layer, or of the driver.

use std::ffi::{CString, c_void};
use std::mem::transmute;

use crate::vk::*;

/// The suffixes that a command had before it joined the core.
pub const SUFFIXES: [&str; 2] = ["KHR", "EXT"];

/// An extension's name comes first: a driver may know the core's name where its version is too low.
unsafe fn look_up(get: GetProcAddr, device: Dispatchable, name: &str) -> Function {
    SUFFIXES.iter().chain(&[""]).find_map(|suffix| {
        let name = CString::new(format!("vk{name}{suffix}")).ok()?;
        get(device, name.as_ptr())
    })
}

/// Stands for a command that the device lacks. The application gets no hook that would call it.
unsafe extern "system" fn missing() {
    std::process::abort()
}

macro_rules! commands {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Driver {
            pub device: Dispatchable,
            pub get_proc_addr: GetProcAddr,
            $(pub $name: unsafe extern "system" fn(Dispatchable, $($parameter),*) $(-> $result)?,)*
        }

        impl Driver {
            #[allow(clippy::missing_transmute_annotations)]
            pub unsafe fn new(device: Dispatchable, get_proc_addr: GetProcAddr) -> Self {
                Self {
                    device,
                    get_proc_addr,
                    $($name: transmute(look_up(get_proc_addr, device, stringify!($name)).unwrap_or(missing)),)*
                }
            }
        }
    };
}

// Each also takes a device, a queue or a command buffer first.
commands! {
    DestroyDevice(Allocator);

    AllocateMemory(&MemoryAllocateInfo, Allocator, *mut Handle) -> Status;
    FreeMemory(Handle, Allocator);
    MapMemory(Handle, u64, u64, u32, *mut *mut u8) -> Status;
    CreateBuffer(&BufferCreateInfo, Allocator, *mut Handle) -> Status;
    DestroyBuffer(Handle, Allocator);
    GetBufferMemoryRequirements(Handle, *mut MemoryRequirements);
    GetDeviceBufferMemoryRequirements(&DeviceBufferMemoryRequirements, *mut c_void);
    BindBufferMemory(Handle, Handle, u64) -> Status;
    BindBufferMemory2(u32, *const BindBufferMemoryInfo) -> Status;
    GetBufferDeviceAddress(&BufferDeviceAddressInfo) -> u64;
    CreateBufferView(&BufferViewCreateInfo, Allocator, *mut Handle) -> Status;
    DestroyBufferView(Handle, Allocator);
    CreateImage(&ImageCreateInfo, Allocator, *mut Handle) -> Status;
    DestroyImage(Handle, Allocator);
    GetDeviceImageMemoryRequirements(&DeviceImageMemoryRequirements, *mut c_void);
    CreateImageView(&ImageViewCreateInfo, Allocator, *mut Handle) -> Status;
    DestroyImageView(Handle, Allocator);
    CreateSampler(&SamplerCreateInfo, Allocator, *mut Handle) -> Status;
    DestroySampler(Handle, Allocator);

    CreateDescriptorSetLayout(&DescriptorSetLayoutCreateInfo, Allocator, *mut Handle) -> Status;
    DestroyDescriptorSetLayout(Handle, Allocator);
    CreatePipelineLayout(&PipelineLayoutCreateInfo, Allocator, *mut Handle) -> Status;
    DestroyPipelineLayout(Handle, Allocator);
    AllocateDescriptorSets(&DescriptorSetAllocateInfo, *mut Handle) -> Status;
    FreeDescriptorSets(Handle, u32, *const Handle) -> Status;
    ResetDescriptorPool(Handle, u32) -> Status;
    DestroyDescriptorPool(Handle, Allocator);
    UpdateDescriptorSets(u32, *const WriteDescriptorSet, u32, *const CopyDescriptorSet);
    CreateDescriptorUpdateTemplate(&DescriptorUpdateTemplateCreateInfo, Allocator, *mut Handle) -> Status;
    DestroyDescriptorUpdateTemplate(Handle, Allocator);
    UpdateDescriptorSetWithTemplate(Handle, Handle, *const c_void);

    CreateShaderModule(&ShaderModuleCreateInfo, Allocator, *mut Handle) -> Status;
    DestroyShaderModule(Handle, Allocator);
    CreateComputePipelines(Handle, u32, *const ComputePipelineCreateInfo, Allocator, *mut Handle) -> Status;
    DestroyPipeline(Handle, Allocator);
    CreateShaders(u32, *const ShaderCreateInfoEXT, Allocator, *mut Handle) -> Status;
    DestroyShader(Handle, Allocator);

    CreateCommandPool(&CommandPoolCreateInfo, Allocator, *mut Handle) -> Status;
    ResetCommandPool(Handle, u32) -> Status;
    DestroyCommandPool(Handle, Allocator);
    AllocateCommandBuffers(&CommandBufferAllocateInfo, *mut Dispatchable) -> Status;
    FreeCommandBuffers(Handle, u32, *const Dispatchable);
    BeginCommandBuffer(&CommandBufferBeginInfo) -> Status;
    ResetCommandBuffer(u32) -> Status;

    CmdBindPipeline(u32, Handle);
    CmdBindShaders(u32, *const u32, *const Handle);
    CmdBindDescriptorSets(u32, Handle, u32, u32, *const Handle, u32, *const u32);
    CmdBindDescriptorSets2(&BindDescriptorSetsInfoKHR);
    CmdPushConstants(Handle, u32, u32, u32, *const c_void);
    CmdPushConstants2(&PushConstantsInfoKHR);
    CmdPushDescriptorSet(u32, Handle, u32, u32, *const WriteDescriptorSet);
    CmdPushDescriptorSet2(&PushDescriptorSetInfoKHR);
    CmdPushDescriptorSetWithTemplate(Handle, Handle, u32, *const c_void);
    CmdPushDescriptorSetWithTemplate2(&PushDescriptorSetWithTemplateInfoKHR);
    CmdBeginConditionalRendering(*const c_void);
    CmdEndConditionalRendering();
    CmdDispatch(u32, u32, u32);
    CmdDispatchBase(u32, u32, u32, u32, u32, u32);
    CmdDispatchIndirect(Handle, u64);
    CmdExecuteGeneratedCommands(u32, *const c_void);
    CmdExecuteGeneratedCommandsNV(u32, *const c_void);
    CmdExecuteCommands(u32, *const Dispatchable);

    CmdPipelineBarrier(u32, u32, u32, u32, *const MemoryBarrier, u32, *const c_void, u32, *const ImageMemoryBarrier);
    CmdFillBuffer(Handle, u64, u64, u32);
    CmdCopyBuffer(Handle, Handle, u32, *const BufferCopy);
    CmdCopyImageToBuffer(Handle, u32, Handle, u32, *const BufferImageCopy);

    QueueSubmit(u32, *const SubmitInfo, Handle) -> Status;
    QueueSubmit2(u32, *const SubmitInfo2, Handle) -> Status;
    QueueWaitIdle() -> Status;
    DeviceWaitIdle() -> Status;
    WaitForFences(u32, *const Handle, u32, u64) -> Status;
    GetFenceStatus(Handle) -> Status;
    WaitSemaphores(*const c_void, u64) -> Status;
    GetSemaphoreCounterValue(Handle, *mut u64) -> Status;
    GetEventStatus(Handle) -> Status;
    GetQueryPoolResults(Handle, u32, u32, usize, *mut c_void, u64, u32) -> Status;
}
