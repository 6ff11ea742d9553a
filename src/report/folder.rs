//! The names of a report's files, and writing and copying them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::listing::Language;
use crate::case::Case;
use crate::files::{Destination, remove_abandoned_drafts};
use crate::sys::{self, Shell};

/// The start of the page's last line, which ends with the version of the folder's layout.
pub(super) const MARK: &str = "<!-- spvmin report, format ";

pub const MODULE: &str = "reduced.spv";
pub const ASSEMBLY: &str = "reduced.spvasm";
pub const OUTPUT: &str = "output.txt";
pub(super) const BACKTRACE: &str = "backtrace.txt";
pub(super) const GENERATED: &str = "generated-source.txt";
pub(super) const TOOL_OUTPUT: &str = "tool-output.spv";
pub(super) const TOOL_ASSEMBLY: &str = "tool-output.spvasm";
pub(super) const OPTIMIZER_TEST: &str = "spirv-opt-test.cpp";
pub const ORIGINAL: &str = "original.spv";
/// The folder of the files that the command names.
pub const COMPANIONS: &str = "command-files";
pub(super) const READABLE: &str = "readable.spv";
pub(super) const READABLE_ASSEMBLY: &str = "readable.spvasm";
pub const ARCHIVE: &str = "reduced.foz";
pub(super) const READABLE_ARCHIVE: &str = "readable.foz";
/// What `spvmin vulkan compile` has built around the modules.
pub(super) const BUILT_ARCHIVE: &str = "pipeline.foz";
pub(super) const NEAR_MISS: &str = "near-miss.spv";
pub(super) const WORKAROUND: &str = "workaround.spv";
pub const SCRIPT: &str = "reduced.amber";
pub(super) const READABLE_SCRIPT: &str = "readable.amber";
pub const PAGE: &str = "report.md";

/// The files that each module may have one of.
const MODULE_FILES: [&str; 9] = [
    MODULE,
    ASSEMBLY,
    READABLE,
    READABLE_ASSEMBLY,
    Language::Glsl.file(),
    Language::Hlsl.file(),
    NEAR_MISS,
    WORKAROUND,
    ORIGINAL,
];

pub const fn script_name(shell: Shell) -> &'static str {
    match shell {
        Shell::Posix => "reproduce.sh",
        Shell::Cmd => "reproduce.cmd",
    }
}

/// The name of a file for the module with this index: `reduced.spv`, `reduced-2.spv` and so on.
pub fn numbered(name: &str, index: usize) -> String {
    match index {
        0 => name.into(),
        _ => name.replacen('.', &format!("-{}.", index + 1), 1),
    }
}

/// Of the files that the command gets.
pub fn subject_names(case: &Case) -> Vec<String> {
    match case.pipelines {
        Some(_) => vec![ARCHIVE.into()],
        None if case.has_data() => vec![SCRIPT.into()],
        None => Vec::from_iter((0..case.modules.len()).map(|index| numbered(MODULE, index))),
    }
}

/// The names that a report on so many modules may write.
pub fn file_names(modules: usize) -> Vec<String> {
    let own = (0..modules).flat_map(|index| MODULE_FILES.map(|name| numbered(name, index)));
    let shared = [
        PAGE,
        script_name(Shell::Posix),
        script_name(Shell::Cmd),
        OUTPUT,
        BACKTRACE,
        GENERATED,
        TOOL_OUTPUT,
        TOOL_ASSEMBLY,
        OPTIMIZER_TEST,
        COMPANIONS,
        super::vkrunner::FILE,
        ARCHIVE,
        READABLE_ARCHIVE,
        BUILT_ARCHIVE,
        SCRIPT,
        READABLE_SCRIPT,
    ]
    .map(String::from);
    shared.into_iter().chain(own).collect()
}

/// Refuses a folder that cannot be written, or that has files of a report's names but is none.
pub fn prepare(folder: &Path, modules: usize) -> Result<()> {
    let is_report = || fs::read_to_string(folder.join(PAGE)).is_ok_and(|page| page.contains(MARK));
    let mut names = file_names(modules).into_iter();
    if let Some(clash) = names.find(|name| folder.join(name).exists()) {
        let shown = folder.display();
        ensure!(
            is_report(),
            "{shown} has a {clash} that a report would replace"
        );
    }
    let nearest = folder.ancestors().find(|above| above.exists());
    let nearest = nearest.unwrap_or(Path::new("."));
    ensure!(
        nearest.is_dir(),
        "cannot write a report in {}: {} is no folder",
        folder.display(),
        nearest.display()
    );
    Destination::open(&nearest.join(PAGE)).map(drop)
}

/// Removes a report that was not scrubbed. A run with `--scrub` may end without a report of its own,
/// and the folder would then be taken for that.
pub fn remove_unscrubbed(folder: &Path) -> Result<()> {
    if folder.join(ORIGINAL).exists() {
        remove_all_but_page(folder)?;
        sys::despite_scanners(|| fs::remove_file(folder.join(PAGE)))?;
    }
    Ok(())
}

/// The page marks the folder as a report, so it is the last to go.
fn remove_all_but_page(folder: &Path) -> Result<()> {
    remove_abandoned_drafts(folder);
    for name in names_in(folder).into_iter().filter(|name| name != PAGE) {
        let path = folder.join(&name);
        let removed = sys::despite_scanners(|| match path.is_dir() {
            true => fs::remove_dir_all(&path),
            false => fs::remove_file(&path),
        });
        removed.with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(())
}

/// The files of a report, before they are written.
#[derive(Default)]
pub(super) struct Files {
    /// Each with whether it is executable.
    files: Vec<(PathBuf, Vec<u8>, bool)>,
    empty_folders: Vec<PathBuf>,
}

impl Files {
    pub fn add(&mut self, name: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) {
        self.files.push((name.into(), contents.into(), false));
    }

    pub fn add_executable(&mut self, name: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) {
        self.files.push((name.into(), contents.into(), true));
    }

    pub fn add_folder(&mut self, name: PathBuf) {
        self.empty_folders.push(name);
    }

    /// Replaces whatever report the folder holds.
    pub fn write(mut self, folder: &Path) -> Result<()> {
        // What an earlier report has left may hold secrets, so it goes before this one speaks.
        remove_all_but_page(folder)?;
        // The page goes first, since it marks the folder as a report.
        self.files.sort_by_key(|(name, ..)| name != PAGE);
        for (name, contents, is_executable) in self.files {
            let path = folder.join(name);
            make_folder(path.parent().unwrap_or(folder))?;
            Destination::open(&path)?.write(&contents)?;
            if is_executable {
                sys::make_executable(&path)?;
            }
        }
        self.empty_folders
            .iter()
            .try_for_each(|name| make_folder(&folder.join(name)))
    }
}

/// Copies a report of any format, over any other.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let is_archive = from.join(ARCHIVE).exists();
    let module = from.join(if is_archive { ARCHIVE } else { MODULE });
    fs::metadata(&module).with_context(|| format!("cannot read {}", module.display()))?;
    let mut files = Files::default();
    let names = names_in(from);
    for entry in names.iter().flat_map(|name| WalkDir::new(from.join(name))) {
        let path = entry?.into_path();
        let name = path.strip_prefix(from)?.to_path_buf();
        if path.is_dir() {
            files.add_folder(name);
        } else {
            let contents =
                fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            // A script that has been on Windows has lost its permission to run.
            let is_executable = sys::is_executable(&path) || contents.starts_with(b"#!");
            files.files.push((name, contents, is_executable));
        }
    }
    files.write(to)
}

/// The names of the report that a folder holds.
fn names_in(folder: &Path) -> Vec<String> {
    let has_module = |&index: &usize| {
        let mut files = MODULE_FILES.iter();
        files.any(|name| folder.join(numbered(name, index)).exists())
    };
    let further = (1..).take_while(has_module);
    let mut names = file_names(1 + further.count());
    names.retain(|name| folder.join(name).exists());
    names
}

pub(super) fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))
}
