//! Finds data races, and atomic operations whose order is open.
//!
//! Two accesses are *ordered* if one invocation makes both, or if a barrier that covers their memory
//! lies between them. To tell, each invocation counts the barriers that it has passed, and each
//! location remembers its latest accesses with those counts. Two accesses that are not ordered race
//! if one of them writes, unless both are atomic.

use smallvec::SmallVec;
use spirv::{MemorySemantics, Op, Scope};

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
    /// A byte of the memory that begins with this resource.
    Resource { index: usize, offset: usize },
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
    /// The memory barriers since its last control barrier.
    fences: Fences,
}

/// The memory semantics of some barriers, by how far their scope reaches.
#[derive(Clone, Copy, Default)]
pub struct Fences {
    pub subgroup: u32,
    workgroup: u32,
}

impl Fences {
    pub fn of(scope: u64, semantics: u64) -> Self {
        let semantics = semantics as u32;
        let (subgroup, workgroup) = match Scope::from_u32(scope as u32) {
            Some(Scope::Invocation) => (0, 0),
            Some(Scope::Subgroup) => (semantics, 0),
            _ => (semantics, semantics),
        };
        Self {
            subgroup,
            workgroup,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.subgroup |= other.subgroup;
        self.workgroup |= other.workgroup;
    }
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

    pub fn fence(&mut self, fences: Fences) {
        self.fences.add(fences);
    }

    pub fn fences(&self) -> Fences {
        self.fences
    }

    /// A control barrier orders only the memory that `fences` cover.
    pub fn pass_barrier(&mut self, fences: Fences, is_workgroup: bool) {
        for (time, memory) in self.times.iter_mut().zip(MEMORIES) {
            if fences.subgroup & memory.bits() != 0 {
                time.subgroup += 1;
            }
            if is_workgroup && fences.workgroup & memory.bits() != 0 {
                time.workgroup += 1;
            }
        }
        self.fences = Fences::default();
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
    pub history: Map<Location, SmallVec<[Access; 1]>>,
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
