//! A place to write to, checked before any work, and replaced atomically.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::draft::{Draft, Fill};
use crate::archive::Archive;
use crate::sys;

pub enum Destination {
    Stdout,
    /// A descriptor that this process was given, under a name such as `/dev/stderr`; or Windows's `NUL`.
    Inherited(PathBuf, File),
    /// A device or a pipe, which must not be replaced and can take only one version.
    Stream(PathBuf),
    File(PathBuf),
}

impl Destination {
    /// Refuses a path that cannot be written, and writes nothing yet. `-` is standard output.
    pub fn open(path: &Path) -> Result<Self> {
        Self::check(path).with_context(|| cannot_write(path))
    }

    fn check(path: &Path) -> Result<Self> {
        if path == "-" {
            return Ok(Self::Stdout);
        }
        if let Some(descriptor) = sys::open_special_file(path)? {
            return Ok(Self::Inherited(path.into(), descriptor));
        }
        let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        ensure!(!names_folder && !path.is_dir(), "it is a folder");
        sys::check_writable(path)?;
        if path.exists() && !path.is_file() {
            return Ok(Self::Stream(path.into()));
        }
        // A link stays a link.
        let path = if path.is_symlink() {
            dunce::canonicalize(path)?
        } else {
            path.into()
        };
        Draft::new(&path, &|file| file.write_all(b"\n"))?;
        Ok(Self::File(path))
    }

    /// The file that a write replaces.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            _ => None,
        }
    }

    /// Whether a write replaces the file at `other`, under whichever name.
    pub fn is(&self, other: &Path) -> bool {
        let Some(path) = self.file() else {
            return false;
        };
        std::path::absolute(path).ok() == std::path::absolute(other).ok()
            || sys::is_same_file(path, other)
    }

    /// Whether the file is in this folder, or below it. Its own folder need not exist yet.
    pub fn is_within(&self, folder: &Path) -> bool {
        let path = self.file().and_then(|path| std::path::absolute(path).ok());
        let mut ancestors = path.iter().flat_map(|path| path.ancestors());
        let nearest = ancestors.find_map(|path| path.canonicalize().ok());
        folder.is_dir()
            && nearest
                .zip(folder.canonicalize().ok())
                .is_some_and(|(nearest, folder)| nearest.starts_with(folder))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        Self::write_together(&[(self, bytes)])
    }

    pub fn write_archive(&self, archive: &Archive) -> Result<()> {
        Self::fill_together(&[(self, &|file| archive.write(file))])
    }

    pub(super) fn write_together(writes: &[(&Self, &[u8])]) -> Result<()> {
        let fill = |bytes| move |file: &mut dyn Write| file.write_all(bytes);
        let fills = Vec::from_iter(writes.iter().map(|&(to, bytes)| (to, fill(bytes))));
        let fills = fills.iter().map(|(to, fill)| (*to, fill as Fill));
        Self::fill_together(&Vec::from_iter(fills))
    }

    /// Replaces no file until all are on the disk, so that a full disk leaves a matching set.
    fn fill_together(writes: &[(&Self, Fill)]) -> Result<()> {
        let mut drafts = Vec::new();
        for &(destination, fill) in writes {
            match destination {
                Self::Stdout => {
                    let mut stdout = io::stdout().lock();
                    let written = fill(&mut stdout).and_then(|()| stdout.flush());
                    written.context("cannot write to standard output")?;
                }
                Self::Inherited(path, descriptor) => {
                    fill(&mut &*descriptor).with_context(|| cannot_write(path))?;
                }
                Self::Stream(path) => File::create(path)
                    .and_then(|mut file| fill(&mut file))
                    .with_context(|| cannot_write(path))?,
                Self::File(path) => {
                    let draft = Draft::new(path, fill).with_context(|| cannot_write(path))?;
                    draft.sync().with_context(|| cannot_write(path))?;
                    drafts.push((path, draft));
                }
            }
        }
        for (path, draft) in drafts {
            draft.commit().with_context(|| cannot_write(path))?;
        }
        Ok(())
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
