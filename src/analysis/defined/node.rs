//! The things that are compared between a module and its edited version.

use crate::ir::{Id, InstId};

/// A set of origins. Some share a bit, which only makes more tests count as guards.
pub(super) type Mask = u128;

/// Something that a hazard depends on, by names that an edit keeps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Number(u64),
    /// An instruction's words, and the value that it gives.
    Inst(InstId),
    /// An instruction's argument.
    Operand(InstId, usize),
    /// The length of what an access chain's argument indexes.
    Extent(InstId, usize),
    /// Where a pointer points.
    Address(Id),
    /// What the memory behind a pointer may hold.
    Contents(Id),
    /// Which parts of that memory are written, and when.
    Writes(Id),
    /// What a function returns.
    Returns(Id),
    /// When a function is called.
    Calls(Id),
    /// When an instruction runs.
    When(InstId),
    /// When, in its function, the block with this label runs.
    Control(Id),
    /// The same, through all callers, but only the tests of values with one of these origins.
    Guards(Id, Mask),
    /// How the loop that the first block heads and the second closes comes to an end.
    Exit(Id, Id),
    /// The discards and the like by which a call can fail to return.
    Aborts,
    WorkgroupSize,
}
