//! Amber's `BUFFER` and `IMAGE`.

use anyhow::{Context, Result, bail, ensure};

use super::reader::Reader;
use super::types::{DataType, Literal};
use super::value::{Buffer, Script};
use super::words::{Words, shortened};
use crate::reflect::{ImageSize, MAX_TOTAL_BYTES};

const MAX_SAMPLES: u32 = 64;

pub(super) fn buffer(reader: &mut Reader) -> Result<()> {
    let words = &mut reader.words;
    let name = words.word("the buffer's name")?;
    // A pipeline gives such a buffer its size.
    let is_attachment = words.accept("FORMAT");
    if !is_attachment {
        words.expect("DATA_TYPE")?;
    }
    let type_name = words.word("the type")?;
    let is_std140 = !words.accept("STD430") && words.accept("STD140");
    let ty = DataType::of_amber(type_name, is_std140)?;
    let (mut count, mut image) = (words.option::<usize>("SIZE")?, None);
    if let Some(width) = words.option("WIDTH")? {
        words.expect("HEIGHT")?;
        let size = checked(ImageSize {
            extent: [width, words.integer()?, 1],
            layers: 1,
            levels: 1,
            samples: 1,
        })?;
        (count, image) = (Some(texels(size)), Some(size));
    }
    if is_attachment {
        single(words, "MIP_LEVELS")?;
        single(words, "SAMPLES")?;
        count = count.or(Some(0));
    }
    let buffer = Buffer {
        name: name.into(),
        bytes: contents(reader, &ty, count)?.into(),
        ty,
        image,
    };
    reader.add_buffer(name, buffer).map(drop)
}

fn single(words: &mut Words, keyword: &str) -> Result<()> {
    let count = words.option(keyword)?.unwrap_or(1u32);
    ensure!(count == 1, "{keyword} {count} is not supported here");
    Ok(())
}

pub(super) fn image(reader: &mut Reader) -> Result<()> {
    let words = &mut reader.words;
    let name = words.word("the image's name")?;
    let mut ty = None;
    let mut size = ImageSize {
        extent: [1; 3],
        layers: 1,
        levels: 1,
        samples: 1,
    };
    while let Some(keyword) = words.peek() {
        match keyword {
            "DATA" | "FILL" | "SERIES_FROM" | "FILE" => break,
            _ => match words.word("a keyword")? {
                "FORMAT" | "DATA_TYPE" => {
                    ty = Some(DataType::of_amber(words.word("the format")?, false)?);
                }
                // The shader's own type says the same.
                "DIM_1D" | "DIM_2D" | "DIM_3D" => {}
                "WIDTH" => size.extent[0] = words.integer()?,
                "HEIGHT" => size.extent[1] = words.integer()?,
                "DEPTH" => size.extent[2] = words.integer()?,
                "LAYERS" => size.layers = words.integer()?,
                "SAMPLES" => size.samples = words.integer()?,
                "MIP_LEVELS" => size.levels = words.integer()?,
                _ => bail!("`{}` is not supported here", shortened(keyword)),
            },
        }
    }
    let ty = ty.context("the image has no FORMAT")?;
    let count = texels(checked(size)?);
    let bytes = contents(reader, &ty, Some(count))?;
    ensure!(
        bytes.len() == count.saturating_mul(ty.bytes()),
        "the image has {count} texels, and its data has {}",
        bytes.len() / ty.bytes()
    );
    let buffer = Buffer {
        name: name.into(),
        bytes: bytes.into(),
        ty,
        image: Some(size),
    };
    reader.add_buffer(name, buffer).map(drop)
}

fn checked(size: ImageSize) -> Result<ImageSize> {
    let longest = size.extent.into_iter().fold(1, u32::max);
    ensure!(
        !size.extent.contains(&0) && size.layers > 0,
        "an image cannot be empty"
    );
    ensure!(
        (1..=longest.ilog2() + 1).contains(&size.levels),
        "an image of this size cannot have {} mip levels",
        size.levels
    );
    ensure!(
        size.samples.is_power_of_two() && size.samples <= MAX_SAMPLES,
        "SAMPLES must be a power of two up to {MAX_SAMPLES}"
    );
    Ok(size)
}

/// Those of all levels, layers and samples.
fn texels(size: ImageSize) -> usize {
    let of_level = |level: u32| {
        let extent = size.extent.map(|length| (length >> level).max(1) as usize);
        (extent.into_iter()).fold(size.layers as usize, usize::saturating_mul)
    };
    (0..size.levels)
        .map(of_level)
        .fold(0, usize::saturating_add)
        .saturating_mul(size.samples as usize)
}

/// Data and files bring their own number of elements.
fn contents(reader: &mut Reader, ty: &DataType, count: Option<usize>) -> Result<Vec<u8>> {
    let (words, script) = (&mut reader.words, &reader.script);
    if words.accept("DATA") {
        return listed(words, script, ty, Some("END"));
    }
    if words.accept("FILE") {
        let is_text = words.choice(&[("TEXT", true), ("BINARY", false)])?;
        let name = words.word("the file's name")?;
        let bytes = reader.sources.file(name)?;
        script.room_for(&[bytes.len()])?;
        if !is_text {
            return Ok(bytes);
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let mut words = Words::new(&text);
        let result = listed(&mut words, script, ty, None);
        return words.locate(result).with_context(|| name.to_owned());
    }
    let count = count.context("the buffer has neither a SIZE nor DATA")?;
    let length = script.room_for(&[count, ty.bytes()])?;
    let mut bytes = Vec::new();
    if words.accept("FILL") {
        let mut word = words.word("the value")?;
        // Amber takes any float for zero in a buffer of integers, and scripts rely on that for 0.0.
        if !ty.scalar.is_float() && word.parse() == Ok(0.0) {
            word = "0";
        }
        let number = Literal::parse(word, ty.scalar)?;
        (0..ty.numbers()).for_each(|index| ty.append(&mut bytes, index, number));
        bytes.resize(ty.bytes(), 0);
        return Ok(bytes.repeat(count));
    }
    if words.accept("SERIES_FROM") {
        // Floats are added up as doubles.
        let wide = crate::semantics::Scalar {
            bits: 64,
            ..ty.scalar
        };
        let mut number = Literal::parse(words.word("the first value")?, wide)?;
        words.expect("INC_BY")?;
        let step = Literal::parse(words.word("the step")?, wide)?;
        for index in 0..count * ty.numbers() {
            ty.append(&mut bytes, index, number);
            number = match (number, step) {
                (Literal::Integer(last), Literal::Integer(step)) => Literal::Integer(last + step),
                _ => Literal::Float(number.as_float() + step.as_float()),
            };
        }
    }
    bytes.resize(length, 0);
    Ok(bytes)
}

/// The numbers up to the word `end`, or to the end of the text.
fn listed(words: &mut Words, script: &Script, ty: &DataType, end: Option<&str>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for index in 0.. {
        let word = words.take_across_lines()?;
        if word == end || bytes.len() > MAX_TOTAL_BYTES {
            break;
        }
        let number = Literal::parse(word.context("an END is missing")?, ty.scalar)?;
        ty.append(&mut bytes, index, number);
    }
    let length = script.room_for(&[bytes.len().next_multiple_of(ty.bytes())])?;
    bytes.resize(length, 0);
    Ok(bytes)
}
