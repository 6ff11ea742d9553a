//! Makes the stores and views of a recorded dispatch.
//!
//! Descriptors and addresses name spans of device memory. Spans that overlap are joined, and each
//! joined span becomes one store. So a kernel that works in place still does.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ash::vk;

use super::format::{self, Run, Span, Target, read_contents};
use super::pointers::{Holder, Pointers};
use crate::reflect::{
    Address, AddressMode, Border, Bytes, Data, Descriptors, ImageSize, Layout, PUSH, Sampler,
    Shader, Store, StoredPointer, View,
};

const DAMAGED: &str = "the recording is damaged";

/// The bytes of a run's spans. Push constants and inline blocks get made-up allocations.
struct Memory<'a> {
    folder: &'a Path,
    run: &'a Run,
    inline: BTreeMap<u64, Bytes>,
}

impl Memory<'_> {
    fn add_inline(&mut self, bytes: Vec<u8>) -> Span {
        let is_free = |memory: &u64| {
            !self.inline.contains_key(memory)
                && self.run.memory.iter().all(|it| it.span.memory != *memory)
        };
        let span = Span {
            memory: (0..).find(is_free).unwrap_or_default(),
            start: 0,
            length: bytes.len() as u64,
        };
        self.inline.insert(span.memory, bytes.into());
        span
    }

    fn store(&self, span: Span) -> Result<Store> {
        if let Some(bytes) = self.inline.get(&span.memory) {
            let bytes = bytes.clone();
            return Ok(Store {
                bytes,
                ..Store::default()
            });
        }
        let mut pieces = Vec::from_iter(&self.run.memory);
        pieces.retain(|piece| overlap(piece.span, span).length > 0);
        pieces.sort_by_key(|piece| piece.span);
        let part = |piece: Span, digest: &str| -> Result<(usize, Vec<u8>)> {
            let mut bytes = read_contents(self.folder, digest)?;
            ensure!(bytes.len() as u64 == piece.length, DAMAGED);
            let shared = overlap(piece, span);
            bytes.truncate((shared.end() - piece.start) as usize);
            bytes.drain(..(shared.start - piece.start) as usize);
            Ok(((shared.start - span.start) as usize, bytes))
        };
        let mut before = Vec::new();
        for piece in &pieces {
            lay(&mut before, part(piece.span, &piece.contents.before)?)?;
        }
        ensure!(before.len() as u64 == span.length, DAMAGED);
        let mut left: Option<Vec<u8>> = None;
        for piece in &pieces {
            if let Some(after) = &piece.contents.after {
                let left = left.get_or_insert_with(|| before.clone());
                lay(left, part(piece.span, after)?)?;
            }
        }
        Ok(Store {
            bytes: before.into(),
            left: left.map(Bytes::from),
            image: None,
        })
    }
}

fn overlap(first: Span, second: Span) -> Span {
    let start = first.start.max(second.start);
    let mut length = first.end().min(second.end()).saturating_sub(start);
    if first.memory != second.memory {
        length = 0;
    }
    Span {
        start,
        length,
        ..first
    }
}

/// Puts a part over the bytes, or at their end.
fn lay(bytes: &mut Vec<u8>, (offset, part): (usize, Vec<u8>)) -> Result<()> {
    ensure!(offset <= bytes.len(), DAMAGED);
    if bytes.is_empty() {
        *bytes = part;
    } else {
        bytes.splice(offset..bytes.len().min(offset + part.len()), part);
    }
    Ok(())
}

fn joined(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort();
    spans.dedup_by(|next, kept| {
        let joins = overlap(*kept, *next).length > 0;
        if joins {
            kept.length = kept.end().max(next.end()) - kept.start;
        }
        joins
    });
    spans
}

pub fn data_of(folder: &Path, run: &Run, shader: &Shader) -> Result<Data> {
    let descriptors = Descriptors::of(std::slice::from_ref(shader))?;
    let mut memory = Memory {
        folder,
        run,
        inline: BTreeMap::new(),
    };
    let mut data = Data::default();
    // The views of memory, which get their stores last.
    let mut holders: Vec<(String, Option<String>, Holder)> = Vec::new();
    let mut image_stores = BTreeMap::new();
    for (&address, binding) in &descriptors.bindings {
        let Address { set, binding: at } = address;
        let mut bound = (run.views.iter())
            .filter(|view| view.place[..2] == [set, at])
            .peekable();
        ensure!(
            bound.peek().is_some() || binding.count > 1,
            "nothing was bound at {}, which the shader uses",
            address.name(0)
        );
        let blocks = binding.declarations.iter();
        let layout = Layout::union(blocks.filter_map(|it| Layout::of(&it.source, it.ty).ok()));
        for view in bound {
            let name = address.name(view.place[2]);
            let format = (view.format).map(|raw| format!("{:?}", vk::Format::from_raw(raw)));
            if let Some(sampler) = &view.sampler {
                data.samplers.insert(name.clone(), sampler_of(sampler));
            }
            let span = match &view.target {
                None => continue,
                Some(Target::Memory(span)) => *span,
                Some(Target::Inline(bytes)) => memory.add_inline(bytes.clone()),
                Some(Target::Image(index)) => {
                    let store = *image_stores.entry(index).or_insert(data.stores.len());
                    if store == data.stores.len() {
                        let image = run.images.get(*index).context(DAMAGED)?;
                        data.stores.push(image_store(folder, image)?);
                    }
                    let view = View {
                        store,
                        offset: 0,
                        length: data.stores[store].bytes.len(),
                        format,
                    };
                    data.views.insert(name, view);
                    continue;
                }
            };
            let layout = layout.clone();
            holders.push((name, format, Holder { span, layout }));
        }
    }
    if !descriptors.push_constants.is_empty() {
        let mut bytes = run.push.clone();
        bytes.resize(descriptors.push_size().min(1 << 16), 0);
        let holder = Holder {
            span: memory.add_inline(bytes),
            layout: Layout::union(descriptors.push_constants),
        };
        holders.push((PUSH.into(), None, holder));
    }

    let roots = holders.iter().map(|(.., holder)| holder);
    let read = |span| Ok(memory.store(span)?.bytes);
    let pointers = Pointers::find(roots, &shader.source, &run.addresses, &read)?;
    let spans = holders.iter().map(|(.., holder)| holder.span);
    let spans = joined(spans.chain(pointers.buffers).collect());
    let first = data.stores.len();
    for &span in &spans {
        data.stores.push(memory.store(span)?);
    }
    let locate = |span: Span| -> Result<(usize, usize)> {
        let index = spans.iter().position(|it| it.contains(span));
        let index = index.context(DAMAGED)?;
        Ok((first + index, (span.start - spans[index].start) as usize))
    };
    for (name, format, holder) in holders {
        let (store, offset) = locate(holder.span)?;
        let view = View {
            store,
            offset,
            length: holder.span.length as usize,
            format,
        };
        data.views.insert(name, view);
    }
    for (place, (buffer, offset_in_buffer)) in pointers.found {
        let ((store, offset), (target, start)) = (locate(place)?, locate(buffer)?);
        data.pointers.push(StoredPointer {
            store,
            offset,
            target,
            target_offset: start + offset_in_buffer as usize,
        });
        blank_address(&mut data.stores[store], offset);
    }
    Ok(data)
}

/// What the shader has written over an address stays.
fn blank_address(store: &mut Store, offset: usize) {
    let place = offset..offset + 8;
    if let Some(left) = &mut store.left
        && left[place.clone()] == store.bytes[place.clone()]
    {
        left.edit()[place.clone()].fill(0);
    }
    store.bytes.edit()[place].fill(0);
}

fn image_store(folder: &Path, image: &format::Image) -> Result<Store> {
    let read = |digest: &str| read_contents(folder, digest).map(Bytes::from);
    let bytes = read(&image.contents.before)?;
    let left = image.contents.after.as_deref().map(read).transpose()?;
    ensure!(left.iter().all(|left| left.len() == bytes.len()), DAMAGED);
    let size = ImageSize {
        extent: image.extent,
        layers: image.layers,
        levels: image.levels,
        samples: 1,
    };
    Ok(Store {
        bytes,
        left,
        image: Some(size),
    })
}

fn sampler_of(sampler: &format::Sampler) -> Sampler {
    let [magnifies_linearly, minifies_linearly, mixes_levels] = sampler.is_linear;
    let address_mode = |mode| match vk::SamplerAddressMode::from_raw(mode as i32) {
        vk::SamplerAddressMode::MIRRORED_REPEAT => AddressMode::MirroredRepeat,
        vk::SamplerAddressMode::CLAMP_TO_EDGE => AddressMode::ClampToEdge,
        vk::SamplerAddressMode::CLAMP_TO_BORDER => AddressMode::ClampToBorder,
        vk::SamplerAddressMode::MIRROR_CLAMP_TO_EDGE => AddressMode::MirrorClampToEdge,
        _ => AddressMode::Repeat,
    };
    Sampler {
        magnifies_linearly,
        minifies_linearly,
        mixes_levels,
        address_modes: sampler.address_modes.map(address_mode),
        // Each colour comes twice in `VkBorderColor`, for floats and for integers.
        border: match sampler.border / 2 {
            0 => Border::TransparentBlack,
            1 => Border::OpaqueBlack,
            _ => Border::OpaqueWhite,
        },
        lod_range: sampler.lod_bits.map(f32::from_bits),
        is_unnormalized: sampler.is_unnormalized,
        comparison: sampler.comparison,
    }
}
