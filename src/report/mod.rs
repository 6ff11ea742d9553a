//! The bug-report folder: a reduced module, a script that reproduces its failure, and a page for a
//! tracker.

mod markdown;
mod privacy;
mod reproducer;
mod text;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::files::{Destination, disassemble};
use crate::ir::Module;
use crate::oracle::{Cancel, Run, TestCommand, ToolError, Tools, Validation, Validity, version_of};
use crate::sys;
use markdown::Listing;
use privacy::Privacy;
pub use reproducer::command_line;
pub use text::{file_stem, printable};

pub const MODULE: &str = "reduced.spv";
pub const ASSEMBLY: &str = "reduced.spvasm";
pub const OUTPUT: &str = "output.txt";
const GLSL: &str = "reduced.glsl";
const SCRIPT: &str = "reproduce.sh";
const PAGE: &str = "report.md";
pub const ORIGINAL: &str = "original.spv";
pub const FILES: [&str; 7] = [MODULE, ASSEMBLY, OUTPUT, GLSL, SCRIPT, PAGE, ORIGINAL];

/// The files that each module has one of.
const MODULE_FILES: [&str; 4] = [MODULE, ASSEMBLY, GLSL, ORIGINAL];

/// What all reports on one program share.
pub struct Reporter<'a> {
    validation: &'a Validation,
    versions: Vec<String>,
    /// Ends the tools that write listings. The report then goes without those.
    cancel: &'a Cancel,
}

pub struct Report<'a> {
    /// The signature, or else the condition in words.
    pub failure: &'a str,
    pub command: &'a TestCommand,
    pub modules: &'a [Module],
    /// The command's run on `modules`.
    pub run: &'a Run,
    pub originals: &'a [Module],
    pub original_paths: &'a [PathBuf],
    /// Whether the original, its name and its path are left out.
    pub is_scrubbed: bool,
}

/// The name of a file for the module with this index: `reduced.spv`, `reduced-2.spv` and so on.
pub fn numbered(name: &str, index: usize) -> String {
    match index {
        0 => name.into(),
        _ => name.replacen('.', &format!("-{}.", index + 1), 1),
    }
}

/// The names that a report on so many modules may write.
pub fn file_names(modules: usize) -> Vec<String> {
    let further = (1..modules).flat_map(|index| MODULE_FILES.map(|name| numbered(name, index)));
    FILES.map(String::from).into_iter().chain(further).collect()
}

/// Refuses a folder that cannot be written, or that has files of a report's names but is none.
pub fn prepare(folder: &Path, modules: usize) -> Result<()> {
    let clash = file_names(modules)
        .into_iter()
        .find(|name| folder.join(name).exists());
    let is_report =
        || fs::read_to_string(folder.join(PAGE)).is_ok_and(|page| page.contains(markdown::MARK));
    ensure!(
        clash.is_none() || is_report(),
        "{} has a {} that a report would replace",
        folder.display(),
        clash.unwrap_or_default()
    );
    let nearest = folder
        .ancestors()
        .find(|above| above.exists())
        .unwrap_or(Path::new("."));
    ensure!(
        nearest.is_dir(),
        "cannot write a report in {}: {} is no folder",
        folder.display(),
        nearest.display()
    );
    Destination::open(&nearest.join(PAGE)).map(drop)
}

impl<'a> Reporter<'a> {
    /// `asks_version` says that the command is the failing tool itself, and no test around it.
    pub fn new(
        command: &TestCommand,
        validation: &'a Validation,
        asks_version: bool,
        cancel: &'a Cancel,
    ) -> Self {
        let validator = Tools {
            folder: validation.tools.clone(),
        }
        .find("spirv-val")
        .ok()
        .map(|tool| tool.path);
        let programs = command
            .compiled_program()
            .filter(|_| asks_version)
            .into_iter()
            .chain(validator.as_deref());
        let mut versions: Vec<String> = programs
            .filter_map(|program| {
                Some(format!(
                    "{}: {}",
                    program.file_name()?.display(),
                    version_of(program, cancel)?
                ))
            })
            .collect();
        versions.dedup();
        let (system, machine) = (std::env::consts::OS, std::env::consts::ARCH);
        versions.push(format!(
            "spvmin {}, on {system} {machine}",
            env!("CARGO_PKG_VERSION")
        ));
        Self {
            validation,
            versions,
            cancel,
        }
    }

    pub fn write(&self, folder: &Path, report: &Report) -> Result<()> {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let count = report.modules.len();
        let privacy = Privacy::new(if report.is_scrubbed {
            report.original_paths
        } else {
            &[]
        })?;
        let listings = report.modules.iter().map(|module| self.listing(module));
        let page = markdown::Page {
            report,
            command: privacy.hide(&reproducer::command_line(report.command, count)),
            versions: privacy.hide(&self.versions.join("\n")),
            output: privacy.hide(&report.run.output_naming(|index| numbered(MODULE, index))),
            listings: listings.collect::<Result<_>>()?,
        };
        let script = reproducer::script(report.command, count, report.run.end, folder, &privacy)?;
        // The page goes first, since it marks the folder as a report.
        let mut files = vec![
            (PAGE.into(), Some(page.render().into_bytes())),
            (OUTPUT.into(), Some(page.output.into_bytes())),
            (SCRIPT.into(), Some(script)),
        ];
        for (index, listing) in page.listings.into_iter().enumerate() {
            let original = (!report.is_scrubbed).then(|| report.originals[index].to_bytes());
            files.extend([
                (
                    numbered(MODULE, index),
                    Some(report.modules[index].to_bytes()),
                ),
                (
                    numbered(ASSEMBLY, index),
                    listing.assembly.map(String::into_bytes),
                ),
                (numbered(GLSL, index), listing.glsl.map(String::into_bytes)),
                (numbered(ORIGINAL, index), original),
            ]);
        }
        // An earlier report may have had more modules.
        for index in (count..).take_while(|&index| folder.join(numbered(MODULE, index)).exists()) {
            files.extend(MODULE_FILES.map(|name| (numbered(name, index), None)));
        }
        for (name, contents) in files {
            match (folder.join(name), contents) {
                (path, Some(contents)) => Destination::open(&path)?.write(&contents)?,
                // It is an earlier report's.
                (path, None) if path.exists() => fs::remove_file(path)?,
                _ => {}
            }
        }
        Ok(sys::make_executable(&folder.join(SCRIPT))?)
    }

    fn listing(&self, module: &Module) -> Result<Listing> {
        let tools = Tools {
            folder: self.validation.tools.clone(),
        };
        let lossy = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Ok(Listing {
            assembly: disassemble(module, &tools, self.cancel).ok().map(lossy),
            validity: match Validity::of(module, self.validation, self.cancel) {
                Err(ToolError::Cancelled(_)) => Validity::Disabled,
                validity => validity?,
            },
            glsl: glsl(&module.to_bytes(), &tools, self.cancel).map(lossy),
        })
    }
}

fn glsl(module: &[u8], tools: &Tools, cancel: &Cancel) -> Option<Vec<u8>> {
    // The module may be one on which spirv-cross hangs.
    let cancel = cancel.at_most(Duration::from_secs(10));
    let cross = tools.find("spirv-cross").ok()?;
    cross.run(["--vulkan-semantics", "-"], module, &cancel).ok()
}
