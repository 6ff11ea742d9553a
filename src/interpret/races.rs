//! Finds data races, and atomic operations whose order is open.
//!
//! Two accesses are *ordered* if one invocation makes both, or if a barrier that covers their memory
//! lies between them. To tell, each invocation counts the barriers that it has passed, and each
//! location remembers its latest accesses with those counts. Two accesses that are not ordered race
//! if one of them writes, unless both are atomic.

use spirv::{MemorySemantics, Op};

use crate::ir::Map;
use crate::reflect::Resource;

/// An invocation: its workgroup or quad, and its place there.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Who {
    pub group: u64,
    pub index: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location {
    /// A cell of the workgroup.
    Shared(usize),
    Resource {
        index: usize,
        offset: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    Write,
    AtomicRead,
    /// With the operation, if any order of several such gives the same value in the end.
    AtomicWrite(Option<Op>),
}

/// The kinds of memory that a barrier can cover, in the order of a [`Clock`].
const MEMORIES: [MemorySemantics; 3] = [
    MemorySemantics::WORKGROUP_MEMORY,
    MemorySemantics::UNIFORM_MEMORY,
    MemorySemantics::IMAGE_MEMORY,
];

/// How many barriers an invocation has passed, for each kind of memory.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    times: [Time; 3],
    /// The memory semantics of the memory barriers since its last control barrier.
    fences: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Time {
    pub workgroup: u32,
    subgroup: u32,
}

impl Clock {
    /// The count for the kind of memory that the location is in.
    pub fn time(&self, location: Location, resources: &[Resource]) -> Time {
        self.times[match location {
            Location::Shared(_) => 0,
            Location::Resource { index, .. } if resources[index].shape.texel().is_none() => 1,
            Location::Resource { .. } => 2,
        }]
    }

    pub fn fence(&mut self, semantics: u64) {
        self.fences |= semantics as u32;
    }

    pub fn fences(&self) -> u32 {
        self.fences
    }

    /// A control barrier always covers `Workgroup` memory, as GLSL's `barrier()` does.
    pub fn pass_barrier(&mut self, semantics: u32, is_workgroup: bool) {
        let semantics = semantics | MemorySemantics::WORKGROUP_MEMORY.bits();
        for (time, memory) in self.times.iter_mut().zip(MEMORIES) {
            if semantics & memory.bits() != 0 {
                time.subgroup += 1;
                time.workgroup += u32::from(is_workgroup);
            }
        }
        self.fences = 0;
    }
}

#[derive(Clone, Copy)]
pub struct Access {
    pub kind: AccessKind,
    pub who: Who,
    pub time: Time,
    pub step: u32,
}

/// The locations at which the order of atomic operations is open, and whether the last value is the
/// same in any order. The number is that of the barriers before, unless several workgroups take part.
pub type Contended = Map<(Location, Option<u32>), bool>;

pub struct Races {
    /// For each kind of access: the latest, and an earlier one that is not ordered before it.
    pub history: Map<Location, Vec<Access>>,
    pub contended: Contended,
    subgroup_size: u32,
    /// Whether an atomic operation or a memory barrier may have ordered other accesses.
    pub has_release: bool,
}

impl Races {
    pub fn new(contended: Contended, subgroup_size: u32) -> Self {
        Self {
            history: Map::default(),
            contended,
            subgroup_size,
            has_release: false,
        }
    }

    /// Notes an access, and returns an earlier one with which it races.
    pub fn note(&mut self, location: Location, new: Access) -> Option<Access> {
        use AccessKind::*;
        let size = self.subgroup_size;
        let is_ordered = |old: &Access| {
            if old.who.group != new.who.group {
                // Each workgroup has shared memory of its own.
                return matches!(location, Location::Shared(_));
            }
            let is_near = old.who.index / size == new.who.index / size;
            old.who == new.who
                || old.time.workgroup < new.time.workgroup
                || is_near && old.time.subgroup < new.time.subgroup
        };
        let history = self.history.entry(location).or_default();
        for old in history.iter().filter(|old| !is_ordered(old)) {
            let commutes = match (old.kind, new.kind) {
                (Read | AtomicRead, Read | AtomicRead) => continue,
                (Read | Write, _) | (_, Read | Write) => return Some(*old),
                (AtomicWrite(old), AtomicWrite(new)) => old.is_some() && old == new,
                _ => true,
            };
            let time = (old.who.group == new.who.group).then_some(new.time.workgroup);
            *self.contended.entry((location, time)).or_insert(true) &= commutes;
        }
        let mut has_other = false;
        history.retain(|old| {
            let stays = old.kind != new.kind || !is_ordered(old) && !has_other;
            has_other |= stays && old.kind == new.kind;
            stays
        });
        history.push(new);
        None
    }
}
