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
    pub const F32: Self = Self { kind: Kind::Float, bits: 32 };
    pub const I32: Self = Self { kind: Kind::Signed, bits: 32 };

    pub fn of(ty: &Inst) -> Option<Self> {
        let kind = match ty.op() {
            Op::TypeFloat => Kind::Float,
            _ if ty.is_signed() => Kind::Signed,
            _ => Kind::Unsigned,
        };
        ty.width().filter(|bits| matches!(bits, 8 | 16 | 32 | 64)).map(|bits| Self { kind, bits })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }
}
