//! Keeps the input's name, its path and the names in it out of a scrubbed report.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use spirv::Op;

use crate::ir::{Module, Set};
use crate::sys;

/// A shorter word, such as `main` or `color`, is in many a script by chance.
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[A-Za-z0-9_]{6,}").unwrap());

#[derive(Default)]
pub struct Privacy {
    /// Each way to write something private: folders first, and the longest first.
    forms: Vec<(Regex, Private)>,
    /// The names in the input modules, if they are to be scrubbed.
    names: Option<Set<Vec<u8>>>,
}

pub enum Private {
    /// With its real path.
    Folder(PathBuf),
    Name,
    /// The name up to its first dot, as the start of another file's name.
    Stem,
}

impl Privacy {
    pub fn new(inputs: &[PathBuf], modules: &[Module]) -> io::Result<Self> {
        let working = std::env::current_dir()?;
        let mut paths = Vec::new();
        for input in inputs
            .iter()
            .filter(|&input| input != "-" && !is_stream(input))
        {
            // The input may have gone since it was read.
            paths.extend(dunce::canonicalize(input));
            paths.extend([std::path::absolute(input)?, input.clone()]);
        }
        let mut forms: Vec<(&Path, Private)> = Vec::new();
        for path in &paths {
            forms.extend(
                path.file_name()
                    .map(|name| (Path::new(name), Private::Name)),
            );
            forms.extend(
                path.file_prefix()
                    .map(|stem| (Path::new(stem), Private::Stem)),
            );
            // Its own folder, and those from there up to the working folder.
            for (height, folder) in path.ancestors().skip(1).enumerate() {
                let real = dunce::canonicalize(folder)
                    .ok()
                    .filter(|real| height == 0 || real.starts_with(&working));
                forms.extend(real.map(|real| (folder, Private::Folder(real))));
            }
        }
        forms.retain(|(form, _)| form.file_name().is_some());
        forms.sort_by_key(|(form, kind)| {
            (
                !matches!(kind, Private::Folder(_)),
                std::cmp::Reverse(form.as_os_str().len()),
            )
        });
        let separators = regex::escape(sys::SEPARATORS);
        let separator = format!("[{separators}]");
        let case = if sys::PATHS_IGNORE_CASE { "(?i)" } else { "" };
        let folder_start = format!(r"(^|[^\w.{separators}-])(?:\.{separator})?");
        let relative_folder_end = format!("({separator})");
        let compile = |(form, kind): (&Path, Private)| {
            // A path is no part of a longer name, and a folder's does not start in the middle of another.
            let (before, after) = match kind {
                Private::Folder(_) => (
                    &folder_start[..],
                    if form.is_relative() {
                        &relative_folder_end[..]
                    } else {
                        r"($|[^\w-])"
                    },
                ),
                Private::Name => (r"(^|[^\w.-])", r"($|[^\w-])"),
                Private::Stem => (r"(^|[^\w.-])", r"(\.\w)"),
            };
            let form = form.strip_prefix(".").unwrap_or(form).to_string_lossy();
            let form = Vec::from_iter(form.split(std::path::is_separator).map(regex::escape));
            // A program that prints a Windows path in quotes doubles its backslashes.
            let form = form.join(&format!("{separator}+"));
            (
                Regex::new(&format!("{case}{before}{form}{after}")).expect("the path is escaped"),
                kind,
            )
        };
        let stems = paths.iter().filter_map(|path| path.file_prefix());
        let stems = stems.map(|stem| stem.as_encoded_bytes().to_vec());
        Ok(Self {
            forms: forms.into_iter().map(compile).collect(),
            names: Some(modules.iter().flat_map(names_in).chain(stems).collect()),
        })
    }

    /// Whether a file that the command names must stay out of the report: it is no text, or it
    /// mentions the input or one of its names.
    pub fn withholds(&self, path: &Path, contents: &[u8]) -> bool {
        let Some(names) = &self.names else {
            return false;
        };
        let mentions = |text: &[u8]| {
            self.forms.iter().any(|(form, _)| form.is_match(text))
                || NAME
                    .find_iter(text)
                    .any(|word| names.contains(word.as_bytes()))
        };
        contents.contains(&0) || mentions(contents) || mentions(path.as_os_str().as_encoded_bytes())
    }

    /// The input's names that a text holds. A command cannot do without those that it is given.
    pub fn names_left_in(&self, text: &str) -> BTreeSet<String> {
        let is_name = |word: &&[u8]| {
            self.names
                .as_ref()
                .is_some_and(|names| names.contains(*word))
        };
        NAME.find_iter(text.as_bytes())
            .map(|word| word.as_bytes())
            .filter(is_name)
            .map(|name| String::from_utf8_lossy(name).into_owned())
            .collect()
    }

    pub fn hide(&self, text: &str) -> String {
        let stand_in = |kind: &Private| {
            if let Private::Folder(_) = kind {
                "FOLDER".into()
            } else {
                "INPUT".into()
            }
        };
        String::from_utf8_lossy(&self.replace(text.as_bytes(), stand_in)).into_owned()
    }

    /// The text with `stand_in` for all that is private.
    pub fn replace(&self, text: &[u8], stand_in: impl Fn(&Private) -> Vec<u8>) -> Vec<u8> {
        self.forms.iter().fold(text.to_vec(), |text, (form, kind)| {
            let new = stand_in(kind);
            form.replace_all(&text, |found: &Captures| {
                [&found[1], &new, &found[2]].concat()
            })
            .into_owned()
        })
    }
}

fn names_in(module: &Module) -> Vec<Vec<u8>> {
    let named = module
        .insts()
        .iter()
        .filter(|inst| matches!(inst.op(), Op::Name | Op::MemberName | Op::EntryPoint));
    let mut names = Vec::new();
    for string in named.flat_map(|inst| inst.strings()) {
        names.extend(NAME.find_iter(&string).map(|name| name.as_bytes().to_vec()));
    }
    names
}

/// A pipe's name, such as `/dev/fd/63`, says nothing about the shader.
fn is_stream(input: &Path) -> bool {
    input.exists() && !input.is_file()
}
