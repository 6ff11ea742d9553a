//! The contents of a buffer or an image while a shader runs, and afterwards.

use std::collections::BTreeMap;
use std::ops::Range;

use super::races::Who;
use super::types::CELL;
use crate::reflect::Resource;
use crate::semantics::{Doubt, Kind, Number, Pointer, Scalar, Value};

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
                let byte = old
                    .number
                    .value
                    .bits()
                    .map(|bits| bits >> (8 * index) & 0xff);
                let number = Number::new(Value::from_bits(byte), BYTE);
                self.written.insert(at + index, Written { number, ..old });
            }
        }
        self.written.insert(offset, new);
    }

    pub fn into_output(self, resource: &Resource) -> Output {
        let written = self.written.into_iter();
        Output {
            name: resource.name.clone(),
            before: resource.bytes.clone(),
            written: written.map(|(at, written)| (at, written.number)).collect(),
            is_unspecified: self.is_unspecified,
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
    let mut bytes = ty.read_bits(&before[offset..]).to_le_bytes();
    let mut doubt: Option<Doubt> = None;
    for (at, number) in near.filter(|(at, number)| at + number.ty.bytes() > offset) {
        if at == offset && number.ty.bits == ty.bits {
            return number.reinterpret(ty);
        }
        match number.value.bits() {
            Ok(bits) => {
                let parts = (at..).zip(bits.to_le_bytes()).take(number.ty.bytes());
                for (place, byte) in parts.filter(|part| (offset..offset + 8).contains(&part.0)) {
                    bytes[place - offset] = byte;
                }
            }
            Err(Doubt::Unspecified) => doubt = doubt.or(Some(Doubt::Unspecified)),
            Err(undefined) => doubt = Some(undefined),
        }
    }
    doubt.map_or(Value::Exact(ty.read_bits(&bytes)), Value::Doubt)
}
