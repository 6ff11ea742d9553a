//! Images as PNG, with 8 bits a channel.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use ash::vk::ImageViewType;

use super::texels::{Image, Texel};
use crate::vulkan::numbers::Kind;

/// The least that every device allows for a 2D image.
const MAX_SIDE: u32 = 4096;

/// The value in a texel's channel that stands for 255 in a PNG.
fn white(texel: Texel) -> f64 {
    match texel.scalar.kind {
        Kind::Float => 1.0,
        _ if !texel.is_normalized => 255.0,
        Kind::Signed => 2f64.powi(texel.scalar.bits as i32 - 1) - 1.0,
        Kind::Unsigned => 2f64.powi(texel.scalar.bits as i32) - 1.0,
    }
}

/// Slices and layers lie one below the other. Values are clamped, and a missing alpha is opaque.
pub fn encode(image: &Image, bytes: &[u8]) -> Result<Vec<u8>> {
    let (scalar, scale) = (image.texel.scalar, 255.0 / white(image.texel));
    let pixel = |texel: &[u8]| {
        let mut pixel = [0, 0, 0, 255];
        for (channel, bytes) in pixel.iter_mut().zip(texel.chunks(scalar.bytes())) {
            *channel = (scalar.read(bytes) * scale).round() as u8;
        }
        pixel
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, image.extent.width, image.rows());
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(
        &bytes
            .chunks(image.texel.bytes())
            .flat_map(pixel)
            .collect::<Vec<u8>>(),
    )?;
    writer.finish()?;
    Ok(file)
}

/// The texels of a 2D image, which takes the size of the PNG.
pub fn decode(file: &[u8], image: &mut Image) -> Result<Vec<u8>> {
    ensure!(
        image.view == ImageViewType::TYPE_2D,
        "a PNG can fill only a 2D image; give raw bytes"
    );
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().context("not a PNG")?;
    let (width, height) = reader.info().size();
    ensure!(
        width.max(height) <= MAX_SIDE,
        "the PNG is larger than {MAX_SIDE} pixels a side"
    );
    let mut pixels = vec![
        0;
        reader
            .output_buffer_size()
            .context("the PNG is too large")?
    ];
    let frame = reader
        .next_frame(&mut pixels)
        .context("the PNG is damaged")?;
    (image.extent.width, image.extent.height) = (frame.width, frame.height);

    let (
        Texel {
            scalar, channels, ..
        },
        white,
    ) = (image.texel, white(image.texel));
    let rgba = |pixel: &[u8]| match *pixel {
        [grey] => [grey, grey, grey, 255],
        [grey, alpha] => [grey, grey, grey, alpha],
        _ => [0, 1, 2, 3].map(|channel| pixel.get(channel).copied().unwrap_or(255)),
    };
    let pixels = pixels[..frame.buffer_size()].chunks(frame.color_type.samples());
    let values = pixels.flat_map(|pixel| rgba(pixel).into_iter().take(channels));
    let bits = values.map(|value| scalar.encode(f64::from(value) * white / 255.0));
    Ok(bits
        .flat_map(|bits| bits.to_le_bytes().into_iter().take(scalar.bytes()))
        .collect())
}
