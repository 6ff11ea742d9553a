//! A file of JSON lines that only grows. A line that a kill has cut short is dropped.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct Journal<T> {
    path: PathBuf,
    file: Mutex<File>,
    records: PhantomData<fn(T)>,
}

impl<T: Serialize + DeserializeOwned> Journal<T> {
    /// Opens or makes the file, and passes each record that it has to `replay`.
    pub fn open(path: &Path, mut replay: impl FnMut(T) -> Result<()>) -> Result<Self> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        let (mut reader, mut line, mut whole) = (BufReader::new(&file), Vec::new(), 0);
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let record = serde_json::from_slice(&line);
            replay(
                record.with_context(|| format!("{} is damaged at byte {whole}", path.display()))?,
            )?;
            whole += std::mem::take(&mut line).len();
        }
        file.set_len(whole as u64)?;
        Ok(Self {
            path: path.into(),
            file: Mutex::new(file),
            records: PhantomData,
        })
    }

    pub fn append(&self, record: &T) -> Result<()> {
        let line = serde_json::to_string(record)? + "\n";
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let length = file.metadata()?.len();
        // After a full disk, no later record may land behind half of this one.
        let written = file
            .write_all(line.as_bytes())
            .inspect_err(|_| _ = file.set_len(length));
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}
