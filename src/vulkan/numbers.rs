//! The scalar types of a shader's interface.

use spirv::Op;

use crate::ir::Inst;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Float,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub kind: Kind,
    /// 8, 16, 32 or 64.
    pub bits: u32,
}

impl Scalar {
    pub const F32: Self = Self {
        kind: Kind::Float,
        bits: 32,
    };
    pub const I32: Self = Self {
        kind: Kind::Signed,
        bits: 32,
    };

    pub fn of(ty: &Inst) -> Option<Self> {
        let kind = match ty.op() {
            Op::TypeFloat => Kind::Float,
            _ if ty.is_signed() => Kind::Signed,
            _ => Kind::Unsigned,
        };
        ty.width()
            .filter(|bits| matches!(bits, 8 | 16 | 32 | 64))
            .map(|bits| Self { kind, bits })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    /// The value at the start of `bytes`. A 64-bit integer may be rounded.
    pub fn read(self, bytes: &[u8]) -> f64 {
        let bits = bytes
            .iter()
            .take(self.bytes())
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match (self.kind, self.bits) {
            (Kind::Float, 16) => half::f16::from_bits(bits as u16).into(),
            (Kind::Float, 32) => f32::from_bits(bits as u32).into(),
            (Kind::Float, 64) => f64::from_bits(bits),
            (Kind::Signed, _) => ((bits << (64 - self.bits)) as i64 >> (64 - self.bits)) as f64,
            _ => bits as f64,
        }
    }

    /// The bits of a value, which must fit.
    pub fn encode(self, value: f64) -> u64 {
        match (self.kind, self.bits) {
            (Kind::Float, 16) => half::f16::from_f64(value).to_bits().into(),
            (Kind::Float, 32) => (value as f32).to_bits().into(),
            (Kind::Float, 64) => value.to_bits(),
            _ => value as i64 as u64,
        }
    }
}
