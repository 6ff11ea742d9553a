//! The files on which a test's answers depend, as far as they can be found without running it.
//!
//! Each word of the command, and each path within a word, is taken for a program or a data file.
//! A script is searched for the programs that it calls, so that a tool is seen behind its wrapper.
//! Its other files are left out, since most are its logs and scratch files. A program that is not
//! the system's brings the shared libraries that are not the system's either.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::{Plan, Test};
use crate::sys;
use crate::tools::{Cancel, TOKEN, TestCommand, is_own_program, output_of};

/// A file with one of these endings is a script, even if it cannot be executed.
pub const SCRIPT_EXTENSIONS: [&str; 9] =
    ["sh", "bash", "py", "pl", "rb", "js", "ps1", "bat", "cmd"];

/// Scripts are followed no further than this.
const MAX_PROGRAMS: usize = 200;

/// Each by the name that the command or a script has for it.
#[derive(Default)]
pub struct Sources {
    /// Programs, and the inputs of a run.
    fixed: BTreeMap<String, PathBuf>,
    /// These need not exist, and some may be what the test writes.
    pub named: BTreeMap<String, PathBuf>,
    /// The words of the command and its scripts that name a program, and all the others.
    pub programs: BTreeSet<String>,
    pub not_programs: BTreeSet<String>,
}

impl Sources {
    pub fn of(plan: &Plan, cancel: &Cancel) -> Self {
        let mut sources = Self::default();
        let commands = [
            plan.test.users_command(),
            plan.criteria.condition.good.as_ref(),
        ];
        for command in commands.into_iter().flatten() {
            sources.add_command(command, cancel);
        }
        for (_, path) in plan.run.iter().flat_map(|run| &run.given) {
            sources.fixed.insert(name_of(path), path.to_path_buf());
        }
        // Only here is a folder known to be an input: that of `--compare`.
        if let Test::Vulkan(command) = &plan.test {
            for entry in command
                .args()
                .iter()
                .flat_map(fs::read_dir)
                .flatten()
                .flatten()
            {
                sources.named.insert(name_of(&entry.path()), entry.path());
            }
        }
        sources.not_programs = &sources.not_programs - &sources.programs;
        sources
            .named
            .retain(|name, _| !sources.fixed.contains_key(name));
        sources
    }

    pub fn all(&self) -> impl Iterator<Item = (&String, &PathBuf)> {
        self.fixed.iter().chain(&self.named)
    }

    fn add_command(&mut self, command: &TestCommand, cancel: &Cancel) {
        if let Some(program) = command.program() {
            self.add_program(command.name(), program, cancel);
        }
        for word in command
            .words()
            .skip(usize::from(command.program().is_some()))
        {
            let mut paths = paths_in(word.as_encoded_bytes());
            paths.insert(word.into());
            for path in paths {
                let python = is_python(&path).then(|| path.clone());
                if let Some(program) = program_at(&path).or(python) {
                    self.add_program(name_of(&path), &program, cancel);
                } else {
                    self.not_programs.insert(name_of(&path));
                }
                self.named.insert(name_of(&path), path);
            }
        }
    }

    /// spvmin is left out, so that its upgrade loses no work.
    fn add_program(&mut self, name: String, path: &Path, cancel: &Cancel) {
        if self.fixed.len() >= MAX_PROGRAMS
            || self.fixed.contains_key(&name)
            || is_own_program(path)
        {
            return;
        }
        self.programs.insert(name.clone());
        self.fixed.insert(name, path.into());
        if is_packaged(path) {
            return;
        }
        let Ok(script) = fs::read_to_string(path) else {
            for library in libraries_of(path, cancel)
                .into_iter()
                .filter(|it| !is_packaged(it))
            {
                self.fixed.insert(name_of(&library), library);
            }
            return;
        };
        for named in paths_in(script.as_bytes()) {
            let import = path.with_file_name(&named).with_extension("py");
            if is_python(path) && is_python(&import) {
                self.add_program(name_of(&import), &import, cancel);
            }
            // In `"$(dirname "$0")/helper"` and `$here/helper`, the name follows the script's folder.
            let is_beside = named.has_root() || name_of(&named).starts_with('$');
            let rest = PathBuf::from_iter(named.components().skip(1));
            let beside = is_beside.then(|| path.with_file_name(rest));
            if let Some(program) = program_at(&named).or_else(|| program_at(&beside?)) {
                self.add_program(name_of(&named), &program, cancel);
            } else {
                self.not_programs.insert(name_of(&named));
            }
        }
    }
}

/// Whether the system has installed it. What is under `/usr/local` and `/opt` is often the user's own build.
pub fn is_packaged(path: &Path) -> bool {
    sys::is_system_path(path) && !path.starts_with("/usr/local") && !path.starts_with("/opt")
}

fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "py") && path.is_file()
}

fn name_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn paths_in(text: &[u8]) -> BTreeSet<PathBuf> {
    let tokens = TOKEN.find_iter(text);
    tokens
        .map(|token| sys::os_string(token.as_bytes().into()).into())
        .collect()
}

/// The program or script that a shell would find there. The path may start with a variable.
fn program_at(path: &Path) -> Option<PathBuf> {
    let mut parts = path.iter();
    let variable = parts.next()?.to_str()?.strip_prefix('$');
    let path = match variable.and_then(std::env::var_os) {
        Some(value) => [&*value].into_iter().chain(parts).collect(),
        None => path.to_path_buf(),
    };
    let extension = path.extension().unwrap_or_default();
    if SCRIPT_EXTENSIONS.iter().any(|known| extension == *known) && path.is_file() {
        return Some(path);
    }
    which::which(path).ok()
}

/// None on a system that has no `ldd`.
fn libraries_of(program: &Path, cancel: &Cancel) -> Vec<PathBuf> {
    let listing = output_of("ldd".as_ref(), &[&name_of(program)], cancel).unwrap_or_default();
    let path_in = |line: &str| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0.into());
    listing.lines().filter_map(path_in).collect()
}
