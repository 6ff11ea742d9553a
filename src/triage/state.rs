//! What is known so far, kept under `state/` in the output folder. Modules go by their digests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::{Mutex, MutexGuard, RwLock};
use serde::{Deserialize, Serialize};

use super::classification::Classification;
use super::summary::{self, InputStatus, Summary};
use super::{Triage, older_state, stored_cases};
use crate::case::{Case, Subject};
use crate::files::{Journal, remove_abandoned_drafts};
use crate::ir::{Map, Set};
use crate::oracle::Signature;
use crate::plan::{Goal, Key, Plan, RunSettings};
use crate::sys;
use crate::tools::{Digest, digest_of_file, digest_of_value, is_own_program, stamp};

/// The version of all that is under `state/`. An older journal is carried on, with a record of the
/// new version. That record sets aside all that depends on the older signatures.
const FORMAT: u32 = 3;
pub const FOLDER: &str = "state";
pub const JOURNAL: &str = "state/journal.jsonl";
pub const LOCK: &str = ".lock";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Format(u32),
    /// What the verdicts are of.
    Test {
        /// For messages.
        words: Vec<String>,
        key: Key,
    },
    /// The tool, its data or the driver has changed, so no verdict so far counts, and a reduction
    /// only if its result still fails as its source does.
    Changed,
    /// A program that the command has been seen to run, and its digest. The key has only those that are named.
    Program(String, Digest),
    /// The digest of what shapes a reduction, and whether the earlier reductions were shaped so too.
    Reducing {
        key: Digest,
        keeps_earlier: bool,
    },
    /// What `Test` is, before version 3.
    Command {
        words: Vec<String>,
        /// The options that say what a failure is, if there are any.
        #[serde(default)]
        criteria: String,
    },
    /// The day on which the triage began.
    Date(String),
    /// What `Reducing` is, before version 3.
    Edits(String),
    /// The tool was broken, so no verdict so far counts.
    Void,
    /// The command is about to get this module. If no `Ended` follows, spvmin has died meanwhile.
    Began(Digest),
    Ended(Digest),
    Sorted(Digest, Classification),
    /// Under `--wrong-result`: the inputs on which the module shows its failure.
    RunsOn(Digest, RunSettings),
    Validated(Digest, bool),
    Reduced(Digest, Progress),
    /// A reproducer, and the same without its strings.
    Scrubbed(Digest, Stored),
    /// The bucket's report shows this module.
    Reported(Signature, Digest),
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
    /// The signature of the best module, if the reduction has taken a payload out of it.
    pub widened: Option<Signature>,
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
    pub runs_on: Map<Digest, RunSettings>,
    pub reductions: Map<Digest, Progress>,
    pub scrubbed: Map<Digest, Stored>,
    pub reported: Map<Signature, Digest>,
    /// Every signature that a verdict has had.
    pub troubles: Set<String>,
    pub date: String,
    command: Vec<String>,
    key: Option<Key>,
    programs: BTreeMap<String, Digest>,
    edits_key: Option<Digest>,
    /// What stands for those two before version 3.
    older_criteria: String,
    older_edits: String,
    format: u32,
    /// What an older journal or an earlier tool had, until `upgrade.rs` has looked at it.
    pub old_reductions: Map<Digest, Progress>,
    pub old_signatures: Map<Digest, Signature>,
    /// These four hold for one process, and are not stored.
    pub last_passed: Option<Subject>,
    /// As `reported`, for reports that say that the failure has not shown. A rerun tries again.
    pub unproven: Map<Signature, Digest>,
    /// The sources whose reduction has gone wrong.
    pub put_off: Set<Digest>,
    /// How many modules have repeated each failure; `None` once one has not.
    pub steady: Map<Signature, Option<usize>>,
}

impl Knowledge {
    pub fn is_reduced(&self, source: Digest) -> bool {
        let progress = self.reductions.get(&source);
        progress.is_some_and(|progress| progress.finished) || self.put_off.contains(&source)
    }

    /// The module in the bucket's report.
    pub fn shown(&self, signature: &str) -> Option<Digest> {
        let digest = self
            .unproven
            .get(signature)
            .or(self.reported.get(signature));
        digest.copied()
    }

    fn set_aside_signatures(&mut self) {
        let has_failed = |_: &Digest, verdict: &mut Classification| !verdict.is_clean();
        for (digest, verdict) in self.classifications.extract_if(has_failed) {
            if let Some(signature) = verdict.signature {
                self.old_signatures.entry(digest).or_insert(signature);
            }
        }
        self.old_reductions.extend(self.reductions.drain());
        self.steady.clear();
        self.troubles.clear();
    }

    fn forget_reductions(&mut self) {
        self.reductions.clear();
        self.old_reductions.clear();
        self.scrubbed.clear();
        self.reported.clear();
    }

    /// What brings a journal up to this triage. One of another test is refused.
    fn records_for(
        &self,
        triage: &Triage,
        last_written: Option<SystemTime>,
    ) -> Result<Vec<Record>> {
        let plan = triage.plan();
        let words = plan.test.command(None, plan.run.as_ref()).words_as_text();
        let mut key = triage.runner.key();
        let mut change = None;
        let is_same_test = match &self.key {
            Some(earlier) => {
                key.written.extend(earlier.written.clone());
                change = key.change_since(earlier).map(String::from);
                key.has_settings_of(earlier)
            }
            None if self.command.is_empty() => true,
            None => {
                change = last_written.and_then(|time| older_state::changed_since(plan, time));
                older_state::is_same_test(plan, &self.command, &self.older_criteria)
            }
        };
        let name = triage.output.display();
        if !is_same_test && !older_state::is_same_command(plan, &self.command) {
            bail!(
                "{name} holds a triage of `{}`; give `{}` another folder",
                self.command.join(" "),
                words.join(" ")
            );
        }
        ensure!(
            is_same_test,
            "{name} holds a triage with other values of --script, --match, --status or \
             --signature, or of --keep-op or --good; give this one another folder"
        );

        for (path, &digest) in &self.programs {
            if change.is_none() && digest_of_file(Path::new(path)) != Some(digest) {
                change = Some(path.clone());
            }
        }

        let mut records = Vec::new();
        if self.format < FORMAT {
            records.push(Record::Format(FORMAT));
            // An older pass may have compared nothing.
            if self.format > 0 && plan.criteria.condition.goal == Goal::WrongResult {
                records.push(Record::Void);
            }
        }
        if let Some(change) = change {
            let news = format!("{change} has changed, so every input is tested again");
            (triage.tell)(&news, true);
            records.push(Record::Changed);
        }
        if self.key.as_ref() != Some(&key) {
            records.push(Record::Test { words, key });
        }
        if self.date.is_empty() {
            let date = last_written.map_or_else(summary::today, summary::date_of);
            records.push(Record::Date(date));
        }
        let key = digest_of_value(&plan.edits);
        if self.edits_key != Some(key) {
            let keeps_earlier =
                self.edits_key.is_none() && older_state::has_edits(plan, &self.older_edits);
            records.push(Record::Reducing { key, keeps_earlier });
        }
        Ok(records)
    }

    fn learn(&mut self, record: Record) {
        match record {
            Record::Format(format) => {
                self.set_aside_signatures();
                self.format = format;
            }
            Record::Test { words, key } => {
                self.command = words;
                self.key = Some(key);
            }
            Record::Command { words, criteria } => {
                self.command = words;
                self.older_criteria = criteria;
            }
            Record::Program(path, digest) => _ = self.programs.insert(path, digest),
            Record::Changed => {
                self.programs.clear();
                self.learn(Record::Void);
                self.deaths.clear();
                self.old_reductions.extend(self.reductions.drain());
                self.old_signatures.clear();
                self.scrubbed.clear();
                self.reported.clear();
            }
            Record::Reducing { key, keeps_earlier } => {
                self.edits_key = Some(key);
                if !keeps_earlier {
                    self.forget_reductions();
                    self.validity.clear();
                }
            }
            Record::Date(date) => self.date = date,
            Record::Edits(edits) => {
                self.older_edits = edits;
                self.forget_reductions();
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
                if verdict.repeated
                    && let Some(signature) = &verdict.signature
                {
                    let is_steady = verdict.outcome != InputStatus::Flaky;
                    let count = self.steady.entry(signature.clone()).or_insert(Some(0));
                    *count = count.and_then(|count| is_steady.then_some(count + 1));
                }
                self.classifications.insert(digest, verdict);
            }
            Record::RunsOn(digest, run) => _ = self.runs_on.insert(digest, run),
            Record::Validated(digest, is_valid) => _ = self.validity.insert(digest, is_valid),
            Record::Reduced(digest, progress) => {
                // A report says whether its reduction has finished.
                if let Some(best) = progress.best.filter(|_| progress.finished) {
                    self.reported.retain(|_, shown| *shown != best.digest);
                }
                self.reductions.insert(digest, progress);
            }
            Record::Reported(signature, digest) => _ = self.reported.insert(signature, digest),
        }
    }
}

pub struct State<'a> {
    pub triage: &'a Triage<'a>,
    folder: PathBuf,
    journal: Journal<Record>,
    knowledge: Mutex<Knowledge>,
    /// Whether an earlier run has worked in this folder.
    pub has_resumed: bool,
    /// Held for writing by a worker that must sort a module with no other beside it.
    pub turn: RwLock<()>,
    _lock: File,
}

impl<'a> State<'a> {
    pub fn open(triage: &'a Triage) -> Result<Self> {
        let output = &triage.output;
        let lock = lock(output)?;
        let name = output.display();
        let folder = output.join(FOLDER);
        let path = output.join(JOURNAL);
        refuse_foreign_folder(output)?;
        fs::create_dir_all(&folder)?;
        remove_abandoned_drafts(&folder);
        let last_written = fs::metadata(&path).and_then(|journal| journal.modified());

        let mut knowledge = Knowledge::default();
        let journal = Journal::open(&path)?;
        journal.replay(|record| {
            ensure!(
                !matches!(record, Record::Format(format) if format > FORMAT),
                "{name} was written by a newer spvmin"
            );
            knowledge.learn(record);
            Ok(())
        })?;
        let has_resumed = !knowledge.command.is_empty();
        let records = knowledge.records_for(triage, last_written.ok())?;
        let state = Self {
            triage,
            folder,
            journal,
            knowledge: Mutex::new(knowledge),
            has_resumed,
            turn: RwLock::default(),
            _lock: lock,
        };
        for record in records {
            state.record(record)?;
        }
        Ok(state)
    }

    pub fn known(&self) -> MutexGuard<'_, Knowledge> {
        self.knowledge.lock()
    }

    pub fn verdict(&self, module: Digest) -> Option<Classification> {
        self.known().classifications.get(&module).cloned()
    }

    pub fn progress(&self, source: Digest) -> Progress {
        let known = self.known();
        known.reductions.get(&source).cloned().unwrap_or_default()
    }

    pub fn record(&self, record: Record) -> Result<()> {
        self.journal.append(&record)?;
        self.known().learn(record);
        Ok(())
    }

    /// Takes in the files that the test is now known to write.
    pub fn note_written(&self) -> Result<()> {
        let now = self.triage.runner.key();
        let known = self.known();
        let mut key = match &known.key {
            Some(key) if !now.written.is_subset(&key.written) => key.clone(),
            _ => return Ok(()),
        };
        key.written.extend(now.written);
        let words = known.command.clone();
        drop(known);
        self.record(Record::Test { words, key })
    }

    /// Takes in the programs that a run has started, but for spvmin and those that the test makes.
    pub fn note_programs(&self, programs: &BTreeSet<PathBuf>) -> Result<()> {
        for path in programs {
            let name = path.to_string_lossy().into_owned();
            let is_old = stamp(path).is_some_and(|(_, time)| time < self.triage.runner.started_at);
            let is_known = self.known().programs.contains_key(&name);
            if is_old
                && !is_known
                && !is_own_program(path)
                && let Some(digest) = digest_of_file(Path::new(&name))
            {
                self.record(Record::Program(name, digest))?;
            }
        }
        Ok(())
    }

    /// Keeps the inputs on which a module fails, unless they are known already.
    pub fn note_run(&self, module: Digest, run: Option<&RunSettings>) -> Result<()> {
        match run {
            Some(run) if self.plan_for(module).run.as_ref() != Some(run) => {
                self.record(Record::RunsOn(module, run.clone()))
            }
            _ => Ok(()),
        }
    }

    /// The same for a subject that has just failed. A run of its own may be large, and gets a file.
    pub fn note_run_of(&self, digest: Digest, subject: &Subject) -> Result<()> {
        match &subject.run {
            Some(run) if subject.is_run_own => stored_cases::write_run(&self.folder, digest, run),
            run => self.note_run(digest, run.as_ref()),
        }
    }

    /// The triage's plan, with the inputs on which this module fails.
    pub fn plan_for(&self, module: Digest) -> Plan {
        let mut plan = self.triage.plan().clone();
        if let Some(run) = self.known().runs_on.get(&module) {
            plan.run = Some(run.clone());
        }
        plan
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
        if !subject.is_run_own {
            self.note_run(stored.digest, subject.run.as_ref())?;
        }
        stored_cases::write(&self.folder, stored.digest, &subject)?;
        Ok(stored)
    }

    pub fn load(&self, stored: Stored) -> Result<Case> {
        self.load_by_digest(stored.digest)
    }

    /// What a stored case runs on, if that came with it.
    pub fn own_run(&self, stored: Stored) -> Option<RunSettings> {
        serde_json::from_slice(&fs::read(self.path(stored.digest, "run")).ok()?).ok()
    }

    pub fn load_by_digest(&self, digest: Digest) -> Result<Case> {
        stored_cases::read(&self.file_of(digest), &self.triage.plan().test)
    }

    /// Where the module or the archive with this digest is, if it has been stored.
    pub fn file_of(&self, digest: Digest) -> PathBuf {
        stored_cases::main_file(&self.folder, digest)
    }

    pub fn path(&self, digest: Digest, extension: &str) -> PathBuf {
        stored_cases::path(&self.folder, digest, extension)
    }
}

fn refuse_foreign_folder(output: &Path) -> Result<()> {
    let name = output.display();
    if output.join(JOURNAL).exists() {
        return Ok(());
    }
    if let Some(file) = summary::foreign_file(output) {
        bail!("{name} has a {file} that no triage wrote there");
    }
    if Summary::read(output).is_ok_and(|summary| summary.error.is_none()) {
        bail!(
            "{name} has a summary.json without its state, as a merge has; give the triage another folder"
        );
    }
    Ok(())
}

/// Takes the folder's lock, unless the folder has other results than a capture's.
pub fn reserve_for_capture(output: &Path) -> Result<File> {
    let lock = lock(output)?;
    refuse_foreign_folder(output)?;
    ensure!(
        !Summary::read(output).is_ok_and(|summary| summary.capture.is_none()),
        "{} holds a triage; give the capture another folder",
        output.display()
    );
    Ok(lock)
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
