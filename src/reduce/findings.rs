//! The other failures that candidates have run into: each may be a new bug.

use std::collections::BTreeMap;

use crate::ir::Module;
use crate::oracle::Signature;

/// A message that varies in a way that no rule knows must not fill the disk.
const MAX_SIGNATURES: usize = 100;

/// The smallest candidate for each signature.
#[derive(Default)]
pub struct Findings(BTreeMap<Signature, Module>);

impl Findings {
    /// Returns whether the module is kept.
    pub fn offer(&mut self, signature: &Signature, module: &Module) -> bool {
        let is_kept = self
            .0
            .get(signature)
            .map_or(self.0.len() < MAX_SIGNATURES, |kept| {
                module.size() < kept.size()
            });
        if is_kept {
            self.0.insert(signature.clone(), module.clone());
        }
        is_kept
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Signature, &Module)> {
        self.0.iter()
    }
}
