//! Text from tools and modules, made safe to show or to name a file by.

use super::digest::digest;

/// The text with control characters shown, so that no terminal, page or parser obeys them.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            '\u{fffe}' | '\u{ffff}' => shown.extend(character.escape_default()),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// A short, portable name that no other text has.
pub fn file_stem(text: &str) -> String {
    file_stem_showing(text, text)
}

/// The same, in which only the words of `shown` can be read.
pub fn file_stem_showing(text: &str, shown: &str) -> String {
    let words = shown
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let start: String = words
        .flat_map(|word| word.chars().chain(['-']))
        .take(60)
        .collect();
    let hash = format!("{:012x}", digest(text.as_bytes()) >> 80);
    [start.to_lowercase().trim_end_matches('-'), &hash]
        .join("-")
        .trim_start_matches('-')
        .into()
}
