//! What a buffer may hold between two commands.
//!
//! After a run on a device that is just bytes. After the interpreter a number may also be a range,
//! or unspecified. The bytes then hold one value that the range allows, or what was there before.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::reflect::Bytes;
use crate::semantics::{NotFinite, Number, Scalar, Value};

/// The bytes of the widest number.
const WIDEST: usize = 8;

#[derive(Clone)]
pub(super) struct Memory {
    pub bytes: Bytes,
    /// The ranges, and the NaNs whose bits are open, by offset. No two overlap.
    ranges: BTreeMap<usize, Number>,
    /// For each byte, or empty if none is.
    is_unspecified: Vec<bool>,
}

impl Memory {
    pub fn new(bytes: Bytes) -> Self {
        Self {
            bytes,
            ranges: BTreeMap::new(),
            is_unspecified: Vec::new(),
        }
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        let place = offset..offset + bytes.len();
        self.drop_ranges(place.clone());
        if let Some(flags) = self.is_unspecified.get_mut(place.clone()) {
            flags.fill(false);
        }
        if self.bytes[place.clone()] != *bytes {
            self.bytes.edit()[place].copy_from_slice(bytes);
        }
    }

    pub fn write_number(&mut self, offset: usize, number: Number) {
        let ty = number.ty;
        let bits = match number.value {
            Value::Exact(bits) => bits,
            Value::Range(range) => ty.encode(range.low.midpoint(range.high) + 0.0),
            Value::NotFinite(NotFinite::Nan) => ty.encode(f64::NAN),
            _ => return self.forget(offset..offset + ty.bytes()),
        };
        self.write(offset, &bits.to_le_bytes()[..ty.bytes()]);
        if number.value.bits().is_err() {
            self.ranges.insert(offset, number);
        }
    }

    pub fn forget(&mut self, place: Range<usize>) {
        self.drop_ranges(place.clone());
        self.mark(place);
    }

    fn mark(&mut self, place: Range<usize>) {
        self.is_unspecified.resize(self.bytes.len(), false);
        self.is_unspecified[place].fill(true);
    }

    /// What is left of a range that is partly overwritten may be anything.
    fn drop_ranges(&mut self, place: Range<usize>) {
        for (start, number) in Vec::from_iter(self.ranges_in(place.clone())) {
            self.ranges.remove(&start);
            let end = start + number.ty.bytes();
            if start < place.start || end > place.end {
                self.mark(start..end);
            }
        }
    }

    /// Those that have a byte there.
    pub fn ranges_in(&self, place: Range<usize>) -> impl Iterator<Item = (usize, Number)> {
        let near = self
            .ranges
            .range(place.start.saturating_sub(WIDEST)..place.end);
        near.map(|(&start, &number)| (start, number))
            .filter(move |(start, number)| start + number.ty.bytes() > place.start)
    }

    pub fn has_unspecified(&self, place: Range<usize>) -> bool {
        (self.is_unspecified.get(place)).is_some_and(|flags| flags.contains(&true))
    }

    pub fn is_exact(&self, place: Range<usize>) -> bool {
        !self.has_unspecified(place.clone()) && self.ranges_in(place).next().is_none()
    }

    /// A range that is read as another type is unspecified.
    pub fn read(&self, offset: usize, ty: Scalar) -> Number {
        let place = offset..offset + ty.bytes();
        let value = match self.ranges_in(place.clone()).next() {
            _ if self.has_unspecified(place) => Value::UNSPECIFIED,
            None => Value::Exact(ty.read_bits(&self.bytes[offset..])),
            Some((start, number)) if (start, number.ty) == (offset, ty) => number.value,
            Some(_) => Value::UNSPECIFIED,
        };
        Number::new(value, ty)
    }

    /// Whether the bytes from `offset` on may be these, if that is known. One that is wrong
    /// decides it, whatever the others are.
    pub fn may_be(&self, offset: usize, wanted: &[u8]) -> Option<bool> {
        let place = offset..offset + wanted.len();
        let is_wrong = |at: usize| self.bytes[at] != wanted[at - offset];
        if (place.clone()).any(|at| is_wrong(at) && self.is_exact(at..at + 1)) {
            return Some(false);
        }
        let mut is_known = !self.has_unspecified(place.clone());
        for (start, number) in self.ranges_in(place.clone()) {
            let own = start..start + number.ty.bytes();
            let byte = |at: usize| match place.contains(&at) {
                true => wanted[at - offset],
                false => self.bytes[at],
            };
            let value = number.ty.read(&Vec::from_iter(own.clone().map(byte)));
            let is_allowed = match number.value {
                Value::Range(range) => range.contains(value),
                _ => value.is_nan(),
            };
            if !is_allowed && place.start <= own.start && own.end <= place.end {
                return Some(false);
            }
            is_known &= is_allowed;
        }
        is_known.then_some(true)
    }
}
