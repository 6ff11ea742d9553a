//! Vulkan's names and numbers for the formats of texels.

use spirv::ImageFormat;

use super::Texel;
use crate::semantics::{Kind, Scalar};

/// The formats of a family follow each other in `VkFormat`. Each row has the name of the channels,
/// their count, their bits, and the first number.
#[rustfmt::skip]
const FAMILIES: [(&str, usize, u32, i32); 15] = [
    ("R8", 1, 8, 9), ("R8G8", 2, 8, 16), ("R8G8B8", 3, 8, 23), ("R8G8B8A8", 4, 8, 37),
    ("B8G8R8", 3, 8, 30), ("B8G8R8A8", 4, 8, 44),
    ("R16", 1, 16, 70), ("R16G16", 2, 16, 77), ("R16G16B16", 3, 16, 84), ("R16G16B16A16", 4, 16, 91),
    ("R32", 1, 32, 98), ("R32G32", 2, 32, 101), ("R32G32B32", 3, 32, 104), ("R32G32B32A32", 4, 32, 107),
    ("R64", 1, 64, 110),
];

/// The members of a family with channels of so many bits, each with its distance from the first.
fn members(bits: u32) -> Vec<(&'static str, Kind, i32)> {
    use Kind::*;
    let narrow = [
        ("UNORM", Unsigned, 0),
        ("SNORM", Signed, 1),
        ("UINT", Unsigned, 4),
        ("SINT", Signed, 5),
    ];
    match bits {
        8 => [&narrow[..], &[("SRGB", Unsigned, 6)]].concat(),
        16 => [&narrow[..], &[("SFLOAT", Float, 6)]].concat(),
        32 => vec![
            ("UINT", Unsigned, 0),
            ("SINT", Signed, 1),
            ("SFLOAT", Float, 2),
        ],
        _ => vec![("UINT", Unsigned, 0), ("SINT", Signed, 1)],
    }
}

/// Each with its name and its number.
fn formats() -> Vec<(Texel, String, i32)> {
    let mut all = Vec::new();
    for (family, channels, bits, first) in FAMILIES {
        for (ending, kind, distance) in members(bits) {
            let texel = Texel {
                scalar: Scalar { kind, bits },
                channels,
                is_normalized: matches!(ending, "UNORM" | "SNORM" | "SRGB"),
                is_srgb: ending == "SRGB",
                is_bgr: family.starts_with('B'),
                is_depth: false,
                packing: None,
            };
            all.push((texel, format!("{family}_{ending}"), first + distance));
        }
    }
    let short_depth = Texel::stated(ImageFormat::R16).map(|texel| Texel {
        is_depth: true,
        ..texel
    });
    let others = [
        (
            Texel::stated(ImageFormat::Rgb10A2),
            "A2B10G10R10_UNORM_PACK32",
            64,
        ),
        (
            Texel::stated(ImageFormat::Rgb10a2ui),
            "A2B10G10R10_UINT_PACK32",
            68,
        ),
        (
            Texel::stated(ImageFormat::R11fG11fB10f),
            "B10G11R11_UFLOAT_PACK32",
            122,
        ),
        (short_depth, "D16_UNORM", 124),
        (Some(Texel::DEPTH), "D32_SFLOAT", 126),
    ];
    for (texel, name, number) in others {
        all.extend(texel.map(|texel| (texel, name.into(), number)));
    }
    all
}

impl Texel {
    /// The format with a name such as `R8G8B8A8_UNORM`.
    pub fn named(name: &str) -> Option<Self> {
        // Its bytes are in the same order.
        let name = match name
            .strip_prefix("A8B8G8R8")
            .and_then(|it| it.strip_suffix("_PACK32"))
        {
            Some(ending) => format!("R8G8B8A8{ending}"),
            None => name.into(),
        };
        Some(formats().into_iter().find(|row| row.1 == name)?.0)
    }

    pub fn name(self) -> String {
        let row = formats().into_iter().find(|row| row.0 == self);
        row.map_or("UNDEFINED".into(), |row| row.1)
    }

    /// Its `VkFormat`.
    pub fn number(self) -> i32 {
        let row = formats().into_iter().find(|row| row.0 == self);
        row.map_or(0, |row| row.2)
    }
}
