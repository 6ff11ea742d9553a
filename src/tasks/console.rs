//! What the tasks print.

use std::io::{ErrorKind, Write};

use anyhow::Result;

use crate::tools::{EXCUSE_FILE, Ending, printable};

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
