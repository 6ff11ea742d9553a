//! Finds the resources that are the same memory.

use super::Resource;

/// Where a resource is in its *memory*, which it shares with all that overlap it, directly or through
/// others. Most resources have theirs to themselves.
#[derive(Clone, Copy)]
pub struct Alias {
    /// The index of the resource with which the memory begins.
    pub memory: usize,
    pub start: usize,
}

impl Alias {
    /// One for each resource.
    pub fn of_all(resources: &[Resource]) -> Vec<Self> {
        let mut aliases = Vec::new();
        let mut views = Vec::new();
        for (index, resource) in resources.iter().enumerate() {
            aliases.push(Self {
                memory: index,
                start: 0,
            });
            views.extend(resource.home.map(|home| (home.store, home.offset, index)));
        }
        views.sort();
        let mut rest = views.into_iter().peekable();
        while let Some((store, first, memory)) = rest.next() {
            let mut end = first + resources[memory].bytes.len();
            while let Some((_, offset, index)) =
                rest.next_if(|view| view.0 == store && view.1 < end)
            {
                aliases[index] = Self {
                    memory,
                    start: offset - first,
                };
                end = end.max(offset + resources[index].bytes.len());
            }
        }
        aliases
    }
}
