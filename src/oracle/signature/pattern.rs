//! Compiles the patterns that output is searched with.

use std::ops::Deref;
use std::sync::OnceLock;

use regex::Regex;

/// A [`regex()`] for a `static`, which is compiled when it is first used.
pub(super) struct LazyRegex(&'static str, OnceLock<Regex>);

impl LazyRegex {
    pub const fn new(pattern: &'static str) -> Self {
        Self(pattern, OnceLock::new())
    }
}

impl Deref for LazyRegex {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.1.get_or_init(|| regex(self.0))
    }
}

/// Word boundaries are ASCII ones, as Unicode's make a search of binary output very slow.
pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("the patterns are valid")
}
