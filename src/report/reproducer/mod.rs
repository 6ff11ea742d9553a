//! The command as a script, in which every argument stays the one word that it was.
//!
//! A [`Script`] says what the script does, and `posix.rs` and `batch.rs` each write it in their shell.

mod batch;
mod copies;
mod posix;
mod script;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use super::COMPANIONS;
use super::companions::Companions;
use super::folder::{Files, script_name};
use super::privacy::{Part, Privacy, Private};
use super::settings::Recorded;
use crate::plan::Plan;
use crate::sys::{self, Shell};
use crate::tools::{Ending, Settings, TestCommand, is_own_program};
pub use copies::without_private_parts;
use script::{Piece, SHADER_FOLDER, SHADER_STEM, Script, WORKING_FOLDER, Word};

/// Stands for the script's scratch folder until the words are split into pieces.
const MARKER: &str = "SPVMIN_MODULE_MARKER";

/// The command as it is, with all that is private.
pub fn command_line(command: &TestCommand, modules: &[String], settings: &Settings) -> String {
    let words = words(command, "", modules).into_iter();
    let words = Vec::from_iter(words.map(|word| vec![Piece::Text(word)]));
    line_of(command, &words, settings)
}

/// The plan's command for anyone to read. `settings` are all those of the driver.
pub fn public_command_line(
    plan: &Plan,
    modules: &[String],
    settings: &Settings,
    privacy: &Privacy,
) -> String {
    let command = plan.test.command(None, plan.run.as_ref());
    let words = shown_words(&command, &words(&command, "", modules), privacy);
    line_of(&command, &words, &Recorded::of(settings).settings)
}

fn line_of(command: &TestCommand, words: &[Word], settings: &Settings) -> String {
    match sys::SHELL {
        Shell::Posix => posix::command_line(settings, words),
        Shell::Cmd => batch::command_line(settings, words, command.program().is_none()),
    }
}

/// For a person, a tool in a private folder goes by its name.
fn shown_words(command: &TestCommand, words: &[Vec<u8>], privacy: &Privacy) -> Vec<Word> {
    let piece = |part: Part| match part {
        Part::Text(text) => Piece::Text(text.into()),
        Part::Private(Private::Variable(name)) => Piece::Variable(name.clone()),
        Part::Private(Private::WorkingFolder) => Piece::Text(".".into()),
        Part::Private(Private::InputFolder(_)) => Piece::Variable(SHADER_FOLDER.into()),
        Part::Private(Private::InputName | Private::InputStem) => Piece::Text("INPUT".into()),
    };
    let in_pieces = |word: &Vec<u8>| Word::from_iter(privacy.parts(word).into_iter().map(piece));
    let mut words = Vec::from_iter(words.iter().map(in_pieces));
    if let (Some(name), Piece::Variable(_)) = (tool_name(command, privacy), &words[0][0]) {
        words[0] = vec![Piece::Text(name)];
    }
    words
}

/// The name under which the reader may have the command's program, unless that is a script.
fn tool_name(command: &TestCommand, privacy: &Privacy) -> Option<Vec<u8>> {
    let program = command.compiled_program()?;
    if is_own_program(program) {
        return Some("spvmin".into());
    }
    let name = program.file_name()?.to_string_lossy();
    Some(privacy.hide_in_code(&name).into())
}

/// The command's words, in which no module's name can be taken for a file's.
pub fn named_words(command: &TestCommand, modules: &[String]) -> Vec<Vec<u8>> {
    words(command, &scratch_prefix(sys::SHELL), modules)
}

pub struct Reproducer<'a> {
    pub command: &'a TestCommand,
    pub modules: &'a [String],
    pub recorded: &'a Recorded,
    pub ending: Option<&'a Ending>,
    pub companions: &'a Companions,
    /// The report's.
    pub folder: &'a Path,
    pub privacy: &'a Privacy,
    /// The variables that stand for something private in the copies.
    pub in_copies: &'a BTreeSet<String>,
}

impl Reproducer<'_> {
    /// Whether the other kind of system gets a script too: the command is a program that needs no
    /// file but the modules.
    pub fn is_portable(&self) -> bool {
        self.command.compiled_program().is_some() && self.companions.is_empty()
    }

    /// For a person to read, and to type in the report's folder.
    pub fn command_line(&self) -> String {
        let words = words(self.command, "", self.modules);
        let relocated = words
            .iter()
            .map(|it| self.companions.relocate(it, COMPANIONS));
        let words = shown_words(self.command, &Vec::from_iter(relocated), self.privacy);
        line_of(self.command, &words, &self.recorded.settings)
    }

    /// Each variable that stands for something private, with what the reader has to give in it.
    pub fn variables(&self) -> Vec<(String, &'static str)> {
        let plan = self.plan_for_this_system();
        let mut names = self.in_copies.clone();
        for piece in plan.words.iter().flatten() {
            match piece {
                Piece::Variable(name) => names.insert(name.clone()),
                Piece::ShaderStem => names.insert(SHADER_STEM.into()),
                _ => false,
            };
        }
        if plan.needs_working_folder {
            names.insert(WORKING_FOLDER.into());
        }
        names.remove("HOME");
        // Its reader has spvmin on PATH.
        if !plan.required_variables().contains(&"SPVMIN".to_owned())
            && !self.in_copies.contains("SPVMIN")
        {
            names.remove("SPVMIN");
        }
        let described = |name: String| {
            let is_required =
                plan.required_variables().contains(&name) || self.in_copies.contains(&name);
            let meaning = match &*name {
                WORKING_FOLDER => {
                    "the folder in which the command ran, unless the report is still in its place there"
                }
                SHADER_STEM => "the input's name, up to its first dot",
                _ if !is_required => "where the program is, unless that is on PATH",
                "SPVMIN" => "where spvmin is",
                SHADER_FOLDER => "the input's folder",
                _ if self.privacy.folder_of(&name).is_some() => "a private folder",
                _ => "a private value",
            };
            (name, meaning)
        };
        names.into_iter().map(described).collect()
    }

    pub fn add_to(&self, files: &mut Files) {
        for shell in [Shell::Posix, Shell::Cmd] {
            let plan = match shell {
                _ if shell == sys::SHELL => self.plan_for_this_system(),
                _ if self.is_portable() => self.plan_for_other_system(shell),
                _ => continue,
            };
            match shell {
                Shell::Posix => files.add_executable(script_name(shell), posix::script(&plan)),
                Shell::Cmd => files.add(script_name(shell), batch::script(&plan)),
            }
        }
    }

    fn plan_for_this_system(&self) -> Script<'_> {
        let words = named_words(self.command, self.modules);
        let copies = scratch_prefix(sys::SHELL) + COMPANIONS;
        let relocated = words.iter().map(|it| self.companions.relocate(it, &copies));
        let mut plan = self.plan(relocated.collect(), self.recorded.settings.clone());
        let missing = self.companions.left_in_working_folder();
        let mut missing = missing.map(|path| self.pieces(path.as_os_str().as_encoded_bytes()));
        // One in a private folder is found through that folder's variable.
        plan.missing_file =
            missing.find(|path| matches!(path[0], Piece::Text(_) | Piece::ShaderStem));
        plan.needs_working_folder |= plan.missing_file.is_some();
        if sys::has_folder(&words[0]) {
            plan.tool_name = tool_name(self.command, self.privacy);
        }
        plan
    }

    fn plan_for_other_system(&self, shell: Shell) -> Script<'_> {
        let mut words = words(self.command, &scratch_prefix(shell), self.modules);
        let program = PathBuf::from(sys::os_string(words[0].clone()));
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        words[0] = name.trim_end_matches(".exe").into();
        for word in &mut words {
            if word.eq_ignore_ascii_case(sys::SHELL.null_device().as_bytes()) {
                *word = shell.null_device().into();
            }
        }
        let mut settings = self.recorded.settings.clone();
        settings.retain(|(_, value)| !sys::has_folder(value));
        self.plan(words, settings)
    }

    fn plan(&self, words: Vec<Vec<u8>>, settings: Settings) -> Script<'_> {
        let words = Vec::from_iter(words.iter().map(|word| self.pieces(word)));
        let is_working_folder = |piece: &Piece| matches!(piece, Piece::WorkingFolder);
        let working = std::env::current_dir().and_then(dunce::canonicalize);
        Script {
            modules: self.modules,
            has_companions: self.companions.has_files(),
            templates: self.companions.templates(),
            settings,
            unrecorded: &self.recorded.left_out,
            levels_to_working_folder: working.ok().and_then(|it| self.levels_up_to(&it)),
            needs_working_folder: words.iter().flatten().any(is_working_folder)
                || self.in_copies.contains(WORKING_FOLDER),
            missing_file: None,
            words,
            is_shell_code: self.command.program().is_none(),
            tool_name: None,
            time_limit: match self.ending {
                Some(&Ending::TimedOut(limit)) => Some(limit),
                _ => None,
            },
        }
    }

    fn pieces(&self, word: &[u8]) -> Word {
        let marker = Regex::new(MARKER).expect("the marker is a word");
        let mut pieces = Vec::new();
        for (index, text) in marker.split(word).enumerate() {
            if index > 0 {
                pieces.push(Piece::Scratch);
            }
            if !text.is_empty() || word.is_empty() {
                pieces.extend(
                    self.privacy
                        .parts(text)
                        .into_iter()
                        .map(|part| self.piece(part)),
                );
            }
        }
        pieces
    }

    fn piece(&self, part: Part) -> Piece {
        match part {
            Part::Text(text) => Piece::Text(text.into()),
            Part::Private(Private::Variable(name)) => Piece::Variable(name.clone()),
            Part::Private(Private::WorkingFolder) => Piece::WorkingFolder,
            Part::Private(Private::InputFolder(folder)) => match self.levels_up_to(folder) {
                Some(levels) => Piece::Above(levels),
                None => Piece::Variable(SHADER_FOLDER.into()),
            },
            Part::Private(Private::InputName) => Piece::Text("INPUT".into()),
            Part::Private(Private::InputStem) => Piece::ShaderStem,
        }
    }

    /// From the report's folder, if that is within this one.
    fn levels_up_to(&self, folder: &Path) -> Option<usize> {
        let own = dunce::canonicalize(self.folder).ok()?;
        Some(own.strip_prefix(folder).ok()?.components().count())
    }
}

fn scratch_prefix(shell: Shell) -> String {
    match shell {
        Shell::Posix => format!("{MARKER}/"),
        Shell::Cmd => format!("{MARKER}\\"),
    }
}

/// The command's words, with `prefix` before each module's name.
fn words(command: &TestCommand, prefix: &str, modules: &[String]) -> Vec<Vec<u8>> {
    let paths = Vec::from_iter(modules.iter().map(|name| format!("{prefix}{name}").into()));
    let words = command.words_on(&paths).into_iter();
    words.map(|word| word.into_encoded_bytes()).collect()
}
