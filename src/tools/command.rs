//! The user's test as a command line: what runs, and where the modules' names go.
//!
//! `{}` stands for the first module. Where there are several, `{2}` stands for the second, and so
//! on; with only one, `{2}` is left alone, since it may be part of a pattern.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::bytes::{Captures, NoExpand, Regex};
use serde::{Serialize, Serializer};

use super::digest::{digest_of_file, stamp};
use super::programs::in_vulkan_sdk;
use crate::sys;

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("the test {0} does not exist")]
    Missing(PathBuf),
    #[error("the test {0} is not on PATH; to run the file in this folder, write ./{0}")]
    NotOnPath(PathBuf),
    #[error("the test {0} is not executable; try chmod +x")]
    NotExecutable(PathBuf),
    #[error("the test {0} is a folder")]
    Folder(PathBuf),
    #[error("the test {0} {1}")]
    Unrunnable(PathBuf, String),
    #[error("PowerShell has taken the braces in the command for code; quote them, as in '{{}}'")]
    BracesTaken,
}

/// PowerShell ends a command line with these if it has replaced a bare `{}` in it.
const POWERSHELL_TAIL: [&str; 4] = ["-inputFormat", "xml", "-outputFormat", "text"];

#[derive(Clone)]
pub struct TestCommand {
    first: OsString,
    args: Vec<OsString>,
    launch: Launch,
}

#[derive(Clone)]
enum Launch {
    /// The first word names a program or a script, which these words start. Its arguments pass untouched.
    Program(PathBuf, Vec<OsString>),
    /// The first word is shell code.
    Shell,
}

impl TestCommand {
    pub fn new(first: &OsStr, args: &[OsString]) -> Result<Self, CommandError> {
        if args.ends_with(&POWERSHELL_TAIL.map(OsString::from)) {
            return Err(CommandError::BracesTaken);
        }
        let path = Path::new(first);
        let bytes = first.as_encoded_bytes();
        let launch = if let Ok(program) = which::which(first) {
            launch_of(program, first)?
        } else if path.is_dir() {
            return Err(CommandError::Folder(path.into()));
        } else if path.exists() && !sys::has_folder(bytes) {
            return Err(CommandError::NotOnPath(path.into()));
        } else if path.exists() {
            return Err(CommandError::NotExecutable(path.into()));
        } else if bytes.iter().any(|byte| sys::SHELL_SYNTAX.contains(byte)) {
            Launch::Shell
        } else if let Some(program) = in_vulkan_sdk(path).filter(|_| !sys::has_folder(bytes)) {
            launch_of(program.clone(), program.as_os_str())?
        } else {
            return Err(CommandError::Missing(path.into()));
        };
        Ok(Self {
            first: first.into(),
            args: args.to_vec(),
            launch,
        })
    }

    /// One of spvmin's own commands.
    pub fn own(args: Vec<OsString>) -> Self {
        let program = own_program();
        Self {
            first: program.into(),
            args,
            launch: Launch::Program(program.into(), vec![program.into()]),
        }
    }

    pub fn first(&self) -> &OsStr {
        &self.first
    }

    /// Any that are no text are made so.
    pub fn words_as_text(&self) -> Vec<String> {
        let words = self.words().map(|word| word.to_string_lossy());
        words.map(String::from).collect()
    }

    /// As the user gave them.
    pub fn words(&self) -> impl Iterator<Item = &OsString> {
        [&self.first].into_iter().chain(&self.args)
    }

    /// The first word, for a message.
    pub fn name(&self) -> String {
        self.first.to_string_lossy().into_owned()
    }

    /// The file that is run, unless the shell finds it.
    pub fn program(&self) -> Option<&Path> {
        match &self.launch {
            Launch::Program(path, _) => Some(path),
            Launch::Shell => None,
        }
    }

    /// Whether the lowercase word is in the first two words, or at the top of the script.
    pub fn mentions(&self, word: &str) -> bool {
        let words = self
            .words()
            .take(2)
            .map(|it| it.as_encoded_bytes().to_vec());
        let mut texts = words.chain(self.program().map(first_bytes));
        texts.any(|text| String::from_utf8_lossy(&text).to_lowercase().contains(word))
    }

    /// The program, unless it is a script.
    pub fn compiled_program(&self) -> Option<&Path> {
        self.program().filter(|program| {
            first_bytes(program).contains(&0) && !first_bytes(program).starts_with(b"#!")
        })
    }

    /// The test's own file, and the arguments that may name others.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.program()
            .into_iter()
            .chain(self.args.iter().map(Path::new))
    }

    /// The words after the first.
    pub fn args(&self) -> &[OsString] {
        &self.args
    }

    /// The same program, with other arguments.
    pub fn with_args(&self, args: &[OsString]) -> Self {
        Self {
            args: args.to_vec(),
            ..self.clone()
        }
    }

    /// The command on these files. Those that no word names come last.
    pub fn on(&self, modules: &[PathBuf]) -> Command {
        let words = self.words_on(modules);
        match self.launch {
            Launch::Program(..) => sys::program_command(&words),
            Launch::Shell => sys::shell_command(&words),
        }
    }

    /// The same as words, which start with the shell or the interpreter if one is needed.
    pub fn words_on(&self, modules: &[PathBuf]) -> Vec<OsString> {
        let names = Vec::from_iter(
            modules
                .iter()
                .map(|path| path.as_os_str().as_encoded_bytes()),
        );
        let mut args = Vec::from_iter(self.args.iter().map(|arg| fill(arg, &names)));
        let is_code = matches!(self.launch, Launch::Shell);
        let searched = Vec::from_iter(self.words().skip(usize::from(!is_code)));
        for (index, path) in modules.iter().enumerate() {
            let names_it =
                |word: &&OsString| modules_named_in(word, modules.len()).contains(&index);
            if !searched.iter().any(names_it) {
                args.push(path.into());
            }
        }

        match &self.launch {
            Launch::Program(_, start) => [&start[..], &args].concat(),
            Launch::Shell => {
                let quoted = Vec::from_iter(names.iter().map(|name| sys::shell_word(name)));
                sys::shell_words(&fill(&self.first, &quoted), &args)
            }
        }
    }
}

/// Only the words count.
impl Serialize for TestCommand {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.words().map(|word| word.as_encoded_bytes()))
    }
}

/// The file of this process, as it was named when first asked for.
pub fn own_program() -> &'static Path {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::current_exe().unwrap_or_else(|_| "spvmin".into()));
    &PATH
}

/// Whether it is this very spvmin, under any name, or a copy.
pub fn is_own_program(path: &Path) -> bool {
    let [size, own_size] = [path, own_program()].map(|path| Some(stamp(path)?.0));
    sys::is_same_file(path, own_program())
        || (size.is_some()
            && size == own_size
            && digest_of_file(path) == digest_of_file(own_program()))
}

fn first_bytes(program: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    // A program can be executable without being readable.
    _ = std::fs::File::open(program).and_then(|file| file.take(256).read_to_end(&mut start));
    start
}

fn launch_of(program: PathBuf, name: &OsStr) -> Result<Launch, CommandError> {
    match sys::launch_words(name, &program, &first_bytes(&program)) {
        Ok(start) => Ok(Launch::Program(program, start)),
        Err(fault) => Err(CommandError::Unrunnable(name.into(), fault)),
    }
}

/// Where the test is one of spvmin's own commands that runs a tool: the file that the tool writes.
pub const TOOL_OUTPUT: &str = "{out}";
/// The file that such a tool reads. `{}` would be filled in too early, by the reduction.
pub const TOOL_INPUT: &str = "{in}";

/// What may be a path in shell code or in an option such as `--config=a.toml` or `@options`. It may
/// start with a drive letter. A placeholder is taken whole, or `{out}` would name a file `out`.
pub static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)\{\w+\}|(?:\b[A-Za-z]:\\)?[^\s=<>|;&'"`(){},:@]+"#).unwrap()
});

/// A word with one placeholder replaced.
pub fn replaced(word: &OsString, placeholder: &str, by: &[u8]) -> OsString {
    let pattern = Regex::new(&regex::escape(placeholder)).expect("it is escaped");
    let word = pattern.replace_all(word.as_encoded_bytes(), NoExpand(by));
    sys::os_string(word.into_owned())
}

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{([1-9][0-9]*)?\}").unwrap());

/// Which of so many modules a placeholder stands for, counting from 0.
fn index_of(placeholder: &Captures, modules: usize) -> Option<usize> {
    let Some(number) = placeholder.get(1) else {
        return Some(0);
    };
    let number: usize = str::from_utf8(number.as_bytes()).ok()?.parse().ok()?;
    (modules > 1 && number <= modules).then(|| number - 1)
}

/// Which of so many modules the word names, counting from 0.
pub fn modules_named_in(word: &OsStr, modules: usize) -> Vec<usize> {
    PLACEHOLDER
        .captures_iter(word.as_encoded_bytes())
        .filter_map(|placeholder| index_of(&placeholder, modules))
        .collect()
}

fn fill(word: &OsStr, names: &[impl AsRef<[u8]>]) -> OsString {
    let name = |placeholder: &Captures| match index_of(placeholder, names.len()) {
        Some(index) => names[index].as_ref().to_vec(),
        None => placeholder[0].to_vec(),
    };
    let filled = PLACEHOLDER.replace_all(word.as_encoded_bytes(), name);
    sys::os_string(filled.into_owned())
}
