//! Images as PNG, with 8 bits a channel.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};

use crate::reflect::{Image, Picture};

/// The least that every device allows for a 2D image.
const MAX_SIDE: u32 = 4096;

/// Slices and layers lie one below the other. Values are clamped, and a missing alpha is opaque.
pub fn encode(image: &Image, bytes: &[u8]) -> Result<Vec<u8>> {
    let (scalar, scale) = (image.texel.scalar, 255.0 / image.texel.white());
    let pixel = |texel: &[u8]| {
        let mut pixel = [0, 0, 0, 255];
        for (channel, bytes) in pixel.iter_mut().zip(texel.chunks(scalar.bytes())) {
            *channel = (scalar.read(bytes) * scale).round() as u8;
        }
        if image.texel.is_bgr {
            pixel.swap(0, 2);
        }
        pixel
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, image.extent[0], image.rows());
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    let pixels = bytes.chunks(image.texel.bytes()).flat_map(pixel);
    writer.write_image_data(&Vec::from_iter(pixels))?;
    writer.finish()?;
    Ok(file)
}

pub fn decode(file: &[u8]) -> Result<Picture> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().context("not a PNG")?;
    let (width, height) = reader.info().size();
    ensure!(
        width.max(height) <= MAX_SIDE,
        "the PNG is larger than {MAX_SIDE} pixels a side"
    );
    let size = reader.output_buffer_size();
    let mut pixels = vec![0; size.context("the PNG is too large")?];
    let frame = reader
        .next_frame(&mut pixels)
        .context("the PNG is damaged")?;
    let rgba = |pixel: &[u8]| match *pixel {
        [grey] => [grey, grey, grey, 255],
        [grey, alpha] => [grey, grey, grey, alpha],
        _ => [0, 1, 2, 3].map(|channel| pixel.get(channel).copied().unwrap_or(255)),
    };
    let pixels = pixels[..frame.buffer_size()].chunks(frame.color_type.samples());
    Ok(Picture {
        width: frame.width,
        height: frame.height,
        pixels: pixels.map(rgba).collect(),
    })
}
