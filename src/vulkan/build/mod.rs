//! Creates an archive's objects on a device. Every pipeline that spvmin builds comes this way, so
//! the archive that `--save` writes is exactly what the driver was given.

mod marshal;
#[rustfmt::skip]
mod shapes;

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, Handle};

use super::device::Device;
use crate::archive::numbers::flag;
use crate::archive::{Archive, Document, Key, Pipeline, Tag, keep_flags, remove_base};
use crate::ir::Map;
use marshal::Marshal;

/// Of references: past any real chain of libraries, and soon reached by a cycle.
const MAX_DEPTH: usize = 64;

/// These flags say how the application kept its pipelines, and not what they are. One even forbids
/// compiling. Like `fossilize-replay`, we build without them, and without a base pipeline.
const IGNORED_FLAGS: u64 = flag::FAIL_ON_COMPILE_REQUIRED
    | flag::EARLY_RETURN_ON_FAILURE
    | flag::CAPTURE_STATISTICS
    | flag::CAPTURE_INTERNAL_REPRESENTATIONS
    | flag::CAPTURE_DATA
    | flag::ALLOW_DERIVATIVES;

/// The driver was given the shader, and returned an error.
#[derive(Debug, thiserror::Error)]
#[error("the driver refused {what}: VK_{result:?}")]
pub struct Refused {
    pub what: String,
    pub result: vk::Result,
}

pub struct Builder<'a> {
    device: &'a Device,
    archive: &'a Archive,
    handles: Map<Key, u64>,
    /// Those of them that nothing else is built on. The device owns the others.
    passing: Vec<Key>,
}

impl<'a> Builder<'a> {
    pub fn new(device: &'a Device, archive: &'a Archive) -> Self {
        Self {
            device,
            archive,
            handles: Map::default(),
            passing: Vec::new(),
        }
    }

    /// The object for an entry. It is created if need be, after all that it refers to.
    pub fn get<T: Handle>(&mut self, key: Key) -> Result<T> {
        self.get_within(key, MAX_DEPTH).map(T::from_raw)
    }

    /// Destroys the modules, and the pipelines that no other can need, so that a long archive does
    /// not fill the memory.
    pub fn release(&mut self) {
        for key in std::mem::take(&mut self.passing) {
            let Some(raw) = self.handles.remove(&key) else {
                continue;
            };
            // SAFETY: the handle has this type, is the device's, and has never been used in a command.
            unsafe {
                match key.tag {
                    Tag::MODULE => self
                        .device
                        .destroy_shader_module(Handle::from_raw(raw), None),
                    _ => self.device.destroy_pipeline(Handle::from_raw(raw), None),
                }
            }
        }
    }

    fn get_within(&mut self, key: Key, depth: usize) -> Result<u64> {
        if let Some(&raw) = self.handles.get(&key) {
            return Ok(raw);
        }
        ensure!(
            depth > 0,
            "{key} refers to itself, or through too many others"
        );
        let entry = self.archive.entry(key)?;
        let mut document = entry.document()?;
        if key.tag.is_pipeline() {
            keep_flags(document.object_mut(), !IGNORED_FLAGS);
            remove_base(document.object_mut());
        }
        for other in document.references(key.tag) {
            self.get_within(other, depth - 1)?;
        }
        let created = match key.tag {
            Tag::MODULE => self.create_module(&entry.code()?),
            _ => self
                .create(key.tag, &document)
                .with_context(|| key.to_string())?,
        };
        let raw = match created {
            Ok(raw) => raw,
            Err(result) if key.tag == Tag::MODULE || key.tag.is_pipeline() => {
                // A reduction keeps the message, so it names no hash.
                let what = if key.tag == Tag::MODULE {
                    "a module"
                } else {
                    "the pipeline"
                };
                let what = what.into();
                bail!(Refused { what, result });
            }
            Err(result) => return Err(result).context(format!("cannot create {key}")),
        };
        self.handles.insert(key, raw);
        let object = document.object();
        let is_built_on = Pipeline { key, object }.is_library();
        if key.tag == Tag::MODULE || (key.tag.is_pipeline() && !is_built_on) {
            self.passing.push(key);
        } else {
            self.leave_to_device(key.tag, raw);
        }
        Ok(raw)
    }

    fn create_module(&self, code: &[u8]) -> Result<u64, vk::Result> {
        let words = Vec::from_iter(code.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        let info = vk::ShaderModuleCreateInfo::default().code(&words);
        // SAFETY: the words outlive the call. What the driver does with them is what is under test.
        unsafe { self.device.create_shader_module(&info, None) }.map(Handle::as_raw)
    }

    /// The inner error is the driver's.
    fn create(&self, tag: Tag, document: &Document) -> Result<Result<u64, vk::Result>> {
        let device = self.device;
        let object = document.object();
        let handle_of = |key| self.handles.get(&key).copied();
        let mut marshal = Marshal::new(tag, &handle_of);
        let cache = vk::PipelineCache::null();
        let only = |built: Result<Vec<vk::Pipeline>, (_, vk::Result)>| match built {
            Ok(pipelines) => Ok(pipelines[0].as_raw()),
            Err((_, result)) => Err(result),
        };
        // SAFETY: each shape describes the struct that its call takes. All that the struct points to
        // lives in `marshal`, each list is as long as its count, and the handles are this device's.
        unsafe {
            Ok(match tag {
                Tag::SAMPLER => {
                    let info = &*marshal.root(shapes::SAMPLER, object)?;
                    device.create_sampler(info, None).map(Handle::as_raw)
                }
                Tag::SET_LAYOUT => {
                    let info = &*marshal.root(shapes::SET_LAYOUT, object)?;
                    device
                        .create_descriptor_set_layout(info, None)
                        .map(Handle::as_raw)
                }
                Tag::LAYOUT => {
                    let info = &*marshal.root(shapes::LAYOUT, object)?;
                    device
                        .create_pipeline_layout(info, None)
                        .map(Handle::as_raw)
                }
                Tag::RENDER_PASS if document.is_second_render_pass() => {
                    let info = &*marshal.root(shapes::RENDER_PASS_2, object)?;
                    let created = if device.offer.minor() >= 2 {
                        device.create_render_pass2(info, None)
                    } else {
                        ensure!(
                            device.offer.has("VK_KHR_create_renderpass2"),
                            "it needs Vulkan 1.2"
                        );
                        ash::khr::create_renderpass2::Device::new(&device.loader.instance, device)
                            .create_render_pass2(info, None)
                    };
                    created.map(Handle::as_raw)
                }
                Tag::RENDER_PASS => {
                    let info = &*marshal.root(shapes::RENDER_PASS, object)?;
                    device.create_render_pass(info, None).map(Handle::as_raw)
                }
                Tag::COMPUTE => {
                    let info = *marshal.root(shapes::COMPUTE, object)?;
                    only(device.create_compute_pipelines(cache, &[info], None))
                }
                Tag::GRAPHICS => {
                    let info = *marshal.root(shapes::GRAPHICS, object)?;
                    only(device.create_graphics_pipelines(cache, &[info], None))
                }
                _ => {
                    // Without the extension there is no function to call, even under `--force`.
                    ensure!(
                        device.offer.has("VK_KHR_ray_tracing_pipeline"),
                        "the device has no ray tracing"
                    );
                    let info = *marshal.root(shapes::RAY_TRACING, object)?;
                    let rays = ash::khr::ray_tracing_pipeline::Device::new(
                        &device.loader.instance,
                        device,
                    );
                    let at_once = vk::DeferredOperationKHR::null();
                    only(rays.create_ray_tracing_pipelines(at_once, cache, &[info], None))
                }
            })
        }
    }

    fn leave_to_device(&self, tag: Tag, raw: u64) {
        use ash::Device as Raw;
        let device = self.device;
        match tag {
            Tag::SAMPLER => _ = device.own(Handle::from_raw(raw), Raw::destroy_sampler),
            Tag::SET_LAYOUT => {
                _ = device.own(Handle::from_raw(raw), Raw::destroy_descriptor_set_layout)
            }
            Tag::LAYOUT => _ = device.own(Handle::from_raw(raw), Raw::destroy_pipeline_layout),
            Tag::MODULE => _ = device.own(Handle::from_raw(raw), Raw::destroy_shader_module),
            Tag::RENDER_PASS => _ = device.own(Handle::from_raw(raw), Raw::destroy_render_pass),
            _ => _ = device.own(Handle::from_raw(raw), Raw::destroy_pipeline),
        }
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        for key in &self.passing {
            self.leave_to_device(key.tag, self.handles[key]);
        }
    }
}
