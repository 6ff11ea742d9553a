//! A reader and a writer of Fossilize archives that share no code with spvmin's.

use std::io::{Read, Write};

use serde_json::Value;

use crate::common::Sandbox;

pub const APPLICATION: u32 = 0;
pub const SAMPLER: u32 = 1;
pub const SET_LAYOUT: u32 = 2;
pub const LAYOUT: u32 = 3;
pub const MODULE: u32 = 4;
pub const RENDER_PASS: u32 = 5;
pub const GRAPHICS: u32 = 6;
pub const COMPUTE: u32 = 7;
pub const LINK: u32 = 8;
pub const RAY_TRACING: u32 = 9;
pub const START: &[u8] = b"\x81FOSSILIZEDB\0\0\0\x06";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub tag: u32,
    pub hash: u64,
    pub payload: Vec<u8>,
}

impl Entry {
    pub fn new(tag: u32, hash: u64, payload: impl Into<Vec<u8>>) -> Self {
        let payload = payload.into();
        Self { tag, hash, payload }
    }

    fn document(&self) -> Value {
        let json = self.payload.split(|&byte| byte == 0).next().unwrap();
        serde_json::from_slice(json).unwrap()
    }

    fn pointer(&self) -> String {
        let document = self.document();
        let kind = document
            .as_object()
            .unwrap()
            .keys()
            .find(|&name| name != "version");
        match self.tag {
            APPLICATION => String::new(),
            _ => format!("/{}/{:016x}", kind.unwrap(), self.hash),
        }
    }

    pub fn object(&self) -> Value {
        self.document().pointer(&self.pointer()).unwrap().clone()
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        let mut document = self.document();
        change(document.pointer_mut(&self.pointer()).unwrap());
        self.payload = document.to_string().into_bytes();
    }

    /// The same object under another hash.
    pub fn copy(&self, hash: u64) -> Self {
        let text = String::from_utf8(self.payload.clone()).unwrap();
        let text = text.replace(&format!("{:016x}", self.hash), &format!("{hash:016x}"));
        Self {
            tag: self.tag,
            hash,
            payload: text.into_bytes(),
        }
    }

    fn header(&self, words: [u32; 4]) -> Vec<u8> {
        let name = format!("{:024x}{:016x}", self.tag, self.hash);
        [name.into_bytes(), crate::common::bytes(&words)].concat()
    }
}

/// As Fossilize's layer writes an archive.
pub fn compressed(entries: &[Entry]) -> Vec<u8> {
    let mut archive = START.to_vec();
    for entry in entries {
        let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(&entry.payload).unwrap();
        let packed = packer.finish().unwrap();
        let words = [
            packed.len() as u32,
            2,
            crc32fast::hash(&packed),
            entry.payload.len() as u32,
        ];
        archive.extend(entry.header(words));
        archive.extend(packed);
    }
    archive
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    let words = bytes.as_chunks().0.iter();
    words.copied().map(u32::from_le_bytes).collect()
}

pub fn parse(archive: &[u8]) -> Vec<Entry> {
    let mut rest = archive.strip_prefix(START).unwrap();
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let hex = |digits| u64::from_str_radix(str::from_utf8(digits).unwrap(), 16).unwrap();
        let words = words(&rest[40..56]);
        let (stored, after) = rest[56..].split_at(words[0] as usize);
        assert!(words[2] == 0 || words[2] == crc32fast::hash(stored));
        let mut payload = stored.to_vec();
        if words[1] == 2 {
            payload.clear();
            flate2::read::ZlibDecoder::new(stored)
                .read_to_end(&mut payload)
                .unwrap();
        }
        assert_eq!(payload.len(), words[3] as usize);
        entries.push(Entry {
            tag: hex(&rest[..24]) as u32,
            hash: hex(&rest[24..40]),
            payload,
        });
        rest = after;
    }
    entries
}

pub fn first(entries: &mut [Entry], tag: u32) -> &mut Entry {
    entries.iter_mut().find(|entry| entry.tag == tag).unwrap()
}

impl Sandbox {
    pub fn entries(&self, name: &str) -> Vec<Entry> {
        parse(&self.read(name))
    }

    pub fn objects(&self, name: &str, tag: u32) -> Vec<Value> {
        let entries = self.entries(name).into_iter();
        entries
            .filter(|entry| entry.tag == tag)
            .map(|entry| entry.object())
            .collect()
    }

    /// With plain entries, in which `grep` finds the JSON.
    pub fn write_archive(&self, name: &str, entries: &[Entry]) {
        let mut archive = START.to_vec();
        for entry in entries {
            let size = entry.payload.len() as u32;
            archive.extend(entry.header([size, 1, 0, size]));
            archive.extend(&entry.payload);
        }
        self.write(name, archive);
    }
}
