//! The operands for which some values are undefined behaviour.

use spirv::Op;

use super::Inst;

/// What an operand must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Divisor,
    /// Not 0, and not -1, by which the least integer overflows.
    SignedDivisor,
    /// Vulkan does not define the remainder of negative numbers.
    NotNegative,
    /// Below the width of the first operand.
    Shift,
    /// An index into the first operand.
    Component,
    /// A place in an image: also its level, sample and offset.
    Coordinate,
    /// An offset from a pointer: 0 is the one value that is always safe.
    Offset,
    /// The offset or the count of a bit field, which are the last two operands.
    BitField,
    /// What chooses another invocation of a subgroup.
    Lane,
}

impl Inst {
    /// Each with its place among the arguments. The indices of [`Inst::index_path`] are not among them.
    pub fn limited_operands(&self) -> impl Iterator<Item = (usize, Limit)> {
        use Op::*;
        let limits: &[_] = match self.op() {
            UDiv | UMod | FDiv | FRem | FMod => &[(1, Limit::Divisor)],
            SDiv => &[(1, Limit::SignedDivisor)],
            SRem | SMod => &[
                (0, Limit::NotNegative),
                (1, Limit::NotNegative),
                (1, Limit::Divisor),
            ],
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => &[(1, Limit::Shift)],
            VectorExtractDynamic => &[(1, Limit::Component)],
            VectorInsertDynamic => &[(2, Limit::Component)],
            ImageRead | ImageWrite | ImageFetch | ImageSparseRead | ImageSparseFetch
            | ImageTexelPointer => &[(1, Limit::Coordinate)],
            PtrAccessChain | InBoundsPtrAccessChain => &[(1, Limit::Offset)],
            UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR => &[(2, Limit::Offset)],
            BitFieldSExtract | BitFieldUExtract => &[(1, Limit::BitField), (2, Limit::BitField)],
            BitFieldInsert => &[(2, Limit::BitField), (3, Limit::BitField)],
            GroupNonUniformBroadcast
            | GroupNonUniformShuffle
            | GroupNonUniformShuffleXor
            | GroupNonUniformShuffleUp
            | GroupNonUniformShuffleDown
            | GroupNonUniformRotateKHR
            | GroupNonUniformQuadBroadcast
            | GroupNonUniformQuadSwap
            | GroupNonUniformBallotBitExtract => &[(2, Limit::Lane)],
            SubgroupReadInvocationKHR => &[(1, Limit::Lane)],
            _ => &[],
        };
        let rest = match self.op() {
            ImageRead | ImageFetch | ImageSparseRead | ImageSparseFetch | ImageTexelPointer => 2,
            ImageWrite => 3,
            _ => usize::MAX,
        };
        let of_image = (rest..self.args().len()).filter(|&arg| self.args()[arg].id().is_some());
        let stated = limits
            .iter()
            .copied()
            .filter(|&(arg, _)| arg < self.args().len());
        stated.chain(of_image.map(|arg| (arg, Limit::Coordinate)))
    }

    /// Where an extended instruction's operands after its first are, such as the bounds of a clamp.
    pub fn later_extended_operands(&self) -> std::ops::Range<usize> {
        3..self.args().len()
    }
}
