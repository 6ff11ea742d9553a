//! Submissions to a queue.
//!
//! A step has one place for its marks and copies, so it must not be in flight twice. A command buffer
//! for simultaneous use can be. Before it is submitted again, the layer waits until its last runs are
//! harvested. If it comes twice in one call, the call is split.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::device::Device;
use crate::step::Step;
use crate::vk::{self, Dispatchable, Handle, Status};

/// The earlier runs may be waiting for something that the application does only after this call.
const PATIENCE: Duration = Duration::from_secs(5);

/// `VkSubmitInfo` or `VkSubmitInfo2`.
pub trait Batch: Copy {
    unsafe fn command_buffers(&self) -> Vec<Dispatchable>;
    /// The batch with only one of its command buffers. The first waits, and the last signals.
    unsafe fn only(&self, index: usize, is_last: bool) -> Option<Self>;
    unsafe fn send(device: &Device, queue: Dispatchable, all: &[Self], fence: Handle) -> Status;
}

impl Batch for vk::SubmitInfo {
    unsafe fn command_buffers(&self) -> Vec<Dispatchable> {
        vk::list(self.p_command_buffers, self.command_buffer_count).to_vec()
    }

    unsafe fn only(&self, index: usize, is_last: bool) -> Option<Self> {
        // That struct has lists of the same lengths.
        if vk::chain(self.p_next).any(|link| link.0 == vk::DEVICE_GROUP_SUBMIT_INFO) {
            return None;
        }
        Some(Self {
            wait_semaphore_count: self.wait_semaphore_count * u32::from(index == 0),
            command_buffer_count: 1,
            p_command_buffers: self.p_command_buffers.add(index),
            signal_semaphore_count: self.signal_semaphore_count * u32::from(is_last),
            ..*self
        })
    }

    unsafe fn send(device: &Device, queue: Dispatchable, all: &[Self], fence: Handle) -> Status {
        (device.driver.QueueSubmit)(queue, all.len() as u32, all.as_ptr(), fence)
    }
}

impl Batch for vk::SubmitInfo2 {
    unsafe fn command_buffers(&self) -> Vec<Dispatchable> {
        let infos = vk::list(self.p_command_buffer_infos, self.command_buffer_info_count);
        infos.iter().map(|info| info.command_buffer).collect()
    }

    unsafe fn only(&self, index: usize, is_last: bool) -> Option<Self> {
        Some(Self {
            wait_semaphore_info_count: self.wait_semaphore_info_count * u32::from(index == 0),
            command_buffer_info_count: 1,
            p_command_buffer_infos: self.p_command_buffer_infos.add(index),
            signal_semaphore_info_count: self.signal_semaphore_info_count * u32::from(is_last),
            ..*self
        })
    }

    unsafe fn send(device: &Device, queue: Dispatchable, all: &[Self], fence: Handle) -> Status {
        (device.driver.QueueSubmit2)(queue, all.len() as u32, all.as_ptr(), fence)
    }
}

pub unsafe fn submit<B: Batch>(queue: Dispatchable, batches: &[B], fence: Handle) -> Status {
    let device = Device::of(queue);
    let (mut steps, mut shared) = (Vec::new(), Vec::new());
    let (mut seen, mut has_twice) = (HashSet::new(), false);
    for handle in batches.iter().flat_map(|batch| batch.command_buffers()) {
        let mut state = device.lock();
        let buffer = state.commands.buffer(handle);
        steps.extend(buffer.steps.iter().cloned());
        if buffer.is_simultaneous && !buffer.steps.is_empty() {
            shared.extend(buffer.steps.iter().cloned());
            has_twice |= !seen.insert(handle);
        }
    }
    if steps.is_empty() {
        return B::send(&device, queue, batches, fence);
    }
    if has_twice && let Some(parts) = split(batches) {
        for (index, &part) in parts.iter().enumerate() {
            let is_last = index + 1 == parts.len();
            let status = submit(queue, &[part], if is_last { fence } else { 0 });
            if status != vk::SUCCESS {
                return status;
            }
        }
        return vk::SUCCESS;
    }
    let first = add_runs(&device, queue, &steps, &shared, has_twice);
    let status = B::send(&device, queue, batches, fence);
    if status == vk::DEVICE_LOST {
        device.after_wait(status);
    } else if status != vk::SUCCESS {
        device.lock().runs.withdraw(queue, first);
    }
    status
}

/// Batches of at most one command buffer each.
unsafe fn split<B: Batch>(batches: &[B]) -> Option<Vec<B>> {
    let mut parts = Vec::new();
    for batch in batches {
        match batch.command_buffers().len() {
            0 | 1 => parts.push(*batch),
            count => {
                for index in 0..count {
                    parts.push(batch.only(index, index + 1 == count)?);
                }
            }
        }
    }
    Some(parts)
}

/// Returns the number of the first. `shared` has those of the steps that may still be in flight.
fn add_runs(
    device: &Device,
    queue: Dispatchable,
    steps: &[Arc<Step>],
    shared: &[Arc<Step>],
    has_twice: bool,
) -> u64 {
    let start = Instant::now();
    loop {
        let mut guard = device.lock();
        let state = &mut *guard;
        state.runs.harvest(&mut state.journal);
        if has_twice || !shared.is_empty() && state.runs.has_any_of(shared) {
            if !has_twice && start.elapsed() < PATIENCE {
                drop(guard);
                std::thread::sleep(Duration::from_micros(50).max(start.elapsed() / 16));
                continue;
            }
            state.runs.confound(shared, &mut state.journal);
        }
        let (known, sampling) = (
            (&state.descriptors, &state.resources),
            state.commands.sampling,
        );
        return (state.runs).add(queue, steps, sampling, known, &mut state.journal);
    }
}
