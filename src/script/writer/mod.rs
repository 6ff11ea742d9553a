//! Writes a run as an Amber script.
//!
//! What Amber has no words for is written so that we read it back whole. If the test is right
//! without it, that is a comment which starts with `# spvmin:`. If not, it is a statement that Amber
//! refuses.

mod buffers;
mod checks;
mod expectations;
mod pipeline;
mod requirements;
mod shaders;

use anyhow::{Result, bail, ensure};

use super::needs::Needs;
use super::run::shader_of;
use crate::interpret::Run;
use crate::ir::{MAX_BYTES, Module};
use crate::plan::RunSettings;
use crate::reflect::{self, Data, Draw, Stage};
use crate::tools::{Cancel, Tools, printable};
use crate::vulkan::vertex_partner;
use buffers::{Buffers, Keep};

pub struct Writing<'a> {
    /// One shader, or a vertex and a fragment shader.
    pub modules: &'a [Module],
    /// Inputs that their data lacks are written as a run would get them. Files that they name are not read.
    pub settings: &'a RunSettings,
    /// Without it, the script has no expectations.
    pub expected: Option<&'a Run>,
    /// The output and the offset of a number that must be among the expectations.
    pub wrong: Option<(&'a str, usize)>,
    pub comment: &'a str,
    /// Puts a large buffer's bytes into a file, and returns its name relative to the script.
    pub large_buffers: Option<Keep<'a>>,
}

pub fn amber(writing: &Writing, tools: &Tools, cancel: &Cancel) -> Result<String> {
    ensure!(
        writing.settings.given.is_empty(),
        "a script needs the contents of the inputs, and not their files"
    );
    let shader = shader_of(writing.modules, writing.settings)?;
    let inputs = writing.settings.seeded_inputs();
    let resources = reflect::resources(&shader, &inputs)?;
    let mut data = Data::of_resources(&shader, &resources, &inputs)?;
    let mut stages = shader.stages();
    match shader.stage {
        Stage::Compute => {}
        Stage::Fragment if shader.vertex_stage.is_some() => {}
        // Its partner covers the attachments with one triangle.
        Stage::Fragment => {
            stages.insert(0, vertex_partner(&shader)?);
            data.draw = Some(Draw {
                size: [inputs.size; 2],
                indices: vec![0, 1, 2],
                ..Draw::default()
            });
        }
        _ => bail!("a script cannot read back what a vertex shader alone gives"),
    }
    let buffers = Buffers::new(&data, &resources, writing.expected)?;
    let needs = Needs::of(&shader, &resources, &inputs);

    let mut header = "#!amber\n".to_owned();
    for line in printable(writing.comment).lines() {
        // Two spaces keep a comment from being taken for a statement of ours.
        let space = if line.starts_with("spvmin:") {
            "  "
        } else {
            " "
        };
        header += format!("#{space}{line}").trim_end();
        header.push('\n');
    }
    let mut parts = vec![header, requirements::text(&needs, &data, &stages)];
    let mut attachments = String::new();
    for stage in &stages {
        let (declaration, attachment) = shaders::text(stage, tools, cancel)?;
        parts.push(declaration);
        attachments += &attachment;
    }
    parts.push(buffers.text(writing.large_buffers)?);
    parts.push(pipeline::text(
        &shader,
        &inputs,
        &data,
        &buffers,
        &attachments,
    )?);
    if let Some(run) = writing.expected {
        parts.push(expectations::text(run, writing.wrong, &buffers)?);
    }
    parts.retain(|part| !part.is_empty());
    let text = parts.join("\n");
    ensure!(
        text.len() <= MAX_BYTES,
        "the script would be larger than the limit of {} MiB",
        MAX_BYTES >> 20
    );
    Ok(text)
}
