//! A file of JSON lines that only grows. A last line that a kill has cut short is dropped.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys;

pub struct Journal<T> {
    path: PathBuf,
    file: Mutex<File>,
    records: PhantomData<fn(T)>,
}

impl<T: Serialize + DeserializeOwned> Journal<T> {
    /// Opens or makes the file, and keeps other processes from doing so.
    pub fn open(path: &Path) -> Result<Self> {
        // Windows cannot shorten a file that is open for appending.
        let file = File::options()
            .read(true)
            .write(true)
            .truncate(false)
            .create(true)
            .open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        if let Err(TryLockError::WouldBlock) = sys::try_lock(&file) {
            bail!("another spvmin is at work on {}", path.display());
        }
        Ok(Self {
            path: path.into(),
            file: Mutex::new(file),
            records: PhantomData,
        })
    }

    /// Passes each record to `visit`. It comes before any other call.
    pub fn replay(&self, mut visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        let file = self.file();
        let mut reader = BufReader::new(&*file);
        let mut line = Vec::new();
        let mut whole = 0;
        // After a power cut, some file systems show zeros in place of the last writes.
        while reader.read_until(b'\n', &mut line)? > 0
            && line.ends_with(b"\n")
            && !line.contains(&0)
        {
            let record = serde_json::from_slice(&line)
                .with_context(|| format!("{} is damaged at byte {whole}", self.path.display()))?;
            visit(record)?;
            whole += line.len();
            line.clear();
        }
        Ok(file.set_len(whole as u64)?)
    }

    pub fn append(&self, record: &T) -> Result<()> {
        let line = serde_json::to_string(record)? + "\n";
        let mut file = self.file();
        let length = file.seek(SeekFrom::End(0))?;
        let written = file.write_all(line.as_bytes());
        if written.is_err() {
            // After a full disk, no later record may land behind half of this one.
            _ = file.set_len(length);
        }
        written.with_context(|| self.cannot_write())
    }

    /// Makes the records so far survive a crash of the machine.
    pub fn sync(&self) -> Result<()> {
        self.file().sync_data().with_context(|| self.cannot_write())
    }

    pub fn clear(&self) -> Result<()> {
        self.file().set_len(0).with_context(|| self.cannot_write())
    }

    pub fn remove(&self) -> Result<()> {
        sys::despite_scanners(|| std::fs::remove_file(&self.path))
            .with_context(|| format!("cannot remove {}", self.path.display()))
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    fn file(&self) -> MutexGuard<'_, File> {
        self.file.lock()
    }
}
