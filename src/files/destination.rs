//! A place to write to, checked before any work, and replaced atomically.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, access};
use tempfile::NamedTempFile;

pub enum Destination {
    Stdout,
    /// A device or a pipe, which must not be replaced and can take only one version.
    Stream(PathBuf),
    File(PathBuf),
}

impl Destination {
    /// Refuses a path that cannot be written, and writes nothing yet. `-` is standard output.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            if path == "-" {
                return Ok(Self::Stdout);
            }
            let existing = fs::metadata(path).ok();
            let names_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
            ensure!(
                !names_folder && !existing.as_ref().is_some_and(|data| data.is_dir()),
                "it is a folder"
            );
            match access(path, Access::WRITE_OK) {
                Ok(()) | Err(rustix::io::Errno::NOENT) => {}
                Err(error) => return Err(io::Error::from(error).into()),
            }
            if existing.is_some_and(|data| !data.is_file()) {
                return Ok(Self::Stream(path.into()));
            }
            // A link stays a link.
            let path = if path.is_symlink() {
                fs::canonicalize(path)?
            } else {
                path.into()
            };
            draft_beside(&path)?.write_all(b"\n")?;
            Ok(Self::File(path))
        };
        open().with_context(|| format!("cannot write {}", path.display()))
    }

    /// The file that a write replaces.
    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self {
            Some(path)
        } else {
            None
        }
    }

    /// Whether a write replaces the file at `other`, under whichever name.
    pub fn is(&self, other: &Path) -> bool {
        let identity = |path: &Path| fs::metadata(path).ok().map(|data| (data.dev(), data.ino()));
        let absolute = |path: &Path| std::path::absolute(path).ok();
        self.file().is_some_and(|path| {
            absolute(path) == absolute(other)
                || identity(path).is_some_and(|own| Some(own) == identity(other))
        })
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Stdout => {
                let mut stdout = io::stdout().lock();
                stdout
                    .write_all(bytes)
                    .and_then(|()| stdout.flush())
                    .context("cannot write to standard output")
            }
            Self::Stream(path) => {
                fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
            }
            Self::File(path) => {
                replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
            }
        }
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = draft_beside(path)?;
    draft.as_file().write_all(bytes)?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    // Some file systems report a full disk only now, and a driver crash can take the machine down.
    draft.as_file().sync_data()?;
    draft.persist(path)?;
    Ok(())
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path
        .parent()
        .filter(|folder| *folder != "")
        .unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new()
        .prefix(".spvmin-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder);
    // The error's own text names the draft, which means nothing to the user.
    draft.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            io::Error::other(format!("the folder {} does not exist", folder.display()))
        }
        kind => kind.into(),
    })
}
