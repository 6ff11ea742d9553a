//! Why a value is not known.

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("a value that was never written")]
    NeverWritten,
    #[error("an undefined value")]
    Undef,
    #[error("a shift by the width or more")]
    OversizedShift,
    #[error("a division by zero")]
    ZeroDivisor,
    #[error("an overflow")]
    Overflow,
    #[error("a remainder with a negative operand")]
    NegativeRemainder,
    #[error("a bit field that does not fit")]
    BitField,
    #[error("a function outside its domain")]
    Domain,
    #[error("a float that does not fit its integer type")]
    Conversion,
    #[error("an index out of range ({index}, of {length} elements)")]
    Index { index: i32, length: u32 },
    #[error("an index out of range ({index}, of {length} descriptors)")]
    DescriptorIndex { index: i32, length: u32 },
    #[error("an address that is in no buffer, or is not aligned")]
    Address,
    #[error("a coordinate or a level outside the image")]
    Texel,
    #[error("a value of an invocation that is not active")]
    InactiveInvocation,
    #[error("an operand that must be uniform and is not")]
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
