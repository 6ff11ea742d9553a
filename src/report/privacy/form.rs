//! One way to write something private, and where a text has it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use crate::sys;

/// What a report has in the place of something private.
#[derive(Clone, PartialEq)]
pub enum Private {
    /// A value or a folder that the reader has to give in this variable.
    Variable(String),
    /// The folder in which the command ran.
    WorkingFolder,
    /// A folder of a scrubbed input, with its real path.
    InputFolder(PathBuf),
    InputName,
    /// The input's name up to its first dot, as the start of another file's name.
    InputStem,
}

/// What must be around a form for it to count.
#[derive(Clone, Copy)]
pub enum Edges {
    Any,
    /// It is no part of a longer name.
    Word,
    /// An extension follows.
    Stem,
    /// It does not start in the middle of another path.
    Folder,
    /// A path of several folders from the root, which is no part of another by chance.
    DeepFolder,
    /// A separator follows it, since without one it may be any word.
    RelativeFolder,
}

pub struct Form {
    /// Its first group is the private part.
    pattern: Regex,
    edges: Edges,
    pub private: Private,
}

impl Form {
    pub fn of_value(value: &str, edges: Edges, private: Private) -> Option<Self> {
        Self::new(&format!("({})", escaped(value)), edges, private)
    }

    /// Only where it follows `name=`.
    pub fn of_assignment(name: &str, value: &str, private: Private) -> Option<Self> {
        let pattern = format!(r#"(?-u:\b){name}=["']?({})"#, escaped(value));
        Self::new(&pattern, Edges::Any, private)
    }

    pub fn of_path(path: &Path, mut edges: Edges, private: Private) -> Option<Self> {
        let separator = format!("[{}]", regex::escape(sys::SEPARATORS));
        let case = if sys::PATHS_IGNORE_CASE { "(?i)" } else { "" };
        let text = path.strip_prefix(".").unwrap_or(path).to_string_lossy();
        let parts = text.trim_end_matches(std::path::is_separator);
        let parts = Vec::from_iter(parts.split(std::path::is_separator).map(escaped));
        // A program that prints a Windows path in quotes doubles its backslashes.
        let mut pattern = parts.join(&format!("{separator}+"));
        match edges {
            Edges::RelativeFolder => pattern = format!(r"(?:\.{separator})?{pattern}"),
            Edges::Folder if parts.len() > 2 => edges = Edges::DeepFolder,
            _ => {}
        }
        Self::new(&format!("{case}({pattern})"), edges, private)
    }

    /// There is none for a value of megabytes.
    fn new(pattern: &str, edges: Edges, private: Private) -> Option<Self> {
        Some(Self {
            pattern: Regex::new(pattern).ok()?,
            edges,
            private,
        })
    }

    pub fn places_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let found = self.pattern.captures_iter(text).filter_map(|it| it.get(1));
        let mut places = Vec::from_iter(found.map(|it| it.range()));
        places.retain(|place| self.edges.hold(&text[..place.start], &text[place.end..]));
        places
    }
}

impl Edges {
    fn hold(self, before: &[u8], after: &[u8]) -> bool {
        let before = without_colour(before);
        let starts_word = !before
            .last()
            .is_some_and(|&it| is_in_name(it) || it == b'.');
        let ends_word = !after.first().is_some_and(|&it| is_in_name(it));
        match self {
            Self::Any => true,
            Self::Word => starts_word && ends_word,
            Self::Stem => starts_word && matches!(after, [b'.', next, ..] if is_in_name(*next)),
            Self::Folder => can_start_path(before) && ends_word,
            Self::DeepFolder => ends_word,
            Self::RelativeFolder => {
                can_start_path(before) && after.first().is_some_and(is_separator)
            }
        }
    }
}

/// Whether a path that follows this text is a whole one, as after `-I` and unlike after `"$here"`.
pub fn can_start_path(before: &[u8]) -> bool {
    let ends_name = |byte: u8| is_in_name(byte) || b".)}%~*".contains(&byte);
    let before = without_colour(before);
    match before {
        [] => true,
        _ if before.ends_with(b"file://") => true,
        [b'-', letter] | [.., b' ' | b'"' | b'\'', b'-', letter] => letter.is_ascii_alphabetic(),
        // As in `${TOOL:-/home/me/tool}`.
        [.., b':', b'-'] => true,
        [.., last, b'"' | b'\''] => !ends_name(*last),
        [.., last] => !ends_name(*last) && !is_separator(last),
    }
}

/// The text without a terminal's code for a colour at its end.
fn without_colour(text: &[u8]) -> &[u8] {
    let Some(mut rest) = text.strip_suffix(b"m") else {
        return text;
    };
    while let [start @ .., b'0'..=b'9' | b';'] = rest {
        rest = start;
    }
    rest.strip_suffix(b"\x1b[").map_or(text, without_colour)
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn is_separator(byte: &u8) -> bool {
    sys::has_folder(&[*byte])
}

/// A pattern for text whose bytes may not all have been UTF-8.
fn escaped(text: &str) -> String {
    regex::escape(text).replace(char::REPLACEMENT_CHARACTER, r"(?-u:[\x80-\xff]{1,3})")
}
