//! Single numbers that are set in an input, over what a seed or a file has put there.
//!
//! `push:8=4,-1,0.5` puts two integers and a float, of 32 bits each, at bytes 8, 12 and 16 of the push
//! constants. A patch knows nothing of the module, so it gives every candidate the same bytes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Resource;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    /// That of the resource.
    pub name: String,
    pub offset: usize,
    pub numbers: Vec<Literal>,
}

/// A number of 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Literal {
    /// Signed or not.
    Integer(i64),
    Float(f32),
}

impl Patch {
    /// The offset after its last number.
    pub fn end(&self) -> usize {
        self.offset + 4 * self.numbers.len()
    }

    /// What lies past the end of the resource is left out, since a reduction shortens blocks.
    pub(super) fn apply(&self, resource: &mut Resource) {
        if resource.name != self.name {
            return;
        }
        let bytes = self.numbers.iter().flat_map(|number| number.bytes());
        for (place, byte) in resource
            .bytes
            .edit()
            .iter_mut()
            .skip(self.offset)
            .zip(bytes)
        {
            *place = byte;
        }
    }
}

impl Literal {
    fn bytes(self) -> [u8; 4] {
        match self {
            Self::Integer(number) => (number as u32).to_le_bytes(),
            Self::Float(number) => number.to_le_bytes(),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(digits) = text.strip_prefix("0x") {
            return Some(Self::Integer(u32::from_str_radix(digits, 16).ok()?.into()));
        }
        if text.contains(['.', 'e']) {
            let number: f32 = text.parse().ok()?;
            return number.is_finite().then_some(Self::Float(number));
        }
        let number: i64 = text.parse().ok()?;
        let fits = (i32::MIN.into()..=u32::MAX.into()).contains(&number);
        fits.then_some(Self::Integer(number))
    }
}

impl FromStr for Patch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "expected an input and numbers of 32 bits, such as push=4,16 or 0.1:8=0.5";
        let (place, numbers) = text.split_once('=').ok_or(FORM)?;
        let (name, offset) = place.split_once(':').unwrap_or((place, "0"));
        let numbers: Option<_> = numbers.split(',').map(Literal::parse).collect();
        Ok(Self {
            name: name.into(),
            offset: offset.parse::<u32>().map_err(|_| FORM)? as usize,
            numbers: numbers.ok_or(FORM)?,
        })
    }
}

impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = Vec::from_iter(self.numbers.iter().map(Literal::to_string)).join(",");
        match self.offset {
            0 => write!(f, "{}={numbers}", self.name),
            offset => write!(f, "{}:{offset}={numbers}", self.name),
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number:?}"),
        }
    }
}
