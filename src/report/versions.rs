//! The versions of the tools and the drivers that a failure may depend on.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::plan::Driver;
use crate::tools::{Cancel, Tools, output_of, own_program, version_of};

/// The tools that are asked for their versions if a script names them. To ask every word of a
/// script would run programs that take `--version` for something else.
const KNOWN_TOOLS: [&str; 11] = [
    "dxc",
    "glslang",
    "glslangValidator",
    "glslc",
    "llvm-spirv",
    "naga",
    "slangc",
    "spirv-cross",
    "spirv-link",
    "spirv-opt",
    "tint",
];

/// A word of a command, with any folder before it.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:\b[A-Za-z]:\\)?[A-Za-z0-9_./\\+-]+").unwrap());
static USES_A_DRIVER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\bvulkan\s+(compile|run|check)\b|\bVK_(ICD_FILENAMES|DRIVER_FILES)=").unwrap()
});

/// A line for each. `text` is the command, with its settings and the scripts that it names, and
/// `program` is the failing tool if the command is that itself.
pub fn versions(
    program: Option<&Path>,
    text: &[u8],
    driver: Option<&Driver>,
    tools: &Tools,
    cancel: &Cancel,
) -> Vec<String> {
    let is_known = |word: &&str| {
        let name = word.rsplit(std::path::is_separator).next().unwrap_or(word);
        KNOWN_TOOLS.contains(&name.trim_end_matches(".exe"))
    };
    let words = WORD.find_iter(text).map(|word| word.as_bytes());
    let named = words
        .flat_map(str::from_utf8)
        .filter(is_known)
        .flat_map(which::which);
    let validator = tools.find("spirv-val").ok().map(|tool| tool.path);
    let mut programs: Vec<PathBuf> = Vec::new();
    let failing = program.map(Path::to_path_buf);
    for program in failing.into_iter().chain(named).chain(validator) {
        if !programs.contains(&program) {
            programs.push(program);
        }
    }
    let line_of = |program: &PathBuf| {
        let name = program.file_name()?.display();
        Some(format!("{name}: {}", version_of(program, cancel)?))
    };
    let mut lines: Vec<String> = programs.iter().filter_map(line_of).collect();
    if let Some(driver) = driver {
        let (description, system) = (&driver.description, &driver.system);
        lines.push(format!("Vulkan device {description}, on {system}"));
    } else if USES_A_DRIVER.is_match(text) {
        lines.extend(devices(cancel));
    }
    let (system, machine) = (std::env::consts::OS, std::env::consts::ARCH);
    let version = env!("CARGO_PKG_VERSION");
    lines.push(format!("spvmin {version}, on {system} {machine}"));
    lines
}

/// A driver that is being reported may crash as it loads, so another process asks it.
fn devices(cancel: &Cancel) -> Vec<String> {
    let listed = output_of(own_program().as_os_str(), &["vulkan", "devices"], cancel);
    let is_device = |line: &&str| line.starts_with(|first: char| first.is_ascii_digit());
    let devices = listed
        .iter()
        .flat_map(|text| text.lines())
        .filter(is_device);
    Vec::from_iter(devices.map(|device| format!("Vulkan device {device}")))
}
