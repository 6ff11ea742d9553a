//! What one run of the test is about.

use std::ffi::OsString;

use crate::archive::Archive;

/// The hash of some bytes, such as a module's.
pub type Digest = u128;

pub fn digest(bytes: &[u8]) -> Digest {
    xxhash_rust::xxh3::xxh3_128(bytes)
}

/// A test case, as the test gets it.
#[derive(Clone)]
pub struct Subject {
    /// Binary modules. There is at least one, unless they are in `archive`.
    pub modules: Vec<Vec<u8>>,
    /// With this, the command gets one file: the archive.
    pub archive: Option<Archive>,
    /// The arguments to give the command, in place of its own.
    pub args: Option<Vec<OsString>>,
}

impl Subject {
    pub fn of_module(module: Vec<u8>) -> Self {
        Self {
            modules: vec![module],
            archive: None,
            args: None,
        }
    }

    /// None of an archive's. Those are read only once its pipelines have been chosen, and a failure
    /// must have one signature before and after.
    pub fn lone_modules(&self) -> &[Vec<u8>] {
        match self.archive {
            Some(_) => &[],
            None => &self.modules,
        }
    }

    /// That of a lone module is the digest of its bytes, by which triage stores it.
    pub fn digest(&self) -> Digest {
        let args = self.args.iter().flatten().map(|arg| arg.as_encoded_bytes());
        if let Some(archive) = &self.archive {
            let digest = archive.digest().to_le_bytes();
            return digest_of_all([&digest[..]].into_iter().chain(args));
        }
        if let ([module], None) = (&self.modules[..], &self.args) {
            return digest(module);
        }
        let modules = self.modules.iter().map(Vec::as_slice);
        digest_of_all(modules.chain(args))
    }
}

/// The digest of a list, in which it matters where each item ends.
pub fn digest_of_all<'a>(items: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let digests = items
        .into_iter()
        .flat_map(|item| digest(item).to_le_bytes());
    digest(&Vec::from_iter(digests))
}
