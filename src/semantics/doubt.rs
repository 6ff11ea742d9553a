//! Why a value is not known.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    /// Correct devices may differ, through no fault of the shader.
    Unspecified,
    /// The shader is at fault if this value has any effect.
    Undefined {
        cause: Cause,
        /// The step of the interpreter that made it.
        origin: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NeverWritten,
    Undef,
    OversizedShift,
    ZeroDivisor,
    Overflow,
    NegativeRemainder,
    BitField,
    Domain,
    Conversion,
    Index { index: i32, length: u32 },
    DescriptorIndex { index: i32, length: u32 },
    Address,
    Texel,
    InactiveInvocation,
    NotUniform,
}

impl From<Cause> for Doubt {
    fn from(cause: Cause) -> Self {
        Self::Undefined {
            cause,
            origin: None,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NeverWritten => "a value that was never written",
            Self::Undef => "an undefined value",
            Self::OversizedShift => "a shift by the width or more",
            Self::ZeroDivisor => "a division by zero",
            Self::Overflow => "an overflow",
            Self::NegativeRemainder => "a remainder with a negative operand",
            Self::BitField => "a bit field that does not fit",
            Self::Domain => "a function outside its domain",
            Self::Conversion => "a float that does not fit its integer type",
            Self::Index { index, length } => {
                return write!(f, "an index out of range ({index}, of {length} elements)");
            }
            Self::DescriptorIndex { index, length } => {
                return write!(
                    f,
                    "an index out of range ({index}, of {length} descriptors)"
                );
            }
            Self::Address => "an address that is in no buffer, or is not aligned",
            Self::Texel => "a coordinate or a level outside the image",
            Self::InactiveInvocation => "a value of an invocation that is not active",
            Self::NotUniform => "an operand that must be uniform and is not",
        })
    }
}
