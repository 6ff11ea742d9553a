//! The other failures that candidates have run into: each may be a new bug.

use std::collections::BTreeMap;

use crate::case::Case;
use crate::oracle::{Signature, signature};

/// A message that varies in a way that no rule knows must not fill the disk.
const MAX_SIGNATURES: usize = 100;

/// The smallest candidate for each signature.
#[derive(Default)]
pub struct Findings(BTreeMap<Signature, Case>);

impl Findings {
    /// Returns whether the case is kept.
    pub fn offer(&mut self, signature: &Signature, case: &Case) -> bool {
        let is_kept = self
            .0
            .get(signature)
            .map_or(self.0.len() < MAX_SIGNATURES, |kept| {
                case.size() < kept.size()
            });
        if is_kept {
            self.0.insert(signature.clone(), case.clone());
        }
        is_kept
    }

    /// Drops those that show this failure, and returns their signatures.
    pub fn take_those_of(&mut self, signature: &str) -> Vec<Signature> {
        let taken = self
            .0
            .extract_if(.., |other, _| signature::shows(signature, other));
        taken.map(|(other, _)| other).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Signature, &Case)> {
        self.0.iter()
    }
}
