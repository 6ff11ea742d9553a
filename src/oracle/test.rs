//! The judge of the command line: a command, a condition on its runs, and rules for flaky ones.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{fs, io};

use regex::Regex;

use super::capture::Echo;
use super::identify::Identifier;
use super::process::Reading;
use super::signature::{self, Failure, Finding, Kind};
use super::subject::digest_of_all;
use super::timeouts::Timeouts;
use super::{
    Answer, Cancel, Care, Condition, Digest, End, Examination, Judge, Reply, Run, RunOptions,
    Script, Signature, Subject,
};

/// The input is tested so many times if it is interesting each time,
const STEADY_RUNS: usize = 2;
/// and else so many, to see how flaky it is.
const FLAKY_RUNS: usize = 3;
/// A crash that has a place gets more, to see if that varies.
const PLACED_RUNS: usize = 5;

/// An argument with one of these endings is taken for a part of the test.
const SCRIPT_EXTENSIONS: [&str; 9] = ["sh", "bash", "py", "pl", "rb", "js", "ps1", "bat", "cmd"];

#[derive(Clone, Copy, Debug)]
pub struct Repeats {
    /// A module passes if any of so many runs is interesting,
    pub retries: usize,
    /// and is accepted if it passes so many times in a row.
    pub confirm: usize,
}

/// What makes runs of a script into answers.
pub struct Criteria {
    pub condition: Condition,
    pub repeats: Repeats,
    /// The user's time limit for every run.
    pub timeout: Option<Duration>,
    /// Without that, the limit for a run on an input.
    pub input_timeout: Option<Duration>,
}

pub struct Test<'a> {
    pub script: &'a Script,
    pub criteria: &'a Criteria,
    given_signature: Option<Signature>,
    /// With a crash condition: the given signature, or else what the input's run gave.
    signature: OnceLock<Signature>,
    /// With a crash condition.
    identifier: Option<Identifier<'a>>,
    timeouts: Timeouts,
    warnings: Mutex<Vec<String>>,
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

impl<'a> Test<'a> {
    /// With a crash condition and no `signature`, the input's run gives it.
    pub fn new(script: &'a Script, criteria: &'a Criteria, signature: Option<Signature>) -> Self {
        let signer = criteria.condition.crash.as_ref();
        let expects_crash = signature
            .as_ref()
            .is_some_and(|it| Kind::of(it) == Kind::Crash);
        let tries = FLAKY_RUNS * criteria.repeats.retries;
        Self {
            script,
            criteria,
            signature: signature.clone().map(OnceLock::from).unwrap_or_default(),
            given_signature: signature,
            identifier: signer.map(|signer| Identifier::new(script, signer, tries, expects_crash)),
            timeouts: Timeouts::new(criteria.timeout, criteria.input_timeout),
            warnings: Mutex::default(),
        }
    }

    pub fn signature(&self) -> Option<&Signature> {
        self.signature.get()
    }

    /// How long a candidate's run may take at present.
    pub fn time_limit(&self) -> Option<Duration> {
        self.timeouts.alone()
    }

    /// An interesting run on the subject if the retries bring one, and else the last.
    pub fn demonstrate(&self, subject: &Subject, cancel: &Cancel) -> io::Result<Run> {
        for _ in 1..self.criteria.repeats.retries {
            let seen = self.observe(subject, cancel)?;
            if self.answer(&seen, self.signature()).is_interesting() {
                return Ok(seen.run);
            }
        }
        self.run_for_output(subject, None, cancel)
    }

    /// One run, under the long time limit.
    pub fn observe(&self, subject: &Subject, cancel: &Cancel) -> io::Result<Observation> {
        let run = self.run_for_output(subject, None, cancel)?;
        self.interpret(subject, run, cancel)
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
        let wanted = self.criteria.condition.wanted().unwrap_or_default();
        let options = RunOptions {
            traced: true,
            ..self.patient_options(&wanted, None)
        };
        let run = self.script.run(subject, options, cancel)?;
        let seen = self.interpret(subject, run, cancel)?;
        match &seen.finding {
            Finding::Failed(again) if seen.is_met && seen.run.crash.is_some() => {
                self.script.trace_every_run();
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

    fn patient_options<'o>(
        &self,
        wanted: &'o [&'o Regex],
        echo: Option<&'o Echo<'o>>,
    ) -> RunOptions<'o> {
        RunOptions {
            timeout: self.timeouts.patient(),
            reading: Some(Reading { wanted, echo }),
            ..RunOptions::default()
        }
    }

    fn run_for_output(
        &self,
        subject: &Subject,
        echo: Option<&Echo>,
        cancel: &Cancel,
    ) -> io::Result<Run> {
        let wanted = self.criteria.condition.wanted().unwrap_or_default();
        let options = self.patient_options(&wanted, echo);
        self.script.run(subject, options, cancel)
    }

    fn run(&self, subject: &Subject, care: Care, cancel: &Cancel) -> io::Result<Run> {
        let wanted = self.criteria.condition.wanted();
        let reading = Reading {
            wanted: wanted.as_deref().unwrap_or_default(),
            echo: None,
        };
        let options = RunOptions {
            timeout: match care {
                Care::Usual => self.timeouts.shared(),
                Care::Alone => self.timeouts.alone(),
                Care::Patient => self.timeouts.patient(),
            },
            reading: (wanted.is_some() || care == Care::Patient).then_some(reading),
            alone: care == Care::Alone,
            ..RunOptions::default()
        };
        let run = self.script.run(subject, options, cancel)?;
        if care == Care::Patient && matches!(run.end, End::Exited(_)) && !self.wants_hang() {
            self.timeouts.set_pace(run.time);
        }
        if self.may_be_slow(&run) && !run.was_alone && care == Care::Usual {
            let again = self.run(subject, Care::Alone, cancel)?;
            if matches!(again.end, End::Exited(_)) {
                self.timeouts.note_crowding();
            }
            return Ok(again);
        }
        Ok(run)
    }

    /// Whether the run was ended by a time limit that the user did not set.
    fn may_be_slow(&self, run: &Run) -> bool {
        let is_own_limit = self.timeouts.fixed().is_none() && !self.wants_hang();
        matches!(run.end, End::TimedOut(_)) && is_own_limit
    }

    /// Then every run keeps the input's time limit.
    fn wants_hang(&self) -> bool {
        self.signature()
            .is_some_and(|own| Kind::of(own) == Kind::Hang)
    }

    fn interpret(&self, subject: &Subject, run: Run, cancel: &Cancel) -> io::Result<Observation> {
        let condition = &self.criteria.condition;
        let is_met = condition.objection(&run).is_none();
        let mut finding = Finding::Passed;
        if let (Some(signer), Some(identifier)) = (&condition.crash, &self.identifier) {
            let wanted = condition.wanted().unwrap_or_default();
            let options = self.patient_options(&wanted, None);
            finding = match condition.is_stated && !is_met {
                true => signer.sign(subject, &run),
                false => identifier.identify(subject, &run, options, cancel)?,
            };
            if condition.is_stated && is_met && matches!(finding, Finding::Passed) {
                let stated = condition.patterns.first();
                finding = Finding::Failed(signer.sign_success(subject, &run, stated));
            }
        }
        let has_failed = condition.crash.is_none() || matches!(finding, Finding::Failed(_));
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
        let options = RunOptions {
            program: Some(good),
            ..self.patient_options(&[], None)
        };
        let run = self.script.run(subject, options, cancel)?;
        if run.end.is_success() {
            return Ok(None);
        }
        let (name, end, words) = (good.name(), run.end, run.last_words());
        Ok(Some(format!(
            "{name} must succeed on it, and {end}. {words}"
        )))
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
            _ if condition.crash.is_none() && seen.is_met => Answer::Interesting,
            _ if self.may_be_slow(&seen.run) => Answer::TimedOut,
            // One run on a busy machine does not prove another bug.
            _ if matches!(seen.run.end, End::TimedOut(_)) => Answer::Boring,
            _ if condition.is_stated && !seen.is_met => Answer::Boring,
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
            (_, Some(objection)) => objection,
            (Finding::Passed, None) => {
                "the command succeeds on it, so there is no failure to keep".into()
            }
            (Finding::Failed(_), None) => {
                format!("the command {}, which is another failure", run.end)
            }
        };
        // A script that says no exits with 1, and has nothing to complain of.
        let looks_like_a_tool = match run.end {
            End::Exited(status) => status.code() != Some(1) || !run.streams[1].is_empty(),
            _ => false,
        };
        let advice = if self.criteria.condition.is_script() && looks_like_a_tool {
            " If that failure is the bug, add --crash."
        } else {
            ""
        };
        format!("{objection}.{advice} {}", run.last_words())
    }

    /// Settles on the signature that the input's runs have in common.
    fn adopt(&self, learned: Failure) {
        let has_pattern = self
            .criteria
            .condition
            .crash
            .as_ref()
            .is_some_and(|it| it.pattern.is_some());
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if has_pattern && !learned.is_picked {
            warnings.push("--signature matches nothing in the input's output".into());
        }
        warnings.extend(signature::weakness(&learned.signature).map(String::from));
        _ = self.signature.set(learned.signature);
    }
}

impl Judge for Test<'_> {
    fn examine(&self, input: &Subject, echo: &Echo, cancel: &Cancel) -> io::Result<Examination> {
        let Repeats { retries, confirm } = self.criteria.repeats;
        let mut runs = 0;
        let mut hits = 0;
        let mut objection = String::new();
        let mut learned: Option<Failure> = None;
        loop {
            let is_first = runs == 0;
            let seen = match &mut learned {
                Some(failure) => self.observe_again(input, failure, cancel)?,
                None => {
                    let run = self.run_for_output(input, is_first.then_some(echo), cancel)?;
                    self.interpret(input, run, cancel)?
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
            if is_first && !is_hit {
                objection = self.objection(input, &seen);
            }
            if !is_hit && !matches!(seen.run.end, End::Exited(_)) {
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
        let Repeats { retries, confirm } = self.criteria.repeats;
        let mut passes = 0;
        let mut misses = 0;
        let mut refusal = Answer::Boring;
        loop {
            let run = self.run(subject, care, cancel)?;
            let seen = self.interpret(subject, run, cancel)?;
            match self.answer(&seen, self.signature()) {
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
                    ending: seen.run.end.to_string(),
                    last_words: seen.run.last_words(),
                });
            }
        }
    }

    /// Covers the command, what is asked of it, and the contents of its program and scripts.
    fn fingerprint(&self) -> Digest {
        let Criteria {
            condition,
            repeats,
            timeout,
            ..
        } = self.criteria;
        let command = &self.script.command;
        let memory = self.script.memory_limit();
        let pattern = condition.crash.as_ref().map(|signer| &signer.pattern);
        let crash = (pattern, &self.given_signature);
        let further = condition.further_options().concat();
        let settings = format!("{condition} {repeats:?} {timeout:?} {memory:?} {crash:?}{further}");
        let is_script = |path: &&Path| {
            let extension = path.extension().unwrap_or_default();
            SCRIPT_EXTENSIONS.iter().any(|known| extension == *known) && path.is_file()
        };
        let scripts = command.args().iter().map(Path::new).filter(is_script);
        let contents = Vec::from_iter(
            command
                .program()
                .into_iter()
                .chain(scripts)
                .flat_map(fs::read),
        );
        let words = command.words().map(|word| word.as_encoded_bytes());
        digest_of_all(
            words
                .chain([settings.as_bytes()])
                .chain(contents.iter().map(Vec::as_slice)),
        )
    }

    fn is_external(&self) -> bool {
        true
    }

    fn is_serial(&self) -> bool {
        self.script.is_serial()
    }

    fn has_passed_empty_shader(&self) -> bool {
        // A stated condition may hold of a run that succeeds.
        !self.criteria.condition.is_stated
            && self.script.has_passed_empty_shader.load(Ordering::Relaxed)
    }

    fn can_reset(&self) -> bool {
        self.script.can_reset_device()
    }

    fn reset(&self) -> io::Result<bool> {
        self.script.reset_device()
    }

    fn take_warnings(&self) -> Vec<String> {
        let mut warnings = self.script.take_warnings();
        warnings.append(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner));
        warnings
    }
}
