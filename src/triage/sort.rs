//! Runs the command and the validator on each input.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;

use super::state::{Record, State, Verdict};
use super::{Outcome, Triage, in_turn};
use crate::files::read_module;
use crate::ir::Module;
use crate::oracle::{Cancel, Digest, End, Script, Tools, Validity, digest};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// A failure is run so many times more, to see if it is flaky,
const REPEATS: usize = 2;
/// until so many modules, and all that were tried, have repeated it.
const TRUSTED: usize = 8;

/// An input. Its contents are read when they are needed, and never kept.
pub struct Entry {
    /// Its path from the inputs' folder.
    pub name: String,
    pub path: PathBuf,
    pub contents: Contents,
}

pub enum Contents {
    Unsorted,
    Unreadable(String),
    /// The state has a verdict on this digest.
    Sorted {
        digest: Digest,
        bytes: usize,
    },
}

impl Entry {
    pub fn is_sorted(&self) -> bool {
        !matches!(self.contents, Contents::Unsorted)
    }

    pub fn size_and_digest(&self) -> Option<(usize, Digest)> {
        if let Contents::Sorted { digest, bytes } = self.contents { Some((bytes, digest)) } else { None }
    }
}

impl Triage<'_> {
    pub(super) fn read(&self, path: &Path) -> Result<Module> {
        let validation = &self.options.validation;
        read_module(
            path,
            validation.target_env.as_deref(),
            &Tools { folder: validation.tools.clone() },
            &Cancel::default(),
        )
    }

    /// The command, for modules that are not known to end.
    pub(super) fn script(&self) -> Result<Script> {
        Ok(Script::new(self.command.clone(), None, self.timeout.or(Some(DEFAULT_TIMEOUT)))?)
    }
}

pub fn sort(triage: &Triage, state: &State, entries: &mut [Entry], cancel: &Cancel) -> Result<()> {
    let (script, total) = (triage.script()?, entries.len());
    let done = AtomicUsize::new(entries.iter().filter(|entry| entry.is_sorted()).count());
    in_turn(entries.iter_mut().filter(|entry| !entry.is_sorted()), cancel, |entry| {
        entry.contents = match triage.read(&entry.path).map(|module| module.to_bytes()) {
            Err(error) => Contents::Unreadable(error.root_cause().to_string()),
            Ok(module) if verdict(triage, state, &script, &module, cancel)?.is_none() => return Ok(()),
            Ok(module) => Contents::Sorted { digest: digest(&module), bytes: module.len() },
        };
        let done = done.fetch_add(1, Ordering::Relaxed) + 1;
        (triage.tell)(&format!("sorted {done} of {total} inputs"), done == total || done.is_multiple_of(1000));
        Ok(())
    })
}

/// What the command does with the module, from the state if it is there. `None` if cancelled.
pub fn verdict(
    triage: &Triage,
    state: &State,
    script: &Script,
    module: &[u8],
    cancel: &Cancel,
) -> Result<Option<Verdict>> {
    let digest = digest(module);
    if let Some(verdict) = state.known().verdicts.get(&digest) {
        return Ok(Some(verdict.clone()));
    }
    let (wanted, signer) =
        (triage.condition.wanted(), triage.condition.crash.as_ref().expect("triage looks for crashes"));
    let once = || -> Result<_> {
        let run = script.run(module, wanted.as_deref(), cancel)?;
        Ok((run.end, signer.sign(script, module, &run, cancel)?))
    };
    let (mut end, mut signature) = once()?;
    let mut misses = 0;
    while signature.is_none() && end.is_success() && misses + 1 < triage.repeats.retries {
        ((end, signature), misses) = (once()?, misses + 1);
    }
    let is_trusted = |signature| state.known().steady.get(signature).is_some_and(|&count| count >= Some(TRUSTED));
    let repeated = signature.as_ref().is_some_and(|signature| misses > 0 || !is_trusted(signature));
    for _ in (0..REPEATS).filter(|_| repeated) {
        misses += usize::from(once()?.1 != signature);
    }
    let outcome = match (&signature, end) {
        _ if cancel.is_set() => return Ok(None),
        (Some(_), _) if misses > 0 => Outcome::Flaky,
        (Some(_), _) => Outcome::Failed,
        (None, End::Exited(_)) => Outcome::Passed,
        (None, _) => Outcome::TimedOut,
    };
    let verdict = Verdict { outcome, signature, repeated };
    state.record(Record::Sorted(digest, verdict.clone()))?;
    Ok(Some(verdict))
}

/// Asks the validator about the inputs, or about those that fail, the smallest first.
pub fn validate(triage: &Triage, state: &State, entries: &[Entry], only_failing: bool, cancel: &Cancel) -> Result<()> {
    let validation = &triage.options.validation;
    if validation.disabled || (Tools { folder: validation.tools.clone() }).find("spirv-val").is_err() {
        return Ok(());
    }
    let mut wanted: Vec<_> = entries.iter().filter_map(|entry| Some((entry.size_and_digest()?, &entry.path))).collect();
    wanted.retain(|((_, digest), _)| {
        let known = state.known();
        !known.validity.contains_key(digest) && (!only_failing || known.verdicts[digest].signature.is_some())
    });
    wanted.sort_unstable();
    wanted.dedup_by_key(|&mut (contents, _)| contents);
    in_turn(wanted.iter().enumerate(), cancel, |(index, &((_, digest), path))| {
        (triage.tell)(&format!("validating {} of {} inputs", index + 1, wanted.len()), false);
        // It may have gone since it was sorted.
        let Ok(module) = triage.read(path) else { return Ok(()) };
        match Validity::of(&module, validation, cancel) {
            _ if cancel.is_set() => Ok(()),
            validity => state.record(Record::Validated(digest, validity?.validator().is_some())),
        }
    })
}
