//! What the tool itself has printed: no colours, no shell's notices, and no everyday chatter.

use super::LazyRegex;
use super::lines::{self, Tone};
use super::normalize::{self, Names};
use crate::ir::Set;
use crate::oracle::Run;

pub(super) struct Output {
    pub stderr: String,
    pub stdout: String,
    /// The signal of which a shell has said that it killed a child.
    pub announced_signal: Option<String>,
}

impl Output {
    pub fn of(run: &Run) -> Self {
        static NOTICE: LazyRegex = LazyRegex::new(concat!(
            r"(?m)^(?:.*: line \d+: +\d+ (?<long>[A-Z][\w/ ]+?)(?:  .*| \(core dumped\).*|: \d+ .*)",
            r"|(?<short>[A-Z][\w/ ]+?) ?(?:\(core dumped\))?)$\n?",
        ));
        const SIGNALS: [(&str, &str); 7] = [
            ("Aborted", "SIGABRT"),
            ("Bus error", "SIGBUS"),
            ("Floating point exception", "SIGFPE"),
            ("Illegal instruction", "SIGILL"),
            ("Killed", "SIGKILL"),
            ("Segmentation fault", "SIGSEGV"),
            ("Trace/breakpoint trap", "SIGTRAP"),
        ];
        let mut announced_signal = None;
        let [stdout, stderr] = run.streams_naming(|_| "_".into()).map(|text| {
            let text = plain(&text);
            let without_notices = NOTICE.replace_all(&text, |notice: &regex::Captures| {
                let words = notice.name("long").or(notice.name("short"));
                let words = words.map_or("", |words| words.as_str());
                let Some((_, signal)) = SIGNALS.iter().find(|(known, _)| *known == words) else {
                    return notice[0].to_owned();
                };
                announced_signal = Some(signal.to_string());
                String::new()
            });
            without_notices.into_owned()
        });
        Self {
            stderr,
            stdout,
            announced_signal,
        }
    }

    pub fn both(&self) -> String {
        format!("{}\n{}", self.stderr, self.stdout)
    }

    /// The line in which a shell or the loader misses a program.
    pub fn why_not_tried(&self, status: Option<i32>) -> Option<String> {
        static CANNOT_START: LazyRegex = LazyRegex::new(concat!(
            r"(?m)^(.*(?:not found|No such file or directory|Permission denied|Exec format error",
            r"|cannot execute).*)",
        ));
        /// These are sure even if a wrapper has changed the status or the stream.
        static SURELY_MISSING: LazyRegex = LazyRegex::new(
            r"(?m)^(.*(?:: (?:line )?\d+: .*: (?:command )?not found|error while loading shared libraries.*))\s*\z",
        );
        /// cmd.exe and PowerShell exit with 1 after these, as after any failure.
        static NOT_RECOGNIZED: LazyRegex = LazyRegex::new(
            r"(?m)^(.* as (?:an internal or external command|(?:a|the) name of a cmdlet).*)",
        );
        let both = self.both();
        let found = match status {
            Some(126 | 127) => CANNOT_START.captures(&both),
            Some(code) => SURELY_MISSING
                .captures(&self.stderr)
                .or_else(|| SURELY_MISSING.captures(&self.stdout))
                .or_else(|| NOT_RECOGNIZED.captures(&self.stderr).filter(|_| code != 0)),
            None => None,
        };
        let [line] = found?.extract().1;
        Some(line.chars().take(400).collect())
    }

    /// Its sentences, normalized.
    pub fn sentences(&self, names: &Names) -> Set<String> {
        Set::from_iter(self.both().lines().filter_map(|line| sentence(line, names)))
    }

    /// Its errors before the last one, normalized. The tool has carried on after those.
    pub fn errors_survived(&self, names: &Names) -> Set<String> {
        let is_error = |line: &&str| {
            let is_heading = !line.starts_with(char::is_whitespace);
            is_heading && lines::tone(line) == Tone::Error && !lines::is_verdict(line)
        };
        let errors = self.stderr.lines().filter(is_error);
        let mut errors = Vec::from_iter(errors.map(|line| normalize::message(line, names)));
        let last = errors.pop();
        errors.retain(|error| Some(error) != last.as_ref());
        errors.into_iter().collect()
    }

    pub fn remove(&mut self, chatter: &Set<String>, names: &Names) {
        if chatter.is_empty() {
            return;
        }
        let is_chatter = |line: &str| sentence(line, names).is_some_and(|it| chatter.contains(&it));
        for text in [&mut self.stderr, &mut self.stdout] {
            let lines = text.split_inclusive('\n');
            *text = lines.filter(|line| !is_chatter(line)).collect();
        }
    }
}

fn sentence(line: &str, names: &Names) -> Option<String> {
    (lines::tone(line) >= Tone::Plain).then(|| normalize::message(line, names))
}

/// The text without colours and carriage returns.
fn plain(text: &str) -> String {
    static COLOUR: LazyRegex = LazyRegex::new(r"\x1b\[[\d;?]*[A-Za-z]");
    let text = COLOUR.replace_all(text, "");
    text.replace("\r\n", "\n").replace('\r', "\n")
}
