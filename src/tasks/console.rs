//! What the tasks print.

use std::io::{ErrorKind, Write};

use anyhow::Result;

use crate::interpret::Mismatch;
use crate::tools::{EXCUSE_FILE, Ending, Wrong, WrongKind, WrongNumber, printable};

/// A reader such as `head` may stop early.
pub fn print(line: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints on standard error. Tools and modules supply some of the text, so control characters are
/// shown and not obeyed. A closed log must not stop a reduction.
pub fn print_error(message: &str) {
    _ = std::io::stderr().write_all((printable(message) + "\n").as_bytes());
}

pub(super) fn warn(message: &str) {
    print_error(&format!("warning: {message}"));
}

pub fn could_not_try(error: &anyhow::Error) -> Ending {
    let message = format!("error: spvmin could not try: {error:#}");
    print_error(&message);
    Ending::NotTried(leave_excuse(&message))
}

/// Tells the spvmin whose test has started this one, if there is such, that nothing was tried.
/// Returns the message's first line.
pub fn leave_excuse(message: &str) -> String {
    let line = message.lines().next().unwrap_or_default();
    let line: String = line.chars().take(400).collect();
    if let Some(path) = std::env::var_os(EXCUSE_FILE) {
        _ = std::fs::write(path, &line);
    }
    line
}

/// Prints the first wrong number of each output.
pub(super) fn report_mismatches(mismatches: &[Mismatch]) -> Ending {
    let Some(first) = mismatches.first() else {
        return Ending::SUCCESS;
    };
    let line = |wrong: &[Mismatch]| match wrong.len() - 1 {
        0 => wrong[0].to_string(),
        more => format!("{} (and {more} more)", wrong[0]),
    };
    let lines = Vec::from_iter(mismatches.chunk_by(|a, b| a.output == b.output).map(line));
    let first = WrongNumber {
        output: first.output.clone(),
        offset: first.offset,
        values: first.values(),
    };
    report_wrong(WrongKind::Value, Some(first), &lines.join("\n"))
}

pub(super) fn report_wrong(kind: WrongKind, first: Option<WrongNumber>, details: &str) -> Ending {
    let wrong = Wrong { kind, first };
    print_error(&format!("{}\n{details}", wrong.headline()));
    Ending::Wrong(wrong)
}
