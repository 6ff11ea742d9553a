//! The page for a tracker. Whatever comes from a tool, a module or the user is inside a code block.

use super::{ASSEMBLY, MODULE, ORIGINAL, OUTPUT, Report, SCRIPT, numbered, printable};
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
    pub output: String,
    /// One for each module.
    pub listings: Vec<Listing>,
}

/// What the tools make of a module.
pub struct Listing {
    pub validity: Validity,
    pub assembly: Option<String>,
    pub glsl: Option<String>,
}

impl Page<'_> {
    pub fn render(&self) -> String {
        let Report { failure, run, .. } = self.report;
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
        ];
        for index in 0..self.listings.len() {
            parts.extend(self.module_section(index));
        }
        format!("{}\n\n{MARK}{FORMAT} -->\n", parts.join("\n\n"))
    }

    fn module_section(&self, index: usize) -> Vec<String> {
        let report = self.report;
        let listing = &self.listings[index];
        let source = if report.is_scrubbed {
            "Its names and strings were scrubbed.".into()
        } else {
            let path = block("text", &report.original_paths[index].to_string_lossy());
            format!("`{}` is a copy of:\n\n{path}", numbered(ORIGINAL, index))
        };
        let sizes = format!(
            "## Module\n\n`{}` has {} bytes, reduced from {}. {source}",
            numbered(MODULE, index),
            report.modules[index].size(),
            report.originals[index].size()
        );
        let validity = match &listing.validity {
            Validity::Valid(validator) => {
                format!(
                    "The module passes:\n\n{}",
                    block("sh", &validator.command_line())
                )
            }
            Validity::Invalid(complaint) => {
                format!("The module is **invalid**:\n\n{}", block("text", complaint))
            }
            Validity::ValidatorCrashed(how) => format!(
                "The module could not be validated:\n\n{}",
                block("text", &format!("spirv-val {how}"))
            ),
            Validity::NoValidator | Validity::Disabled => "The module was not validated.".into(),
        };
        let mut parts = vec![sizes, validity];
        if let Some(text) = &listing.assembly {
            parts.push(format!(
                "`{}`:\n\n{}",
                numbered(ASSEMBLY, index),
                block("text", text)
            ));
        }
        if let Some(text) = &listing.glsl {
            parts.push(format!(
                "As GLSL, by spirv-cross:\n\n{}",
                block("glsl", text)
            ));
        }
        parts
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
