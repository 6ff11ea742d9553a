//! What one line of a tool's output is, going by its words alone.

use regex::Regex;

use super::{LazyRegex, place};

/// From the least telling to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tone {
    /// No sentence: code, a ruler, a stack frame, or a plea for a bug report.
    Noise,
    /// Tagged as a warning, a note or a log entry.
    Remark,
    /// A sentence like any other.
    Plain,
    /// It has a word such as "cannot" or "invalid".
    Complaint,
    /// Tagged as an error, or a complaint from a line of the tool's source.
    Error,
}

pub(super) static COMPLAINT: LazyRegex = LazyRegex::new(concat!(
    r"(?i-u)(?:error|exception)\b|\b(?:fatal|fail|abort|panic|crash|assert|cannot|can't|could not|couldn't|unable",
    r"|invalid|illegal|unknown|unexpected|unhandled|unsupported|unimplemented|not (?:yet )?(?:supported|implemented))",
));

/// `error:`, `error[E01]:`, `error X3004:`, `[mvk-error]`, `ValueError:`, `ERROR`, `err:`.
pub(super) static ERROR_TAG: LazyRegex = LazyRegex::new(concat!(
    r"(?i-u:(?:error|exception|\b(?:err|fatal|panic|assert|assertion|ice))(?: ?\[\w+\]| [a-z]*\d+)?) ?(?::[^:]|:$|\])",
    r"|\b(?:ERROR|FATAL|PANIC|ASSERT)\b",
));

/// Words such as "info" are tags only at the start of a field, unlike in "bad debug info: 3".
static REMARK_TAG: LazyRegex = LazyRegex::new(concat!(
    r"(?i:(?:\bwarn(?:ing)?|\w+warning|(?:^\s*|[\[(<|-]|[:\]\d] +)(?:note|info|debug|trace|verbose|remark|hint|help))",
    r"(?: ?\[[\w-]+\]| [a-z]*\d+)? *(?::[^:]|:$|[\])>|]))",
    r"|\b(?:WARN(?:ING)?|INFO|DEBUG|TRACE|FINISHME)\b|^[WIDV](?:/|\d{4} )|\d [WIDV] ",
));

/// An untagged line that says that the tool carries on.
static CARRIES_ON: LazyRegex = LazyRegex::new(
    r"(?i)\b(?:ignor(?:ed|ing)|skipp(?:ed|ing)|falling back|continuing|deprecated)\b",
);

/// A line of the tool's own source, as opposed to the shader's.
pub(super) static SOURCE_LINE: LazyRegex =
    LazyRegex::new(r"\w\.(?:c|cc|cpp|cxx|h|hpp|mm|rs)(?:[:(]|,? line )\d+");

static NEVER_A_SENTENCE: LazyRegex = LazyRegex::new(concat!(
    // SPIR-V assembly, comments, banners, and the margin of a quoted source.
    r#"^(?:%\w+ = |Op\w+ [%"]|; |// |\*|\d* *[|│┌╭·]|--> )"#,
    // A count of what was said above, the values under a failed comparison, LLVM's context.
    r"|(?i:^\d+ (?:errors?|warnings?)\b|aborting due to|^please |^stack dump|^(?:stack )?(?:backtrace|trace):?$)",
    r"|^(?:left|right): |^\d+\.\t",
));

static CODE: LazyRegex =
    LazyRegex::new(r"^(?:\S+ ){1,5} *= |[;{]$|^\S+\(\d+\) |^Op[A-Z]\w*(?: [^a-z ]\S*)*$");

pub(super) fn tone(line: &str) -> Tone {
    let line = line.trim();
    if NEVER_A_SENTENCE.is_match(line) || place::ANY_FRAME.is_match(line) {
        return Tone::Noise;
    }
    // The first tag is the line's own; a later one is part of its text.
    let start = |tag: &Regex| tag.find(line).map(|found| found.start());
    match (start(&ERROR_TAG), start(&REMARK_TAG)) {
        (Some(error), Some(remark)) if error < remark => return Tone::Error,
        (Some(_), None) => return Tone::Error,
        (_, Some(_)) => return Tone::Remark,
        (None, None) => {}
    }
    let complains = COMPLAINT.is_match(line);
    if complains && SOURCE_LINE.is_match(line) {
        Tone::Error
    } else if CARRIES_ON.is_match(line) {
        Tone::Remark
    } else if CODE.is_match(line) && !complains && !SOURCE_LINE.is_match(line) {
        Tone::Noise
    } else if complains {
        Tone::Complaint
    } else if word_count(line) >= 2 || SOURCE_LINE.is_match(line) {
        Tone::Plain
    } else {
        Tone::Noise
    }
}

fn word_count(line: &str) -> usize {
    static WORD: LazyRegex = LazyRegex::new(r#"^['"`(]?\pL[\pL_:'-]+['"`).,:!]*$"#);
    let words = line.split_whitespace().filter(|word| WORD.is_match(word));
    words.count()
}

/// Whether the line says that a step has failed, but not why: "could not build the pipeline".
pub(super) fn is_verdict(line: &str) -> bool {
    static VERDICT: LazyRegex = LazyRegex::new(concat!(
        r"(?i)\b(?:failed|failure|unsuccessful|could not|couldn't|unable to|aborted|aborting|terminated|errors|exited)\b",
        r"[^:]*(?::|: (?-i:VK_\w+|-?\d+).?)?$",
    ));
    VERDICT.is_match(line.trim()) && !SOURCE_LINE.is_match(line)
}

/// Whether the line only points into the one above it, which is thus quoted source.
pub(super) fn is_pointer(line: &str) -> bool {
    line.contains('^') && line.chars().all(|character| " \t^~".contains(character))
}
