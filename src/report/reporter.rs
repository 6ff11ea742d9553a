//! Renders a study as the files of a report. It runs no test.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;
use std::time::SystemTime;

use anyhow::Result;
use parking_lot::Mutex;
use similar::TextDiff;

use super::companions::{Companions, Policy};
use super::evidence::Evidence;
use super::execution::Execution;
use super::folder::{
    self, ASSEMBLY, Files, MODULE, NEAR_MISS, ORIGINAL, OUTPUT, PAGE, READABLE, READABLE_ASSEMBLY,
    numbered, subject_names,
};
use super::markdown::{Page, Section};
use super::omissions::Omissions;
use super::privacy::Privacy;
use super::reproducer::{self, Reproducer, command_line, without_private_parts};
use super::settings::Recorded;
use super::shell_code::{commands, from_program, unquoted};
use super::{Source, Study, amber, fault, pipeline, versions, vkrunner, workaround};
use crate::files::disassemble;
use crate::ir::{Module, Set};
use crate::plan::{Goal, Plan, Test};
use crate::tools::{Cancel, Ending, Settings, TestCommand, Tools, driver_settings};

/// What all reports on one program share.
#[derive(Default)]
pub struct Reporter {
    versions: OnceLock<Vec<String>>,
    /// A triage warns of each thing once, and not for each bucket.
    warned: Mutex<Set<String>>,
}

impl Reporter {
    /// Returns what the user should know before sharing the report. `cancel` ends the tools that
    /// write listings, and the report then goes without those.
    pub fn write(&self, folder: &Path, study: &Study, cancel: &Cancel) -> Result<Vec<String>> {
        let (plan, command, run) = (study.plan, &study.command, study.run.as_ref());
        let (condition, is_scrubbed) = (&plan.criteria.condition, plan.edits.scrub);
        let tools = plan.edits.validation.programs();
        let names = subject_names(study.smallest);
        let settings = study
            .driver
            .map_or_else(driver_settings, |driver| driver.settings.clone());
        let recorded = Recorded::of(&settings);
        let mut privacy = privacy_of(study, &settings)?;
        let policy = Policy {
            first_run: study.first_run,
            privacy: &privacy,
        };
        let mut companions = Companions::of(&reproducer::named_words(command, &names), &policy);
        let versions = self.versions.get_or_init(|| {
            let is_tool = condition.goal != Goal::Acceptance && condition.status != Some(0);
            let program = command.compiled_program().filter(|_| is_tool);
            let mut text = command_line(command, &names, &settings).into_bytes();
            for script in companions.scripts() {
                text.extend([b"\n", script].concat());
            }
            versions::versions(program, &text, study.driver, &tools, cancel)
        });
        companions.teach(&mut privacy);
        let mut in_copies = BTreeSet::new();
        companions
            .edit_copies(|text, kind| without_private_parts(text, kind, &privacy, &mut in_copies));

        folder::make_folder(folder)?;
        let mut files = Files::default();
        let sections =
            (0..study.modules.len()).map(|index| section(study, index, &mut files, cancel));
        let sections = sections.collect();
        let reproducer = Reproducer {
            command,
            recorded: &recorded,
            modules: &names,
            ending: run.map(|run| &run.ending),
            companions: &companions,
            folder,
            privacy: &privacy,
            in_copies: &in_copies,
        };
        let omissions = Omissions {
            companions: &companions,
            recorded: &recorded,
            stand_ins: reproducer.variables(),
            privacy: &privacy,
        };
        let output =
            run.map(|run| run.output_naming(|index| names[index.min(names.len() - 1)].clone()));
        let failure = study.signature.cloned();
        let evidence = Evidence::of(study, &privacy, &mut files, cancel);
        let parts = [
            fault::section(study, &privacy),
            execution(study, &mut files, cancel),
            amber::add(study, &privacy, &mut files, cancel)?,
        ];
        let mut page = Page {
            study,
            is_portable: reproducer.is_portable(),
            good: condition.good.as_ref().map(|it| privacy.hide(&it.name())),
            cautions: Vec::new(),
            execution: parts.into_iter().flatten().collect(),
            evidence: evidence.parts,
            tool: privacy.hide(&culprit(study)),
            failure: privacy.hide(&failure.unwrap_or_else(|| condition.to_string())),
            command: reproducer.command_line(),
            output: privacy.hide(&output.unwrap_or_default()),
            copied: companions.copied(),
            omissions: omissions.markdown(),
            privacy: &privacy,
            versions: privacy.hide(&versions.join("\n")),
            pipeline: pipeline::section(study, &mut files)?,
            workaround: (study.workaround)
                .map(|it| workaround::section(it, is_scrubbed, &privacy, &mut files)),
            sections,
        };
        let mut warnings = omissions.warnings();
        warnings.extend(evidence.warnings);
        if is_scrubbed && !page.copied.is_empty() {
            let list = String::from_iter(page.copied.lines().map(|line| format!("\n    {line}")));
            warnings.push(format!(
                "the report has copies of files that the command names; read them before you share it:{list}"
            ));
        }
        if run.is_none() {
            warnings.push("the failure did not show in the report's run: the test is flaky, or has stopped working".into());
        }
        if plan.limits.remote.is_some() {
            page.cautions
                .push("The device is on another machine, where the command has to run.");
        }
        let left =
            privacy.names_left_in(&[&page.command[..], &page.output, &page.failure].join("\n"));
        if !left.is_empty() {
            let names = Vec::from_iter(left).join(", ");
            warnings.push(format!(
                "the report's command or output has plain words that are also names in the input: {names}"
            ));
        }
        files.add(PAGE, page.render());
        files.add(OUTPUT, page.output);
        reproducer.add_to(&mut files);
        companions.add_to(&mut files);
        files.write(folder)?;
        let mut warned = self.warned.lock();
        warnings.retain(|warning| warned.insert(warning.clone()));
        Ok(warnings)
    }
}

/// What is private in any report on this plan's command, whatever the input.
pub fn privacy_of_plan(plan: &Plan) -> Privacy {
    let mut privacy = Privacy::new(plan, &driver_settings());
    let command = plan.test.command(None, plan.run.as_ref());
    let policy = Policy {
        first_run: SystemTime::now(),
        privacy: &privacy,
    };
    Companions::of(
        &reproducer::named_words(&command, &[MODULE.into()]),
        &policy,
    )
    .teach(&mut privacy);
    privacy
}

fn privacy_of(study: &Study, settings: &Settings) -> Result<Privacy> {
    let mut privacy = Privacy::new(study.plan, settings);
    if study.plan.edits.scrub {
        let mut originals = Vec::from_iter(study.modules.iter().map(|it| it.original.clone()));
        let mut inputs = study.provenance.inputs.clone();
        if let Some((path, modules)) = &study.provenance.ancestor {
            inputs.push(path.clone());
            originals.extend(modules.iter().cloned());
        }
        privacy.learn_inputs(&inputs, &originals, &study.smallest.modules, &study.command)?;
    }
    Ok(privacy)
}

/// Adds one module's files, and returns the texts that the page shows of it.
fn section(study: &Study, index: usize, files: &mut Files, cancel: &Cancel) -> Section {
    let tools = study.plan.edits.validation.programs();
    let own = &study.modules[index];
    let readable = study.readable.map(|case| &case.modules[index]);
    let mut add = |name, contents: &[u8]| files.add(numbered(name, index), contents);

    let mut forms = vec![(&study.smallest.modules[index], MODULE, ASSEMBLY)];
    forms.extend(readable.map(|module| (module, READABLE, READABLE_ASSEMBLY)));
    // The page lists the last form.
    let mut assembly = None;
    for (module, binary_name, assembly_name) in forms {
        add(binary_name, &module.to_bytes());
        assembly = disassemble(module, &tools, cancel).ok();
        if let Some(text) = &assembly {
            add(assembly_name, text);
        }
    }
    if !study.plan.edits.scrub {
        add(ORIGINAL, &own.original.to_bytes());
    }
    for (language, source) in &own.sources {
        if let Source::Shown { listing, .. } = source {
            add(language.file(), listing.source.as_bytes());
        }
    }
    let near_miss = readable.zip(own.near_miss.as_ref());
    let near_miss = near_miss.map(|(readable, near_miss)| {
        add(NEAR_MISS, &near_miss.to_bytes());
        diff(readable, near_miss, &tools, cancel).unwrap_or_default()
    });
    Section {
        assembly: assembly.map(|text| String::from_utf8_lossy(&text).into_owned()),
        near_miss,
    }
}

/// For a guided reduction, the part of the page on inputs and outputs. Adds the test for VkRunner
/// if a driver has given a wrong number.
fn execution(study: &Study, files: &mut Files, cancel: &Cancel) -> Option<String> {
    let module = &study.smallest.modules.first()?;
    let execution = Execution::of(study.smallest.guide.as_ref()?, &study.smallest.modules)?;
    let mut markdown = execution.markdown();
    if let Some(Ending::Wrong(wrong)) = study.run.as_ref().map(|run| &run.ending)
        && let Some(number) = &wrong.first
        && study.driver.is_some()
    {
        let assembly = disassemble(module, &study.plan.edits.validation.programs(), cancel).ok();
        let assembly = assembly.as_deref().map(String::from_utf8_lossy);
        let wrong = (&*number.output, number.offset);
        if let Some(test) = vkrunner::test(&execution, assembly.as_deref(), wrong) {
            let file = vkrunner::FILE;
            files.add(file, test);
            markdown += &format!("\n\n`{file}` is the same as a test for VkRunner.");
        }
    }
    Some(markdown)
}

/// Both modules have the same ids, so only the edit shows.
fn diff(before: &Module, after: &Module, tools: &Tools, cancel: &Cancel) -> Option<String> {
    let disassembler = tools.find("spirv-dis").ok()?;
    let [before, after] = [before, after].map(|module| {
        let args = ["--no-header", "--no-indent", "--no-color", "-"];
        let text = disassembler.run(args, &module.to_bytes(), cancel).ok()?;
        Some(String::from_utf8_lossy(&text).into_owned())
    });
    let (before, after) = (before?, after?);
    let diff = TextDiff::from_lines(&before, &after);
    Some(diff.unified_diff().context_radius(2).to_string())
}

/// What a title calls the tool or the device that fails.
fn culprit(study: &Study) -> String {
    if study
        .smallest
        .guide
        .as_ref()
        .is_some_and(|guide| guide.fault.is_some())
    {
        return "the application".into();
    }
    match (&study.plan.test, study.driver) {
        // What follows in brackets, such as a compiler's version, is too long for a title.
        (Test::WrongOnDevice(_), Some(driver)) => driver.device_name.split(" (").take(1).collect(),
        (test, _) => tool_name(test.users_command().unwrap_or(&study.command)),
    }
}

fn tool_name(command: &TestCommand) -> String {
    let mut words = command.words_as_text();
    if command.program().is_none() {
        words = commands(&words[0]).concat();
    }
    let program = from_program(&words)
        .first()
        .unwrap_or(&command.name())
        .clone();
    let name = Path::new(unquoted(&program))
        .file_name()
        .unwrap_or_default();
    name.to_string_lossy().into_owned()
}
