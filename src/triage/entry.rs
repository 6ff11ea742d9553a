//! One input of a triage.

use std::path::PathBuf;

use crate::archive::{Archive, Key};
use crate::tools::Digest;

/// An input. Its contents are read when they are needed, and never kept.
pub struct Entry {
    /// Its path from the inputs' folder; or from the working folder, if several were given.
    pub name: String,
    pub path: PathBuf,
    /// If the file is an archive, the one of its pipelines that this input is.
    pub pipeline: Option<(Archive, Key)>,
    pub contents: Contents,
}

pub enum Contents {
    Unclassified,
    Unreadable(String),
    /// The state has a verdict on this digest.
    Classified {
        digest: Digest,
        bytes: usize,
    },
}

impl Entry {
    pub fn is_classified(&self) -> bool {
        !matches!(self.contents, Contents::Unclassified)
    }

    pub fn size_and_digest(&self) -> Option<(usize, Digest)> {
        match self.contents {
            Contents::Classified { digest, bytes } => Some((bytes, digest)),
            _ => None,
        }
    }
}
