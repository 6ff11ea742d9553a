//! Where each id or name is in a module. These look-ups are most of what a candidate costs.

use crate::ir::Map;

/// A map from numbers to positions. Low numbers index a table, and the others go to a hash map, so
/// that neither a wild id bound nor a module that was once huge takes much memory.
pub(super) struct Positions {
    /// One more than the position, or 0.
    table: Vec<u32>,
    sparse: Map<u32, u32>,
}

impl Positions {
    /// For about `count` numbers, most of them below `limit`.
    pub fn new(count: usize, limit: usize) -> Self {
        let is_dense = limit <= 16 * count + 1024;
        Self {
            table: vec![0; if is_dense { limit } else { 0 }],
            sparse: Map::default(),
        }
    }

    #[inline]
    pub fn get(&self, number: u32) -> Option<usize> {
        match self.table.get(number as usize) {
            Some(entry) => (*entry as usize).checked_sub(1),
            None => self.sparse.get(&number).map(|&position| position as usize),
        }
    }

    /// A number that has a position already keeps it.
    #[inline]
    pub fn add(&mut self, number: u32, position: usize) {
        match self.table.get_mut(number as usize) {
            Some(entry @ 0) => *entry = position as u32 + 1,
            Some(_) => {}
            None => {
                self.sparse.entry(number).or_insert(position as u32);
            }
        }
    }
}

/// A list of positions for each position, all in one vector.
pub(super) struct Lists {
    /// Where each list starts in `entries`, and last where they end.
    starts: Vec<u32>,
    entries: Vec<u32>,
}

impl Lists {
    /// From pairs of a position below `count` and an entry of its list. Entries keep their order.
    pub fn new(count: usize, pairs: &[(u32, u32)]) -> Self {
        // First the end of each list, which then moves down as the list is filled from behind.
        let mut starts = vec![0; count + 1];
        for &(position, _) in pairs {
            starts[position as usize] += 1;
        }
        for position in 0..count {
            starts[position + 1] += starts[position];
        }
        let mut entries = vec![0; pairs.len()];
        for &(position, entry) in pairs.iter().rev() {
            starts[position as usize] -= 1;
            entries[starts[position as usize] as usize] = entry;
        }
        Self { starts, entries }
    }

    pub fn of(&self, position: usize) -> &[u32] {
        &self.entries[self.starts[position] as usize..self.starts[position + 1] as usize]
    }
}
