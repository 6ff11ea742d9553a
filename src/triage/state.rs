//! What is known so far, kept under `state/` in the output folder. Modules go by their digests.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Triage;
use super::summary::{self, InputStatus};
use crate::files::{Destination, Journal, remove_abandoned_drafts};
use crate::ir::{Map, Module};
use crate::oracle::{Digest, Signature, digest};
use crate::report::command_line;

/// The version of all that is under `state/`.
const FORMAT: u32 = 1;
pub const FOLDER: &str = "state";
pub const LOCK: &str = ".lock";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Format(u32),
    /// What the signatures are of.
    Command {
        words: Vec<String>,
        backtrace: bool,
    },
    Sorted(Digest, Classification),
    Validated(Digest, bool),
    Reduced(Digest, Progress),
    /// The bucket's report shows this module.
    Reported(Signature, Digest),
}

/// What the command does with a module.
#[derive(Clone, Serialize, Deserialize)]
pub struct Classification {
    pub outcome: InputStatus,
    pub signature: Option<Signature>,
    /// Whether the failure was repeated, to see if it is flaky.
    pub repeated: bool,
    /// What a pass and a timeout are worth: a rerun that allows more asks again.
    #[serde(default)]
    pub retries: usize,
    #[serde(default)]
    pub timeout: Duration,
}

/// How far the reduction of one module has got.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    pub finished: bool,
    /// `None` if the module did not fail again, or is past a limit.
    pub best: Option<Stored>,
    /// The size after each gain, by the number of candidates tested.
    pub trace: Vec<(usize, usize)>,
    /// The smallest candidate for each other signature.
    pub found: BTreeMap<Signature, Stored>,
    /// Once finished: for each instruction of the best module, its place in the module that was reduced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lineage: Vec<u32>,
}

/// A module under `state/`. The order is from best to worst as a reproducer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stored {
    pub invalid: bool,
    pub bytes: usize,
    pub digest: Digest,
}

#[derive(Default)]
pub struct Knowledge {
    pub classifications: Map<Digest, Classification>,
    pub validity: Map<Digest, bool>,
    pub reductions: Map<Digest, Progress>,
    pub reported: Map<Signature, Digest>,
    /// How many modules have repeated each failure; `None` once one has not.
    pub steady: Map<Signature, Option<usize>>,
}

impl Knowledge {
    pub fn is_reduced(&self, source: Digest) -> bool {
        self.reductions
            .get(&source)
            .is_some_and(|progress| progress.finished)
    }

    fn learn(&mut self, record: Record) {
        match record {
            Record::Format(_) | Record::Command { .. } => {}
            Record::Sorted(digest, verdict) => {
                if let Some(signature) = verdict.signature.clone().filter(|_| verdict.repeated) {
                    let count = self.steady.entry(signature).or_insert(Some(0));
                    *count = count
                        .filter(|_| verdict.outcome == InputStatus::Failed)
                        .map(|count| count + 1);
                }
                self.classifications.insert(digest, verdict);
            }
            Record::Validated(digest, is_valid) => _ = self.validity.insert(digest, is_valid),
            Record::Reduced(digest, progress) => _ = self.reductions.insert(digest, progress),
            Record::Reported(signature, digest) => _ = self.reported.insert(signature, digest),
        }
    }
}

pub struct State {
    folder: PathBuf,
    journal: Journal<Record>,
    knowledge: Mutex<Knowledge>,
    _lock: File,
}

impl State {
    pub fn open(output: &Path, triage: &Triage) -> Result<Self> {
        let (folder, lock, name) = (output.join(FOLDER), lock(output)?, output.display());
        let is_own = folder.join("journal.jsonl").exists();
        let foreign = summary::FILES
            .into_iter()
            .find(|file| !is_own && output.join(file).exists());
        ensure!(
            foreign.is_none(),
            "{name} has a {} that no triage wrote there",
            foreign.unwrap_or_default()
        );
        fs::create_dir_all(&folder)?;
        remove_abandoned_drafts(&folder);

        let own_words = triage
            .script
            .command
            .words()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        let own_backtrace = triage
            .criteria
            .condition
            .crash
            .as_ref()
            .is_some_and(|signer| signer.debugger.is_some());
        let (mut knowledge, mut is_begun) = (Knowledge::default(), false);
        let journal = Journal::open(&folder.join("journal.jsonl"))?;
        journal.replay(|record| {
            match &record {
                Record::Format(format) if *format > FORMAT => {
                    bail!("{name} was written by a newer spvmin")
                }
                Record::Command { words, backtrace }
                    if (words, *backtrace) != (&own_words, own_backtrace) =>
                {
                    let (backtrace, now) = (
                        if *backtrace { "with" } else { "without" },
                        command_line(&triage.script.command, 1),
                    );
                    bail!(
                        "{name} holds a triage of `{}` {backtrace} --backtrace; give `{now}` another folder",
                        words.join(" ")
                    )
                }
                Record::Command { .. } => is_begun = true,
                _ => {}
            }
            knowledge.learn(record);
            Ok(())
        })?;
        if !is_begun {
            journal.append(&Record::Format(FORMAT))?;
            journal.append(&Record::Command {
                words: own_words,
                backtrace: own_backtrace,
            })?;
        }
        Ok(Self {
            folder,
            journal,
            knowledge: Mutex::new(knowledge),
            _lock: lock,
        })
    }

    pub fn known(&self) -> MutexGuard<'_, Knowledge> {
        self.knowledge
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, record: Record) -> Result<()> {
        self.journal.append(&record)?;
        self.known().learn(record);
        Ok(())
    }

    pub fn store(&self, module: &Module, invalid: bool) -> Result<Stored> {
        let bytes = module.to_bytes();
        let stored = Stored {
            invalid,
            bytes: bytes.len(),
            digest: digest(&bytes),
        };
        Destination::open(&self.path(stored.digest, "spv"))?.write(&bytes)?;
        Ok(stored)
    }

    pub fn load(&self, stored: Stored) -> Result<Module> {
        let path = self.path(stored.digest, "spv");
        let load = || anyhow::Ok(Module::from_bytes(&fs::read(&path)?)?);
        load().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn path(&self, digest: Digest, extension: &str) -> PathBuf {
        self.folder.join(format!("{digest:032x}.{extension}"))
    }
}

/// Makes the folder, and has it to itself for as long as the file is open, or the process lives.
pub fn lock(output: &Path) -> Result<File> {
    let file = fs::create_dir_all(output).and_then(|()| File::create(output.join(LOCK)));
    let file = file.with_context(|| format!("cannot write in {}", output.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!("another spvmin is at work in {}", output.display()),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", output.display()))
        }
    }
}
