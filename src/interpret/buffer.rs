//! The contents of a buffer or an image while a shader runs, and afterwards.

use std::collections::BTreeMap;
use std::ops::Range;

use super::addresses::halves;
use super::races::Who;
use super::types::CELL;
use crate::ir::Set;
use crate::reflect::{Alias, Bytes, Resource};
use crate::semantics::{
    Bits, Controls, Doubt, Kind, NotFinite, Number, Pointer, Scalar, Value, mask,
};

pub const ADDRESS: Scalar = Scalar {
    kind: Kind::Unsigned,
    bits: 64,
};
const BYTE: Scalar = Scalar {
    kind: Kind::Unsigned,
    bits: 8,
};

/// What has been written over the first contents of a memory; see [`Alias`].
#[derive(Clone, Default)]
pub(super) struct Buffer {
    /// By offset. No two overlap.
    pub written: BTreeMap<usize, Written>,
    /// Whether anything may have been written anywhere in it.
    pub is_unspecified: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Written {
    pub number: Number,
    pub who: Who,
    pub step: Option<u32>,
    /// The index of the one through which it was written.
    pub resource: u32,
}

/// What a resource may hold after a run.
pub struct Output {
    pub name: String,
    /// The contents before the run, which stay where nothing is written.
    pub before: Bytes,
    /// By offset. No two overlap.
    pub written: BTreeMap<usize, Number>,
    /// Whether it may hold anything at all.
    pub is_unspecified: bool,
    /// Whether what is not written may be anything, since workgroups have been left out.
    pub is_partial: bool,
    /// The offsets of the numbers that were written through another resource, and are judged there.
    pub(super) foreign: Set<usize>,
    /// How strictly its floats are compared.
    pub(super) controls: Controls,
}

impl Buffer {
    /// One for each resource, of which those that begin a memory are used. At first, only the addresses
    /// stand out from the bytes.
    pub fn of_all(resources: &[Resource], aliases: &[Alias]) -> Vec<Self> {
        let mut all = Vec::from_iter(resources.iter().map(|_| Self::default()));
        for (index, (resource, alias)) in (0..).zip(resources.iter().zip(aliases)) {
            for link in &resource.links {
                let target = resources.iter().position(|other| other.name == link.target);
                let pointer = Pointer {
                    object: target.map_or(u32::MAX, |index| index as u32),
                    offset: u32::try_from(link.target_offset).ok(),
                    layout: CELL,
                };
                let address = Written {
                    number: Number::new(Value::Pointer(pointer), ADDRESS),
                    who: Who::default(),
                    step: None,
                    resource: index,
                };
                all[alias.memory].write(alias.start + link.offset, address);
            }
        }
        all
    }

    /// The number at `offset`, whose first contents are at the start of `before`.
    pub fn read(&self, before: &[u8], offset: usize, ty: Scalar) -> Value {
        if self.is_unspecified {
            return Value::UNSPECIFIED;
        }
        let near = self.written.range(reach(offset, ty));
        read(
            before,
            near.map(|(&at, written)| (at, written.number)),
            offset,
            ty,
        )
    }

    /// What has been written over any part of a number. It is looked for only once it is asked for.
    pub fn overlapping(&self, offset: usize, ty: Scalar) -> impl Iterator<Item = &Written> {
        let near = std::iter::once(reach(offset, ty)).flat_map(|range| self.written.range(range));
        near.filter(move |(at, it)| *at + it.number.ty.bytes() > offset)
            .map(|(_, it)| it)
    }

    pub fn write(&mut self, offset: usize, new: Written) {
        let bytes = offset..offset + new.number.ty.bytes();
        let overlaps = |at: usize, old: &Written| at + old.number.ty.bytes() > bytes.start;
        // What is partly overwritten lives on as single bytes.
        while let Some((&at, &old)) =
            (self.written.range(reach(offset, new.number.ty))).find(|(at, old)| overlaps(**at, old))
        {
            self.written.remove(&at);
            for index in (0..old.number.ty.bytes()).filter(|index| !bytes.contains(&(at + index))) {
                let bits = old.number.to_bits();
                let byte = bits.map_or_else(Value::Doubt, |bits| bits.part(8 * index as u32, BYTE));
                let number = Number::new(byte, BYTE);
                self.written.insert(at + index, Written { number, ..old });
            }
        }
        self.written.insert(offset, new);
    }

    /// Puts the numbers that are packed in a word in its place, so that each is compared as what it is.
    pub fn split_packed(&mut self) {
        let is_packed = |written: &Written| matches!(written.number.value, Value::Packed { .. });
        let packed = self
            .written
            .iter()
            .filter(|(_, written)| is_packed(written));
        for offset in Vec::from_iter(packed.map(|(&offset, _)| offset)) {
            let whole = self.written[&offset];
            for (start, number) in whole.number.fields() {
                self.written
                    .insert(offset + start, Written { number, ..whole });
            }
        }
    }

    /// The output of the resource with this index, which is at `start` in this memory.
    pub fn into_output(
        self,
        resource: &Resource,
        index: usize,
        start: usize,
        mut controls: Controls,
    ) -> Output {
        // Float controls bind a shader's instructions, and not what becomes of a texel.
        if resource.is_target() || resource.shape.texel().is_some() {
            controls = Controls::default();
        }
        let own = start..start + resource.bytes.len();
        let (mut numbers, mut foreign) = (Vec::new(), Set::default());
        for (at, written) in self.written {
            let mut number = written.number.settled();
            if number.is_not_finite() && !controls.of(number.ty).keeps_infinities {
                number.value = Value::NotFinite(NotFinite::Any);
            }
            let mut add = |at: usize, number| {
                numbers.push((at - start, number));
                if written.resource as usize != index {
                    foreign.insert(at - start);
                }
            };
            let bytes = at..at + number.ty.bytes();
            if own.contains(&at) && bytes.end <= own.end {
                add(at, number);
                continue;
            }
            for at in bytes.filter(|at| own.contains(at)) {
                add(at, Number::new(Value::UNSPECIFIED, BYTE));
            }
        }
        Output {
            name: resource.name.clone(),
            before: resource.bytes.clone(),
            written: numbers.into_iter().collect(),
            is_unspecified: self.is_unspecified,
            is_partial: false,
            foreign,
            controls,
        }
    }
}

impl Output {
    pub(super) fn read(&self, offset: usize, ty: Scalar) -> Value {
        if self.is_unspecified || offset + ty.bytes() > self.before.len() {
            return Value::UNSPECIFIED;
        }
        let near = self.written.range(reach(offset, ty));
        read(
            &self.before[offset..],
            near.map(|(&at, &number)| (at, number)),
            offset,
            ty,
        )
    }
}

/// The offsets at which a number that overlaps this one can start.
fn reach(offset: usize, ty: Scalar) -> Range<usize> {
    offset.saturating_sub(ADDRESS.bytes() - 1)..offset + ty.bytes()
}

/// Reads the number at `offset`, with which `before` starts, and over which the numbers in `near` have been written.
fn read(
    before: &[u8],
    near: impl Iterator<Item = (usize, Number)>,
    offset: usize,
    ty: Scalar,
) -> Value {
    let mut bits = Ok(Bits::exact(ty.read_bits(before)));
    for (at, number) in near.filter(|(at, number)| at + number.ty.bytes() > offset) {
        if at == offset && number.ty.bits == ty.bits {
            return number.reinterpret(ty);
        }
        if let (Value::Pointer(_), 64, 32, Some(distance @ (0 | 4))) = (
            number.value,
            number.ty.bits,
            ty.bits,
            offset.checked_sub(at),
        ) {
            return halves(number.value)[distance / 4];
        }
        if number.value.is_undefined() {
            return number.value;
        }
        let start = 8 * (at as i32 - offset as i32);
        bits = bits.and_then(|bits| overlay(bits, number, start, ty));
    }
    bits.map_or_else(Value::Doubt, |bits| bits.part(0, ty))
}

/// The bits of a number of type `ty`, with those of another over them, which start at bit `start`.
fn overlay(under: Bits, over: Number, start: i32, ty: Scalar) -> Result<Bits, Doubt> {
    let moved = |bits: u64, by: i32| if by >= 0 { bits << by } else { bits >> -by };
    let covered = moved(mask(over.ty.bits), start) & mask(ty.bits);
    let over = over.to_bits()?.and(moved(covered, -start))?.shift(start)?;
    under.and(!covered)?.or(over)
}
