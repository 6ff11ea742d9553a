//! The files that a report copies, so that it reproduces on a machine that has none of them: the
//! scripts that the command runs, and the data that the command itself names. A file that a script
//! only sources or reads is where people keep their settings, so it is listed and not copied.
//!
//! The copies are laid out as the working folder was, so a relative path still finds its file.
//! A file that is named by any other path goes to `outside/N/`, with one N for each folder, and the
//! command is given its new place. A copied script is searched for the scripts that it runs in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use regex::bytes::Captures;

use super::folder::{COMPANIONS, Files};
use super::privacy::{Privacy, is_credential_name};
use super::scripts::{Kind, imported_by, run_by, sourced_by, without_comments};
use crate::plan::SCRIPT_EXTENSIONS;
use crate::sys;
use crate::tools::{TOKEN, is_own_program, stamp};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 64;
/// A file that is left out is searched for private values only up to this size.
const MAX_SETTINGS_BYTES: u64 = 64 << 10;

const KEY_EXTENSIONS: [&str; 7] = ["env", "jks", "key", "lic", "p12", "pem", "pfx"];
const ONLY_READ: &str = "a script only sources or reads it";

#[derive(Default)]
pub struct Companions {
    /// By their places in the folder of copies.
    copies: BTreeMap<PathBuf, Copy>,
    /// The places of those from which something private has been taken.
    edited: BTreeSet<PathBuf>,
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
    kind: Kind,
}

/// What decides whether a file is copied.
pub struct Policy<'a> {
    /// A file that has changed since then is one that the command writes.
    pub first_run: SystemTime,
    pub privacy: &'a Privacy,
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
                continue;
            }
            let sourced = sourced_by(&String::from_utf8_lossy(word));
            for path in paths_in(word) {
                if is_among(&path, &sourced) && path.is_file() {
                    companions.left_behind.insert(path, ONLY_READ);
                } else {
                    companions.add_named(&path, policy);
                }
            }
        }
        companions
    }

    /// Has `privacy` learn from the files, whether they are copied or not.
    pub fn teach(&self, privacy: &mut Privacy) {
        for copy in self.copies.values().filter(|copy| copy.is_text()) {
            privacy.learn_copy(&String::from_utf8_lossy(&copy.contents), copy.kind);
        }
        for path in self.left_behind.keys() {
            privacy.learn_path(&path.to_string_lossy());
            if stamp(path).is_some_and(|(size, _)| size <= MAX_SETTINGS_BYTES)
                && let Ok(text) = fs::read_to_string(path)
            {
                privacy.learn_left_out(&text);
            }
        }
    }

    /// The copies that have variables in them, and that no shell reads.
    pub fn templates(&self) -> Vec<&Path> {
        let is_template = |place: &&PathBuf| self.copies[*place].kind != Kind::ShellScript;
        Vec::from_iter(self.edited.iter().filter(is_template).map(PathBuf::as_path))
    }

    /// Has `edit` take what is private out of each copy that is text.
    pub fn edit_copies(&mut self, mut edit: impl FnMut(&[u8], Kind) -> Vec<u8>) {
        for (place, copy) in self.copies.iter_mut().filter(|(_, copy)| copy.is_text()) {
            let contents = edit(&copy.contents, copy.kind);
            if contents != copy.contents {
                copy.contents = contents;
                self.edited.insert(place.clone());
            }
        }
    }

    /// What the command needs from the working folder in which it was run.
    pub fn left_in_working_folder(&self) -> impl Iterator<Item = &PathBuf> {
        self.left_behind.keys().filter(|path| path.is_relative())
    }

    /// The text of the copied scripts.
    pub fn scripts(&self) -> impl Iterator<Item = &[u8]> {
        let scripts = self.copies.values().filter(|copy| copy.kind != Kind::Data);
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
        let line = |place: &PathBuf| match self.edited.contains(place) {
            true => format!(
                "{}: with ${{NAME:?}} for each private part\n",
                place.display()
            ),
            false => format!("{}\n", place.display()),
        };
        self.copies.keys().map(line).collect()
    }

    /// A line for each file that is left behind.
    pub fn not_copied(&self) -> String {
        let line = |(path, reason): (&PathBuf, _)| format!("{}: {reason}\n", path.display());
        String::from_iter(self.left_behind.iter().map(line))
    }

    fn add_named(&mut self, path: &Path, policy: &Policy) {
        let is_named = path.file_name().is_some() && !policy.privacy.is_secret(path);
        if sys::is_system_path(path) || !is_named || !path.exists() {
            return;
        }
        if !path.is_file() {
            self.left_behind.insert(path.into(), "it is a folder");
            return;
        }
        let place = below(path).unwrap_or_else(|| self.place_outside(path));
        let since_first_run = |time| (policy.first_run..=SystemTime::now()).contains(&time);
        let is_output = stamp(path).is_some_and(|(_, time)| since_first_run(time));
        if is_output && !policy.privacy.withholds(&place, &[]) {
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

    /// Copies a file with the scripts that it runs, and says whether it could.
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
        let (text, kind) = (
            String::from_utf8_lossy(&copy.contents).into_owned(),
            copy.kind,
        );
        self.copies.insert(place.into(), copy);
        // Another script may have only read it.
        self.left_behind
            .retain(|other, _| !sys::is_same_file(other, path));
        if kind != Kind::Data {
            self.follow(path, place, &without_comments(&text), kind, policy);
        }
        true
    }

    /// Copies or lists each file that a script names.
    fn follow(&mut self, script: &Path, place: &Path, code: &str, kind: Kind, policy: &Policy) {
        let run = run_by(code, kind);
        let imports = match kind {
            Kind::OtherScript => BTreeSet::from_iter(imported_by(code)),
            _ => BTreeSet::new(),
        };
        for name in paths_in(code.as_bytes()).chain(imports.iter().map(PathBuf::from)) {
            let from_working = below(&name).map(|name| (name.clone(), name));
            let from_script = below(&beside_script(&name))
                .map(|name| (script.with_file_name(&name), place.with_file_name(&name)));
            for (path, place) in from_working.into_iter().chain(from_script) {
                let is_input = stamp(&path).is_some_and(|(_, time)| time < policy.first_run);
                if !is_input || self.copies.contains_key(&place) {
                    continue;
                }
                let is_run = is_among(&name, &run) && is_program(&path);
                if is_run || (is_among(&name, &imports) && has_functions(&path)) {
                    self.copy(&path, &place, policy);
                } else {
                    self.left_behind.entry(path).or_insert(ONLY_READ);
                }
            }
            if below(&name).is_none() && name.is_file() && !sys::is_system_path(&name) {
                self.left_behind
                    .insert(name, "a script names it in another folder");
            }
        }
    }

    fn read(&self, path: &Path, place: &Path, policy: &Policy) -> Result<Copy, &'static str> {
        let unreadable = |_| "it cannot be read";
        let metadata = fs::metadata(path).map_err(unreadable)?;
        if metadata.len() > MAX_FILE_BYTES || self.copies.len() >= MAX_FILES {
            return Err("it would make the report too large");
        }
        let contents = fs::read(path).map_err(unreadable)?;
        let is_executable = sys::is_executable(path);
        let kind = Kind::of(path, &contents, is_executable);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
        let is_named_as_key =
            KEY_EXTENSIONS.contains(&extension) || (kind == Kind::Data && is_credential_name(stem));
        let has_key = contents.windows(11).any(|it| it == b"PRIVATE KEY");
        if is_executable && contents.contains(&0) {
            Err("it is a compiled program")
        } else if name.starts_with('.') || is_named_as_key || has_key {
            Err("it may hold a key or a password")
        } else if policy.privacy.withholds(place, &contents) {
            Err("it cannot be scrubbed")
        } else {
            Ok(Copy {
                contents,
                is_executable,
                kind,
            })
        }
    }
}

impl Copy {
    fn is_text(&self) -> bool {
        !self.contents.contains(&0)
    }
}

fn is_among(path: &Path, names: &BTreeSet<String>) -> bool {
    let name = beside_script(path);
    names.contains(&*name.file_name().unwrap_or_default().to_string_lossy())
}

fn is_program(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    sys::is_executable(path) || SCRIPT_EXTENSIONS.iter().any(|known| extension == *known)
}

/// A Python module without any is a file of settings.
fn has_functions(path: &Path) -> bool {
    let code = fs::read_to_string(path).unwrap_or_default();
    code.lines()
        .any(|line| line.trim_start().starts_with("def "))
}

/// In `"$(dirname "$0")/helper"` and `$here/helper`, the name follows the script's folder. So it
/// does in a batch file's `%~dp0helper`.
fn beside_script(name: &Path) -> PathBuf {
    let bytes = name.as_os_str().as_encoded_bytes();
    let is_folder_of_script = |part: &Component| {
        *part == Component::RootDir || part.as_os_str().as_encoded_bytes().starts_with(b"$")
    };
    let name = path_of(bytes.strip_prefix(b"%~dp0").unwrap_or(bytes));
    name.components().skip_while(is_folder_of_script).collect()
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
