//! What the layer knows of buffers, images and samplers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use crate::json::{Object, object};
use crate::vk::{self, Handle};

/// Whether the application still has a buffer or an allocation.
///
/// A probe may copy a buffer that its dispatch turns out not to use, and the application is free to
/// destroy such a buffer at any time. So the probe holds a [`Pin`], which puts the destruction off.
#[derive(Default)]
pub struct Life {
    is_over: AtomicBool,
    pin: Mutex<Weak<Pin>>,
}

#[derive(Default)]
pub struct Pin(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Drop for Pin {
    fn drop(&mut self) {
        if let Ok(Some(destroy)) = self.0.get_mut().map(Option::take) {
            destroy();
        }
    }
}

impl Life {
    fn pin(&self) -> Arc<Pin> {
        let mut weak = self.pin.lock().unwrap();
        let pin = weak.upgrade().unwrap_or_default();
        *weak = Arc::downgrade(&pin);
        pin
    }

    /// Calls `destroy` now, or when the last pin is gone.
    pub fn end(&self, destroy: impl FnOnce() + Send + 'static) {
        self.is_over.store(true, Relaxed);
        *self.pin().0.lock().unwrap() = Some(Box::new(destroy));
    }
}

pub struct Placement {
    pub memory: Handle,
    pub offset: u64,
    pub life: Arc<Life>,
}

pub struct Buffer {
    pub handle: Handle,
    pub size: u64,
    /// Whether a descriptor can name it.
    pub is_bindable: bool,
    /// Why it cannot be copied.
    pub obstacle: Option<&'static str>,
    pub placement: OnceLock<Placement>,
    /// Set once the application has asked for it.
    pub address: OnceLock<u64>,
    pub life: Life,
}

impl Buffer {
    pub fn is_alive(&self) -> bool {
        let mut lives = self.placement.get().map(|it| &*it.life).into_iter();
        !self.life.is_over.load(Relaxed) && lives.all(|life| !life.is_over.load(Relaxed))
    }

    /// Where it is, if it can be copied.
    pub fn place(&self) -> Result<&Placement, &'static str> {
        match self.obstacle {
            Some(obstacle) => Err(obstacle),
            None => self.placement.get().ok_or("a buffer has no memory"),
        }
    }

    pub fn pins(&self) -> impl Iterator<Item = Arc<Pin>> {
        let memory = self.placement.get().map(|it| it.life.pin());
        [self.life.pin()].into_iter().chain(memory)
    }
}

/// A range of a buffer.
#[derive(Clone)]
pub struct Span {
    pub buffer: Arc<Buffer>,
    pub offset: u64,
    pub length: u64,
}

impl Span {
    /// It ends with the buffer at the latest.
    pub fn new(buffer: &Arc<Buffer>, offset: u64, length: u64) -> Self {
        Self {
            buffer: buffer.clone(),
            offset,
            length: length.min(buffer.size.saturating_sub(offset)),
        }
    }

    pub fn end(&self) -> u64 {
        self.offset + self.length
    }

    /// Its place in its allocation, which shows where two buffers are the same memory.
    pub fn describe(&self) -> Option<Object> {
        let place = self.buffer.placement.get()?;
        let start = place.offset + self.offset;
        Some(object! { memory: place.memory, start: start, length: self.length })
    }
}

pub struct Image {
    pub is_3d: bool,
    pub extent: [u32; 3],
    pub levels: u32,
    pub layers: u32,
    pub obstacle: Option<&'static str>,
}

/// The part of an image that a view shows.
#[derive(Clone, Copy, PartialEq)]
pub struct Subimage {
    pub image: Handle,
    pub texel_bytes: u64,
    /// Of the first level.
    pub extent: [u32; 3],
    pub first_level: u32,
    pub levels: u32,
    pub first_layer: u32,
    pub layers: u32,
}

impl Subimage {
    /// Levels count from the first of the view.
    pub fn extent_of(&self, level: u32) -> [u32; 3] {
        self.extent.map(|size| (size >> level).max(1))
    }

    pub fn bytes_of(&self, level: u32) -> u64 {
        let texels: u64 = self.extent_of(level).map(u64::from).iter().product();
        texels * u64::from(self.layers) * self.texel_bytes
    }

    pub fn bytes(&self) -> u64 {
        (0..self.levels).map(|level| self.bytes_of(level)).sum()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let starts_before_end = |a: &Self, b: &Self| {
            a.first_level < b.first_level + b.levels && a.first_layer < b.first_layer + b.layers
        };
        self.image == other.image
            && starts_before_end(self, other)
            && starts_before_end(other, self)
    }
}

/// What is shown, and in which format.
pub type ImageView = Result<(Subimage, u32), &'static str>;
pub type BufferView = Result<(Span, u32), &'static str>;
pub type Sampler = Result<Arc<Object>, &'static str>;

pub const UNKNOWN: &str = "a descriptor is null, or names an object that the layer has not seen";
const ODD_FORMAT: &str = "a format is compressed, holds depth, or comes from an extension";

#[derive(Default)]
pub struct Resources {
    pub memories: HashMap<Handle, Arc<Life>>,
    pub buffers: HashMap<Handle, Arc<Buffer>>,
    pub buffer_views: HashMap<Handle, BufferView>,
    pub images: HashMap<Handle, Image>,
    pub image_views: HashMap<Handle, ImageView>,
    pub samplers: HashMap<Handle, Sampler>,
}

impl Resources {
    pub fn bind(&mut self, buffer: Handle, memory: Handle, offset: u64) {
        if let Some(buffer) = self.buffers.get(&buffer) {
            let life = self.memories.entry(memory).or_default().clone();
            _ = buffer.placement.set(Placement {
                memory,
                offset,
                life,
            });
        }
    }

    pub fn span(&self, buffer: Handle, offset: u64, length: u64) -> Result<Span, &'static str> {
        let buffer = self.buffers.get(&buffer).ok_or(UNKNOWN)?;
        Ok(Span::new(buffer, offset, length))
    }

    pub fn sampler(&self, handle: Handle) -> Sampler {
        self.samplers.get(&handle).ok_or(UNKNOWN)?.clone()
    }

    pub fn buffer_view(&self, info: &vk::BufferViewCreateInfo) -> BufferView {
        let mut span = self.span(info.buffer, info.offset, info.range)?;
        span.length -= span.length % vk::texel_bytes(info.format).ok_or(ODD_FORMAT)?;
        Ok((span, info.format))
    }

    pub unsafe fn image_view(&self, info: &vk::ImageViewCreateInfo) -> ImageView {
        let image = self.images.get(&info.image);
        let image = image.ok_or("an image belongs to a swapchain")?;
        if let Some(obstacle) = image.obstacle {
            return Err(obstacle);
        }
        let mut swizzles = info.components.iter().zip(vk::SWIZZLE_R..);
        if swizzles.any(|(&swizzle, own)| swizzle != 0 && swizzle != own) {
            return Err("an image view swaps components");
        }
        let narrows = |(s_type, _)| matches!(s_type, vk::VIEW_SLICED | vk::VIEW_MIN_LOD);
        if image.is_3d != (info.view_type == vk::VIEW_3D) || vk::chain(info.p_next).any(narrows) {
            return Err("an image view shows slices of a 3D image, or has a least level of detail");
        }
        let range = info.subresource_range;
        let (first_level, first_layer) = (range.base_mip_level, range.base_array_layer);
        let part = Subimage {
            image: info.image,
            texel_bytes: vk::texel_bytes(info.format).ok_or(ODD_FORMAT)?,
            extent: image.extent.map(|size| (size >> first_level).max(1)),
            first_level,
            levels: (range.level_count).min(image.levels.saturating_sub(first_level)),
            first_layer,
            layers: (range.layer_count).min(image.layers.saturating_sub(first_layer)),
        };
        Ok((part, info.format))
    }
}

/// What a buffer is created with, so that it can be copied.
pub struct CopyableBuffer {
    info: vk::BufferCreateInfo,
    /// Takes the place of the first struct in the chain.
    usage: Option<vk::BufferUsageFlags2CreateInfoKHR>,
    is_bindable: bool,
    obstacle: Option<&'static str>,
}

impl CopyableBuffer {
    pub unsafe fn new(mut info: vk::BufferCreateInfo) -> Self {
        const BINDABLE: u32 = vk::BUFFER_UNIFORM_TEXEL
            | vk::BUFFER_STORAGE_TEXEL
            | vk::BUFFER_UNIFORM
            | vk::BUFFER_STORAGE;
        let chained: Option<&vk::BufferUsageFlags2CreateInfoKHR> =
            vk::find(info.p_next, vk::BUFFER_USAGE_2);
        let own = chained.map_or(info.usage, |chained| chained.usage as u32);
        let (mut usage, mut obstacle) = (None, None);
        if info.flags & (vk::BUFFER_SPARSE | vk::BUFFER_PROTECTED) != 0 {
            obstacle = Some("a buffer is sparse or protected");
        } else if own & vk::BUFFER_TRANSFER_SRC == 0 {
            let is_wanted = own & (BINDABLE | vk::BUFFER_INDIRECT | vk::BUFFER_ADDRESSED) != 0;
            match chained {
                None if is_wanted => info.usage |= vk::BUFFER_TRANSFER_SRC,
                Some(first) if is_wanted && std::ptr::addr_eq(first, info.p_next) => {
                    usage.insert(*first).usage |= u64::from(vk::BUFFER_TRANSFER_SRC);
                }
                _ => obstacle = Some("a buffer's usage does not allow a copy"),
            }
        }
        Self {
            info,
            usage,
            is_bindable: own & BINDABLE != 0,
            obstacle,
        }
    }

    pub fn info(&mut self) -> &vk::BufferCreateInfo {
        if let Some(usage) = &self.usage {
            self.info.p_next = std::ptr::from_ref(usage).cast();
        }
        &self.info
    }

    pub fn created_as(&self, handle: Handle) -> Buffer {
        Buffer {
            handle,
            size: self.info.size,
            is_bindable: self.is_bindable,
            obstacle: self.obstacle,
            placement: OnceLock::new(),
            address: OnceLock::new(),
            life: Life::default(),
        }
    }
}

/// Changes the usage so that the image can be copied, or says why it cannot be.
pub unsafe fn make_copyable(
    info: &mut vk::ImageCreateInfo,
    has_imageless_framebuffers: bool,
) -> Result<(), &'static str> {
    vk::texel_bytes(info.format).ok_or(ODD_FORMAT)?;
    if info.samples > 1 {
        return Err("an image is multisampled");
    }
    if info.flags & (vk::IMAGE_SPARSE | vk::IMAGE_PROTECTED) != 0 {
        return Err("an image is sparse or protected");
    }
    if info.usage & vk::IMAGE_TRANSFER_SRC != 0 {
        return Ok(());
    }
    // In these cases, the usage must be equal to one that is stated elsewhere.
    let shares = |(s_type, _)| matches!(s_type, vk::EXTERNAL_IMAGE_INFO | vk::IMAGE_SWAPCHAIN_INFO);
    let is_attachment = info.usage & (vk::IMAGE_COLOR_ATTACHMENT | vk::IMAGE_INPUT_ATTACHMENT) != 0;
    if vk::chain(info.p_next).any(shares) || is_attachment && has_imageless_framebuffers {
        return Err("an image that is shared, or is an attachment, lacks TRANSFER_SRC usage");
    }
    if info.usage & (vk::IMAGE_SAMPLED | vk::IMAGE_STORAGE) == 0 {
        return Err("an image's usage does not allow a copy");
    }
    info.usage |= vk::IMAGE_TRANSFER_SRC;
    Ok(())
}

pub unsafe fn describe_sampler(info: &vk::SamplerCreateInfo) -> Sampler {
    let reduction: Option<&vk::SamplerReductionModeCreateInfo> =
        vk::find(info.p_next, vk::SAMPLER_REDUCTION);
    if reduction.is_some_and(|it| it.reduction_mode != 0)
        || vk::chain(info.p_next).any(|link| link.0 == vk::YCBCR_CONVERSION)
        || info.flags != 0
        || info.mag_filter.max(info.min_filter) > 1
        || info.border_color > vk::LAST_PLAIN_BORDER
    {
        return Err("a sampler has a filter, a conversion or a border from an extension");
    }
    if info.mip_lod_bias != 0.0 || info.anisotropy_enable != 0 && info.max_anisotropy > 1.0 {
        return Err("a sampler is anisotropic, or has a bias");
    }
    Ok(Arc::new(object! {
        is_linear: [info.mag_filter, info.min_filter, info.mipmap_mode].map(|mode| mode == 1),
        address_modes: [info.address_mode_u, info.address_mode_v, info.address_mode_w],
        border: info.border_color,
        lod_bits: [info.min_lod, info.max_lod].map(f32::to_bits),
        is_unnormalized: info.unnormalized_coordinates != 0,
        comparison: (info.compare_enable != 0).then_some(info.compare_op),
    }))
}
