//! Finds the paths that say where a user keeps things: those that start at the root or at home.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::form::can_start_path;
use crate::report::settings::is_public_path;

static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?:~|\$HOME|\$\{HOME\}|\$FOLDER[_0-9]*)?/|[A-Za-z]:[/\\]+|\\\\";
    Regex::new(&format!(r#"(?:{start})[\w.][^\s=<>|;&'"`(){{}}\[\],:*]*"#)).unwrap()
});

/// The place of the folder of each such path, unless all machines have that folder.
pub fn private_folders_in(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    for found in PATH.find_iter(text) {
        if can_start_path(&text.as_bytes()[..found.start()])
            && let Some(folder) = private_folder_of(found.as_str())
        {
            places.push(found.start()..found.start() + folder.len());
        }
    }
    places
}

/// The path without a file's name at its end.
pub fn private_folder_of(path: &str) -> Option<&str> {
    // A sentence may end with it.
    let whole = path.trim_end_matches(['/', '\\', '.']);
    let folder = match Path::new(whole).is_dir() {
        true => whole,
        false => whole.rsplit_once(['/', '\\'])?.0.trim_end_matches('\\'),
    };
    let is_variable = folder.starts_with(['~', '$']) && !folder.contains('/');
    (!is_variable && is_private_folder(Path::new(folder))).then_some(folder)
}

pub fn is_private_folder(folder: &Path) -> bool {
    const USUAL: [&str; 7] = [
        "/Users", "/home", "/mnt", "/opt", "/srv", "/tmp", "/var/tmp",
    ];
    let is_usual = USUAL.iter().any(|usual| folder == Path::new(usual));
    folder.file_name().is_some() && !is_usual && !is_public_path(folder)
}

/// Whether it starts in a folder of this machine, unlike the `/error/d` that sed takes.
pub fn is_on_this_machine(path: &str) -> bool {
    let top = Path::new(path)
        .ancestors()
        .filter(|it| it.parent().is_some());
    let starts = ["~/", "$HOME/", "${HOME}/", r"\\"];
    starts.iter().any(|start| path.starts_with(start)) || top.last().is_some_and(Path::is_dir)
}
