//! Amber's `PIPELINE` and `SAMPLER`.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::reader::Reader;
use super::types::{DataType, Literal};
use super::value::{Attribute, Bound, Buffer, Pipeline, descriptor_name};
use super::words::{Words, shortened};
use crate::reflect::{AddressMode, Border, PUSH, Sampler, Stage, StoredPointer, color_name};

pub(super) const DEFAULT_SIZE: [u32; 2] = [250, 250];
pub(super) const DEFAULT_FORMAT: &str = "B8G8R8A8_UNORM";
const SWITCH: [(&str, bool); 2] = [("on", true), ("off", false)];
const FILTERS: [(&str, bool); 2] = [("nearest", false), ("linear", true)];

pub const ADDRESS_MODES: [(&str, AddressMode); 5] = [
    ("repeat", AddressMode::Repeat),
    ("mirrored_repeat", AddressMode::MirroredRepeat),
    ("clamp_to_edge", AddressMode::ClampToEdge),
    ("clamp_to_border", AddressMode::ClampToBorder),
    ("mirror_clamp_to_edge", AddressMode::MirrorClampToEdge),
];
pub const BORDERS: [(&str, Border); 6] = [
    ("float_transparent_black", Border::TransparentBlack),
    ("float_opaque_black", Border::OpaqueBlack),
    ("float_opaque_white", Border::OpaqueWhite),
    ("int_transparent_black", Border::TransparentBlack),
    ("int_opaque_black", Border::OpaqueBlack),
    ("int_opaque_white", Border::OpaqueWhite),
];
/// Each with its `VkCompareOp`.
pub const COMPARISONS: [(&str, u32); 8] = [
    ("never", 0),
    ("less", 1),
    ("equal", 2),
    ("less_or_equal", 3),
    ("greater", 4),
    ("not_equal", 5),
    ("greater_or_equal", 6),
    ("always", 7),
];

pub(super) fn stage(words: &mut Words) -> Result<Stage> {
    Ok(match words.word("the stage")? {
        "compute" => Stage::Compute,
        "vertex" => Stage::Vertex,
        "fragment" => Stage::Fragment,
        other => bail!("{} shaders are not supported", shortened(other)),
    })
}

pub(super) fn sampler(reader: &mut Reader) -> Result<()> {
    let words = &mut reader.words;
    let name = words.word("the sampler's name")?;
    let mut sampler = Sampler {
        lod_range: [0.0, 1.0],
        ..Sampler::default()
    };
    let (mut compares, mut comparison) = (false, 0);
    while let Some(keyword) = words.take() {
        match keyword {
            "MAG_FILTER" => sampler.magnifies_linearly = words.choice(&FILTERS)?,
            "MIN_FILTER" => sampler.minifies_linearly = words.choice(&FILTERS)?,
            "ADDRESS_MODE_U" => sampler.address_modes[0] = words.choice(&ADDRESS_MODES)?,
            "ADDRESS_MODE_V" => sampler.address_modes[1] = words.choice(&ADDRESS_MODES)?,
            "ADDRESS_MODE_W" => sampler.address_modes[2] = words.choice(&ADDRESS_MODES)?,
            "BORDER_COLOR" => sampler.border = words.choice(&BORDERS)?,
            "MIN_LOD" => sampler.lod_range[0] = words.float()? as f32,
            "MAX_LOD" => sampler.lod_range[1] = words.float()? as f32,
            "NORMALIZED_COORDS" => sampler.is_unnormalized = false,
            "UNNORMALIZED_COORDS" => sampler.is_unnormalized = true,
            "COMPARE" => compares = words.choice(&SWITCH)?,
            "COMPARE_OP" => comparison = words.choice(&COMPARISONS)?,
            _ => bail!("`{}` is not supported here", shortened(keyword)),
        }
    }
    sampler.comparison = compares.then_some(comparison);
    if sampler.is_unnormalized {
        sampler.lod_range = [0.0; 2];
    }
    reader.samplers.add(name, sampler)
}

/// `MIPMAP_MODE sampler linear`, which Amber does not have.
pub(super) fn mipmap_mode(reader: &mut Reader) -> Result<()> {
    let sampler = reader
        .samplers
        .get_mut(reader.words.word("the sampler's name")?)?;
    sampler.mixes_levels = reader.words.choice(&FILTERS)?;
    Ok(())
}

pub(super) fn pipeline(reader: &mut Reader) -> Result<()> {
    reader.words.choice(&[("compute", ()), ("graphics", ())])?;
    let name = reader.words.word("the pipeline's name")?;
    let empty = Pipeline {
        size: DEFAULT_SIZE,
        ..Pipeline::default()
    };
    body(reader, name, empty)
}

pub(super) fn derived_pipeline(reader: &mut Reader) -> Result<()> {
    let name = reader.words.word("the pipeline's name")?;
    reader.words.expect("FROM")?;
    let parent = reader.pipelines.next(&mut reader.words)?;
    body(reader, name, Arc::unwrap_or_clone(parent))
}

fn body<'a>(reader: &mut Reader<'a>, name: &'a str, mut pipeline: Pipeline) -> Result<()> {
    while let Some(keyword) = reader.words.inner_statement()? {
        let words = &mut reader.words;
        match keyword {
            "ATTACH" => attach(reader, &mut pipeline)?,
            "BIND" => bind(reader, &mut pipeline)?,
            "SUBGROUP" => subgroup(reader, &mut pipeline)?,
            "VERTEX_DATA" => vertex_data(reader, &mut pipeline)?,
            "INDEX_DATA" => pipeline.indices = Some(reader.buffer()?),
            "FRAMEBUFFER_SIZE" => {
                pipeline.size = words.integers()?;
                ensure!(!pipeline.size.contains(&0), "the framebuffer is empty");
            }
            "POLYGON_MODE" => words.choice(&[("fill", ())])?,
            "POINTER" => pipeline.pointers.push(pointer(reader)?),
            "SAMPLE" => {
                let sample = pipeline.sample.get_or_insert_default();
                while words.has_number() {
                    sample.insert(words.integer()?);
                }
            }
            _ => bail!("{} is not supported", shortened(keyword)),
        }
    }
    let draws = (pipeline.shaders.iter()).any(|it| it.stage != Some(Stage::Compute));
    if draws && pipeline.attachments().is_empty() {
        let bound = whole(default_attachment(reader)?, reader);
        pipeline.bindings.insert(color_name(0), bound);
    }
    for buffer in pipeline.attachments() {
        reader.script.frame(buffer, pipeline.size)?;
    }
    reader.pipelines.add(name, pipeline.into())
}

fn default_attachment(reader: &mut Reader) -> Result<usize> {
    const NAME: &str = "framebuffer";
    if let Ok(buffer) = reader.buffers.get(NAME) {
        return Ok(buffer);
    }
    let buffer = Buffer {
        name: NAME.into(),
        ty: DataType::of_format(DEFAULT_FORMAT)?,
        bytes: Vec::new().into(),
        image: None,
    };
    reader.add_buffer(NAME, buffer)
}

/// A shader takes the place of the one that a parent has for its stage.
fn attach(reader: &mut Reader, pipeline: &mut Pipeline) -> Result<()> {
    let words = &mut reader.words;
    let mut shader = reader.script.shaders[reader.shaders.next(words)?].clone();
    if words.accept("TYPE") {
        shader.stage = Some(stage(words)?);
    }
    ensure!(shader.stage.is_some(), "a `multi` shader needs a TYPE");
    if words.accept("ENTRY_POINT") {
        shader.entry = words.word("the entry point")?.into();
    }
    while words.accept("SPECIALIZE") {
        let id = words.integer()?;
        words.expect("AS")?;
        let ty = DataType::of_amber(words.word("the type")?, false)?;
        ensure!(ty.bytes() == 4, "a specialization value must have 32 bits");
        let value = Literal::parse(words.word("the value")?, ty.scalar)?;
        shader.spec.push((id, value.bits(ty.scalar) as u32));
    }
    pipeline.shaders.retain(|other| other.stage != shader.stage);
    pipeline.shaders.push(shader);
    pipeline.shaders.sort_by_key(|shader| shader.stage);
    Ok(())
}

fn subgroup(reader: &mut Reader, pipeline: &mut Pipeline) -> Result<()> {
    let words = &mut reader.words;
    reader.shaders.next(words)?;
    while let Some(keyword) = words.inner_statement()? {
        match keyword {
            "FULLY_POPULATED" => pipeline.has_full_subgroups = words.choice(&SWITCH)?,
            // The usual size is one of those that this allows.
            "VARYING_SIZE" => _ = words.choice(&SWITCH)?,
            "REQUIRED_SIZE" => {
                ensure!(words.has_number(), "only a number is supported as the size");
                let size: u32 = words.integer()?;
                ensure!(
                    size.is_power_of_two() && size <= 128,
                    "the size must be a power of two, up to 128"
                );
                pipeline.subgroup_size = Some(size);
            }
            _ => bail!("{} is not supported", shortened(keyword)),
        }
    }
    Ok(())
}

fn vertex_data(reader: &mut Reader, pipeline: &mut Pipeline) -> Result<()> {
    let buffer = reader.buffer()?;
    let words = &mut reader.words;
    words.expect("LOCATION")?;
    let location = words.integer()?;
    let mut ty = reader.script.buffers[buffer].ty.clone();
    let (mut offset, mut stride) = (0u32, None::<u32>);
    while let Some(keyword) = words.take() {
        match keyword {
            "RATE" => words.choice(&[("vertex", ())])?,
            "FORMAT" => ty = DataType::of_format(words.word("the format")?)?,
            "OFFSET" => offset = words.integer()?,
            "STRIDE" => stride = Some(words.integer()?),
            _ => bail!("`{}` is not supported here", shortened(keyword)),
        }
    }
    ensure!(stride != Some(0), "a stride of 0 is not supported");
    let attribute = Attribute {
        buffer,
        offset: offset as usize,
        stride: stride.map_or(ty.bytes(), |stride| stride as usize),
        ty: DataType::of_format(&ty.format)?,
    };
    pipeline.attributes.insert(location, attribute);
    Ok(())
}

/// `POINTER holder OFFSET 8 TO target OFFSET 0`, which Amber does not have.
fn pointer(reader: &mut Reader) -> Result<StoredPointer> {
    let (store, offset) = place(reader, 8)?;
    reader.words.expect("TO")?;
    let (target, target_offset) = place(reader, 0)?;
    Ok(StoredPointer {
        store,
        offset,
        target,
        target_offset,
    })
}

/// A buffer, and an offset at which it has so many bytes.
fn place(reader: &mut Reader, bytes: usize) -> Result<(usize, usize)> {
    let buffer = reader.buffer()?;
    let offset = reader.words.option("OFFSET")?.unwrap_or(0usize);
    ensure!(
        offset.saturating_add(bytes) <= reader.script.buffers[buffer].bytes.len(),
        "offset {offset} is past the end of the buffer"
    );
    Ok((buffer, offset))
}

/// All of a buffer, as an image of its own format.
fn whole(buffer: usize, reader: &Reader) -> Bound {
    Bound {
        buffer,
        format: Some(reader.script.buffers[buffer].ty.format.clone()),
        is_image: true,
        ..Bound::default()
    }
}

fn bind(reader: &mut Reader, pipeline: &mut Pipeline) -> Result<()> {
    let words = &mut reader.words;
    if words.accept("SAMPLER") || words.accept("SAMPLER_ARRAY") {
        let samplers = reader.samplers.until(words, "DESCRIPTOR_SET")?;
        let names = descriptors(words, samplers.len())?;
        pipeline.samplers.extend(names.into_iter().zip(samplers));
        return Ok(());
    }
    words.choice(&[("BUFFER", ()), ("BUFFER_ARRAY", ())])?;
    let buffers = reader.buffers.until(words, "AS")?;
    let mut all = Vec::from_iter(buffers.iter().map(|&buffer| whole(buffer, reader)));
    let words = &mut reader.words;
    words.expect("AS")?;
    let kind = words.word("the kind of binding")?;
    let names = match kind {
        "push_constant" => vec![PUSH.into()],
        "color" => {
            words.expect("LOCATION")?;
            vec![color_name(words.integer()?)]
        }
        "combined_image_sampler" => {
            words.expect("SAMPLER")?;
            let samplers = reader.samplers.until(words, "DESCRIPTOR_SET")?;
            let names = descriptors(words, all.len())?;
            let pairs = names.iter().cloned().zip(samplers.into_iter().cycle());
            pipeline.samplers.extend(pairs);
            names
        }
        "uniform"
        | "uniform_dynamic"
        | "uniform_texel_buffer"
        | "storage"
        | "storage_dynamic"
        | "storage_texel_buffer"
        | "storage_image"
        | "sampled_image" => descriptors(words, all.len())?,
        _ => bail!("binding a buffer as {} is not supported", shortened(kind)),
    };
    for bound in &mut all {
        bound.is_image = kind == "color" || kind.contains("image");
        if !bound.is_image && !kind.contains("texel") {
            bound.format = None;
        }
    }
    while let Some(keyword) = words.take() {
        for bound in &mut all {
            narrow(words, keyword, bound).with_context(|| shortened(keyword).to_owned())?;
        }
    }
    pipeline.bindings.extend(names.into_iter().zip(all));
    Ok(())
}

/// Takes the next value of an option that has one for each descriptor of an array.
fn narrow(words: &mut Words, keyword: &str, bound: &mut Bound) -> Result<()> {
    match keyword {
        "OFFSET" | "DESCRIPTOR_OFFSET" => {
            bound.offset = bound.offset.saturating_add(words.integer()?);
        }
        "DESCRIPTOR_RANGE" if words.accept("-1") => bound.length = None,
        "DESCRIPTOR_RANGE" => bound.length = Some(words.integer()?),
        "BASE_MIP_LEVEL" if words.accept("0") => {}
        "FORMAT" => bound.format = Some(DataType::of_format(words.word("the format")?)?.format),
        _ => bail!("it is not supported here"),
    }
    Ok(())
}

/// The names of so many descriptors at the set and the binding that come next.
fn descriptors(words: &mut Words, count: usize) -> Result<Vec<String>> {
    words.expect("DESCRIPTOR_SET")?;
    let set = words.integer()?;
    words.expect("BINDING")?;
    let binding = words.integer()?;
    let names = (0..count).map(|element| descriptor_name(set, binding, element));
    Ok(names.collect())
}
