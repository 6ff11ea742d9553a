//! The statements of an Amber script, and its shaders.

use anyhow::{Context, Result, bail, ensure};

use super::reader::Reader;
use super::sources::{self, Sources, version_in};
use super::value::{Attached, Script};
use super::words::shortened;
use super::{buffers, commands, pipelines};
use crate::ir::Module;
use crate::reflect::Stage;

pub(super) fn starts(text: &str) -> bool {
    text.trim_start().starts_with("#!amber")
}

pub(super) fn read(text: &str, sources: Sources) -> Result<Script> {
    let mut reader = Reader::new(text, sources);
    if let Some(environment) = &sources.tools.target_env {
        reader.usual_version = version_in(environment).unwrap_or(0);
    }
    let result = statements(&mut reader);
    reader.words.locate(result)?;
    Ok(reader.script)
}

fn statements(reader: &mut Reader) -> Result<()> {
    while let Some(keyword) = reader.words.statement()? {
        let words = &mut reader.words;
        match keyword {
            "DEVICE_FEATURE" => {
                while let Some(name) = words.take() {
                    // Amber puts the name of its struct before a feature. Two of those structs hold
                    // properties, which a module's capabilities ask for anyway.
                    if !name.starts_with("SubgroupSupported") {
                        let feature = name.rsplit('.').next().unwrap_or(name);
                        reader.script.features.insert(feature.into());
                    }
                }
            }
            "DEVICE_EXTENSION" if words.accept("VK_KHR_spirv_1_4") => {
                reader.usual_version = reader.usual_version.max(4);
            }
            // A device is opened with all that a shader can need, and is given our own time limit.
            "DEVICE_EXTENSION" | "INSTANCE_EXTENSION" | "DEVICE_PROPERTY" => words.skip_line(),
            "SET" if words.accept("ENGINE_DATA") => words.skip_line(),
            "VIRTUAL_FILE" => {
                let name = words.word("the file's name")?;
                let text = text_block(reader)?;
                reader.files.add(name, text)?;
            }
            "SHADER" => shader(reader)?,
            "BUFFER" => buffers::buffer(reader)?,
            "IMAGE" => buffers::image(reader)?,
            "SAMPLER" => pipelines::sampler(reader)?,
            "MIPMAP_MODE" => pipelines::mipmap_mode(reader)?,
            "PIPELINE" => pipelines::pipeline(reader)?,
            "DERIVE_PIPELINE" => pipelines::derived_pipeline(reader)?,
            "REPEAT" => commands::repeat(reader)?,
            _ => commands::command(reader, keyword)?,
        }
    }
    Ok(())
}

/// The lines before an `END`. That may follow the last number of a shader in hex.
fn text_block<'a>(reader: &mut Reader<'a>) -> Result<&'a str> {
    let words = &mut reader.words;
    words.finish()?;
    let ends_hex = |line: &str| line.trim_start().starts_with("0x") && line.contains("END");
    let is_end = |line: &str| line.split([' ', '\t', '#']).find(|it| !it.is_empty()) == Some("END");
    let (start, first_line) = (words.rest(), words.line);
    let text = words.text_until(|line| is_end(line) || ends_hex(line));
    let Some(before_end) = words.raw_line().and_then(|line| line.find("END")) else {
        words.line = first_line;
        bail!("its END is missing");
    };
    Ok(&start[..text.len() + before_end])
}

fn shader(reader: &mut Reader) -> Result<()> {
    let stage = match reader.words.accept("multi") {
        true => None,
        false => Some(pipelines::stage(&mut reader.words)?),
    };
    let name = reader.words.word("the shader's name")?;
    let module = match reader.words.word("the shader's format")? {
        "PASSTHROUGH" => sources::passthrough(),
        format => module(reader, format, stage)?,
    };
    reader.shaders.add(name, reader.script.shaders.len())?;
    reader.script.shaders.push(Attached {
        name: name.into(),
        stage,
        module,
        entry: "main".into(),
        spec: Vec::new(),
    });
    Ok(())
}

fn module(reader: &mut Reader, format: &str, stage: Option<Stage>) -> Result<Module> {
    ensure!(
        ["GLSL", "SPIRV-ASM", "SPIRV-HEX", "SPIRV-BIN"].contains(&format),
        "shaders in {} are not supported",
        shortened(format)
    );
    let (words, sources) = (&mut reader.words, reader.sources);
    let mut version = None;
    if words.accept("TARGET_ENV") {
        version = Some(version_in(words.word("the target")?)?);
    }
    let first_line = words.line;
    let bytes = if words.accept("FILE") {
        sources.file(words.word("the file's name")?)?
    } else if words.accept("VIRTUAL_FILE") {
        reader.files.next(words)?.into()
    } else {
        text_block(reader)?.into()
    };
    // What a tool says about the shader is reported at its first line.
    let last_line = std::mem::replace(&mut reader.words.line, first_line);
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
    let module = match format {
        "GLSL" => sources.compile(&text, stage, version.unwrap_or(reader.usual_version))?,
        "SPIRV-ASM" => sources.assemble(&text, version, reader.usual_version)?,
        "SPIRV-HEX" => sources::from_hex(&text)?,
        _ => Module::from_bytes(&bytes).context("the shader's file")?,
    };
    reader.words.line = last_line;
    Ok(module)
}
