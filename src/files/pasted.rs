//! Finds the one module in a text that was copied from a terminal, a program or a tracker.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::bytes::Regex;

use super::{assembly, foreign, numbers};

static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").unwrap());
/// A module's own strings may hold colour codes too, but those start no line.
static COLOURED_LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^[ \t]*\x1b\[").unwrap());
static SECOND_LISTING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?ms-u)^\s*OpMemoryModel\s.*^\s*OpFunctionEnd\s.*^\s*OpMemoryModel\s").unwrap()
});

pub(super) enum Pasted {
    /// As bytes: a string in it is part of the module, whether or not it is UTF-8.
    Assembly(Vec<u8>),
    Binary(Vec<u8>),
}

pub(super) fn module_in(file: &[u8]) -> Result<Pasted> {
    let (decoded, encoding, _) = encoding_rs::UTF_8.decode(file);
    let source = if encoding == encoding_rs::UTF_8 {
        file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file)
    } else {
        decoded.as_bytes()
    };
    let source = if COLOURED_LINE.is_match(source) {
        &COLOUR.replace_all(source, b"")
    } else {
        source
    };
    let text = String::from_utf8_lossy(source);

    let mut modules = Vec::new();
    if !assembly::is_assembly(&text) {
        for (index, block) in fenced_blocks(&text).iter().enumerate() {
            let found = modules_in(block.as_bytes());
            modules.extend(found.with_context(|| format!("code block {}", index + 1))?);
        }
    }
    if modules.is_empty() {
        modules = modules_in(source)?;
    }
    match modules.len() {
        0 => bail!("not SPIR-V: {}", foreign::by_text(&text)),
        1 => Ok(modules.remove(0)),
        count => bail!("it holds {count} modules; put each in a file of its own"),
    }
}

fn modules_in(source: &[u8]) -> Result<Vec<Pasted>> {
    let text = String::from_utf8_lossy(source);
    if !assembly::is_assembly(&text) {
        let binaries = numbers::modules_in(&text)?;
        return Ok(binaries.into_iter().map(Pasted::Binary).collect());
    }
    if SECOND_LISTING.is_match(source) {
        bail!(
            "it holds more than one module, each with its OpMemoryModel; put each in a file of its own"
        );
    }
    Ok(vec![Pasted::Assembly(source.to_vec())])
}

fn fenced_blocks(markdown: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    if !markdown.contains("```") && !markdown.contains("~~~") {
        return blocks;
    }
    let mut open: Option<String> = None;
    for event in Parser::new(markdown) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => {
                open = Some(String::new())
            }
            (Event::Text(text), Some(block)) => block.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}
