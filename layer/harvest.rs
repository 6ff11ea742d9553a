//! The runs that have been submitted, until the device is done with them and the journal has them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::commands::Sampling;
use crate::descriptors::Descriptors;
use crate::journal::{Journal, Skip, Tally};
use crate::json::{Object, object};
use crate::probe::{DONE, STARTED};
use crate::resources::Resources;
use crate::step::Step;
use crate::vk::Dispatchable;

const CONFOUNDED: Skip = Skip::Unsupported("its command buffer was in flight twice at once");

/// One submission of a step.
struct Run {
    number: u64,
    step: Arc<Step>,
    /// All that the journal gets but for the copies.
    description: Result<Object, Skip>,
    /// Whether the journal says that it is in flight.
    is_announced: bool,
}

#[derive(Default)]
pub struct Runs {
    /// The device finishes those of a queue in their order.
    queues: HashMap<Dispatchable, VecDeque<Run>>,
    /// The numbers of those that were running at the last look.
    running: Vec<u64>,
}

impl Runs {
    /// Returns the number of the first. No step may be in flight.
    pub fn add(
        &mut self,
        queue: Dispatchable,
        steps: &[Arc<Step>],
        sampling: Sampling,
        (descriptors, resources): (&Descriptors, &Resources),
        journal: &mut Journal,
    ) -> u64 {
        let first = journal.take_numbers(steps.len());
        for (number, step) in (first..).zip(steps) {
            journal.count(step.pipeline, Tally::Submitted);
            let describe = || {
                let probe = step.probe.as_ref().map_err(|&why| why)?;
                if step.is_confounded.load(Relaxed) {
                    return Err(CONFOUNDED);
                }
                if !sampling.takes(probe.runs.fetch_add(1, Relaxed) + 1) {
                    return Err(Skip::Repeats);
                }
                if journal.is_full {
                    return Err(Skip::DiskLimit);
                }
                Ok(object! {
                    number: number,
                    pipeline: step.pipeline,
                    views: probe.views(descriptors)?,
                    addresses: probe.addresses(resources),
                })
            };
            let description = describe();
            if let Err(why) = description
                && (step.place.is_none() || step.is_confounded.load(Relaxed))
            {
                journal.count(step.pipeline, Tally::Skipped(why));
                continue;
            }
            step.clear_marks();
            self.queues.entry(queue).or_default().push_back(Run {
                number,
                step: step.clone(),
                description,
                is_announced: false,
            });
        }
        journal.save_counts();
        first
    }

    /// Forgets the runs of a submission that has failed.
    pub fn withdraw(&mut self, queue: Dispatchable, first: u64) {
        (self.queues.entry(queue).or_default()).retain(|run| run.number < first);
    }

    pub fn has_any_of(&self, steps: &[Arc<Step>]) -> bool {
        let steps = HashSet::<_>::from_iter(steps.iter().map(Arc::as_ptr));
        let mut runs = self.queues.values().flatten();
        runs.any(|run| steps.contains(&Arc::as_ptr(&run.step)))
    }

    /// Gives up on steps that are about to run again while they are in flight.
    pub fn confound(&mut self, steps: &[Arc<Step>], journal: &mut Journal) {
        for step in steps {
            step.is_confounded.store(true, Relaxed);
        }
        for runs in self.queues.values_mut() {
            for run in runs.iter().filter(|it| it.step.is_confounded.load(Relaxed)) {
                run.settle(Err(CONFOUNDED), journal);
            }
            runs.retain(|run| !run.step.is_confounded.load(Relaxed));
        }
        journal.save_counts();
    }

    /// Moves the runs that are done to the journal.
    pub fn harvest(&mut self, journal: &mut Journal) {
        for runs in self.queues.values_mut() {
            while let Some(run) = runs.front().filter(|run| run.step.has_mark(DONE)) {
                let stored = run.store(true, journal);
                let recorded = stored.and_then(|it| journal.record(object! { Dispatch: it }));
                run.settle(recorded, journal);
                runs.pop_front();
            }
        }
        journal.save_counts();
    }

    /// Tells the journal of each run that has been running since the last call. If the device is
    /// doomed, there may be no next call, so it tells of all that are running.
    pub fn announce(&mut self, is_doomed: bool, journal: &mut Journal) {
        let earlier = std::mem::take(&mut self.running);
        for run in self.queues.values_mut().filter_map(VecDeque::front_mut) {
            if run.is_announced || !run.step.has_mark(STARTED) {
                continue;
            }
            self.running.push(run.number);
            if is_doomed || earlier.contains(&run.number) {
                run.is_announced = true;
                let flight = object! {
                    number: run.number,
                    pipeline: run.step.pipeline,
                    inputs: run.store(false, journal).ok(),
                };
                journal.note(object! { InFlight: flight });
            }
        }
    }
}

impl Run {
    fn store(&self, is_done: bool, journal: &mut Journal) -> Result<Object, Skip> {
        let description = self.description.clone()?;
        match (&self.step.probe, &self.step.place) {
            // SAFETY: the mark that follows the copies is set, and no other run is in flight.
            (Ok(probe), Some(place)) if !journal.is_full => unsafe {
                probe.store(description, place, is_done, journal)
            },
            _ => Err(Skip::DiskLimit),
        }
    }

    fn settle(&self, recorded: Result<(), Skip>, journal: &mut Journal) {
        if self.is_announced {
            journal.note(object! { Landed: self.number });
        }
        if let Err(why) = recorded {
            journal.count(self.step.pipeline, Tally::Skipped(why));
        }
    }
}
