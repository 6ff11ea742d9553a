//! The one table of failure messages that are recognised.

use std::sync::LazyLock;

use regex::Regex;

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

pub(super) struct Rule {
    pub pattern: Regex,
    /// The signature, with `{group}` for the pattern's groups. `message` is normalized, `function`
    /// and `file` are shortened, `stack` gives its top function, and others stay as they are.
    pub template: &'static str,
    pub severity: Severity,
}

use Severity::*;

/// The first rule that matches wins. Line numbers move between versions of a tool, so a signature
/// has one only where nothing else tells two bugs apart.
#[rustfmt::skip]
const TABLE: &[(Severity, &str, &str)] = &[
    (Always, "{tool}: {kind} in {stack}",
        r"(?:ERROR|WARNING): (?<tool>\w+Sanitizer): (?<kind>[A-Za-z -]+?)(?: on | \(|:|$).*(?<stack>(?:\n.*){0,40})"),
    (Always, "UBSan: {message} at {file}:{line}", r"^(?<file>.+):(?<line>\d+):\d+: runtime error: (?<message>.*)"),

    (Fatal, "NIR validation failed {pass}: {text}",
        r"NIR validation failed (?<pass>(?:after|before) \S+)(?s:.*?)^error: (?<text>.*) \(\S+:\d+\)$"),
    (Fatal, "NIR validation failed {pass}", r"NIR validation failed ?(?<pass>(?:after|before) \S+)?"),
    // ACO prints the whole instruction, of which only the operation stays the same.
    (Fatal, "ACO error: {message}: {text}",
        r"ACO ERROR:\n(?:\s*In file .*\n)?\s*(?<message>[^:\n]*): [^=\n]*= (?:intrinsic |@)?(?<text>\w+)"),
    (Fatal, "ACO error: {message}", r"ACO ERROR:\n(?:\s*In file .*\n)?\s*(?<message>.*)"),
    (Error, "SPIR-V parsing failed: {message}", r"SPIR-V parsing FAILED:\n(?:\s*In file .*\n)?\s*(?<message>.*)"),

    // glibc, libstdc++ and Android; then macOS; then musl.
    (Fatal, "assertion `{text}` in {function} at line {line}",
        r#":(?<line>\d+): (?<function>.*): [Aa]ssertion [`'"](?<text>0|false)['"] failed"#),
    (Fatal, "assertion `{text}` in {function}", r#":\d+: (?<function>.*): [Aa]ssertion [`'"](?<text>.*)['"] failed"#),
    (Fatal, "assertion `{text}` in {function}", r"Assertion failed: \((?<text>.*)\), function (?<function>.*), file "),
    (Fatal, "assertion `{text}` in {function}", r"Assertion failed: (?<text>.*) \(\S+: (?<function>\S+): \d+\)"),

    (Fatal, "uncaught {text}: {message}",
        r"terminate called after throwing an instance of '(?<text>.*)'(?:\n\s*what\(\):\s*(?<message>.*))?"),
    (Fatal, "uncaught {text}: {message}",
        r"terminating (?:with|due to) uncaught exception of type (?<text>\S+?)(?:: (?<message>.*))?$"),

    (Fatal, "panic at {file}:{line}: {message}", r"panicked at '(?<message>.*)', (?<file>\S+):(?<line>\d+):\d+"),
    (Fatal, "panic at {file}:{line}: {message}", r"panicked at (?<file>.+):(?<line>\d+):\d+:\n(?<message>.*)"),

    (Fatal, "LLVM error: {message}", r"(?:LLVM ERROR|fatal error: error in backend): (?<message>.*)"),
    (Fatal, "LLVM unreachable at {file}:{line}", r"UNREACHABLE executed at (?<file>.+):(?<line>\d+)"),

    // Which of its checks the allocator trips over is chance.
    (Fatal, "corrupt heap",
        r"^(?:(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): |double free or corruption|corrupted (?:size|double))"),

    (Error, "spirv-cross: {message}", r"SPIRV-Cross threw an exception: (?<message>.*)"),
    (Fatal, "spirv-cross: {message}", r"^There was a compiler error: (?<message>.*)"),
    (Error, "SPIRV-Tools: {message}", r"^error: (?:line |\S+\.spv:)?\d+: (?<message>.*)"),
];

pub(super) static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let compile = |&(severity, template, pattern)| Rule {
        pattern: by_lines(pattern),
        template,
        severity,
    };
    TABLE.iter().map(compile).collect()
});

/// A word that makes a line read like an error.
pub(super) static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    by_lines(concat!(
        r"(?i-u)(?:error|exception)\b|\b(?:fatal|fail|abort|panic|crash|assert|cannot|can't|could not|couldn't|unable",
        r"|invalid|illegal|unknown|unexpected|unhandled|unsupported|unimplemented|not (?:yet )?(?:supported|implemented))",
    ))
});

fn by_lines(pattern: &str) -> Regex {
    Regex::new(&format!("(?m){pattern}")).expect("the patterns are valid")
}
