//! The strings of a module that may say something about its author.

use std::ops::Range;

use spirv::Op;

use super::Facts;
use crate::ir::{Inst, grammar};

/// What scrubbing writes over a string's bytes.
pub const FILLER: u8 = b'x';

/// A string with at least one line that is not neutral.
pub struct Secret<'a> {
    pub inst: &'a Inst,
    /// Which of the instruction's strings it is.
    pub index: usize,
    pub bytes: Vec<u8>,
    /// Where those lines are in `bytes`.
    pub lines: Vec<Range<usize>>,
}

impl Facts {
    pub fn secrets(&self) -> impl Iterator<Item = Secret<'_>> {
        self.insts().iter().flat_map(|inst| {
            inst.strings()
                .enumerate()
                .filter_map(move |(index, bytes)| {
                    let mut start = 0;
                    let lines = bytes.split(|&byte| byte == b'\n').filter_map(|line| {
                        start += line.len() + 1;
                        (!is_neutral(line)).then(|| start - line.len() - 1..start - 1)
                    });
                    let lines: Vec<_> = lines.collect();
                    (!lines.is_empty() && !is_standard_name(inst)).then_some(Secret {
                        inst,
                        index,
                        bytes,
                        lines,
                    })
                })
        })
    }
}

/// Nothing, `main`, or filler with perhaps a number that keeps it unique.
fn is_neutral(line: &[u8]) -> bool {
    let filled = line.iter().take_while(|&&byte| byte == FILLER).count();
    line.is_empty()
        || line == b"main"
        || (filled > 0 && line[filled..].iter().all(u8::is_ascii_digit))
}

fn is_standard_name(inst: &Inst) -> bool {
    match inst.op() {
        Op::Extension => inst.text().starts_with("SPV_"),
        Op::ExtInstImport => grammar::is_known_set(&inst.text()),
        _ => false,
    }
}
