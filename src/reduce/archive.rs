//! An archive takes two searches: one for the pipelines that matter, which reads none of them, and
//! one over what is left, with its modules. They share a journal, and a client sees one job.

use super::events::Observer;
use super::{Conclusion, Event, Failure, Job, Options, StartError, Stop};
use crate::case::Case;
use crate::oracle::Judge;

impl Job<'_> {
    pub(super) fn run_on_archive(
        mut self,
        judge: &dyn Judge,
        observer: &mut Observer,
    ) -> Result<Conclusion, StartError> {
        self.journal_key = Some(self.key(judge));
        let scrubs = self.options.scrub;
        let mut resumption = None;
        let selection = self.select(judge, &mut |event| {
            if let Event::Started {
                resumption: found, ..
            } = event
            {
                resumption = Some(found);
            }
            match event {
                Event::Validated(_) => Ok(()),
                Event::Warning(_) | Event::TestOutput(_) => observer(event),
                // No client may see a case before it is scrubbed.
                _ if scrubs => Ok(()),
                _ => observer(event),
            }
        })?;
        match selection.ending {
            Ok(Stop::Finished) => {}
            Ok(stop) if scrubs => return Err(StartError::Stopped(stop)),
            Err(failure) if scrubs => return Err(StartError::Failed(failure.to_string().into())),
            _ => return Ok(selection),
        }

        let steps: usize = selection.passes.iter().map(|pass| pass.tried).sum();
        let options = Options {
            step_limit: self
                .options
                .step_limit
                .map(|limit| limit.saturating_sub(steps)),
            ..self.options.clone()
        };
        let opened = selection.best.clone().opened();
        let job = Job {
            input: opened.map_err(|error| StartError::Refused(format!("{error:#}")))?,
            options: &options,
            restart: false,
            ..self
        };
        let reduced = job.run(judge, &mut |event| match event {
            Event::Started {
                input, examination, ..
            } => match resumption {
                Some(resumption) if scrubs => observer(Event::Started {
                    input,
                    examination,
                    resumption,
                }),
                _ => Ok(()),
            },
            _ => observer(event),
        });
        match reduced {
            Ok(conclusion) => Ok(joined(selection, conclusion)),
            Err(error) if scrubs => Err(error),
            // The client has been told that the job has started, and has its gains.
            Err(StartError::Stopped(stop)) => Ok(Conclusion {
                ending: Ok(stop),
                ..selection
            }),
            Err(error) => {
                let ending = Err(Failure::Other(error.to_string().into()));
                Ok(Conclusion {
                    ending,
                    ..selection
                })
            }
        }
    }

    /// Under `scrub` it is a part of scrubbing, which has no limits.
    fn select(&self, judge: &dyn Judge, observer: &mut Observer) -> Result<Conclusion, StartError> {
        let mut options = Options {
            scrub: false,
            ..self.options.clone()
        };
        let mut job = Job {
            journal: self.journal.clone(),
            journal_key: self.journal_key,
            restart: self.restart,
            turn_end: self.turn_end,
            ..Job::new(Case::clone(&self.input), self.options, self.cancel.clone())
        };
        if self.options.scrub {
            options.step_limit = None;
            job.cancel = self.cancel.with_time_limit(None);
            job.turn_end = None;
        }
        job.options = &options;
        job.search(judge, observer)
    }
}

/// The result keeps only the modules that are still in its archive.
fn joined(selection: Conclusion, mut end: Conclusion) -> Conclusion {
    let mut indices = 0..;
    end.validity
        .retain(|_| indices.next().is_some_and(|index| end.best.uses(index)));
    end.best = end.best.without_unused_modules();
    end.is_flaky |= selection.is_flaky;
    for earlier in selection.passes {
        if let Some(pass) = end.passes.iter_mut().find(|pass| pass.name == earlier.name) {
            pass.tried += earlier.tried;
            pass.kept += earlier.kept;
            pass.bytes_removed += earlier.bytes_removed;
        }
    }
    end
}
