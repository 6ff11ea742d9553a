//! Runs the command and the validator on each input.

use std::iter::zip;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;

use super::state::{Classification, Record, State};
use super::{Budget, InputStatus, Triage, in_turn};
use crate::files::read_binary;
use crate::ir::Module;
use crate::oracle::{Cancel, Digest, End, Script, Tools, Validation, digest};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// A failure is run so many times more, to see if it is flaky,
const REPEATS: usize = 2;
/// until so many modules, and all that were tried, have repeated it.
const TRUSTED: usize = 8;

/// So many modules go to one run of the validator.
const BATCH: usize = 128;

/// An input. Its contents are read when they are needed, and never kept.
pub struct Entry {
    /// Its path from the inputs' folder.
    pub name: String,
    pub path: PathBuf,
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
        if let Contents::Classified { digest, bytes } = self.contents {
            Some((bytes, digest))
        } else {
            None
        }
    }
}

impl Triage<'_> {
    pub(super) fn read(&self, path: &Path) -> Result<Module> {
        Ok(Module::from_bytes(&self.read_binary(path)?)?)
    }

    fn read_binary(&self, path: &Path) -> Result<Vec<u8>> {
        let Validation {
            target_env, tools, ..
        } = &self.options.validation;
        read_binary(
            path,
            target_env.as_deref(),
            &Tools {
                folder: tools.clone(),
            },
            &Cancel::default(),
        )
    }

    /// The command, for modules that are not known to end.
    pub(super) fn script(&self) -> Result<Script> {
        Ok(Script::new(
            self.command.clone(),
            None,
            self.timeout.or(Some(DEFAULT_TIMEOUT)),
        )?)
    }
}

/// It starts no run after half of the time, but lets those end that have started.
pub fn classify(
    triage: &Triage,
    state: &State,
    entries: &mut [Entry],
    budget: &Budget,
) -> Result<()> {
    let (script, total, cancel) = (triage.script()?, entries.len(), &budget.share(1.0));
    let done = AtomicUsize::new(entries.iter().filter(|entry| entry.is_classified()).count());
    in_turn(
        entries.iter_mut().filter(|entry| !entry.is_classified()),
        &budget.share(0.5),
        |entry| {
            entry.contents = match triage.read_binary(&entry.path) {
                Err(error) => Contents::Unreadable(error.root_cause().to_string()),
                Ok(module)
                    if !judge(
                        triage,
                        state,
                        &script,
                        &module,
                        triage.repeats.retries,
                        cancel,
                    )? =>
                {
                    return Ok(());
                }
                Ok(module) => Contents::Classified {
                    digest: digest(&module),
                    bytes: module.len(),
                },
            };
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            (triage.tell)(
                &format!("sorted {done} of {total} inputs"),
                done == total || done.is_multiple_of(1000),
            );
            Ok(())
        },
    )
}

/// Gives the state a verdict on the module, unless it has one that is as good. False if cancelled.
pub fn judge(
    triage: &Triage,
    state: &State,
    script: &Script,
    module: &[u8],
    retries: usize,
    cancel: &Cancel,
) -> Result<bool> {
    let (digest, timeout) = (digest(module), script.timeout.unwrap_or(Duration::MAX));
    let stands = |earlier: &Classification| match earlier.outcome {
        InputStatus::Passed => earlier.retries.max(1) >= retries,
        InputStatus::TimedOut => earlier.timeout >= timeout,
        _ => true,
    };
    if state
        .known()
        .classifications
        .get(&digest)
        .is_some_and(stands)
    {
        return Ok(true);
    }
    let (wanted, signer) = (
        triage.condition.wanted(),
        triage
            .condition
            .crash
            .as_ref()
            .expect("triage looks for crashes"),
    );
    let once = || -> Result<_> {
        let run = script.run(module, wanted.as_deref(), cancel)?;
        Ok((run.end, signer.sign(script, module, &run, cancel)?))
    };
    let (mut end, mut signature) = once()?;
    let mut misses = 0;
    while signature.is_none() && end.is_success() && misses + 1 < retries {
        ((end, signature), misses) = (once()?, misses + 1);
    }
    let is_trusted = |signature| {
        state
            .known()
            .steady
            .get(signature)
            .is_some_and(|&count| count >= Some(TRUSTED))
    };
    let repeated = signature
        .as_ref()
        .is_some_and(|signature| misses > 0 || !is_trusted(signature));
    for _ in (0..REPEATS).filter(|_| repeated) {
        misses += usize::from(once()?.1 != signature);
    }
    let outcome = match (&signature, end) {
        _ if cancel.is_set() => return Ok(false),
        (Some(_), _) if misses > 0 => InputStatus::Flaky,
        (Some(_), _) => InputStatus::Failed,
        (None, End::Exited(_)) => InputStatus::Passed,
        (None, _) => InputStatus::TimedOut,
    };
    state.record(Record::Sorted(
        digest,
        Classification {
            outcome,
            signature,
            repeated,
            retries,
            timeout,
        },
    ))?;
    Ok(true)
}

/// Asks the validator about the inputs, or about those that fail, the smallest first.
pub fn validate(
    triage: &Triage,
    state: &State,
    entries: &[Entry],
    only_failing: bool,
    cancel: &Cancel,
) -> Result<()> {
    let validator = match triage.options.validation.most_lenient(cancel) {
        _ if cancel.is_set() => return Ok(()),
        validator => validator?,
    };
    let Some(validator) = validator else {
        return Ok(());
    };
    let mut wanted: Vec<_> = entries
        .iter()
        .filter_map(|entry| Some((entry.size_and_digest()?, &entry.path)))
        .collect();
    wanted.retain(|((_, digest), _)| {
        let known = state.known();
        !known.validity.contains_key(digest)
            && (!only_failing || known.classifications[digest].signature.is_some())
    });
    wanted.sort_unstable();
    wanted.dedup_by_key(|&mut (contents, _)| contents);
    in_turn(
        wanted.chunks(BATCH).enumerate(),
        cancel,
        |(index, batch)| {
            (triage.tell)(
                &format!("validated {} of {} inputs", index * BATCH, wanted.len()),
                false,
            );
            // An input may have gone since it was sorted.
            let mut digests = Vec::new();
            let modules = batch.iter().filter_map(|&((_, digest), path)| {
                triage
                    .read_binary(path)
                    .ok()
                    .inspect(|_| digests.push(digest))
            });
            match validator.accepts_each(modules, cancel) {
                _ if cancel.is_set() => Ok(()),
                verdicts => zip(digests, verdicts?)
                    .try_for_each(|(key, valid)| state.record(Record::Validated(key, valid))),
            }
        },
    )
}
