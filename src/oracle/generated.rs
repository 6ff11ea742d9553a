//! Finds the source that a run has generated, as when a translator's output goes to a compiler.
//!
//! An error such as `out.glsl:12: syntax error` means little without that file, which is gone with
//! the run's folder. A file counts if the run has written it, it looks like a shader, and the output
//! points into it. If the output points nowhere, the only shader in the run's folder counts.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::Regex;
use walkdir::WalkDir;

const MAX_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 1000;

/// A file's time comes from a coarser clock than the run's.
const CLOCK_TICK: Duration = Duration::from_millis(20);

const ENDINGS: [&str; 24] = [
    "cl", "comp", "essl", "frag", "fx", "geom", "glsl", "hlsl", "mesh", "metal", "msl", "rahit",
    "rcall", "rchit", "rgen", "rint", "rmiss", "slang", "spvasm", "task", "tesc", "tese", "vert",
    "wgsl",
];

/// `a.glsl:12` or `a.hlsl(12,5)`.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?<path>(?:\b[A-Za-z]:\\)?[^\s:()'"`\x1b]+)[:(](?<line>\d+)"#).unwrap()
});

pub struct Generated {
    /// Without its folder.
    pub name: String,
    pub text: String,
    /// The first that the output points to, from 1.
    pub line: Option<usize>,
}

/// `folder` is the run's own, and `start` the time at which the run started.
pub(super) fn find(output: &str, folder: &Path, start: SystemTime) -> Option<Generated> {
    let entries = WalkDir::new(folder).into_iter().flatten().take(MAX_FILES);
    let files = entries.filter(|entry| entry.file_type().is_file());
    let own: Vec<PathBuf> = files.map(|entry| entry.into_path()).collect();

    for place in PLACE.captures_iter(output).take(MAX_FILES) {
        let named = Path::new(&place["path"]);
        let line = place["line"].parse().ok();
        // The path may be relative to a folder of the script's, or be cut at a space.
        let path = match own.iter().find(|it| it.file_name() == named.file_name()) {
            Some(path) => path,
            None if has_shader_ending(named) && is_written_since(named, start) => named,
            None => continue,
        };
        if let Some(generated) = read(path, line) {
            return Some(generated);
        }
    }
    match Vec::from_iter(own.iter().filter(|path| has_shader_ending(path)))[..] {
        [only] => read(only, None),
        _ => None,
    }
}

fn has_shader_ending(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ENDINGS.iter().any(|it| ending.eq_ignore_ascii_case(it))
}

fn is_written_since(path: &Path, start: SystemTime) -> bool {
    let file = fs::symlink_metadata(path).ok().filter(|it| it.is_file());
    let time = file.and_then(|file| file.modified().ok());
    time.is_some_and(|time| start - CLOCK_TICK <= time && time <= SystemTime::now())
}

fn read(path: &Path, line: Option<usize>) -> Option<Generated> {
    if fs::metadata(path).ok()?.len() > MAX_BYTES {
        return None;
    }
    let text = fs::read_to_string(path).ok()?;
    // What `mktemp` names has no ending.
    let is_shader = has_shader_ending(path) || text.contains("main") && text.contains('{');
    if !is_shader || text.trim().is_empty() || text.contains('\0') {
        return None;
    }
    Some(Generated {
        name: path.file_name()?.to_string_lossy().into_owned(),
        line: line.filter(|line| (1..=text.lines().count()).contains(line)),
        text,
    })
}
