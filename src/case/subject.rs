//! What one run of the test is about.

use std::ffi::OsString;

use crate::archive::Archive;
use crate::ir::Module;
use crate::plan::RunSettings;
use crate::tools::{Digest, digest, digest_of_all};

/// A test case, as the test gets it.
#[derive(Clone)]
pub struct Subject {
    /// Binary modules. There is at least one, unless they are in `archive`.
    pub modules: Vec<Vec<u8>>,
    /// With this, the command gets one file: the archive.
    pub archive: Option<Archive>,
    /// The arguments to give the command, in place of its own.
    pub args: Option<Vec<OsString>>,
    /// What to run the shader on, in place of the plan's inputs.
    pub run: Option<RunSettings>,
    /// Whether that came with the modules, and so is a part of what they are.
    pub is_run_own: bool,
}

impl Subject {
    pub fn of_module(module: Vec<u8>) -> Self {
        Self {
            modules: vec![module],
            archive: None,
            args: None,
            run: None,
            is_run_own: false,
        }
    }

    /// The same with nothing in it: an empty shader for each module, or an archive with no pipeline.
    pub fn emptied(&self) -> Self {
        Self {
            modules: vec![Module::empty_shader().to_bytes(); self.modules.len()],
            archive: self.archive.as_ref().map(|archive| archive.only([])),
            run: self.run.clone().filter(|_| !self.is_run_own),
            is_run_own: false,
            ..self.clone()
        }
    }

    /// The same modules, in which each id is another number. None of an archive.
    pub fn with_other_ids(&self) -> Option<Self> {
        let mut modules = Vec::new();
        for bytes in self.lone_modules() {
            modules.push(Module::from_bytes(bytes).ok()?.with_next_ids()?.to_bytes());
        }
        (!modules.is_empty()).then(|| Self {
            modules,
            ..self.clone()
        })
    }

    /// None of an archive's. Those are read only once its pipelines have been chosen, and a failure
    /// must have one signature before and after.
    pub fn lone_modules(&self) -> &[Vec<u8>] {
        match self.archive {
            Some(_) => &[],
            None => &self.modules,
        }
    }

    /// That of a lone module is the digest of its bytes, by which triage stores it. Seeded inputs
    /// are left out: they are the same throughout a search, whose journal records them once.
    pub fn digest(&self) -> Digest {
        if let Some(run) = self.run.as_ref().filter(|_| self.is_run_own) {
            let parts = [self.digest_without_run(), run.digest()].map(Digest::to_le_bytes);
            return digest(parts.as_flattened());
        }
        self.digest_without_run()
    }

    fn digest_without_run(&self) -> Digest {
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
