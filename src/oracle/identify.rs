//! Gets the [`Signer`] what one run alone does not show: the place of a silent crash, which takes
//! a traced run; the tool's everyday chatter, which takes a run on an empty shader; and which numbers
//! are ids, which takes a run with other ids. Each is made only once a failure needs it.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use super::runner::RunOptions;
use super::signature::{Failure, Finding, Signer};
use super::{Run, Runner};
use crate::case::Subject;
use crate::tools::Cancel;

pub(super) struct Identifier<'a> {
    runner: &'a Runner,
    signer: &'a Signer,
    /// How many traced runs a flaky failure gets to show itself.
    tries: usize,
    /// Whether the wanted failure is known to be a crash, which an exit with a message may hide.
    expects_crash: bool,
    /// Set if the failure does not show under tracing, as when the command uses a debugger itself.
    shuns_tracing: AtomicBool,
}

impl<'a> Identifier<'a> {
    pub fn new(runner: &'a Runner, signer: &'a Signer, tries: usize, expects_crash: bool) -> Self {
        Self {
            runner,
            signer,
            tries,
            expects_crash,
            shuns_tracing: AtomicBool::new(false),
        }
    }

    /// Further runs are made with `options`, which must keep what the signer reads.
    pub fn identify(
        &self,
        subject: &Subject,
        run: &Run,
        options: RunOptions,
        cancel: &Cancel,
    ) -> io::Result<Finding> {
        // Further runs on the same module must not find it in the driver's memory.
        let options = RunOptions {
            may_keep: false,
            ..options
        };
        let (mut finding, traced) = self.find_place(subject, run, options, cancel)?;
        if let Finding::Failed(failure) = &mut finding
            && failure.may_lack_feature()
        {
            let run = traced.as_ref().unwrap_or(run);
            self.add_features(failure, subject, run, options, cancel)?;
        }
        Ok(finding)
    }

    /// With the traced run that the finding comes from, if that is a further one.
    fn find_place(
        &self,
        subject: &Subject,
        run: &Run,
        options: RunOptions,
        cancel: &Cancel,
    ) -> io::Result<(Finding, Option<Run>)> {
        let mut finding = self.signer.sign(subject, run);
        let needs = |finding: &Finding, need: fn(&Failure) -> bool| {
            matches!(finding, Finding::Failed(failure) if need(failure)) && !cancel.is_set()
        };
        if needs(&finding, |failure| failure.has_message) && !self.signer.knows_chatter() {
            self.learn_chatter(subject, options, cancel)?;
            finding = self.signer.sign(subject, run);
        }
        let is_suspect = self.expects_crash && needs(&finding, |failure| failure.may_hide_crash);
        if !(is_suspect || needs(&finding, |failure| failure.needs_trace))
            || run.was_traced
            || !self.runner.can_trace()
            || self.shuns_tracing.load(Ordering::Relaxed)
        {
            return Ok((finding, None));
        }
        let options = RunOptions {
            traced: true,
            ..options
        };
        for _ in 0..self.tries {
            let traced = self.runner.run(subject, options, cancel)?;
            let placed = self.signer.sign(subject, &traced);
            if cancel.is_set() {
                return Ok((finding, None));
            }
            if needs(&placed, |failure| failure.needs_trace) {
                // Tracing costs far less than a second run of each crash.
                self.runner.trace_every_run();
                return Ok((placed, Some(traced)));
            }
        }
        self.shuns_tracing.store(true, Ordering::Relaxed);
        Ok((finding, None))
    }

    fn add_features(
        &self,
        failure: &mut Failure,
        subject: &Subject,
        run: &Run,
        options: RunOptions,
        cancel: &Cancel,
    ) -> io::Result<()> {
        let (bare, features) = (&failure.signature, &self.signer.features);
        let numbered = match self.signer.numbered_signature(subject, run) {
            Some(numbered) if numbered != *bare => numbered,
            _ => return Ok(()),
        };
        if !features.knows(bare) {
            let mut of_twin = None;
            if let Some(twin) = subject.with_other_ids() {
                let options = RunOptions {
                    traced: run.was_traced,
                    ..options
                };
                let twins_run = self.runner.run(&twin, options, cancel)?;
                of_twin = self.signer.numbered_signature(&twin, &twins_run);
            }
            if cancel.is_set() {
                return Ok(());
            }
            features.learn(bare, &numbered, of_twin.as_deref());
        }
        failure.signature = features.signature(bare, &numbered);
        Ok(())
    }

    fn learn_chatter(
        &self,
        like: &Subject,
        options: RunOptions,
        cancel: &Cancel,
    ) -> io::Result<()> {
        let empty = Subject {
            args: None,
            ..like.emptied()
        };
        let run = self.runner.run(&empty, options, cancel)?;
        if !cancel.is_set() {
            self.signer.learn_chatter(&empty, &run);
        }
        if run.ending.is_success() {
            let learned = &self.runner.learned;
            learned
                .has_passed_empty_shader
                .store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}
