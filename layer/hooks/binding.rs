//! The commands that bind something for later dispatches.

use std::ffi::c_void;

use super::hooks;
use crate::device::Device;
use crate::vk::*;

fn bind_sets(device: &Device, own: Dispatchable, first: u32, sets: &[Handle], offsets: &[u32]) {
    let state = &mut *device.lock();
    let bound = &mut state.commands.buffer(own).bound;
    bound.bind_sets(first, sets, offsets, &state.descriptors);
}

/// What is pushed into a descriptor set.
enum Pushed<'a> {
    Writes(&'a [WriteDescriptorSet]),
    Template(Handle, *const c_void),
}

unsafe fn push_set(device: &Device, own: Dispatchable, layout: Handle, index: u32, pushed: Pushed) {
    let state = &mut *device.lock();
    let layouts = state.descriptors.pipeline_layouts.get(&layout);
    let Some(layout) = layouts.and_then(|layouts| layouts.get(index as usize)) else {
        return;
    };
    let bound = &mut state.commands.buffer(own).bound;
    match pushed {
        Pushed::Writes(writes) => {
            let set = bound.pushed_set(index, layout);
            for write in writes {
                set.write(write, &state.resources);
            }
        }
        Pushed::Template(template, data) => {
            let template = state.descriptors.templates.get(&template);
            if let Some(template) = template.filter(|template| template.is_for_compute) {
                let set = bound.pushed_set(index, layout);
                set.update(&template.entries, data, &state.resources);
            }
        }
    }
}

hooks!(
    fn CmdBindPipeline((device, next, own): _, point: u32, pipeline: Handle) {
        next(own, point, pipeline);
        if point == BIND_POINT_COMPUTE {
            let state = &mut *device.lock();
            state.commands.buffer(own).bound.pipeline =
                state.pipelines.pipelines.get(&pipeline).cloned();
        }
    }

    fn CmdBindShaders(
        (device, next, own): _,
        count: u32,
        stages: *const u32,
        shaders: *const Handle,
    ) {
        next(own, count, stages, shaders);
        if let Some(index) = list(stages, count)
            .iter()
            .position(|&stage| stage == COMPUTE)
        {
            let state = &mut *device.lock();
            let shader = list(shaders, count)
                .get(index)
                .and_then(|it| state.pipelines.shaders.get(it));
            state.commands.buffer(own).bound.pipeline = shader.cloned();
        }
    }

    fn CmdBindDescriptorSets(
        (device, next, own): _,
        point: u32,
        layout: Handle,
        first: u32,
        count: u32,
        sets: *const Handle,
        offset_count: u32,
        offsets: *const u32,
    ) {
        next(
            own,
            point,
            layout,
            first,
            count,
            sets,
            offset_count,
            offsets,
        );
        if point == BIND_POINT_COMPUTE {
            bind_sets(
                &device,
                own,
                first,
                list(sets, count),
                list(offsets, offset_count),
            );
        }
    }

    fn CmdBindDescriptorSets2((device, next, own): _, info: &BindDescriptorSetsInfoKHR) {
        next(own, info);
        if info.stage_flags & COMPUTE != 0 {
            let sets = list(info.p_descriptor_sets, info.descriptor_set_count);
            bind_sets(
                &device,
                own,
                info.first_set,
                sets,
                list(info.p_dynamic_offsets, info.dynamic_offset_count),
            );
        }
    }

    fn CmdPushConstants(
        (device, next, own): _,
        layout: Handle,
        stages: u32,
        offset: u32,
        size: u32,
        values: *const c_void,
    ) {
        next(own, layout, stages, offset, size, values);
        if stages & COMPUTE != 0 {
            device
                .lock()
                .commands
                .buffer(own)
                .bound
                .push(offset, list(values.cast(), size));
        }
    }

    fn CmdPushConstants2((device, next, own): _, info: &PushConstantsInfoKHR) {
        next(own, info);
        if info.stage_flags & COMPUTE != 0 {
            device
                .lock()
                .commands
                .buffer(own)
                .bound
                .push(info.offset, list(info.p_values.cast(), info.size));
        }
    }

    fn CmdPushDescriptorSet(
        (device, next, own): _,
        point: u32,
        layout: Handle,
        set: u32,
        count: u32,
        writes: *const WriteDescriptorSet,
    ) {
        next(own, point, layout, set, count, writes);
        if point == BIND_POINT_COMPUTE {
            push_set(
                &device,
                own,
                layout,
                set,
                Pushed::Writes(list(writes, count)),
            );
        }
    }

    fn CmdPushDescriptorSet2((device, next, own): _, info: &PushDescriptorSetInfoKHR) {
        next(own, info);
        if info.stage_flags & COMPUTE != 0 {
            let writes = list(info.p_descriptor_writes, info.descriptor_write_count);
            push_set(&device, own, info.layout, info.set, Pushed::Writes(writes));
        }
    }

    fn CmdPushDescriptorSetWithTemplate(
        (device, next, own): _,
        template: Handle,
        layout: Handle,
        set: u32,
        data: *const c_void,
    ) {
        next(own, template, layout, set, data);
        push_set(&device, own, layout, set, Pushed::Template(template, data));
    }

    fn CmdPushDescriptorSetWithTemplate2(
        (device, next, own): _,
        info: &PushDescriptorSetWithTemplateInfoKHR,
    ) {
        let pushed = Pushed::Template(info.descriptor_update_template, info.p_data);
        push_set(&device, own, info.layout, info.set, pushed);
        // It comes last because the validation layers write their own handles into the struct.
        next(own, info);
    }

    fn CmdBeginConditionalRendering((device, next, own): _, info: *const c_void) {
        next(own, info);
        device.lock().commands.buffer(own).is_conditional = true;
    }

    fn CmdEndConditionalRendering((device, next, own): _) {
        next(own);
        device.lock().commands.buffer(own).is_conditional = false;
    }
);
