//! The `.foz` file: 16 bytes of magic and version, and then entries with no index or padding.
//!
//! An entry has 24 hex digits of tag, 16 of hash, four little-endian words, and its payload. The
//! words are the stored size, the format (plain or zlib), a CRC-32 or 0, and the unpacked size.
//!
//! After an entry that cannot be read, its size cannot be trusted either. So reading goes on at the
//! next bytes that look like a header.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::Archive;
use super::companions::is_companion;
use super::document::VERSIONS;
use super::entry::{Entry, HEADER_BYTES, Header, Place};

pub const MAGIC: &[u8; 12] = b"\x81FOSSILIZEDB";
const START_BYTES: usize = 16;
/// Of one file. Further damage is only counted.
const MAX_WARNINGS: usize = 5;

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
    /// Checks every entry of a file, and keeps only where it is. `None` if the file is no recording,
    /// but empty or one of the [`companions`](super::companions). `warn` hears of what is left out.
    pub fn of_file(path: &Path, warn: &dyn Fn(&str)) -> Result<Option<Self>> {
        let Some(file) = Recording::open(path)? else {
            return Ok(None);
        };
        let name = path.display();
        let mut archive = Self::default();
        let mut losses = 0;
        let mut offset = START_BYTES as u64;
        while offset < file.length {
            let header = file.bytes_at(offset, HEADER_BYTES)?;
            ensure!(
                !header.starts_with(MAGIC),
                "another archive starts at byte {offset}; give each as a file of its own, \
                 with --also, or with --with for `vulkan compile`"
            );
            let error = match file.entry_at(offset, &header) {
                Ok((entry, end)) => {
                    if !archive.has(entry.key) {
                        archive.insert(entry);
                    }
                    offset = end;
                    continue;
                }
                Err(error) => error,
            };
            let Some(next) = file.after_damage(offset, &header)? else {
                warn(&format!(
                    "{name}: the last entry is cut off, and is left out; \
                     record with FOSSILIZE_DUMP_SYNC=1 to keep the pipeline that crashes"
                ));
                break;
            };
            let cause = format!("the entry at byte {offset}: {error:#}");
            losses += 1;
            if losses <= MAX_WARNINGS {
                warn(&format!("{name}: {cause}; it is left out"));
            }
            let damage = Arc::make_mut(&mut archive.damage);
            match Header::key(&header) {
                Some(key) => _ = damage.entries.insert(key, format!("{error:#}")),
                None => damage.gaps.push(cause),
            }
            offset = next;
        }
        if losses > MAX_WARNINGS {
            warn(&format!("{name}: {losses} entries in all are left out"));
        }
        Ok(Some(archive))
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

/// A file whose entries are being read.
struct Recording {
    file: Arc<Mutex<File>>,
    length: u64,
}

impl Recording {
    fn open(path: &Path) -> Result<Option<Self>> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        let length = metadata.len();
        if metadata.is_file() && length == 0 {
            return Ok(None);
        }
        let mut start = [0; START_BYTES];
        ensure!(
            length >= START_BYTES as u64,
            "too short for a Fossilize archive"
        );
        file.read_exact(&mut start)?;
        ensure!(start.starts_with(MAGIC), "not a Fossilize archive");
        if is_companion(&file)? {
            return Ok(None);
        }
        let [.., version] = start;
        ensure!(
            VERSIONS.contains(&version),
            "a Fossilize archive of version {version}; spvmin reads versions 5 and 6"
        );
        let file = Arc::new(Mutex::new(file));
        Ok(Some(Self { file, length }))
    }

    /// Fewer than `count` where the file ends.
    fn bytes_at(&self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let left = self.length.saturating_sub(offset);
        let mut bytes = vec![0; left.min(count as u64) as usize];
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// The entry that starts with `header`, and where it ends.
    fn entry_at(&self, offset: u64, header: &[u8]) -> Result<(Entry, u64)> {
        let size = HEADER_BYTES + Header::parse(header)?.stored_size;
        let end = offset + size as u64;
        ensure!(
            end <= self.length,
            "it is damaged: its size reaches past the entries that follow it"
        );
        let stored = self.bytes_at(offset, size)?;
        let file = self.file.clone();
        let entry = Entry::checked(&stored, Place::File { file, offset, size })?;
        Ok((entry, end))
    }

    /// Where reading goes on after an entry that cannot be read. `None` if that is the last one, and
    /// was never written in full.
    fn after_damage(&self, offset: u64, header: &[u8]) -> io::Result<Option<u64>> {
        let header_end = offset + HEADER_BYTES as u64;
        let stated_size = Header::parse(header).ok().map(|it| it.stored_size as u64);
        let stated_end = header_end + stated_size.unwrap_or(0);
        let limit = match stated_size {
            Some(_) => stated_end.min(self.length),
            None => self.length,
        };
        if let Some(next) = self.find_header(offset + 1, limit)? {
            return Ok(Some(next));
        }
        // After the machine has gone down, a file may have zeros where it was not written yet.
        if stated_end > self.length || self.has_only_zeros_from(stated_end - 1)? {
            return Ok(None);
        }
        Ok(Some(limit))
    }

    /// The first one that starts in this range.
    fn find_header(&self, from: u64, limit: u64) -> io::Result<Option<u64>> {
        const STRIDE: usize = 1 << 16;
        for start in (from..limit).step_by(STRIDE) {
            let starts = (limit - start).min(STRIDE as u64) as usize;
            let bytes = self.bytes_at(start, starts + HEADER_BYTES - 1)?;
            if let Some(index) = bytes.windows(HEADER_BYTES).position(Header::is_likely) {
                return Ok(Some(start + index as u64));
            }
        }
        Ok(None)
    }

    fn has_only_zeros_from(&self, offset: u64) -> io::Result<bool> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(offset))?;
        for byte in BufReader::new(&*file).bytes() {
            if byte? != 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
