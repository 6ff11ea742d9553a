//! Puts resources on the device.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use ash::vk::{
    self, BufferUsageFlags as Usage, ImageViewType as View, MemoryPropertyFlags as Memory,
};

use crate::reflect::{Alias, Bytes, Image, Resource, Shape, Texel};
use crate::vulkan::device::Device;
use crate::vulkan::names::{extent, image_usage, texel_format, view_type, whole_range};

/// A resource on the device. Handles that its shape has no use for are null.
pub struct Object<'a> {
    pub resource: &'a Resource,
    /// The buffer itself, or the one through which an image is copied.
    pub buffer: vk::Buffer,
    /// Where it starts in that buffer, which resources that overlap share.
    pub offset: usize,
    pub buffer_view: vk::BufferView,
    pub image: vk::Image,
    pub image_view: vk::ImageView,
    mapped: *mut u8,
    /// The mapping lives as long as the device.
    device: &'a Device,
}

impl<'a> Object<'a> {
    /// One for each resource.
    pub fn of_all(device: &'a Device, resources: &'a [Resource]) -> Result<Vec<Self>> {
        let mut memories: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        for (index, alias) in Alias::of_all(resources).into_iter().enumerate() {
            memories
                .entry(alias.memory)
                .or_default()
                .push((index, alias.start));
        }
        let mut objects = BTreeMap::new();
        for members in memories.into_values() {
            let parts = Vec::from_iter(
                members
                    .iter()
                    .map(|&(index, start)| (&resources[index], start)),
            );
            let names = Vec::from_iter(parts.iter().map(|part| part.0.name.as_str()));
            let made = Self::of_memory(device, &parts)
                .with_context(|| format!("cannot create {}", names.join(" and ")))?;
            objects.extend(members.iter().map(|member| member.0).zip(made));
        }
        Ok(objects.into_values().collect())
    }

    /// The resources that share one buffer, each with its offset there.
    fn of_memory(device: &'a Device, parts: &[(&'a Resource, usize)]) -> Result<Vec<Self>> {
        let (mut usage, mut size) = (Usage::empty(), 0);
        for &(resource, offset) in parts {
            usage |= buffer_usage(device, resource, offset)?;
            size = size.max(offset + resource.bytes.len());
        }
        let (buffer, mapped) = create_buffer(device, usage, size)?;
        let image = shared_image(device, parts)?;
        let mut objects = Vec::new();
        for &(resource, offset) in parts {
            let length = resource.bytes.len();
            // SAFETY: each info borrows all that it points to, and the mapping reaches to each part's end.
            unsafe {
                let mapped = mapped.add(offset);
                mapped.copy_from_nonoverlapping(resource.bytes.as_ptr(), length);
                let (mut buffer_view, mut image_view) = Default::default();
                if let Shape::TexelBuffer { texel, .. } = resource.shape {
                    let info = vk::BufferViewCreateInfo::default()
                        .buffer(buffer)
                        .format(texel_format(texel))
                        .offset(offset as u64)
                        .range((length - length % texel.bytes()) as u64);
                    let created = device.create_buffer_view(&info, None)?;
                    buffer_view = device.own(created, ash::Device::destroy_buffer_view);
                }
                if let Shape::Image(shape, _) = &resource.shape {
                    let info = vk::ImageViewCreateInfo::default()
                        .image(image)
                        .view_type(view_type(shape))
                        .format(texel_format(shape.texel))
                        .subresource_range(whole_range(shape));
                    let created = device.create_image_view(&info, None)?;
                    image_view = device.own(created, ash::Device::destroy_image_view);
                }
                objects.push(Self {
                    resource,
                    buffer,
                    offset,
                    buffer_view,
                    image,
                    image_view,
                    mapped,
                    device,
                });
            }
        }
        Ok(objects)
    }

    /// Where each address in this object is, and its bytes.
    fn addresses(&self, objects: &[Object]) -> Vec<(usize, [u8; 8])> {
        let mut addresses = Vec::new();
        for link in &self.resource.links {
            let Some(target) = named(objects, &link.target) else {
                continue;
            };
            let info = vk::BufferDeviceAddressInfo::default().buffer(target.buffer);
            // SAFETY: the target of a link is made to have an address.
            let address = unsafe { self.device.get_buffer_device_address(&info) };
            let address = address.wrapping_add((target.offset + link.target_offset) as u64);
            addresses.push((link.offset, address.to_le_bytes()));
        }
        addresses
    }

    /// Writes the addresses of the objects that this one points to.
    pub fn link(&self, objects: &[Object]) {
        for (offset, address) in self.addresses(objects) {
            // SAFETY: a link lies within its resource, and the device has not started.
            unsafe { self.mapped.add(offset).cast::<[u8; 8]>().write(address) }
        }
    }

    /// The contents of the buffer, with its addresses.
    pub fn contents(&self) -> &[u8] {
        // SAFETY: the mapping has this size, and the device is idle whenever it is read.
        unsafe { std::slice::from_raw_parts(self.mapped, self.resource.bytes.len()) }
    }

    /// The contents of the buffer, with zeros for the addresses that are still in their places.
    pub fn read(&self, objects: &[Object]) -> Bytes {
        if *self.contents() == *self.resource.bytes {
            return self.resource.bytes.clone();
        }
        let mut bytes = self.contents().to_vec();
        for (offset, address) in self.addresses(objects) {
            if bytes[offset..].starts_with(&address) {
                bytes[offset..][..8].fill(0);
            }
        }
        bytes.into()
    }
}

/// Fails unless the device allows such a resource, at this offset in a buffer.
fn buffer_usage(device: &Device, resource: &Resource, offset: usize) -> Result<Usage> {
    let (limits, size) = (&device.offer.properties.limits, resource.bytes.len());
    let (usage, most, alignment) = match resource.shape {
        Shape::Buffer { is_storage: true } => (
            Usage::STORAGE_BUFFER,
            limits.max_storage_buffer_range as usize,
            limits.min_storage_buffer_offset_alignment,
        ),
        Shape::Buffer { is_storage: false } => (
            Usage::UNIFORM_BUFFER,
            limits.max_uniform_buffer_range as usize,
            limits.min_uniform_buffer_offset_alignment,
        ),
        Shape::TexelBuffer { texel, is_storage } => (
            texel_usage(device, texel, is_storage)?,
            limits.max_texel_buffer_elements as usize * texel.bytes(),
            limits.min_texel_buffer_offset_alignment,
        ),
        Shape::Addressed => (
            Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS,
            usize::MAX,
            1,
        ),
        Shape::Vertices { .. } => {
            let mut alignment = 1;
            if let Some(texel) = resource.attribute {
                let features = device.format(texel_format(texel)).buffer_features;
                ensure!(
                    features.contains(vk::FormatFeatureFlags::VERTEX_BUFFER),
                    "the device has no attributes of {}",
                    texel.name()
                );
                alignment = texel.scalar.bytes() as u64;
            }
            (
                Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER,
                usize::MAX,
                alignment,
            )
        }
        Shape::Image(..) | Shape::PushConstants => {
            (Usage::TRANSFER_SRC | Usage::TRANSFER_DST, usize::MAX, 1)
        }
    };
    ensure!(
        size <= most,
        "it has {size} bytes, and the device allows {most}"
    );
    ensure!(
        (offset as u64).is_multiple_of(alignment),
        "they overlap {offset} bytes apart, and the device allows only multiples of {alignment}"
    );
    Ok(usage)
}

/// A buffer that the host can reach, and its mapping.
fn create_buffer(device: &Device, usage: Usage, size: usize) -> Result<(vk::Buffer, *mut u8)> {
    let info = vk::BufferCreateInfo::default().size(size as u64);
    // SAFETY: `info` points to nothing, and the memory is made for this buffer.
    unsafe {
        let buffer = device.create_buffer(&info.usage(usage), None)?;
        let buffer = device.own(buffer, ash::Device::destroy_buffer);
        let needs = device.get_buffer_memory_requirements(buffer);
        let is_addressed = usage.contains(Usage::SHADER_DEVICE_ADDRESS);
        let on_host = Memory::HOST_VISIBLE | Memory::HOST_COHERENT;
        let memory = allocate(device, needs, on_host, is_addressed)?;
        device.bind_buffer_memory(buffer, memory, 0)?;
        let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?;
        Ok((buffer, mapped.cast()))
    }
}

/// The one image of some resources, or null if they are buffers.
fn shared_image(device: &Device, parts: &[(&Resource, usize)]) -> Result<vk::Image> {
    let Shape::Image(first, _) = parts[0].0.shape else {
        return Ok(vk::Image::null());
    };
    let mut all_usage = vk::ImageUsageFlags::empty();
    for (resource, _) in parts {
        if let Shape::Image(image, usage) = resource.shape {
            ensure!(
                image.texel == first.texel && image.dim == first.dim,
                "they are one image in two formats or of two types"
            );
            all_usage |= image_usage(usage);
        }
    }
    create_image(device, &first, all_usage)
}

fn texel_usage(device: &Device, texel: Texel, is_storage: bool) -> Result<Usage> {
    use vk::FormatFeatureFlags as Feature;
    let (usage, feature) = if is_storage {
        (Usage::STORAGE_TEXEL_BUFFER, Feature::STORAGE_TEXEL_BUFFER)
    } else {
        (Usage::UNIFORM_TEXEL_BUFFER, Feature::UNIFORM_TEXEL_BUFFER)
    };
    let format = texel_format(texel);
    let is_there = device.format(format).buffer_features.contains(feature);
    ensure!(is_there, "the device has no {usage:?} of {format:?}");
    Ok(usage)
}

fn create_image(device: &Device, shape: &Image, usage: vk::ImageUsageFlags) -> Result<vk::Image> {
    use vk::{ImageCreateFlags as Flags, ImageType};
    ensure!(
        shape.samples == 1,
        "a multisampled image is not supported on a device; `spvmin interpret` takes it"
    );
    let (ty, flags) = match view_type(shape) {
        View::TYPE_1D | View::TYPE_1D_ARRAY => (ImageType::TYPE_1D, Flags::empty()),
        View::TYPE_3D => (ImageType::TYPE_3D, Flags::empty()),
        View::CUBE | View::CUBE_ARRAY => (ImageType::TYPE_2D, Flags::CUBE_COMPATIBLE),
        _ => (ImageType::TYPE_2D, Flags::empty()),
    };
    let (format, tiling) = (texel_format(shape.texel), vk::ImageTiling::OPTIMAL);
    let all_usage = usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST;
    let info = vk::ImageCreateInfo::default()
        .flags(flags)
        .image_type(ty)
        .format(format)
        .extent(extent(shape));
    let info = info
        .mip_levels(shape.levels)
        .array_layers(shape.layers)
        .samples(vk::SampleCountFlags::TYPE_1);
    // SAFETY: each info borrows all that it points to, and the device is first asked if it has such images.
    unsafe {
        let (instance, physical) = (&device.loader.instance, device.offer.handle);
        let most = instance.get_physical_device_image_format_properties(
            physical, format, ty, tiling, all_usage, flags,
        );
        let fits = |most: vk::ImageFormatProperties| {
            let vk::Extent3D {
                width,
                height,
                depth,
            } = most.max_extent;
            let mut sizes = shape.extent.into_iter().zip([width, height, depth]);
            sizes.all(|(own, most)| own <= most)
                && shape.levels <= most.max_mip_levels
                && shape.layers <= most.max_array_layers
        };
        ensure!(
            most.is_ok_and(fits),
            "the device has no such {usage:?} image of {format:?}"
        );
        let image = device.create_image(&info.tiling(tiling).usage(all_usage), None)?;
        let image = device.own(image, ash::Device::destroy_image);
        let needs = device.get_image_memory_requirements(image);
        let memory = allocate(device, needs, Memory::empty(), false)?;
        device.bind_image_memory(image, memory, 0)?;
        Ok(image)
    }
}

fn allocate(
    device: &Device,
    needs: vk::MemoryRequirements,
    flags: Memory,
    is_addressed: bool,
) -> Result<vk::DeviceMemory> {
    let instance = &device.loader.instance;
    // SAFETY: the handle is from this instance.
    let offered = unsafe { instance.get_physical_device_memory_properties(device.offer.handle) };
    let mut types = (0..).zip(offered.memory_types_as_slice());
    let found = types.find(|(index, ty)| {
        needs.memory_type_bits >> index & 1u32 == 1 && ty.property_flags.contains(flags)
    });
    let (index, _) = found.context("the device has no memory for it")?;
    let mut info = vk::MemoryAllocateInfo::default()
        .allocation_size(needs.size)
        .memory_type_index(index);
    let mut with_address =
        vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    if is_addressed {
        ensure!(
            device.offer.minor() >= 2 && device.offer.has("bufferDeviceAddress"),
            "the device has no buffer addresses"
        );
        info = info.push_next(&mut with_address);
    }
    // SAFETY: the type and the size are the device's own.
    let memory = unsafe { device.allocate_memory(&info, None) }?;
    Ok(device.own(memory, ash::Device::free_memory))
}

/// The object of a resource.
pub fn named<'a>(objects: &'a [Object<'a>], name: &str) -> Option<&'a Object<'a>> {
    objects.iter().find(|object| object.resource.name == name)
}
