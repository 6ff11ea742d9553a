//! Makes a task of each run of a plan's test, and has it done where the device is.

use std::io;
use std::time::Duration;

use super::pool::Pool;
use super::protocol::{Kind, Request};
use super::remote::Remote;
use crate::oracle::signature::wanted_patterns;
use crate::oracle::{Order, Workers};
use crate::plan::{Driver, FilePath, Plan, RunSettings, Test};
use crate::tasks::Task;
use crate::tools::{Cancel, Ending, Ran};

struct Dispatcher {
    test: Test,
    run: Option<RunSettings>,
    /// How many files the test gets.
    stated_timeout: Option<Duration>,
    file_count: usize,
    place: Place,
}

enum Place {
    Here(Pool),
    There(Remote),
}

/// `None` unless the test is one of spvmin's own tasks, which gets so many files.
pub fn workers_for(plan: &Plan, file_count: usize) -> Option<Box<dyn Workers>> {
    if matches!(
        plan.test,
        Test::Function | Test::Command(_) | Test::Opcodes(_)
    ) {
        return None;
    }
    let wanted = wanted_patterns(&plan.criteria.condition).into_iter();
    Some(Box::new(Dispatcher {
        test: plan.test.clone(),
        run: plan.run.clone(),
        stated_timeout: plan.criteria.timeout.or(plan.criteria.input_timeout),
        file_count,
        place: match &plan.limits.remote {
            Some(code) => Place::There(Remote::new(
                code.clone(),
                wanted.map(ToString::to_string).collect(),
            )),
            None => Place::Here(Pool::new(wanted.cloned().collect())),
        },
    }))
}

impl Dispatcher {
    fn request(&self, order: &Order) -> anyhow::Result<Request> {
        let subject = order.subject;
        let run = subject.run.as_ref().or(self.run.as_ref());
        let mut request = Request {
            task: Task::of(&self.test, subject.args.as_deref(), run, order.files)?,
            kind: Kind {
                opening: None,
                is_traced: order.is_traced,
            },
            limits: order.limits,
            is_fresh: order.is_fresh,
            temporary: None,
        };
        if let (Test::WrongOnDevice(_), Some(time)) = (&self.test, self.stated_timeout) {
            request.task.fit_into(time);
        }
        match &mut request.task {
            Task::Device(task) => {
                request.kind.opening = Some(task.opening(subject.archive.as_ref())?);
                if let Some(path) = order.save {
                    *task.save_mut() = Some(FilePath(path.into()));
                }
            }
            Task::Interpret(_) | Task::Validate(_) => {
                request.temporary = Some(FilePath(order.temporary.into()))
            }
        }
        Ok(request)
    }
}

impl Workers for Dispatcher {
    fn driver(&self, is_traced: bool, cancel: &Cancel) -> io::Result<Option<Driver>> {
        let files = vec!["module".into(); self.file_count];
        let Ok(Task::Device(task)) = Task::of(&self.test, None, self.run.as_ref(), &files) else {
            return Ok(None);
        };
        let opening = Some(task.opening(None).map_err(io::Error::other)?);
        let kind = Kind { opening, is_traced };
        match &self.place {
            Place::Here(pool) => pool.driver(kind, cancel).map(Some),
            Place::There(remote) => remote.driver(kind, cancel).map(Some),
        }
    }

    fn run(&self, order: &Order, cancel: &Cancel) -> io::Result<Ran> {
        match (self.request(order), &self.place) {
            (Ok(request), Place::Here(pool)) => pool.run(&request, cancel),
            (Ok(request), Place::There(remote)) => remote.run(request, order.files, cancel),
            (Err(error), _) => Ok(Ran::untraced(
                Ending::NotTried(format!("{error:#}")),
                Default::default(),
            )),
        }
    }

    fn discard(&self) {
        match &self.place {
            Place::Here(pool) => pool.discard(),
            Place::There(remote) => remote.disconnect(),
        }
    }
}
