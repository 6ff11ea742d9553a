//! Cuts a text at the lines that head its pieces: a terminal's prompts, or the `[Section]` lines of
//! a pipeline that AMD's compiler has dumped.
//!
//! A listing's strings may hold a shader's source, with lines such as `[unroll]` and `# define`.
//! So in a listing the quotes are followed, and a line inside a string heads nothing.

use std::sync::LazyLock;

use regex::Regex;

use super::assembly;

static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x) ^ (\([^()]*\)\x20)? (         # after the name of an environment:
            [$%>❯➜λ] (\s|$)
          | PS (\x20[^>]*)? >                 # PowerShell
          | [A-Za-z]:\\ [^>]* >               # cmd.exe
          | [\[┌─╭(]* [\w.-]+ [@㉿] [\w.-]+    # user@host
          | ([^\s;"{}=,]+\x20?){1,4} [$❯] (\s|$)
        )"#,
    )
    .unwrap()
});
static ROOT_PROMPT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([\w./~:-]+ ?)?#(\s|$)").unwrap());
static SECTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\s*\[[A-Za-z]\w*\]\s*$").unwrap());

pub(super) struct Piece<'a> {
    /// Empty for what comes before the first heading.
    pub heading: String,
    pub lines_before: usize,
    pub body: &'a [u8],
}

/// What each command wrote.
pub(super) fn between_prompts(source: &[u8]) -> Vec<Piece<'_>> {
    // In a list of numbers, `#` starts a comment.
    let is_listing = assembly::has_memory_model(source);
    cut(source, |line| {
        PROMPT.is_match(line) || is_listing && ROOT_PROMPT.is_match(line)
    })
}

pub(super) fn sections(source: &[u8]) -> Vec<Piece<'_>> {
    cut(source, |line| SECTION.is_match(line))
}

fn cut(source: &[u8], is_heading: impl Fn(&str) -> bool) -> Vec<Piece<'_>> {
    let mut pieces = vec![Piece {
        heading: String::new(),
        lines_before: 0,
        body: source,
    }];
    let (mut start, mut offset) = (0, 0);
    // Unknown until the piece's first line that is no comment.
    let mut is_listing = None;
    let mut is_in_string = false;
    for (index, bytes) in source.split_inclusive(|&byte| byte == b'\n').enumerate() {
        let line = String::from_utf8_lossy(bytes);
        let is_comment = assembly::is_comment(&line);
        // Asked last, so that a plain listing is spared building the patterns.
        if !is_in_string && !is_comment && !assembly::is_assembly(&line) && is_heading(&line) {
            pieces.last_mut().expect("there is a first").body = &source[start..offset];
            start = offset + bytes.len();
            pieces.push(Piece {
                heading: line.trim().into(),
                lines_before: index + 1,
                body: &source[start..],
            });
            is_listing = None;
        } else if (is_in_string || !is_comment)
            && *is_listing.get_or_insert_with(|| assembly::is_assembly(&line))
        {
            is_in_string = ends_in_string(bytes, is_in_string);
        }
        offset += bytes.len();
    }
    pieces
}

fn ends_in_string(line: &[u8], mut is_in_string: bool) -> bool {
    let mut bytes = line.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b';' if !is_in_string => break,
            _ => {}
        }
    }
    is_in_string
}
