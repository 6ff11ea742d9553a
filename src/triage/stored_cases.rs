//! The cases under `state/`. Each goes by its digest, and has these files:
//!
//! | Extension | Holds |
//! |---|---|
//! | `spv`, or `foz` | The module, or the archive |
//! | `2.spv` | The other module of a draw |
//! | `args` | The command's arguments, if those are reduced |
//! | `run` | What it runs on, if that came with it |

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::archive::Archive;
use crate::case::{Arguments, Case, Subject};
use crate::files::Destination;
use crate::ir::Module;
use crate::plan::{RunSettings, Test};
use crate::sys;
use crate::tools::Digest;

const MODULES: [&str; 2] = ["spv", "2.spv"];
/// The files without which a case would run on something else.
pub const OF_A_RUN: [&str; 2] = ["run", MODULES[1]];

pub fn path(folder: &Path, digest: Digest, extension: &str) -> PathBuf {
    folder.join(format!("{digest:032x}.{extension}"))
}

/// Where the module or the archive with this digest is, if it has been stored.
pub fn main_file(folder: &Path, digest: Digest) -> PathBuf {
    let is_archive = path(folder, digest, "foz").exists();
    path(folder, digest, if is_archive { "foz" } else { MODULES[0] })
}

/// The main file comes last, so that a case is whole if it has that.
pub fn write(folder: &Path, digest: Digest, subject: &Subject) -> Result<()> {
    let open = |extension| Destination::open(&path(folder, digest, extension));
    if let Some(args) = &subject.args {
        // As bytes, since serde spells an `OsString` differently on each system.
        let args = Vec::from_iter(args.iter().map(|arg| arg.as_encoded_bytes()));
        open("args")?.write(&serde_json::to_vec(&args)?)?;
    }
    // The run on which it was seen to fail may be there already.
    if let Some(run) = &subject.run
        && subject.is_run_own
        && !path(folder, digest, "run").exists()
    {
        write_run(folder, digest, run)?;
    }
    if let Some(archive) = &subject.archive {
        return open("foz")?.write_archive(archive);
    }
    for (module, extension) in subject.modules.iter().zip(MODULES).rev() {
        open(extension)?.write(module)?;
    }
    Ok(())
}

pub fn write_run(folder: &Path, digest: Digest, run: &RunSettings) -> Result<()> {
    Destination::open(&path(folder, digest, "run"))?.write(&serde_json::to_vec(run)?)
}

/// `main_file` may be in the state of another night.
pub fn read(main_file: &Path, test: &Test) -> Result<Case> {
    let beside = |extension| Some(main_file.with_extension(extension)).filter(|it| it.exists());
    let read = || {
        let mut case = match beside("foz") {
            Some(path) => Case::of_archive(Archive::open(&[&path], &|_| {})?),
            None => Case::of_module(Module::from_bytes(&fs::read(main_file)?)?),
        };
        if let Some(path) = beside(MODULES[1]) {
            case.modules.push(Module::from_bytes(&fs::read(path)?)?);
        }
        if let Some(path) = beside("args") {
            let args: Vec<Vec<u8>> = serde_json::from_slice(&fs::read(path)?)?;
            let args = Vec::from_iter(args.into_iter().map(sys::os_string));
            case.arguments = Some(Arguments::new(test.users_args_in(&args), 1));
        }
        if let Some(path) = beside("run") {
            case.own_run = Some(serde_json::from_slice(&fs::read(path)?)?);
        }
        anyhow::Ok(case)
    };
    read().with_context(|| format!("cannot read {}", main_file.display()))
}
