//! The files of the result, each in the format that its name asks for.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Contents, Destination, assembly, read_module};
use crate::archive::Archive;
use crate::ir::Module;
use crate::tools::{Cancel, Tools};

pub struct Output {
    /// One for each module.
    destinations: Vec<(Destination, Format)>,
    /// Where there are several, their folder.
    folder: Option<PathBuf>,
    tools: Tools,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Binary,
    Assembly,
    Archive,
    Script,
}

pub fn is_archive_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("foz"))
}

pub fn is_script_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("amber"))
}

impl Output {
    /// For one input, `path` is a file. For several it is a script, or a folder, which gets each under its
    /// input's name, and is made if need be. Refuses at once if `samples` could not be written.
    pub fn open(
        path: &Path,
        inputs: &[PathBuf],
        samples: &[Module],
        tools: &Tools,
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut output = Self {
            destinations: Vec::new(),
            folder: None,
            tools: tools.clone(),
        };
        let mut paths = vec![PathBuf::from(path)];
        if inputs.len() > 1 && !is_script_name(path) {
            paths = paths_in_folder(path, inputs)?;
            output.folder = Some(path.into());
        }
        for (path, sample) in paths.iter().zip(samples) {
            let format = match path.extension() {
                Some(end) if end.eq_ignore_ascii_case("spvasm") => Format::Assembly,
                _ if output.folder.is_none() && is_script_name(path) => Format::Script,
                _ => Format::Binary,
            };
            output.destinations.push((Destination::open(path)?, format));
            output
                .encode(sample, format, cancel)
                .with_context(|| format!("cannot write {} as assembly", path.display()))?;
        }
        Ok(output)
    }

    /// One file, however many the input has.
    pub fn open_archive(path: &Path) -> Result<Self> {
        Ok(Self {
            destinations: vec![(Destination::open(path)?, Format::Archive)],
            folder: None,
            tools: Tools::default(),
        })
    }

    /// The file or the folder. `None` for a stream, which can take only one version.
    pub fn path(&self) -> Option<&Path> {
        self.folder.as_deref().or(self.destinations[0].0.file())
    }

    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.destinations.iter().map(|(destination, _)| destination)
    }

    /// Whether a write replaces the file at `path`.
    pub fn replaces(&self, path: &Path) -> bool {
        self.destinations().any(|destination| destination.is(path))
    }

    pub fn write_archive(&self, archive: &Archive) -> Result<()> {
        self.destinations[0].0.write_archive(archive)
    }

    pub fn write(&self, contents: &Contents, cancel: &Cancel) -> Result<()> {
        let modules = match contents {
            Contents::Modules(modules) => &modules[..],
            Contents::Archive(archive) => return self.write_archive(archive),
            Contents::Script(modules, text) => match self.script_beside() {
                None => return self.destinations[0].0.write(text.as_bytes()),
                Some(path) => {
                    Destination::open(&path)?.write(text.as_bytes())?;
                    // Of a draw, the fragment shader.
                    &modules[modules.len() - 1..]
                }
            },
        };
        let mut encoded = Vec::new();
        for (module, &(_, format)) in modules.iter().zip(&self.destinations) {
            encoded.push(self.encode(module, format, cancel)?);
        }
        let writes = self.destinations().zip(encoded.iter().map(Vec::as_slice));
        Destination::write_together(&Vec::from_iter(writes))
    }

    /// Where a script goes, unless the output is one.
    pub fn script_beside(&self) -> Option<PathBuf> {
        (self.destinations[0].1 != Format::Script).then(|| self.path_beside(".amber"))
    }

    /// What the files hold now, if each is of its format.
    pub fn read(&self, cancel: &Cancel) -> Option<Contents> {
        if let [(destination, Format::Archive)] = &self.destinations[..] {
            let archive = Archive::open(&[destination.file()?], &|_| {});
            return archive.ok().map(Contents::Archive);
        }
        self.destinations()
            .map(|destination| read_module(destination.file()?, &self.tools, cancel).ok())
            .collect::<Option<_>>()
            .map(Contents::Modules)
    }

    /// If a write would replace the input, copies that to the first free one of its [`backups`].
    pub fn back_up(&self, input: &Path) -> Result<Option<PathBuf>> {
        if !self.replaces(input) {
            return Ok(None);
        }
        let original = fs::read(input)?;
        let is_free = |name: &PathBuf| {
            name.symlink_metadata().is_err() || fs::read(name).is_ok_and(|bytes| bytes == original)
        };
        let backup = backups(input).find(is_free).expect("some name is free");
        Destination::open(&backup)?.write(&original)?;
        fs::set_permissions(&backup, fs::metadata(input)?.permissions())?;
        Ok(Some(backup))
    }

    /// A path beside the output file, in the output folder, or else in the working folder.
    pub fn path_beside(&self, suffix: &str) -> PathBuf {
        match &self.folder {
            Some(folder) => folder.join(format!("spvmin{suffix}")),
            None => with_suffix(self.path().unwrap_or(Path::new("spvmin")), suffix),
        }
    }

    /// Writes modules other than the result, as binaries, at [`Self::path_beside`]. One module gets
    /// `.spv` after that; several go into a folder of that name, and an archive or a script gets its own ending. Returns
    /// the path.
    pub fn write_beside(&self, suffix: &str, contents: &Contents) -> Result<PathBuf> {
        let open = |path: &Path| {
            path.parent().map(fs::create_dir_all).transpose()?;
            Destination::open(path)
        };
        let modules = match contents {
            Contents::Modules(modules) => modules,
            Contents::Archive(archive) => {
                let path = self.path_beside(&format!("{suffix}.foz"));
                open(&path)?.write_archive(archive)?;
                return Ok(path);
            }
            Contents::Script(_, text) => {
                let path = self.path_beside(&format!("{suffix}.amber"));
                open(&path)?.write(text.as_bytes())?;
                return Ok(path);
            }
        };
        let place = match self.folder {
            Some(_) => self.path_beside(suffix),
            None => self.path_beside(&format!("{suffix}.spv")),
        };
        for (module, destination) in modules.iter().zip(self.destinations()) {
            let file = match destination.file().and_then(Path::file_name) {
                Some(name) if self.folder.is_some() => open(&place.join(name))?,
                _ => open(&place)?,
            };
            file.write(&module.to_bytes())?;
        }
        Ok(place)
    }

    fn encode(&self, module: &Module, format: Format, cancel: &Cancel) -> Result<Vec<u8>> {
        Ok(match format {
            Format::Assembly => assembly::disassemble(module, &self.tools, cancel)?,
            Format::Binary | Format::Archive | Format::Script => module.to_bytes(),
        })
    }
}

/// The names under which an input is kept if the output replaces it: `NAME.orig`, `NAME.orig.2`...
pub fn backups(input: &Path) -> impl Iterator<Item = PathBuf> {
    (1..).map(|count| match count {
        1 => with_suffix(input, ".orig"),
        _ => with_suffix(input, &format!(".orig.{count}")),
    })
}

fn paths_in_folder(folder: &Path, inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let shown = folder.display();
    ensure!(
        folder != "-" && (folder.is_dir() || !folder.exists()),
        "with several modules the output is a folder, and {shown} is none"
    );
    let mut paths = Vec::new();
    for input in inputs {
        ensure!(
            input != "-",
            "with several modules each needs a name, and standard input has none"
        );
        let name = input.file_name().unwrap_or_default();
        let path = folder.join(name);
        ensure!(
            !paths.contains(&path),
            "two inputs are called {}, and {shown} can hold only one; rename the other",
            name.display()
        );
        paths.push(path);
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {shown}"))?;
    Ok(paths)
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
