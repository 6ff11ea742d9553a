//! What a scrubbed report keeps of the input to itself: its path, its names and its source.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use spirv::Op;

use super::form::{Edges, Form, Private};
use super::secrets::{is_distinctive, is_plain_word};
use crate::ir::{Inst, Module, Set};

/// A shorter word, such as `main` or `color`, is in many a script by chance.
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[A-Za-z0-9_]{6,}").unwrap());

pub struct Shader {
    pub paths: Vec<Form>,
    names: Set<String>,
    /// Of the embedded source, and of the other strings.
    lines: BTreeSet<String>,
}

impl Shader {
    /// What the `published` modules hold is no secret any more.
    pub fn new(inputs: &[PathBuf], originals: &[Module], published: &[Module]) -> io::Result<Self> {
        let mut paths = Vec::new();
        for input in inputs.iter().filter(|&it| it != "-" && !is_stream(it)) {
            // The input may have gone since it was read.
            paths.extend(dunce::canonicalize(input));
            paths.extend([std::path::absolute(input)?, input.clone()]);
        }
        let mut shader = Self {
            paths: forms_of(&paths, &std::env::current_dir()?),
            names: Set::default(),
            lines: BTreeSet::new(),
        };
        for stem in paths.iter().filter_map(|path| path.file_prefix()) {
            shader.names.insert(stem.to_string_lossy().into());
        }
        for inst in originals.iter().flat_map(Module::insts) {
            for string in strings_of(inst) {
                if matches!(inst.op(), Op::Name | Op::MemberName | Op::EntryPoint) {
                    let names = NAME.find_iter(&string).map(|name| name.as_str().into());
                    shader.names.extend(names);
                } else if !matches!(inst.op(), Op::Extension | Op::ExtInstImport) {
                    shader.add_source(&string);
                }
            }
        }
        let shown = published.iter().flat_map(Module::insts);
        let shown = Vec::from_iter(shown.flat_map(strings_of)).join("\n");
        let is_secret = |text: &String| !text.starts_with("gl_") && !shown.contains(text);
        shader.names.retain(is_secret);
        shader.lines.retain(is_secret);
        Ok(shader)
    }

    pub fn add_source(&mut self, source: &str) {
        let lines = source.lines().map(str::trim);
        self.lines
            .extend(lines.filter(|line| is_distinctive(line)).map(String::from));
    }

    pub fn is_mentioned_in(&self, bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes);
        self.paths.iter().any(|it| !it.places_in(bytes).is_empty())
            || !self.names_in(&text).is_empty()
            || self.lines.iter().any(|line| text.contains(line))
    }

    pub fn names_in(&self, text: &str) -> BTreeSet<String> {
        let words = NAME.find_iter(text).map(|word| word.as_str().to_owned());
        words.filter(|word| self.names.contains(word)).collect()
    }

    pub fn hide_source(&self, text: &str) -> String {
        let mut quoted = Vec::from_iter(self.lines.iter().filter(|&line| text.contains(line)));
        quoted.sort_by_key(|line| std::cmp::Reverse(line.len()));
        let mut text = text.to_owned();
        for line in quoted {
            text = text.replace(line, "[source]");
        }
        text
    }

    /// A name such as `texture` stays. The tool has seen only the scrubbed module, so the word is
    /// its own, and a gap would tell the reader more than the word does.
    pub fn hide_names(&self, text: &str) -> String {
        let hidden = |word: &Captures| {
            if self.names.contains(&word[0]) && !is_plain_word(&word[0]) {
                "NAME".to_owned()
            } else {
                word[0].to_owned()
            }
        };
        NAME.replace_all(text, hidden).into_owned()
    }
}

fn forms_of(paths: &[PathBuf], working: &Path) -> Vec<Form> {
    let mut forms = Vec::new();
    for path in paths {
        // A report's own module has that name.
        if let Some((name, stem)) = path.file_name().zip(path.file_prefix())
            && stem != "reduced"
        {
            forms.extend(Form::of_path(
                name.as_ref(),
                Edges::Word,
                Private::InputName,
            ));
            forms.extend(Form::of_path(
                stem.as_ref(),
                Edges::Stem,
                Private::InputStem,
            ));
        }
        // Its own folder, and those from there up to the working folder.
        for (height, folder) in path.ancestors().skip(1).enumerate() {
            if let Ok(real) = dunce::canonicalize(folder)
                && (height == 0 || real.starts_with(working))
                && real != working
                && folder.file_name().is_some()
            {
                let edges = match folder.is_relative() {
                    true => Edges::RelativeFolder,
                    false => Edges::Folder,
                };
                forms.extend(Form::of_path(folder, edges, Private::InputFolder(real)));
            }
        }
    }
    forms
}

fn strings_of(inst: &Inst) -> impl Iterator<Item = String> {
    let strings = inst.strings();
    strings.map(|string| String::from_utf8_lossy(&string).into_owned())
}

/// A pipe's name, such as `/dev/fd/63`, says nothing about the shader.
fn is_stream(input: &Path) -> bool {
    input.exists() && !input.is_file()
}
