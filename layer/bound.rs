//! What a command buffer has bound for compute, and what a dispatch can reach through that.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::descriptors::{Content, Descriptor, Descriptors, Set, SetLayout};
use crate::journal::Skip;
use crate::json::{Object, object};
use crate::pipelines::Pipeline;
use crate::resources::{Span, Subimage};
use crate::vk::{self, Handle};

/// Of one dispatch. More are a heap, from which the shader takes a few.
const MAX_DESCRIPTORS: usize = 1024;

#[derive(Clone)]
enum BoundSet {
    Allocated { set: Handle, offsets: Vec<u32> },
    Pushed(Set),
}

#[derive(Clone, Default)]
pub struct Bound {
    pub pipeline: Option<Arc<Pipeline>>,
    pub push_constants: Vec<u8>,
    sets: BTreeMap<u32, BoundSet>,
}

#[derive(Clone)]
pub struct UsedSpan {
    pub span: Span,
    pub is_written: bool,
    /// Whether the application may destroy the buffer while the command buffer lives on.
    pub is_loose: bool,
}

#[derive(Clone, Copy)]
pub struct UsedImage {
    pub part: Subimage,
    pub layout: u32,
    pub is_written: bool,
}

enum Target {
    Span(usize),
    Image(usize),
    Inline(Vec<u8>),
    Nothing,
}

struct View {
    /// The set, the binding and the element.
    place: [u32; 3],
    target: Target,
    format: Option<u32>,
    sampler: Option<Arc<Object>>,
}

/// All that a dispatch reaches through descriptors.
#[derive(Default)]
pub struct Reach {
    views: Vec<View>,
    pub spans: Vec<UsedSpan>,
    pub images: Vec<UsedImage>,
    /// Whether a descriptor may still be written until the command buffer is submitted.
    pub can_change: bool,
}

impl Bound {
    pub fn bind_sets(&mut self, first: u32, sets: &[Handle], offsets: &[u32], all: &Descriptors) {
        let mut offsets = offsets.iter().copied();
        for (index, &set) in (first..).zip(sets) {
            let count = all.sets.get(&set).map_or(0, |it| it.layout.dynamic_count);
            let offsets = offsets.by_ref().take(count).collect();
            let bound = BoundSet::Allocated { set, offsets };
            self.sets.insert(index, bound);
        }
    }

    /// The set into which descriptors are pushed. It keeps those of earlier pushes.
    pub fn pushed_set(&mut self, index: u32, layout: &Arc<SetLayout>) -> &mut Set {
        let mut set = Set::new(layout.clone());
        if let Some(BoundSet::Pushed(earlier)) = self.sets.remove(&index) {
            for (place, descriptor) in earlier.descriptors {
                let binding = layout.bindings.get(&place.0);
                if binding.is_some_and(|it| it.kind == descriptor.kind && place.1 < it.count) {
                    set.descriptors.entry(place).or_insert(descriptor);
                }
            }
        }
        match self.sets.entry(index).or_insert(BoundSet::Pushed(set)) {
            BoundSet::Pushed(set) => set,
            BoundSet::Allocated { .. } => unreachable!("the entry was removed"),
        }
    }

    pub fn push(&mut self, offset: u32, bytes: &[u8]) {
        let range = offset as usize..offset as usize + bytes.len();
        if self.push_constants.len() < range.end {
            self.push_constants.resize(range.end, 0);
        }
        self.push_constants[range].copy_from_slice(bytes);
    }

    pub fn reach(&self, all: &Descriptors) -> Result<Reach, Skip> {
        const UNBOUND: &str = "the shader uses a binding that is not bound";
        let pipeline = self.pipeline.as_ref().ok_or("no pipeline is bound")?;
        let mut reach = Reach::default();
        for (&(index, at), need) in &pipeline.needs()?.bindings {
            let (set, offsets) = match self.sets.get(&index).ok_or(UNBOUND)? {
                BoundSet::Allocated { set, offsets } => {
                    (all.sets.get(set).ok_or(UNBOUND)?, offsets.as_slice())
                }
                BoundSet::Pushed(set) => (set, &[][..]),
            };
            let binding = set.layout.bindings.get(&at).ok_or(UNBOUND)?;
            let is_loose = binding.flags & (vk::UPDATE_AFTER_BIND | vk::PARTIALLY_BOUND) != 0;
            reach.can_change |= binding.flags & vk::UPDATE_AFTER_BIND != 0;
            if let Some(block) = set.inline_blocks.get(&at) {
                reach.views.push(View {
                    place: [index, at, 0],
                    target: Target::Inline(block.clone()),
                    format: None,
                    sampler: None,
                });
            }
            for (&(_, element), descriptor) in set.descriptors.range((at, 0)..(at, need.count)) {
                let dynamic = binding.first_dynamic.map(|it| it + element as usize);
                let offset = dynamic.and_then(|it| offsets.get(it).copied());
                let usage = Usage {
                    offset: offset.unwrap_or(0).into(),
                    may_write: need.may_write,
                    is_loose,
                };
                reach.add([index, at, element], descriptor, usage)?;
            }
        }
        Ok(reach)
    }
}

struct Usage {
    offset: u64,
    may_write: bool,
    is_loose: bool,
}

impl Reach {
    fn add(&mut self, place: [u32; 3], descriptor: &Descriptor, usage: Usage) -> Result<(), Skip> {
        if self.views.len() == MAX_DESCRIPTORS {
            return Err("more than 1024 descriptors are bound".into());
        }
        let is_storage = matches!(
            descriptor.kind,
            vk::STORAGE_IMAGE
                | vk::STORAGE_TEXEL_BUFFER
                | vk::STORAGE_BUFFER
                | vk::STORAGE_BUFFER_DYNAMIC
        );
        let is_written = is_storage && usage.may_write;
        let (target, format) = match descriptor.content.as_ref().map_err(|&why| why)? {
            Content::Buffer(span, _) if !span.buffer.is_alive() => return Ok(()),
            Content::Buffer(span, format) => {
                span.buffer.place()?;
                self.spans.push(UsedSpan {
                    span: Span::new(&span.buffer, span.offset + usage.offset, span.length),
                    is_written,
                    is_loose: usage.is_loose,
                });
                (Target::Span(self.spans.len() - 1), *format)
            }
            // Its layout need not be the descriptor's, and a transition from a wrong one can spoil it.
            Content::Image(..) if usage.is_loose => {
                return Err("an image's binding is partially bound, or update-after-bind".into());
            }
            &Content::Image(view, layout) => {
                let (part, format) = view?;
                let used = UsedImage {
                    part,
                    layout,
                    is_written,
                };
                (Target::Image(self.add_image(used)?), Some(format))
            }
            Content::Nothing => (Target::Nothing, None),
        };
        self.views.push(View {
            place,
            target,
            format,
            sampler: descriptor.sampler.clone().transpose()?,
        });
        Ok(())
    }

    fn add_image(&mut self, new: UsedImage) -> Result<usize, Skip> {
        let mut same = None;
        for (index, old) in self.images.iter_mut().enumerate() {
            if old.part == new.part {
                old.is_written |= new.is_written;
                same = Some(index);
            } else if old.part.overlaps(&new.part) && (old.is_written || new.is_written) {
                return Err("two views of an image overlap in part, and one is written".into());
            }
        }
        Ok(same.unwrap_or_else(|| {
            self.images.push(new);
            self.images.len() - 1
        }))
    }

    pub fn sizes(&self) -> impl Iterator<Item = u64> {
        let images = self.images.iter().map(|it| it.part.bytes());
        self.spans.iter().map(|it| it.span.length).chain(images)
    }

    pub fn describe(&self) -> Vec<Object> {
        let describe = |view: &View| {
            let described = object! {
                place: view.place,
                format: view.format,
                sampler: view.sampler.as_deref(),
            };
            let target = match &view.target {
                Target::Span(index) => object! { Memory: self.spans[*index].span.describe() },
                Target::Image(index) => object! { Image: index },
                Target::Inline(bytes) => object! { Inline: bytes },
                Target::Nothing => return described,
            };
            described.with("target", target)
        };
        self.views.iter().map(describe).collect()
    }
}
