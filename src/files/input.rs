//! Reads a module from binary, assembly, a list of numbers or a test script, as people save and
//! paste them. The contents decide, not the name.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::pasted::{self, Pasted};
use super::script::{self, Script, is_script};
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

/// It does not look into a pipe, which can be read only once.
pub fn is_script_file(path: &Path) -> bool {
    let mut head = Vec::new();
    let read = |file: File| file.take(script::HEAD_BYTES as u64).read_to_end(&mut head);
    path.is_file() && File::open(path).and_then(read).is_ok() && is_script(&head)
}

/// A file's contents. Reading may wait on a pipe, and making a module of them may run the assembler,
/// so a caller that catches signals starts to do so between the two.
pub struct InputFile {
    name: String,
    bytes: Vec<u8>,
    /// `None` for a pipe.
    folder: Option<PathBuf>,
}

impl InputFile {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let bytes = read_limited(path).context(name.clone())?;
        let mut folder = None;
        if path != "-" && path.is_file() {
            folder = std::path::absolute(path)?.parent().map(PathBuf::from);
        }
        Ok(Self {
            name,
            bytes,
            folder,
        })
    }

    pub fn is_script(&self) -> bool {
        is_script(&self.bytes)
    }

    pub fn script(&self, tools: &Tools, cancel: &Cancel) -> Result<Script> {
        let folder = self.folder.as_deref();
        script::read(&self.name, &self.bytes, folder, tools, cancel).context(self.name.clone())
    }

    pub fn module(self, tools: &Tools, cancel: &Cancel) -> Result<Module> {
        let name = self.name.clone();
        Module::from_bytes(&self.binary(tools, cancel)?).context(name)
    }

    fn binary(self, tools: &Tools, cancel: &Cancel) -> Result<Vec<u8>> {
        if self.is_script() {
            let script = self.script(tools, cancel)?;
            return Ok(script.module().context(self.name)?.to_bytes());
        }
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
    if bytes.len() > MAX_BYTES && foreign::is_program(&bytes) && path.is_file() {
        return pasted::module_in_large_program(File::open(path)?);
    }
    ensure!(
        bytes.len() <= MAX_BYTES,
        "larger than the limit of {} MiB",
        MAX_BYTES >> 20
    );
    Ok(bytes)
}
