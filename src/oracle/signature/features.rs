//! Tells the number of a feature from an id, where a message does not say which it is.
//!
//! In "unhandled translation of 69 for 146", one number may be an instruction that the tool
//! lacks, and so the bug's identity. A run on the same module with other ids shows which: a number
//! that stays as it is was no id.

use parking_lot::Mutex;

use super::{LazyRegex, Signature};
use crate::ir::Map;

static NUMBER: LazyRegex = LazyRegex::new(r"\d+");

/// For each signature without such numbers: which numbers of its form with them are features.
#[derive(Default)]
pub struct Features(Mutex<Map<Signature, Vec<bool>>>);

impl Features {
    pub fn knows(&self, bare: &str) -> bool {
        self.0.lock().contains_key(bare)
    }

    /// `numbered` is `bare` with its numbers, and `twin` the same from the module with other ids.
    /// Only the first call for a signature counts.
    pub fn learn(&self, bare: &str, numbered: &str, twin: Option<&str>) {
        let mut are_features = Vec::new();
        if let Some(twin) = twin.filter(|twin| NUMBER.split(twin).eq(NUMBER.split(numbered))) {
            let pairs = NUMBER.find_iter(numbered).zip(NUMBER.find_iter(twin));
            are_features.extend(pairs.map(|(one, other)| one.as_str() == other.as_str()));
        }
        self.0.lock().entry(bare.into()).or_insert(are_features);
    }

    pub fn signature(&self, bare: &str, numbered: &str) -> Signature {
        let are_features = self.0.lock().get(bare).cloned().unwrap_or_default();
        if are_features.len() != NUMBER.find_iter(numbered).count() {
            return bare.into();
        }
        let mut are_features = are_features.into_iter();
        let keep_or_blank = |number: &regex::Captures| match are_features.next() {
            Some(true) => number[0].to_owned(),
            _ => "_".into(),
        };
        NUMBER.replace_all(numbered, keep_or_blank).into_owned()
    }
}
