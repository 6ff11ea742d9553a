//! The page for a tracker. Whatever comes from a tool, a module or the user is set as code.

use super::folder::{
    ASSEMBLY, COMPANIONS, MARK, MODULE, NEAR_MISS, ORIGINAL, OUTPUT, READABLE, READABLE_ARCHIVE,
    READABLE_ASSEMBLY, READABLE_SCRIPT, numbered, script_name,
};
use super::listing::Language;
use super::privacy::Privacy;
use super::{Origin, Source, Study};
use crate::analysis::{Facts, Rules};
use crate::readable::Undefined;
use crate::sys::{self, Shell};
use crate::tools::{Ending, Validity, printable};

const FORMAT: u32 = 2;

/// Trackers refuse a page past about 64 KB. The files beside it are whole.
const BLOCK_CHARS: usize = 8_000;
const TITLE_CHARS: usize = 120;

pub struct Page<'a> {
    pub study: &'a Study<'a>,
    pub tool: String,
    /// The signature, or else the condition in words.
    pub failure: String,
    pub command: String,
    /// Whether there is a script for the other kind of system too.
    pub is_portable: bool,
    /// The version of the program that must succeed, if one was given.
    pub good: Option<String>,
    pub output: String,
    /// What the reader must know about the command and its run.
    pub cautions: Vec<&'static str>,
    /// The files that the command names, a line for each.
    pub copied: String,
    /// The paragraphs on what is left out.
    pub omissions: Vec<String>,
    pub privacy: &'a Privacy,
    pub versions: String,
    /// For a wrong result, the parts about the inputs and the expected outputs.
    pub execution: Vec<String>,
    /// The backtrace, and what the tool has written.
    pub evidence: Vec<String>,
    /// The section on the archive, if there is one.
    pub pipeline: Option<String>,
    pub workaround: Option<String>,
    /// One for each module.
    pub sections: Vec<Section>,
}

/// What the disassembler has made of one module.
pub struct Section {
    pub assembly: Option<String>,
    /// The diff, which is empty if there is no disassembler.
    pub near_miss: Option<String>,
}

impl Page<'_> {
    pub fn render(&self) -> String {
        let size = self.study.smallest.size();
        let (tool, failure) = (span(&self.tool), span(&self.failure));
        let mut parts = vec![
            format!("# {tool} on {size} bytes of SPIR-V: {failure}"),
            captioned("## Failure", &self.failure),
        ];
        parts.extend(self.reproduction());
        parts.extend(self.evidence.iter().cloned());
        parts.extend(culprit_part(self.study, self.privacy));
        parts.extend(self.execution.clone());
        parts.extend(self.pipeline.clone());
        for (index, section) in self.sections.iter().enumerate() {
            parts.extend(self.module(index));
            parts.extend(self.listing(index, section));
            let own = &self.study.modules[index];
            for (language, source) in &own.sources {
                parts.push(source_part(index, *language, source));
            }
            parts.extend(
                own.origin
                    .as_ref()
                    .and_then(|it| origin_part(it, own.undefined, self.privacy)),
            );
            if let Some(diff) = &section.near_miss {
                parts.push(near_miss_part(index, diff));
            }
        }
        parts.extend(self.workaround.clone());
        parts.push(captioned("## Versions", &self.versions));
        format!("{}\n\n{MARK}{FORMAT} -->\n", parts.join("\n\n"))
    }

    fn reproduction(&self) -> Vec<String> {
        let output = match self.output.trim() {
            "" => "It printed nothing.".into(),
            output => captioned(&format!("It printed (`{OUTPUT}`):"), output),
        };
        let (language, other_systems, other_shell) = match sys::SHELL {
            Shell::Posix => ("sh", "Windows", Shell::Cmd),
            Shell::Cmd => ("bat", "Linux and macOS", Shell::Posix),
        };
        let mut parts = vec![
            format!(
                "## To reproduce\n\n`{}` runs:\n\n{}",
                script_call(),
                block(language, &self.command)
            ),
            match &self.study.run {
                Some(run) => format!("The command {}. {output}", run.ending),
                None => "**The failure did not show in this run: the test is flaky, or had stopped working.**".into(),
            },
        ];
        if let Some(good) = &self.good {
            let good = span(good);
            parts.push(format!("With {good} in the program's place, it succeeds."));
        }
        if self.is_portable {
            let script = script_name(other_shell);
            parts.push(format!(
                "`{script}` runs the same command on {other_systems}."
            ));
        }
        parts.extend(self.cautions.iter().map(|caution| format!("**{caution}**")));
        if !self.copied.is_empty() {
            let caption = format!("It uses these files, which are in `{COMPANIONS}/`:");
            parts.push(captioned(&caption, &self.copied));
        }
        parts.extend(self.omissions.iter().cloned());
        parts
    }

    /// Where the module is from, and whether it is valid.
    fn module(&self, index: usize) -> [String; 2] {
        let (study, provenance) = (self.study, self.study.provenance);
        let (smallest, own) = (&study.smallest.modules[index], &study.modules[index]);
        let original_name = numbered(ORIGINAL, index);
        let files = Vec::from_iter(provenance.inputs.iter().map(|it| it.display().to_string()));
        let mut input = files.get(index).cloned();
        if let Some(pipelines) = &study.smallest.pipelines {
            let key = pipelines.module_keys().nth(index);
            input = key.map(|key| format!("{key} of {}", files.join(", ")));
        }
        let input = block("text", &self.privacy.hide(&input.unwrap_or_default()));
        let found = "The failure turned up while another one was being reduced";
        let mut source = match (provenance.is_found_while_reducing, study.plan.edits.scrub) {
            (true, true) => format!("{found}. "),
            (false, true) => String::new(),
            (true, false) => format!(
                "{found}: `{original_name}` is no input, but a module that spvmin made of:\n\n{input}"
            ),
            (false, false) => format!("`{original_name}` is a copy of:\n\n{input}"),
        };
        if study.plan.edits.scrub {
            let facts = Facts::new(smallest.clone(), Rules::VULKAN);
            let has_unknown = facts.insts().iter().any(|inst| inst.is_opaque());
            source += if facts.secrets().next().is_some() || has_unknown {
                "It was scrubbed, but some strings had to stay, or could not be read."
            } else {
                "Its names and strings were scrubbed."
            };
        }
        let limit = match study.is_finished {
            true => "",
            false => " The reduction did not finish.",
        };
        let sizes = format!(
            "## Module\n\n`{}` has {} bytes, reduced from {}.{limit} {source}",
            numbered(MODULE, index),
            smallest.size(),
            own.original.size()
        );
        let validity = match &own.validity {
            Validity::Valid(validator) => {
                let command = block("sh", &validator.command_line());
                format!("The module passes:\n\n{command}")
            }
            Validity::Invalid(complaint) => {
                captioned("The module is **invalid**:", &self.privacy.hide(complaint))
            }
            Validity::ValidatorCrashed(how) => captioned(
                "The module could not be validated:",
                &self.privacy.hide(&format!("spirv-val {how}")),
            ),
            Validity::NoValidator | Validity::Disabled => "The module was not validated.".into(),
        };
        [sizes, validity]
    }

    /// The readable form if there is one, and what is undefined in it.
    fn listing(&self, index: usize, section: &Section) -> Vec<String> {
        let study = self.study;
        let mut parts = Vec::new();
        let mut name = ASSEMBLY;
        if let Some(case) = study.readable {
            name = READABLE_ASSEMBLY;
            let readable = numbered(READABLE, index);
            let earlier =
                String::from_iter((0..index).map(|other| numbered(READABLE, other) + " "));
            let mut given = format!("{earlier}{readable}");
            if case.pipelines.is_some() {
                given = READABLE_ARCHIVE.into();
            } else if case.has_data() {
                given = READABLE_SCRIPT.into();
            }
            parts.push(format!(
                "`{readable}`, of {} bytes, is the same made easier to read, and fails in the same way: \
                 `{} {given}`.",
                case.modules[index].size(),
                script_call()
            ));
        }
        for undefined in study.modules[index].undefined {
            let what = &undefined.what;
            let evidence = "it goes away with each replacement that was tried";
            parts.push(if undefined.is_needed {
                format!("**The failure needs {what}**: {evidence}.")
            } else {
                format!("The module holds {what}, which spvmin could not replace.")
            });
        }
        if let Some(text) = &section.assembly {
            parts.push(captioned(&format!("`{}`:", numbered(name, index)), text));
        }
        parts
    }
}

fn script_call() -> String {
    format!(".{}{}", std::path::MAIN_SEPARATOR, script_name(sys::SHELL))
}

fn source_part(index: usize, language: Language, source: &Source) -> String {
    let name = language.name();
    let (listing, reproduces) = match source {
        Source::Shown {
            listing,
            reproduces,
        } => (listing, reproduces),
        Source::LeftOut(reason) => return format!("There is no {name} listing: {reason}."),
    };
    let verdict = match reproduces {
        Some(true) => "reproduces the failure once it is compiled",
        Some(false) => "compiles, but does **not** reproduce the failure",
        None => "compiles, but the result could not be tested",
    };
    let file = numbered(language.file(), index);
    let command = format!("glslang {} {file} -o compiled.spv", listing.flags);
    format!(
        "### As {name}\n\nspirv-cross wrote this listing. `{file}` {verdict}:\n\n{}\n\n{}",
        block("sh", &command),
        block(&name.to_lowercase(), &listing.source)
    )
}

fn culprit_part(study: &Study, privacy: &Privacy) -> Option<String> {
    let Ending::Wrong(wrong) = &study.run.as_ref()?.ending else {
        return None;
    };
    let caption = format!(
        "## The wrong instruction\n\nIts operands are right, and its result is not. The ids are those of `{MODULE}`."
    );
    let mut part = captioned(&caption, &privacy.hide(&wrong.culprit.as_ref()?.account));
    if let Some(line) = study
        .origin_of_culprit
        .as_ref()
        .and_then(|it| it.lines.first())
    {
        let source = privacy.hide(&line.to_string());
        part += &format!("\n\n{}", captioned("It is from this line:", &source));
    }
    Some(part)
}

fn origin_part(origin: &Origin, undefined: &[Undefined], privacy: &Privacy) -> Option<String> {
    let mut parts = vec!["### Where it was in the original".into()];
    if !origin.functions.is_empty() {
        let caption = "The code is from these functions:";
        parts.push(captioned(caption, &origin.functions.join("\n")));
    }
    if !origin.lines.is_empty() {
        let lines = Vec::from_iter(origin.lines.iter().map(ToString::to_string));
        parts.push(captioned(
            "These source lines are left:",
            &privacy.hide(&lines.join("\n")),
        ));
    }
    if parts.len() > 1 && (origin.has_new_undefined || undefined.iter().any(|it| it.is_needed)) {
        parts.push(
            "**The module has come to rest on something undefined, so the cause in the original may be other code.**".into(),
        );
    }
    (parts.len() > 1).then(|| parts.join("\n\n"))
}

fn near_miss_part(index: usize, diff: &str) -> String {
    let file = numbered(NEAR_MISS, index);
    let heading =
        format!("### Near miss\n\n`{file}` is one edit away, and does not have the failure");
    match diff {
        "" => format!("{heading}."),
        _ => format!("{heading}:\n\n{}", block("diff", diff)),
    }
}

/// A paragraph, and the text as a block under it.
pub(super) fn captioned(caption: &str, text: &str) -> String {
    format!("{caption}\n\n{}", block("text", text))
}

/// A fenced block that nothing in `text` can end. A long text loses its middle.
pub(super) fn block(language: &str, text: &str) -> String {
    let mut text = printable(text.trim_end());
    if text.len() > BLOCK_CHARS {
        let middle = text.floor_char_boundary(BLOCK_CHARS / 2)
            ..text.floor_char_boundary(text.len() - BLOCK_CHARS / 2);
        text.replace_range(middle, "\n[...]\n");
    }
    let fence = "`".repeat(most_backticks(&text).max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// The start of the text, as code within a line.
pub(super) fn span(text: &str) -> String {
    let line = printable(&Vec::from_iter(text.split_whitespace()).join(" "));
    let mut shown: String = line.chars().take(TITLE_CHARS).collect();
    if shown.len() < line.len() {
        shown += "...";
    }
    match most_backticks(&shown) {
        0 => format!("`{shown}`"),
        most => format!("{0} {shown} {0}", "`".repeat(most + 1)),
    }
}

fn most_backticks(text: &str) -> usize {
    let runs = text.split(|character| character != '`');
    runs.map(str::len).max().unwrap_or(0)
}
