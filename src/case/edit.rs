//! What the search knows of an edit.

use crate::ir::InstId;
use crate::passes::EditId;

/// The name of an edit, keyed by its part. It stays the same while other edits change the case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    /// In the module with this index.
    Module(usize, EditId),
    /// Of a guided pass, in the module that is traced.
    Guided(InstId),
    /// Of the group of arguments with this id.
    Argument(usize),
    /// Of the pipelines and their state.
    Archive(u64),
    /// Of a run's real data.
    Data(u64),
}
