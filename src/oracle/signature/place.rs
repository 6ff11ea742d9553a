//! Where a crash happened: the innermost frame that is the tool's own, as `module!function`, or as
//! `module+0xoffset` where there are no symbols. Its callers are left out, since one faulty function
//! is one bug, whoever calls it.

use std::sync::LazyLock;

use regex::Regex;

use super::{LazyRegex, normalize, regex};
use crate::sys::{Crash, Frame};

/// Libraries that only notice a fault, or report it.
static RUNTIME_MODULE: LazyRegex = LazyRegex::new(concat!(
    r"^(?:lib(?:c|m|pthread|stdc\+\+|c\+\+(?:abi)?|gcc_s|unwind|[atml]san|ubsan|(?:je|tc|mi)malloc)",
    r"|ld|libsystem_\w+)[.-]",
    r"|^(?i:ntdll|kernel32|kernelbase|ucrtbased?|msvcrtd?|(?:vcruntime|msvcp)\w+|libgcc_s\S*)\.dll$",
));
/// The same where they are linked in, and a tool's own wrappers of allocation and `abort`.
static RUNTIME_FUNCTION: LazyRegex = LazyRegex::new(concat!(
    r"^(?:__|_int_|_Unwind_|_start$|std::|core::|alloc::|rust_|(?:je|tc|mi)_|malloc|pthread_kill)",
    r"|^(?:raise|gsignal|new|delete|c?free|x?(?:re|[cm])alloc|rz?alloc_\w+|unlink_chunk)(?:\[\])?$",
    r"|^_(?:CxxThrowException|wassert|invalid_parameter\w*|invoke_watson|(?:free|malloc)_base)$",
    r"|^(?:mem(?:cpy|move|set|cmp|chr)|strn?(?:len|cpy|cmp|cat|dup|chr))$",
    r"|(?:^|::|_)(?i:abort|die|panic|fatal(?:_?error)?|assert_?fail\w*|unreachable(?:_internal)?)$",
));

/// A frame as far as it is known. A printed one may lack its module.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    module: Option<String>,
    function: Option<String>,
    offset: String,
}

impl Site {
    fn new(module: Option<&str>, function: Option<&str>, offset: &str) -> Self {
        // A library's version is no part of its name.
        let name = |path| match normalize::file(path).split_once(".so.") {
            Some((stem, _)) => format!("{stem}.so"),
            None => normalize::file(path).to_owned(),
        };
        Self {
            module: module.map(name),
            function: function.map(normalize::function),
            offset: offset.into(),
        }
    }

    fn of(frame: &Frame) -> Self {
        let offset = format!("{:#x}", frame.offset);
        Self::new(frame.module.as_deref(), frame.function.as_deref(), &offset)
    }

    fn is_in(&self, module: &Regex, function: &Regex) -> bool {
        let is_match = |name: &Option<String>, pattern: &Regex| {
            name.as_ref().is_some_and(|it| pattern.is_match(it))
        };
        is_match(&self.module, module) || is_match(&self.function, function)
    }

    fn is_runtime(&self) -> bool {
        self.is_in(&RUNTIME_MODULE, &RUNTIME_FUNCTION)
    }

    /// Whether it may be where a signal was raised, or its handler was entered.
    fn is_signal(&self) -> bool {
        static FUNCTION: LazyRegex =
            LazyRegex::new(r"^(?:__restore_rt|_sigtramp|killpg|raise|abort)$");
        self.is_in(&RUNTIME_MODULE, &FUNCTION)
    }

    fn name(&self) -> String {
        match (&self.module, &self.function) {
            (Some(module), Some(function)) => format!("{module}!{function}"),
            (None, Some(function)) => function.clone(),
            (Some(module), None) => format!("{module}+{}", self.offset),
            (None, None) => "generated code".into(),
        }
    }
}

pub(super) fn of_crash(crash: &Crash) -> Option<String> {
    let mut sites: Vec<Site> = crash.frames.iter().map(Site::of).collect();
    sites.retain(|site| !site.is_runtime());
    if !crash.is_stack_overflow {
        return sites.first().map(Site::name);
    }
    // The stack ends anywhere in the cycle of calls, so the cycle is named by its least member.
    let recurs = |site: &&Site| sites.iter().filter(|other| other == site).count() > 2;
    Some(match sites.iter().filter(recurs).min() {
        Some(site) => format!("the recursion of {}", site.name()),
        None => sites.first()?.name(),
    })
}

/// `calls` are those that do not return.
pub(super) fn of_hang(calls: &[Frame]) -> Option<String> {
    let own = calls.iter().map(Site::of).find(|site| !site.is_runtime())?;
    // Every loop of a Python program is in the interpreter's one.
    let is_python = own
        .module
        .as_ref()
        .is_some_and(|it| it.trim_start_matches("lib").starts_with("python"));
    (!is_python).then(|| own.name())
}

/// A library that ends its process has given up, as with `abort`. A program's own exit tells nothing,
/// and nor does an interpreter's, which comes from a function that is named for it.
pub(super) fn of_exit(frames: &[Frame]) -> Option<String> {
    let caller = frames
        .iter()
        .map(Site::of)
        .find(|site| !site.is_runtime())?;
    let is_library = caller.module.as_ref().is_some_and(|it| it.ends_with(".so"));
    let function = caller.function.as_deref().unwrap_or_default();
    (is_library && !function.to_lowercase().contains("exit")).then(|| caller.name())
}

/// The place of a crash that has no message. Without symbols, what calls `abort` may be a helper
/// that all of a tool's bugs share, so its caller is a part of the place.
pub(super) fn of_silent_crash(crash: &Crash) -> Option<String> {
    let sites: Vec<Site> = crash.frames.iter().map(Site::of).collect();
    let own = sites.iter().position(|site| !site.is_runtime())?;
    if let [abort, helper, caller, ..] = &sites[own.saturating_sub(1)..]
        && let Some(function) = &abort.function
        && function.ends_with("abort")
        && helper.function.is_none()
        && !caller.is_runtime()
    {
        return Some(format!("{} < {}", helper.name(), caller.name()));
    }
    of_crash(crash)
}

/// The ways in which a line can be a frame.
static PRINTED_FRAMES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        // Sanitizers and LLVM: `#1 0x55d0 in f(int) a.c:3:1` or `#1 0x55d0 (/bin/tool+0x12)`.
        concat!(
            r"^\s*#\d+ +0x\w+ +(?:in )?(?<function>[^(\s].*?|\(anonymous.*?)??",
            r" *(?:\((?<module>[^\s()]+)\+(?<offset>0x\w+)\)(?: \(BuildId.*)?| \S*[/.:]\S*)?$",
        ),
        // glibc: `/bin/tool(f+0x12)[0x55d0]`.
        r"^\s*(?:\S+ +)?(?<module>[^\s()]+)\((?<function>[^+()]+)?\+(?<offset>0x\w+)\) ?\[0x\w+\]$",
        // macOS, and LLVM with no symbolizer: `3  tool  0x55d0 f(int) + 84`.
        r"^\d+ +(?<module>\S+) +0x\w+(?: (?<function>.+) \+ \d+)?$",
        // ThreadSanitizer: `#0 f a.c:3 (tool+0x12)`.
        r"^\s*#\d+ (?<function>.+?) \S+ \((?<module>[^\s()]+)\+(?<offset>0x\w+)\)",
        // Android: `#00 pc 0012ab  /vendor/lib64/a.so (f(int)+12)`.
        r"#\d+ pc 0*(?<offset>\w+) +(?<module>\S+)(?: \((?<function>.+)\+\d+\))?",
    ]
    .map(regex)
});

/// The patterns of a stack's lines, for any line of a text.
pub(super) static ANY_FRAME: LazyRegex =
    LazyRegex::new(r"(?m)#\d+ +(?:0x|pc )\w+|#\d+ .*\+0x\w+\)|\[0x\w+\]$|^\d+ +\S+ +0x\w+");

/// The first stack in the text.
fn printed_stack(text: &str) -> Vec<Site> {
    let lines = text.lines().skip_while(|line| !ANY_FRAME.is_match(line));
    let mut sites = Vec::new();
    for line in lines.take_while(|line| ANY_FRAME.is_match(line)) {
        if let Some(frame) = PRINTED_FRAMES.iter().find_map(|form| form.captures(line)) {
            let group = |name| frame.name(name).map(|group| group.as_str());
            let offset = group("offset").unwrap_or("?");
            sites.push(Site::new(group("module"), group("function"), offset));
        }
    }
    sites
}

/// A sanitizer's stack starts at the fault. Its place has no module if it has a function.
pub(super) fn in_sanitizer_report(report: &str) -> String {
    match printed_stack(report).iter().find(|site| !site.is_runtime()) {
        Some(site) => site.function.clone().unwrap_or_else(|| site.name()),
        None => "an unknown function".into(),
    }
}

/// A program's own stack starts in the code that prints it. After a signal, the C library's frame
/// shows where that code ends. With no such frame, the top three stand for the place.
pub(super) fn in_printed_stack(output: &str) -> Option<String> {
    let mut sites = printed_stack(output);
    // At the bottom, the entry point calls the C library, which calls `main`.
    if matches!(&sites[..], [.., library, _] if library.is_runtime()) {
        sites.pop();
    }
    while sites.pop_if(|site| site.is_runtime()).is_some() {}

    let (start, count) = match sites.iter().position(Site::is_signal) {
        Some(signal) => (signal, 1),
        None => (0, 3),
    };
    let own = sites[start..].iter().filter(|site| !site.is_runtime());
    let names: Vec<String> = own.take(count).map(Site::name).collect();
    (!names.is_empty()).then(|| names.join(" < "))
}

/// The exception at the root of a Python traceback, whose text may have several paragraphs. One
/// that has no text, as from a bare `assert`, gets the line that has raised it.
pub(super) fn python_exception(output: &str) -> Option<String> {
    static FRAMES: LazyRegex =
        LazyRegex::new(r#"(?m)^  File ".+", line \d+.*\n((?:    .*\n)*)(?:  \[.*\n)?"#);
    let output = root_traceback(output);
    let frame = FRAMES.captures_iter(output).last()?;
    let exception = output[frame.get_match().end()..].trim_end();
    Some(match frame[1].lines().next() {
        Some(code) if !exception.contains([':', '\n']) => format!("{exception}: {}", code.trim()),
        _ => exception.into(),
    })
}

/// With `raise ... from`, Python prints the cause first.
fn root_traceback(output: &str) -> &str {
    let joint = "\nThe above exception was the direct cause";
    output.split(joint).next().unwrap_or(output)
}

/// The innermost frame of the tool's own in the traceback of a language whose programs exit after a fault.
pub(super) fn in_traceback(output: &str) -> Option<String> {
    static PYTHON: LazyRegex = LazyRegex::new(r#"(?m)^  File "(.+)", line \d+, in (.+)"#);
    static STANDARD: LazyRegex = LazyRegex::new(r"(?i)[/\\]lib[/\\]python[\d.]+[/\\]|^<frozen ");
    /// Java's and JavaScript's `at f(…)`, or Go's call above its file.
    static INNERMOST_FIRST: LazyRegex =
        LazyRegex::new(r"(?m)^\s+at ([\w.$<>/]+) ?\(|^(\S+)\(.*\)\n\t\S+\.go:");
    static RUNTIME: LazyRegex = LazyRegex::new(r"^(?:panic$|runtime\.|java\.)");
    let frames = Vec::from_iter(PYTHON.captures_iter(root_traceback(output)));
    let is_own =
        |frame: &&regex::Captures| !STANDARD.is_match(&frame[1]) || frame[1].contains("-packages");
    if let Some(frame) = frames.iter().rfind(is_own).or(frames.last()) {
        return Some(format!("{}!{}", normalize::file(&frame[1]), &frame[2]));
    }
    let frames = INNERMOST_FIRST.captures_iter(output);
    let mut functions = frames.map(|frame| frame.extract::<1>().1[0]);
    functions.find(|it| !RUNTIME.is_match(it)).map(String::from)
}
