//! The workers on one machine.

use std::io;

use parking_lot::Mutex;
use regex::Regex;

use super::process::Worker;
use super::protocol::{Kind, Request};
use crate::plan::Driver;
use crate::tools::{self, Cancel, Ending, Ran, Reading};

/// So many unused workers are kept opening their devices, for when one crashes or a fresh one is needed.
const SPARES: usize = 2;

pub struct Pool {
    /// The patterns whose matches the output of a run must keep.
    wanted: Vec<Regex>,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    /// The oldest first.
    workers: Vec<Worker>,
    /// How often all have been discarded. One that was busy meanwhile is not taken back.
    generation: usize,
}

impl Pool {
    pub fn new(wanted: Vec<Regex>) -> Self {
        Self {
            wanted,
            idle: Mutex::default(),
        }
    }

    pub fn driver(&self, kind: Kind, cancel: &Cancel) -> io::Result<Driver> {
        let (mut worker, generation) = self.take(&kind, false)?;
        let driver = worker.driver(cancel);
        self.put_back(worker, generation);
        driver
    }

    pub fn run(&self, request: &Request, cancel: &Cancel) -> io::Result<Ran> {
        let wanted = Vec::from_iter(&self.wanted);
        let reading = Reading {
            wanted: &wanted,
            echo: None,
        };
        // With no device there is nothing to keep.
        if let Some(temporary) = &request.temporary {
            let adjust =
                |command: &mut _| tools::set_for_test(command, temporary, request.limits.time);
            return Worker::start(request.kind.clone(), adjust)?.perform(request, reading, cancel);
        }
        let (ran, is_in_doubt) = self.run_once(request, reading, cancel)?;
        if !is_in_doubt || cancel.is_set() {
            return Ok(ran);
        }
        self.discard();
        Ok(self.run_once(request, reading, cancel)?.0)
    }

    /// Also says whether the ending may have to do with the worker, and not with the task.
    fn run_once(
        &self,
        request: &Request,
        reading: Reading,
        cancel: &Cancel,
    ) -> io::Result<(Ran, bool)> {
        let (mut worker, generation) = self.take(&request.kind, request.is_fresh)?;
        let ran = worker.perform(request, reading, cancel)?;
        let is_in_doubt = match &ran.ending {
            // Earlier tasks may have taken the memory.
            Ending::OutOfMemory(_) => worker.tasks_done > 1,
            // A spare may have tried to open the device while that was down.
            Ending::NotTried(_) => worker.tasks_done == 0,
            // Something else has ended it, as when its machine shuts down.
            Ending::Crashed { name, .. } => {
                ["SIGKILL", "SIGTERM", "SIGHUP", "SIGINT"].contains(&name.as_str())
            }
            _ => false,
        };
        match ran.ending {
            // The reset of a GPU loses the device for every process that has it open.
            Ending::DeviceLost | Ending::Unfinished | Ending::TimedOut(_) => self.discard(),
            _ => self.put_back(worker, generation),
        }
        Ok((ran, is_in_doubt))
    }

    pub fn discard(&self) {
        let mut idle = self.idle.lock();
        idle.generation += 1;
        idle.workers.clear();
    }

    /// A used worker comes before a spare, and an older spare before a newer one.
    fn take(&self, kind: &Kind, must_be_unused: bool) -> io::Result<(Worker, usize)> {
        let mut idle = self.idle.lock();
        idle.workers.retain(|worker| worker.kind == *kind);
        let is_spare = |worker: &Worker| worker.tasks_done == 0;
        let used = idle
            .workers
            .iter()
            .position(|worker| !is_spare(worker) && !must_be_unused);
        let worker = match used.or_else(|| idle.workers.iter().position(is_spare)) {
            Some(index) => idle.workers.remove(index),
            None => Worker::start(kind.clone(), |_| {})?,
        };
        let spares = idle.workers.iter().filter(|it| is_spare(it)).count();
        for _ in spares..SPARES {
            idle.workers.push(Worker::start(kind.clone(), |_| {})?);
        }
        Ok((worker, idle.generation))
    }

    fn put_back(&self, worker: Worker, generation: usize) {
        let mut idle = self.idle.lock();
        if worker.can_go_on() && generation == idle.generation {
            idle.workers.insert(0, worker);
        }
    }
}
