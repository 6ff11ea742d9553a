//! Runs the command and the validator on each input.

use std::iter::zip;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::state::{Record, State};
use super::{Budget, Triage, in_turn, verdict};
use crate::files::read_binary;
use crate::ir::{Module, Set};
use crate::oracle::{Cancel, Digest, Signature, Subject, Tools, Validation};

/// So many modules go to one run of the validator.
const BATCH: usize = 128;

/// An input. Its contents are read when they are needed, and never kept.
pub struct Entry {
    /// Its path from the inputs' folder; or from the working folder, if several were given.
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
    let retries = triage.criteria.repeats.retries;
    let tally = Mutex::new(Tally::default());
    let count = |entry: &Entry| {
        let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
        tally.add(triage, state, entry);
        let Tally {
            sorted, failures, ..
        } = *tally;
        let buckets = tally.signatures.len();
        let text =
            format!("sorted {sorted} of {total} inputs: {failures} failures in {buckets} buckets");
        (text, sorted == total || sorted.is_multiple_of(1000))
    };
    for entry in entries.iter().filter(|entry| entry.is_classified()) {
        count(entry);
    }
    let unsorted = entries.iter_mut().filter(|entry| !entry.is_classified());
    in_turn(unsorted, &budget.share(0.5), |entry| {
        entry.contents = match triage.read_binary(&entry.path) {
            Err(_) if cancel.is_set() => return Ok(()),
            Err(error) => Contents::Unreadable(error.root_cause().to_string()),
            Ok(module) => {
                let bytes = module.len();
                let subject = Subject::of_module(module);
                if verdict::judge(triage, state, &subject, retries, cancel)?.is_none() {
                    return Ok(());
                }
                let digest = subject.digest();
                Contents::Classified { digest, bytes }
            }
        };
        let (text, is_news) = count(entry);
        (triage.tell)(&text, is_news);
        Ok(())
    })
}

#[derive(Default)]
struct Tally {
    sorted: usize,
    failures: usize,
    signatures: Set<Signature>,
}

impl Tally {
    fn add(&mut self, triage: &Triage, state: &State, entry: &Entry) {
        self.sorted += 1;
        if let Some((_, digest)) = entry.size_and_digest()
            && let Some(signature) = triage.bucket_of(&state.known().classifications[&digest])
        {
            self.failures += 1;
            if !triage.is_ignored(signature) {
                self.signatures.insert(signature.clone());
            }
        }
    }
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
