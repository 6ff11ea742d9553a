//! What the engine asks of a test, be that the user's command or a function in this process.

use std::io;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Signature;
use crate::case::Subject;
use crate::plan::Key;
use crate::tools::{Cancel, Culprit, Echo};

/// Decides whether a module still shows the behaviour that is being reduced.
///
/// It is called from several threads at once. A closure from the module's bytes to `bool` is one.
pub trait Oracle: Sync {
    /// Judges a binary module. An error ends the reduction.
    ///
    /// A slow test should poll `cancel` and give up once it is set: the answer is then ignored.
    fn is_interesting(&self, module: &[u8], cancel: &Cancel) -> io::Result<bool>;
}

impl<F: Fn(&[u8]) -> bool + Sync> Oracle for F {
    fn is_interesting(&self, module: &[u8], _: &Cancel) -> io::Result<bool> {
        Ok(self(module))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Interesting,
    Boring,
    /// The command failed, with another signature.
    Other(Signature),
    /// It outlasted a limit that spvmin chose, so it may be only slow.
    TimedOut,
}

impl Answer {
    pub fn is_interesting(&self) -> bool {
        *self == Self::Interesting
    }
}

/// An answer, and how it came about.
pub struct Reply {
    pub answer: Answer,
    /// What the test did, in words that follow "the test". An outage tends to change them.
    pub ending: String,
    /// The end of the test's output as a sentence, if that was read.
    pub last_words: String,
}

/// How much trouble to take over an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    Usual,
    /// In a fresh process.
    Fresh,
    /// While no other test runs, and in a fresh process.
    Alone,
    /// Under the long time limit, with the output read, and in a fresh process.
    Patient,
}

/// What testing the input has shown.
pub struct Examination {
    pub runs: usize,
    /// How many of the runs were interesting.
    pub hits: usize,
    /// Why the first run was not interesting, if none was.
    pub objection: String,
    /// About how long one answer takes.
    pub answer_time: Duration,
    /// With a crash condition, the failure that is to be kept.
    pub signature: Option<Signature>,
    /// For a wrong result, where it begins.
    pub culprit: Option<Culprit>,
    /// What the test has printed, in a run that was interesting.
    pub message: String,
}

pub trait Judge: Sync {
    /// Tests the input, and learns from it what later answers need. It comes before any other call.
    fn examine(&self, input: &Subject, echo: &Echo, cancel: &Cancel) -> io::Result<Examination>;

    /// Once `cancel` is set, the answer means nothing.
    fn ask(&self, subject: &Subject, care: Care, cancel: &Cancel) -> io::Result<Reply>;

    /// What an answer that it has given earlier means now.
    fn reconsider(&self, answer: Answer) -> Answer {
        answer
    }

    /// The test's key, with the files that it has been seen to write so far.
    fn key(&self) -> Key {
        Key::default()
    }

    /// True once after it has found that its answers so far depend on what was run before them.
    /// Later ones do not.
    fn take_retraction(&self) -> bool {
        false
    }

    /// Whether it runs outside this process, where a device can be down from the first run on.
    fn is_external(&self) -> bool {
        false
    }

    /// Whether answers have turned out to take turns, so that more workers gain nothing.
    fn is_serial(&self) -> bool {
        false
    }

    /// Whether it has seen the tool succeed on an empty shader, which is then known to be boring.
    fn has_passed_empty_shader(&self) -> bool {
        false
    }

    fn can_reset(&self) -> bool {
        false
    }

    /// Restores the device. Returns false if there is no way to.
    fn reset(&self) -> io::Result<bool> {
        Ok(false)
    }

    /// What the user should know, and has not been told.
    fn take_warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A library user's oracle, as a judge of cases that are one module.
pub struct InProcess<'a, O> {
    pub oracle: &'a O,
    /// What the user has seen the tool say about the input.
    pub message: &'a str,
}

impl<O: Oracle> Judge for InProcess<'_, O> {
    fn examine(&self, input: &Subject, _: &Echo, cancel: &Cancel) -> io::Result<Examination> {
        let start = Instant::now();
        let reply = self.ask(input, Care::Alone, cancel)?;
        Ok(Examination {
            culprit: None,
            message: self.message.into(),
            runs: 1,
            hits: usize::from(reply.answer.is_interesting() && !cancel.is_set()),
            objection: format!("the test {}", reply.ending),
            answer_time: start.elapsed(),
            signature: None,
        })
    }

    fn ask(&self, subject: &Subject, _: Care, cancel: &Cancel) -> io::Result<Reply> {
        let is_interesting = self.oracle.is_interesting(&subject.modules[0], cancel)?;
        Ok(Reply {
            answer: if is_interesting {
                Answer::Interesting
            } else {
                Answer::Boring
            },
            ending: format!("returned {is_interesting}"),
            last_words: String::new(),
        })
    }
}
