//! The `.foz` file: 16 bytes of magic and version, and then entries with no index or padding.
//!
//! An entry has 24 hex digits of tag, 16 of hash, four little-endian words, and its payload. The
//! words are the stored size, the format (plain or zlib), a CRC-32 or 0, and the unpacked size.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;

use super::Archive;
use super::document::VERSIONS;
use super::entry::{Entry, HEADER_BYTES, Header, Place};

pub const MAGIC: &[u8; 12] = b"\x81FOSSILIZEDB";
const START_BYTES: u64 = 16;

/// Only a regular file is looked into, since reading would use up a pipe.
pub fn is_archive(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && start == *MAGIC
}

impl Archive {
    /// Checks every entry of the files, and keeps only where it is. Of two entries with one key,
    /// the first counts. `warn` hears of an entry that is cut off, as the last one is after a crash.
    pub fn open(paths: &[impl AsRef<Path>], warn: &dyn Fn(&str)) -> Result<Self> {
        let mut entries = BTreeMap::new();
        for path in paths {
            let name = path.as_ref().display();
            let is_whole = scan(path.as_ref(), |entry| {
                entries.entry(entry.key).or_insert_with(|| entry.into());
            });
            if !is_whole.with_context(|| name.to_string())? {
                warn(&format!(
                    "{name}: the last entry is cut off, and is left out; \
                     record with FOSSILIZE_DUMP_SYNC=1 to keep the pipeline that crashes"
                ));
            }
        }
        Ok(Self {
            entries: entries.into(),
        })
    }

    /// For an archive that is known to be small.
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(&mut bytes)?;
        Ok(bytes)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        out.write_all(MAGIC)?;
        out.write_all(&[0, 0, 0, VERSIONS[1]])?;
        for entry in self.entries.values() {
            out.write_all(&entry.stored()?)?;
        }
        out.flush()
    }
}

/// Returns whether the file ends where an entry does.
fn scan(path: &Path, mut found: impl FnMut(Entry)) -> Result<bool> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let shared = Arc::new(Mutex::new(file.try_clone()?));
    let mut reader = BufReader::new(file);

    ensure!(length >= START_BYTES, "too short for a Fossilize archive");
    let mut start = [0; START_BYTES as usize];
    reader.read_exact(&mut start)?;
    ensure!(start.starts_with(MAGIC), "not a Fossilize archive");
    let [.., version] = start;
    ensure!(
        VERSIONS.contains(&version),
        "a Fossilize archive of version {version}; spvmin reads versions 5 and 6"
    );

    let mut offset = START_BYTES;
    while offset + HEADER_BYTES as u64 <= length {
        let mut stored = vec![0; HEADER_BYTES];
        reader.read_exact(&mut stored)?;
        ensure!(
            !stored.starts_with(MAGIC),
            "another archive starts at byte {offset}; give each as a file of its own, \
             with --also, or with --with for `vulkan compile`"
        );
        match read_entry(&mut reader, &mut stored, &shared, offset) {
            Ok(Some(entry)) => found(entry),
            Ok(None) => return Ok(false),
            // After the machine has gone down, a file may have zeros where it was not written yet.
            Err(_) if stored.ends_with(&[0]) && has_only_zeros(&mut reader)? => return Ok(false),
            Err(error) if offset == START_BYTES => bail!("the entry at byte {offset}: {error:#}"),
            Err(error) => bail!(
                "the entry at byte {offset}: {error:#}; `head -c {offset}` gives an archive of those before it"
            ),
        }
        offset += stored.len() as u64;
    }
    Ok(offset == length)
}

/// Appends the payload to the header in `stored`. `None` if the file ends within it.
fn read_entry(
    reader: &mut impl Read,
    stored: &mut Vec<u8>,
    file: &Arc<Mutex<File>>,
    offset: u64,
) -> Result<Option<Entry>> {
    let payload_size = Header::parse(stored)?.stored_size;
    if reader.take(payload_size as u64).read_to_end(stored)? < payload_size {
        let mut later = stored[HEADER_BYTES..].windows(HEADER_BYTES);
        ensure!(
            !later.any(Header::is_likely),
            "it is damaged: its size reaches past the entries that follow it"
        );
        return Ok(None);
    }
    let place = Place::File {
        file: file.clone(),
        offset,
        size: stored.len(),
    };
    Entry::checked(stored, place).map(Some)
}

fn has_only_zeros(reader: impl BufRead) -> io::Result<bool> {
    for byte in reader.bytes() {
        if byte? != 0 {
            return Ok(false);
        }
    }
    Ok(true)
}
