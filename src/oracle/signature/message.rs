//! Finds the failure in the output of a tool whose forms we do not know.
//!
//! The output is first cut into *entries*. An entry is a heading with its causes: the sentences that
//! are indented under it, that follow "Caused by", or that follow its closing colon. Warnings, code
//! and quoted source belong to none. So this is two entries, of three lines and of one:
//!
//! ```text
//! [WARN] Unknown decoration Aliased
//! Function [0] 'main' is invalid:
//!     Expression [10] is invalid
//!     Type resolution failed
//! Generating output failed in a previous step
//! ```
//!
//! A tool that exits has usually said first what is wrong, and the rest follows from it; so its
//! first error counts. A tool that dies, or that tags no line as an error, is known by its last
//! words. Either way a mere *verdict*, such as the last line above, never stands alone if there is
//! a reason beside it. In doubt more is kept: a signature that holds too much costs some bytes of
//! the result, and one that holds too little lets the bug change.

use super::LazyRegex;
use super::lines::{self, Tone};
use super::normalize::{self, Names};

/// Of a longer chain of causes, the heading and the deepest are kept.
const MAX_LINES: usize = 6;
/// How many entries count as a tool's last words.
const LAST_WORDS: usize = 3;

/// How the program ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Exit,
    /// It may have known that it would die, as before `abort`.
    Death,
    /// It was caught by surprise, in a known place, so only a complaint can be about that.
    Fault,
}

struct Entry<'a> {
    /// The heading, then its causes.
    lines: Vec<&'a str>,
    /// Of the most telling line.
    tone: Tone,
    indent: usize,
    /// Whether what follows is a cause, however it is indented.
    awaits_cause: bool,
    /// Whether the causes are announced as such, so that none of them is a second error.
    is_chain: bool,
}

impl<'a> Entry<'a> {
    fn new(line: &'a str, tone: Tone) -> Self {
        let mut entry = Self {
            lines: Vec::new(),
            tone,
            indent: indent(line),
            awaits_cause: false,
            is_chain: false,
        };
        entry.push(line, tone);
        entry
    }

    fn push(&mut self, line: &'a str, tone: Tone) {
        self.lines.push(line);
        self.tone = self.tone.max(tone);
        self.awaits_cause = line.trim_end().ends_with(':') && self.tone >= Tone::Complaint;
    }

    fn takes(&self, line: &str, tone: Tone) -> bool {
        if self.awaits_cause {
            return true;
        }
        if indent(line) <= self.indent {
            return false;
        }
        // An error is no detail of a progress line, nor of the error before it in a list.
        let follows_its_like = self.lines[1..]
            .last()
            .is_some_and(|last| indent(last) == indent(line) && lines::tone(last) == Tone::Error);
        let stands_alone = self.tone < Tone::Complaint || follows_its_like;
        self.is_chain || tone < Tone::Error || !stands_alone
    }

    fn is_verdict(&self) -> bool {
        self.lines.iter().all(|line| lines::is_verdict(line))
    }

    /// Whether it is an entry of a log, after which the tool may well have carried on.
    fn is_logged(&self) -> bool {
        static LEVEL: LazyRegex = LazyRegex::new(r"\bERROR[ \]]");
        LEVEL.is_match(self.lines[0])
    }

    /// A complaint that has causes is as sure as a tagged error.
    fn is_error(&self) -> bool {
        self.tone == Tone::Error || (self.tone == Tone::Complaint && self.lines.len() > 1)
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Each line that is not blank or quoted source, with its tone.
fn toned(text: &str) -> Vec<(&str, Tone)> {
    static STRICT: LazyRegex = LazyRegex::new(r"warnings? (?:\w+ )?treated as (?:an )?error");
    let warnings_are_errors = STRICT.is_match(text);
    let mut toned: Vec<(&str, Tone)> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if lines::is_pointer(line) {
            toned.pop_if(|(_, tone)| *tone != Tone::Error);
        } else if warnings_are_errors && line.contains("warning:") {
            toned.push((line, Tone::Error));
        } else {
            toned.push((line, lines::tone(line)));
        }
    }
    toned
}

static CAUSED_BY: LazyRegex = LazyRegex::new(r"(?i)^\s*(?:caused by|because|reason)(?: ?:|$)\s*");

fn entries<'a>(toned: &[(&'a str, Tone)]) -> Vec<Entry<'a>> {
    static OPERATION: LazyRegex = LazyRegex::new(r" = +@?([A-Za-z]\w+)");
    let mut entries: Vec<Entry> = Vec::new();
    // What is indented under a remark belongs to that.
    let mut remark_indent = None;
    for &(line, tone) in toned {
        if remark_indent.is_some_and(|remark| indent(line) > remark) && tone < Tone::Error {
            continue;
        }
        remark_indent = None;
        match (entries.last_mut(), tone, CAUSED_BY.find(line)) {
            (Some(entry), _, Some(words)) => {
                entry.is_chain = true;
                entry.awaits_cause = true;
                if words.end() < line.len() {
                    entry.push(&line[words.end()..], tone);
                }
            }
            (_, Tone::Remark, _) => remark_indent = Some(indent(line)),
            // A cause can be one word.
            (Some(entry), Tone::Noise, _) if entry.takes(line, tone) && is_one_name(line) => {
                entry.push(line, tone)
            }
            // Of an instruction that a heading announces, only the operation stays the same.
            (Some(entry), Tone::Noise, _) if entry.awaits_cause => {
                let operation = OPERATION.captures(line).and_then(|found| found.get(1));
                if let (Some(operation), 1) = (operation, entry.lines.len()) {
                    entry.lines.push(operation.as_str());
                }
            }
            (_, Tone::Noise, _) => {}
            (Some(entry), ..) if entry.takes(line, tone) => entry.push(line, tone),
            _ => entries.push(Entry::new(line, tone)),
        }
    }
    entries
}

fn is_one_name(line: &str) -> bool {
    static NAME: LazyRegex = LazyRegex::new(r"^\s*(?:\d+: )?[A-Z]\w+\.?\s*$");
    NAME.is_match(line) && !line.trim_start().starts_with("Op")
}

/// The failure's message, if the output has one.
pub(super) fn find(stderr: &str, stdout: &str, ending: Ending, names: &Names) -> Option<String> {
    let said = entries(&toned(stderr));
    // Standard output is mostly the tool's product, where only a complaint is a message.
    let mut printed = entries(&toned(stdout));
    let last_printed = printed.pop_if(|entry| entry.tone < Tone::Complaint);
    printed.retain(|entry| entry.tone >= Tone::Complaint);

    let mut chosen = choose(&said, ending);
    let from_stdout = choose(&printed, ending);
    let weight = |entries: &[&Entry]| {
        let reasons = entries.iter().filter(|entry| !entry.is_verdict());
        reasons.map(|entry| entry.tone).max()
    };
    if weight(&from_stdout) > weight(&chosen) || chosen.is_empty() {
        chosen.extend(from_stdout);
    }
    // A tool that prints one sentence and exits has no product.
    if chosen.is_empty() && ending == Ending::Exit && stdout.trim().lines().count() == 1 {
        chosen.extend(&last_printed);
    }
    let texts = Vec::from_iter(chosen.iter().map(|entry| chain(&entry.lines, names)));
    if texts.is_empty() && ending == Ending::Exit && is_one_name(stderr) {
        return Some(normalize::message(stderr, names));
    }
    (!texts.is_empty()).then(|| texts.join("; "))
}

fn choose<'e, 'a>(entries: &'e [Entry<'a>], ending: Ending) -> Vec<&'e Entry<'a>> {
    let is_reason = |entry: &Entry| entry.is_error() && !entry.is_verdict();
    let error = match ending {
        Ending::Exit => entries.iter().position(is_reason),
        Ending::Death | Ending::Fault => entries.iter().rposition(is_reason),
    };
    let mut chosen = Vec::new();
    let mut rest = entries;
    if let Some(error) = error {
        // The verdict just above an error is its heading.
        chosen.extend(entries[..error].last().filter(|entry| entry.is_verdict()));
        chosen.push(&entries[error]);
        rest = &entries[error + 1..];
        if ending == Ending::Exit && !entries[error].is_logged() {
            chosen.extend(compiler_error_under(&entries[error], rest));
            return chosen;
        }
    }
    chosen.extend(last_words(rest, ending));
    chosen
}

/// A wrapper's error may be followed by that of the compiler which it ran, with a line and column.
fn compiler_error_under<'e, 'a>(error: &Entry, rest: &'e [Entry<'a>]) -> Option<&'e Entry<'a>> {
    static POSITION: LazyRegex = LazyRegex::new(r"\S(?::\d+:\d+:|\(\d+[\d,-]*\):)");
    let has_position = |entry: &Entry| entry.lines.iter().any(|line| POSITION.is_match(line));
    if has_position(error) {
        return None;
    }
    let next = rest.iter().find(|entry| entry.is_error())?;
    has_position(next).then_some(next)
}

/// The last entries, back to a complaint that gives a reason. Without one, all of them count, since
/// nothing tells the cause from a farewell after it.
fn last_words<'e, 'a>(entries: &'e [Entry<'a>], ending: Ending) -> Vec<&'e Entry<'a>> {
    let last = &entries[entries.len().saturating_sub(LAST_WORDS)..];
    let complains = |entry: &Entry| entry.tone >= Tone::Complaint;
    let is_reason = |entry: &Entry| complains(entry) && !entry.is_verdict();
    let start = last.iter().rposition(is_reason).unwrap_or(0);
    // A verdict just above is the heading.
    let has_heading = last[..start].last().is_some_and(Entry::is_verdict);
    last[start - usize::from(has_heading)..]
        .iter()
        .filter(|entry| ending != Ending::Fault || complains(entry))
        .collect()
}

/// The message that starts at this byte of the output, and its causes.
pub(super) fn with_causes(output: &str, start: usize, names: &Names) -> String {
    match entries_of_error(&output[start..]).first() {
        Some(entry) => chain(&entry.lines, names),
        None => String::new(),
    }
}

/// All the sentences of a text that is known to be one message, such as a panic's.
pub(super) fn whole(text: &str, names: &Names) -> String {
    let entries = entries_of_error(text).into_iter();
    let lines = Vec::from_iter(entries.flat_map(|entry| entry.lines));
    chain(&lines, names)
}

/// The entries of a text whose first line is known to be an error.
fn entries_of_error(text: &str) -> Vec<Entry<'_>> {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    entries(&[vec![(first, Tone::Error)], toned(rest)].concat())
}

/// A heading and its causes as one line.
fn chain(lines: &[&str], names: &Names) -> String {
    static BULLET: LazyRegex = LazyRegex::new(r"^\s*(?:\d+:|[=-]) ");
    /// In a heading, a stage only says where the cause was met.
    static STAGE: LazyRegex =
        LazyRegex::new(r"\b(?:Vertex|Fragment|Compute|Geometry|Mesh|Task|[VFCG]S)\b");
    let skipped = 1..1 + lines.len().saturating_sub(MAX_LINES);
    let mut parts = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if skipped.contains(&index) {
            continue;
        }
        let mut part = normalize::message(&BULLET.replace(line, ""), names);
        if index + 1 < lines.len() {
            part = STAGE.replace_all(&part, "_").into_owned();
        }
        parts.push(part.trim_end_matches([':', ' ']).to_owned());
    }
    parts.retain(|part| !part.is_empty());
    parts.dedup();
    parts.join(": ")
}
