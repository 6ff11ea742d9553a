//! Modules written as C arrays, as `glslang -x`, `glslc -mfmt=c` and `xxd -i` write them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

#[derive(Debug, thiserror::Error)]
#[error("line {line}: `{token}` in the array is not a {bits}-bit number")]
pub struct CArrayError {
    line: usize,
    token: String,
    bits: usize,
}

static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"//.*|(?s:/\*.*?\*/)").unwrap());
static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[^\s,;]+").unwrap());

/// The magic number as a first element: a word, or bytes, in either byte order.
static START: LazyLock<Regex> = LazyLock::new(|| {
    let bytes = r"0x0?3[\s,]+0x0?2[\s,]+0x23[\s,]+0x0?7|0x0?7[\s,]+0x23[\s,]+0x0?2[\s,]+0x0?3";
    Regex::new(&format!(
        r"(?im)(?:^|[{{\[])\s*(?:(?<word>0x0?7230203|0x0?3022307)|(?<bytes>{bytes}))"
    ))
    .unwrap()
});

/// The binary module in the first array of words or bytes, or `None` if the text holds no such array.
pub fn parse_c_array(text: &str) -> Option<Result<Vec<u8>, CArrayError>> {
    // Line breaks stay, so that an error can name its line.
    let text = COMMENT.replace_all(text, |comment: &Captures| {
        format!(" {}", "\n".repeat(comment[0].matches('\n').count()))
    });
    let found = START.captures(&text)?;
    let (start, width) = match found.name("word") {
        Some(word) => (word.start(), 4),
        None => (found.name("bytes")?.start(), 1),
    };
    let elements = text[start..].split(['}', ']']).next()?;
    let mut bytes = Vec::new();
    for token in TOKEN.find_iter(elements) {
        let Some(value) = number(token.as_str()).filter(|&value| width == 4 || value <= 0xff)
        else {
            let line = text[..start + token.start()].matches('\n').count() + 1;
            return Some(Err(CArrayError {
                line,
                token: token.as_str().chars().take(40).collect(),
                bits: width * 8,
            }));
        };
        bytes.extend(&value.to_le_bytes()[..width]);
    }
    Some(Ok(bytes))
}

fn number(token: &str) -> Option<u32> {
    let digits = token.trim_end_matches(['u', 'U', 'l', 'L']);
    match digits
        .strip_prefix("0x")
        .or_else(|| digits.strip_prefix("0X"))
    {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    }
}
