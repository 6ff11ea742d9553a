//! Recognizes a failure by the signature that the first version of the rules gave it, which users
//! have in their stored triages.
//!
//! That was a known form; or else the bare signal, with gdb's frames if asked for; or else the exit
//! status and the first line that had a word of complaint. Its normalization only ever put `_` for
//! words, so a message fits a run if its remaining words are all there.

use super::output::Output;
use super::{LazyRegex, forms, lines};
use crate::ir::Set;
use crate::oracle::Run;

/// Whether the run, whose signature is now `new`, had the signature `old`.
pub fn had_signature(run: &Run, new: &str, old: &str) -> bool {
    static EXIT: LazyRegex = LazyRegex::new(r"^exit status (\d+):? ?(.*)");
    static SIGNAL: LazyRegex = LazyRegex::new(r"^(SIG[A-Z]+|signal \d+)(?: in .*)?$");
    if run.ending.status().is_none() {
        return false;
    }
    let text = Output::of(run).both();
    let form = forms::find(&text, true);

    if let Some(found) = SIGNAL.captures(old) {
        let signal = run.ending.crash_name();
        let is_rust_out_of_memory = text.contains("memory allocation of");
        return signal.as_deref() == Some(&found[1]) && (form.is_none() || is_rust_out_of_memory);
    }
    if let Some(found) = EXIT.captures(old) {
        let code = run.ending.exit_code();
        if code.is_none_or(|code| code.to_string() != found[1]) {
            return false;
        }
        let is_complaint = |line: &&str| {
            lines::COMPLAINT.is_match(line) && !line.to_lowercase().contains("warning:")
        };
        return match text.lines().find(is_complaint) {
            Some(line) => !found[2].is_empty() && has_words(line, &found[2]),
            None => found[2].is_empty(),
        };
    }
    // The words of a form's template are in the new signature, unless that is "out of memory".
    form.is_some() && has_words(&format!("{new} {text} uncaught error"), old)
}

/// Numbers count only if they are words of their own, as a feature's is.
fn has_words(text: &str, wanted: &str) -> bool {
    static WORD: LazyRegex = LazyRegex::new(r"[[:alnum:]]+");
    let words = Set::from_iter(WORD.find_iter(text).map(|word| word.as_str()));
    let stem = |word| str::trim_end_matches(word, |it: char| it.is_ascii_digit());
    let stems = Set::from_iter(words.iter().map(|word| stem(word)));
    // A long message was cut, perhaps within a word.
    let is_cut = wanted.len() >= 240;
    WORD.find_iter(wanted).all(|word| {
        let is_numbered = ![word.as_str(), ""].contains(&stem(word.as_str()));
        words.contains(word.as_str())
            || (is_numbered && stems.contains(stem(word.as_str())))
            || (is_cut && word.end() == wanted.len())
    })
}
