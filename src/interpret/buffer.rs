//! The contents of a buffer or an image while a shader runs, and afterwards.

use std::collections::BTreeMap;
use std::ops::Range;

use super::races::Who;
use super::types::CELL;
use crate::reflect::Resource;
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

/// What has been written over a resource's first contents.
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
}

/// What a resource may hold after a run.
pub struct Output {
    pub name: String,
    /// The contents before the run, which stay where nothing is written.
    pub before: Vec<u8>,
    /// By offset. No two overlap.
    pub written: BTreeMap<usize, Number>,
    /// Whether it may hold anything at all.
    pub is_unspecified: bool,
    /// How strictly its floats are compared.
    pub(super) controls: Controls,
}

impl Buffer {
    /// At first, only the addresses stand out from the bytes.
    pub fn new(resource: &Resource, all: &[Resource]) -> Self {
        let mut written = BTreeMap::new();
        for link in &resource.links {
            let target = all.iter().position(|other| other.name == link.target);
            let pointer = Pointer {
                object: target.map_or(u32::MAX, |index| index as u32),
                offset: Some(0),
                layout: CELL,
            };
            let address = Written {
                number: Number::new(Value::Pointer(pointer), ADDRESS),
                who: Who::default(),
                step: None,
            };
            written.insert(link.offset, address);
        }
        Self {
            written,
            is_unspecified: false,
        }
    }

    /// The number at `offset`, which must lie within `before`.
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

    pub fn into_output(self, resource: &Resource, mut controls: Controls) -> Output {
        // Float controls bind a shader's instructions, and not what becomes of a texel.
        if resource.is_target() || resource.shape.texel().is_some() {
            controls = Controls::default();
        }
        let settle = |(at, written): (usize, Written)| {
            let mut number = written.number.settled();
            if number.is_not_finite() && !controls.of(number.ty).keeps_infinities {
                number.value = Value::NotFinite(NotFinite::Any);
            }
            (at, number)
        };
        Output {
            name: resource.name.clone(),
            before: resource.bytes.clone(),
            written: self.written.into_iter().map(settle).collect(),
            is_unspecified: self.is_unspecified,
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
            &self.before,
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

/// Reads a number from bytes over which the numbers in `near` have been written.
fn read(
    before: &[u8],
    near: impl Iterator<Item = (usize, Number)>,
    offset: usize,
    ty: Scalar,
) -> Value {
    let mut bits = Ok(Bits::exact(ty.read_bits(&before[offset..])));
    for (at, number) in near.filter(|(at, number)| at + number.ty.bytes() > offset) {
        if at == offset && number.ty.bits == ty.bits {
            return number.reinterpret(ty);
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
