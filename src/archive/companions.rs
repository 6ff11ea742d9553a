//! Tells a recording from its companions: the other files in Steam's `shadercache` folder that start
//! as an archive does. Their names vary, so their entries decide.
//!
//! | Companion | Its entries |
//! |---|---|
//! | A whitelist, a blacklist, the replayer's ledger | A tag and a hash, with no payload |
//! | A list of last uses, or of module identifiers | A tag and a hash, with up to 32 bytes |
//! | Mesa's cache and its index, Proton's videos and sounds | Named by a longer hash, which leaves no room for a tag's zeros |

use std::io::{self, BufReader, Read, Seek};

use super::entry::{HEADER_BYTES, NAME_BYTES, START_OF_A_TAG};

/// The size of the largest module identifier. The JSON of any object is longer.
const MAX_NOTE_BYTES: u32 = 32;

/// `entries` is a file from its first entry on. A single recorded object makes it a recording, so
/// that damage to the others cannot hide one.
pub(super) fn is_companion(entries: impl Read + Seek) -> io::Result<bool> {
    let mut reader = BufReader::new(entries);
    let mut has_entries = false;
    let mut header = [0; HEADER_BYTES];
    loop {
        match reader.read_exact(&mut header) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(has_entries),
            result => result?,
        }
        let (name, words) = header.split_at(NAME_BYTES);
        if !name.iter().all(u8::is_ascii_hexdigit) {
            return Ok(has_entries);
        }
        let word = |index: usize| u32::from_le_bytes(words.as_chunks().0[index]);
        let (stored_size, unpacked_size) = (word(0), word(3));
        if name.starts_with(START_OF_A_TAG) && unpacked_size > MAX_NOTE_BYTES {
            return Ok(false);
        }
        has_entries = true;
        reader.seek_relative(stored_size.into())?;
    }
}
