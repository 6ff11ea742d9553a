//! Finds the modules that a program or a library holds as arrays.
//!
//! A module starts with the magic number, at any alignment, but nothing states its length. So its
//! instructions are followed for as long as they can be part of it. After a function, that is only
//! another function, a graph, or debug information with an id that is new; whatever else follows is
//! the program's. A module with no function ends with its last declaration.
//!
//! The program may be of any size, since only the module at hand is held in memory.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use anyhow::{Result, bail};
use memchr::memmem;
use rspirv::grammar::OperandKind;
use spirv::{MAGIC_NUMBER, Op};

use super::found::{Found, Pasted};
use crate::ir::{MAX_BYTES, Module, Set, grammar};

const HEADER_WORDS: usize = 5;
const CHUNK_BYTES: u64 = 1 << 20;
/// How far one damaged length can lead into what follows.
const LONGEST_INSTRUCTION_BYTES: u64 = 4 * 0xffff;

/// Each distinct module, in the file's order.
pub(super) fn modules_in(mut program: impl Read + Seek) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    let mut seen = Set::default();
    let mut first_broken = None;
    let mut free_from = 0;
    for start in magic_numbers(&mut program)? {
        if start < free_from {
            continue;
        }
        program.seek(SeekFrom::Start(start))?;
        let mut words = Words::of(&mut program);
        let Some(bound) = words.header()? else {
            continue;
        };
        let Some(length) = length_of_module(&mut words, bound)? else {
            first_broken.get_or_insert(start);
            free_from =
                (start + words.bytes.len() as u64).saturating_sub(LONGEST_INSTRUCTION_BYTES);
            continue;
        };
        free_from = start + length as u64;
        let mut binary = words.bytes;
        binary.truncate(length);
        if seen.insert(xxhash_rust::xxh3::xxh3_128(&binary)) {
            found.push(Found {
                place: format!("byte {start}"),
                module: Pasted::Binary(binary),
            });
        }
    }
    if let Some(start) = first_broken
        && found.is_empty()
    {
        bail!(
            "a module starts at byte {start}, but it is cut short, damaged, compressed or larger \
             than the limit of {} MiB",
            MAX_BYTES >> 20
        );
    }
    Ok(found)
}

/// The offset of each magic number, in either byte order.
fn magic_numbers(program: &mut (impl Read + Seek)) -> io::Result<Vec<u64>> {
    let mut offsets = Vec::new();
    let mut chunk = Vec::new();
    for start in (0..).step_by(CHUNK_BYTES as usize) {
        program.seek(SeekFrom::Start(start))?;
        chunk.clear();
        // A number that starts in this chunk may end in the next.
        if program.take(CHUNK_BYTES + 3).read_to_end(&mut chunk)? == 0 {
            break;
        }
        for magic in [MAGIC_NUMBER.to_le_bytes(), MAGIC_NUMBER.to_be_bytes()] {
            offsets.extend(memmem::find_iter(&chunk, &magic).map(|at| start + at as u64));
        }
    }
    offsets.sort_unstable();
    Ok(offsets)
}

/// Reads from a magic number on, and keeps all that it has read.
struct Words<R> {
    source: BufReader<R>,
    bytes: Vec<u8>,
}

impl<R: Read> Words<R> {
    fn of(source: R) -> Self {
        Self {
            source: BufReader::new(source),
            bytes: Vec::new(),
        }
    }

    /// `None` if the file ends first.
    fn next(&mut self, count: usize) -> io::Result<Option<Vec<u32>>> {
        let start = self.bytes.len();
        self.bytes.resize(start + 4 * count, 0);
        match self.source.read_exact(&mut self.bytes[start..]) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            read => read?,
        }
        let from_bytes = if self.bytes.starts_with(&MAGIC_NUMBER.to_be_bytes()) {
            u32::from_be_bytes
        } else {
            u32::from_le_bytes
        };
        let (words, _) = self.bytes[start..].as_chunks();
        Ok(Some(words.iter().copied().map(from_bytes).collect()))
    }

    /// The bound of the ids, if a header and a capability come next. Code that reads or writes
    /// SPIR-V has the magic number too, and at times a whole header.
    fn header(&mut self) -> io::Result<Option<u32>> {
        const CAPABILITY: u32 = 2 << 16 | Op::Capability as u32;
        Ok(match self.next(HEADER_WORDS + 2)?.as_deref() {
            Some(&[_, version, _, bound, 0, CAPABILITY, _]) if version & !0xff00 == 1 << 16 => {
                Some(bound)
            }
            _ => None,
        })
    }

    fn instruction(&mut self) -> io::Result<Option<(u32, Vec<u32>)>> {
        let first = self.next(1)?.map_or(0, |words| words[0]);
        let length = (first >> 16) as usize;
        if length == 0 || first == MAGIC_NUMBER {
            return Ok(None);
        }
        Ok(self.next(length - 1)?.map(|rest| (first & 0xffff, rest)))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Declarations,
    /// Inside a function or a graph.
    Body,
    AfterBody,
}

/// In bytes, or `None` if no whole module is there.
fn length_of_module(words: &mut Words<impl Read>, bound: u32) -> io::Result<Option<usize>> {
    let mut part = Part::Declarations;
    let mut defined = Set::default();
    let mut called = Vec::new();
    let mut has_memory_model = false;
    let mut length = 0;
    while let Some((opcode, operands)) = words.instruction()? {
        if words.bytes.len() > MAX_BYTES {
            return Ok(None);
        }
        let result = result_of(opcode, &operands);
        if result.is_some_and(|id| id == 0 || id >= bound || !defined.insert(id)) {
            break;
        }
        let op = Op::from_u32(opcode);
        let has_known_type = operands.first().is_some_and(|ty| defined.contains(ty));
        match (part, op) {
            (Part::Body, Some(Op::FunctionEnd | Op::GraphEndARM)) => part = Part::AfterBody,
            (Part::Body, Some(Op::FunctionCall)) => called.extend(operands.get(2).copied()),
            (Part::Body, _) => {}
            (_, Some(Op::Function | Op::GraphARM)) if has_known_type => part = Part::Body,
            // These are the module's only if something follows that they describe.
            (_, Some(Op::Line | Op::NoLine | Op::GraphEntryPointARM)) => continue,
            (_, Some(Op::ExtInst | Op::ExtInstWithForwardRefsKHR)) if has_known_type => {}
            (Part::AfterBody, _) => break,
            (_, Some(Op::MemoryModel)) => has_memory_model = true,
            (_, Some(Op::EntryPoint)) => called.extend(operands.get(1).copied()),
            // Likewise names and decorations, which the program's data can look like.
            _ if result.is_none() => continue,
            _ => {}
        }
        length = words.bytes.len();
    }
    let has_all_functions = called.iter().all(|id| defined.contains(id));
    let is_whole = has_memory_model && has_all_functions && part != Part::Body;
    let is_readable = is_whole && Module::from_bytes(&words.bytes[..length]).is_ok();
    Ok(is_readable.then_some(length))
}

fn result_of(opcode: u32, operands: &[u32]) -> Option<u32> {
    let kinds = grammar::instruction(opcode)?.operands;
    let place = kinds
        .iter()
        .position(|it| it.kind == OperandKind::IdResult)?;
    operands.get(place).copied()
}
