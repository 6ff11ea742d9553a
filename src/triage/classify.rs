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
use crate::oracle::{Cancel, Digest, End, Reading, RunOptions, Subject, Tools, Validation, digest};

/// For a run on an input, which is not known to end.
pub const INPUT_TIMEOUT: Duration = Duration::from_secs(60);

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
            &self.options.cancel,
        )
    }
}

/// It starts no run after half of the time, but lets those end that have started.
pub fn classify(
    triage: &Triage,
    state: &State,
    entries: &mut [Entry],
    budget: &Budget,
) -> Result<()> {
    let total = entries.len();
    let cancel = &budget.share(1.0);
    let done = AtomicUsize::new(entries.iter().filter(|entry| entry.is_classified()).count());
    in_turn(
        entries.iter_mut().filter(|entry| !entry.is_classified()),
        &budget.share(0.5),
        |entry| {
            entry.contents = match triage.read_binary(&entry.path) {
                Err(_) if cancel.is_set() => return Ok(()),
                Err(error) => Contents::Unreadable(error.root_cause().to_string()),
                Ok(module)
                    if !judge(
                        triage,
                        state,
                        &module,
                        triage.criteria.repeats.retries,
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
    module: &[u8],
    retries: usize,
    cancel: &Cancel,
) -> Result<bool> {
    let digest = digest(module);
    let timeout = triage.criteria.timeout.unwrap_or(INPUT_TIMEOUT);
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
    let condition = &triage.criteria.condition;
    let signer = condition.crash.as_ref().expect("triage looks for crashes");
    let wanted = condition.wanted().unwrap_or_default();
    let options = RunOptions {
        timeout: Some(timeout),
        reading: Some(Reading {
            wanted: &wanted,
            echo: None,
        }),
        ..RunOptions::default()
    };
    let subject = Subject::of_module(module.into());
    let once = || -> Result<_> {
        let run = triage.script.run(&subject, options, cancel)?;
        Ok((
            run.end,
            signer.sign(&triage.script, &subject, &run, cancel)?,
        ))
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
                verdicts => {
                    for (digest, is_valid) in zip(digests, verdicts?) {
                        if let Some(is_valid) = is_valid {
                            state.record(Record::Validated(digest, is_valid))?;
                        }
                    }
                    Ok(())
                }
            }
        },
    )
}
