//! The files of the test's runs. Each run gets a folder, with its modules and its own `TMPDIR`,
//! which is removed with all that the run has left there.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::shared_files::working_folders;
use crate::case::Subject;
use crate::tools::Scratch;

pub(super) struct Workspace {
    scratch: Scratch,
    /// With this, the modules are written under that prefix instead, and stay.
    kept_prefix: Option<OsString>,
}

pub(super) struct RunFolder {
    pub path: PathBuf,
    pub temporary: PathBuf,
    pub modules: Vec<PathBuf>,
}

impl Workspace {
    pub fn new(kept_prefix: Option<OsString>) -> io::Result<Self> {
        Ok(Self {
            scratch: Scratch::new()?,
            kept_prefix,
        })
    }

    pub fn prepare(&self, run: usize, subject: &Subject) -> io::Result<RunFolder> {
        let path = self.scratch.path().join(run.to_string());
        let prefix = match &self.kept_prefix {
            Some(prefix) => prefix.clone(),
            None => path.join(unique_prefix()).into(),
        };
        let name = |index| numbered(&prefix, run, index);
        let names = match subject.archive {
            // Fossilize's programs tell the format by the name.
            Some(_) => vec![name(0).with_extension("foz")],
            None => (0..subject.modules.len()).map(name).collect(),
        };
        let folder = RunFolder {
            temporary: path.join("tmp"),
            modules: names,
            path,
        };
        fs::create_dir_all(&folder.temporary).map_err(cannot("make", &folder.temporary))?;
        if let Some(archive) = &subject.archive {
            let path = &folder.modules[0];
            let written = fs::File::create(path).and_then(|mut file| archive.write(&mut file));
            written.map_err(cannot("write the candidate", path))?;
            return Ok(folder);
        }
        for (path, module) in folder.modules.iter().zip(&subject.modules) {
            fs::write(path, module).map_err(cannot("write the candidate", path))?;
        }
        Ok(folder)
    }

    /// The files in and under the working folder that the test has named after its modules.
    pub fn litter(&self) -> Vec<PathBuf> {
        let prefix = unique_prefix();
        let entries = working_folders()
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten();
        entries
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().contains(&prefix))
            .map(|entry| entry.path())
            .collect()
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        // What cannot be removed now is tried again with the whole scratch folder.
        _ = fs::remove_dir_all(&self.path);
    }
}

/// Tests name their own files after the module's, also while another reduction runs.
fn unique_prefix() -> String {
    format!("temp_{}_", std::process::id())
}

fn numbered(prefix: &OsStr, run: usize, module: usize) -> PathBuf {
    let mut name = prefix.to_owned();
    name.push(match module {
        0 => format!("{run:04}.spv"),
        _ => format!("{run:04}-{}.spv", module + 1),
    });
    name.into()
}

/// Whether one of so many modules of some run, kept under `prefix`, would have this path.
pub fn would_keep_as(prefix: &OsStr, modules: usize, path: &Path) -> bool {
    let real = |path: &Path| {
        let folder = std::path::absolute(path)
            .ok()?
            .parent()?
            .canonicalize()
            .ok()?;
        Some(folder.join(path.file_name()?))
    };
    let Some(path) = real(path) else { return false };
    // The run's number is a string of digits somewhere in the name.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let digits = name.split(|character: char| !character.is_ascii_digit());
    let mut runs =
        digits.flat_map(|digits| (0..digits.len()).flat_map(|start| digits[start..].parse()));
    runs.any(|run| {
        let names = (0..modules).map(|module| numbered(prefix, run, module));
        let mut names = names.chain([numbered(prefix, run, 0).with_extension("foz")]);
        names.any(|name| real(&name).as_ref() == Some(&path))
    })
}

fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::other(format!("cannot {verb} {}: {error}", path.display()))
}
