//! Finds the one module in a text that was copied from a terminal, a program or a tracker, or
//! among the bytes of a program.

use std::fs::File;
use std::io::Cursor;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::bytes::Regex;

pub(super) use super::found::Pasted;
use super::found::{self, Found};
use super::pieces::{self, Piece};
use super::{assembly, embedded, encoded, foreign, numbers};

static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").unwrap());
/// A module's own strings may hold colour codes too, but those start no line.
static COLOURED_LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^[ \t]*\x1b\[").unwrap());
static SECOND_LISTING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?ms-u)^\s*OpMemoryModel\s.*^\s*OpFunctionEnd\s.*^\s*OpMemoryModel\s").unwrap()
});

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
    if file.contains(&0) && !foreign::is_mangled(&text) {
        modules = embedded::modules_in(Cursor::new(file))?;
    }
    if modules.is_empty() && !assembly::is_assembly(&text) {
        for (index, block) in fenced_blocks(&text).iter().enumerate() {
            let place = format!("code block {}", index + 1);
            for found in modules_in(block.as_bytes()).context(place.clone())? {
                let place = format!("{place}, {}", found.place);
                modules.push(Found { place, ..found });
            }
        }
    }
    // A program's strings are not a paste, though it may hold a listing or source among them.
    if modules.is_empty() && !foreign::is_program(file) {
        modules = modules_in(source)?;
    }
    match found::only(modules)? {
        Some(module) => Ok(module),
        None if foreign::is_program(file) => bail!("not SPIR-V: {}", foreign::PROGRAM),
        None => bail!("not SPIR-V: {}", foreign::by_text(&text)),
    }
}

/// The limit on a file's size is for its module, and not for the program around that.
pub(super) fn module_in_large_program(program: File) -> Result<Vec<u8>> {
    match found::only(embedded::modules_in(program)?)? {
        Some(Pasted::Binary(binary)) => Ok(binary),
        _ => bail!("not SPIR-V: {}", foreign::PROGRAM),
    }
}

fn modules_in(source: &[u8]) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    // AMD's names for the stages vary, as in `[CsSpirv]` and `[VertexShaderSpirv]`.
    for section in pieces::sections(source) {
        if section.heading.ends_with("Spirv]") {
            let modules = modules_of(&section).context(section.heading.clone())?;
            found.extend(modules.into_iter().map(|module| Found {
                place: section.heading.clone(),
                module,
            }));
        }
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let outputs = pieces::between_prompts(source);
    if outputs.len() > 1 {
        for output in outputs {
            // Another command, such as `grep`, may have shown some instructions.
            let is_listing = assembly::is_assembly(&String::from_utf8_lossy(output.body));
            if is_listing && !assembly::has_memory_model(output.body) {
                continue;
            }
            let place = format!("line {}", output.lines_before + 1);
            let modules = modules_of(&output).with_context(|| format!("the text from {place}"))?;
            found.extend(modules.into_iter().map(|module| Found {
                place: place.clone(),
                module,
            }));
        }
    }
    if found.is_empty() {
        let whole = Piece {
            heading: String::new(),
            lines_before: 0,
            body: source,
        };
        for (index, module) in modules_of(&whole)?.into_iter().enumerate() {
            let place = match module {
                Pasted::Assembly(_) => "line 1".into(),
                Pasted::Binary(_) => format!("array {}", index + 1),
            };
            found.push(Found { place, module });
        }
    }
    Ok(found)
}

fn modules_of(piece: &Piece) -> Result<Vec<Pasted>> {
    let text = String::from_utf8_lossy(piece.body);
    if !assembly::is_assembly(&text) {
        let mut binaries = encoded::modules_in(&text)?;
        if binaries.is_empty() {
            binaries = numbers::modules_in(&text)?;
        }
        return Ok(binaries.into_iter().map(Pasted::Binary).collect());
    }
    if SECOND_LISTING.is_match(piece.body) {
        bail!(
            "it holds more than one module, each with its OpMemoryModel; put each in a file of its own"
        );
    }
    // With these, the assembler's errors name the lines of the whole text.
    let blank = if assembly::has_crlf(&text) {
        "\r\n"
    } else {
        "\n"
    };
    let blanks = blank.repeat(piece.lines_before);
    Ok(vec![Pasted::Assembly(
        [blanks.as_bytes(), piece.body].concat(),
    )])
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
