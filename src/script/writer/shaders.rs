//! A script's `SHADER` and `ATTACH`.

use anyhow::{Result, ensure};

use super::buffers::{amber_type, literal};
use crate::files::{disassemble, script};
use crate::ir::Module;
use crate::opt::with_default;
use crate::reflect::Shader;
use crate::semantics::Scalar;
use crate::tools::{Cancel, ToolError, Tools};

/// The words of a module's header. An assembler puts its own name there.
const HEADER_WORDS: usize = 5;

pub(super) fn name(shader: &Shader) -> String {
    format!("{}_shader", shader.stage.name())
}

/// The declaration of the shader, and the line that attaches it to a pipeline.
pub(super) fn text(shader: &Shader, tools: &Tools, cancel: &Cancel) -> Result<(String, String)> {
    let (stage, name, entry) = (shader.stage.name(), name(shader), shader.name());
    let mut attachment = format!("  ATTACH {name}");
    if entry != "main" {
        let is_plain = |letter: char| letter.is_ascii_graphic() && !"\"#(),\\".contains(letter);
        ensure!(
            entry.chars().all(is_plain)
                && entry.starts_with(|it: char| it.is_alphabetic() || it == '_'),
            "a script cannot name the entry point {entry:?}"
        );
        attachment += &format!(" ENTRY_POINT {entry}");
    }
    let mut shader = shader.clone();
    let mut values = shader.source.specialization.clone();
    values.sort();
    for (id, bytes) in values {
        let facts = &shader.source.facts;
        match specialization(&shader, id, &bytes) {
            Some(value) => attachment += &format!(" \\\n    SPECIALIZE {id} AS {value}"),
            None => shader = shader.in_module(with_default(facts, id, &bytes).into_module())?,
        }
    }
    let module = shader.source.facts.module();
    let body = match assembly(module, tools, cancel)? {
        _ if module.to_bytes() == script::passthrough().to_bytes() => "PASSTHROUGH".into(),
        Some(text) => format!(
            "SPIRV-ASM TARGET_ENV spv1.{}\n{text}END",
            module.version().1
        ),
        None => format!("SPIRV-HEX\n{}END", hex(module)),
    };
    Ok((format!("SHADER {stage} {name} {body}\n"), attachment + "\n"))
}

/// A type and a value. Amber has only those of 32 bits.
fn specialization(shader: &Shader, id: u32, bytes: &[u8]) -> Option<String> {
    let bits = u32::from_le_bytes(bytes.try_into().ok()?).into();
    let facts = &shader.source.facts;
    let (_, constant) = facts.specialization_constants().find(|it| it.0 == id)?;
    let own = Scalar::of(facts.def(constant.ty()?)?).filter(|ty| ty.decode(bits).is_finite());
    let ty = own.unwrap_or(Scalar::U32);
    Some(format!("{} {}", amber_type(ty), literal(bits, ty)))
}

/// `None` if the tools are missing, or the text would not give the same module. For Amber, the
/// letters `END` end a shader wherever they are.
fn assembly(module: &Module, tools: &Tools, cancel: &Cancel) -> Result<Option<String>> {
    let text = match disassemble(module, tools, cancel) {
        Err(error @ ToolError::Cancelled(_)) => return Err(error.into()),
        text => text.ok().and_then(|text| String::from_utf8(text).ok()),
    };
    let text = text.map(|text| text.replace("\r\n", "\n"));
    let Some(text) = text.filter(|text| !text.contains("END")) else {
        return Ok(None);
    };
    let again = script::assemble(&text, module.version().1, tools, cancel);
    let is_same =
        again.is_ok_and(|it| it.to_words()[HEADER_WORDS..] == module.to_words()[HEADER_WORDS..]);
    Ok(is_same.then_some(text))
}

/// Amber never stops reading if anything comes between the last byte and `END`.
fn hex(module: &Module) -> String {
    let line = |bytes: &[u8]| Vec::from_iter(bytes.iter().map(|it| format!("{it:#04x}"))).join(" ");
    Vec::from_iter(module.to_bytes().chunks(16).map(line)).join("\n")
}
