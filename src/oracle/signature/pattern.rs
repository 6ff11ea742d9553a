//! Compiles the patterns that output is searched with.

use regex::Regex;

/// Word boundaries are ASCII ones, as Unicode's make a search of binary output very slow.
pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("the patterns are valid")
}
