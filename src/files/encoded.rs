//! Modules written as a string: in base64, or as Python prints bytes.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use regex::Regex;

/// The magic number in either byte order, and digits of either alphabet. They may be wrapped, also
/// inside a string of JSON or over several literals.
static BASE64: LazyLock<Regex> = LazyLock::new(|| {
    let digit = "[A-Za-z0-9+/_-]";
    Regex::new(&format!(
        r"(?-u:\b)(AwIjB|ByMCA){digit}{{20,}}(({WRAP}){digit}+)*"
    ))
    .unwrap()
});
const WRAP: &str = r#"[ \t]*\r?\n[ \t]*|(\\r)?\\n|"[ \t+]*\r?\n[ \t+]*""#;
static BASE64_WRAP: LazyLock<Regex> = LazyLock::new(|| Regex::new(WRAP).unwrap());

static BYTES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"b['"](\\x03\\x02(#|\\x23)\\x07|\\x07(#|\\x23)\\x02\\x03)"#).unwrap()
});
/// What lies between two literals that Python joins.
static JOINT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"^[\s\\+]*b['"]"#).unwrap());

pub(super) fn modules_in(text: &str) -> Result<Vec<Vec<u8>>> {
    let line_of = |offset: usize| format!("line {}", text[..offset].matches('\n').count() + 1);
    let mut modules = Vec::new();
    let mut from = 0;
    while let Some(start) = BYTES.find_at(text, from) {
        let mut module = Vec::new();
        let rest = python_bytes(&text[start.start() + 1..], &mut module);
        from = text.len() - rest.with_context(|| line_of(start.start()))?.len();
        // Code that only mentions the magic number holds no module.
        if module.len() > size_of::<u32>() {
            modules.push(module);
        }
    }
    for run in BASE64.find_iter(text) {
        let digits = BASE64_WRAP.replace_all(run.as_str(), "");
        let Ok(module) = STANDARD_NO_PAD.decode(digits.replace('-', "+").replace('_', "/")) else {
            let line = line_of(run.start());
            bail!("{line}: the base64 is cut short, or other text follows it with no blank line");
        };
        modules.push(module);
    }
    Ok(modules)
}

/// Reads the literal whose opening quote starts the text, and those that are joined to it. Returns
/// the text after them.
fn python_bytes<'a>(mut text: &'a str, bytes: &mut Vec<u8>) -> Result<&'a str> {
    loop {
        let quote = text.as_bytes()[0];
        let mut rest = &text.as_bytes()[1..];
        loop {
            match rest.split_off_first() {
                None => bail!("Python's bytes have no closing quote; the paste is cut short"),
                Some(&byte) if byte == quote => break,
                Some(b'\\') => bytes.extend(escaped(&mut rest)?),
                // No literal has a line break, so a terminal has wrapped it.
                Some(b'\r' | b'\n') => {}
                Some(&byte) => bytes.push(byte),
            }
        }
        text = &text[text.len() - rest.len()..];
        match JOINT.find(text) {
            Some(joint) => text = &text[joint.end() - 1..],
            None => return Ok(text),
        }
    }
}

/// The byte of the escape after a backslash. An escaped line break has none.
fn escaped(rest: &mut &[u8]) -> Result<Option<u8>> {
    let is_octal = |byte: &&u8| (b'0'..=b'7').contains(byte);
    let octal = rest.iter().take(3).take_while(is_octal).count();
    let number = |digits: Option<&[u8]>, radix| {
        u8::from_str_radix(str::from_utf8(digits?).ok()?, radix).ok()
    };
    let byte = if octal > 0 {
        number(rest.split_off(..octal), 8)
    } else {
        match rest.split_off_first() {
            Some(b'\r' | b'\n') => return Ok(None),
            Some(b'x') => number(rest.split_off(..2), 16),
            Some(b'a') => Some(7),
            Some(b'b') => Some(8),
            Some(b't') => Some(b'\t'),
            Some(b'n') => Some(b'\n'),
            Some(b'v') => Some(11),
            Some(b'f') => Some(12),
            Some(b'r') => Some(b'\r'),
            Some(&byte @ (b'\\' | b'\'' | b'"')) => Some(byte),
            _ => None,
        }
    };
    byte.map(Some)
        .context("Python's bytes have a broken escape")
}
