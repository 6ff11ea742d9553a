//! One entry: its header, its payload, and the SPIR-V that a module's payload holds.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::ZlibDecoder;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::{Document, Key, Members, Tag};
use crate::ir::MAX_BYTES;

pub(super) const HEADER_BYTES: usize = 56;
/// A header starts with so many hex digits of tag and hash.
pub(super) const NAME_BYTES: usize = 40;
/// Every known tag starts with these zeros.
pub(super) const START_OF_A_TAG: &[u8] = &[b'0'; 22];
const PLAIN: u32 = 1;
const ZLIB: u32 = 2;

/// The most that an entry may unpack to: enough for the largest module, whose words may grow.
const MAX_UNPACKED: usize = 2 * MAX_BYTES;
/// A document takes many times its size once it is parsed.
const MAX_JSON: usize = 8 << 20;

pub struct Entry {
    pub(super) key: Key,
    pub references: Vec<Key>,
    /// The bytes of SPIR-V that it holds.
    pub code_size: usize,
    /// Of its header and payload.
    pub(super) digest: u128,
    place: Place,
}

/// Where the header and the payload are.
pub(super) enum Place {
    File {
        file: Arc<Mutex<File>>,
        offset: u64,
        size: usize,
    },
    Memory(Vec<u8>),
}

pub(super) struct Header {
    key: Key,
    pub stored_size: usize,
    format: u32,
    crc: u32,
    unpacked_size: usize,
}

impl Header {
    /// Whether bytes from anywhere in a file are a header.
    pub fn is_likely(bytes: &[u8]) -> bool {
        bytes.starts_with(START_OF_A_TAG)
            && Self::parse(bytes).is_ok_and(|header| matches!(header.format, PLAIN | ZLIB))
    }

    /// What a header names, even if its sizes make no sense.
    pub fn key(bytes: &[u8]) -> Option<Key> {
        let hex = |digits| u128::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let (tag, hash) = bytes.get(..NAME_BYTES)?.split_at(24);
        Some(Tag(hex(tag)?.try_into().ok()?).key(hex(hash)? as u64))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let words = bytes.get(NAME_BYTES..HEADER_BYTES);
        let (key, words) = Self::key(bytes)
            .zip(words)
            .context("it is damaged: it does not start with a tag and a hash")?;
        let (words, _) = words.as_chunks();
        let word = |index: usize| u32::from_le_bytes(words[index]);
        let header = Self {
            key,
            stored_size: word(0) as usize,
            format: word(1),
            crc: word(2),
            unpacked_size: word(3) as usize,
        };
        let size = header.stored_size.max(header.unpacked_size);
        ensure!(
            size <= MAX_UNPACKED,
            "{} has {size} bytes, past the limit of {} MiB",
            header.key,
            MAX_UNPACKED >> 20
        );
        ensure!(
            header.format == ZLIB || header.stored_size == header.unpacked_size,
            "{} is damaged: its sizes differ",
            header.key
        );
        Ok(header)
    }
}

impl Entry {
    pub fn new(key: Key, document: &Document) -> Self {
        Self::plain(key, document, &[])
    }

    /// A module with this code, and the other members of `document`.
    pub fn of_module(key: Key, document: &Document, code: &[u8]) -> Self {
        let packed = pack_words(code);
        let mut document = document.clone();
        let module = document.object_mut();
        module.remove("code");
        module.set("codeSize", code.len());
        module.set("varintOffset", 0);
        module.set("varintSize", packed.len());
        Self {
            code_size: code.len(),
            ..Self::plain(key, &document, &[&[0], &packed[..]].concat())
        }
    }

    fn plain(key: Key, document: &Document, tail: &[u8]) -> Self {
        let payload = [document.json().as_bytes(), tail].concat();
        let size = payload.len() as u32;
        let mut stored = format!("{:024x}{:016x}", key.tag.0, key.hash).into_bytes();
        for word in [size, PLAIN, crc32fast::hash(&payload), size] {
            stored.extend(word.to_le_bytes());
        }
        stored.extend(payload);
        Self {
            key,
            references: document.references(key.tag),
            code_size: 0,
            digest: xxh3_128(&stored),
            place: Place::Memory(stored),
        }
    }

    /// The entry that `place` holds as `stored`, unless that is damaged.
    pub(super) fn checked(stored: &[u8], place: Place) -> Result<Self> {
        let Header { key, crc, .. } = Header::parse(stored)?;
        ensure!(
            crc == 0 || crc == crc32fast::hash(&stored[HEADER_BYTES..]),
            "{key} is damaged: its checksum is wrong"
        );
        let mut entry = Self {
            key,
            references: Vec::new(),
            code_size: 0,
            digest: xxh3_128(stored),
            place,
        };
        if key.tag.is_read() {
            let (document, code) = unpack(stored)?;
            entry.references = document.references(key.tag);
            entry.code_size = code.len();
        }
        Ok(entry)
    }

    pub fn document(&self) -> Result<Document> {
        Ok(unpack(&self.stored()?)?.0)
    }

    /// The SPIR-V of a module.
    pub fn code(&self) -> Result<Vec<u8>> {
        Ok(unpack(&self.stored()?)?.1)
    }

    /// The header and the payload.
    pub(super) fn stored(&self) -> io::Result<Vec<u8>> {
        let (file, offset, size) = match &self.place {
            Place::Memory(stored) => return Ok(stored.clone()),
            Place::File { file, offset, size } => (file, *offset, *size),
        };
        let mut file = file.lock();
        let mut stored = Vec::with_capacity(size);
        file.seek(SeekFrom::Start(offset))?;
        (&*file).take(size as u64).read_to_end(&mut stored)?;
        if xxh3_128(&stored) != self.digest {
            let cause = format!("{} has changed in its file since it was read", self.key);
            return Err(io::Error::other(cause));
        }
        Ok(stored)
    }
}

/// The document of an entry, and its SPIR-V if it is a module.
fn unpack(stored: &[u8]) -> Result<(Document, Vec<u8>)> {
    let header = Header::parse(stored)?;
    let read = || {
        let payload = payload(&header, &stored[HEADER_BYTES..])?;
        let mut parts = payload.splitn(2, |&byte| byte == 0);
        let json = parts.next().unwrap_or_default();
        ensure!(
            json.len() <= MAX_JSON,
            "its JSON is past the limit of {} MiB",
            MAX_JSON >> 20
        );
        let document = Document::parse(json, header.key)?;
        let mut code = Vec::new();
        if header.key.tag == Tag::MODULE {
            code = code_of(&document, parts.next().unwrap_or_default())
                .context("its code does not have the stated size")?;
        }
        Ok((document, code))
    };
    read().with_context(|| format!("cannot read {}", header.key))
}

fn payload(header: &Header, stored: &[u8]) -> Result<Vec<u8>> {
    let mut payload = Vec::new();
    match header.format {
        PLAIN => payload.extend(stored),
        ZLIB => {
            let mut limited = ZlibDecoder::new(stored).take(header.unpacked_size as u64 + 1);
            limited.read_to_end(&mut payload)?;
        }
        format => bail!("it is stored in the unknown format {format}"),
    }
    ensure!(
        payload.len() == header.unpacked_size,
        "it does not unpack to the stated size"
    );
    Ok(payload)
}

/// `tail` is what follows the JSON and its NUL.
fn code_of(document: &Document, tail: &[u8]) -> Option<Vec<u8>> {
    let module = document.object();
    let code = match module["code"].as_str() {
        Some(text) if module.get("varintSize").is_none() => BASE64_STANDARD.decode(text).ok()?,
        _ => {
            let from_start = tail.get(module.number("varintOffset") as usize..)?;
            unpack_words(from_start.get(..module.number("varintSize") as usize)?)?
        }
    };
    (code.len() as u64 == module.number("codeSize")).then_some(code)
}

/// Each word goes in groups of 7 bits, the lowest first, with the top bit set when more follow.
fn pack_words(code: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    for &bytes in code.as_chunks().0 {
        let mut word = u32::from_le_bytes(bytes);
        while word >= 0x80 {
            packed.push(word as u8 | 0x80);
            word >>= 7;
        }
        packed.push(word as u8);
    }
    packed
}

fn unpack_words(packed: &[u8]) -> Option<Vec<u8>> {
    let mut code = Vec::new();
    let mut word = 0;
    let mut shift = 0;
    for &byte in packed {
        word |= u32::from(byte & 0x7f).checked_shl(shift)?;
        shift += 7;
        if byte < 0x80 {
            code.extend(word.to_le_bytes());
            word = 0;
            shift = 0;
        }
        if code.len() > MAX_UNPACKED {
            return None;
        }
    }
    (shift == 0).then_some(code)
}
