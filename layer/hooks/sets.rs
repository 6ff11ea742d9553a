//! Descriptor sets, their layouts and their updates.

use std::ffi::c_void;
use std::sync::Arc;

use super::{hooks, on_success};
use crate::descriptors::{Set, SetLayout, Template};
use crate::vk::*;

hooks!(
    fn CreateDescriptorSetLayout(
        (device, next, own): _,
        info: &DescriptorSetLayoutCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, info, allocator, out);
        on_success(&device, status, |state| {
            let layout = SetLayout::new(info, &state.resources);
            state.descriptors.set_layouts.insert(*out, Arc::new(layout));
        })
    }

    fn DestroyDescriptorSetLayout((device, next, own): _, layout: Handle, allocator: Allocator) {
        device.lock().descriptors.set_layouts.remove(&layout);
        next(own, layout, allocator)
    }

    fn CreatePipelineLayout(
        (device, next, own): _,
        info: &PipelineLayoutCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, info, allocator, out);
        on_success(&device, status, |state| {
            let layouts = state
                .descriptors
                .layouts(list(info.p_set_layouts, info.set_layout_count));
            state.descriptors.pipeline_layouts.insert(*out, layouts);
        })
    }

    fn DestroyPipelineLayout((device, next, own): _, layout: Handle, allocator: Allocator) {
        device.lock().descriptors.pipeline_layouts.remove(&layout);
        next(own, layout, allocator)
    }

    fn AllocateDescriptorSets(
        (device, next, own): _,
        info: &DescriptorSetAllocateInfo,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, info, out);
        on_success(&device, status, |state| {
            let all = &mut state.descriptors;
            let handles = list(out, info.descriptor_set_count);
            let layouts = all.layouts(list(info.p_set_layouts, info.descriptor_set_count));
            all.sets.extend(
                handles
                    .iter()
                    .copied()
                    .zip(layouts.into_iter().map(Set::new)),
            );
            all.pools
                .entry(info.descriptor_pool)
                .or_default()
                .extend(handles);
        })
    }

    fn FreeDescriptorSets(
        (device, next, own): _,
        pool: Handle,
        count: u32,
        sets: *const Handle,
    ) -> Status {
        for set in list(sets, count) {
            let all = &mut device.lock().descriptors;
            all.sets.remove(set);
            all.pools.entry(pool).or_default().remove(set);
        }
        next(own, pool, count, sets)
    }

    fn ResetDescriptorPool((device, next, own): _, pool: Handle, flags: u32) -> Status {
        device.lock().descriptors.empty_pool(pool);
        next(own, pool, flags)
    }

    fn DestroyDescriptorPool((device, next, own): _, pool: Handle, allocator: Allocator) {
        device.lock().descriptors.empty_pool(pool);
        next(own, pool, allocator)
    }

    fn UpdateDescriptorSets(
        (device, next, own): _,
        write_count: u32,
        writes: *const WriteDescriptorSet,
        copy_count: u32,
        copies: *const CopyDescriptorSet,
    ) {
        next(own, write_count, writes, copy_count, copies);
        let state = &mut *device.lock();
        for write in list(writes, write_count) {
            if let Some(set) = state.descriptors.sets.get_mut(&write.dst_set) {
                set.write(write, &state.resources);
            }
        }
        for copy in list(copies, copy_count) {
            state.descriptors.copy(copy);
        }
    }

    fn CreateDescriptorUpdateTemplate(
        (device, next, own): _,
        info: &DescriptorUpdateTemplateCreateInfo,
        allocator: Allocator,
        out: *mut Handle,
    ) -> Status {
        let status = next(own, info, allocator, out);
        on_success(&device, status, |state| {
            let template = Template {
                entries: list(
                    info.p_descriptor_update_entries,
                    info.descriptor_update_entry_count,
                )
                .to_vec(),
                is_for_compute: info.pipeline_bind_point == BIND_POINT_COMPUTE,
            };
            state.descriptors.templates.insert(*out, template);
        })
    }

    fn DestroyDescriptorUpdateTemplate(
        (device, next, own): _,
        template: Handle,
        allocator: Allocator,
    ) {
        device.lock().descriptors.templates.remove(&template);
        next(own, template, allocator)
    }

    fn UpdateDescriptorSetWithTemplate(
        (device, next, own): _,
        set: Handle,
        template: Handle,
        data: *const c_void,
    ) {
        next(own, set, template, data);
        let state = &mut *device.lock();
        let all = &mut state.descriptors;
        if let Some((set, template)) = all.sets.get_mut(&set).zip(all.templates.get(&template)) {
            set.update(&template.entries, data, &state.resources);
        }
    }
);
