//! What an input or an output holds.

use crate::archive::Archive;
use crate::ir::Module;
use crate::tools::{Digest, digest, digest_of_all};

#[derive(Clone)]
pub enum Contents {
    /// Each has a file of its own.
    Modules(Vec<Module>),
    Archive(Archive),
    /// The text of a script, with the modules that it runs.
    Script(Vec<Module>, String),
}

impl Contents {
    /// The bytes of SPIR-V.
    pub fn size(&self) -> usize {
        match self {
            Self::Modules(modules) | Self::Script(modules, _) => {
                modules.iter().map(Module::size).sum()
            }
            Self::Archive(archive) => archive.code_size(),
        }
    }

    pub fn digest(&self) -> Digest {
        match self {
            Self::Modules(modules) => {
                let bytes = Vec::from_iter(modules.iter().map(Module::to_bytes));
                digest_of_all(bytes.iter().map(Vec::as_slice))
            }
            Self::Archive(archive) => archive.digest(),
            Self::Script(_, text) => digest(text.as_bytes()),
        }
    }
}
