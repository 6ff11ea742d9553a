//! The literal strings in an instruction, as bytes: they need not be UTF-8.

use std::ops::Range;

use super::{Inst, Word};

impl Inst {
    pub fn strings(&self) -> impl Iterator<Item = Vec<u8>> {
        self.string_ranges().map(|range| {
            let bytes = self.args()[range]
                .iter()
                .flat_map(|word| word.value().to_le_bytes());
            bytes.take_while(|&byte| byte != 0).collect()
        })
    }

    /// This instruction with one of its [`Inst::strings`] replaced, or with one more at the end.
    pub fn with_string(&self, index: usize, string: &[u8]) -> Self {
        let mut bytes = string.to_vec();
        bytes.resize(string.len() / 4 * 4 + 4, 0);
        let mut args = self.args().to_vec();
        let range = self
            .string_ranges()
            .nth(index)
            .unwrap_or(args.len()..args.len());
        let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        args.splice(range, words.map(Word::Text));
        self.with_args(args)
    }

    /// The first string, or nothing.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.strings().next().unwrap_or_default()).into_owned()
    }

    pub fn with_text(&self, text: &str) -> Self {
        self.with_string(0, text.as_bytes())
    }

    fn string_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let (args, mut next) = (self.args(), 0);
        std::iter::from_fn(move || {
            let start = next
                + args[next..]
                    .iter()
                    .position(|word| matches!(word, Word::Text(_)))?;
            let last = args[start..]
                .iter()
                .position(|word| word.value().to_le_bytes().contains(&0));
            next = last.map_or(args.len(), |last| start + last + 1);
            Some(start..next)
        })
    }
}
