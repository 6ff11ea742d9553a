//! The command as a script, in which every argument stays the one word that it was.
//!
//! A [`Script`] says what the script does, and `posix.rs` and `batch.rs` each write it in their shell.

mod batch;
mod posix;
mod script;

use std::io;
use std::path::{Path, PathBuf};

use regex::bytes::{NoExpand, Regex};

use super::COMPANIONS;
use super::companions::Companions;
use super::folder::{Files, script_name};
use super::privacy::{Privacy, Private};
use crate::sys::{self, Shell};
use crate::tools::{Ending, Settings, TestCommand};
use script::{Piece, Script, Word};

/// Stands for the script's scratch folder until the words are split into pieces.
const MARKER: &str = "SPVMIN_MODULE_MARKER";

/// For a person to read, and to type in the report's folder.
pub fn command_line(command: &TestCommand, modules: &[String], settings: &Settings) -> String {
    let words = words(command, "", modules);
    match sys::SHELL {
        Shell::Posix => posix::command_line(settings, &words),
        Shell::Cmd => batch::command_line(settings, &words, command.program().is_none()),
    }
}

/// The command's words, in which no module's name can be taken for a file's.
pub fn named_words(command: &TestCommand, modules: &[String]) -> Vec<Vec<u8>> {
    words(command, &scratch_prefix(sys::SHELL), modules)
}

pub struct Reproducer<'a> {
    pub command: &'a TestCommand,
    pub modules: &'a [String],
    pub settings: &'a Settings,
    pub ending: Option<&'a Ending>,
    pub companions: &'a Companions,
    /// The report's.
    pub folder: &'a Path,
    pub privacy: &'a Privacy,
}

impl Reproducer<'_> {
    /// Whether the other kind of system gets a script too: the command is a program that needs no
    /// file but the modules.
    pub fn is_portable(&self) -> bool {
        self.command.compiled_program().is_some() && self.companions.is_empty()
    }

    pub fn add_to(&self, files: &mut Files) -> io::Result<()> {
        for shell in [Shell::Posix, Shell::Cmd] {
            let plan = match shell {
                _ if shell == sys::SHELL => self.plan_for_this_system()?,
                _ if self.is_portable() => self.plan_for_other_system(shell),
                _ => continue,
            };
            match shell {
                Shell::Posix => files.add_executable(script_name(shell), posix::script(&plan)),
                Shell::Cmd => files.add(script_name(shell), batch::script(&plan)),
            }
        }
        Ok(())
    }

    fn plan_for_this_system(&self) -> io::Result<Script<'_>> {
        let words = named_words(self.command, self.modules);
        let copies = scratch_prefix(sys::SHELL) + COMPANIONS;
        let relocated = words.iter().map(|it| self.companions.relocate(it, &copies));
        let mut plan = self.plan(relocated.collect(), self.settings.clone());
        if self.companions.needs_working_folder() {
            let working = std::env::current_dir()?;
            plan.working_folder = Some(self.pieces(working.as_os_str().as_encoded_bytes()));
        }
        if let Some(name) = self.command.compiled_program().and_then(Path::file_name)
            && sys::has_folder(&words[0])
        {
            plan.tool_name = Some(name.as_encoded_bytes().into());
        }
        Ok(plan)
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
        let mut settings = self.settings.clone();
        settings.retain(|(_, value)| !sys::has_folder(value));
        self.plan(words, settings)
    }

    fn plan(&self, words: Vec<Vec<u8>>, settings: Settings) -> Script<'_> {
        let in_pieces = |(name, value): (_, Vec<u8>)| (name, self.pieces(&value));
        Script {
            modules: self.modules,
            has_companions: self.companions.has_files(),
            settings: settings.into_iter().map(in_pieces).collect(),
            working_folder: None,
            words: words.iter().map(|word| self.pieces(word)).collect(),
            is_shell_code: self.command.program().is_none(),
            tool_name: None,
            time_limit: match self.ending {
                Some(&Ending::TimedOut(limit)) => Some(limit),
                _ => None,
            },
        }
    }

    /// No argument holds a NUL, so a pair of those can fence off the name of each piece that is no text.
    fn pieces(&self, word: &[u8]) -> Word {
        let folder = dunce::canonicalize(self.folder).unwrap_or_default();
        let stand_in = |private: &Private| match private {
            Private::Folder(private) => match folder.strip_prefix(private) {
                Ok(below) => format!("\0{}\0", below.components().count()).into_bytes(),
                Err(_) => b"\0folder\0".into(),
            },
            Private::Name => b"INPUT".into(),
            Private::Stem => b"\0stem\0".into(),
        };
        let marker = Regex::new(MARKER).expect("the marker is a word");
        let word = self.privacy.replace(word, stand_in);
        let word = marker.replace_all(&word, NoExpand(b"\0scratch\0"));
        let mut pieces = Vec::new();
        for (index, part) in word.split(|&byte| byte == 0).enumerate() {
            pieces.push(match part {
                b"" if !word.is_empty() => continue,
                _ if index % 2 == 0 => Piece::Text(part.into()),
                b"scratch" => Piece::Scratch,
                b"folder" => Piece::ShaderFolder,
                b"stem" => Piece::ShaderStem,
                levels => Piece::Above(String::from_utf8_lossy(levels).parse().unwrap_or(0)),
            });
        }
        pieces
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
