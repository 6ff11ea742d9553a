//! Which invocation holds which elements of a cooperative matrix.
//!
//! The device decides that, and how many each holds, and a shader can tell. So a shader with such
//! matrices runs under two distributions that have nothing in common, and an output on which those
//! runs differ is unspecified.

#[derive(Clone, Copy, Default)]
pub struct Distribution {
    pub subgroup_size: usize,
    /// If not, each invocation has consecutive elements. If so, they are dealt out one at a time from
    /// the last, and then all over again, as some devices hold each element twice.
    pub is_scattered: bool,
}

impl Distribution {
    /// How many of a matrix's `count` elements each invocation holds.
    pub fn length(self, count: usize) -> usize {
        let copies = if self.is_scattered { 2 } else { 1 };
        copies * count.div_ceil(self.subgroup_size)
    }

    /// The places of an invocation's elements, counted row by row.
    pub fn held_by(self, lane: usize, count: usize) -> impl Iterator<Item = usize> {
        let length = self.length(count);
        (0..length).map(move |index| {
            if self.is_scattered {
                count - 1 - (index * self.subgroup_size + lane) % count
            } else {
                (lane * length + index) % count
            }
        })
    }
}
