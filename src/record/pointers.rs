//! Finds the buffer addresses in a dispatch's data, and so the buffers that it can reach.
//!
//! An address is eight bytes whose value lies within a buffer. Plain numbers can look like that too,
//! so the search keeps to where the module's types allow one:
//!
//! - In a bound block: at a pointer. If the module makes pointers of integers, also at an integer of
//!   64 bits, or at two of 32 bits that are outside a runtime array.
//! - In a buffer that is reached by its address, which has no one type: at every multiple of eight,
//!   if any type that is pointed to could hold an address.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use spirv::{Op, StorageClass};

use super::format::{Addressed, Span};
use crate::ir::{Id, Inst};
use crate::reflect::{Bytes, Layout, Source};
use crate::semantics::{Kind, Scalar};

/// A bound block.
pub struct Holder {
    pub span: Span,
    pub layout: Layout,
}

#[derive(Default)]
pub struct Pointers {
    /// By the place of each: the buffer that it points into, and how far.
    pub found: BTreeMap<Span, (Span, u64)>,
    pub buffers: BTreeSet<Span>,
    /// The buffers that have not been searched.
    open: Vec<Span>,
}

impl Pointers {
    pub fn find<'a>(
        roots: impl Iterator<Item = &'a Holder>,
        source: &Source,
        all: &[Addressed],
        read: &dyn Fn(Span) -> Result<Bytes>,
    ) -> Result<Self> {
        let facts = &source.facts;
        let is_address = |ty: &Inst| {
            matches!(ty.op(), Op::TypePointer | Op::TypeUntypedPointerKHR)
                && ty.storage_class() == Some(StorageClass::PhysicalStorageBuffer)
        };
        let types = Vec::from_iter(facts.globals().filter(|ty| is_address(ty)));
        let mut pointers = Self::default();
        if types.is_empty() {
            return Ok(pointers);
        }
        let is_pointer = |id: Id| facts.type_def(id).is_some_and(is_address);
        let converts = facts.module().insts().iter().any(|inst| {
            matches!(inst.op(), Op::ConvertUToPtr | Op::Bitcast)
                && inst.result().is_some_and(is_pointer)
                && !inst.arg_ids().any(is_pointer)
        });
        let is_integer =
            |scalar: Scalar, bits| converts && scalar.kind != Kind::Float && scalar.bits == bits;

        for Holder { span, layout } in roots {
            if !converts && !layout.has_addresses() {
                continue;
            }
            let bytes = read(*span)?;
            let is_open = !layout.open_lengths(bytes.len()).is_empty();
            let fixed_end = layout.size().saturating_sub(usize::from(is_open) * 4);
            let mut places = Vec::new();
            layout.visit_leaves(0..bytes.len(), &mut |offset, leaf| match *leaf {
                Layout::Pointer(_) => places.push((offset, true)),
                Layout::Scalar(scalar)
                    if is_integer(scalar, 64)
                        || is_integer(scalar, 32) && offset + 8 <= fixed_end =>
                {
                    places.push((offset, false));
                }
                _ => {}
            });
            for (offset, is_typed) in places {
                let Some(&word) = bytes[offset..].first_chunk() else {
                    continue;
                };
                let address = u64::from_le_bytes(word);
                if !pointers.add(*span, offset, address, all)? && is_typed && address != 0 {
                    bail!("the shader is given the address {address:#x}, which is in no buffer");
                }
            }
        }

        let holds_addresses =
            |layout: Layout| layout.has_addresses() || layout.has(&|scalar| is_integer(scalar, 64));
        let pointee = |ty: &&Inst| Layout::of(source, ty.pointee()?).ok();
        if (types.iter().map(pointee)).any(|layout| layout.map_or(converts, holds_addresses)) {
            while let Some(buffer) = pointers.open.pop() {
                for (index, &word) in read(buffer)?.as_chunks().0.iter().enumerate() {
                    pointers.add(buffer, 8 * index, u64::from_le_bytes(word), all)?;
                }
            }
        }
        Ok(pointers)
    }

    /// Whether the address is in a buffer, or just past its end.
    fn add(&mut self, holder: Span, at: usize, address: u64, all: &[Addressed]) -> Result<bool> {
        let earlier = &all[..all.partition_point(|buffer| buffer.address <= address)];
        // Buffers that share memory may overlap.
        let mut nearest = earlier.iter().rev().take(8);
        let holds = |buffer: &&Addressed| address.wrapping_sub(buffer.address) <= buffer.length;
        let Some(buffer) = nearest.find(holds) else {
            return Ok(false);
        };
        let Some(copied) = buffer.copied else {
            bail!(
                "the shader is given the address of a buffer of {} bytes that was not copied",
                buffer.length
            );
        };
        let place = Span {
            start: holder.start + at as u64,
            length: 8,
            ..holder
        };
        (self.found).insert(place, (copied, address - buffer.address));
        if self.buffers.insert(copied) {
            self.open.push(copied);
        }
        Ok(true)
    }
}
