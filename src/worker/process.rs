//! One worker, as its pool sees it.

use std::io::{self, PipeWriter};
use std::process::Command;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::protocol::{Kind, MARKER, Opened, Request, send};
use crate::plan::Driver;
use crate::tasks::is_routine;
use crate::tools::{self, Cancel, Child, Ending, Ran, Reading, RunLimits};

/// A device that takes longer to open is down. This is no part of a run's own time.
const OPENING_TIME: Duration = Duration::from_secs(60);

/// A task that is no longer wanted may take so long, since it costs less than a new worker.
const STALE_TIME: Duration = Duration::from_millis(500);

/// So that what a driver leaks does not pile up.
const MAX_TASKS: usize = 500;

pub struct Worker {
    pub kind: Kind,
    child: Child,
    /// `None` once it is to get no more tasks.
    tasks: Option<PipeWriter>,
    /// What it has said and printed as it opened the device, once that has been read.
    greeting: Option<(Opened, [String; 2])>,
    pub tasks_done: usize,
}

impl Worker {
    /// Does not wait for the device. `adjust` may change the environment.
    pub fn start(kind: Kind, adjust: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let (reader, mut tasks) = io::pipe()?;
        let mut command = Command::new(tools::own_program());
        command.args(["worker", "--with-device"]).stdin(reader);
        command
            .envs(tools::cache_switches())
            .env_remove(tools::EXCUSE_FILE);
        adjust(&mut command);
        // It loads no driver before its first message, so nothing can crash before it is traced.
        let child = Child::start(command, kind.is_traced)?;
        // If it is dead already, that shows once it is listened to.
        _ = send(&mut tasks, &kind.opening);
        Ok(Self {
            kind,
            child,
            tasks: Some(tasks),
            greeting: None,
            tasks_done: 0,
        })
    }

    pub fn can_go_on(&self) -> bool {
        self.tasks.is_some() && self.tasks_done < MAX_TASKS
    }

    pub fn driver(&mut self, cancel: &Cancel) -> io::Result<Driver> {
        let opened = self.wait_for_device(Reading::PLAIN, cancel)?;
        opened
            .clone()
            .and_then(|driver| driver.ok_or_else(|| "no device was asked for".into()))
            .map_err(io::Error::other)
    }

    /// The output starts with what the driver printed as it was opened, as the plain command's does.
    pub fn perform(
        &mut self,
        request: &Request,
        reading: Reading,
        cancel: &Cancel,
    ) -> io::Result<Ran> {
        if let Err(cause) = self.wait_for_device(reading, cancel)? {
            let message = format!("error: spvmin could not try: {cause}");
            let streams = [String::new(), format!("{message}\n")];
            let ending = if cancel.is_set() {
                Ending::Cancelled
            } else {
                Ending::NotTried(message)
            };
            return Ok(Ran::untraced(ending, streams));
        }
        let limits = RunLimits {
            grace: if request.is_fresh {
                Duration::ZERO
            } else {
                STALE_TIME
            },
            ..request.limits
        };
        if let Some(tasks) = &mut self.tasks {
            _ = send(tasks, &(&request.task, !request.is_fresh));
        }
        self.tasks_done += 1;
        let (said, mut ran) = self.listen::<Ending>(reading, limits, cancel)?;
        if let Some(ending) = said {
            ran.ending = ending;
            if request.is_fresh || !is_routine(&ran.ending) {
                self.tasks = None;
            }
            if request.is_fresh {
                ran = self.wait_for_end(ran, reading, limits, cancel)?;
            }
        }
        if let Some((_, printed)) = &self.greeting {
            ran.streams = joined(printed, &ran.streams);
        }
        Ok(ran)
    }

    /// A driver may yet crash as the process ends, and that would be the plain command's ending.
    fn wait_for_end(
        &mut self,
        said: Ran,
        reading: Reading,
        limits: RunLimits,
        cancel: &Cancel,
    ) -> io::Result<Ran> {
        let mut ended = self.child.finish(reading, limits, cancel)?;
        ended.streams = joined(&said.streams, &ended.streams);
        if ended.ending.status() == said.ending.status() {
            ended.ending = said.ending;
        }
        Ok(ended)
    }

    fn wait_for_device(&mut self, reading: Reading, cancel: &Cancel) -> io::Result<&Opened> {
        let greeting = match self.greeting.take() {
            Some(greeting) => greeting,
            None => {
                let limits = RunLimits {
                    grace: STALE_TIME,
                    ..RunLimits::of_time(OPENING_TIME)
                };
                let (said, ran) = self.listen(reading, limits, cancel)?;
                let death = || {
                    Err(format!(
                        "the process that opens the device {}",
                        ran.account()
                    ))
                };
                (said.unwrap_or_else(death), ran.streams)
            }
        };
        if greeting.0.is_err() {
            self.tasks = None;
        }
        Ok(&self.greeting.insert(greeting).0)
    }

    /// Its next message, or `None` if it has ended instead.
    fn listen<T: DeserializeOwned>(
        &mut self,
        reading: Reading,
        limits: RunLimits,
        cancel: &Cancel,
    ) -> io::Result<(Option<T>, Ran)> {
        let (line, ran) = self.child.listen(Some(MARKER), reading, limits, cancel)?;
        if line.is_none() {
            self.tasks = None;
        }
        Ok((
            line.map(|line| serde_json::from_str(&line)).transpose()?,
            ran,
        ))
    }
}

fn joined(first: &[String; 2], then: &[String; 2]) -> [String; 2] {
    [0, 1].map(|stream| format!("{}{}", first[stream], then[stream]))
}
