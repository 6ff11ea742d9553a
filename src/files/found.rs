//! The modules that were found inside another kind of file.

use std::fmt;

use anyhow::{Context, Result};

use super::assembly;
use crate::ir::Module;
use crate::tools::{Cancel, Tools};

/// An error lists no more modules than this.
const MOST_LISTED: usize = 12;

pub(super) enum Pasted {
    /// As bytes: a string in it is part of the module, whether or not it is UTF-8.
    Assembly(Vec<u8>),
    Binary(Vec<u8>),
}

pub struct Found {
    /// Where it is in its file, such as `byte 4096` or `[VsSpirv]`.
    pub(super) place: String,
    pub(super) module: Pasted,
}

impl Found {
    pub fn module(&self, tools: &Tools, cancel: &Cancel) -> Result<Module> {
        let decode = || match &self.module {
            Pasted::Assembly(source) => {
                let binary = assembly::assemble(source, tools, cancel)?;
                anyhow::Ok(Module::from_bytes(&binary)?)
            }
            Pasted::Binary(binary) => Ok(Module::from_bytes(binary)?),
        };
        decode().with_context(|| format!("the module at {}", self.place))
    }
}

impl fmt::Display for Found {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "at {}", self.place)?;
        let Pasted::Binary(binary) = &self.module else {
            return Ok(());
        };
        write!(out, ": {} bytes", binary.len())?;
        if let Ok(module) = Module::from_bytes(binary)
            && let Some(entry) = module
                .insts()
                .iter()
                .find(|it| it.entry_function().is_some())
            && let Some(stage) = entry.execution_model()
        {
            write!(out, ", {stage:?} {:?}", entry.text())?;
        }
        Ok(())
    }
}

/// The error for a file that has more modules than one. It holds them, for a caller that takes all.
pub struct Several(pub Vec<Found>);

impl std::error::Error for Several {}

impl fmt::Debug for Several {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl fmt::Display for Several {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let count = self.0.len();
        write!(
            out,
            "it holds {count} modules; `spvmin apply FILE -o FOLDER` takes them all out"
        )?;
        for (index, found) in self.0.iter().enumerate().take(MOST_LISTED) {
            write!(out, "\n  {} {found}", index + 1)?;
        }
        if count > MOST_LISTED {
            write!(out, "\n  and {} more", count - MOST_LISTED)?;
        }
        Ok(())
    }
}

/// The one module, if there is any.
pub(super) fn only(mut found: Vec<Found>) -> Result<Option<Pasted>, Several> {
    if found.len() > 1 {
        return Err(Several(found));
    }
    Ok(found.pop().map(|found| found.module))
}
