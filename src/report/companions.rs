//! The files that the command names: a wrapper script, its settings, another shader. A report
//! carries copies, so that it reproduces on a machine that has none of them.
//!
//! The copies are laid out as the working folder was, so a relative path still finds its file.
//! A file that is named by any other path goes to `outside/N/`, with one N for each folder, and the
//! command is given its new place. A copied script is searched for the files that it names in turn.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use regex::bytes::Captures;

use super::folder::{COMPANIONS, Files};
use crate::sys;
use crate::tools::{TOKEN, is_own_program, stamp};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 64;

#[derive(Default)]
pub struct Companions {
    /// By their places in the folder of copies.
    copies: BTreeMap<PathBuf, Copy>,
    /// The paths that the command must be given anew, each with its place.
    moved: Vec<(PathBuf, PathBuf)>,
    /// What the command names and the report lacks, each with the reason.
    left_behind: BTreeMap<PathBuf, &'static str>,
    /// Folders among the copies in which the command writes.
    output_folders: Vec<PathBuf>,
    /// The real folder of each `outside/N`.
    outside: Vec<PathBuf>,
}

struct Copy {
    contents: Vec<u8>,
    is_executable: bool,
}

/// What decides whether a file is copied.
pub struct Policy<'a> {
    /// A file that has changed since then is one that the command writes.
    pub first_run: SystemTime,
    /// Whether a file with this place and these contents must stay out of the report.
    pub is_private: &'a dyn Fn(&Path, &[u8]) -> bool,
}

impl Companions {
    pub fn of(words: &[Vec<u8>], policy: &Policy) -> Self {
        let mut companions = Self::default();
        for (index, word) in words.iter().enumerate() {
            // A bare first word is looked for on PATH.
            if index == 0 && !sys::has_folder(word) {
                continue;
            }
            let whole = path_of(word);
            // Whoever has the report has a spvmin of their own.
            if is_own_program(&whole) {
                continue;
            }
            if whole.exists() {
                companions.add_named(&whole, policy);
            } else {
                paths_in(word).for_each(|path| companions.add_named(&path, policy));
            }
        }
        companions
    }

    /// Whether the command still needs the working folder in which it was run.
    pub fn needs_working_folder(&self) -> bool {
        self.left_behind.keys().any(|path| path.is_relative())
    }

    /// The text of the copied scripts.
    pub fn scripts(&self) -> impl Iterator<Item = &[u8]> {
        let scripts = self.copies.values().filter(|copy| copy.is_script());
        scripts.map(|copy| &copy.contents[..])
    }

    /// Whether the command names no file at all.
    pub fn is_empty(&self) -> bool {
        !self.has_files() && self.left_behind.is_empty()
    }

    pub fn has_files(&self) -> bool {
        !self.copies.is_empty() || !self.output_folders.is_empty()
    }

    /// The word with each path that has moved in its new place, below `folder`.
    pub fn relocate(&self, word: &[u8], folder: &str) -> Vec<u8> {
        let new_path = |old: &[u8]| {
            let (_, place) = self.moved.iter().find(|(path, _)| *path == path_of(old))?;
            let path = Path::new(folder).join(place);
            Some(path.into_os_string().into_encoded_bytes())
        };
        let in_token = |token: &Captures| new_path(&token[0]).unwrap_or_else(|| token[0].to_vec());
        new_path(word).unwrap_or_else(|| TOKEN.replace_all(word, in_token).into_owned())
    }

    pub fn add_to(&self, files: &mut Files) {
        for (place, copy) in &self.copies {
            let name = Path::new(COMPANIONS).join(place);
            if copy.is_executable {
                files.add_executable(name, &copy.contents[..]);
            } else {
                files.add(name, &copy.contents[..]);
            }
        }
        for folder in &self.output_folders {
            files.add_folder(Path::new(COMPANIONS).join(folder));
        }
    }

    /// A line for each copy.
    pub fn copied(&self) -> String {
        let line = |place: &PathBuf| format!("{}\n", place.display());
        self.copies.keys().map(line).collect()
    }

    /// A line for each file that is left behind.
    pub fn not_copied(&self) -> String {
        let line = |(path, reason): (&PathBuf, _)| format!("{}: {reason}\n", path.display());
        String::from_iter(self.left_behind.iter().map(line))
    }

    pub fn warnings(&self, is_scrubbed: bool) -> Vec<String> {
        let list =
            |lines: String| String::from_iter(lines.lines().map(|line| format!("\n    {line}")));
        let mut warnings = Vec::new();
        if is_scrubbed && !self.copies.is_empty() {
            warnings.push(format!(
                "the report has unchanged copies of files that the command names; read them before you share it:{}",
                list(self.copied())
            ));
        }
        if !self.left_behind.is_empty() {
            warnings.push(format!(
                "the report lacks some of what the command names:{}",
                list(self.not_copied())
            ));
        }
        warnings
    }

    fn add_named(&mut self, path: &Path, policy: &Policy) {
        if sys::is_system_path(path) || path.file_name().is_none() || !path.exists() {
            return;
        }
        if !path.is_file() {
            self.left_behind.insert(path.into(), "it is a folder");
            return;
        }
        let place = below(path).unwrap_or_else(|| self.place_outside(path));
        let since_first_run = |time| (policy.first_run..=SystemTime::now()).contains(&time);
        let is_output = stamp(path).is_some_and(|(_, time)| since_first_run(time));
        if is_output && !(policy.is_private)(&place, &[]) {
            self.output_folders
                .extend(place.parent().map(Path::to_path_buf));
        } else if is_output || !self.copy(path, &place, policy) {
            return;
        }
        if below(path).is_none() {
            self.moved.push((path.into(), place));
        }
    }

    fn place_outside(&mut self, path: &Path) -> PathBuf {
        let folder = path.parent().unwrap_or(path);
        let known = self.outside.iter().position(|other| other == folder);
        let number = known.unwrap_or_else(|| {
            self.outside.push(folder.into());
            self.outside.len() - 1
        });
        Path::new("outside")
            .join(number.to_string())
            .join(path.file_name().unwrap_or_default())
    }

    /// Copies a file with those that it names, and says whether it could.
    fn copy(&mut self, path: &Path, place: &Path, policy: &Policy) -> bool {
        if self.copies.contains_key(place) {
            return true;
        }
        let copy = match self.read(path, place, policy) {
            Ok(copy) => copy,
            Err(reason) => {
                self.left_behind.insert(path.into(), reason);
                return false;
            }
        };
        let is_python = path.extension().is_some_and(|extension| extension == "py");
        let mut named: Vec<PathBuf> = Vec::new();
        if copy.is_script() || is_python {
            named.extend(paths_in(&copy.contents));
        }
        // `import helper` names helper.py.
        if is_python {
            named.extend(paths_in(&copy.contents).map(|name| name.with_extension("py")));
        }
        self.copies.insert(place.into(), copy);
        for name in named {
            // In `"$(dirname "$0")/helper"` and `$here/helper`, the name follows the script's folder.
            // So it does in a batch file's `%~dp0helper`.
            let bytes = name.as_os_str().as_encoded_bytes();
            let beside: PathBuf = path_of(bytes.strip_prefix(b"%~dp0").unwrap_or(bytes))
                .components()
                .skip_while(|part| {
                    *part == Component::RootDir
                        || part.as_os_str().as_encoded_bytes().starts_with(b"$")
                })
                .collect();
            let from_working = below(&name).map(|name| (name.clone(), name));
            let from_script = below(&beside)
                .map(|name| (path.with_file_name(&name), place.with_file_name(&name)));
            for (path, place) in from_working.into_iter().chain(from_script) {
                let is_input = stamp(&path).is_some_and(|(_, time)| time < policy.first_run);
                if is_input {
                    self.copy(&path, &place, policy);
                }
            }
            if name.is_absolute() && name.is_file() && !sys::is_system_path(&name) {
                self.left_behind
                    .insert(name, "a script names it by its full path");
            }
        }
        true
    }

    fn read(&self, path: &Path, place: &Path, policy: &Policy) -> Result<Copy, &'static str> {
        let unreadable = |_| "it cannot be read";
        let metadata = fs::metadata(path).map_err(unreadable)?;
        if metadata.len() > MAX_FILE_BYTES || self.copies.len() >= MAX_FILES {
            return Err("it would make the report too large");
        }
        let copy = Copy {
            contents: fs::read(path).map_err(unreadable)?,
            is_executable: sys::is_executable(path),
        };
        let name = path.file_name().unwrap_or_default();
        let is_hidden = name.as_encoded_bytes().starts_with(b".");
        let has_key = || copy.contents.windows(11).any(|it| it == b"PRIVATE KEY");
        if copy.is_executable && copy.contents.contains(&0) {
            Err("it is a compiled program")
        } else if is_hidden || has_key() {
            Err("it may hold a key or a password")
        } else if (policy.is_private)(place, &copy.contents) {
            Err("it cannot be scrubbed")
        } else {
            Ok(copy)
        }
    }
}

impl Copy {
    fn is_script(&self) -> bool {
        self.is_executable || self.contents.starts_with(b"#!")
    }
}

fn path_of(bytes: &[u8]) -> PathBuf {
    sys::os_string(bytes.to_vec()).into()
}

fn paths_in(text: &[u8]) -> impl Iterator<Item = PathBuf> {
    TOKEN.find_iter(text).map(|token| path_of(token.as_bytes()))
}

/// The path without any `./`, if it is relative and stays below where it starts.
fn below(path: &Path) -> Option<PathBuf> {
    let mut names = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => names.push(name),
            Component::CurDir => {}
            _ => return None,
        }
    }
    names.file_name().is_some().then_some(names)
}
