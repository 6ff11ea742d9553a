//! Keeps the input's name, its path and the names in it out of a scrubbed report.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use spirv::Op;

use crate::ir::{Inst, Module, Set};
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
        for input in inputs.iter().filter(|&it| it != "-" && !is_stream(it)) {
            // The input may have gone since it was read.
            paths.extend(dunce::canonicalize(input));
            paths.extend([std::path::absolute(input)?, input.clone()]);
        }
        let mut forms: Vec<(&Path, Private)> = Vec::new();
        for path in &paths {
            forms.extend(path.file_name().map(|it| (Path::new(it), Private::Name)));
            forms.extend(path.file_prefix().map(|it| (Path::new(it), Private::Stem)));
            // Its own folder, and those from there up to the working folder.
            for (height, folder) in path.ancestors().skip(1).enumerate() {
                if let Ok(real) = dunce::canonicalize(folder)
                    && (height == 0 || real.starts_with(&working))
                {
                    forms.push((folder, Private::Folder(real)));
                }
            }
        }
        forms.retain(|(form, _)| form.file_name().is_some());
        forms.sort_by_key(|(form, kind)| {
            let is_folder = matches!(kind, Private::Folder(_));
            (!is_folder, std::cmp::Reverse(form.as_os_str().len()))
        });
        let separators = regex::escape(sys::SEPARATORS);
        let separator = format!("[{separators}]");
        let case = if sys::PATHS_IGNORE_CASE { "(?i)" } else { "" };
        let folder_start = format!(r"(^|[^\w.{separators}-])(?:\.{separator})?");
        let relative_folder_end = format!("({separator})");
        let compile = |(form, kind): (&Path, Private)| {
            // A path is no part of a longer name, and a folder's does not start in the middle of another.
            let (before, after) = match kind {
                Private::Folder(_) if form.is_relative() => (&*folder_start, &*relative_folder_end),
                Private::Folder(_) => (&*folder_start, r"($|[^\w-])"),
                Private::Name => (r"(^|[^\w.-])", r"($|[^\w-])"),
                Private::Stem => (r"(^|[^\w.-])", r"(\.\w)"),
            };
            let form = form.strip_prefix(".").unwrap_or(form).to_string_lossy();
            let form = Vec::from_iter(form.split(std::path::is_separator).map(regex::escape));
            // A program that prints a Windows path in quotes doubles its backslashes.
            let form = form.join(&format!("{separator}+"));
            let pattern = Regex::new(&format!("{case}{before}{form}{after}"));
            (pattern.expect("the path is escaped"), kind)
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
        if self.names.is_none() {
            return false;
        }
        let mentions = |text: &[u8]| {
            self.forms.iter().any(|(form, _)| form.is_match(text))
                || self.names_among(text).next().is_some()
        };
        contents.contains(&0) || mentions(contents) || mentions(path.as_os_str().as_encoded_bytes())
    }

    /// The input's names that a text holds. A command cannot do without those that it is given.
    pub fn names_left_in(&self, text: &str) -> BTreeSet<String> {
        let names = self.names_among(text.as_bytes());
        BTreeSet::from_iter(names.map(|name| String::from_utf8_lossy(name).into_owned()))
    }

    fn names_among<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let words = NAME.find_iter(text).map(|word| word.as_bytes());
        words.filter(|&word| self.names.as_ref().is_some_and(|it| it.contains(word)))
    }

    pub fn hide(&self, text: &str) -> String {
        let stand_in = |kind: &Private| match kind {
            Private::Folder(_) => "FOLDER".into(),
            _ => "INPUT".into(),
        };
        String::from_utf8_lossy(&self.replace(text.as_bytes(), stand_in)).into_owned()
    }

    /// The text with `stand_in` for all that is private.
    pub fn replace(&self, text: &[u8], stand_in: impl Fn(&Private) -> Vec<u8>) -> Vec<u8> {
        self.forms.iter().fold(text.to_vec(), |text, (form, kind)| {
            let new = stand_in(kind);
            let hidden = |found: &Captures| [&found[1], &new, &found[2]].concat();
            form.replace_all(&text, hidden).into_owned()
        })
    }
}

fn names_in(module: &Module) -> Vec<Vec<u8>> {
    let is_named = |inst: &&Inst| matches!(inst.op(), Op::Name | Op::MemberName | Op::EntryPoint);
    let named = module.insts().iter().filter(is_named);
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
