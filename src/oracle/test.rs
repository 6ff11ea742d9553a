//! The oracle of the command line: a command, a condition on its runs, and rules for flaky ones.

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::shared_files::Watch;
use super::{Cancel, Condition, Digest, End, Oracle, Run, Script, Signature, Signer, digest};
use crate::ir::Map;

/// How often the input is tested, to see whether the answer is steady.
const FIRST_RUNS: usize = 3;

#[derive(Clone, Copy)]
pub struct Repeats {
    /// A module passes if any of so many runs is interesting,
    pub retries: usize,
    /// and is accepted if it passes so many times in a row.
    pub confirm: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Interesting,
    Boring,
    /// The command failed, with another signature.
    Other(Signature),
}

pub struct Test<'a> {
    pub script: Script,
    pub condition: &'a Condition,
    /// With a crash condition, what the input's run gave.
    pub signature: Option<Signature>,
    repeats: Repeats,
    others: Mutex<Map<Digest, Signature>>,
}

/// What running the test on the input has shown.
pub struct Examination {
    pub first: Run,
    pub runs: usize,
    /// How many of the runs were interesting.
    pub hits: usize,
    /// A file that every run writes, so that two runs must not overlap.
    pub shared_file: Option<PathBuf>,
}

impl<'a> Test<'a> {
    pub fn new(script: Script, condition: &'a Condition, repeats: Repeats) -> Self {
        Self {
            script,
            condition,
            signature: None,
            repeats,
            others: Mutex::default(),
        }
    }

    /// Tests the input several times, and derives the signature and the timeout if there are none.
    /// With `watch`, it also looks for files with fixed names.
    pub fn examine(
        &mut self,
        input: &[u8],
        watch: bool,
        cancel: &Cancel,
    ) -> io::Result<Examination> {
        let mut watch = watch.then(|| Watch::start(self.script.command.paths()));
        let (mut first, mut written, mut runs, mut hits) = (None, Vec::new(), 0, 0);
        while runs < FIRST_RUNS * if hits == 0 { self.repeats.retries } else { 1 } {
            let start = Instant::now();
            let run = self.run_for_output(input, cancel)?;
            self.script
                .timeout
                .get_or_insert(Script::timeout_after(start.elapsed()));
            written.extend(watch.as_mut().map(|watch| watch.written(&run.file)));
            let answer = self.judge(input, &run, cancel)?;
            let is_hit = match answer {
                Answer::Other(signature) if self.signature.is_none() => {
                    self.signature.replace(signature).is_none()
                }
                answer => answer == Answer::Interesting,
            };
            let end = run.end;
            first.get_or_insert(run);
            (runs, hits) = (
                runs + usize::from(!cancel.is_set()),
                hits + usize::from(is_hit && !cancel.is_set()),
            );
            if cancel.is_set() || (!is_hit && matches!(end, End::TimedOut(_))) {
                break;
            }
        }
        let shared_file = written
            .first()
            .zip(written.get(1))
            .and_then(|(first, second)| first.rewritten_in(second));
        Ok(Examination {
            first: first.expect("there was a run"),
            runs,
            hits,
            shared_file,
        })
    }

    /// An interesting run on the module if the retries bring one, and else the last.
    pub fn demonstrate(&self, module: &[u8], cancel: &Cancel) -> io::Result<Run> {
        for _ in 1..self.repeats.retries {
            let run = self.run_for_output(module, cancel)?;
            if self.judge(module, &run, cancel)? == Answer::Interesting {
                return Ok(run);
            }
        }
        self.run_for_output(module, cancel)
    }

    pub fn answer(&self, module: &[u8], cancel: &Cancel) -> io::Result<Answer> {
        let wanted = self.condition.wanted();
        let (mut passes, mut misses, mut refusal) = (0, 0, Answer::Boring);
        while misses < self.repeats.retries && !cancel.is_set() {
            match self.judge(
                module,
                &self.script.run(module, wanted.as_deref(), cancel)?,
                cancel,
            )? {
                Answer::Interesting if passes + 1 == self.repeats.confirm => {
                    return Ok(Answer::Interesting);
                }
                Answer::Interesting => (passes, misses) = (passes + 1, 0),
                Answer::Boring => misses += 1,
                other => (misses, refusal) = (misses + 1, other),
            }
        }
        Ok(refusal)
    }

    /// The other signature with which the module with this digest has failed.
    pub fn other_failure(&self, digest: Digest) -> Option<Signature> {
        self.others
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&digest)
            .cloned()
    }

    /// Takes note of an answer, and returns whether it is interesting.
    pub fn note(&self, digest: Digest, answer: Answer) -> bool {
        let is_interesting = answer == Answer::Interesting;
        if let Answer::Other(signature) = answer {
            self.others
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(digest, signature);
        }
        is_interesting
    }

    fn run_for_output(&self, module: &[u8], cancel: &Cancel) -> io::Result<Run> {
        self.script.run(
            module,
            Some(&self.condition.wanted().unwrap_or_default()),
            cancel,
        )
    }

    fn judge(&self, module: &[u8], run: &Run, cancel: &Cancel) -> io::Result<Answer> {
        let sign = |signer: &Signer| signer.sign(&self.script, module, run, cancel);
        let is_met = self.condition.objection(run).is_none();
        Ok(match self.condition.crash.as_ref().map(sign).transpose()? {
            Some(None) => Answer::Boring,
            // Only a run that meets the rest of the condition can set the signature.
            Some(Some(found)) if self.signature.as_ref().map_or(is_met, |own| *own != found) => {
                Answer::Other(found)
            }
            _ if is_met => Answer::Interesting,
            _ => Answer::Boring,
        })
    }
}

impl Oracle for Test<'_> {
    fn is_interesting(&self, module: &[u8], cancel: &Cancel) -> io::Result<bool> {
        Ok(self.note(digest(module), self.answer(module, cancel)?))
    }
}
