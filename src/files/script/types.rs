//! The types of a script's buffers, and the numbers that are written for them.

use std::fmt;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use crate::semantics::{Kind, Scalar, mask, sign_extend};

/// The start of a literal that gives the bits of a float, which Amber does not have.
pub const BITS: &str = "bits:";

static AMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?:vec([2-4])|mat([2-4])x([2-4]))<([a-z0-9]+)>|([a-z0-9]+))(\[\])?$").unwrap()
});
static GLSL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(d|[iuf](?:8|16|64)?)?(?:vec([2-4])|mat([2-4])(?:x([2-4]))?)$").unwrap()
});
static FORMAT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^((?:[RGBADSXE][0-9]+_?)+)_([A-Z]+)(_S8_UINT)?(?:_PACK(8|16|32))?$").unwrap()
});
static CHANNEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([A-Z])([0-9]+)").unwrap());

/// One element of a buffer: a number, a vector, a matrix or a texel.
#[derive(Clone, PartialEq)]
pub struct DataType {
    pub scalar: Scalar,
    pub rows: usize,
    columns: usize,
    /// How many numbers a column takes, with its padding.
    pitch: usize,
    /// The name of the Vulkan format that has such texels.
    pub format: String,
    /// The letters of the channels in the order of their bytes; empty if they are packed.
    pub channels: String,
    pub encoding: Encoding,
}

/// What a channel's number stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Itself,
    Fraction,
    Srgb,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Literal {
    Integer(i128),
    Float(f64),
    /// A float that no other literal gives exactly.
    Bits(u64, Scalar),
}

impl DataType {
    fn new(scalar: Scalar, columns: usize, rows: usize, is_padded: bool) -> Self {
        let channels = &"RGBA"[..rows];
        let kind = match scalar.kind {
            Kind::Float => "SFLOAT",
            Kind::Signed => "SINT",
            Kind::Unsigned => "UINT",
        };
        let widths = channels.chars().map(|it| format!("{it}{}", scalar.bits));
        Self {
            scalar,
            rows,
            columns,
            pitch: if is_padded || rows == 3 { 4 } else { rows },
            format: format!("{}_{kind}", String::from_iter(widths)),
            channels: channels.into(),
            encoding: Encoding::Itself,
        }
    }

    pub fn of_scalar(scalar: Scalar) -> Self {
        Self::new(scalar, 1, 1, false)
    }

    /// As in `vec3<float>[]`, or a format. For Amber, std140 pads to four numbers of any width.
    pub(super) fn of_amber(name: &str, is_std140: bool) -> Result<Self> {
        let Some(parts) = AMBER.captures(name) else {
            return Self::of_format(name);
        };
        let count = |group| parts.get(group).and_then(|it| it.as_str().parse().ok());
        let number = parts.get(4).or(parts.get(5)).map_or("", |it| it.as_str());
        let (columns, rows) = (count(2).unwrap_or(1), count(1).or(count(3)).unwrap_or(1));
        let is_padded = is_std140 && (columns > 1 || parts.get(6).is_some());
        Ok(Self::new(scalar_named(number)?, columns, rows, is_padded))
    }

    /// As in `u16vec2` or `int64_t`. With `is_std140`, the elements are those of an array.
    pub(super) fn of_glsl(name: &str, is_std140: bool) -> Result<Self> {
        let mut ty = match GLSL.captures(name) {
            None => Self::of_scalar(scalar_named(name.trim_end_matches("_t"))?),
            Some(parts) => {
                let count = |group| parts.get(group).and_then(|it| it.as_str().parse().ok());
                let (letter, bits) = parts.get(1).map_or("f", |it| it.as_str()).split_at(1);
                let stem = match letter {
                    "d" => "double",
                    "i" => "int",
                    "u" => "uint",
                    _ => "float",
                };
                let rows = count(2).or(count(4)).or(count(3)).unwrap_or(1);
                let scalar = scalar_named(&format!("{stem}{bits}"))?;
                Self::new(scalar, count(3).unwrap_or(1), rows, false)
            }
        };
        if is_std140 {
            ty.pitch = ty.pitch.next_multiple_of(16 / ty.scalar.bytes());
        }
        Ok(ty)
    }

    /// As in `B8G8R8A8_UNORM`. A packed texel is one unsigned number.
    pub fn of_format(name: &str) -> Result<Self> {
        let unknown = || format!("the type or format `{name}` is not supported");
        let parts = FORMAT.captures(name).with_context(unknown)?;
        let (mut channels, mut widths) = (String::new(), Vec::new());
        for channel in CHANNEL.captures_iter(&parts[1]) {
            channels += &channel[1];
            widths.push(channel[2].parse::<u32>().with_context(unknown)?);
        }
        let (mut kind, encoding) = match &parts[2] {
            "SFLOAT" | "UFLOAT" => (Kind::Float, Encoding::Itself),
            "UINT" | "USCALED" => (Kind::Unsigned, Encoding::Itself),
            "SINT" | "SSCALED" => (Kind::Signed, Encoding::Itself),
            "UNORM" => (Kind::Unsigned, Encoding::Fraction),
            "SNORM" => (Kind::Signed, Encoding::Fraction),
            "SRGB" => (Kind::Unsigned, Encoding::Srgb),
            _ => bail!(unknown()),
        };
        if let Some(bits) = parts.get(4) {
            (kind, widths) = (Kind::Unsigned, vec![bits.as_str().parse()?]);
            channels.clear();
        }
        let (bits, rows) = (widths[0], widths.len());
        let is_regular = rows <= 4 && widths.iter().all(|&width| width == bits);
        let is_known = matches!(bits, 16 | 32 | 64) || bits == 8 && kind != Kind::Float;
        ensure!(is_regular && is_known && parts.get(3).is_none(), unknown());
        Ok(Self {
            scalar: Scalar { kind, bits },
            rows,
            columns: 1,
            pitch: rows,
            format: name.into(),
            channels,
            encoding,
        })
    }

    /// The size of an element, with its padding.
    pub fn bytes(&self) -> usize {
        self.columns * self.pitch * self.scalar.bytes()
    }

    /// How many numbers an element has.
    pub(super) fn numbers(&self) -> usize {
        self.columns * self.rows
    }

    /// Where a number is, by its place among all that a row of elements has.
    pub fn offset_of(&self, index: usize) -> usize {
        (index / self.rows * self.pitch + index % self.rows) * self.scalar.bytes()
    }

    /// Where so many numbers end, without the padding after them.
    pub(super) fn end_of(&self, count: usize) -> usize {
        let last = count.checked_sub(1);
        last.map_or(0, |last| self.offset_of(last) + self.scalar.bytes())
    }

    /// Adds the number with this index to the bytes of those before it.
    pub(super) fn append(&self, bytes: &mut Vec<u8>, index: usize, number: Literal) {
        bytes.resize(self.offset_of(index), 0);
        bytes.extend(&number.bits(self.scalar).to_le_bytes()[..self.scalar.bytes()]);
    }

    /// The number in a channel that stands for 1.
    pub fn one(&self) -> f64 {
        match (self.encoding, self.scalar.kind) {
            (Encoding::Itself, _) => 1.0,
            (_, Kind::Signed) => mask(self.scalar.bits - 1) as f64,
            _ => mask(self.scalar.bits) as f64,
        }
    }

    /// The texel that clearing to red, green, blue and alpha gives.
    pub(super) fn cleared(&self, color: [f32; 4]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let has_fractions = self.scalar.is_float() || self.encoding == Encoding::Fraction;
        ensure!(
            color == [0.0; 4] || has_fractions && !self.channels.is_empty(),
            "clearing {} to another color than zeros is not supported",
            self.format
        );
        for (index, letter) in self.channels.chars().enumerate() {
            let value = f64::from("RGBA".find(letter).map_or(0.0, |at| color[at]));
            let least = f64::from(-i8::from(self.scalar.kind == Kind::Signed));
            let number = match self.encoding {
                Encoding::Itself if self.scalar.is_float() => {
                    Literal::Float(self.scalar.decode(self.scalar.encode(value)))
                }
                _ => Literal::Integer((value.clamp(least, 1.0) * self.one()).round() as i128),
            };
            self.append(&mut bytes, index, number);
        }
        bytes.resize(self.bytes(), 0);
        Ok(bytes)
    }
}

fn scalar_named(name: &str) -> Result<Scalar> {
    let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
    let (kind, bits) = match (stem, &name[stem.len()..]) {
        ("double", "") => (Kind::Float, "64"),
        ("float", bits @ ("" | "16" | "32" | "64")) => (Kind::Float, bits),
        ("int", bits @ ("" | "8" | "16" | "32" | "64")) => (Kind::Signed, bits),
        ("uint", bits @ ("" | "8" | "16" | "32" | "64")) => (Kind::Unsigned, bits),
        _ => bail!("the type `{name}` is not supported"),
    };
    let bits = bits.parse().unwrap_or(32);
    Ok(Scalar { kind, bits })
}

/// In decimal or in hex.
pub(super) fn integer(word: &str) -> Result<i128> {
    let number = match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).map(i128::from),
        None => word.parse(),
    };
    let shown = &word[..word.floor_char_boundary(60)];
    (number.ok()).with_context(|| format!("`{shown}` is not an integer"))
}

impl Literal {
    /// An integer wraps around to fit. Hex for a float is its value, and not its bits.
    pub(super) fn parse(word: &str, ty: Scalar) -> Result<Self> {
        if !ty.is_float() {
            return Ok(Self::of_bits(integer(word)? as u64 & mask(ty.bits), ty));
        }
        if let Some(digits) = word.strip_prefix(BITS) {
            return Ok(Self::Bits(integer(digits)? as u64 & mask(ty.bits), ty));
        }
        let number = match word.parse() {
            Ok(number) => number,
            Err(_) => integer(word).map_err(|_| anyhow::anyhow!("expected a float"))? as f64,
        };
        Ok(Self::Float(match ty.bits {
            64 => number,
            _ => f64::from(number as f32),
        }))
    }

    pub fn of_bits(bits: u64, ty: Scalar) -> Self {
        match ty.kind {
            Kind::Float => Self::Float(ty.decode(bits)),
            Kind::Signed => Self::Integer(sign_extend(bits, ty.bits).into()),
            Kind::Unsigned => Self::Integer(bits.into()),
        }
    }

    /// Amber rounds a half toward zero.
    pub fn bits(self, ty: Scalar) -> u64 {
        match self {
            Self::Integer(number) => number as u64 & mask(ty.bits),
            Self::Bits(bits, _) => bits,
            Self::Float(number) => {
                let nearest = ty.encode(number);
                nearest - u64::from(ty.bits == 16 && ty.decode(nearest).abs() > number.abs())
            }
        }
    }

    pub fn as_float(self) -> f64 {
        match self {
            Self::Integer(number) => number as f64,
            Self::Float(number) => number,
            Self::Bits(bits, ty) => ty.decode(bits),
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(number) => write!(f, "{number}"),
            Self::Float(number) if f64::from(number as f32) == number => {
                write!(f, "{:?}", number as f32)
            }
            Self::Bits(bits, ty) => f.write_str(&ty.show(bits)),
            Self::Float(number) => write!(f, "{number:?}"),
        }
    }
}
