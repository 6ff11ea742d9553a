//! Reads shell code just well enough to tell its commands and their words apart.
//!
//! `X=1 exec "$(dirname "$0")/tool" -O && echo 'a b'` has three commands: `dirname "$0"`, then
//! `X=1 exec "$()/tool" -O`, then `echo 'a b'`. A batch file is read in the same way.

use std::mem::take;

/// Words after which a command is still to come.
const PREFIXES: [&str; 25] = [
    "!", "{", "call", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup",
    "setsid", "start", "stdbuf", "sudo", "taskset", "then", "time", "timeout", "until", "valgrind",
    "while", "xargs", "xvfb-run",
];

/// A command that is being read.
#[derive(Default)]
struct Partial {
    words: Vec<String>,
    word: String,
    quote: Option<char>,
}

impl Partial {
    fn end_word(&mut self) {
        if !self.word.is_empty() {
            self.words.push(take(&mut self.word));
        }
    }

    fn end(&mut self) -> Vec<String> {
        self.end_word();
        take(self).words
    }
}

/// The words keep their quotes. A quote ends with its line, so that a stray one spoils no more.
pub fn commands(code: &str) -> Vec<Vec<String>> {
    let code = code.replace("\\\n", " ");
    let mut commands = Vec::new();
    let mut current = Partial::default();
    // Those that wait for the end of a `$(`.
    let mut outer = Vec::new();
    let mut rest = code.chars().peekable();
    while let Some(character) = rest.next() {
        match (current.quote, character) {
            (_, '\n') => commands.push(current.end()),
            (Some(quote), _) if character == quote => {
                current.quote = None;
                current.word.push(character);
            }
            (Some('\''), _) => current.word.push(character),
            (_, '\\') => {
                current.word.push(character);
                current.word.extend(rest.next());
            }
            (_, '$') if rest.next_if_eq(&'(').is_some() => outer.push(take(&mut current)),
            (Some(_), _) => current.word.push(character),
            (None, '"' | '\'') => {
                current.quote = Some(character);
                current.word.push(character);
            }
            (None, ')') => {
                commands.push(current.end());
                if let Some(waiting) = outer.pop() {
                    current = waiting;
                    current.word += "$()";
                }
            }
            (None, ';' | '&' | '|' | '(' | '`') => commands.push(current.end()),
            (None, '#') if current.word.is_empty() => {
                while rest.next_if(|&next| next != '\n').is_some() {}
            }
            (None, '<' | '>') => {
                current.end_word();
                current.words.push(character.into());
            }
            (None, ' ' | '\t' | '\r') => current.end_word(),
            (None, _) => current.word.push(character),
        }
    }
    commands.push(current.end());
    commands.retain(|words| !words.is_empty());
    commands
}

/// The words from the program on, without the assignments, keywords and wrappers before it.
pub fn from_program(words: &[String]) -> &[String] {
    let is_program = |word: &String| {
        // A batch file hides a line with `@`.
        let word = word.trim_start_matches('@');
        let is_option_or_number = word.starts_with(|it: char| it == '-' || it.is_ascii_digit());
        !PREFIXES.contains(&word) && !word.contains('=') && !is_option_or_number
    };
    &words[words.iter().position(is_program).unwrap_or(words.len())..]
}

/// The word without the quotes around it.
pub fn unquoted(word: &str) -> &str {
    for quote in ['"', '\''] {
        let inner = word
            .strip_prefix(quote)
            .and_then(|it| it.strip_suffix(quote));
        if let Some(inner) = inner {
            return inner;
        }
    }
    word
}

/// What follows the last folder: `tool` in `"$here/tool"` and `%~dp0tool`, and `X` in `"${X}"`.
pub fn last_name(word: &str) -> &str {
    let word = word.trim_end_matches(['"', '\'', '}', '%']);
    let name = word
        .rsplit(['/', '\\', '"', '\'', '$', '{', '%', '@'])
        .next();
    name.unwrap_or(word).trim_start_matches("~dp0")
}

/// The quote that is open at the end of the code, if one is.
pub fn open_quote(code: &[u8]) -> Option<u8> {
    let line = code.rsplit(|&byte| byte == b'\n').next().unwrap_or(code);
    let mut open = None;
    for &byte in line {
        if open == Some(byte) {
            open = None;
        } else if open.is_none() && matches!(byte, b'"' | b'\'') {
            open = Some(byte);
        }
    }
    open
}
