//! Runs the command and the validator on each input.

use std::iter::zip;
use std::path::Path;

use anyhow::Result;
use parking_lot::Mutex;

use super::entry::{Contents, Entry, Source};
use super::state::{Record, State};
use super::{Budget, Triage, in_turn, verdict};
use crate::archive::{Archive, Tag, is_archive};
use crate::case::{Case, Subject};
use crate::files::{is_script_file, read_binary};
use crate::ir::{Module, Set};
use crate::oracle::Signature;
use crate::tools::{Cancel, surviving_panic};

/// So many modules go to one run of the validator.
const BATCH: usize = 128;

impl Triage<'_> {
    /// A module, a script, or a whole archive.
    pub fn read(&self, path: &Path) -> Result<Case> {
        if is_archive(path) {
            let archive = Archive::open(&[path], &|_| {})?;
            return Ok(Case::of_archive(archive));
        }
        if is_script_file(path) {
            return self.read_script(path);
        }
        let binary = self.read_binary(path)?;
        Ok(Case::of_module(Module::from_bytes(&binary)?))
    }

    pub(super) fn read_input(&self, entry: &Entry) -> Result<Case> {
        match &entry.source {
            Source::File => self.read(&entry.path),
            Source::Pipeline(archive, key) => Ok(Case::of_archive(archive.only([*key]))),
            Source::Made(load) => load(),
        }
    }

    /// An input as the command gets it, and its bytes of SPIR-V. A lone module is not decoded for that.
    fn subject_of(&self, entry: &Entry) -> Result<(Subject, usize)> {
        if !matches!(entry.source, Source::File) || is_script_file(&entry.path) {
            let case = self.read_input(entry)?;
            return Ok((case.subject(), case.size()));
        }
        let module = self.read_binary(&entry.path)?;
        let bytes = module.len();
        Ok((Subject::of_module(module), bytes))
    }

    fn binaries_of(&self, entry: &Entry) -> Result<Vec<Vec<u8>>> {
        let Source::Pipeline(archive, key) = &entry.source else {
            return Ok(self.subject_of(entry)?.0.modules);
        };
        let own = archive.only([*key]);
        own.keys_of(Tag::MODULE)
            .map(|module| own.entry(module)?.code())
            .collect()
    }

    fn read_binary(&self, path: &Path) -> Result<Vec<u8>> {
        let validation = &self.plan().edits.validation;
        read_binary(path, &validation.programs(), self.interrupt)
    }
}

/// It starts no run after half of the time, but lets those end that have started.
pub fn classify(state: &State, entries: &mut [Entry], budget: &Budget) -> Result<()> {
    let triage = state.triage;
    let total = entries.len();
    let cancel = &budget.share(1.0);
    let tally = Mutex::new(Tally::default());
    let count = |entry: &Entry| {
        let mut tally = tally.lock();
        tally.add(state, entry);
        let (sorted, failures, buckets) = (tally.sorted, tally.failures, tally.signatures.len());
        let text =
            format!("sorted {sorted} of {total} inputs: {failures} failures in {buckets} buckets");
        (text, sorted == total || sorted.is_multiple_of(1000))
    };
    for entry in entries.iter().filter(|entry| entry.is_classified()) {
        count(entry);
    }
    let unsorted = entries.iter_mut().filter(|entry| !entry.is_classified());
    in_turn(unsorted, &budget.share(0.5), |entry| {
        let subject = surviving_panic(|| triage.subject_of(entry));
        entry.contents = match subject.unwrap_or_else(|panic| Err(panic.into())) {
            Err(_) if cancel.is_set() => return Ok(()),
            Err(error) => Contents::Unreadable(error.root_cause().to_string()),
            Ok((subject, bytes)) => {
                if verdict::judge(state, &subject, triage.retries(), cancel)?.is_none() {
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
    fn add(&mut self, state: &State, entry: &Entry) {
        let triage = state.triage;
        self.sorted += 1;
        if let Some((_, digest)) = entry.size_and_digest()
            && let Some(signature) = &state.known().classifications[&digest].signature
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
    state: &State,
    entries: &[Entry],
    only_failing: bool,
    cancel: &Cancel,
) -> Result<()> {
    let triage = state.triage;
    let validator = match triage.plan().edits.validation.most_lenient(cancel) {
        _ if cancel.is_set() => return Ok(()),
        validator => validator?,
    };
    let Some(validator) = validator else {
        return Ok(());
    };
    let with_contents = |entry| Some((Entry::size_and_digest(entry)?, entry));
    let mut wanted = Vec::from_iter(entries.iter().filter_map(with_contents));
    wanted.retain(|((_, digest), _)| {
        let known = state.known();
        !known.validity.contains_key(digest)
            && (!only_failing || known.classifications[digest].signature.is_some())
    });
    wanted.sort_unstable_by_key(|&(contents, _)| contents);
    wanted.dedup_by_key(|&mut (contents, _)| contents);
    let batches = wanted.chunks(BATCH).enumerate();
    in_turn(batches, cancel, |(index, batch)| {
        let progress = format!("validated {} of {} inputs", index * BATCH, wanted.len());
        (triage.tell)(&progress, false);
        // An input may have gone since it was sorted.
        let mut digests = Vec::new();
        let modules = batch.iter().flat_map(|&((_, digest), entry)| {
            let own = surviving_panic(|| triage.binaries_of(entry).unwrap_or_default());
            let own = own.unwrap_or_default();
            digests.extend(own.iter().map(|_| digest));
            own
        });
        let verdicts = validator.accepts_each(modules, cancel);
        if cancel.is_set() {
            return Ok(());
        }
        // A pipeline is valid if all of its modules are.
        let verdicts = Vec::from_iter(zip(digests, verdicts?));
        for own in verdicts.chunk_by(|one, next| one.0 == next.0) {
            let each: Option<Vec<bool>> = own.iter().map(|module| module.1).collect();
            if let Some(each) = each {
                state.record(Record::Validated(own[0].0, !each.contains(&false)))?;
            }
        }
        Ok(())
    })
}
