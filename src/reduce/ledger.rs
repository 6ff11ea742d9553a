//! Every answer of the test, by the candidate's digest, in memory and in the journal.
//!
//! The search is deterministic. So to resume it, or to undo a stretch of it, the engine starts it
//! again from the input: known answers cost no run, and it comes to the first unknown one.
//!
//! **Which answers can be trusted.** A broken test gives one answer to everything. So an acceptance
//! shows that the test was not rejecting everything when that run began, and thereby *confirms* the
//! rejections that had come in by then. A rejection confirms acceptances likewise. When the test
//! turns out to be broken, the unconfirmed answers of that kind are forgotten. Time here is the
//! number of records so far.
//!
//! **Candidates that take the machine down.** A run is recorded when it begins. One that never
//! ended is a suspect, and is run alone next time. If the process dies then too, it is set aside.

use std::path::Path;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::files::Journal;
use crate::ir::{Map, Set};
use crate::oracle::{Answer, Signature};
use crate::plan::{Key, RunSettings};
use crate::tools::Digest;

/// The version of the journal, which its last `format` line gives.
const FORMAT: u32 = 2;

/// A candidate is set aside after so many deaths. One may be a kill or a power cut.
const DEATHS: u32 = 2;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Format(u32),
    /// What the answers are of.
    Owner {
        key: Key,
        signature: Option<Signature>,
    },
    /// The same in version 1.
    Job {
        key: Digest,
        signature: Option<Signature>,
    },
    Chose(Box<Choice>),
    /// A new process has taken over. The runs that had not ended never will.
    Resumed,
    Began(Digest),
    Answered(Digest, Answer),
    /// The run was stopped, and gave no answer.
    Dropped(Digest),
    /// A check has shown that the acceptances, or the rejections, before that time are sound.
    Confirmed {
        acceptances: bool,
        before: usize,
    },
    Forgot(Vec<Digest>),
    /// The modules with this digest are the best so far.
    Best(Digest),
}

#[derive(Clone)]
pub enum Owner {
    Job(Key),
    /// The key of a journal of version 1.
    FirstFormat(Digest),
}

/// The inputs that a job has chosen for its run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Choice {
    pub run: RunSettings,
    /// The resource and the offset of a wrong number, if there is one.
    pub wrong: Option<(String, usize)>,
    /// Whether the interpreter is to guide the search.
    pub is_guided: bool,
}

/// The answers of one kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Rejections,
    Acceptances,
}

impl Side {
    pub(super) fn of(answer: &Answer) -> Self {
        match answer {
            Answer::Interesting => Self::Acceptances,
            _ => Self::Rejections,
        }
    }
}

pub(super) enum Recollection {
    Known(Answer),
    Unknown,
    /// The process has died once during a run on it.
    Suspect,
    SetAside,
}

pub struct Ledger {
    journal: Option<Journal<Record>>,
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    owner: Option<(Owner, Option<Signature>)>,
    choice: Option<Choice>,
    now: usize,
    answers: Map<Digest, Entry>,
    /// When each run in progress began.
    running: Map<Digest, usize>,
    deaths: Map<Digest, u32>,
    /// The times before which rejections, and acceptances, are confirmed.
    confirmed_before: [usize; 2],
    bests: Set<Digest>,
    has_resumed: bool,
}

struct Entry {
    answer: Answer,
    time: usize,
    /// What the test did, if this process saw that and has not looked at it yet.
    ending: Option<String>,
}

impl Ledger {
    pub fn in_memory() -> Self {
        Self {
            journal: None,
            book: Mutex::default(),
        }
    }

    /// Opens or makes the journal, and reads it unless it is to be ignored.
    pub fn open(path: &Path, is_ignored: bool) -> Result<Self> {
        let journal = Journal::open(path)?;
        let mut book = Book::default();
        if !is_ignored {
            book = Book::read(&journal, path)?;
        }
        Ok(Self {
            journal: Some(journal),
            book: Mutex::new(book),
        })
    }

    /// The job that has written the journal, and the signature of its input.
    pub fn owner(&self) -> Option<(Owner, Option<Signature>)> {
        self.book.lock().owner.clone()
    }

    /// Empties the journal, for this job.
    pub fn start_afresh(&self, key: Key, signature: Option<Signature>) -> Result<()> {
        if let Some(journal) = &self.journal {
            journal.clear()?;
        }
        *self.book.lock() = Book::default();
        self.claim(key, signature)
    }

    /// Makes the journal this job's, with the answers that it has.
    pub fn carry_on(&self, mut key: Key, signature: Option<Signature>) -> Result<()> {
        if let Some((Owner::Job(earlier), _)) = self.owner() {
            key.written.extend(earlier.written);
        }
        self.claim(key, signature)?;
        self.record(Record::Resumed)?;
        // The earlier process may have been stopped because its device was down.
        self.forget_unconfirmed(Side::Rejections)
    }

    fn claim(&self, key: Key, signature: Option<Signature>) -> Result<()> {
        self.record(Record::Format(FORMAT))?;
        self.record(Record::Owner { key, signature })
    }

    /// Takes in the files that the test is now known to write.
    pub fn note_written(&self, now: Key) -> Result<()> {
        if let Some((Owner::Job(mut key), signature)) = self.owner()
            && !now.written.is_subset(&key.written)
        {
            key.written.extend(now.written);
            self.record(Record::Owner { key, signature })?;
        }
        Ok(())
    }

    pub fn choice(&self) -> Option<Choice> {
        self.book.lock().choice.clone()
    }

    pub fn note_choice(&self, choice: Choice) -> Result<()> {
        self.record(Record::Chose(choice.into()))
    }

    pub fn has_had_as_best(&self, modules: Digest) -> bool {
        self.book.lock().bests.contains(&modules)
    }

    pub(super) fn recall(&self, digest: Digest) -> Recollection {
        let book = self.book.lock();
        match (book.answers.get(&digest), book.deaths.get(&digest)) {
            (Some(entry), _) => Recollection::Known(entry.answer.clone()),
            (None, None) => Recollection::Unknown,
            (None, Some(DEATHS..)) => Recollection::SetAside,
            (None, Some(_)) => Recollection::Suspect,
        }
    }

    pub fn begin(&self, digest: Digest) -> Result<()> {
        self.record(Record::Began(digest))?;
        // Waiting for the disk at every run pays only once the machine is known to go down. A reboot
        // may have lost the last `Began`, so any resumed job counts as that.
        if self.book.lock().has_resumed {
            self.sync()?;
        }
        Ok(())
    }

    pub fn end_unanswered(&self, digest: Digest) -> Result<()> {
        self.record(Record::Dropped(digest))
    }

    pub fn answer(&self, digest: Digest, answer: Answer, ending: Option<String>) -> Result<()> {
        let mut book = self.book.lock();
        self.record_in(&mut book, Record::Answered(digest, answer))?;
        if let Some(entry) = book.answers.get_mut(&digest) {
            entry.ending = ending;
        }
        Ok(())
    }

    /// What the test did, once for each answer that this process has got from it.
    pub fn take_ending(&self, digest: Digest) -> Option<String> {
        self.book.lock().answers.get_mut(&digest)?.ending.take()
    }

    /// It is on the disk when this returns, so that the journal is never behind the output.
    pub fn note_best(&self, modules: Digest) -> Result<()> {
        if self.book.lock().bests.contains(&modules) {
            return Ok(());
        }
        self.record(Record::Best(modules))?;
        self.sync()
    }

    pub fn now(&self) -> usize {
        self.book.lock().now
    }

    pub fn confirm(&self, side: Side, before: usize) -> Result<()> {
        self.record(Record::Confirmed {
            acceptances: side == Side::Acceptances,
            before,
        })
    }

    pub(super) fn has_unconfirmed(&self, side: Side) -> bool {
        !self.book.lock().unconfirmed(side).is_empty()
    }

    pub(super) fn has_rejected_since(&self, time: usize) -> bool {
        let is_such = |entry: &Entry| entry.time > time && !entry.answer.is_interesting();
        self.book.lock().answers.values().any(is_such)
    }

    pub(super) fn forget_unconfirmed(&self, side: Side) -> Result<()> {
        let unconfirmed = self.book.lock().unconfirmed(side);
        self.forget(unconfirmed)
    }

    pub fn forget_timeouts(&self) -> Result<()> {
        let timeouts = self
            .book
            .lock()
            .select(|entry| entry.answer == Answer::TimedOut);
        self.forget(timeouts)
    }

    /// Forgets all that came in after the answer about `digest`; all there is, if there is none.
    pub fn forget_after(&self, digest: Digest) -> Result<()> {
        let time = self
            .book
            .lock()
            .answers
            .get(&digest)
            .map_or(0, |entry| entry.time);
        self.forget_since(time)
    }

    pub(super) fn forget_since(&self, time: usize) -> Result<()> {
        let later = self.book.lock().select(|entry| entry.time > time);
        self.forget(later)
    }

    pub fn forget(&self, digests: Vec<Digest>) -> Result<()> {
        self.record(Record::Forgot(digests))
    }

    pub fn answer_count(&self) -> usize {
        self.book.lock().answers.len()
    }

    /// The job is finished.
    pub fn remove_journal(&self) -> Result<()> {
        self.journal.as_ref().map_or(Ok(()), Journal::remove)
    }

    fn sync(&self) -> Result<()> {
        self.journal.as_ref().map_or(Ok(()), Journal::sync)
    }

    fn record(&self, record: Record) -> Result<()> {
        self.record_in(&mut self.book.lock(), record)
    }

    fn record_in(&self, book: &mut Book, record: Record) -> Result<()> {
        if let Some(journal) = &self.journal {
            journal.append(&record)?;
        }
        book.enter(record);
        Ok(())
    }
}

impl Book {
    fn read(journal: &Journal<Record>, path: &Path) -> Result<Self> {
        let mut book = Self::default();
        let replayed = journal.replay(|record| {
            if matches!(record, Record::Format(format) if format > FORMAT) {
                bail!("{} was written by a newer spvmin", path.display());
            }
            book.enter(record);
            Ok(())
        });
        match replayed {
            Ok(()) => Ok(book),
            Err(error) => bail!("{error:#}; remove it, or give --restart"),
        }
    }

    fn enter(&mut self, record: Record) {
        self.now += 1;
        match record {
            Record::Format(_) => {}
            Record::Owner { key, signature } => self.owner = Some((Owner::Job(key), signature)),
            Record::Job { key, signature } => {
                self.owner = Some((Owner::FirstFormat(key), signature))
            }
            Record::Chose(choice) => self.choice = Some(*choice),
            Record::Resumed => {
                self.has_resumed = true;
                for (digest, _) in self.running.drain() {
                    *self.deaths.entry(digest).or_default() += 1;
                }
            }
            Record::Began(digest) => _ = self.running.insert(digest, self.now),
            Record::Dropped(digest) => _ = self.running.remove(&digest),
            Record::Answered(digest, answer) => {
                // A run that was cut off says nothing about the test's health.
                if let Some(began) = self.running.remove(&digest)
                    && answer != Answer::TimedOut
                {
                    self.confirm(!answer.is_interesting(), began);
                }
                self.deaths.remove(&digest);
                let entry = Entry {
                    answer,
                    time: self.now,
                    ending: None,
                };
                self.answers.insert(digest, entry);
            }
            Record::Confirmed {
                acceptances,
                before,
            } => self.confirm(acceptances, before + 1),
            Record::Forgot(digests) => {
                for digest in digests {
                    self.answers.remove(&digest);
                }
            }
            Record::Best(digest) => _ = self.bests.insert(digest),
        }
    }

    fn confirm(&mut self, acceptances: bool, before: usize) {
        let time = &mut self.confirmed_before[usize::from(acceptances)];
        *time = before.max(*time);
    }

    fn unconfirmed(&self, side: Side) -> Vec<Digest> {
        let since = self.confirmed_before[side as usize];
        self.select(|entry| Side::of(&entry.answer) == side && entry.time >= since)
    }

    fn select(&self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<Digest> {
        let wanted = self.answers.iter().filter(|(_, entry)| is_wanted(entry));
        wanted.map(|(&digest, _)| digest).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(ledger: &Ledger, digest: Digest, answer: Answer) {
        ledger.begin(digest).unwrap();
        ledger.answer(digest, answer, None).unwrap();
    }

    fn known(ledger: &Ledger) -> Vec<Digest> {
        Vec::from_iter(
            (0..9).filter(|&digest| matches!(ledger.recall(digest), Recollection::Known(_))),
        )
    }

    #[test]
    fn only_the_answers_since_the_last_of_the_other_kind_are_forgotten() {
        let ledger = Ledger::in_memory();
        run(&ledger, 1, Answer::Boring);
        run(&ledger, 2, Answer::Interesting);
        run(&ledger, 3, Answer::Boring);
        ledger.confirm(Side::Rejections, ledger.now()).unwrap();
        run(&ledger, 4, Answer::Boring);
        ledger.forget_unconfirmed(Side::Rejections).unwrap();
        ledger.forget_unconfirmed(Side::Acceptances).unwrap();
        assert_eq!(known(&ledger), [1, 2, 3]);
    }

    #[test]
    fn a_run_that_began_before_an_outage_confirms_nothing_in_it() {
        let ledger = Ledger::in_memory();
        ledger.begin(1).unwrap();
        run(&ledger, 2, Answer::Interesting);
        ledger.answer(1, Answer::Boring, None).unwrap();
        ledger.forget_unconfirmed(Side::Acceptances).unwrap();
        assert_eq!(known(&ledger), [1]);
    }

    #[test]
    fn a_candidate_is_set_aside_at_its_second_death() {
        let folder = tempfile::tempdir().unwrap();
        let open = || {
            let ledger = Ledger::open(&folder.path().join("journal"), false).unwrap();
            ledger.carry_on(Key::default(), None).unwrap();
            ledger
        };
        let first = open();
        first.begin(1).unwrap();
        first.begin(2).unwrap();
        first.end_unanswered(2).unwrap();
        drop(first);
        let second = open();
        assert!(matches!(
            [1, 2].map(|digest| second.recall(digest)),
            [Recollection::Suspect, Recollection::Unknown]
        ));
        second.begin(1).unwrap();
        drop(second);
        assert!(matches!(open().recall(1), Recollection::SetAside));
    }
}
