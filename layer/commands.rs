//! Command buffers, and the choice of the dispatches that get a probe.
//!
//! Dispatches are alike if they have the same pipeline, workgroup counts and bound sizes. Of those,
//! the sample has the first four, and then the 8th, the 16th and so on. If a command buffer is
//! submitted again and again, the runs of each of its probes are sampled in the same way.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::bound::Bound;
use crate::descriptors::Descriptors;
use crate::journal::{Journal, Skip};
use crate::pipelines::Pipeline;
use crate::probe::{Groups, HEADER, Probe};
use crate::resources::Resources;
use crate::staging::{Arena, Staging};
use crate::step::{Encoder, Step};
use crate::vk::{Dispatchable, Handle};

const NO_ROOM: Skip = Skip::Unsupported("the device has no room for copies of what is bound");
const OVER_BUDGET: Skip =
    Skip::Unsupported("the copies of earlier dispatches still fill the memory that is set aside");
const CONDITIONAL: Skip = Skip::Unsupported("conditional rendering may have skipped the dispatch");

#[derive(Default)]
pub struct CommandBuffer {
    pub is_protected: bool,
    /// Whether it may be in flight more than once.
    pub is_simultaneous: bool,
    pub is_conditional: bool,
    pub bound: Bound,
    pub steps: Vec<Arc<Step>>,
}

#[derive(Default)]
pub struct Pool {
    pub is_protected: bool,
    pub buffers: HashSet<Dispatchable>,
}

#[derive(Clone, Copy)]
pub struct Sampling {
    pub takes_all: bool,
    /// No probe is made while staging memory is larger than this. For a dispatch that is like an
    /// earlier one, a quarter of it counts, so that there is room left for new ones.
    pub memory_limit: u64,
}

impl Sampling {
    /// The count is from 1.
    pub fn takes(self, count: u64) -> bool {
        self.takes_all || count <= 4 || count.is_power_of_two()
    }
}

pub struct Commands {
    pub pools: HashMap<Handle, Pool>,
    pub buffers: HashMap<Dispatchable, CommandBuffer>,
    pub sampling: Sampling,
    /// How many dispatches there have been of each pipeline and shape.
    seen: HashMap<(usize, u64), u64>,
    staging: Arc<Staging>,
    arena: Arena,
}

impl Commands {
    pub fn new(staging: Staging, sampling: Sampling) -> Self {
        Self {
            pools: HashMap::new(),
            buffers: HashMap::new(),
            sampling,
            seen: HashMap::new(),
            staging: Arc::new(staging),
            arena: Arena::default(),
        }
    }

    pub fn buffer(&mut self, handle: Dispatchable) -> &mut CommandBuffer {
        self.buffers.entry(handle).or_default()
    }

    pub fn reset(&mut self, handle: Dispatchable) {
        let buffer = self.buffer(handle);
        let old = std::mem::take(buffer);
        buffer.is_protected = old.is_protected;
        for step in &old.steps {
            // The sample starts anew if it has spent a probe on what was never submitted.
            if (step.probe.as_ref()).is_ok_and(|probe| probe.runs.load(Relaxed) == 0) {
                self.seen.remove(&(step.pipeline, step.shape));
            }
        }
    }

    pub fn free(&mut self, handle: Dispatchable) {
        self.reset(handle);
        self.buffers.remove(&handle);
    }

    pub fn free_all(&mut self) {
        self.buffers.clear();
        self.arena = Arena::default();
    }

    /// Adds the step of a dispatch to a command buffer.
    pub unsafe fn add_step(
        &mut self,
        handle: Dispatchable,
        groups: Result<Groups, Skip>,
        (descriptors, resources): (&Descriptors, &Resources),
        journal: &mut Journal,
    ) -> Arc<Step> {
        let buffer = self.buffers.entry(handle).or_default();
        let pipeline = match &buffer.bound.pipeline {
            Some(pipeline) => pipeline.number(journal),
            None => Pipeline::unknown().number(journal),
        };
        let mut step = Step::unmarked(pipeline, "the command buffer is protected".into());
        let mut make_probe = || {
            if buffer.is_conditional {
                return Err(CONDITIONAL);
            }
            let groups = groups.clone()?;
            let reach = buffer.bound.reach(descriptors)?;
            step.shape = shape_of(&groups, reach.sizes());
            let seen = self.seen.entry((pipeline, step.shape)).or_default();
            let is_repeat = *seen > 0 && !self.sampling.takes_all;
            let is_crowded = self.staging.bytes() > self.sampling.memory_limit / 4;
            if is_repeat && (is_crowded || !self.sampling.takes(*seen + 1)) {
                *seen += 1;
                return Err(Skip::Repeats);
            }
            let probe = Probe::new(groups, &buffer.bound, reach, resources);
            let bound_bytes: u64 = probe.pieces.iter().map(|piece| piece.length).sum();
            if journal.is_full || bound_bytes > journal.disk_limit {
                return Err(Skip::DiskLimit);
            }
            if self.staging.bytes() > self.sampling.memory_limit {
                return Err(OVER_BUDGET);
            }
            let place = self.arena.take(&self.staging, probe.size);
            step.place = Some(place.ok_or(NO_ROOM)?);
            *seen += 1;
            Ok(Arc::new(probe))
        };
        if !buffer.is_protected {
            step.probe = make_probe();
            if step.place.is_none() {
                step.place = self.arena.take(&self.staging, HEADER);
            }
        }
        let step = Arc::new(step);
        buffer.steps.push(step.clone());
        step
    }

    /// Adds the steps of a secondary command buffer that has just been executed.
    pub unsafe fn adopt(&mut self, secondary: Dispatchable, encoder: Encoder) {
        let secondary = self.buffer(secondary);
        let (steps, is_shared) = (secondary.steps.clone(), secondary.is_simultaneous);
        let primary = self.buffers.entry(encoder.commands).or_default();
        for step in steps {
            let Some(own) = &step.place else {
                primary.steps.push(step);
                continue;
            };
            let skip = |why| Arc::new(Step::unmarked(step.pipeline, why));
            let adopted = if primary.is_conditional {
                skip(CONDITIONAL)
            } else if !is_shared {
                step
            } else if step.probe.is_ok() && self.staging.bytes() > self.sampling.memory_limit {
                skip(OVER_BUDGET)
            } else {
                match self.arena.take(&self.staging, own.size) {
                    Some(place) => Arc::new(step.saved_in(place, encoder)),
                    None => skip(NO_ROOM),
                }
            };
            primary.steps.push(adopted);
        }
    }
}

fn shape_of(groups: &Groups, sizes: impl Iterator<Item = u64>) -> u64 {
    let mut hasher = DefaultHasher::new();
    if let Groups::Direct { counts, .. } = groups {
        counts.hash(&mut hasher);
    }
    sizes.for_each(|size| size.hash(&mut hasher));
    hasher.finish()
}
