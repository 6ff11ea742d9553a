//! A copy of each descriptor set, kept up to date through every way of writing one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::c_void;
use std::sync::Arc;

use crate::resources::{ImageView, Resources, Sampler, Span, UNKNOWN};
use crate::vk::{self, Handle};

#[derive(Clone)]
pub enum Content {
    /// With the format of a texel buffer.
    Buffer(Span, Option<u32>),
    /// With its layout.
    Image(ImageView, u32),
    /// A sampler alone.
    Nothing,
}

#[derive(Clone)]
pub struct Descriptor {
    pub kind: u32,
    pub content: Result<Content, &'static str>,
    /// Of the kinds that have one. An immutable one overrides it.
    pub sampler: Option<Sampler>,
}

pub struct Binding {
    pub kind: u32,
    pub count: u32,
    pub flags: u32,
    pub immutable_samplers: Vec<Sampler>,
    /// The index of its first dynamic offset among those of the set.
    pub first_dynamic: Option<usize>,
}

#[derive(Default)]
pub struct SetLayout {
    pub bindings: BTreeMap<u32, Binding>,
    pub dynamic_count: usize,
    pub is_for_descriptor_buffer: bool,
}

impl SetLayout {
    pub unsafe fn new(info: &vk::DescriptorSetLayoutCreateInfo, resources: &Resources) -> Self {
        let flags: Option<&vk::DescriptorSetLayoutBindingFlagsCreateInfo> =
            vk::find(info.p_next, vk::BINDING_FLAGS_INFO);
        let flags = flags.map_or(&[][..], |it| vk::list(it.p_binding_flags, it.binding_count));
        let mut layout = Self {
            is_for_descriptor_buffer: info.flags & vk::LAYOUT_FOR_DESCRIPTOR_BUFFER != 0,
            ..Self::default()
        };
        for (index, given) in (vk::list(info.p_bindings, info.binding_count).iter()).enumerate() {
            let (kind, count) = (given.descriptor_type, given.descriptor_count);
            let samplers = match kind {
                vk::SAMPLER | vk::COMBINED_IMAGE_SAMPLER => {
                    vk::list(given.p_immutable_samplers, count)
                }
                _ => &[],
            };
            let binding = Binding {
                kind,
                count,
                flags: flags.get(index).copied().unwrap_or(0),
                immutable_samplers: samplers.iter().map(|&it| resources.sampler(it)).collect(),
                first_dynamic: None,
            };
            layout.bindings.insert(given.binding, binding);
        }
        for binding in layout.bindings.values_mut() {
            if let vk::UNIFORM_BUFFER_DYNAMIC | vk::STORAGE_BUFFER_DYNAMIC = binding.kind {
                binding.first_dynamic = Some(layout.dynamic_count);
                layout.dynamic_count += binding.count as usize;
            }
        }
        layout
    }

    /// The binding and the element of each descriptor from this one on. An update that passes the
    /// end of a binding goes on in the next. In an inline uniform block, an element is a byte.
    fn places(&self, binding: u32, element: u32) -> impl Iterator<Item = (u32, u32)> {
        let mut skipped = element;
        self.bindings.range(binding..).flat_map(move |(&at, own)| {
            let first = skipped.min(own.count);
            skipped -= first;
            (first..own.count).map(move |element| (at, element))
        })
    }
}

#[derive(Clone)]
pub struct Set {
    pub layout: Arc<SetLayout>,
    /// By binding and element.
    pub descriptors: BTreeMap<(u32, u32), Descriptor>,
    pub inline_blocks: BTreeMap<u32, Vec<u8>>,
}

impl Set {
    pub fn new(layout: Arc<SetLayout>) -> Self {
        let (mut descriptors, mut inline_blocks) = (BTreeMap::new(), BTreeMap::new());
        for (&at, binding) in &layout.bindings {
            if binding.kind == vk::INLINE_UNIFORM_BLOCK {
                inline_blocks.insert(at, vec![0; binding.count as usize]);
            } else if binding.kind == vk::SAMPLER {
                // An immutable sampler is never written.
                for (element, sampler) in (0..).zip(&binding.immutable_samplers) {
                    let descriptor = Descriptor {
                        kind: vk::SAMPLER,
                        content: Ok(Content::Nothing),
                        sampler: Some(sampler.clone()),
                    };
                    descriptors.insert((at, element), descriptor);
                }
            }
        }
        Self {
            layout,
            descriptors,
            inline_blocks,
        }
    }

    pub unsafe fn write(&mut self, write: &vk::WriteDescriptorSet, resources: &Resources) {
        let (data, stride): (*const c_void, _) = match write.descriptor_type {
            vk::SAMPLER..=vk::STORAGE_IMAGE => {
                let stride = size_of::<vk::DescriptorImageInfo>();
                (write.p_image_info.cast(), stride)
            }
            vk::UNIFORM_TEXEL_BUFFER | vk::STORAGE_TEXEL_BUFFER => {
                (write.p_texel_buffer_view.cast(), size_of::<Handle>())
            }
            vk::UNIFORM_BUFFER..=vk::STORAGE_BUFFER_DYNAMIC => {
                let stride = size_of::<vk::DescriptorBufferInfo>();
                (write.p_buffer_info.cast(), stride)
            }
            _ => {
                let block: Option<&vk::WriteDescriptorSetInlineUniformBlock> =
                    vk::find(write.p_next, vk::WRITE_INLINE_BLOCK);
                (block.map_or(std::ptr::null(), |block| block.p_data), 0)
            }
        };
        let entry = vk::DescriptorUpdateTemplateEntry {
            dst_binding: write.dst_binding,
            dst_array_element: write.dst_array_element,
            descriptor_count: write.descriptor_count,
            descriptor_type: write.descriptor_type,
            offset: 0,
            stride,
        };
        self.update(&[entry], data, resources);
    }

    pub unsafe fn update(
        &mut self,
        entries: &[vk::DescriptorUpdateTemplateEntry],
        data: *const c_void,
        resources: &Resources,
    ) {
        let layout = self.layout.clone();
        for entry in entries {
            let first = data.cast::<u8>().wrapping_add(entry.offset);
            let places = layout.places(entry.dst_binding, entry.dst_array_element);
            for (index, place) in places.take(entry.descriptor_count as usize).enumerate() {
                if let Some(block) = self.inline_blocks.get_mut(&place.0) {
                    block[place.1 as usize] = *first.add(index);
                    continue;
                }
                let immutable = &layout.bindings[&place.0].immutable_samplers;
                let immutable = immutable.get(place.1 as usize);
                if entry.descriptor_type != vk::SAMPLER || immutable.is_none() {
                    let info = first.wrapping_add(index * entry.stride);
                    let mut descriptor = read(entry.descriptor_type, info, resources);
                    descriptor.sampler = immutable.cloned().or(descriptor.sampler);
                    self.descriptors.insert(place, descriptor);
                }
            }
        }
    }
}

/// `info` points to what describes a descriptor of this kind.
unsafe fn read(kind: u32, info: *const u8, resources: &Resources) -> Descriptor {
    let mut sampler = None;
    let content = match kind {
        vk::SAMPLER..=vk::STORAGE_IMAGE => {
            // A template's data need hold only the members that count.
            let info = info.cast::<vk::DescriptorImageInfo>();
            if kind <= vk::COMBINED_IMAGE_SAMPLER {
                sampler = Some(resources.sampler((&raw const (*info).sampler).read_unaligned()));
            }
            if kind == vk::SAMPLER {
                Ok(Content::Nothing)
            } else {
                let view = (&raw const (*info).image_view).read_unaligned();
                let layout = (&raw const (*info).image_layout).read_unaligned();
                let view = resources.image_views.get(&view).ok_or(UNKNOWN);
                view.map(|&view| Content::Image(view, layout))
            }
        }
        vk::UNIFORM_TEXEL_BUFFER | vk::STORAGE_TEXEL_BUFFER => {
            let view = (resources.buffer_views).get(&info.cast::<Handle>().read_unaligned());
            let view = view.cloned().unwrap_or(Err(UNKNOWN));
            view.map(|(span, format)| Content::Buffer(span, Some(format)))
        }
        vk::UNIFORM_BUFFER..=vk::STORAGE_BUFFER_DYNAMIC => {
            let info = info.cast::<vk::DescriptorBufferInfo>().read_unaligned();
            let span = resources.span(info.buffer, info.offset, info.range);
            span.map(|span| Content::Buffer(span, None))
        }
        _ => Err("a descriptor is an acceleration structure, or of another kind from an extension"),
    };
    Descriptor {
        kind,
        content,
        sampler,
    }
}

pub struct Template {
    pub entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// It counts only for push descriptors.
    pub is_for_compute: bool,
}

#[derive(Default)]
pub struct Descriptors {
    pub set_layouts: HashMap<Handle, Arc<SetLayout>>,
    pub pipeline_layouts: HashMap<Handle, Vec<Arc<SetLayout>>>,
    pub templates: HashMap<Handle, Template>,
    pub sets: HashMap<Handle, Set>,
    pub pools: HashMap<Handle, HashSet<Handle>>,
}

impl Descriptors {
    /// A null handle gives an empty layout.
    pub fn layouts(&self, handles: &[Handle]) -> Vec<Arc<SetLayout>> {
        let layout = |handle| self.set_layouts.get(handle).cloned().unwrap_or_default();
        handles.iter().map(layout).collect()
    }

    pub fn empty_pool(&mut self, pool: Handle) {
        for set in self.pools.remove(&pool).unwrap_or_default() {
            self.sets.remove(&set);
        }
    }

    pub fn copy(&mut self, copy: &vk::CopyDescriptorSet) {
        let Some(source) = self.sets.get(&copy.src_set) else {
            return;
        };
        let places = (source.layout).places(copy.src_binding, copy.src_array_element);
        let values = Vec::from_iter(places.take(copy.descriptor_count as usize).map(|place| {
            let byte = (source.inline_blocks.get(&place.0)).map(|block| block[place.1 as usize]);
            (source.descriptors.get(&place).cloned(), byte)
        }));
        let Some(target) = self.sets.get_mut(&copy.dst_set) else {
            return;
        };
        let places = (target.layout).places(copy.dst_binding, copy.dst_array_element);
        for (place, (descriptor, byte)) in places.zip(values) {
            if let Some((block, byte)) = target.inline_blocks.get_mut(&place.0).zip(byte) {
                block[place.1 as usize] = byte;
            } else if let Some(mut descriptor) = descriptor {
                let immutable = &target.layout.bindings[&place.0].immutable_samplers;
                let immutable = immutable.get(place.1 as usize);
                descriptor.sampler = immutable.cloned().or(descriptor.sampler);
                target.descriptors.insert(place, descriptor);
            } else {
                target.descriptors.remove(&place);
            }
        }
    }
}
