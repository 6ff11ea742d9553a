//! The copies that record one dispatch: what they take, and where in staging memory they put it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::bound::{Bound, Reach, UsedImage, UsedSpan};
use crate::descriptors::Descriptors;
use crate::journal::{Journal, Skip};
use crate::json::{Object, object};
use crate::resources::{Buffer, Pin, Resources, Span};
use crate::staging::{ALIGNMENT, Place};

/// A step's place starts with its two marks and the counts of an indirect dispatch. Its copies follow.
pub const STARTED: u64 = 0;
pub const DONE: u64 = 4;
pub const INDIRECT_GROUPS: u64 = 8;
pub const HEADER: u64 = ALIGNMENT;

/// Which buffers a dispatch reaches through addresses, or through descriptors that are written
/// later, is not known when its copies are planned. So it takes this much of those that it might.
const GUESSED_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub enum Groups {
    Direct { base: [u32; 3], counts: [u32; 3] },
    Indirect(Span),
}

pub enum Source {
    Span(Span),
    Image(UsedImage),
}

pub struct Piece {
    pub source: Source,
    pub length: u64,
    /// Where the copies go. There is a second one if the dispatch may write.
    pub before: u64,
    pub after: Option<u64>,
}

pub struct Probe {
    pub groups: Groups,
    pub pieces: Vec<Piece>,
    /// Of staging memory.
    pub size: u64,
    /// How often it has been submitted.
    pub runs: AtomicU64,
    bound: Bound,
    reach: Reach,
    has_addresses: bool,
    _pins: Vec<Arc<Pin>>,
}

impl Probe {
    pub fn new(groups: Groups, bound: &Bound, reach: Reach, resources: &Resources) -> Self {
        let needs = bound.pipeline.as_ref().and_then(|it| it.needs().ok());
        let has_addresses = needs.is_some_and(|needs| needs.has_addresses);
        let mut spans = reach.spans.clone();
        if has_addresses || reach.can_change {
            let is_candidate = |buffer: &Buffer| {
                has_addresses && buffer.address.get().is_some()
                    || reach.can_change && buffer.is_bindable
            };
            spans.extend(guess(resources, is_candidate, &bound.push_constants));
        }
        let loose = spans.iter().filter(|used| used.is_loose);
        let pins = loose.flat_map(|used| used.span.buffer.pins()).collect();

        let (mut pieces, mut size) = (Vec::new(), HEADER);
        let mut add = |source, length: u64, is_written: bool| {
            let room = length.next_multiple_of(ALIGNMENT);
            pieces.push(Piece {
                source,
                length,
                before: size,
                after: is_written.then_some(size + room),
            });
            size += if is_written { 2 * room } else { room };
        };
        for used in merged(spans) {
            let length = used.span.length;
            add(Source::Span(used.span), length, used.is_written);
        }
        for &used in &reach.images {
            add(Source::Image(used), used.part.bytes(), used.is_written);
        }
        Self {
            groups,
            pieces,
            size,
            runs: AtomicU64::new(0),
            bound: bound.clone(),
            reach,
            has_addresses,
            _pins: pins,
        }
    }

    /// The descriptors as they are at a submission.
    pub fn views(&self, descriptors: &Descriptors) -> Result<Vec<Object>, Skip> {
        if !self.reach.can_change {
            return Ok(self.reach.describe());
        }
        let reach = self.bound.reach(descriptors)?;
        if !reach.spans.iter().all(|used| self.covers(used)) {
            return Err(
                "a descriptor was updated after binding, to a buffer that was not copied".into(),
            );
        }
        Ok(reach.describe())
    }

    fn covers(&self, used: &UsedSpan) -> bool {
        self.pieces.iter().any(|piece| match &piece.source {
            Source::Span(own) => {
                Arc::ptr_eq(&own.buffer, &used.span.buffer)
                    && own.offset <= used.span.offset
                    && used.span.end() <= own.end()
                    && (piece.after.is_some() || !used.is_written)
            }
            Source::Image(_) => false,
        })
    }

    /// Every buffer that has an address, so that a pointer to one that was not copied is noticed.
    pub fn addresses(&self, resources: &Resources) -> Vec<Object> {
        if !self.has_addresses {
            return Vec::new();
        }
        let mut all = Vec::new();
        for buffer in resources.buffers.values().filter(|it| it.is_alive()) {
            if let Some(&address) = buffer.address.get() {
                let whole = UsedSpan::whole(buffer);
                let copied = whole.span.describe().filter(|_| self.covers(&whole));
                let described = object! { address: address, length: buffer.size, copied: copied };
                all.push((address, described));
            }
        }
        all.sort_by_key(|entry| entry.0);
        all.into_iter().map(|entry| entry.1).collect()
    }

    /// Moves the copies to the journal, and adds them to the description of a run.
    pub unsafe fn store(
        &self,
        run: Object,
        place: &Place,
        is_done: bool,
        journal: &mut Journal,
    ) -> Result<Object, Skip> {
        let (mut memory, mut images) = (Vec::new(), Vec::new());
        for piece in &self.pieces {
            let mut store = |offset| journal.store(place.bytes(offset, piece.length));
            let before = store(piece.before)?;
            let after = piece.after.filter(|_| is_done).map(store).transpose()?;
            let contents = object! { before: before, after: after };
            match &piece.source {
                Source::Span(span) => {
                    memory.push(object! { span: span.describe(), contents: contents });
                }
                Source::Image(UsedImage { part, .. }) => images.push(object! {
                    extent: part.extent,
                    layers: part.layers,
                    levels: part.levels,
                    contents: contents,
                }),
            }
        }
        let (base, counts) = match self.groups {
            Groups::Direct { base, counts } => (base, counts),
            Groups::Indirect(_) => {
                let (words, _) = place.bytes(INDIRECT_GROUPS, 12).as_chunks();
                let counts = [0, 1, 2].map(|axis| u32::from_ne_bytes(words[axis]));
                ([0; 3], counts)
            }
        };
        let run = run.with("groups", counts).with("base", base);
        let run = run.with("push", &self.bound.push_constants);
        Ok(run.with("memory", memory).with("images", images))
    }
}

impl UsedSpan {
    fn whole(buffer: &Arc<Buffer>) -> Self {
        Self {
            span: Span::new(buffer, 0, buffer.size),
            is_written: true,
            is_loose: true,
        }
    }
}

/// The candidates that a push constant points into, and then the smallest of the others.
fn guess(
    resources: &Resources,
    is_candidate: impl Fn(&Buffer) -> bool,
    push_constants: &[u8],
) -> Vec<UsedSpan> {
    let windows = push_constants.windows(8).step_by(4);
    let pushed = Vec::from_iter(
        windows
            .flat_map(<[u8; 8]>::try_from)
            .map(u64::from_ne_bytes),
    );
    let mut buffers = Vec::from_iter(resources.buffers.values());
    buffers.retain(|it| is_candidate(it) && it.is_alive() && it.place().is_ok());
    buffers.sort_by_key(|buffer| (buffer.size, buffer.handle));
    let mut room = GUESSED_BYTES;
    let mut taken = Vec::new();
    for buffer in buffers {
        let holds = |start: &u64| (pushed.iter()).any(|it| it.wrapping_sub(*start) < buffer.size);
        if buffer.address.get().is_some_and(holds) {
            taken.push(UsedSpan::whole(buffer));
        } else if buffer.size <= room {
            room -= buffer.size;
            taken.push(UsedSpan::whole(buffer));
        }
    }
    taken
}

/// Joins the spans of one buffer that overlap, and drops the empty ones.
fn merged(mut spans: Vec<UsedSpan>) -> Vec<UsedSpan> {
    spans.retain(|used| used.span.length > 0);
    spans.sort_by_key(|used| (used.span.buffer.handle, used.span.offset));
    spans.dedup_by(|next, kept| {
        let overlaps =
            Arc::ptr_eq(&kept.span.buffer, &next.span.buffer) && next.span.offset < kept.span.end();
        if overlaps {
            kept.span.length = kept.span.end().max(next.span.end()) - kept.span.offset;
            kept.is_written |= next.is_written;
        }
        overlaps
    });
    spans
}
