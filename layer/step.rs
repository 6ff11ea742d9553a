//! A dispatch in a command buffer, and the layer's own commands around it.
//!
//! Before the dispatch and again after it, they wait for all earlier work, make the probe's copies,
//! and then set a mark. The host can so tell how far the device has come without asking it, even in
//! the middle of a command buffer.

use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::bound::UsedImage;
use crate::driver::Driver;
use crate::journal::Skip;
use crate::probe::{DONE, Groups, HEADER, INDIRECT_GROUPS, Probe, STARTED, Source};
use crate::resources::Span;
use crate::staging::Place;
use crate::vk::{self, Dispatchable};

pub struct Step {
    /// Its number in the journal.
    pub pipeline: usize,
    /// A hash of the workgroup counts and the bound sizes.
    pub shape: u64,
    /// A step that has none has no marks, and no probe.
    pub place: Option<Place>,
    pub probe: Result<Arc<Probe>, Skip>,
    /// Set for good once two of its runs may have been in flight together. Its marks then mean nothing.
    pub is_confounded: AtomicBool,
}

/// Adds commands to a command buffer.
#[derive(Clone, Copy)]
pub struct Encoder<'a> {
    pub driver: &'a Driver,
    pub commands: Dispatchable,
}

/// The stages and the accesses on one side of a barrier.
type Scope = (u32, u32);
const EARLIER_WORK: Scope = (vk::STAGE_ALL, vk::MEMORY_WRITE);
const COPIES: Scope = (vk::STAGE_TRANSFER, vk::TRANSFER_READ | vk::TRANSFER_WRITE);
const LATER_WORK: Scope = (
    vk::STAGE_ALL | vk::STAGE_HOST,
    vk::MEMORY_READ | vk::MEMORY_WRITE | vk::HOST_READ,
);

impl Step {
    /// A step with no commands around it.
    pub fn unmarked(pipeline: usize, why: Skip) -> Self {
        Self {
            pipeline,
            shape: 0,
            place: None,
            probe: Err(why),
            is_confounded: AtomicBool::new(false),
        }
    }

    pub fn has_mark(&self, mark: u64) -> bool {
        (self.place.as_ref()).is_some_and(|place| place.word(mark).load(Ordering::Acquire) != 0)
    }

    pub fn clear_marks(&self) {
        if let Some(place) = &self.place {
            place.word(STARTED).store(0, Ordering::Release);
            place.word(DONE).store(0, Ordering::Release);
        }
    }

    /// The commands that lead up to one of the marks.
    pub unsafe fn encode(&self, encoder: Encoder, mark: u64) {
        let Some(place) = &self.place else {
            return;
        };
        encoder.barrier(EARLIER_WORK, COPIES, &[]);
        if let Ok(probe) = &self.probe {
            if let (Groups::Indirect(span), STARTED) = (&probe.groups, mark) {
                encoder.copy_span(span, place, INDIRECT_GROUPS);
            }
            for piece in &probe.pieces {
                let is_first = mark == STARTED;
                let offset = if is_first {
                    Some(piece.before)
                } else {
                    piece.after
                };
                match (&piece.source, offset) {
                    (Source::Span(span), Some(offset)) => encoder.copy_span(span, place, offset),
                    (Source::Image(used), Some(offset)) => encoder.copy_image(used, place, offset),
                    (_, None) => {}
                }
            }
            encoder.barrier(COPIES, LATER_WORK, &[]);
        }
        (encoder.driver.CmdFillBuffer)(encoder.commands, place.buffer(), place.offset + mark, 4, 1);
        encoder.barrier(COPIES, LATER_WORK, &[]);
    }

    /// A step of a secondary command buffer that may run again, and so overwrite its place. These
    /// commands save what it has left, and the new step stands for this one run.
    pub unsafe fn saved_in(&self, target: Place, encoder: Encoder) -> Self {
        if let Some(source) = &self.place {
            encoder.barrier(EARLIER_WORK, COPIES, &[]);
            let marks_last = [INDIRECT_GROUPS..source.size.max(HEADER), 0..INDIRECT_GROUPS];
            for range in marks_last {
                let region = vk::BufferCopy {
                    src_offset: source.offset + range.start,
                    dst_offset: target.offset + range.start,
                    size: range.end - range.start,
                };
                let (from, to) = (source.buffer(), target.buffer());
                (encoder.driver.CmdCopyBuffer)(encoder.commands, from, to, 1, &region);
                encoder.barrier(COPIES, LATER_WORK, &[]);
            }
        }
        Self {
            place: Some(target),
            probe: self.probe.clone(),
            is_confounded: AtomicBool::new(false),
            ..*self
        }
    }
}

impl Encoder<'_> {
    unsafe fn barrier(self, from: Scope, to: Scope, images: &[vk::ImageMemoryBarrier]) {
        let memory = vk::MemoryBarrier {
            s_type: vk::MEMORY_BARRIER,
            p_next: null(),
            src_access_mask: from.1,
            dst_access_mask: to.1,
        };
        (self.driver.CmdPipelineBarrier)(
            self.commands,
            from.0,
            to.0,
            0,
            1,
            &memory,
            0,
            null(),
            images.len() as u32,
            images.as_ptr(),
        );
    }

    unsafe fn copy_span(self, span: &Span, place: &Place, offset: u64) {
        let region = vk::BufferCopy {
            src_offset: span.offset,
            dst_offset: place.offset + offset,
            size: span.length,
        };
        let (from, to) = (span.buffer.handle, place.buffer());
        (self.driver.CmdCopyBuffer)(self.commands, from, to, 1, &region);
    }

    unsafe fn copy_image(self, used: &UsedImage, place: &Place, offset: u64) {
        let part = &used.part;
        let mut buffer_offset = place.offset + offset;
        let mut regions = Vec::new();
        for level in 0..part.levels {
            regions.push(vk::BufferImageCopy {
                buffer_offset,
                image_subresource: vk::ImageSubresourceLayers {
                    aspect_mask: vk::ASPECT_COLOR,
                    mip_level: part.first_level + level,
                    base_array_layer: part.first_layer,
                    layer_count: part.layers,
                },
                image_extent: part.extent_of(level),
                ..std::mem::zeroed()
            });
            buffer_offset += part.bytes_of(level);
        }
        let layout = match used.layout {
            vk::LAYOUT_GENERAL => vk::LAYOUT_GENERAL,
            _ => vk::LAYOUT_TRANSFER_SRC,
        };
        self.transition(used, [used.layout, layout]);
        (self.driver.CmdCopyImageToBuffer)(
            self.commands,
            part.image,
            layout,
            place.buffer(),
            part.levels,
            regions.as_ptr(),
        );
        self.transition(used, [layout, used.layout]);
    }

    unsafe fn transition(self, used: &UsedImage, [old_layout, new_layout]: [u32; 2]) {
        if old_layout == new_layout {
            return;
        }
        let everything = (vk::STAGE_ALL, vk::MEMORY_READ | vk::MEMORY_WRITE);
        let barrier = vk::ImageMemoryBarrier {
            s_type: vk::IMAGE_MEMORY_BARRIER,
            p_next: null(),
            src_access_mask: EARLIER_WORK.1,
            dst_access_mask: everything.1,
            old_layout,
            new_layout,
            src_queue_family_index: vk::QUEUE_FAMILY_IGNORED,
            dst_queue_family_index: vk::QUEUE_FAMILY_IGNORED,
            image: used.part.image,
            subresource_range: vk::ImageSubresourceRange {
                aspect_mask: vk::ASPECT_COLOR,
                base_mip_level: used.part.first_level,
                level_count: used.part.levels,
                base_array_layer: used.part.first_layer,
                layer_count: used.part.layers,
            },
        };
        self.barrier(EARLIER_WORK, everything, &[barrier]);
    }
}
