//! Names a failure, so that one bug has one name in any module, and two bugs have two.
//!
//! The first of these that applies gives the signature:
//!
//! 1. The run outlasted its time, in some place, or its memory.
//! 2. The user's `--signature` matches.
//! 3. The output has a known form, such as an assertion's (`forms.rs`).
//! 4. The signal or exit status, with the place of a crash (`place.rs`) and the message that the
//!    output is found to have (`message.rs`).
//!
//! Lines that the tool also prints when it succeeds are taken out first. Further runs show which numbers
//! are those of features (`features.rs`), and which text is a piece of the module (`payload.rs`).

mod compare;
mod features;
mod forms;
mod lines;
mod message;
mod normalize;
mod output;
mod pattern;
mod payload;
mod place;
mod version_1;
mod version_2;

use std::sync::OnceLock;

use regex::Regex;

use super::Run;
use crate::case::Subject;
use crate::ir::Set;
use crate::plan::{Condition, Goal, Pattern};
use crate::sys;
use crate::tools;
use compare::{FROM, OUT_OF_MEMORY, UNDEFINED};
pub use compare::{HANG, Kind, Signature, has_only_moved, lacks_culprit, shows, weakness};
use features::Features;
use forms::Severity;
use message::Ending;
use normalize::Names;
use output::Output;
use pattern::{LazyRegex, regex};
pub use payload::{General, fits, without_payload};
pub use version_1::had_signature;
pub use version_2::was_called;

/// The deaths that take a program by surprise, so that its last words are not about them.
const FAULTS: [&str; 7] = [
    "SIGSEGV",
    "SIGBUS",
    "SIGFPE",
    "access violation",
    "misaligned access",
    "division by zero",
    "stack overflow",
];

/// What a run amounts to.
#[derive(Clone)]
pub enum Finding {
    Passed,
    /// The tool never got to the module, for this cause.
    NotTried(String),
    Failed(Failure),
}

#[derive(Clone)]
pub struct Failure {
    pub signature: Signature,
    pub kind: Kind,
    /// Whether a traced run may give another signature, which has the crash's place.
    pub needs_trace: bool,
    /// Whether the command has exited, with words that may be a wrapper's about a crash.
    pub may_hide_crash: bool,
    /// Whether the signature has text that may be mere chatter.
    pub has_message: bool,
    /// Whether it is the text that the user's pattern picks.
    pub is_picked: bool,
}

impl Failure {
    fn new(signature: Signature, needs_trace: bool) -> Self {
        Self {
            kind: Kind::of(&signature),
            signature,
            needs_trace,
            may_hide_crash: false,
            has_message: false,
            is_picked: false,
        }
    }

    /// Keeps only what another run on the same module has in common with this, if that is one bug.
    pub fn widen(&mut self, other: &Self) {
        if let Some(common) = compare::common(&self.signature, &other.signature) {
            self.signature = common;
        }
    }

    /// Whether the signature has lost a number that may be that of a feature.
    pub(super) fn may_lack_feature(&self) -> bool {
        !self.is_picked && self.signature.contains('_') && normalize::lacks_feature(&self.signature)
    }

    /// Whether it has a place, which another run may not share.
    pub fn may_vary(&self) -> bool {
        compare::without_place(&self.signature).is_some()
    }

    fn with_message(mut self, has_message: bool) -> Self {
        self.has_message = has_message;
        self
    }
}

/// The patterns whose matches a run's output must keep.
pub fn wanted_patterns(condition: &Condition) -> Vec<&Regex> {
    let mut patterns = Vec::from_iter(condition.patterns.iter().map(|pattern| &**pattern));
    if condition.is_signed() {
        patterns.extend([&*lines::ERROR_TAG, &*lines::COMPLAINT, &*place::ANY_FRAME]);
        patterns.extend(forms::FORMS.iter().map(|form| -> &Regex { &form.pattern }));
        patterns.extend(condition.signature.as_deref());
    }
    patterns
}

pub struct Signer {
    /// The user's choice of the text that is the failure's identity.
    pattern: Option<Pattern>,
    /// Whether a wrong result goes by its kind and its culprit, and not by what is printed.
    names_wrong_results: bool,
    /// Whether a command fails if one of its processes crashes, however it exits.
    minds_hidden_crashes: bool,
    /// The normalized sentences that the tool prints when it succeeds.
    chatter: OnceLock<Set<String>>,
    pub(super) features: Features,
}

impl Signer {
    pub fn new(condition: &Condition) -> Self {
        Self {
            pattern: condition.signature.clone(),
            names_wrong_results: condition.goal == Goal::WrongResult,
            minds_hidden_crashes: condition.goal == Goal::Failure,
            chatter: OnceLock::new(),
            features: Features::default(),
        }
    }

    pub fn knows_chatter(&self) -> bool {
        self.chatter.get().is_some()
    }

    /// From a run on an empty shader, which is the same for every input, shard and night. Only the
    /// first call counts.
    pub fn learn_chatter(&self, empty: &Subject, run: &Run) {
        let output = Output::of(run);
        let names = Names::in_modules(empty.lone_modules());
        let chatter = match self.sign(empty, run) {
            Finding::Passed => output.sentences(&names),
            _ => output.errors_survived(&names),
        };
        _ = self.chatter.set(chatter);
    }

    pub fn sign(&self, subject: &Subject, run: &Run) -> Finding {
        self.sign_keeping(subject, run, false)
    }

    /// The signature with each number that may be that of a feature.
    pub fn numbered_signature(&self, subject: &Subject, run: &Run) -> Option<Signature> {
        match self.sign_keeping(subject, run, true) {
            Finding::Failed(failure) => Some(failure.signature),
            _ => None,
        }
    }

    fn sign_keeping(&self, subject: &Subject, run: &Run, keeps_numbers: bool) -> Finding {
        let ending = match &run.ending {
            tools::Ending::ToolFailed(own) => own,
            ending => ending,
        };
        match ending {
            tools::Ending::TimedOut(_) => {
                let signature = death(HANG, place::of_hang(&run.hang), None);
                return Finding::Failed(Failure::new(signature, false));
            }
            tools::Ending::OutOfMemory(_) => {
                return Finding::Failed(Failure::new(OUT_OF_MEMORY.into(), false));
            }
            tools::Ending::Cancelled => return Finding::NotTried("it was stopped".into()),
            tools::Ending::ShaderAtFault(name) => {
                return Finding::Failed(Failure::new(format!("{UNDEFINED}{name}"), false));
            }
            tools::Ending::Wrong(wrong) if self.names_wrong_results => {
                let names = Names::in_modules(subject.lone_modules());
                let mut signature = on_one_line(&normalize::message(&wrong.headline(), &names));
                if let Some(culprit) = &wrong.culprit {
                    signature += &format!("{FROM}{}", culprit.name);
                }
                let mut failure = Failure::new(signature, false);
                failure.kind = Kind::Error;
                return Finding::Failed(failure);
            }
            _ => {}
        }
        if let Some(cause) = ending.why_not_judged().filter(|_| self.names_wrong_results) {
            return Finding::NotTried(cause);
        }
        let failure_to_start = ending.exit_code().and_then(sys::failure_to_start);
        if let Some(cause) = run.excuse.as_deref().or(failure_to_start) {
            return Finding::NotTried(cause.into());
        }
        let mut output = Output::of(run);
        let text = output.both();
        if let Some(cause) = output.why_not_tried(ending.exit_code()) {
            return Finding::NotTried(cause);
        }
        let hides_crash = self.minds_hidden_crashes && run.crash.is_some();
        if ending.is_success() && !hides_crash && forms::find(&text, false).is_none() {
            return match run.ending.tools_fault() {
                Some(fault) => Finding::Failed(Failure::new(fault, false)),
                None => Finding::Passed,
            };
        }
        // A silent crash is spared the decoding.
        let is_silent = text.trim().is_empty();
        let mut names = match is_silent {
            true => Names::default(),
            false => Names::in_modules(subject.lone_modules()),
        };
        if let Some(chatter) = self.chatter.get() {
            output.remove(chatter, &names);
        }
        names.keeps_numbers = keeps_numbers;
        let mut failure = name(ending, run, &output, &names);
        if let Some(pattern) = &self.pattern
            && let Some(chosen) = picked(pattern, &text, &names)
        {
            failure = Failure {
                kind: failure.kind,
                is_picked: true,
                ..Failure::new(chosen, false)
            };
        }
        Finding::Failed(failure)
    }

    /// Names a run that has exited with 0, and that the user calls a failure: because it has
    /// printed a match for `stated`, or because the command is an interestingness test.
    pub fn sign_success(&self, subject: &Subject, run: &Run, stated: Option<&Regex>) -> Failure {
        let text = Output::of(run).both();
        let names = Names::in_modules(subject.lone_modules());
        let chosen = || picked(self.pattern.as_ref()?, &text, &names);
        let matching_line = || {
            let start = stated?.find(&text)?.start();
            let line_start = text[..start].rfind('\n').map_or(0, |end| end + 1);
            Some(message::with_causes(&text, line_start, &names))
        };
        let known_form = || Some(forms::find(&text, true)?.signature(None, &names));
        let signature = chosen().or_else(matching_line).or_else(known_form);
        let signature = signature.filter(|signature| !signature.is_empty());
        Failure::new(signature.unwrap_or_else(|| "interesting".into()), false)
    }
}

/// What the user's pattern picks out: its groups as they are, or else its match, normalized.
fn picked(pattern: &Regex, output: &str, names: &Names) -> Option<Signature> {
    let found = pattern.captures(output)?;
    let groups = Vec::from_iter(found.iter().skip(1).flatten().map(|group| group.as_str()));
    let text = match groups.is_empty() {
        true => normalize::message(&found[0], names),
        false => groups.join(" "),
    };
    Some(on_one_line(&text)).filter(|line| !line.is_empty())
}

fn on_one_line(text: &str) -> Signature {
    const MAX_CHARS: usize = 1000;
    let words = Vec::from_iter(text.split_whitespace());
    words.join(" ").chars().take(MAX_CHARS).collect()
}

/// The signature of a run that has ended by itself.
fn name(ending: &tools::Ending, run: &Run, output: &Output, names: &Names) -> Failure {
    let crash = run.crash.as_ref();
    let text = output.both();
    let printed_place = place::in_printed_stack(&text);
    let is_unplaced = printed_place.is_none();
    let signal = ending.crash_name();
    let signal = signal.or_else(|| output.announced_signal.clone());

    if let Some(found) = forms::find(&text, !ending.is_success()) {
        let place = printed_place.or(crash.and_then(place::of_crash));
        let signature = found.signature(place.as_deref(), names);
        let is_error = found.form.severity == Severity::Error;
        let failure = match signal {
            Some(signal) if is_error => {
                Failure::new(death(&signal, place, Some(signature)), is_unplaced)
            }
            _ => Failure::new(signature, is_unplaced && found.needs_place()),
        };
        return failure.with_message(is_error);
    }

    let said = |how| message::find(&output.stderr, &output.stdout, how, names);
    let traced_place = match said(Ending::Death) {
        Some(_) => crash.and_then(place::of_crash),
        None => crash.and_then(place::of_silent_crash),
    };
    let Some(signal) = signal else {
        let exception = place::python_exception(&output.stderr);
        let exception = exception.map(|text| message::whole(&text, names));
        let message = exception
            .filter(|it| !it.is_empty())
            .or_else(|| said(Ending::Exit));
        let has_message = message.is_some();
        // A wrapper or a handler has turned the crash into an exit status.
        if is_unplaced && let Some(crash) = crash {
            let signature = death(&sys::signal_name(crash.signal), traced_place, message);
            return Failure::new(signature, true).with_message(has_message);
        }
        let mut place = printed_place.or_else(|| place::in_traceback(&text));
        if !has_message {
            place = place.or_else(|| place::of_exit(&run.library_exit));
        }
        let mut signature = format!("exit status {}", ending.status().unwrap_or_default());
        signature.extend(place.map(|place| format!(" in {place}")));
        signature.extend(message.map(|message| format!(": {message}")));
        return Failure {
            may_hide_crash: is_unplaced && has_message,
            ..Failure::new(signature, is_unplaced && !has_message).with_message(has_message)
        };
    };

    let place = printed_place.or(traced_place);
    let is_fault = FAULTS.contains(&&*signal);
    let message = said(match is_fault && place.is_some() {
        true => Ending::Fault,
        false => Ending::Death,
    });
    // A program that names a line of its source as it ends itself has given its place.
    let names_line = |message: &String| lines::SOURCE_LINE.is_match(message);
    if !is_fault && message.as_ref().is_some_and(names_line) {
        return Failure::new(death(&signal, None, message), false).with_message(true);
    }
    let has_message = message.is_some();
    Failure::new(death(&signal, place, message), is_unplaced).with_message(has_message)
}

fn death(signal: &str, place: Option<String>, last_words: Option<String>) -> Signature {
    let mut signature = signal.to_owned();
    signature.extend(place.map(|place| format!(" in {place}")));
    signature.extend(last_words.map(|words| format!(" after {words}")));
    signature
}
