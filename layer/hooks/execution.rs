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

/// They may hold any number of dispatches, or be within a render pass, where there can be no marks.
fn add_generated(device: &Device, commands: Dispatchable) {
    let state = &mut *device.lock();
    let pipeline = Pipeline::unknown().number(&mut state.journal);
    let step = Step::unmarked(pipeline, "the device generates the commands".into());
    state.commands.buffer(commands).steps.push(Arc::new(step));
}

hooks!(
    fn CreateCommandPool(
        (device, next, own): _,
        info: &CommandPoolCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, info, allocator, out);
        on_success(&device, status, |state| {
            let pool = Pool {
                is_protected: info.flags & POOL_PROTECTED != 0,
                ..Pool::default()
            };
            state.commands.pools.insert(*out, pool);
        })
    }

    fn ResetCommandPool((device, next, own): _, pool: Handle, flags: u32) -> Status {
        let status = next(own, pool, flags);
        on_success(&device, status, |state| {
            for buffer in state
                .commands
                .pools
                .entry(pool)
                .or_default()
                .buffers
                .clone()
            {
                state.commands.reset(buffer);
            }
        })
    }

    fn DestroyCommandPool((device, next, own): _, pool: Handle, allocator: Allocator) {
        let commands = &mut device.lock().commands;
        next(own, pool, allocator);
        for buffer in commands.pools.remove(&pool).unwrap_or_default().buffers {
            commands.free(buffer);
        }
    }

    fn AllocateCommandBuffers(
        (device, next, own): _,
        info: &CommandBufferAllocateInfo,
        out: *mut Dispatchable,
    ) -> Status {
        let status = next(own, info, out);
        on_success(&device, status, |state| {
            for &buffer in list(out, info.command_buffer_count) {
                let pool = state.commands.pools.entry(info.command_pool).or_default();
                pool.buffers.insert(buffer);
                state.commands.buffer(buffer).is_protected = pool.is_protected;
            }
        })
    }

    fn FreeCommandBuffers(
        (device, next, own): _,
        pool: Handle,
        count: u32,
        buffers: *const Dispatchable,
    ) {
        let commands = &mut device.lock().commands;
        next(own, pool, count, buffers);
        for &buffer in list(buffers, count) {
            commands
                .pools
                .entry(pool)
                .or_default()
                .buffers
                .remove(&buffer);
            commands.free(buffer);
        }
    }

    fn BeginCommandBuffer((device, next, own): _, info: &CommandBufferBeginInfo) -> Status {
        let status = next(own, info);
        on_success(&device, status, |state| {
            state.commands.reset(own);
            state.commands.buffer(own).is_simultaneous = info.flags & SIMULTANEOUS_USE != 0;
        })
    }

    fn ResetCommandBuffer((device, next, own): _, flags: u32) -> Status {
        let status = next(own, flags);
        on_success(&device, status, |state| state.commands.reset(own))
    }

    fn CmdDispatch((device, next, own): _, x: u32, y: u32, z: u32) {
        let groups = Groups::Direct {
            base: [0; 3],
            counts: [x, y, z],
        };
        wrap(&device, own, Ok(groups), || next(own, x, y, z))
    }

    fn CmdDispatchBase(
        (device, next, own): _,
        base_x: u32,
        base_y: u32,
        base_z: u32,
        x: u32,
        y: u32,
        z: u32,
    ) {
        let groups = Groups::Direct {
            base: [base_x, base_y, base_z],
            counts: [x, y, z],
        };
        wrap(&device, own, Ok(groups), || {
            next(own, base_x, base_y, base_z, x, y, z)
        })
    }

    fn CmdDispatchIndirect((device, next, own): _, buffer: Handle, offset: u64) {
        wrap(
            &device,
            own,
            indirect_groups(&device, buffer, offset),
            || next(own, buffer, offset),
        )
    }

    fn CmdExecuteGeneratedCommands(
        (device, next, own): _,
        is_preprocessed: u32,
        info: *const c_void,
    ) {
        next(own, is_preprocessed, info);
        add_generated(&device, own);
    }

    fn CmdExecuteGeneratedCommandsNV(
        (device, next, own): _,
        is_preprocessed: u32,
        info: *const c_void,
    ) {
        next(own, is_preprocessed, info);
        add_generated(&device, own);
    }

    fn CmdExecuteCommands((device, next, own): _, count: u32, secondaries: *const Dispatchable) {
        // Those that draw stay together, since a suspended render pass may span them.
        let has_steps =
            |buffer: &Dispatchable| !device.lock().commands.buffer(*buffer).steps.is_empty();
        for part in list(secondaries, count).split_inclusive(has_steps) {
            next(own, part.len() as u32, part.as_ptr());
            let encoder = Encoder {
                driver: &device.driver,
                commands: own,
            };
            device.lock().commands.adopt(part[part.len() - 1], encoder);
        }
    }

    fn QueueSubmit(
        (_device, _next, own): _,
        count: u32,
        batches: *const SubmitInfo,
        fence: Handle,
    ) -> Status {
        submit(own, list(batches, count), fence)
    }

    fn QueueSubmit2(
        (_device, _next, own): _,
        count: u32,
        batches: *const SubmitInfo2,
        fence: Handle,
    ) -> Status {
        submit(own, list(batches, count), fence)
    }

    fn QueueWaitIdle((device, next, own): _) -> Status {
        device.after_wait(next(own))
    }

    fn DeviceWaitIdle((device, next, own): _) -> Status {
        device.after_wait(next(own))
    }

    fn WaitForFences(
        (device, next, own): _,
        count: u32,
        fences: *const Handle,
        waits_for_all: u32,
        timeout: u64,
    ) -> Status {
        device.after_wait(next(own, count, fences, waits_for_all, timeout))
    }

    fn GetFenceStatus((device, next, own): _, fence: Handle) -> Status {
        device.after_wait(next(own, fence))
    }

    fn WaitSemaphores((device, next, own): _, info: *const c_void, timeout: u64) -> Status {
        device.after_wait(next(own, info, timeout))
    }

    fn GetSemaphoreCounterValue(
        (device, next, own): _,
        semaphore: Handle,
        out: *mut u64,
    ) -> Status {
        device.after_wait(next(own, semaphore, out))
    }

    fn GetEventStatus((device, next, own): _, event: Handle) -> Status {
        device.after_wait(next(own, event))
    }

    fn GetQueryPoolResults(
        (device, next, own): _,
        pool: Handle,
        first: u32,
        count: u32,
        size: usize,
        out: *mut c_void,
        stride: u64,
        flags: u32,
    ) -> Status {
        device.after_wait(next(own, pool, first, count, size, out, stride, flags))
    }
);
