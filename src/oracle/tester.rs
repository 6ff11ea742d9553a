//! The judge of the command line: a test, a condition on its runs, and rules for flaky ones.
//!
//! A worker that keeps its device is quick, but what the driver remembers must decide nothing. So an
//! answer that the engine checks, and the first sight of another failure, get a second opinion from
//! a fresh process. If the two differ, every later run is fresh, and the earlier answers are retracted.

use std::io;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use regex::Regex;

use super::identify::Identifier;
use super::runner::RunOptions;
use super::signature::{self, Failure, Finding, Kind};
use super::timeouts::Timeouts;
use super::{Answer, Care, Examination, Judge, Reply, Run, Runner, Signature};
use crate::case::Subject;
use crate::ir::Set;
use crate::plan::{Criteria, Goal, Key, Repeats, Test};
use crate::tools::{Cancel, Echo, Ending, Reading};

/// The input is tested so many times if it is interesting each time,
const STEADY_RUNS: usize = 2;
/// and else so many, to see how flaky it is.
const FLAKY_RUNS: usize = 3;
/// A crash that has a place gets more, to see if that varies.
const PLACED_RUNS: usize = 5;

pub struct Tester<'a> {
    pub runner: &'a Runner,
    criteria: &'a Criteria,
    pub given_signature: Option<Signature>,
    /// With a crash condition: the given signature, or else what the input's run gave.
    signature: OnceLock<Signature>,
    /// The same without its payload, once candidates have shown what that is.
    widened: OnceLock<Signature>,
    repeats: Repeats,
    /// With a crash condition.
    identifier: Option<Identifier<'a>>,
    timeouts: Timeouts,
    /// The patterns to look for in the output. With none, that is seldom needed.
    wanted: Vec<&'a Regex>,
    /// Whether a worker that keeps its device has given an answer that is not retracted.
    has_kept_answers: AtomicBool,
    /// The other failures that a fresh process has shown too.
    confirmed: Mutex<Set<Signature>>,
}

/// A run, and what it amounts to.
pub struct Observation {
    pub run: Run,
    /// Without a crash condition, every run has passed.
    pub finding: Finding,
    /// Whether it meets all of the condition but the signature.
    pub is_met: bool,
    /// Why it does not count although the run itself would, if that is so.
    veto: Option<String>,
}

/// A run that has the failure, or else the last of those that were tried.
pub struct Showing {
    pub run: Run,
    pub has_failure: bool,
}

impl<'a> Tester<'a> {
    /// With a crash condition and no `signature`, the input's run gives it.
    pub fn new(runner: &'a Runner, signature: Option<Signature>) -> Self {
        Self::with_retries(runner, signature, 1)
    }

    /// With at least so many retries, for a failure that is known to be flaky.
    pub fn with_retries(runner: &'a Runner, signature: Option<Signature>, retries: usize) -> Self {
        let criteria = &runner.plan.criteria;
        let repeats = Repeats {
            retries: retries.max(criteria.repeats.retries),
            ..criteria.repeats
        };
        let signer = runner.signer.as_ref();
        let expects_crash = signature
            .as_ref()
            .is_some_and(|it| Kind::of(it) == Kind::Crash);
        let tries = FLAKY_RUNS * repeats.retries;
        Self {
            runner,
            criteria,
            signature: signature.clone().map(OnceLock::from).unwrap_or_default(),
            given_signature: signature,
            widened: OnceLock::new(),
            repeats,
            identifier: signer.map(|signer| Identifier::new(runner, signer, tries, expects_crash)),
            timeouts: Timeouts::new(criteria.timeout, criteria.input_timeout),
            wanted: signature::wanted_patterns(&criteria.condition),
            has_kept_answers: AtomicBool::new(false),
            confirmed: Mutex::default(),
        }
    }

    pub fn signature(&self) -> Option<&Signature> {
        self.widened.get().or(self.signature.get())
    }

    /// Takes the payload out of the signature, if the other failures of a whole search show one.
    /// Returns the new signature. No run may be going on.
    pub fn widen(&self, others: &Set<Signature>) -> Option<&Signature> {
        if self.criteria.condition.signature.is_some() {
            return None;
        }
        let widened = signature::without_payload(self.signature()?, others)?;
        self.widened.set(widened).ok()?;
        self.widened.get()
    }

    /// How many programs the command tries in vain to start. 0 where it cannot be traced.
    pub fn count_failed_starts(&self, subject: &Subject, cancel: &Cancel) -> io::Result<usize> {
        let mut options = self.options(Care::Patient);
        options.traced = true;
        Ok(self.runner.run(subject, options, cancel)?.failed_starts)
    }

    /// How long a candidate's run may take at present.
    pub fn time_limit(&self) -> Option<Duration> {
        self.timeouts.alone()
    }

    /// Runs in fresh processes until one is interesting, but no more often than a flaky test needs.
    pub fn demonstrate(
        &self,
        subject: &Subject,
        tries: usize,
        cancel: &Cancel,
    ) -> io::Result<Showing> {
        let mut left = tries * self.repeats.retries;
        let mut options = self.options(Care::Patient);
        options.keeps_source = true;
        loop {
            let seen = self.observe_with(subject, options, cancel)?;
            let has_failure = self.answer(&seen, self.signature()).is_interesting();
            let run = seen.run;
            left -= 1;
            if has_failure || left == 0 || run.ending.status().is_none() {
                return Ok(Showing { run, has_failure });
            }
        }
    }

    /// If `run` is a crash that was not traced: a run that has the same failure, and its stack.
    pub fn trace(&self, subject: &Subject, run: &Run, cancel: &Cancel) -> io::Result<Option<Run>> {
        let is_crash = run.ending.crash_name().is_some()
            || self
                .signature()
                .is_some_and(|it| Kind::of(it) == Kind::Crash);
        if !is_crash || run.was_traced || !self.runner.can_trace() {
            return Ok(None);
        }
        let mut options = self.options(Care::Patient);
        options.traced = true;
        options.keeps_source = true;
        let seen = self.observe_with(subject, options, cancel)?;
        let has_failure = self.answer(&seen, self.signature()).is_interesting();
        let has_stack = seen
            .run
            .crash
            .as_ref()
            .is_some_and(|it| !it.frames.is_empty());
        Ok((has_failure && has_stack).then_some(seen.run))
    }

    /// Has spvmin's own `vulkan compile` write there what it builds for the subject.
    pub fn save_built(&self, subject: &Subject, to: &Path, cancel: &Cancel) -> io::Result<Run> {
        let mut options = self.options(Care::Patient);
        options.save = Some(to);
        self.runner.run(subject, options, cancel)
    }

    /// One run in a fresh process, under the long time limit.
    pub fn observe(&self, subject: &Subject, cancel: &Cancel) -> io::Result<Observation> {
        self.observe_with(subject, self.options(Care::Patient), cancel)
    }

    /// The same, but a worker that keeps its device will do if the subject passes there.
    pub fn observe_quickly(&self, subject: &Subject, cancel: &Cancel) -> io::Result<Observation> {
        let mut options = self.options(Care::Patient);
        options.may_keep = true;
        let seen = self.observe_with(subject, options, cancel)?;
        if !seen.run.was_kept || !matches!(seen.finding, Finding::Failed(_)) {
            return Ok(seen);
        }
        let fresh = self.observe(subject, cancel)?;
        if !matches!(fresh.finding, Finding::Failed(_)) && !cancel.is_set() {
            self.runner.stop_keeping();
        }
        Ok(fresh)
    }

    /// A further run of a subject that has given `failure`. If that may hide a crash, this run is
    /// traced, and a crash that it finds takes the failure's place.
    pub fn observe_again(
        &self,
        subject: &Subject,
        failure: &mut Failure,
        cancel: &Cancel,
    ) -> io::Result<Observation> {
        if !std::mem::take(&mut failure.may_hide_crash) {
            return self.observe(subject, cancel);
        }
        let mut options = self.options(Care::Patient);
        options.traced = true;
        let seen = self.observe_with(subject, options, cancel)?;
        match &seen.finding {
            Finding::Failed(again) if seen.is_met && seen.run.crash.is_some() => {
                self.runner.trace_every_run();
                *failure = again.clone();
            }
            // Tracing may be the cause, as it is where the command uses `sudo` or a debugger.
            Finding::Failed(again) if again.signature != failure.signature => {
                return self.observe(subject, cancel);
            }
            _ => {}
        }
        Ok(seen)
    }

    /// For a run in a fresh process.
    fn options(&self, care: Care) -> RunOptions<'_> {
        let reading = Reading {
            wanted: &self.wanted,
            echo: None,
        };
        RunOptions {
            timeout: match care {
                Care::Usual | Care::Fresh => self.timeouts.shared(),
                Care::Alone => self.timeouts.alone(),
                Care::Patient => self.timeouts.patient(),
            },
            reading: (!self.wanted.is_empty() || care != Care::Usual).then_some(reading),
            alone: care == Care::Alone,
            looks_inside: care == Care::Patient && self.criteria.condition.sorts,
            places_hang: self.identifier.is_some()
                && (self.signature().is_none() || self.wants_hang()),
            ..RunOptions::default()
        }
    }

    /// The answer of one run, or of the second opinion on that.
    fn answer_once(
        &self,
        subject: &Subject,
        care: Care,
        may_keep: bool,
        cancel: &Cancel,
    ) -> io::Result<(Answer, Observation)> {
        let mut options = self.options(care);
        options.may_keep = may_keep;
        let mut run = self.runner.run(subject, options, cancel)?;
        if care == Care::Patient && run.ending.status().is_some() && !self.wants_hang() {
            self.timeouts.set_pace(run.time);
        }
        if self.may_be_slow(&run) && !run.was_alone && matches!(care, Care::Usual | Care::Fresh) {
            let alone = self.options(Care::Alone);
            run = self.runner.run(subject, alone, cancel)?;
            if run.ending.status().is_some() {
                self.timeouts.note_crowding();
            }
        }
        let seen = self.interpret(subject, run, cancel)?;
        let answer = self.answer(&seen, self.signature());
        if !seen.run.was_kept || cancel.is_set() {
            return Ok((answer, seen));
        }
        self.has_kept_answers.store(true, Ordering::SeqCst);
        let is_new =
            matches!(&answer, Answer::Other(other) if !self.confirmed.lock().contains(other));
        if care != Care::Patient && !is_new {
            return Ok((answer, seen));
        }
        let (fresh, seen) = self.answer_once(subject, care, false, cancel)?;
        match (&answer, &fresh) {
            _ if cancel.is_set() => {}
            // The place of a crash may vary by itself.
            (Answer::Other(_), Answer::Other(other)) => {
                _ = self.confirmed.lock().insert(other.clone())
            }
            _ if answer != fresh => self.runner.stop_keeping(),
            _ => {}
        }
        Ok((fresh, seen))
    }

    /// Whether the run was ended by a time limit that the user did not set.
    fn may_be_slow(&self, run: &Run) -> bool {
        let is_own_limit = self.timeouts.fixed().is_none() && !self.wants_hang();
        run.ending.is_timeout() && is_own_limit
    }

    /// Then every run keeps the input's time limit.
    fn wants_hang(&self) -> bool {
        self.signature()
            .is_some_and(|own| Kind::of(own) == Kind::Hang)
    }

    fn observe_with(
        &self,
        subject: &Subject,
        options: RunOptions,
        cancel: &Cancel,
    ) -> io::Result<Observation> {
        self.interpret(subject, self.runner.run(subject, options, cancel)?, cancel)
    }

    fn interpret(&self, subject: &Subject, run: Run, cancel: &Cancel) -> io::Result<Observation> {
        let condition = &self.criteria.condition;
        let is_met = condition.objection(&run).is_none();
        let mut finding = Finding::Passed;
        if let (Some(signer), Some(identifier)) = (&self.runner.signer, &self.identifier) {
            let options = self.options(Care::Patient);
            finding = match condition.only_names_runs() && !is_met {
                true => signer.sign(subject, &run),
                false => identifier.identify(subject, &run, options, cancel)?,
            };
            if condition.only_names_runs() && is_met && matches!(finding, Finding::Passed) {
                let stated = condition.patterns.first().map(|pattern| &**pattern);
                finding = Finding::Failed(signer.sign_success(subject, &run, stated));
            }
        }
        let has_failed = !condition.is_signed() || matches!(finding, Finding::Failed(_));
        let mut veto = None;
        if is_met && has_failed {
            veto = self.veto(subject, cancel)?;
        }
        Ok(Observation {
            run,
            finding,
            is_met: is_met && veto.is_none(),
            veto,
        })
    }

    /// Checks the parts of the condition that are not about the command's own run.
    fn veto(&self, subject: &Subject, cancel: &Cancel) -> io::Result<Option<String>> {
        if let Some(veto) = self.opcode_veto(subject) {
            return Ok(Some(veto));
        }
        let Some(good) = &self.criteria.condition.good else {
            return Ok(None);
        };
        let mut options = self.options(Care::Patient);
        options.program = Some(good);
        let run = self.runner.run(subject, options, cancel)?;
        let objection = || format!("{} must succeed on it, and {}", good.name(), run.account());
        Ok((!run.ending.is_success()).then(objection))
    }

    fn opcode_veto(&self, subject: &Subject) -> Option<String> {
        let name = self.criteria.condition.missing_opcode(subject)?;
        Some(format!("it has no {name}"))
    }

    /// While no signature is `wanted`, any will do.
    fn answer(&self, seen: &Observation, wanted: Option<&Signature>) -> Answer {
        let condition = &self.criteria.condition;
        let is_wanted = |found| wanted.is_none_or(|wanted| signature::shows(wanted, found));
        match &seen.finding {
            _ if seen.veto.is_some() => Answer::Boring,
            Finding::Failed(failure) if seen.is_met && is_wanted(&failure.signature) => {
                Answer::Interesting
            }
            _ if !condition.is_signed() && seen.is_met => Answer::Interesting,
            _ if self.may_be_slow(&seen.run) => Answer::TimedOut,
            // One run on a busy machine does not prove another bug.
            _ if seen.run.ending.is_timeout() => Answer::Boring,
            _ if condition.only_names_runs() && !seen.is_met => Answer::Boring,
            Finding::Failed(failure) if !is_wanted(&failure.signature) => {
                Answer::Other(failure.signature.clone())
            }
            _ => Answer::Boring,
        }
    }

    fn objection(&self, subject: &Subject, seen: &Observation) -> String {
        let Observation { run, finding, .. } = seen;
        // A run that does not count anyway has no veto.
        if let Some(veto) = seen.veto.clone().or_else(|| self.opcode_veto(subject)) {
            return veto;
        }
        let objection = match (finding, self.criteria.condition.objection(run)) {
            (Finding::NotTried(cause), _) => return format!("the tool never got to it: {cause}"),
            (Finding::Passed, _) if matches!(self.runner.plan.test, Test::BreaksValidity(_)) => {
                "the tool's output is valid".into()
            }
            (_, Some(objection)) => objection,
            (Finding::Passed, None) => {
                "the command succeeds on it, so there is no failure to keep".into()
            }
            (Finding::Failed(_), None) => {
                format!("the command {}, which is another failure", run.ending)
            }
        };
        // A script that says no exits with 1, and has nothing to complain of.
        let looks_like_a_tool = run
            .ending
            .status()
            .is_some_and(|status| status != 1 || !run.streams[1].is_empty());
        let advice = if self.criteria.condition.goal == Goal::Acceptance && looks_like_a_tool {
            " If that failure is the bug, add --crash."
        } else {
            ""
        };
        format!("{objection}.{advice} {}", run.last_words())
    }

    /// Settles on the signature that the input's runs have in common.
    fn adopt(&self, learned: Failure) {
        let has_pattern = self.criteria.condition.signature.is_some();
        let mut warnings = self.runner.learned.warnings.lock();
        if has_pattern && !learned.is_picked {
            warnings.push("--signature matches nothing in the input's output".into());
        }
        warnings.extend(signature::weakness(&learned.signature).map(String::from));
        _ = self.signature.set(learned.signature);
    }
}

impl Judge for Tester<'_> {
    fn examine(&self, input: &Subject, echo: &Echo, cancel: &Cancel) -> io::Result<Examination> {
        let Repeats { retries, confirm } = self.repeats;
        let mut runs = 0;
        let mut hits = 0;
        let mut objection = String::new();
        let mut culprit = None;
        let mut message = String::new();
        let mut learned: Option<Failure> = None;
        loop {
            let is_first = runs == 0;
            let seen = match &mut learned {
                Some(failure) => self.observe_again(input, failure, cancel)?,
                None => {
                    let mut options = self.options(Care::Patient);
                    if let Some(reading) = options.reading.as_mut().filter(|_| is_first) {
                        reading.echo = Some(echo);
                    }
                    // A wrapper that succeeds may have hidden a crash.
                    options.looks_inside |=
                        !is_first && hits == 0 && self.criteria.condition.goal == Goal::Failure;
                    self.observe_with(input, options, cancel)?
                }
            };
            if cancel.is_set() {
                break;
            }
            if let (Finding::Failed(failure), true, None) =
                (&seen.finding, seen.is_met, self.signature())
            {
                learned
                    .get_or_insert_with(|| failure.clone())
                    .widen(failure);
            }
            let wanted = self
                .signature()
                .or(learned.as_ref().map(|it| &it.signature));
            let is_hit = self.answer(&seen, wanted).is_interesting();
            runs += 1;
            hits += usize::from(is_hit);
            if is_hit && hits == 1 {
                // Errors come last.
                message = seen.run.streams.join("\n");
            }
            if let (true, Ending::Wrong(wrong)) = (is_hit, &seen.run.ending) {
                culprit.clone_from(&wrong.culprit);
            }
            if is_first && !is_hit {
                objection = self.objection(input, &seen);
            }
            if !is_hit && seen.run.ending.status().is_none() {
                break;
            }
            if wanted.is_none_or(|wanted| Kind::of(wanted) != Kind::Hang) {
                self.timeouts.set_pace(seen.run.time);
            }
            let is_placed = learned.as_ref().is_some_and(Failure::may_vary);
            let wanted_runs = match hits {
                0 => FLAKY_RUNS * retries,
                _ if is_placed => PLACED_RUNS,
                _ if hits == runs => STEADY_RUNS,
                _ => FLAKY_RUNS,
            };
            if runs >= wanted_runs {
                break;
            }
        }
        if let Some(learned) = learned {
            self.adopt(learned);
        }
        let pace = match self.wants_hang() {
            true => self.timeouts.patient().unwrap_or_default(),
            false => self.timeouts.pace(),
        };
        let most_runs = u32::try_from(retries * confirm).unwrap_or(u32::MAX);
        Ok(Examination {
            runs,
            hits,
            objection,
            answer_time: pace.saturating_mul(most_runs),
            signature: self.signature().cloned(),
            culprit,
            message,
        })
    }

    fn ask(&self, subject: &Subject, care: Care, cancel: &Cancel) -> io::Result<Reply> {
        if let Some(name) = self.criteria.condition.missing_opcode(subject) {
            return Ok(Reply {
                answer: Answer::Boring,
                ending: format!("was not run, for lack of {name}"),
                last_words: String::new(),
            });
        }
        let Repeats { retries, confirm } = self.repeats;
        let mut passes = 0;
        let mut misses = 0;
        let mut refusal = Answer::Boring;
        loop {
            // A driver may remember a module that it has compiled.
            let is_first = passes == 0 && misses == 0;
            let (answer, seen) = self.answer_once(
                subject,
                care,
                is_first && matches!(care, Care::Usual | Care::Patient),
                cancel,
            )?;
            match answer {
                Answer::Interesting => {
                    passes += 1;
                    misses = 0;
                }
                Answer::Boring => misses += 1,
                telling => {
                    misses += 1;
                    refusal = telling;
                }
            }
            if passes == confirm || misses == retries || cancel.is_set() {
                return Ok(Reply {
                    answer: if passes == confirm {
                        Answer::Interesting
                    } else {
                        refusal
                    },
                    ending: seen.run.ending.to_string(),
                    last_words: seen.run.last_words(),
                });
            }
        }
    }

    fn reconsider(&self, answer: Answer) -> Answer {
        match (&answer, self.widened.get()) {
            (Answer::Other(other), Some(own)) if signature::shows(own, other) => {
                Answer::Interesting
            }
            _ => answer,
        }
    }

    fn key(&self) -> Key {
        self.runner.key()
    }

    fn take_retraction(&self) -> bool {
        self.runner.has_stopped_keeping() && self.has_kept_answers.swap(false, Ordering::SeqCst)
    }

    fn is_external(&self) -> bool {
        true
    }

    fn is_serial(&self) -> bool {
        self.runner.is_serial()
    }

    fn has_passed_empty_shader(&self) -> bool {
        // A stated condition may hold of a run that succeeds.
        !self.criteria.condition.only_names_runs()
            && self
                .runner
                .learned
                .has_passed_empty_shader
                .load(Ordering::Relaxed)
    }

    fn can_reset(&self) -> bool {
        self.runner.plan.limits.reset.is_some()
    }

    fn reset(&self) -> io::Result<bool> {
        self.runner.reset_device()
    }

    fn take_warnings(&self) -> Vec<String> {
        self.runner.take_warnings()
    }
}
