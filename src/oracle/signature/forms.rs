//! The messages that runtimes and a few toolchains print in a fixed form. Knowing the form gives a
//! shorter signature than the general reading in `message.rs`, which covers all the rest.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::normalize::{self, Names};
use super::{LazyRegex, OUT_OF_MEMORY, message, place, regex};

/// What a message says about the way in which the program ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Severity {
    /// It is a failure whatever the exit status: sanitizers may carry on.
    Always,
    /// It explains the end of the program.
    Fatal,
    /// The program means to exit, so a signal after it is another bug.
    Error,
}

pub(super) struct Form {
    pub pattern: Regex,
    /// The signature, with `{group}` for the pattern's groups; see [`Found::signature`].
    template: &'static str,
    pub severity: Severity,
}

use Severity::*;

const ASSERTION: &str = "assertion `{text}`{assertion_site}";

/// The first form that matches wins. Line numbers move between versions of a tool, so a signature
/// has one only where nothing else tells two bugs apart.
#[rustfmt::skip]
const TABLE: &[(Severity, &str, &str)] = &[
    (Always, "{tool}: {kind} in {stack}",
        r"(?:ERROR|WARNING): (?<tool>\w+Sanitizer): (?<kind>[A-Za-z -]+?)(?: on | \(|:| 0x|$).*(?<stack>(?:\n.*){0,40})"),
    (Always, "UBSan: {sentence} at {file}:{line}", r"^(?<file>.+):(?<line>\d+):\d+: runtime error: (?<sentence>.*)"),

    // Which allocation is the last is chance, so this has no place.
    (Fatal, OUT_OF_MEMORY,
        r"\bbad_alloc\b|^memory allocation of \d+ bytes failed|LLVM ERROR: out of memory|^MemoryError\b"),

    (Fatal, "NIR validation failed {pass}: {text}",
        r"NIR validation failed (?<pass>(?:after|before) \S+)(?s:.*?)^error: (?<text>.*) \(\S+:\d+\)$"),
    (Fatal, "NIR validation failed {pass}", r"NIR validation failed ?(?<pass>(?:after|before) \S+)?"),
    // ACO prints the whole instruction, of which only the operation stays the same.
    (Fatal, "ACO error: {sentence}: {text}",
        r"ACO ERROR:\n(?:\s*In file .*\n)?\s*(?<sentence>[^:\n]*): [^=\n]*= (?:intrinsic |@)?(?<text>\w+)"),
    (Fatal, "ACO error: {message}", r"ACO ERROR:\n(?:\s*In file .*\n)?(?<message>.*)"),
    (Error, "SPIR-V parsing failed: {message}", r"SPIR-V parsing FAILED:\n(?:\s*In file .*\n)?(?<message>.*)"),

    // glibc, libstdc++ and Android; then macOS; then musl; then MSVC.
    (Fatal, ASSERTION, r#"(?<file>[^\s:]+):(?<line>\d+): (?<function>.*): [Aa]ssertion [`'"](?<text>.*)['"] failed"#),
    (Fatal, ASSERTION, r"Assertion failed: \((?<text>.*)\), function (?<function>.*), file (?<file>.*), line (?<line>\d+)"),
    (Fatal, ASSERTION, r"Assertion failed: (?<text>.*) \((?<file>\S+): (?<function>\S+): (?<line>\d+)\)"),
    (Fatal, ASSERTION, r"Assertion failed: (?<text>.*), file (?<file>.*), line (?<line>\d+)"),

    (Fatal, "uncaught {text}{place}: {message}",
        r"terminate called after throwing an instance of '(?<text>.*)'(?:\n\s*what\(\):\s*(?<message>.*))?"),
    (Fatal, "uncaught {text}{place}: {message}",
        r"terminating (?:with|due to) uncaught exception of type (?<text>\S+?)(?:: (?<message>.*))?$"),

    (Fatal, "panic at {file}:{line}: {sentence}", r"panicked at '(?<sentence>.*)', (?<file>\S+):(?<line>\d+):\d+"),
    (Fatal, "panic at {file}:{line}: {paragraphs}",
        r"panicked at (?<file>.+):(?<line>\d+):\d+:\n(?<paragraphs>(?s:.*?))(?:^note: |^stack backtrace:|^thread '|\z)"),

    (Fatal, "LLVM error: {message}", r"(?:LLVM ERROR|fatal error: error in backend): (?<message>.*)"),
    (Fatal, "LLVM unreachable at {file}:{line}", r"UNREACHABLE executed at (?<file>.+):(?<line>\d+)"),

    // Which of its checks the allocator trips over is chance.
    (Fatal, "corrupt heap{place}",
        r"^(?:(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): |double free or corruption|corrupted (?:size|double))"),

    (Error, "spirv-cross: {message}", r"SPIRV-Cross threw an exception: (?<message>.*)"),
    (Fatal, "spirv-cross: {message}", r"^There was a compiler error: (?<message>.*)"),
    (Error, "SPIRV-Tools: {message}", r"^error: (?:line |\S+\.spv:)?\d+: (?<message>.*)"),
];

pub(super) static FORMS: LazyLock<Vec<Form>> = LazyLock::new(|| {
    let compile = |&(severity, template, pattern)| Form {
        pattern: regex(&format!("(?m){pattern}")),
        template,
        severity,
    };
    TABLE.iter().map(compile).collect()
});

/// A form in a run's output.
pub(super) struct Found<'a> {
    pub form: &'static Form,
    groups: Captures<'a>,
    output: &'a str,
}

pub(super) fn find(output: &str, has_failed: bool) -> Option<Found<'_>> {
    FORMS
        .iter()
        .filter(|form| has_failed || form.severity == Always)
        .find_map(|form| {
            let groups = form.pattern.captures(output)?;
            Some(Found {
                form,
                groups,
                output,
            })
        })
}

impl Found<'_> {
    /// Whether many places share the message, as they do that of a library's exception.
    pub fn needs_place(&self) -> bool {
        self.form.template.contains("{place}") || self.is_library_assertion()
    }

    /// An assertion in a header, such as a vector's bounds check, is its caller's fault.
    fn is_library_assertion(&self) -> bool {
        static HEADER: LazyRegex = LazyRegex::new(r"(?:^|/)include/");
        self.form.template == ASSERTION && HEADER.is_match(self.group("file"))
    }

    fn group(&self, name: &str) -> &str {
        self.groups.name(name).map_or("", |group| group.as_str())
    }

    pub fn signature(&self, place: Option<&str>, names: &Names) -> String {
        static GROUP: LazyRegex = LazyRegex::new(r"\{(\w+)\}");
        let filled = GROUP.replace_all(self.form.template, |group: &Captures| {
            let text = self.group(&group[1]);
            match &group[1] {
                "sentence" => normalize::message(text, names),
                "message" => match self.groups.name("message") {
                    Some(start) => message::with_causes(self.output, start.start(), names),
                    None => String::new(),
                },
                "paragraphs" => message::whole(text, names),
                "file" => normalize::file(text).into(),
                "stack" => place::in_sanitizer_report(text),
                "place" => place.map_or_else(String::new, |place| format!(" in {place}")),
                "assertion_site" => self.assertion_site(place),
                _ => text.chars().take(400).collect(),
            }
        });
        filled.trim_end_matches([':', ' ']).into()
    }

    fn assertion_site(&self, place: Option<&str>) -> String {
        /// One function may have several of `0`, `ptr`, `it != NULL` or `!"unreachable"`.
        static UNTELLING: LazyRegex = LazyRegex::new(concat!(
            r"^!?[[:alnum:]]+(?: [!=]= (?:NULL|nullptr))?$",
            r#"|^(?:!|(?:0|false) && )"(?i:|unreachable|todo|unimplemented|not (?:reached|implemented))\W*"$"#,
        ));
        let mut site = match self.group("function") {
            "" => format!(" in {}", normalize::file(self.group("file"))),
            function => format!(" in {}", normalize::function(function)),
        };
        if UNTELLING.is_match(self.group("text")) {
            site += &format!(" at line {}", self.group("line"));
        }
        match place {
            Some(place) if self.is_library_assertion() => format!("{site}, from {place}"),
            _ => site,
        }
    }
}
