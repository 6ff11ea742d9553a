//! Edits of what the buffers and images hold, and of how long the buffers are.
//!
//! Values are edited as words of 32 bits, whatever the shader takes them for. A store offers its
//! words in a few parts, so that a sweep finds the parts that matter. The next sweep divides what
//! is left of them, and so on down to single words.

use std::ops::Range;

use super::change::Change;
use super::words::{Simpler, oddness, words};
use crate::case::{Guide, Snapshot};
use crate::ir::Set;
use crate::reflect::{Data, Shape, View};

const WORD: usize = 4;
/// The most edits that one store offers at a time.
const PARTS: usize = 32;

/// What the run shows to be of no use: views that the shader lacks, the ends of buffers that it does
/// not reach, and the bytes that it does not read.
pub fn unread(case: &Snapshot, guide: &Guide, data: &Data) -> Vec<Change> {
    let Ok((_, resources)) = guide.prepare(&case.case().modules) else {
        return Vec::new();
    };
    let mut changes = Vec::new();
    for name in data.views.keys() {
        if resources.iter().all(|resource| resource.name != *name) {
            changes.push(Change::Unbind(name.clone()));
        }
    }
    // The reads of a vertex stage, and those through an address, are not traced to a view.
    let Some((_, run)) = case.guided_run() else {
        return changes;
    };
    let Some(trace) = run
        .trace
        .as_ref()
        .filter(|_| data.draw.is_none() && data.pointers.is_empty())
    else {
        return changes;
    };
    let mut read: Vec<Vec<Range<usize>>> = vec![Vec::new(); data.stores.len()];
    for (index, resource) in resources.iter().enumerate() {
        let Some(view) = data.views.get(&resource.name) else {
            continue;
        };
        if !matches!(resource.shape, Shape::Buffer { .. } | Shape::PushConstants) {
            read[view.store].push(view.range());
            continue;
        }
        let mut end = resource.layout.size();
        for (&(_, offset), number) in trace.reads.range((index, 0)..(index + 1, 0)) {
            let start = view.offset + offset;
            read[view.store].push(start..start + number.ty.bytes());
            end = end.max(offset + number.ty.bytes());
        }
        let output = run.outputs.iter().find(|it| it.name == resource.name);
        if let Some((offset, number)) = output.and_then(|it| it.written.last_key_value()) {
            end = end.max(offset + number.ty.bytes());
        }
        let length = end.next_multiple_of(WORD).max(WORD);
        if length < view.length {
            changes.push(Change::Shorten(resource.name.clone(), length));
        }
    }
    for (store, ranges) in read.into_iter().enumerate() {
        let bytes = &data.stores[store].bytes;
        let mut gaps = gaps_between(ranges, bytes.len());
        gaps.retain(|gap| bytes[gap.clone()].iter().any(|&byte| byte != 0));
        if !gaps.is_empty() {
            changes.push(Change::Zero(store, gaps));
        }
    }
    changes
}

fn gaps_between(mut ranges: Vec<Range<usize>>, length: usize) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    let (mut gaps, mut start) = (Vec::new(), 0);
    for range in ranges.into_iter().chain(std::iter::once(length..length)) {
        if start < range.start.min(length) {
            gaps.push(start..range.start.min(length));
        }
        start = start.max(range.end);
    }
    gaps
}

/// For where a run does not show what is needed.
pub fn halves(data: &Data) -> Vec<Change> {
    const SHORTEST: usize = 16;
    let mut changes = Vec::new();
    for (name, view) in &data.views {
        let length = (view.length / 2).next_multiple_of(SHORTEST);
        if view.format.is_none() && (SHORTEST..view.length).contains(&length) {
            changes.push(Change::Shorten(name.clone(), length));
        }
    }
    changes
}

pub fn nonzero_parts(data: &Data) -> Vec<Change> {
    let parts = parts(data, |word| word != 0).into_iter();
    Vec::from_iter(parts.map(|(store, part)| Change::Zero(store, vec![part])))
}

pub fn odd_parts(data: &Data) -> Vec<Change> {
    let mut changes = Vec::new();
    for simpler in [Simpler::One, Simpler::Rounded] {
        for (store, part) in parts(data, |word| oddness(simpler.of(word)) < oddness(word)) {
            changes.push(Change::Simplify(store, part, simpler));
        }
    }
    changes
}

/// For each store, ranges of bytes that share out the chosen words evenly.
fn parts(data: &Data, is_chosen: impl Fn(u32) -> bool) -> Vec<(usize, Range<usize>)> {
    let mut parts = Vec::new();
    for (index, store) in data.stores.iter().enumerate() {
        let chosen = words(&store.bytes)
            .enumerate()
            .filter(|word| is_chosen(word.1));
        let offsets = Vec::from_iter(chosen.map(|word| word.0 * WORD));
        for part in offsets.chunks(offsets.len().div_ceil(PARTS).max(1)) {
            parts.push((index, part[0]..part[part.len() - 1] + WORD));
        }
    }
    parts
}

pub fn apply(change: &Change, data: &mut Data) {
    match change {
        Change::Unbind(name) => {
            data.views.remove(name);
        }
        Change::Shorten(name, length) => {
            if let Some(view) = data.views.get_mut(name) {
                view.length = view.length.min(*length);
            }
        }
        Change::Zero(store, ranges) => {
            let bytes = data.stores[*store].bytes.edit();
            ranges.iter().for_each(|range| bytes[range.clone()].fill(0));
        }
        Change::Simplify(store, range, simpler) => {
            for word in data.stores[*store].bytes.edit()[range.clone()]
                .as_chunks_mut()
                .0
            {
                *word = simpler.of(u32::from_le_bytes(*word)).to_le_bytes();
            }
        }
        _ => unreachable!("that is no change of the contents"),
    }
}

/// Cuts each buffer after the last of its views, and empties the stores to which nothing leads.
/// They keep their places, so that the edits of the others keep their names.
pub fn drop_unreachable(data: &mut Data) {
    let mut addressed = Set::default();
    let mut pending = Vec::from_iter(data.views.values().map(|view| view.store));
    while let Some(store) = pending.pop() {
        for pointer in data
            .pointers
            .iter()
            .filter(|pointer| pointer.store == store)
        {
            if addressed.insert(pointer.target) {
                pending.push(pointer.target);
            }
        }
    }
    for (index, store) in data.stores.iter_mut().enumerate() {
        let views = data.views.values().filter(|view| view.store == index);
        let end = views
            .map(View::range)
            .map(|range| range.end)
            .max()
            .unwrap_or(0);
        if end < store.bytes.len() && !addressed.contains(&index) {
            store.bytes = store.bytes[..end].to_vec().into();
            store.image = None;
        }
    }
    data.pointers
        .retain(|pointer| pointer.offset + 8 <= data.stores[pointer.store].bytes.len());
    data.samplers
        .retain(|_, _| data.stores.iter().any(|store| store.image.is_some()));
}
