//! The one search for all that some starting points lead to.

use std::hash::Hash;

use crate::ir::Set;

/// The starts, and all that `next` leads to from them in any number of steps.
pub fn reachable<T: Copy + Eq + Hash, I: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> I,
) -> Set<T> {
    let mut seen = Set::default();
    let mut stack = Vec::from_iter(starts);
    while let Some(item) = stack.pop() {
        if seen.insert(item) {
            stack.extend(next(item));
        }
    }
    seen
}
