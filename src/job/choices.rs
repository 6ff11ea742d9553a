//! A script has several commands and an archive many pipelines, but a shader is reduced with one
//! run. Here each becomes a case of its own, of which a job takes the first that fails.

use anyhow::{Context, Result, ensure};

use crate::archive::{Archive, Key};
use crate::case::Case;
use crate::files::Script;
use crate::ir::{Module, Set};
use crate::plan::{Plan, RunSettings, Test};
use crate::reflect::{Source, Stage};
use crate::script::{self, ScriptRun};

/// One of the cases in a file.
#[derive(Clone)]
pub struct Part {
    /// The line of its command, or the hash of its pipeline.
    pub name: String,
    pub case: Case,
    /// The script's run, also if the test does not run the shader.
    pub run: Option<RunSettings>,
    /// What the user must be told of it.
    pub note: Option<String>,
}

/// A device takes a draw whole. Any other test gets each shader alone, and once.
pub fn parts_of_script(script: &Script, plan: &Plan) -> Result<Vec<Part>> {
    let mut given = plan.run.clone().unwrap_or_default();
    let max_steps = given.max_steps.take();
    if let Some(option) = given.words().first() {
        anyhow::bail!(
            "a script says what its shaders run on; leave out {}",
            option.display()
        );
    }
    let (mut parts, mut seen) = (Vec::new(), Set::default());
    for ScriptRun {
        line,
        modules,
        mut settings,
        note,
        ..
    } in script::runs(script)?
    {
        settings.max_steps = max_steps;
        let is_whole = modules.len() == 1 || plan.test.opens_device();
        if plan.run.is_some() && is_whole {
            parts.push(Part {
                name: line.to_string(),
                case: Case::of_run(modules, settings.clone()),
                run: Some(settings),
                note,
            });
            continue;
        }
        let run = (modules.len() == 1).then_some(settings);
        for (index, module) in modules.into_iter().rev().enumerate() {
            if seen.insert(module.to_bytes()) {
                parts.push(Part {
                    name: format!("{line}{}", ["", "-vertex"][index]),
                    case: Case::of_module(module),
                    run: run.clone(),
                    note: note.clone(),
                });
            }
        }
    }
    ensure!(!parts.is_empty(), "the script runs no shader");
    Ok(parts)
}

/// Whether the test takes an archive's pipelines one by one, to run them.
pub fn runs_pipelines(plan: &Plan) -> bool {
    matches!(plan.test, Test::WrongOnDevice(_) | Test::WrongRewrite(_))
}

/// Each stage that can be run, with the pipeline's entry point and specialization values. An archive
/// has no data, so that is seeded.
pub fn parts_of_pipeline(archive: &Archive, key: Key, plan: &Plan) -> Result<Vec<(Key, Part)>> {
    let objects = archive.only([key]).objects()?;
    let mut parts = Vec::new();
    for stage in objects.parts_of(key).into_iter().flat_map(|it| it.stages()) {
        let Some(module_key) = stage.module() else {
            continue;
        };
        let module = Module::from_bytes(&archive.entry(module_key)?.code()?)?;
        let values = stage
            .specialization()
            .context("its specialization data is damaged")?;
        let bits = |bytes: &[u8]| {
            bytes
                .iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        let values = Vec::from_iter(values.iter().map(|(id, bytes)| (*id, bits(bytes))));
        let source = Source::new(module_key.to_string(), module.clone())?;
        let Ok(shader) = source.runnable(Some(stage.entry_point())) else {
            continue;
        };
        let mut run = plan.run.clone().unwrap_or_default();
        // A name that the run states could not be scrubbed.
        if source.facts.only_entry_point().is_none() {
            run.entry = Some(stage.entry_point().into());
        }
        // The user's values come last, and so count.
        run.spec.splice(0..0, source.values_as_text(&values));
        let suffix = if shader.stage == Stage::Vertex {
            "-vertex"
        } else {
            ""
        };
        let part = Part {
            name: format!("{:016x}{suffix}", key.hash),
            case: Case::of_run(vec![module], run),
            run: None,
            note: None,
        };
        parts.push((module_key, part));
    }
    Ok(parts)
}
