//! The reduced module's file, in the format that its name asks for.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Destination, assembly};
use crate::ir::Module;
use crate::oracle::Tools;

pub struct Output {
    pub destination: Destination,
    /// Present if the output is assembly.
    disassembler: Option<Tools>,
}

impl Output {
    /// Refuses at once if `sample` could not be written there.
    pub fn open(path: &Path, tools: &Tools, sample: &Module) -> Result<Self> {
        let is_assembly = path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("spvasm"));
        let output = Self {
            destination: Destination::open(path)?,
            disassembler: is_assembly.then(|| tools.clone()),
        };
        output
            .encode(sample)
            .with_context(|| format!("cannot write {} as assembly", path.display()))?;
        Ok(output)
    }

    pub fn write(&self, module: &Module) -> Result<()> {
        self.destination.write(&self.encode(module)?)
    }

    /// If the output is the input, copies that to the first free one of `NAME.orig`, `NAME.orig.2`...
    pub fn back_up(&self, input: &Path) -> Result<Option<PathBuf>> {
        if !self.destination.is(input) {
            return Ok(None);
        }
        let original = fs::read(input)?;
        let suffixes = (1..).map(|count| {
            if count == 1 {
                ".orig".into()
            } else {
                format!(".orig.{count}")
            }
        });
        let mut names = suffixes.map(|suffix: String| beside(input, &suffix));
        let backup = names.find(|name| {
            name.symlink_metadata().is_err() || fs::read(name).is_ok_and(|bytes| bytes == original)
        });
        let backup = backup.expect("some name is free");
        Destination::open(&backup)?.write(&original)?;
        fs::set_permissions(&backup, fs::metadata(input)?.permissions())?;
        Ok(Some(backup))
    }

    /// A path beside the output, or in the working folder if the output is no file.
    pub fn path_beside(&self, suffix: &str) -> PathBuf {
        beside(
            self.destination.file().unwrap_or(Path::new("spvmin")),
            suffix,
        )
    }

    /// Writes a binary at [`Self::path_beside`].
    pub fn write_beside(&self, suffix: &str, module: &Module) -> Result<PathBuf> {
        let path = self.path_beside(suffix);
        path.parent().map(fs::create_dir_all).transpose()?;
        Destination::open(&path)?.write(&module.to_bytes())?;
        Ok(path)
    }

    fn encode(&self, module: &Module) -> Result<Vec<u8>> {
        Ok(match &self.disassembler {
            Some(tools) => assembly::disassemble(module, tools)?,
            None => module.to_bytes(),
        })
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
