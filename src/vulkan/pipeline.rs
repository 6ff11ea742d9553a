//! A plan's pipeline on a device, with the objects that running it takes.

use anyhow::Result;
use ash::vk;

use super::build::Builder;
use super::device::Device;
use super::plan::Plan;
use super::record::Recording;

pub struct Pipeline {
    pub handle: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub set_layouts: Vec<vk::DescriptorSetLayout>,
    /// Only a graphics pipeline has one.
    pub render_pass: Option<vk::RenderPass>,
}

impl Pipeline {
    pub fn build(device: &Device, plan: &Plan) -> Result<Self> {
        let mut recording = Recording::new(&device.offer);
        let keys = recording.add(plan)?;
        let mut builder = Builder::new(device, &recording.archive);
        let set_layouts = keys.set_layouts.iter().map(|&key| builder.get(key));
        Ok(Self {
            set_layouts: set_layouts.collect::<Result<_>>()?,
            layout: builder.get(keys.layout)?,
            render_pass: keys.render_pass.map(|key| builder.get(key)).transpose()?,
            handle: builder.get(keys.pipeline)?,
        })
    }
}
