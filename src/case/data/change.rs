//! One edit of a run with real data.

use std::ops::Range;

use super::words::Simpler;

/// It is also the edit's name, so it says what is to become of the data whatever that is now.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    /// By its global id.
    OnlyInvocation([u32; 3]),
    OnlyWorkgroup([u32; 3]),
    Workgroups([u32; 3]),
    /// The value of the specialization constant with this id becomes the module's default.
    Bake(u32),
    /// The run names no entry point, since there is only one. Its name can then be scrubbed.
    OnlyEntry,
    NoRobustness,
    AnySubgroups,
    Unbind(String),
    /// A view's name, and its new length.
    Shorten(String, usize),
    /// Bytes of a store.
    Zero(usize, Vec<Range<usize>>),
    Simplify(usize, Range<usize>, Simpler),
}
