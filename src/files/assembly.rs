//! Assembly text, through `spirv-as` and `spirv-dis`.

use std::sync::LazyLock;

use regex::{Regex, bytes};

use crate::ir::Module;
use crate::tools::{Cancel, ToolError, Tools};

static VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*;\s*Version:\s*(\d+\.\d+)").unwrap());
static INSTRUCTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(%\S+\s*=\s*)?Op[A-Z]").unwrap());
static CRLF: LazyLock<bytes::Regex> = LazyLock::new(|| bytes::Regex::new(r"\r\n").unwrap());

pub(super) fn is_comment(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with(';')
}

pub(super) fn is_assembly(text: &str) -> bool {
    let first = text.lines().find(|line| !is_comment(line));
    first.is_some_and(|line| INSTRUCTION.is_match(line))
}

/// Every whole listing has.
pub(super) fn has_memory_model(source: &[u8]) -> bool {
    memchr::memmem::find(source, b"OpMemoryModel").is_some()
}

pub(super) fn has_crlf(text: &str) -> bool {
    text.split('\n').next().is_some_and(|it| it.ends_with('\r'))
}

/// The version comes from the header comment, else from `tools`, else is the assembler's latest.
pub(super) fn assemble(
    source: &[u8],
    tools: &Tools,
    cancel: &Cancel,
) -> Result<Vec<u8>, ToolError> {
    let text = String::from_utf8_lossy(source);
    let mut header = text.lines().take_while(|line| is_comment(line));
    let stated = header.find_map(|line| Some(format!("spv{}", &VERSION.captures(line)?[1])));
    let mut args = Vec::new();
    if let Some(env) = stated.as_ref().or(tools.target_env.as_ref()) {
        args.extend(["--target-env", env]);
    }
    args.extend(["--preserve-numeric-ids", "-o", "-", "-"]);
    // A line break inside a string is part of the module, so it must not depend on who saved the file.
    let source = if has_crlf(&text) {
        &CRLF.replace_all(source, b"\n")
    } else {
        source
    };
    tools.find("spirv-as")?.run(args, source, cancel)
}

/// Text that assembles to the same ids: they get readable names only if that loses nothing.
pub fn disassemble(module: &Module, tools: &Tools, cancel: &Cancel) -> Result<Vec<u8>, ToolError> {
    let bytes = module.to_bytes();
    let is_in_order = module.renumbered().is_some_and(|it| it.to_bytes() == bytes);
    let mut args = vec!["--no-color", "-"];
    if !is_in_order {
        args.insert(0, "--raw-id");
    }
    tools.find("spirv-dis")?.run(args, &bytes, cancel)
}
