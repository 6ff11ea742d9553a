//! Records and submits a run: images go up, the shader runs, and images come back.

use std::time::Duration;

use anyhow::{Context, Result};
use ash::vk::{
    self, AccessFlags as Access, ImageLayout, PipelineBindPoint, PipelineStageFlags as Stages,
};

use super::memory::{Object, named};
use crate::reflect::{
    DEPTH, Image, Inputs, PUSH, Resource, Shape, Targets, attribute_name, color_name,
};
use crate::vulkan::build::Refused;
use crate::vulkan::device::Device;
use crate::vulkan::names::{extent, stage_flags, whole_range};
use crate::vulkan::pipeline::Pipeline;
use crate::vulkan::plan::Plan;

/// The layout that images have throughout a run.
const LAYOUT: ImageLayout = ImageLayout::GENERAL;

const INDICES: &str = "indices";

/// The device did not finish in time.
#[derive(Debug, thiserror::Error)]
#[error("the device did not finish within {0:?}; --timeout allows more")]
pub struct TimedOut(Duration);

/// All that a run is recorded from.
pub struct Work<'a> {
    pub plan: &'a Plan,
    pub pipeline: &'a Pipeline,
    pub sets: &'a [vk::DescriptorSet],
    pub objects: &'a [Object<'a>],
    /// How many a draw has.
    pub vertices: u32,
}

/// With this among the objects, a draw is indexed.
pub fn index_buffer(indices: &[u32]) -> Resource {
    let mut buffer = Resource::new(
        INDICES.into(),
        Shape::Vertices { is_output: false },
        Vec::new(),
    );
    buffer.bytes = Vec::from_iter(indices.iter().flat_map(|index| index.to_le_bytes())).into();
    buffer
}

impl Work<'_> {
    /// Returns when the device is idle again, or when the time is up.
    pub fn execute(&self, device: &Device, inputs: &Inputs, timeout: Duration) -> Result<()> {
        let Self {
            plan,
            pipeline,
            sets,
            objects,
            vertices,
        } = *self;
        let recorder = Recorder::begin(device).context("cannot start a command buffer")?;
        recorder.upload(objects);
        recorder.bind(plan, pipeline, sets, objects);
        match pipeline.render_pass {
            Some(pass) => {
                let (views, indices) = (attachments(plan, objects), named(objects, INDICES));
                recorder.draw(pass, &views, inputs.extent(), vertices, indices)?
            }
            None => recorder.dispatch(inputs.groups),
        }
        recorder.download(objects);
        match recorder.submit(timeout) {
            Ok(()) => Ok(()),
            Err(vk::Result::TIMEOUT) => Err(TimedOut(timeout).into()),
            Err(result) => {
                let what = "to run the shader".into();
                Err(Refused { what, result }.into())
            }
        }
    }
}

/// The views, in the order of the render pass.
fn attachments(plan: &Plan, objects: &[Object]) -> Vec<vk::ImageView> {
    let Targets { colors, inputs, .. } = &plan.targets;
    let colors = colors.keys().map(|&location| color_name(location));
    let inputs = inputs.values().map(|own| own.address.name(own.element));
    let names = colors.chain(inputs).chain([DEPTH.into()]);
    names
        .filter_map(|name| named(objects, &name))
        .map(|object| object.image_view)
        .collect()
}

/// Those that are wanted, each once, although several objects may share it.
fn images<'a>(
    objects: &'a [Object<'a>],
    is_wanted: fn(&Resource) -> bool,
) -> Vec<(&'a Object<'a>, &'a Image)> {
    let mut found: Vec<(&Object, &Image)> = Vec::new();
    for object in objects.iter().filter(|object| is_wanted(object.resource)) {
        if let Shape::Image(image, _) = &object.resource.shape
            && found.iter().all(|(other, _)| other.image != object.image)
        {
            found.push((object, image));
        }
    }
    found
}

/// One copy for each mip level.
fn whole(image: &Image) -> Vec<vk::BufferImageCopy> {
    let copy = |level| {
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(whole_range(image).aspect_mask)
            .mip_level(level)
            .layer_count(image.layers);
        vk::BufferImageCopy::default()
            .buffer_offset(image.level_offset(level) as u64)
            .image_subresource(layers)
            .image_extent(extent(&image.level(level)))
    };
    (0..image.levels).map(copy).collect()
}

/// A command buffer that is recording. All handles given to it must be its device's.
struct Recorder<'a> {
    device: &'a Device,
    buffer: vk::CommandBuffer,
}

impl<'a> Recorder<'a> {
    fn begin(device: &'a Device) -> Result<Self> {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(device.queue_family);
        // SAFETY: the family is the one that the device was opened with.
        unsafe {
            let created = device.create_command_pool(&info, None)?;
            let pool = device.own(created, ash::Device::destroy_command_pool);
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool)
                .command_buffer_count(1);
            let buffer = device.allocate_command_buffers(&info)?[0];
            device.begin_command_buffer(buffer, &vk::CommandBufferBeginInfo::default())?;
            Ok(Self { device, buffer })
        }
    }

    /// Orders all that came before against all that follows, the host's reads included.
    fn barrier(&self, images: &[vk::ImageMemoryBarrier]) {
        let access = Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ;
        let memory = [vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(access)];
        let (from, to) = (Stages::ALL_COMMANDS, Stages::ALL_COMMANDS | Stages::HOST);
        let Self { device, buffer } = *self;
        let flags = vk::DependencyFlags::empty();
        // SAFETY: no render pass is open.
        unsafe { device.cmd_pipeline_barrier(buffer, from, to, flags, &memory, &[], images) }
    }

    fn upload(&self, objects: &[Object]) {
        let Self { device, buffer } = *self;
        for (object, image) in images(objects, |_| true) {
            let change = vk::ImageMemoryBarrier::default()
                .image(object.image)
                .subresource_range(whole_range(image));
            self.barrier(&[change
                .new_layout(LAYOUT)
                .dst_access_mask(Access::TRANSFER_WRITE)]);
            let (from, to) = (object.buffer, object.image);
            // SAFETY: the buffer has the size of the image.
            unsafe { device.cmd_copy_buffer_to_image(buffer, from, to, LAYOUT, &whole(image)) }
        }
        self.barrier(&[]);
    }

    fn download(&self, objects: &[Object]) {
        let Self { device, buffer } = *self;
        self.barrier(&[]);
        for (object, image) in images(objects, |resource| resource.is_output) {
            let (from, to) = (object.image, object.buffer);
            // SAFETY: the buffer has the size of the image.
            unsafe { device.cmd_copy_image_to_buffer(buffer, from, LAYOUT, to, &whole(image)) }
        }
        self.barrier(&[]);
    }

    fn bind(
        &self,
        plan: &Plan,
        pipeline: &Pipeline,
        sets: &[vk::DescriptorSet],
        objects: &[Object],
    ) {
        let Self { device, buffer } = *self;
        let point = if pipeline.render_pass.is_some() {
            PipelineBindPoint::GRAPHICS
        } else {
            PipelineBindPoint::COMPUTE
        };
        // SAFETY: the sets and the push constants were made for this pipeline's layout.
        unsafe {
            device.cmd_bind_pipeline(buffer, point, pipeline.handle);
            if !sets.is_empty() {
                device.cmd_bind_descriptor_sets(buffer, point, pipeline.layout, 0, sets, &[]);
            }
            for attribute in &plan.attributes {
                let object = named(objects, &attribute_name(attribute.location));
                let (vertices, offset) = object
                    .map(|it| (it.buffer, it.offset as u64))
                    .unwrap_or_default();
                device.cmd_bind_vertex_buffers(buffer, attribute.binding, &[vertices], &[offset]);
            }
            if let Some(push) = named(objects, PUSH) {
                let stages = stage_flags(&plan.descriptors.push_stages);
                device.cmd_push_constants(buffer, pipeline.layout, stages, 0, push.contents());
            }
        }
    }

    fn dispatch(&self, [x, y, z]: [u32; 3]) {
        // SAFETY: a compute pipeline is bound, and the counts are within the device's limits.
        unsafe { self.device.cmd_dispatch(self.buffer, x, y, z) }
    }

    fn draw(
        &self,
        pass: vk::RenderPass,
        attachments: &[vk::ImageView],
        [width, height]: [u32; 2],
        vertices: u32,
        indices: Option<&Object>,
    ) -> Result<()> {
        let Self { device, buffer } = *self;
        let area = vk::Rect2D::from(vk::Extent2D { width, height });
        let viewport = vk::Viewport::default()
            .width(width as f32)
            .height(height as f32)
            .max_depth(1.0);
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(pass)
            .attachments(attachments);
        // SAFETY: a graphics pipeline of this pass is bound, and every attachment has this size.
        unsafe {
            let framebuffer =
                device.create_framebuffer(&info.width(width).height(height).layers(1), None);
            let framebuffer = framebuffer.context("cannot create the framebuffer")?;
            let framebuffer = device.own(framebuffer, ash::Device::destroy_framebuffer);
            let info = vk::RenderPassBeginInfo::default()
                .render_pass(pass)
                .framebuffer(framebuffer)
                .render_area(area);
            device.cmd_begin_render_pass(buffer, &info, vk::SubpassContents::INLINE);
            device.cmd_set_viewport(buffer, 0, &[viewport]);
            device.cmd_set_scissor(buffer, 0, &[area]);
            match indices {
                Some(indices) => {
                    device.cmd_bind_index_buffer(buffer, indices.buffer, 0, vk::IndexType::UINT32);
                    device.cmd_draw_indexed(buffer, vertices, 1, 0, 0, 0);
                }
                None => device.cmd_draw(buffer, vertices, 1, 0, 0),
            }
            device.cmd_end_render_pass(buffer);
        }
        Ok(())
    }

    fn submit(self, timeout: Duration) -> Result<(), vk::Result> {
        let Self { device, buffer } = self;
        // SAFETY: the device has this queue, and owns all that the commands refer to.
        unsafe {
            device.end_command_buffer(buffer)?;
            let queue = device.get_device_queue(device.queue_family, 0);
            let fence = device.create_fence(&vk::FenceCreateInfo::default(), None)?;
            let fence = device.own(fence, ash::Device::destroy_fence);
            let buffers = [buffer];
            let info = vk::SubmitInfo::default().command_buffers(&buffers);
            device.queue_submit(queue, &[info], fence)?;
            let nanoseconds = u64::try_from(timeout.as_nanos()).unwrap_or(u64::MAX);
            device.wait_for_fences(&[fence], true, nanoseconds)
        }
    }
}
