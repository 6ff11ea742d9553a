//! The judge of the command line: a command, a condition on its runs, and rules for flaky ones.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;
use std::{fs, io};

use super::capture::Echo;
use super::process::Reading;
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

/// An argument with one of these endings is taken for a part of the test.
const SCRIPT_EXTENSIONS: [&str; 7] = ["sh", "bash", "py", "pl", "rb", "js", "ps1"];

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
    timeouts: Timeouts,
}

impl<'a> Test<'a> {
    /// With a crash condition and no `signature`, the input's run gives it.
    pub fn new(script: &'a Script, criteria: &'a Criteria, signature: Option<Signature>) -> Self {
        Self {
            script,
            criteria,
            signature: signature.clone().map(OnceLock::from).unwrap_or_default(),
            given_signature: signature,
            timeouts: Timeouts::new(criteria.timeout, criteria.input_timeout),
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
            let run = self.run_for_output(subject, None, cancel)?;
            if self.judge(subject, &run, cancel)?.is_interesting() {
                return Ok(run);
            }
        }
        self.run_for_output(subject, None, cancel)
    }

    fn run_for_output(
        &self,
        subject: &Subject,
        echo: Option<&Echo>,
        cancel: &Cancel,
    ) -> io::Result<Run> {
        let wanted = self.criteria.condition.wanted().unwrap_or_default();
        let options = RunOptions {
            timeout: self.timeouts.patient(),
            reading: Some(Reading {
                wanted: &wanted,
                echo,
            }),
            ..RunOptions::default()
        };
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
            wrapper: None,
        };
        let run = self.script.run(subject, options, cancel)?;
        if care == Care::Patient && matches!(run.end, End::Exited(_)) {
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
        matches!(run.end, End::TimedOut(_)) && self.timeouts.fixed().is_none()
    }

    fn judge(&self, subject: &Subject, run: &Run, cancel: &Cancel) -> io::Result<Answer> {
        let condition = &self.criteria.condition;
        let is_met = condition.objection(run).is_none();
        if !is_met && self.may_be_slow(run) {
            return Ok(Answer::TimedOut);
        }
        if let Some(signer) = &condition.crash {
            let Some(found) = signer.sign(self.script, subject, run, cancel)? else {
                return Ok(Answer::Boring);
            };
            // The first run that meets the rest of the condition sets the signature.
            if is_met && !cancel.is_set() {
                self.signature.get_or_init(|| found.clone());
            }
            if self.signature().is_some_and(|own| *own != found) {
                return Ok(Answer::Other(found));
            }
        }
        Ok(if is_met {
            Answer::Interesting
        } else {
            Answer::Boring
        })
    }

    fn objection(&self, run: &Run) -> String {
        let objection = self.criteria.condition.objection(run).unwrap_or_else(|| {
            if run.end.is_success() {
                "the command succeeds on it, so there is no failure to keep".into()
            } else {
                format!("the command {}, which is another failure", run.end)
            }
        });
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
}

impl Judge for Test<'_> {
    fn examine(&self, input: &Subject, echo: &Echo, cancel: &Cancel) -> io::Result<Examination> {
        let Repeats { retries, confirm } = self.criteria.repeats;
        let mut runs = 0;
        let mut hits = 0;
        let mut objection = String::new();
        loop {
            let is_first = runs == 0;
            let run = self.run_for_output(input, is_first.then_some(echo), cancel)?;
            let is_hit = self.judge(input, &run, cancel)?.is_interesting();
            if cancel.is_set() {
                break;
            }
            runs += 1;
            hits += usize::from(is_hit);
            if is_first && !is_hit {
                objection = self.objection(&run);
            }
            if !is_hit && !matches!(run.end, End::Exited(_)) {
                break;
            }
            self.timeouts.set_pace(run.time);
            let wanted_runs = match hits {
                0 => FLAKY_RUNS * retries,
                _ if hits == runs => STEADY_RUNS,
                _ => FLAKY_RUNS,
            };
            if runs >= wanted_runs {
                break;
            }
        }
        let most_runs = u32::try_from(retries * confirm).unwrap_or(u32::MAX);
        Ok(Examination {
            runs,
            hits,
            objection,
            answer_time: self.timeouts.pace().saturating_mul(most_runs),
            signature: self.signature().cloned(),
        })
    }

    fn ask(&self, subject: &Subject, care: Care, cancel: &Cancel) -> io::Result<Reply> {
        let Repeats { retries, confirm } = self.criteria.repeats;
        let mut passes = 0;
        let mut misses = 0;
        let mut refusal = Answer::Boring;
        loop {
            let run = self.run(subject, care, cancel)?;
            match self.judge(subject, &run, cancel)? {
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
                    ending: run.end.to_string(),
                    last_words: run.last_words(),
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
        let crash = (condition.crash.is_some(), &self.given_signature);
        let settings = format!("{condition} {repeats:?} {timeout:?} {memory:?} {crash:?}");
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

    fn reset(&self) -> io::Result<bool> {
        self.script.reset_device()
    }

    fn take_warnings(&self) -> Vec<String> {
        self.script.take_warnings()
    }
}
