//! Makes up a buffer for each address that a shader can read.
//!
//! The buffer behind the address at byte 16 of `push` is called `push@16`. Addresses differ from run
//! to run, so they are no part of a resource's bytes, which hold zeros in their place.

use anyhow::{Context, Result};
use spirv::Decoration;

use super::{Inputs, Layout, Link, Resource, Shape, Source};

/// Past these, addresses are null. Linked structures have no other end.
const MAX_BUFFERS: usize = 64;
const MAX_DEPTH: usize = 4;

/// Adds the buffers that the resources point to, the nearest first.
pub(super) fn add_buffers(
    all: &mut Vec<Resource>,
    source: &Source,
    inputs: &Inputs,
    room: &mut usize,
) -> Result<()> {
    let most = all.len() + MAX_BUFFERS;
    let mut next = 0;
    while let Some(holder) = all.get(next) {
        let mut addresses = Vec::new();
        if holder.layout.has_addresses() && holder.name.matches('@').count() < MAX_DEPTH {
            let mut note = |offset, leaf: &Layout| {
                if let Layout::Pointer(ty) = leaf {
                    addresses.push((offset, *ty));
                }
            };
            holder.layout.visit_leaves(0..holder.bytes.len(), &mut note);
        }
        addresses.sort();
        addresses.dedup_by_key(|address| address.0);
        for (offset, pointer) in addresses.into_iter().take(most - all.len()) {
            let name = format!("{}@{offset}", all[next].name);
            let pointee = source.def(pointer)?.pointee();
            let pointee = pointee.context("spvmin cannot fill an untyped address")?;
            let mut layout = Layout::of(source, pointee).with_context(|| name.clone())?;
            let stride = source.decoration(pointer, None, Decoration::ArrayStride);
            if let Some(stride) = stride.filter(|&stride| stride as usize >= layout.size().max(1)) {
                layout = Layout::Repeat {
                    element: layout.into(),
                    stride: stride as usize,
                    count: None,
                };
            }
            let mut buffer = Resource::new(name.clone(), Shape::Addressed, vec![layout]);
            inputs.fill(&mut buffer, room)?;
            all[next].bytes.edit()[offset..][..8].fill(0);
            all[next].links.push(Link {
                offset,
                target: name,
                target_offset: 0,
            });
            all.push(buffer);
        }
        next += 1;
    }
    Ok(())
}
