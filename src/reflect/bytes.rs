//! The contents of a buffer: cheap to clone, and small when stored if they are mostly zeros.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

/// A piece of so many bytes is left out of the stored form if it is all zeros.
const PIECE: usize = 3 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Bytes {
    all: Arc<Vec<u8>>,
    /// Set if it is only a part of them.
    part: Option<Range<usize>>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    length: usize,
    /// Each with its offset, in base64.
    pieces: Vec<(usize, String)>,
}

impl Bytes {
    /// The bytes are copied first if they are shared.
    pub fn edit(&mut self) -> &mut Vec<u8> {
        if self.part.is_some() {
            *self = self.to_vec().into();
        }
        Arc::make_mut(&mut self.all)
    }

    /// Some of the bytes, which are not copied. `None` if the range goes past their end.
    pub fn part(&self, range: Range<usize>) -> Option<Self> {
        self.get(range.clone())?;
        let start = self.part.as_ref().map_or(0, |part| part.start);
        Some(Self {
            all: self.all.clone(),
            part: Some(start + range.start..start + range.end),
        })
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(&**self, &**other) || **self == **other
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            all: bytes.into(),
            part: None,
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.part {
            Some(part) => &self.all[part.clone()],
            None => &self.all,
        }
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

impl From<Bytes> for Stored {
    fn from(bytes: Bytes) -> Self {
        let mut pieces = Vec::new();
        for (index, piece) in bytes.chunks(PIECE).enumerate() {
            if piece != &[0; PIECE][..piece.len()] {
                pieces.push((index * PIECE, STANDARD.encode(piece)));
            }
        }
        Self {
            length: bytes.len(),
            pieces,
        }
    }
}

impl TryFrom<Stored> for Bytes {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        const DAMAGED: &str = "a buffer's stored contents are damaged";
        let mut bytes = vec![0; stored.length];
        for (offset, text) in stored.pieces {
            let piece = STANDARD.decode(text).map_err(|_| DAMAGED)?;
            let place = bytes
                .get_mut(offset..)
                .and_then(|it| it.get_mut(..piece.len()));
            place.ok_or(DAMAGED)?.copy_from_slice(&piece);
        }
        Ok(bytes.into())
    }
}
