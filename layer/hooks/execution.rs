//! Command buffers, dispatches, submissions and waits.

use std::ffi::c_void;
use std::sync::Arc;

use super::{hooks, on_success};
use crate::commands::Pool;
use crate::device::Device;
use crate::journal::Skip;
use crate::pipelines::Pipeline;
use crate::probe::{DONE, Groups, STARTED};
use crate::step::{Encoder, Step};
use crate::submit::submit;
use crate::vk::*;

/// Puts the layer's commands around those of `dispatch`.
unsafe fn wrap(
    device: &Device,
    commands: Dispatchable,
    groups: Result<Groups, Skip>,
    dispatch: impl FnOnce(),
) {
    let step = {
        let state = &mut *device.lock();
        let known = (&state.descriptors, &state.resources);
        (state.commands).add_step(commands, groups, known, &mut state.journal)
    };
    let driver = &device.driver;
    step.encode(Encoder { driver, commands }, STARTED);
    dispatch();
    step.encode(Encoder { driver, commands }, DONE);
}

fn indirect_groups(device: &Device, buffer: Handle, offset: u64) -> Result<Groups, Skip> {
    let span = device.lock().resources.span(buffer, offset, 12)?;
    span.buffer.place()?;
    Ok(Groups::Indirect(span))
}

hooks! {
    fn CreateCommandPool(own, info: &CommandPoolCreateInfo, allocator: Allocator, out: *mut Handle) -> Status = |device, next| {
        on_success(&device, next(own, info, allocator, out), |state| {
            let pool = Pool { is_protected: info.flags & POOL_PROTECTED != 0, ..Pool::default() };
            state.commands.pools.insert(*out, pool);
        })
    };

    fn ResetCommandPool(own, pool: Handle, flags: u32) -> Status = |device, next| {
        on_success(&device, next(own, pool, flags), |state| {
            for buffer in state.commands.pools.entry(pool).or_default().buffers.clone() {
                state.commands.reset(buffer);
            }
        })
    };

    fn DestroyCommandPool(own, pool: Handle, allocator: Allocator) = |device, next| {
        let commands = &mut device.lock().commands;
        next(own, pool, allocator);
        for buffer in commands.pools.remove(&pool).unwrap_or_default().buffers {
            commands.free(buffer);
        }
    };

    fn AllocateCommandBuffers(own, info: &CommandBufferAllocateInfo, out: *mut Dispatchable) -> Status = |device, next| {
        on_success(&device, next(own, info, out), |state| {
            for &buffer in list(out, info.command_buffer_count) {
                let pool = state.commands.pools.entry(info.command_pool).or_default();
                pool.buffers.insert(buffer);
                state.commands.buffer(buffer).is_protected = pool.is_protected;
            }
        })
    };

    fn FreeCommandBuffers(own, pool: Handle, count: u32, buffers: *const Dispatchable) = |device, next| {
        let commands = &mut device.lock().commands;
        next(own, pool, count, buffers);
        for &buffer in list(buffers, count) {
            commands.pools.entry(pool).or_default().buffers.remove(&buffer);
            commands.free(buffer);
        }
    };

    fn BeginCommandBuffer(own, info: &CommandBufferBeginInfo) -> Status = |device, next| {
        on_success(&device, next(own, info), |state| {
            state.commands.reset(own);
            state.commands.buffer(own).is_simultaneous = info.flags & SIMULTANEOUS_USE != 0;
        })
    };

    fn ResetCommandBuffer(own, flags: u32) -> Status = |device, next| {
        on_success(&device, next(own, flags), |state| state.commands.reset(own))
    };

    fn CmdDispatch(own, x: u32, y: u32, z: u32) = |device, next| {
        let groups = Groups::Direct { base: [0; 3], counts: [x, y, z] };
        wrap(&device, own, Ok(groups), || next(own, x, y, z))
    };

    fn CmdDispatchBase(own, base_x: u32, base_y: u32, base_z: u32, x: u32, y: u32, z: u32) = |device, next| {
        let groups = Groups::Direct { base: [base_x, base_y, base_z], counts: [x, y, z] };
        wrap(&device, own, Ok(groups), || next(own, base_x, base_y, base_z, x, y, z))
    };

    fn CmdDispatchIndirect(own, buffer: Handle, offset: u64) = |device, next| {
        wrap(&device, own, indirect_groups(&device, buffer, offset), || next(own, buffer, offset))
    };

    fn CmdExecuteGeneratedCommands(own, is_preprocessed: u32, info: *const c_void) = |device, next| {
        next(own, is_preprocessed, info);
        let state = &mut *device.lock();
        let pipeline = Pipeline::unknown().number(&mut state.journal);
        let step = Step::unmarked(pipeline, "the device generates the commands".into());
        state.commands.buffer(own).steps.push(Arc::new(step));
    };

    fn CmdExecuteCommands(own, count: u32, secondaries: *const Dispatchable) = |device, next| {
        // Those that draw stay together, since a suspended render pass may span them.
        let has_steps = |buffer: &Dispatchable| !device.lock().commands.buffer(*buffer).steps.is_empty();
        for part in list(secondaries, count).split_inclusive(has_steps) {
            next(own, part.len() as u32, part.as_ptr());
            let encoder = Encoder { driver: &device.driver, commands: own };
            device.lock().commands.adopt(part[part.len() - 1], encoder);
        }
    };

    fn QueueSubmit(own, count: u32, batches: *const SubmitInfo, fence: Handle) -> Status = |_device, _next| {
        submit(own, list(batches, count), fence)
    };

    fn QueueSubmit2(own, count: u32, batches: *const SubmitInfo2, fence: Handle) -> Status = |_device, _next| {
        submit(own, list(batches, count), fence)
    };

    fn QueueWaitIdle(own) -> Status = |device, next| device.after_wait(next(own));

    fn DeviceWaitIdle(own) -> Status = |device, next| device.after_wait(next(own));

    fn WaitForFences(own, count: u32, fences: *const Handle, waits_for_all: u32, timeout: u64) -> Status = |device, next| {
        device.after_wait(next(own, count, fences, waits_for_all, timeout))
    };

    fn GetFenceStatus(own, fence: Handle) -> Status = |device, next| device.after_wait(next(own, fence));

    fn WaitSemaphores(own, info: *const c_void, timeout: u64) -> Status = |device, next| {
        device.after_wait(next(own, info, timeout))
    };

    fn GetSemaphoreCounterValue(own, semaphore: Handle, out: *mut u64) -> Status = |device, next| {
        device.after_wait(next(own, semaphore, out))
    };

    fn GetEventStatus(own, event: Handle) -> Status = |device, next| device.after_wait(next(own, event));

    fn GetQueryPoolResults(own, pool: Handle, first: u32, count: u32, size: usize, out: *mut c_void, stride: u64, flags: u32) -> Status = |device, next| {
        device.after_wait(next(own, pool, first, count, size, out, stride, flags))
    };
}
