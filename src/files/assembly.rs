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

fn is_comment(line: &&str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with(';')
}

pub(super) fn is_assembly(text: &str) -> bool {
    text.lines()
        .find(|line| !is_comment(line))
        .is_some_and(|line| INSTRUCTION.is_match(line))
}

/// The version comes from the header comment, else from `target_env`, else is the assembler's latest.
pub(super) fn assemble(
    source: &[u8],
    target_env: Option<&str>,
    tools: &Tools,
    cancel: &Cancel,
) -> Result<Vec<u8>, ToolError> {
    let text = String::from_utf8_lossy(source);
    let stated = text
        .lines()
        .take_while(is_comment)
        .find_map(|line| Some(format!("spv{}", &VERSION.captures(line)?[1])));
    let env = stated
        .as_deref()
        .or(target_env)
        .into_iter()
        .flat_map(|env| ["--target-env", env]);
    // A line break inside a string is part of the module, so it must not depend on who saved the file.
    let is_crlf = text
        .split('\n')
        .next()
        .is_some_and(|line| line.ends_with('\r'));
    let source = if is_crlf {
        &CRLF.replace_all(source, b"\n")
    } else {
        source
    };
    tools.find("spirv-as")?.run(
        env.chain(["--preserve-numeric-ids", "-o", "-", "-"]),
        source,
        cancel,
    )
}

/// Text that assembles to the same ids: they get readable names only if that loses nothing.
pub fn disassemble(module: &Module, tools: &Tools, cancel: &Cancel) -> Result<Vec<u8>, ToolError> {
    let bytes = module.to_bytes();
    let is_in_order = module
        .renumbered()
        .is_some_and(|renumbered| renumbered.to_bytes() == bytes);
    let args = (!is_in_order)
        .then_some("--raw-id")
        .into_iter()
        .chain(["--no-color", "-"]);
    tools.find("spirv-dis")?.run(args, &bytes, cancel)
}
