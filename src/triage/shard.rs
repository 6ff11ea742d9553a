//! One machine's share of the inputs.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// One of `count` shares. Share 0 is share `count`, so a scheduler may count from 0 or from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// It depends on the name alone, so no input moves when others come and go.
    pub(super) fn has(self, name: &str) -> bool {
        xxhash_rust::xxh3::xxh3_64(name.as_bytes()) % u64::from(self.count) + 1
            == u64::from(self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((index, count @ 1..)) if index <= count => Ok(Self {
                index: if index == 0 { count } else { index },
                count,
            }),
            _ => Err("expected I/N, with I from 1 to N, or from 0 to N - 1"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
