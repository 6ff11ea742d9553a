//! Reads a test script: AmberScript, which the Vulkan CTS uses, or VkRunner's format, which Amber
//! knows as VkScript. Both give a [`Script`].
//!
//! Whatever would change a run and is not supported is an error that names its line.

mod amber;
mod buffers;
mod commands;
mod pipelines;
mod reader;
mod sources;
mod types;
mod value;
mod vkrunner;
mod words;

use std::path::Path;

use anyhow::Result;

pub use pipelines::{ADDRESS_MODES, BORDERS, COMPARISONS};
pub use sources::{assemble, passthrough};
pub use types::{BITS, DataType, Encoding, Literal};
pub use value::{
    Action, Attached, Buffer, Comparison, Expectation, Measure, Pipeline, Script, Tolerance,
    Topology, Work,
};
pub use words::OWN_COMMENT;

use crate::tools::{Cancel, Tools};
use sources::Sources;

/// So much of a file's start says whether it is a script. A licence may come first.
pub(super) const HEAD_BYTES: usize = 64 << 10;

pub fn is_script(bytes: &[u8]) -> bool {
    let head = text_of(&bytes[..bytes.len().min(HEAD_BYTES)]);
    amber::starts(&head) || vkrunner::starts(&head)
}

/// `folder` has the files that the script may name.
pub(super) fn read(
    name: &str,
    bytes: &[u8],
    folder: Option<&Path>,
    tools: &Tools,
    cancel: &Cancel,
) -> Result<Script> {
    let text = text_of(bytes);
    let sources = Sources {
        folder,
        tools,
        cancel,
    };
    let mut script = if amber::starts(&text) {
        amber::read(&text, sources)?
    } else {
        vkrunner::read(&text, sources, name.ends_with(".amber"))?
    };
    script.name = name.into();
    Ok(script)
}

fn text_of(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}
