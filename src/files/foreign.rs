//! Files that people take for a module: what each one is, and how to get a module from it.

use std::sync::LazyLock;

use regex::Regex;

use crate::ir::check_whole;

const MANGLED: &str = "it is a binary module that was saved as text, as PowerShell's `>` does, \
    and its bytes were changed; write it again with the tool's own output option, such as `-o`";

pub(super) const PROGRAM: &str = "it is a program or a library in which no module follows the magic \
    number 0x07230203; it may compile or unpack its shaders as it runs";

/// How the programs and libraries of Linux, Windows, macOS and WebAssembly start.
const PROGRAMS: [&[u8]; 6] = [
    b"\x7fELF",
    b"MZ",
    b"\xcf\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe",
    b"!<arch>\n",
    b"\0asm",
];

/// Each format's name, and the bytes that its files have at an offset.
const ARCHIVES: [(&str, usize, &[u8]); 8] = [
    ("zip", 0, b"PK\x03\x04"),
    ("gzip", 0, b"\x1f\x8b"),
    ("xz", 0, b"\xfd7zXZ"),
    ("zstd", 0, b"\x28\xb5\x2f\xfd"),
    ("bzip2", 0, b"BZh"),
    ("7z", 0, b"7z\xbc\xaf"),
    ("rar", 0, b"Rar!\x1a"),
    ("tar", 257, b"ustar"),
];

/// An offset of 0 and then the magic number, as `xxd`, `hexdump` and `od` group it.
static HEX_DUMP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\s*0{4,}:?\s+(03 ?02 ?23 ?07|0203 0723|07230203)").unwrap());

/// In a pipeline of AMD's compiler, a stage whose module is in another file.
static STAGE_FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\[\w+Spv(?:asm)?File\]\s+fileName\s*=\s*(\S.*?)\s*$").unwrap()
});
static STAGE_SOURCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\[\w+(Glsl|Hlsl)(File)?\]").unwrap());

pub(super) fn is_program(bytes: &[u8]) -> bool {
    PROGRAMS.iter().any(|start| bytes.starts_with(start)) && bytes.contains(&0)
}

pub(super) fn is_mangled(text: &str) -> bool {
    text.starts_with("\x03\x02#\x07")
}

/// What a file is, if its first bytes tell. An archive may hold a module's text as it is, so this
/// is asked before any text is looked for.
pub(super) fn by_signature(bytes: &[u8]) -> Option<String> {
    for (format, offset, signature) in ARCHIVES {
        if bytes.get(offset..offset + signature.len()) == Some(signature) {
            return Some(format!(
                "it is a {format} archive; unpack it, and give the module inside"
            ));
        }
    }
    let what = if bytes.starts_with(b"DXBC") {
        "it is DXIL or DXBC, for Direct3D; compile the shader again with `dxc -spirv`"
    } else if bytes.starts_with(b"BC\xc0\xde") {
        "it is LLVM bitcode or bare DXIL; translate it with `llvm-spirv`, or compile the shader \
         again with `dxc -spirv`"
    } else if bytes.starts_with(b"RDOC") {
        "it is a RenderDoc capture; open it in RenderDoc, select the draw or dispatch, and in \
         Pipeline State choose the shader's stage and Save, which writes a .spv file"
    } else if bytes.starts_with(crate::archive::MAGIC) {
        "it is a Fossilize archive, which can be reduced or compiled from a regular file; \
         `spvmin apply FILE -o FOLDER` takes its modules out"
    } else {
        return None;
    };
    Some(what.into())
}

/// What a file is in which no module was found.
pub(super) fn by_text(text: &str) -> String {
    let files = Vec::from_iter(
        STAGE_FILE
            .captures_iter(text)
            .map(|it| format!("{:?}", &it[1])),
    );
    if !files.is_empty() {
        let files = files.join(", ");
        return format!("it is a pipeline dump whose modules are in files beside it; give {files}");
    }
    let starts_listing = |line: &str| line.trim_start().starts_with("OpCapability ");
    if let Some(index) = text.lines().position(starts_listing)
        && !text.contains('\0')
    {
        return format!(
            "other text comes before the listing at line {}; delete that, or put the listing \
             between two lines of ```",
            index + 1
        );
    }
    by_look(text).into()
}

fn by_look(text: &str) -> &'static str {
    if is_mangled(text) {
        MANGLED
    } else if text.starts_with("version https://git-lfs") {
        "it is a Git LFS pointer, which stands for the real file; fetch that with `git lfs pull`"
    } else if text.contains('\0') || text.len() < 4 {
        "it does not start with the magic number 0x07230203"
    } else if text.contains("// Module Version") && text.contains("// Id's are bound by") {
        "it is the listing of `glslang -H`, which no assembler reads; give the binary that \
         `glslang -V` writes, or its listing by `spirv-dis`"
    } else if text.contains("dxil-ms-dx") {
        "it is a listing of DXIL, for Direct3D; compile the shader again with `dxc -spirv`"
    } else if HEX_DUMP.is_match(text) {
        "it is a hex dump with offsets; give the digits alone, as `xxd -p` writes them, or turn a \
         dump by `xxd` back with `xxd -r`"
    } else if STAGE_SOURCE.is_match(text) {
        "it is a pipeline dump whose stages are source; compile one to SPIR-V first"
    } else if text.contains("#version") {
        "it looks like GLSL source; compile it first, for example with `glslang -V`"
    } else if text.contains('{') && text.contains('(') {
        "it looks like shader source; compile it to SPIR-V first"
    } else {
        "it is text, but neither SPIR-V assembly nor a list of numbers that starts with 0x07230203"
    }
}

/// How a binary that starts as a module does was damaged, if its bytes tell. Such a file can still
/// split into instructions by chance.
pub(super) fn damage(bytes: &[u8]) -> Option<&'static str> {
    // A module with code is never UTF-8, and ends in no line break.
    let is_recoded = bytes.ends_with(b"\n") && str::from_utf8(bytes).is_ok();
    let is_whole_without_crlf =
        without_crlf(bytes).is_some_and(|bytes| check_whole(&bytes).is_ok());
    (is_recoded || is_whole_without_crlf).then_some(MANGLED)
}

/// The bytes as they were, if a carriage return was put before each of their line feeds.
fn without_crlf(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut lines: Vec<&[u8]> = Vec::new();
    let mut rest = bytes;
    while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
        lines.push(rest[..end].strip_suffix(b"\r")?);
        rest = &rest[end + 1..];
    }
    lines.push(rest);
    (lines.len() > 1).then(|| lines.join(&b'\n'))
}
