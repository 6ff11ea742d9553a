//! The bug-report folder: a reduced module, a script that reproduces its failure, and a page for a
//! tracker.

mod markdown;
mod privacy;
mod reproducer;
mod text;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::files::{Destination, disassemble};
use crate::ir::Module;
use crate::oracle::{Cancel, Run, TestCommand, Tools, Validation, Validity, version_of};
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

/// What all reports on one command share.
pub struct Reporter<'a> {
    command: &'a TestCommand,
    validation: &'a Validation,
    versions: Vec<String>,
}

pub struct Report<'a> {
    /// The signature, or else the condition in words.
    pub failure: &'a str,
    pub module: &'a Module,
    /// The command's run on `module`.
    pub run: &'a Run,
    pub original: &'a Module,
    pub original_path: &'a Path,
    /// Whether the original, its name and its path are left out.
    pub is_scrubbed: bool,
}

/// Refuses a folder that cannot be written, or that has files of a report's names but is none.
pub fn prepare(folder: &Path) -> Result<()> {
    let clash = FILES.into_iter().find(|name| folder.join(name).exists());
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
    pub fn new(command: &'a TestCommand, validation: &'a Validation, asks_version: bool) -> Self {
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
                    version_of(program)?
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
            command,
            validation,
            versions,
        }
    }

    pub fn write(&self, folder: &Path, report: &Report) -> Result<()> {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let (tools, bytes) = (
            Tools {
                folder: self.validation.tools.clone(),
            },
            report.module.to_bytes(),
        );
        let privacy = Privacy::new(report.is_scrubbed.then_some(report.original_path))?;
        let lossy = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let page = markdown::Page {
            report,
            command: privacy.hide(&reproducer::command_line(self.command)),
            versions: privacy.hide(&self.versions.join("\n")),
            validity: Validity::of(report.module, self.validation, &Cancel::default())?,
            output: privacy.hide(&report.run.output_naming(MODULE)),
            assembly: disassemble(report.module, &tools).ok().map(lossy),
            glsl: glsl(&bytes, &tools).map(lossy),
        };
        let files = [
            (PAGE, Some(page.render().into_bytes())),
            (MODULE, Some(bytes)),
            (ASSEMBLY, page.assembly.map(String::into_bytes)),
            (GLSL, page.glsl.map(String::into_bytes)),
            (OUTPUT, Some(page.output.into_bytes())),
            (
                SCRIPT,
                Some(reproducer::script(
                    self.command,
                    report.run.end,
                    folder,
                    &privacy,
                )?),
            ),
            (
                ORIGINAL,
                (!report.is_scrubbed).then(|| report.original.to_bytes()),
            ),
        ];
        for (name, contents) in files {
            match (folder.join(name), contents) {
                (path, Some(contents)) => Destination::open(&path)?.write(&contents)?,
                // It is an earlier report's.
                (path, None) if path.exists() => fs::remove_file(path)?,
                _ => {}
            }
        }
        Ok(fs::set_permissions(
            folder.join(SCRIPT),
            fs::Permissions::from_mode(0o755),
        )?)
    }
}

fn glsl(module: &[u8], tools: &Tools) -> Option<Vec<u8>> {
    // The module may be one on which spirv-cross hangs.
    let cancel = Cancel::default().with_time_limit(Some(std::time::Duration::from_secs(10)));
    tools
        .find("spirv-cross")
        .ok()?
        .run(["--vulkan-semantics", "-"], module, &cancel)
        .ok()
}
