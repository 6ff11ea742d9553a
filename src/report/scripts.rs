//! What a user's script does with the files that it names: runs them, or only sources or reads them.
//!
//! Only a sign that a file is run counts. So where the script is too clever for us, the file stays
//! out of the report.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::shell_code::{commands, from_program, last_name};
use crate::plan::SCRIPT_EXTENSIONS;

static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?:ba|da|k|z|pw)?sh|powershell|py|python[0-9.]*|perl|ruby|node)(?:\.exe)?$")
        .unwrap()
});
/// The arguments of a function that starts a program, as `subprocess.run` does.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?:run|call|output|system|[Pp]open|spawn|spawnSync|exec[lvSF][A-Za-z]*) *\(([^)]*)",
    )
    .unwrap()
});
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([A-Za-z_][A-Za-z0-9_]*) *=([^\n;]*)").unwrap());
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w.+-]+").unwrap());
static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t]*(?:from|import) +([A-Za-z0-9_, ]+)").unwrap());
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?:\$\{?|\$env:|%|(?:environ|getenv|environ\.get)[(\[]["'])([A-Za-z_][A-Za-z0-9_]*)"#,
    )
    .unwrap()
});

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// For a POSIX shell, cmd.exe or PowerShell.
    ShellScript,
    OtherScript,
    Data,
}

impl Kind {
    pub fn of(path: &Path, contents: &[u8], is_executable: bool) -> Self {
        let extension = path.extension().unwrap_or_default();
        let has_extension = |among: &[&str]| among.iter().any(|known| extension == *known);
        let first_line = contents.split(|&byte| byte == b'\n').next();
        let first_line = String::from_utf8_lossy(first_line.unwrap_or_default());
        if contents.contains(&0) {
            Self::Data
        } else if first_line.starts_with("#!") {
            match first_line.split(' ').any(|word| word.ends_with("sh")) {
                true => Self::ShellScript,
                false => Self::OtherScript,
            }
        } else if has_extension(&["sh", "bash", "bat", "cmd", "ps1"]) {
            Self::ShellScript
        } else if has_extension(&SCRIPT_EXTENSIONS) {
            Self::OtherScript
        } else if is_executable {
            Self::ShellScript
        } else {
            Self::Data
        }
    }
}

/// The names of the files that a script runs, without their folders.
pub fn run_by(script: &str, kind: Kind) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let names_in = |text: &str| Vec::from_iter(NAME.find_iter(text).map(|it| it.as_str().into()));
    if kind == Kind::ShellScript {
        for words in commands(script) {
            let mut rest = from_program(&words);
            while let [program, arguments @ ..] = rest {
                names.insert(last_name(program).to_owned());
                if !INTERPRETER.is_match(last_name(program)) {
                    break;
                }
                rest = from_program(arguments);
            }
        }
    } else {
        for call in CALL.captures_iter(script) {
            names.extend(names_in(&call[1]));
        }
    }
    // In `tool=./helper; "$tool"`, the variable stands for the file.
    for assignment in ASSIGNMENT.captures_iter(script) {
        if names.contains(&assignment[1]) {
            names.extend(names_in(&assignment[2]));
        }
    }
    &names - &sourced_by(script)
}

/// The names of the files that shell code sources, without their folders.
pub fn sourced_by(code: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for words in commands(code) {
        if let [program, file, ..] = from_program(&words)
            && (program == "." || program == "source")
        {
            names.insert(last_name(file).to_owned());
        }
    }
    names
}

/// The files that Python code may import: `import helper` names `helper.py`.
pub fn imported_by(script: &str) -> Vec<String> {
    let mut files = Vec::new();
    for import in IMPORT.captures_iter(script) {
        let modules = NAME.find_iter(&import[1]);
        files.extend(modules.map(|module| format!("{}.py", module.as_str())));
    }
    files
}

/// The variables that a script reads.
pub fn variables_in(script: &str) -> BTreeSet<String> {
    let uses = VARIABLE.captures_iter(script);
    uses.map(|found| found[1].to_owned()).collect()
}

pub fn without_comments(script: &str) -> String {
    let lines = script.lines();
    let code = lines.filter(|line| !line.trim_start().starts_with('#'));
    Vec::from_iter(code).join("\n")
}
