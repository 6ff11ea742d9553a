//! Resources, modules and pipelines.

use std::ffi::c_void;
use std::ptr::{from_ref, null};
use std::sync::Arc;

use super::{hooks, on_success};
use crate::pipelines::{Pipeline, code_at};
use crate::resources::{CopyableBuffer, Image, Life, describe_sampler, make_copyable};
use crate::vk::*;

type Destroy = unsafe extern "system" fn(Dispatchable, Handle, Allocator);

/// Destroys an object once no probe needs it.
unsafe fn end(
    life: Option<&Life>,
    destroy: Destroy,
    (own, handle, allocator): (Dispatchable, Handle, Allocator),
) {
    let allocator = allocator.as_ref().copied();
    let destroy = move || destroy(own, handle, allocator.as_ref().map_or(null(), from_ref));
    match life {
        Some(life) => life.end(destroy),
        None => destroy(),
    }
}

hooks!(
    fn DestroyDevice((device, next, own): _, allocator: Allocator) {
        device.end();
        next(own, allocator)
    }

    fn FreeMemory((device, next, own): _, memory: Handle, allocator: Allocator) {
        let mut state = device.lock();
        let life = state.resources.memories.remove(&memory);
        end(life.as_deref(), next, (own, memory, allocator))
    }

    fn CreateBuffer(
        (device, next, own): _,
        info: &BufferCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let mut copyable = CopyableBuffer::new(*info);
        let status = next(own, copyable.info(), allocator, out);
        on_success(&device, status, |state| {
            state
                .resources
                .buffers
                .insert(*out, Arc::new(copyable.created_as(*out)));
        })
    }

    fn DestroyBuffer((device, next, own): _, handle: Handle, allocator: Allocator) {
        let mut state = device.lock();
        let buffer = state.resources.buffers.remove(&handle);
        end(
            buffer.as_ref().map(|buffer| &buffer.life),
            next,
            (own, handle, allocator),
        )
    }

    fn GetDeviceBufferMemoryRequirements(
        (device, next, own): _,
        info: &DeviceBufferMemoryRequirements,
        out: *mut c_void,
    ) {
        let mut copyable = CopyableBuffer::new(*info.p_create_info);
        next(
            own,
            &DeviceBufferMemoryRequirements {
                p_create_info: copyable.info(),
                ..*info
            },
            out,
        )
    }

    fn BindBufferMemory(
        (device, next, own): _,
        buffer: Handle,
        memory: Handle,
        offset: u64,
    ) -> Status {
        let status = next(own, buffer, memory, offset);
        on_success(&device, status, |state| {
            state.resources.bind(buffer, memory, offset);
        })
    }

    fn BindBufferMemory2(
        (device, next, own): _,
        count: u32,
        infos: *const BindBufferMemoryInfo,
    ) -> Status {
        let status = next(own, count, infos);
        on_success(&device, status, |state| {
            for info in list(infos, count) {
                state
                    .resources
                    .bind(info.buffer, info.memory, info.memory_offset);
            }
        })
    }

    fn GetBufferDeviceAddress((device, next, own): _, info: &BufferDeviceAddressInfo) -> u64 {
        let address = next(own, info);
        if let Some(buffer) = device.lock().resources.buffers.get(&info.buffer) {
            _ = buffer.address.set(address);
        }
        address
    }

    fn CreateBufferView(
        (device, next, own): _,
        info: &BufferViewCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, info, allocator, out);
        on_success(&device, status, |state| {
            let view = state.resources.buffer_view(info);
            state.resources.buffer_views.insert(*out, view);
        })
    }

    fn DestroyBufferView((device, next, own): _, view: Handle, allocator: Allocator) {
        device.lock().resources.buffer_views.remove(&view);
        next(own, view, allocator)
    }

    fn CreateImage(
        (device, next, own): _,
        info: &ImageCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let mut info = *info;
        let image = Image {
            obstacle: make_copyable(&mut info, device.has_imageless_framebuffers).err(),
            is_3d: info.image_type == IMAGE_3D,
            extent: info.extent,
            levels: info.mip_levels,
            layers: info.array_layers,
        };
        let status = next(own, &info, allocator, out);
        on_success(&device, status, |state| {
            state.resources.images.insert(*out, image);
        })
    }

    fn DestroyImage((device, next, own): _, image: Handle, allocator: Allocator) {
        device.lock().resources.images.remove(&image);
        next(own, image, allocator)
    }

    fn GetDeviceImageMemoryRequirements(
        (device, next, own): _,
        info: &DeviceImageMemoryRequirements,
        out: *mut c_void,
    ) {
        let mut image = *info.p_create_info;
        _ = make_copyable(&mut image, device.has_imageless_framebuffers);
        next(
            own,
            &DeviceImageMemoryRequirements {
                p_create_info: &image,
                ..*info
            },
            out,
        )
    }

    fn CreateImageView(
        (device, next, own): _,
        info: &ImageViewCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, info, allocator, out);
        on_success(&device, status, |state| {
            let view = state.resources.image_view(info);
            state.resources.image_views.insert(*out, view);
        })
    }

    fn DestroyImageView((device, next, own): _, view: Handle, allocator: Allocator) {
        device.lock().resources.image_views.remove(&view);
        next(own, view, allocator)
    }

    fn CreateSampler(
        (device, next, own): _,
        info: &SamplerCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, info, allocator, out);
        on_success(&device, status, |state| {
            state
                .resources
                .samplers
                .insert(*out, describe_sampler(info));
        })
    }

    fn DestroySampler((device, next, own): _, sampler: Handle, allocator: Allocator) {
        device.lock().resources.samplers.remove(&sampler);
        next(own, sampler, allocator)
    }

    fn CreateShaderModule(
        (device, next, own): _,
        info: &ShaderModuleCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, info, allocator, out);
        on_success(&device, status, |state| {
            state
                .pipelines
                .modules
                .insert(*out, code_at(info.p_code, info.code_size));
        })
    }

    fn DestroyShaderModule((device, next, own): _, module: Handle, allocator: Allocator) {
        device.lock().pipelines.modules.remove(&module);
        next(own, module, allocator)
    }

    fn CreateComputePipelines(
        (device, next, own): _,
        cache: Handle,
        count: u32,
        infos: *const ComputePipelineCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, cache, count, infos, allocator, out);
        // Some may have been made even if the call has failed. The others are null.
        let state = &mut *device.lock();
        for (info, &handle) in list(infos, count)
            .iter()
            .zip(list(out, count))
            .filter(|it| *it.1 != 0)
        {
            let pipeline = Pipeline::new(info, &state.pipelines.modules, &state.descriptors);
            state.pipelines.pipelines.insert(handle, Arc::new(pipeline));
        }
        status
    }

    fn DestroyPipeline((device, next, own): _, pipeline: Handle, allocator: Allocator) {
        device.lock().pipelines.pipelines.remove(&pipeline);
        next(own, pipeline, allocator)
    }

    fn CreateShaders(
        (device, next, own): _,
        count: u32,
        infos: *const ShaderCreateInfoEXT,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, count, infos, allocator, out);
        let state = &mut *device.lock();
        for (info, &handle) in list(infos, count).iter().zip(list(out, count)) {
            if handle != 0 && info.stage == COMPUTE {
                let shader = Pipeline::of_shader(info, &state.descriptors);
                state.pipelines.shaders.insert(handle, Arc::new(shader));
            }
        }
        status
    }

    fn DestroyShader((device, next, own): _, shader: Handle, allocator: Allocator) {
        device.lock().pipelines.shaders.remove(&shader);
        next(own, shader, allocator)
    }
);
