//! Reads a module from binary, assembly or a C array. The contents decide, not the name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::assembly;
use crate::ir::{self, MAX_BYTES, Module};
use crate::oracle::{Cancel, Tools};

/// The path `-` is standard input. `target_env` gives the version of assembly that states none.
pub fn read_module(
    path: &Path,
    target_env: Option<&str>,
    tools: &Tools,
    cancel: &Cancel,
) -> Result<Module> {
    Module::from_bytes(&read_binary(path, target_env, tools, cancel)?)
        .with_context(|| path.display().to_string())
}

/// The same module as a binary, which is whole but not decoded.
pub fn read_binary(
    path: &Path,
    target_env: Option<&str>,
    tools: &Tools,
    cancel: &Cancel,
) -> Result<Vec<u8>> {
    let read = || {
        let bytes = read_limited(path)?;
        if bytes.is_empty() || ir::is_binary(&bytes) {
            return Ok(bytes);
        }
        let (text, encoding, _) = encoding_rs::UTF_8.decode(&bytes);
        if assembly::is_assembly(&text) {
            // A string's bytes are part of the module, whether or not they are UTF-8.
            let source = if encoding == encoding_rs::UTF_8 {
                &bytes
            } else {
                text.as_bytes()
            };
            Ok(assembly::assemble(
                source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source),
                target_env,
                tools,
                cancel,
            )?)
        } else if let Some(array) = ir::parse_c_array(&text) {
            Ok(array?)
        } else {
            bail!("not SPIR-V: {}", what_else(&text))
        }
    };
    let whole = read().and_then(|binary| Ok(ir::check_whole(&binary).map(|()| binary)?));
    whole.with_context(|| path.display().to_string())
}

fn read_limited(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_BYTES,
        "larger than the limit of {} MiB",
        MAX_BYTES >> 20
    );
    Ok(bytes)
}

fn what_else(text: &str) -> &'static str {
    if text.contains('\0') || text.len() < 4 {
        "it does not start with the magic number 0x07230203"
    } else if text.contains("#version") {
        "it looks like GLSL source; compile it first, for example with `glslang -V`"
    } else if text.contains('{') && text.contains('(') {
        "it looks like shader source; compile it to SPIR-V first"
    } else {
        "it is text, but neither SPIR-V assembly nor a C array that starts with 0x07230203"
    }
}
