//! Writes one device's part of a recording. `src/record/format.rs` describes the files.
//!
//! Nothing is buffered, because the application may end at any moment.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::json::{Json, Object, object};

/// A file takes whole blocks of the disk.
const BLOCK: u64 = 4096;

/// Why a dispatch is not recorded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Skip {
    Repeats,
    DiskLimit,
    /// The words follow "left out because".
    Unsupported(&'static str),
}

impl From<&'static str> for Skip {
    fn from(reason: &'static str) -> Self {
        Self::Unsupported(reason)
    }
}

/// What is counted for each pipeline.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tally {
    Submitted,
    Skipped(Skip),
}

/// The numbers that all processes share, by their places in the file `shared`.
#[derive(Clone, Copy)]
enum Shared {
    Devices = 0,
    Dispatches = 8,
    Bytes = 16,
}

pub struct Journal {
    folder: PathBuf,
    device: u64,
    /// It is closed when a write fails, as lines refer to earlier ones.
    lines: Option<File>,
    counts: File,
    shared: File,
    /// The place of each in `counts` and in `totals`.
    tallies: HashMap<(usize, Tally), usize>,
    totals: Vec<u64>,
    /// The places that `counts` is behind in.
    changed: Vec<usize>,
    pipelines: HashMap<Object, usize>,
    pub disk_limit: u64,
    /// Whether the limit has been reached, or the disk has failed.
    pub is_full: bool,
}

fn private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).mode(0o600);
    options.open(path)
}

/// Adds to a shared number unless that would pass the limit, and returns what it was.
fn add_shared(file: &File, place: Shared, amount: u64, limit: u64) -> io::Result<u64> {
    file.lock()?;
    let add = || {
        let mut bytes = [0; 8];
        file.read_at(&mut bytes, place as u64)?;
        let old = u64::from_le_bytes(bytes);
        let new = old.checked_add(amount).filter(|&new| new <= limit);
        let new = new.ok_or(io::ErrorKind::StorageFull)?;
        file.write_all_at(&new.to_le_bytes(), place as u64)?;
        Ok(old)
    };
    let old = add();
    file.unlock()?;
    old
}

impl Journal {
    pub fn create(folder: PathBuf, disk_limit: u64, description: Object) -> io::Result<Self> {
        let shared = private_file(&folder.join("shared"))?;
        let device = add_shared(&shared, Shared::Devices, 1, u64::MAX)?;
        let mut journal = Self {
            counts: private_file(&folder.join(format!("device{device}.counts")))?,
            lines: Some(private_file(&folder.join(format!("device{device}.jsonl")))?),
            folder,
            device,
            shared,
            tallies: HashMap::new(),
            totals: Vec::new(),
            changed: Vec::new(),
            pipelines: HashMap::new(),
            disk_limit,
            is_full: false,
        };
        journal.note(object! { Device: description });
        Ok(journal)
    }

    /// Writes a line, also past the limit.
    pub fn note(&mut self, line: Object) {
        self.is_full |= self.append(&as_line(&line)).is_err();
    }

    fn append(&mut self, line: &str) -> io::Result<()> {
        let mut lines = self.lines.take().ok_or(io::ErrorKind::StorageFull)?;
        lines.write_all(line.as_bytes())?;
        self.lines = Some(lines);
        Ok(())
    }

    /// Writes a line if there is room.
    pub fn record(&mut self, line: Object) -> Result<(), Skip> {
        let line = as_line(&line);
        let written = self.reserve(line.len() as u64);
        let written = written.and_then(|()| self.append(&line));
        self.unless_full(written)
    }

    /// Stores the bytes unless the recording has them, and returns their name.
    pub fn store(&mut self, bytes: &[u8]) -> Result<String, Skip> {
        let name = digest(bytes);
        let path = self.folder.join("contents").join(&name);
        if !path.exists() {
            let unfinished = path.with_file_name(format!("unfinished{}", self.device));
            let written = self
                .reserve((bytes.len() as u64).next_multiple_of(BLOCK))
                .and_then(|()| private_file(&unfinished)?.write_all(bytes))
                .and_then(|()| fs::rename(&unfinished, path));
            if written.is_err() {
                _ = fs::remove_file(unfinished);
            }
            self.unless_full(written)?;
        }
        Ok(name)
    }

    fn reserve(&self, bytes: u64) -> io::Result<()> {
        add_shared(&self.shared, Shared::Bytes, bytes, self.disk_limit).map(drop)
    }

    fn unless_full(&mut self, written: io::Result<()>) -> Result<(), Skip> {
        self.is_full |= written.is_err();
        written.map_err(|_| Skip::DiskLimit)
    }

    /// The first of so many numbers for dispatches, which no other device or process gets.
    pub fn take_numbers(&mut self, count: usize) -> u64 {
        let taken = add_shared(&self.shared, Shared::Dispatches, count as u64, u64::MAX);
        self.is_full |= taken.is_err();
        taken.unwrap_or(0) + 1
    }

    /// The number by which lines refer to a pipeline. Equal pipelines have the same.
    pub fn pipeline_number(&mut self, description: Object) -> usize {
        if let Some(&number) = self.pipelines.get(&description) {
            return number;
        }
        self.note(object! { Pipeline: description });
        self.pipelines.insert(description, self.pipelines.len());
        self.pipelines.len() - 1
    }

    /// Counts one dispatch. The file gets it with [`Self::save_counts`].
    pub fn count(&mut self, pipeline: usize, tally: Tally) {
        let place = *(self.tallies.entry((pipeline, tally))).or_insert(self.totals.len());
        if place == self.totals.len() {
            self.totals.push(0);
            let line = object! { pipeline: pipeline };
            let line = match tally {
                Tally::Submitted => line.with("of", "Submitted"),
                Tally::Skipped(Skip::Repeats) => line.with("of", "Repeats"),
                Tally::Skipped(Skip::DiskLimit) => line.with("of", "DiskLimit"),
                Tally::Skipped(Skip::Unsupported(why)) => {
                    line.with("of", object! { Unsupported: why })
                }
            };
            self.note(object! { Count: line });
        }
        self.totals[place] += 1;
        self.changed.push(place);
    }

    pub fn save_counts(&mut self) {
        self.changed.sort_unstable();
        self.changed.dedup();
        for place in self.changed.drain(..) {
            let bytes = self.totals[place].to_le_bytes();
            self.is_full |= self.counts.write_all_at(&bytes, 8 * place as u64).is_err();
        }
    }
}

fn as_line(object: &Object) -> String {
    let mut line = String::new();
    object.write_to(&mut line);
    line + "\n"
}

/// 128 bits in hex. Four lanes take turns at the words, so that the processor can work on all at
/// once. Each round can be undone, so a change of one word always changes its lane.
pub fn digest(bytes: &[u8]) -> String {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    fn round(lane: u64, word: u64) -> u64 {
        let product = (lane ^ word).wrapping_mul(ODD);
        (product ^ product >> 32).wrapping_mul(ODD).rotate_left(29)
    }
    let (blocks, rest) = bytes.as_chunks::<32>();
    let mut last = [0; 32];
    last[..rest.len()].copy_from_slice(rest);
    let [mut a, mut b, mut c, mut d] = [1, 2, 3, 4].map(|lane| round(lane, bytes.len() as u64));
    for part in [blocks, &[last]] {
        for block in part {
            // SAFETY: any 32 bytes are four numbers.
            let words: [u64; 4] = unsafe { std::mem::transmute(*block) };
            (a, b) = (round(a, words[0]), round(b, words[1]));
            (c, d) = (round(c, words[2]), round(d, words[3]));
        }
    }
    let [high, low] = [[a, b, c, d], [d, c, b, a]].map(|lanes| lanes.into_iter().fold(0, round));
    format!("{high:016x}{low:016x}")
}

#[test]
fn every_change_of_one_or_two_bits_or_of_the_length_changes_the_digest() {
    let mut all = Vec::from_iter((0..70).map(|length| digest(&vec![0; length])));
    for first in 0..70 * 8 {
        for second in 0..=first {
            let mut bytes = [0; 70];
            bytes[first / 8] |= 1 << (first % 8);
            bytes[second / 8] |= 1 << (second % 8);
            all.push(digest(&bytes));
        }
    }
    let distinct = std::collections::HashSet::<_>::from_iter(&all);
    assert_eq!(distinct.len(), all.len());
}
