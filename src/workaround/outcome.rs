//! What has come of the search for a workaround.

use super::table::Edit;
use crate::analysis::Facts;
use crate::ir::{Id, Inst, Module};

pub struct Workaround {
    pub outcome: Outcome,
    /// Of the test.
    pub runs: usize,
}

pub enum Outcome {
    Found(Found),
    NotFound {
        /// The names of the kinds of edit that did not help.
        tried: Vec<&'static str>,
        /// Whether there were runs enough for every set of edits.
        is_complete: bool,
    },
    /// Why the search could not be made, or why its result cannot be trusted.
    GivenUp(&'static str),
}

pub struct Found {
    /// For each module of the case: the original, and what the edits have made of it, if any is its own.
    pub modules: Vec<(Facts, Option<Module>)>,
    /// In the order of the code.
    pub edits: Vec<Edit>,
    /// Whether there were runs enough to try without each.
    pub is_minimal: bool,
    /// Not if the input itself is invalid, or if there is no validator.
    pub is_validated: bool,
    pub check: Check,
}

/// What the interpreter says of the meaning.
pub enum Check {
    /// The outputs are the same on so many sets of inputs, which reach all edits but so many.
    Agrees { inputs: usize, unreached: usize },
    /// It has compared nothing, for this reason.
    Impossible(String),
}

/// An edit, as a report needs it.
pub struct Change<'a> {
    edit: Edit,
    pub original: &'a Facts,
    site: &'a Inst,
}

impl Workaround {
    pub fn edit_count(&self) -> Option<usize> {
        match &self.outcome {
            Outcome::Found(found) => Some(found.edits.len()),
            _ => None,
        }
    }
}

impl Found {
    pub fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        self.edits.iter().filter_map(|&edit| {
            let original = &self.modules[edit.module].0;
            let site = original.inst(edit.site)?;
            Some(Change {
                edit,
                original,
                site,
            })
        })
    }
}

impl Change<'_> {
    pub fn module(&self) -> usize {
        self.edit.module
    }

    /// What the user is to do. `at` is the place, such as "at water.frag:41".
    pub fn words(&self, at: &str) -> String {
        (self.edit.kind().words)(self.original, self.site, at)
    }

    /// The code whose source line is that of the edit. A variable has none of its own.
    pub fn code(&self) -> Vec<Inst> {
        match self.site.is_variable() {
            true => self.original.users_of(self.site).cloned().collect(),
            false => vec![self.site.clone()],
        }
    }

    /// By which a disassembly shows the place: the result, or else the label of the block.
    pub fn id(&self) -> Option<Id> {
        let block = self.original.block_of(self.site);
        let label = block.map(|(cfg, block)| cfg[block].label);
        self.site.result().or(label)
    }
}
