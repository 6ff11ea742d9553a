//! The words of a script, a line at a time.

use std::collections::VecDeque;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;

use super::types::integer;
use super::value::Tolerance;

/// Other programs take a line that starts so for a comment. We read the rest as a statement.
pub const OWN_COMMENT: &str = "# spvmin:";

/// Commas and parentheses only separate words.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r##""[^"]*"|#.*|[^ \t\r,()#]+"##).unwrap());

pub(super) struct Words<'a> {
    /// The number of the line that has been read last.
    pub line: usize,
    rest: &'a str,
    words: VecDeque<&'a str>,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            line: 0,
            rest: text,
            words: VecDeque::new(),
        }
    }

    /// Says where an error is.
    pub fn locate<T>(&self, result: Result<T>) -> Result<T> {
        result.with_context(|| format!("line {}", self.line))
    }

    /// The text from the next line on.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn raw_line(&mut self) -> Option<&'a str> {
        if self.rest.is_empty() {
            return None;
        }
        let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        self.rest = rest;
        self.line += 1;
        Some(line)
    }

    /// The lines before the first that `is_end` accepts, or else all that are left.
    pub fn text_until(&mut self, is_end: impl Fn(&str) -> bool) -> &'a str {
        let start = self.rest;
        while (self.rest.lines().next()).is_some_and(|line| !is_end(line)) {
            self.raw_line();
        }
        &start[..start.len() - self.rest.len()]
    }

    /// Goes on to the next line, with those that a backslash joins to it. False at the end.
    pub fn advance(&mut self) -> Result<bool> {
        self.finish()?;
        if self.rest.is_empty() {
            return Ok(false);
        }
        while let Some(line) = self.raw_line() {
            let line = line.trim_start();
            let line = line.strip_prefix(OWN_COMMENT).unwrap_or(line).trim_end();
            let words = WORD.find_iter(line).map(|word| word.as_str());
            self.words.extend(words.filter(|it| !it.starts_with('#')));
            let Some(start) = self.words.back().and_then(|it| it.strip_suffix('\\')) else {
                break;
            };
            self.words.pop_back();
            if !start.is_empty() {
                self.words.push_back(start);
            }
        }
        Ok(true)
    }

    /// The first word of the next line that has any.
    pub fn statement(&mut self) -> Result<Option<&'a str>> {
        while self.advance()? {
            if let Some(word) = self.take() {
                return Ok(Some(word));
            }
        }
        Ok(None)
    }

    /// The same within a block, whose `END` gives `None`.
    pub fn inner_statement(&mut self) -> Result<Option<&'a str>> {
        let word = self.statement()?.context("an END is missing")?;
        Ok((word != "END").then_some(word))
    }

    /// The next word, on whatever line.
    pub fn take_across_lines(&mut self) -> Result<Option<&'a str>> {
        match self.take() {
            None => self.statement(),
            word => Ok(word),
        }
    }

    pub fn finish(&self) -> Result<()> {
        match self.peek() {
            Some(word) => bail!("`{}` is not supported here", shortened(word)),
            None => Ok(()),
        }
    }

    pub fn skip_line(&mut self) {
        self.words.clear();
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.words.front().copied()
    }

    pub fn take(&mut self) -> Option<&'a str> {
        self.words.pop_front()
    }

    /// `what` says what the word is for.
    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        let word = self.take().with_context(|| format!("{what} is missing"))?;
        Ok(word.trim_matches('"'))
    }

    /// Takes the keyword if it comes next.
    pub fn accept(&mut self, keyword: &str) -> bool {
        self.peek() == Some(keyword) && self.take().is_some()
    }

    pub fn expect(&mut self, keyword: &str) -> Result<()> {
        match self.word(keyword)? {
            word if word == keyword => Ok(()),
            word => bail!("expected {keyword}, and not `{}`", shortened(word)),
        }
    }

    /// What the table gives for the next word.
    pub fn choice<T: Copy>(&mut self, table: &[(&str, T)]) -> Result<T> {
        let names = || Vec::from_iter(table.iter().map(|row| row.0)).join(", ");
        let word = self.take().unwrap_or_default();
        let row = table.iter().find(|row| row.0 == word);
        let row = row.with_context(|| format!("`{}` is none of {}", shortened(word), names()))?;
        Ok(row.1)
    }

    pub fn has_number(&self) -> bool {
        let word = self.peek().unwrap_or_default();
        word.starts_with(|first: char| first.is_ascii_digit() || "-.".contains(first))
    }

    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let word = self.word("a number")?;
        let number = T::try_from(integer(word)?).ok();
        number.with_context(|| format!("{word} is out of range"))
    }

    pub fn integers<const N: usize>(&mut self) -> Result<[u32; N]> {
        let mut all = [0; N];
        for number in &mut all {
            *number = self.integer()?;
        }
        Ok(all)
    }

    /// The integer after the keyword, if that comes next.
    pub fn option<T: TryFrom<i128>>(&mut self, keyword: &str) -> Result<Option<T>> {
        self.accept(keyword).then(|| self.integer()).transpose()
    }

    pub fn float(&mut self) -> Result<f64> {
        float(self.word("a number")?)
    }

    pub fn floats<const N: usize>(&mut self) -> Result<[f32; N]> {
        let mut all = [0.0; N];
        for number in &mut all {
            *number = self.float()? as f32;
        }
        Ok(all)
    }

    /// One for each of four components. Unless four are given, the first stands for all.
    pub fn tolerances(&mut self) -> Result<[Tolerance; 4]> {
        let mut all = Vec::new();
        while all.is_empty() || self.has_number() {
            let word = self.word("a tolerance")?;
            all.push(match word.strip_suffix('%') {
                Some(number) => Tolerance::Percent(float(number)?),
                None if self.accept("%") => Tolerance::Percent(float(word)?),
                None => Tolerance::Absolute(float(word)?),
            });
        }
        Ok(all.as_slice().try_into().unwrap_or([all[0]; 4]))
    }
}

fn float(word: &str) -> Result<f64> {
    let number = word.parse().ok().filter(|it: &f64| it.is_finite());
    number.with_context(|| format!("`{}` is not a number", shortened(word)))
}

/// No more of a word than a message needs.
pub(super) fn shortened(word: &str) -> &str {
    &word[..word.floor_char_boundary(60)]
}
