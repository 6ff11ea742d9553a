//! Reads a module from binary, assembly or a list of numbers, as people save and paste them.
//! The contents decide, not the name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::pasted::{self, Pasted};
use super::{assembly, foreign};
use crate::ir::{self, MAX_BYTES, Module};
use crate::tools::{Cancel, Tools};

/// The path `-` is standard input.
pub fn read_module(path: &Path, tools: &Tools, cancel: &Cancel) -> Result<Module> {
    InputFile::read(path)?.module(tools, cancel)
}

/// The same module as a binary, which is whole but not decoded.
pub fn read_binary(path: &Path, tools: &Tools, cancel: &Cancel) -> Result<Vec<u8>> {
    InputFile::read(path)?.binary(tools, cancel)
}

/// A file's contents. Reading may wait on a pipe, and making a module of them may run the assembler,
/// so a caller that catches signals starts to do so between the two.
pub struct InputFile {
    name: String,
    bytes: Vec<u8>,
}

impl InputFile {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let bytes = read_limited(path).context(name.clone())?;
        Ok(Self { name, bytes })
    }

    pub fn module(self, tools: &Tools, cancel: &Cancel) -> Result<Module> {
        let name = self.name.clone();
        Module::from_bytes(&self.binary(tools, cancel)?).context(name)
    }

    fn binary(self, tools: &Tools, cancel: &Cancel) -> Result<Vec<u8>> {
        to_binary(self.bytes, tools, cancel).context(self.name)
    }
}

fn to_binary(bytes: Vec<u8>, tools: &Tools, cancel: &Cancel) -> Result<Vec<u8>> {
    let binary = if bytes.is_empty() || ir::is_binary(&bytes) {
        if let Some(cause) = foreign::damage(&bytes) {
            bail!("{cause}");
        }
        bytes
    } else if let Some(what) = foreign::by_signature(&bytes) {
        bail!("not SPIR-V: {what}");
    } else {
        match pasted::module_in(&bytes)? {
            Pasted::Assembly(source) => assembly::assemble(&source, tools, cancel)?,
            Pasted::Binary(binary) => binary,
        }
    };
    ir::check_whole(&binary)?;
    Ok(binary)
}

fn read_limited(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_BYTES,
        "larger than the limit of {} MiB",
        MAX_BYTES >> 20
    );
    Ok(bytes)
}
