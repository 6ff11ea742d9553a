//! Modules written as lists of numbers: an array in some programming language, or bare hex.
//!
//! A list starts at the start of a line, or after a bracket or a quote, with numbers that spell
//! the magic number. How they spell it tells how to read the rest: `119734787` starts a list of
//! words, `3, 2, 35, 7` one of bytes, and `03 02 23 07` one of bytes in hex with no `0x`.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::{Captures, Regex};

use crate::ir::is_binary;

/// Comments, and the casts with which Java, C# and Kotlin write bytes.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"//.*|#.*|(?s:/\*.*?\*/)|\((?:s?byte|u?int|char|uint(?:8|32)_t)\)|\.to\w+\(\)")
        .unwrap()
});
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?m)(?:^|[{\[("'])[ \t\r]*(?<first>[0-9\\])"#).unwrap());
static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"[^\s,;"\\]+"#).unwrap());

const SUFFIXES: [&str; 10] = ["u32", "i32", "u8", "i8", "ull", "ul", "uy", "u", "l", "n"];

/// The four bytes of a magic number lie within so much text, however they are spaced.
const MAGIC_SPAN: usize = 256;

#[derive(Clone, Copy)]
enum Spelling {
    Words,
    Bytes,
    BareHexWords,
    /// In groups of any length.
    BareHexBytes,
}

/// The module of each list in the text.
pub(super) fn modules_in(text: &str) -> Result<Vec<Vec<u8>>> {
    // Line breaks stay, so that an error can name its line.
    let text = NOISE.replace_all(text, |noise: &Captures| {
        format!(" {}", "\n".repeat(noise[0].matches('\n').count()))
    });
    let mut modules = Vec::new();
    let mut from = 0;
    while let Some(opening) = OPENING.captures_at(&text, from) {
        let first = opening.name("first").expect("the group is not optional");
        let rest = &text[first.start()..];
        let start = &rest[..rest.floor_char_boundary(MAGIC_SPAN)];
        let Some(spelling) = Spelling::of(until_closed(start)) else {
            from = first.end();
            continue;
        };
        let list = until_closed(rest);
        let mut module = Vec::new();
        for token in TOKEN.find_iter(list) {
            if spelling.append(token.as_str(), &mut module).is_none() {
                let line = text[..first.start() + token.start()].matches('\n').count() + 1;
                let shown: String = token.as_str().chars().take(40).collect();
                let element = spelling.element();
                bail!("line {line}: `{shown}` in the list is not {element}");
            }
        }
        // Code that only mentions the magic number holds no module.
        if module.len() > size_of::<u32>() {
            modules.push(module);
        }
        from = first.start() + list.len();
    }
    Ok(modules)
}

fn until_closed(text: &str) -> &str {
    text.split(['}', ']', ')']).next().unwrap_or(text)
}

impl Spelling {
    /// The spelling in which the text starts with the magic number.
    fn of(text: &str) -> Option<Self> {
        let start_as = |spelling: Self| {
            let mut bytes = Vec::new();
            for token in TOKEN.find_iter(text).take(4) {
                // The text may end in the middle of a long run of hex digits.
                let token = token.as_str();
                let start = &token[..token.floor_char_boundary(64)];
                if spelling.append(start, &mut bytes).is_none() {
                    break;
                }
            }
            bytes
        };
        // `03022307` is far likelier to be a module's bytes than a big-endian module's first word.
        if start_as(Self::BareHexWords).starts_with(&spirv::MAGIC_NUMBER.to_le_bytes()) {
            return Some(Self::BareHexWords);
        }
        [Self::Words, Self::Bytes, Self::BareHexBytes]
            .into_iter()
            .find(|&spelling| is_binary(&start_as(spelling)))
    }

    /// Adds a token's bytes, or gives `None` if it is no element of such a list.
    fn append(self, token: &str, bytes: &mut Vec<u8>) -> Option<()> {
        let token = token.trim_matches('\'');
        match self {
            // Languages without unsigned types write the upper half as negative numbers.
            Self::Words => {
                let word = number(token).filter(|word| (-(1 << 31)..1 << 32).contains(word))?;
                bytes.extend((word as u32).to_le_bytes());
            }
            Self::Bytes => {
                let byte = number(token).filter(|byte| (-128..256).contains(byte))?;
                bytes.push(byte as u8);
            }
            Self::BareHexWords => bytes.extend(u32::from_str_radix(token, 16).ok()?.to_le_bytes()),
            Self::BareHexBytes => {
                // The `x` is what is left of an escape such as `\x03`.
                let digits = token.strip_prefix('x').unwrap_or(token);
                if digits.len() > 1 && digits.len() % 2 == 1 {
                    return None;
                }
                for pair in digits.as_bytes().chunks(2) {
                    bytes.push(u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()?);
                }
            }
        }
        Some(())
    }

    fn element(self) -> &'static str {
        match self {
            Self::Words => "a 32-bit number",
            Self::Bytes => "an 8-bit number",
            Self::BareHexWords => "a 32-bit number in hex",
            Self::BareHexBytes => "a whole number of bytes in hex",
        }
    }
}

/// An integer literal, with any sign, base, digit separators and type suffix.
fn number(token: &str) -> Option<i64> {
    let token = token.to_ascii_lowercase().replace(['_', '\''], "");
    let (sign, token) = match token.strip_prefix('-') {
        Some(magnitude) => (-1, magnitude),
        None => (1, token.as_str()),
    };
    let bare = SUFFIXES.iter().find_map(|it| token.strip_suffix(it));
    let digits = bare.unwrap_or(token);
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, digits),
    };
    Some(sign * i64::from(u32::from_str_radix(digits, radix).ok()?))
}
