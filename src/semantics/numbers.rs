//! The types of single numbers, and their bits.

use spirv::Op;

use crate::ir::Inst;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Float,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub kind: Kind,
    /// 8, 16, 32 or 64, or 1 for a boolean.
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
    pub const U32: Self = Self {
        kind: Kind::Unsigned,
        bits: 32,
    };
    pub const BOOL: Self = Self {
        kind: Kind::Unsigned,
        bits: 1,
    };

    /// The type of an integer or a float.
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

    /// The same kind of number, in 32 bits.
    pub fn as_word(self) -> Self {
        Self { bits: 32, ..self }
    }

    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    /// The type of a boolean, an integer, or a float that is encoded as IEEE 754 says.
    pub fn computable(ty: &Inst) -> Option<Self> {
        match ty.op() {
            Op::TypeBool => Some(Self::BOOL),
            Op::TypeFloat if ty.has_float_encoding() || ty.width() == Some(8) => None,
            _ => Self::of(ty),
        }
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    /// The bits at the start of `bytes`.
    pub fn read_bits(self, bytes: &[u8]) -> u64 {
        let own = bytes.iter().take(self.bytes());
        own.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) & mask(self.bits)
    }

    /// The value at the start of `bytes`. A 64-bit integer may be rounded.
    pub fn read(self, bytes: &[u8]) -> f64 {
        self.decode(self.read_bits(bytes))
    }

    /// The value that some bits stand for. A 64-bit integer may be rounded.
    pub fn decode(self, bits: u64) -> f64 {
        match (self.kind, self.bits) {
            (Kind::Float, 16) => half::f16::from_bits(bits as u16).into(),
            (Kind::Float, 32) => f32::from_bits(bits as u32).into(),
            (Kind::Float, 64) => f64::from_bits(bits),
            (Kind::Signed, _) => sign_extend(bits, self.bits) as f64,
            _ => bits as f64,
        }
    }

    /// The shortest text that tells these bits from all others of the type.
    pub fn show(self, bits: u64) -> String {
        match (self.kind, self.bits) {
            (Kind::Float, 64) => format!("{:?}", self.decode(bits)),
            (Kind::Float, _) => format!("{:?}", self.decode(bits) as f32),
            (Kind::Signed, _) => sign_extend(bits, self.bits).to_string(),
            (Kind::Unsigned, _) => bits.to_string(),
        }
    }

    /// The bits of a value, which must fit.
    pub fn encode(self, value: f64) -> u64 {
        match (self.kind, self.bits) {
            (Kind::Float, 16) => half::f16::from_f64(value).to_bits().into(),
            (Kind::Float, 32) => (value as f32).to_bits().into(),
            (Kind::Float, 64) => value.to_bits(),
            _ => value as i64 as u64 & mask(self.bits),
        }
    }
}

/// The lowest `width` bits set.
pub fn mask(width: u32) -> u64 {
    u64::MAX
        .checked_shr(64u32.saturating_sub(width))
        .unwrap_or(0)
}

pub fn sign_extend(bits: u64, width: u32) -> i64 {
    let unused = 64u32.saturating_sub(width).min(63);
    (bits << unused) as i64 >> unused
}
