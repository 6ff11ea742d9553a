//! The page for a tracker. Whatever comes from a tool, a module or the user is inside a code block.

use super::{ASSEMBLY, MODULE, ORIGINAL, OUTPUT, Report, SCRIPT, printable};
use crate::oracle::Validity;

/// The start of the page's last line, which ends with the version of the folder's layout.
pub const MARK: &str = "<!-- spvmin report, format ";
const FORMAT: u32 = 1;

/// Trackers refuse a page past about 64 KB. The files beside it are whole.
const BLOCK_CHARS: usize = 12_000;

pub struct Page<'a> {
    pub report: &'a Report<'a>,
    pub command: String,
    pub versions: String,
    pub validity: Validity,
    pub output: String,
    pub assembly: Option<String>,
    pub glsl: Option<String>,
}

impl Page<'_> {
    pub fn render(&self) -> String {
        let Report {
            failure,
            module,
            run,
            original,
            original_path,
            is_scrubbed,
        } = self.report;
        let source = match is_scrubbed {
            true => "Its names and strings were scrubbed.".into(),
            false => format!(
                "`{ORIGINAL}` is a copy of:\n\n{}",
                block("text", &original_path.to_string_lossy())
            ),
        };
        let validity = match &self.validity {
            Validity::Valid(validator) => format!(
                "The module passes:\n\n{}",
                block("sh", &validator.command_line())
            ),
            Validity::Invalid(complaint) => {
                format!("The module is **invalid**:\n\n{}", block("text", complaint))
            }
            Validity::NoValidator | Validity::Disabled => "The module was not validated.".into(),
        };
        let output = match self.output.trim() {
            "" => "It printed nothing.".into(),
            output => format!("It printed (`{OUTPUT}`):\n\n{}", block("text", output)),
        };
        let mut parts = vec![
            format!("## Failure\n\n{}", block("text", failure)),
            format!(
                "## To reproduce\n\nRun `{SCRIPT}`, or:\n\n{}",
                block("sh", &self.command)
            ),
            format!("The command {}. {output}", run.end),
            format!("## Versions\n\n{}", block("text", &self.versions)),
            format!(
                "## Module\n\n`{MODULE}` has {} bytes, reduced from {}. {source}",
                module.size(),
                original.size()
            ),
            validity,
        ];
        parts.extend(
            self.assembly
                .as_ref()
                .map(|text| format!("`{ASSEMBLY}`:\n\n{}", block("text", text))),
        );
        parts.extend(
            self.glsl
                .as_ref()
                .map(|text| format!("As GLSL, by spirv-cross:\n\n{}", block("glsl", text))),
        );
        format!("{}\n\n{MARK}{FORMAT} -->\n", parts.join("\n\n"))
    }
}

/// A fenced block that nothing in `text` can end. A long text loses its middle.
fn block(language: &str, text: &str) -> String {
    let mut text = printable(text.trim_end());
    if text.len() > BLOCK_CHARS {
        let middle = text.floor_char_boundary(BLOCK_CHARS / 2)
            ..text.floor_char_boundary(text.len() - BLOCK_CHARS / 2);
        text.replace_range(middle, "\n[...]\n");
    }
    let longest = text
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}
