//! A file, or a folder of files, on its way to the other machine.

use std::path::{Component, Path};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Parcel {
    /// In base 64.
    File(String),
    Folder(Vec<(String, Parcel)>),
}

impl Parcel {
    /// Of a folder, only the files directly in it.
    pub fn pack(path: &Path) -> io::Result<Self> {
        if !path.is_dir() {
            return Ok(Self::File(BASE64_STANDARD.encode(fs::read(path)?)));
        }
        let mut files = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            if entry.path().is_file() {
                files.push((
                    entry.file_name().to_string_lossy().into_owned(),
                    Self::pack(&entry.path())?,
                ));
            }
        }
        Ok(Self::Folder(files))
    }

    pub fn unpack(&self, path: &Path) -> io::Result<()> {
        match self {
            Self::File(text) => fs::write(
                path,
                BASE64_STANDARD.decode(text).map_err(io::Error::other)?,
            ),
            Self::Folder(files) => {
                fs::create_dir_all(path)?;
                files
                    .iter()
                    .try_for_each(|(name, file)| file.unpack(&path.join(inner(name)?)))
            }
        }
    }
}

/// A name from the other machine, unless it leads out of the folder that it is joined to.
pub fn inner(name: &(impl AsRef<Path> + ?Sized)) -> io::Result<&Path> {
    let path = name.as_ref();
    if path
        .components()
        .all(|part| matches!(part, Component::Normal(_)))
    {
        return Ok(path);
    }
    Err(io::Error::other(format!(
        "the other side has named the file {}",
        path.display()
    )))
}
