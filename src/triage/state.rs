//! What is known so far, kept under `state/` in the output folder. Modules go by their digests.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::Triage;
use super::summary::{self, InputStatus, Summary};
use crate::archive::Archive;
use crate::case::{Arguments, Case};
use crate::files::{Contents, Destination, Journal, remove_abandoned_drafts};
use crate::ir::{Map, Module, Set};
use crate::oracle::signature::Kind;
use crate::oracle::{Digest, Signature, Subject};
use crate::sys;

/// The version of all that is under `state/`. A journal of version 1 is carried on: the record of
/// the new version sets aside all that depends on its signatures.
const FORMAT: u32 = 2;
pub const FOLDER: &str = "state";
pub const LOCK: &str = ".lock";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Format(u32),
    /// What the signatures are of.
    Command {
        words: Vec<String>,
        /// The options that say what a failure is, if there are any.
        #[serde(default)]
        criteria: String,
    },
    /// The day on which the triage began.
    Date(String),
    /// The options that shape a reduction have changed to these, so none of the earlier ones counts.
    Edits(String),
    /// The tool was broken, so no verdict so far counts.
    Void,
    /// The command is about to get this module. If no `Ended` follows, spvmin has died meanwhile.
    Began(Digest),
    Ended(Digest),
    Sorted(Digest, Classification),
    Validated(Digest, bool),
    Reduced(Digest, Progress),
    /// A reproducer, and the same without its strings.
    Scrubbed(Digest, Stored),
    /// The bucket's report shows this module.
    Reported(Signature, Digest),
}

/// What the command does with a module.
#[derive(Clone, Serialize, Deserialize)]
pub struct Classification {
    pub outcome: InputStatus,
    pub signature: Option<Signature>,
    #[serde(default)]
    pub kind: Option<Kind>,
    /// It passes because this failure is not one that `--match` or `--status` asks for.
    #[serde(default)]
    pub unstated: Option<Signature>,
    /// Why it was not tried.
    #[serde(default)]
    pub cause: Option<String>,
    /// Whether the failure was repeated, to see if it is flaky.
    pub repeated: bool,
    /// What a pass and a timeout are worth: a rerun that allows more asks again.
    #[serde(default)]
    pub retries: usize,
    #[serde(default)]
    pub timeout: Duration,
}

impl Classification {
    pub fn not_tried(cause: String) -> Self {
        Self {
            outcome: InputStatus::NotTried,
            signature: None,
            kind: None,
            unstated: None,
            cause: Some(cause),
            repeated: false,
            retries: 0,
            timeout: Duration::ZERO,
        }
    }

    /// What went wrong, if anything did.
    pub fn trouble(&self) -> Option<&str> {
        let trouble = self.signature.as_ref().or(self.unstated.as_ref());
        trouble.or(self.cause.as_ref()).map(String::as_str)
    }

    pub fn is_clean(&self) -> bool {
        self.outcome == InputStatus::Passed && self.unstated.is_none()
    }

    pub fn fails_like(&self, other: &Self) -> bool {
        let are_untried = self.cause.is_some() && other.cause.is_some();
        // A message that is different every time makes every failure flaky.
        let are_flaky = [self.outcome, other.outcome] == [InputStatus::Flaky; 2];
        are_untried || are_flaky || (self.trouble().is_some() && self.trouble() == other.trouble())
    }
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

/// A module under `state/`, with the command's arguments if those are reduced too.
/// The order is from best to worst as a reproducer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stored {
    pub invalid: bool,
    pub bytes: usize,
    pub digest: Digest,
}

#[derive(Default)]
pub struct Knowledge {
    pub classifications: Map<Digest, Classification>,
    /// How often in a row the sorting of a module has begun and not ended.
    pub deaths: Map<Digest, usize>,
    pub validity: Map<Digest, bool>,
    pub reductions: Map<Digest, Progress>,
    pub scrubbed: Map<Digest, Stored>,
    pub reported: Map<Signature, Digest>,
    /// Every signature that a verdict has had.
    pub troubles: Set<String>,
    pub date: String,
    edits: String,
    format: u32,
    /// What a journal of version 1 had, until `upgrade.rs` has looked at it.
    pub old_reductions: Map<Digest, Progress>,
    pub old_signatures: Map<Digest, Signature>,
    /// This and the next hold for one process, and are not stored.
    pub last_passed: Option<Subject>,
    /// The sources that did not fail again.
    pub put_off: Set<Digest>,
    /// How many modules have repeated each failure; `None` once one has not.
    pub steady: Map<Signature, Option<usize>>,
}

impl Knowledge {
    pub fn is_reduced(&self, source: Digest) -> bool {
        let progress = self.reductions.get(&source);
        progress.is_some_and(|progress| progress.finished) || self.put_off.contains(&source)
    }

    fn set_aside_signatures(&mut self) {
        let has_failed =
            |_: &Digest, verdict: &mut Classification| verdict.outcome != InputStatus::Passed;
        for (digest, verdict) in self.classifications.extract_if(has_failed) {
            self.old_signatures
                .extend(verdict.signature.map(|signature| (digest, signature)));
        }
        self.old_reductions = std::mem::take(&mut self.reductions);
        self.steady.clear();
        self.troubles.clear();
    }

    fn learn(&mut self, record: Record) {
        match record {
            Record::Format(format) => {
                self.format = format;
                self.set_aside_signatures();
            }
            Record::Command { .. } => {}
            Record::Date(date) => self.date = date,
            Record::Edits(edits) => {
                self.edits = edits;
                self.reductions.clear();
                self.old_reductions.clear();
                self.scrubbed.clear();
                self.reported.clear();
            }
            Record::Void => {
                self.classifications.clear();
                self.steady.clear();
                self.troubles.clear();
            }
            Record::Scrubbed(digest, scrubbed) => _ = self.scrubbed.insert(digest, scrubbed),
            Record::Began(digest) => *self.deaths.entry(digest).or_default() += 1,
            Record::Ended(digest) => _ = self.deaths.remove(&digest),
            Record::Sorted(digest, verdict) => {
                if verdict.outcome != InputStatus::NotTried {
                    self.troubles.extend(verdict.trouble().map(String::from));
                }
                if let Some(signature) = verdict.signature.clone().filter(|_| verdict.repeated) {
                    let count = self.steady.entry(signature).or_insert(Some(0));
                    *count = count
                        .filter(|_| verdict.outcome != InputStatus::Flaky)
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
    /// Whether an earlier run has worked in this folder.
    pub has_resumed: bool,
    /// Held for writing by a worker that must sort a module with no other beside it.
    pub turn: RwLock<()>,
    _lock: File,
}

impl State {
    pub fn open(output: &Path, triage: &Triage) -> Result<Self> {
        let lock = lock(output)?;
        let name = output.display();
        let folder = output.join(FOLDER);
        let path = folder.join("journal.jsonl");
        if !path.exists() {
            if let Some(file) = summary::foreign_file(output) {
                bail!("{name} has a {file} that no triage wrote there");
            }
            if Summary::read(output).is_ok_and(|summary| summary.error.is_none()) {
                bail!(
                    "{name} has a summary.json without its state, as a merge has; give the triage another folder"
                );
            }
        }
        fs::create_dir_all(&folder)?;
        remove_abandoned_drafts(&folder);
        let last_written = fs::metadata(&path).and_then(|journal| journal.modified());

        let words = triage.script.command.words();
        let own_words = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
        let own_criteria = triage.criteria_options();
        let mut knowledge = Knowledge::default();
        let mut is_begun = false;
        let journal = Journal::open(&path)?;
        journal.replay(|record| {
            match &record {
                Record::Format(format) if *format > FORMAT => {
                    bail!("{name} was written by a newer spvmin")
                }
                Record::Command { words, .. } if *words != own_words => bail!(
                    "{name} holds a triage of `{}`; give `{}` another folder",
                    words.join(" "),
                    own_words.join(" ")
                ),
                Record::Command { criteria, .. } if *criteria != own_criteria => bail!(
                    "{name} holds a triage with other values of --script, --match, --status or \
                     --signature, or of --keep-op or --good; give this one another folder"
                ),
                Record::Command { .. } => is_begun = true,
                _ => {}
            }
            knowledge.learn(record);
            Ok(())
        })?;

        let mut records = Vec::new();
        if knowledge.format < FORMAT {
            records.push(Record::Format(FORMAT));
        }
        if !is_begun {
            records.push(Record::Command {
                words: own_words,
                criteria: own_criteria,
            });
        }
        if knowledge.date.is_empty() {
            records.push(Record::Date(
                last_written.map_or_else(|_| summary::today(), summary::date_of),
            ));
        }
        if knowledge.edits != triage.edit_options() {
            records.push(Record::Edits(triage.edit_options()));
        }
        let state = Self {
            folder,
            journal,
            knowledge: Mutex::new(knowledge),
            has_resumed: is_begun,
            turn: RwLock::default(),
            _lock: lock,
        };
        for record in records {
            state.record(record)?;
        }
        Ok(state)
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

    /// Makes the records so far survive a crash of the machine.
    pub fn sync(&self) -> Result<()> {
        self.journal.sync()
    }

    pub fn store(&self, case: &Case, invalid: bool) -> Result<Stored> {
        let subject = case.subject();
        let stored = Stored {
            invalid,
            bytes: case.size(),
            digest: subject.digest(),
        };
        if let Some(args) = &subject.args {
            // As bytes, since serde spells an `OsString` differently on each system.
            let args = Vec::from_iter(args.iter().map(|arg| arg.as_encoded_bytes()));
            let args = serde_json::to_vec(&args)?;
            Destination::open(&self.path(stored.digest, "args"))?.write(&args)?;
        }
        match &subject.archive {
            Some(archive) => {
                Destination::open(&self.path(stored.digest, "foz"))?.write_archive(archive)?
            }
            None => {
                Destination::open(&self.path(stored.digest, "spv"))?.write(&subject.modules[0])?
            }
        }
        Ok(stored)
    }

    pub fn load(&self, stored: Stored) -> Result<Case> {
        self.load_by_digest(stored.digest)
    }

    pub fn load_by_digest(&self, digest: Digest) -> Result<Case> {
        let path = self.file_of(digest);
        let load = || {
            let mut case = if self.is_archive(digest) {
                Case::of(Contents::Archive(Archive::open(&[&path], &|_| {})?))
            } else {
                Case::of_module(Module::from_bytes(&fs::read(&path)?)?)
            };
            if self.path(digest, "args").exists() {
                let args: Vec<Vec<u8>> =
                    serde_json::from_slice(&fs::read(self.path(digest, "args"))?)?;
                let args = Vec::from_iter(args.into_iter().map(sys::os_string));
                case.arguments = Some(Arguments::new(&args, 1));
            }
            anyhow::Ok(case)
        };
        load().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn is_archive(&self, digest: Digest) -> bool {
        self.path(digest, "foz").exists()
    }

    /// Where the module or the archive with this digest is, if it has been stored.
    pub fn file_of(&self, digest: Digest) -> PathBuf {
        self.path(
            digest,
            if self.is_archive(digest) {
                "foz"
            } else {
                "spv"
            },
        )
    }

    pub fn path(&self, digest: Digest, extension: &str) -> PathBuf {
        self.folder.join(format!("{digest:032x}.{extension}"))
    }
}

/// Makes the folder, and has it to itself for as long as the file is open, or the process lives.
pub fn lock(output: &Path) -> Result<File> {
    let file = fs::create_dir_all(output).and_then(|()| File::create(output.join(LOCK)));
    let file = file.with_context(|| format!("cannot write in {}", output.display()))?;
    match sys::try_lock(&file) {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!("another spvmin is at work in {}", output.display()),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", output.display()))
        }
    }
}
