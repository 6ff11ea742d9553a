//! The bug-report folder: a reduced module in its smallest and its readable form, a script that
//! reproduces its failure, and a page for a tracker.

mod companions;
mod execution;
mod folder;
mod listing;
mod markdown;
mod origin;
mod pipeline;
mod privacy;
mod reproducer;
mod study;
mod text;
mod versions;
mod vkrunner;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Result, ensure};
use similar::TextDiff;

use crate::files::disassemble;
use crate::ir::{Module, Set};
use crate::oracle::{Cancel, TestCommand, Tools};
use companions::{Companions, Policy};
use execution::Execution;
pub use folder::{
    ARCHIVE, ASSEMBLY, COMPANIONS, MODULE, ORIGINAL, OUTPUT, copy, file_names, numbered, prepare,
    subject_names,
};
use folder::{Files, NEAR_MISS, PAGE, READABLE, READABLE_ASSEMBLY};
use listing::Language;
use markdown::{Page, Section};
pub use origin::Origin;
use privacy::Privacy;
use reproducer::Reproducer;
pub use reproducer::command_line;
use study::Source;
pub use study::{Reduced, Study};
pub use text::{file_stem, printable};

/// What all reports on one program share.
pub struct Reporter<'a> {
    versions: OnceLock<Vec<String>>,
    /// A triage warns of each thing once, and not for each bucket.
    warned: Mutex<Set<String>>,
    /// Ends the tools that write listings. The report then goes without those.
    cancel: &'a Cancel,
}

pub struct Report<'a> {
    pub study: &'a Study<'a>,
    /// The user's files from which the reduction started.
    pub inputs: &'a [PathBuf],
    /// Whether the originals are not those files, but candidates that were made of them in the
    /// search for another failure.
    pub is_found_while_reducing: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(cancel: &'a Cancel) -> Self {
        Self {
            versions: OnceLock::new(),
            warned: Mutex::default(),
            cancel,
        }
    }

    /// Returns what the user should know before sharing the report.
    pub fn write(&self, folder: &Path, report: &Report) -> Result<Vec<String>> {
        let Reduced {
            test,
            options,
            smallest,
            originals,
            ..
        } = *report.study.reduced;
        let subject = smallest.subject();
        let run = test.demonstrate(&subject, self.cancel)?;
        ensure!(
            !self.cancel.is_set(),
            "the test was stopped while it ran for the report"
        );
        folder::make_folder(folder)?;

        let tools = Tools {
            folder: options.validation.tools.clone(),
        };
        let count = smallest.modules.len();
        let names = subject_names(smallest);
        let command = test.script.command_for(&subject);
        let privacy = if options.scrub {
            Privacy::new(report.inputs, originals)?
        } else {
            Privacy::default()
        };
        let policy = Policy {
            first_run: command.made_at(),
            is_private: &|place, contents| privacy.withholds(place, contents),
        };
        let companions = Companions::of(&reproducer::named_words(&command, &names), &policy);
        let condition = &test.criteria.condition;
        let versions = self.versions.get_or_init(|| {
            let program = command
                .compiled_program()
                .filter(|_| !condition.is_script() && condition.status != Some(0));
            let mut text = command_line(&command, &names).into_bytes();
            for script in companions.scripts() {
                text.extend([b"\n", script].concat());
            }
            versions::versions(program.map(Path::to_path_buf), &text, &tools, self.cancel)
        });

        let mut files = Files::default();
        let sections =
            (0..count).map(|index| self.section(report.study, index, &tools, &mut files));
        let sections = sections.collect::<Result<_>>()?;
        let mut tool = tool_name(&command);
        let mut execution = None;
        if let Some(guide) = &options.guide {
            let output = run.output();
            tool = execution::culprit(&command, &output).unwrap_or(tool);
            let module = &smallest.modules[0];
            execution = Execution::of(guide, module).map(|execution| {
                let assembly = disassemble(module, &tools, self.cancel).ok();
                execution.write_up(&command, &output, assembly.as_deref(), &mut files)
            });
        }
        let is_down =
            condition.objection(&run).is_some() && !report.study.still_fails(self.cancel)?;
        let reproducer = Reproducer {
            command: &command,
            modules: &names,
            end: run.end,
            companions: &companions,
            folder,
            privacy: &privacy,
        };
        let mut page = Page {
            is_portable: reproducer.is_portable(),
            good: condition
                .good
                .as_ref()
                .map(|good| privacy.hide(&good.name())),
            cautions: Vec::new(),
            execution,
            report,
            tool: privacy.hide(&tool),
            failure: privacy.hide(
                &test
                    .signature()
                    .map_or_else(|| condition.to_string(), ToString::to_string),
            ),
            command: privacy.hide(&command_line(&command, &names)),
            end: run.end,
            output: privacy.hide(&run.output_naming(|index| names[index].clone())),
            copied: companions.copied(),
            left_behind: privacy.hide(&companions.not_copied()),
            versions: privacy.hide(&versions.join("\n")),
            pipeline: pipeline::section(report.study, &mut files, self.cancel)?,
            sections,
        };
        let mut warnings = companions.warnings(options.scrub);
        if is_down {
            page.cautions.push(
                "The failure did not show in this run: the test is flaky, or had stopped working.",
            );
            warnings.push("the failure did not show in the report's run: the test is flaky, or has stopped working".into());
        }
        let left =
            privacy.names_left_in(&[&page.command[..], &page.output, &page.failure].join("\n"));
        if !left.is_empty() {
            page.cautions.push(
                "The command or its output has names from the input, which are not scrubbed.",
            );
            let names = Vec::from_iter(left).join(", ");
            warnings.push(format!(
                "the report's command or output has these names from the input: {names}"
            ));
        }
        files.add(PAGE, page.render());
        files.add(OUTPUT, page.output);
        reproducer.add_to(&mut files)?;
        companions.add_to(&mut files);
        files.write(folder)?;
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        warnings.retain(|warning| warned.insert(warning.clone()));
        Ok(warnings)
    }

    /// Adds one module's files, and returns what the page says about it.
    fn section(
        &self,
        study: &Study,
        index: usize,
        tools: &Tools,
        files: &mut Files,
    ) -> Result<Section> {
        let reduced = study.reduced;
        let (smallest, readable) = (
            &reduced.smallest.modules[index],
            &study.readable.modules[index],
        );
        let mut add = |name, contents: &[u8]| files.add(numbered(name, index), contents);

        let mut forms = vec![(smallest, MODULE, ASSEMBLY)];
        if reduced.is_finished {
            forms.push((readable, READABLE, READABLE_ASSEMBLY));
        }
        // The page lists the last form.
        let mut assembly = None;
        for (module, binary_name, assembly_name) in forms {
            add(binary_name, &module.to_bytes());
            assembly = disassemble(module, tools, self.cancel).ok();
            if let Some(text) = &assembly {
                add(assembly_name, text);
            }
        }
        if !reduced.options.scrub {
            add(ORIGINAL, &reduced.originals[index].to_bytes());
        }
        let mut sources = Vec::new();
        for language in Language::offered_for(&reduced.originals[index]) {
            let source = study.source(index, language, tools, self.cancel)?;
            if let Source::Shown { listing, .. } = &source {
                add(language.file(), listing.source.as_bytes());
            }
            sources.push((language, source));
        }
        let near_miss = study.near_miss(index, self.cancel)?;
        if let Some(module) = &near_miss {
            add(NEAR_MISS, &module.to_bytes());
        }
        Ok(Section {
            assembly: assembly.map(|text| String::from_utf8_lossy(&text).into_owned()),
            sources,
            origin: reduced.origin(index),
            near_miss: near_miss
                .map(|module| self.diff(readable, &module, tools).unwrap_or_default()),
        })
    }

    /// Both modules have the same ids, so only the edit shows.
    fn diff(&self, before: &Module, after: &Module, tools: &Tools) -> Option<String> {
        let disassembler = tools.find("spirv-dis").ok()?;
        let [before, after] = [before, after].map(|module| {
            let args = ["--no-header", "--no-indent", "--no-color", "-"];
            let text = disassembler
                .run(args, &module.to_bytes(), self.cancel)
                .ok()?;
            Some(String::from_utf8_lossy(&text).into_owned())
        });
        let (before, after) = (before?, after?);
        Some(
            TextDiff::from_lines(&before, &after)
                .unified_diff()
                .context_radius(2)
                .to_string(),
        )
    }
}

/// What a title calls the command.
fn tool_name(command: &TestCommand) -> String {
    let first = command
        .words()
        .next()
        .map(|word| word.to_string_lossy())
        .unwrap_or_default();
    let path = match command.program() {
        Some(_) => &first,
        None => first.split_whitespace().next().unwrap_or_default(),
    };
    Path::new(path)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
