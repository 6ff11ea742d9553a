//! One input of a triage.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::archive::{Archive, Key};
use crate::case::Case;
use crate::tools::Digest;

/// An input. Its contents are read when they are needed, and never kept.
#[derive(Clone)]
pub struct Entry {
    /// Its path from the inputs' folder; or from the working folder, if several were given.
    pub name: String,
    pub path: PathBuf,
    pub source: Source,
    pub contents: Contents,
}

#[derive(Clone)]
pub enum Source {
    /// All of the file.
    File,
    /// One of its pipelines.
    Pipeline(Archive, Key),
    /// A shader with its run: a command of a script, a stage of a pipeline, or a captured dispatch.
    Made(Arc<dyn Fn() -> Result<Case> + Send + Sync>),
}

#[derive(Clone)]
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
    pub fn new(name: String, path: PathBuf, source: Source) -> Self {
        Self {
            name,
            path,
            source,
            contents: Contents::Unclassified,
        }
    }

    /// One of the inputs in this file.
    pub fn part(&self, name: &str, source: Source) -> Self {
        Self::new(format!("{}#{name}", self.name), self.path.clone(), source)
    }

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
