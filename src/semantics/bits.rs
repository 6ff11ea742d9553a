//! The bits of numbers that are known only as ranges.
//!
//! `floatBitsToUint(x)` and `packHalf2x16(v)` give an integer that no range of integers describes.
//! It is kept as two patterns of bits, made of *fields* of one type. Each field lies between that of
//! the first pattern and that of the second, and is *open* if those differ. Masks, shifts and casts
//! keep this knowledge for as long as they move each open field whole.

use super::{Doubt, Interval, Number, Scalar, Value, mask};

#[derive(Clone, Copy)]
pub struct Bits {
    ends: [u64; 2],
    /// It has no meaning while no field is open.
    field: Scalar,
}

impl Bits {
    pub fn exact(bits: u64) -> Self {
        Self {
            ends: [bits; 2],
            field: Scalar::U32,
        }
    }

    /// The mask of each open field.
    fn open_fields(self) -> impl Iterator<Item = u64> {
        let (differences, width) = (self.ends[0] ^ self.ends[1], self.field.bits);
        let starts = (0..64).step_by(width as usize);
        let fields = starts.map(move |start| mask(width) << start);
        fields.filter(move |field| field & differences != 0)
    }

    fn open_bits(self) -> u64 {
        self.open_fields().fold(0, |all, field| all | field)
    }

    fn is_exact(self) -> bool {
        self.ends[0] == self.ends[1]
    }

    fn map(self, function: impl Fn(u64) -> u64) -> Self {
        let ends = self.ends.map(function);
        Self { ends, ..self }
    }

    pub fn and(self, kept: u64) -> Result<Self, Doubt> {
        let is_cut = |field: u64| field & kept != 0 && field & kept != field;
        if !self.is_exact() && self.open_fields().any(is_cut) {
            return Err(Doubt::Unspecified);
        }
        Ok(self.map(|end| end & kept))
    }

    pub fn or(self, other: Self) -> Result<Self, Doubt> {
        if self.is_exact() && other.is_exact() {
            return Ok(Self::exact(self.ends[0] | other.ends[0]));
        }
        let (own_open, other_open) = (self.open_bits(), other.open_bits());
        let overlaps =
            own_open & (other.ends[0] | other_open) != 0 || other_open & self.ends[0] != 0;
        let is_mixed = own_open != 0 && other_open != 0 && self.field != other.field;
        if overlaps || is_mixed {
            return Err(Doubt::Unspecified);
        }
        Ok(Self {
            ends: [0, 1].map(|end| self.ends[end] | other.ends[end]),
            field: if own_open != 0 {
                self.field
            } else {
                other.field
            },
        })
    }

    /// Shifts to the left, or to the right for a negative count.
    pub fn shift(self, by: i32) -> Result<Self, Doubt> {
        if !self.is_exact() && !by.unsigned_abs().is_multiple_of(self.field.bits) {
            return Err(Doubt::Unspecified);
        }
        Ok(self.map(|end| if by >= 0 { end << by } else { end >> -by }))
    }

    /// The number of type `ty` whose lowest bit is at `start`.
    pub fn part(self, start: u32, ty: Scalar) -> Value {
        let kept = self.and(mask(ty.bits) << start);
        match kept.and_then(|kept| kept.shift(-(start as i32))) {
            Err(doubt) => doubt.into(),
            Ok(part) if part.is_exact() => Value::Exact(part.ends[0]),
            Ok(Self { ends, field }) if field == ty => {
                Value::Range(Interval::new(ty.decode(ends[0]), ty.decode(ends[1])))
            }
            Ok(Self { ends, field }) => Value::Packed {
                ends,
                kind: field.kind,
                width: field.bits as u8,
            },
        }
    }
}

impl Number {
    pub fn to_bits(self) -> Result<Bits, Doubt> {
        match self.value {
            Value::Range(Interval { low, high, .. }) => {
                // The sign of a computed zero is open.
                let low = if low == 0.0 { -0.0 } else { low };
                let high = if high == 0.0 { 0.0 } else { high };
                let ends = [low, high].map(|end| self.ty.encode(end));
                let field = self.ty;
                Ok(Bits { ends, field })
            }
            Value::Packed { ends, kind, width } => {
                let bits = width.into();
                let field = Scalar { kind, bits };
                Ok(Bits { ends, field })
            }
            value => value.bits().map(Bits::exact),
        }
    }

    /// The same bits as another type of the same width.
    pub fn reinterpret(self, ty: Scalar) -> Value {
        match self.value {
            Value::Range(_) | Value::Packed { .. } if ty != self.ty => self
                .to_bits()
                .map_or_else(Value::Doubt, |bits| bits.part(0, ty)),
            value => value,
        }
    }

    /// The numbers that are packed in this one, each with its offset in bytes; or else itself.
    pub fn fields(self) -> impl Iterator<Item = (usize, Self)> {
        let packed = match self.value {
            Value::Packed { .. } => self.to_bits().ok(),
            _ => None,
        };
        let ty = packed.map_or(self.ty, |bits| bits.field);
        let starts = (0..self.ty.bits).step_by(ty.bits as usize);
        starts.map(move |start| {
            let value = packed.map_or(self.value, |bits| bits.part(start, ty));
            (start as usize / 8, Self::new(value, ty))
        })
    }
}
