//! The `.foz` file: 16 bytes of magic and version, and then entries with no index or padding.
//!
//! An entry has 24 hex digits of tag, 16 of hash, four little-endian words, and its payload. The
//! words are the stored size, the format (plain or zlib), a CRC-32 or 0, and the unpacked size.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};

use super::Archive;
use super::entry::{Entry, HEADER_BYTES, Header, Place};

pub const MAGIC: &[u8; 12] = b"\x81FOSSILIZEDB";
/// The same numbers serve for the file and for its documents. The last is the one that we write.
pub(super) const VERSIONS: [u8; 2] = [5, 6];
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
        let at = || format!("the entry at byte {offset}");
        let mut stored = vec![0; HEADER_BYTES];
        reader.read_exact(&mut stored)?;
        let header = Header::parse(&stored).with_context(at)?;
        let size = HEADER_BYTES + header.stored_size;
        if offset + size as u64 > length {
            break;
        }
        stored.resize(size, 0);
        reader.read_exact(&mut stored[HEADER_BYTES..])?;
        let place = Place::File {
            file: shared.clone(),
            offset,
            size,
        };
        found(Entry::checked(&stored, place).with_context(at)?);
        offset += size as u64;
    }
    Ok(offset == length)
}
