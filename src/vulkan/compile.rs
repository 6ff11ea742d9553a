//! Builds pipelines: around lone modules, or as an archive has recorded them.

use std::rc::Rc;

use anyhow::{Context, Result};
use ash::vk;

use super::build::Builder;
use super::device::Device;
use super::partner::Partners;
use super::plan::Plan;
use super::record::Recording;
use super::{limits, recorded, requirements};
use crate::archive::{self, Archive, Key};
use crate::ir::Module;
use crate::reflect::{Shader, Source};

/// The pipelines around one entry point: one with each kind of partner, if it needs any.
pub struct Compilation(Vec<Plan>);

impl Compilation {
    /// Each of `others` gives the stages that are still free.
    pub fn new(main: &Shader, others: &[Rc<Source>], subgroup_size: Option<u32>) -> Result<Self> {
        let mut plans = vec![Plan::new(main, others, Partners::Busy)?];
        if plans[0].has_partners && main.stage.is_graphics() {
            plans.push(Plan::new(main, others, Partners::Idle)?);
        }
        for plan in &mut plans {
            plan.subgroup_size = subgroup_size.map(|size| (main.stage, size));
        }
        Ok(Self(plans))
    }

    /// With `force`, it builds even if the device lacks something.
    pub fn build(&self, device: &Device, force: bool) -> Result<()> {
        if !force {
            requirements::check(device, &self.0[0])?;
        }
        for plan in &self.0 {
            super::pipeline::Pipeline::build(device, plan)?;
        }
        Ok(())
    }

    /// The archive of what [`Self::build`] gives the driver for each.
    pub fn record(all: &[Self], device: &Device) -> Result<Archive> {
        let mut recording = Recording::new(&device.offer);
        for plan in all.iter().flat_map(|own| &own.0) {
            recording.add(plan)?;
        }
        Ok(recording.archive)
    }
}

/// Builds the pipelines of an archive, one at a time.
pub struct Replay<'a> {
    device: &'a Device,
    archive: &'a Archive,
    builder: Builder<'a>,
    force: bool,
}

impl<'a> Replay<'a> {
    pub fn new(device: &'a Device, archive: &'a Archive, force: bool) -> Self {
        Self {
            device,
            archive,
            builder: Builder::new(device, archive),
            force,
        }
    }

    pub fn build(&mut self, pipeline: Key) -> Result<()> {
        let objects = self.archive.only([pipeline]).objects()?;
        recorded::check_soundness(&objects)?;
        if !self.force {
            let offer = &self.device.offer;
            let mut lacks = recorded::lacks(self.device, &objects);
            for stage in objects.pipelines().flat_map(|part| part.stages()) {
                let shader = self.shader(stage)?;
                lacks.extend(requirements::lacks_for(offer, &shader));
                lacks.extend(limits::exceeded_by_stage(offer, &shader));
            }
            requirements::ensure_none(offer, lacks)?;
        }
        let built = self.builder.get::<vk::Pipeline>(pipeline);
        self.builder.release();
        built.map(drop)
    }

    fn shader(&self, stage: archive::Stage) -> Result<Shader> {
        let key = stage.module().context("a stage has no module")?;
        let module =
            Module::from_bytes(&self.archive.entry(key)?.code()?).context(key.to_string())?;
        let values = stage.specialization().unwrap_or_default();
        let source = Source::specialized(key.to_string(), module, values)?;
        let mut named = source.shaders(Some(stage.entry_point()))?.into_iter();
        let shader = named.find(|shader| u64::from(shader.stage.bit()) == stage.bit());
        shader.with_context(|| format!("the entry point of {key} is for another stage"))
    }
}
