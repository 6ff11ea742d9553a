//! What a maintainer asks for next: the backtrace, what the tool has written, and a test in the form
//! of the tool's own.
//!
//! The tool may write more than it was given, such as a prelude or a library of the user's. Nothing
//! tells that from its translation of the module. So under `--scrub` its files stay out, unless the
//! command is spirv-opt alone.

use super::folder::{
    BACKTRACE, Files, GENERATED, MODULE, OPTIMIZER_TEST, TOOL_ASSEMBLY, TOOL_OUTPUT,
};
use super::markdown::{block, captioned, span};
use super::privacy::Privacy;
use super::{Study, spirv_opt};
use crate::files::disassemble;
use crate::ir::Module;
use crate::oracle::Run;
use crate::sys::Frame;
use crate::tools::Cancel;

/// The page shows no more of a backtrace.
const SHOWN_FRAMES: usize = 24;
/// And so many lines of source on each side of the one that an error points to.
const CONTEXT_LINES: usize = 8;

#[derive(Default)]
pub(super) struct Evidence {
    /// Of the page.
    pub parts: Vec<String>,
    pub warnings: Vec<String>,
}

impl Evidence {
    pub fn of(study: &Study, privacy: &Privacy, files: &mut Files, cancel: &Cancel) -> Self {
        let mut evidence = Self::default();
        let Some(run) = &study.run else {
            return evidence;
        };
        evidence.parts.extend(backtrace(run, privacy, files));
        evidence.add_generated(study, run, privacy, files);
        let written = tool_output(study, privacy, files, cancel);
        evidence.parts.extend(written);
        if let Some(test) = spirv_opt::test(study, privacy, cancel) {
            files.add(OPTIMIZER_TEST, test);
            evidence.parts.push(format!(
                "`{OPTIMIZER_TEST}` has the module and the flags as a test for SPIRV-Tools' `test/opt/optimizer_test.cpp`."
            ));
        }
        evidence
    }

    fn add_generated(&mut self, study: &Study, run: &Run, privacy: &Privacy, files: &mut Files) {
        let Some(generated) = &run.generated else {
            return;
        };
        if study.plan.edits.scrub {
            self.parts
                .push(format!("The command generates source. {WITHHELD}"));
            return;
        }
        let text = privacy.hide(&generated.text);
        let name = span(&privacy.hide(&generated.name));
        let caption = format!("### Generated source\n\nThe command wrote {name} (`{GENERATED}`)");
        self.parts.push(match generated.line {
            Some(line) => captioned(
                &format!("{caption}. Its output points to line {line}:"),
                &around(&text, line),
            ),
            None => captioned(&format!("{caption}:"), &text),
        });
        self.warnings.push(format!(
            "the report has source that the command wrote, as {GENERATED}; read it before you share it"
        ));
        files.add(GENERATED, text);
    }
}

const WITHHELD: &str = "That is left out, since it may hold more than the scrubbed module does.";

/// The lines near this one, with their numbers.
fn around(text: &str, line: usize) -> String {
    let mut shown = String::new();
    for (number, text) in (1..).zip(text.lines()) {
        if line.abs_diff(number) <= CONTEXT_LINES {
            let mark = if number == line { '>' } else { ' ' };
            shown += &format!("{mark}{number:4}  {text}\n");
        }
    }
    shown
}

fn backtrace(run: &Run, privacy: &Privacy, files: &mut Files) -> Option<String> {
    let (what, frames) = match &run.crash {
        Some(crash) => ("The crash", &crash.frames),
        None if run.ending.is_timeout() => ("The calls that did not return", &run.hang),
        None => ("The exit from within a library", &run.library_exit),
    };
    if frames.is_empty() {
        return None;
    }
    let lines = frames.iter().enumerate();
    let lines = lines.map(|(depth, frame)| format!("#{depth:<3}{}\n", describe(frame)));
    let text = privacy.hide(&String::from_iter(lines));
    let mut shown = Vec::from_iter(text.lines().take(SHOWN_FRAMES)).join("\n");
    if frames.len() > SHOWN_FRAMES {
        shown += &format!("\nand {} more", frames.len() - SHOWN_FRAMES);
    }
    files.add(BACKTRACE, text);
    Some(format!(
        "### Backtrace\n\n{what}, from the innermost call (`{BACKTRACE}`). `addr2line` takes the offsets.\n\n{}",
        block("text", &shown)
    ))
}

fn describe(frame: &Frame) -> String {
    let place = match &frame.module {
        Some(module) => format!("{module}+{:#x}", frame.offset),
        None => "generated code".into(),
    };
    match &frame.function {
        Some(function) => format!(" {function} ({place})"),
        None => format!(" {place}"),
    }
}

fn tool_output(
    study: &Study,
    privacy: &Privacy,
    files: &mut Files,
    cancel: &Cancel,
) -> Option<String> {
    let written = study.tool_output.as_ref()?;
    let heading = "### What the tool wrote\n\n";
    if study.plan.edits.scrub && spirv_opt::arguments(study).is_none() {
        return Some(format!("{heading}{WITHHELD}"));
    }
    // It need not be a module, since that may be the bug.
    let module = Module::from_bytes(written).ok();
    let module = module.map(|module| without_private_strings(&module, privacy));
    let bytes = module.as_ref().map_or(written.clone(), Module::to_bytes);
    let as_text = String::from_utf8_lossy(&bytes);
    if privacy.hide(&as_text) != as_text {
        return Some(format!(
            "{heading}That is left out, since it holds private text."
        ));
    }
    let mut part = format!("{heading}`{TOOL_OUTPUT}` is what the tool makes of `{MODULE}`.");
    if bytes != *written {
        part += " Private parts of its strings are replaced.";
    }
    let tools = study.plan.edits.validation.programs();
    if let Some(listing) = module.and_then(|it| disassemble(&it, &tools, cancel).ok()) {
        let caption = format!("{part} `{TOOL_ASSEMBLY}`:");
        part = captioned(&caption, &String::from_utf8_lossy(&listing));
        files.add(TOOL_ASSEMBLY, listing);
    }
    files.add(TOOL_OUTPUT, bytes);
    Some(part)
}

/// A tool may note its own command line in the module.
fn without_private_strings(module: &Module, privacy: &Privacy) -> Module {
    let mut insts = module.insts().to_vec();
    for inst in &mut insts {
        for (index, string) in Vec::from_iter(inst.strings()).iter().enumerate() {
            let string = String::from_utf8_lossy(string);
            let hidden = privacy.hide(&string);
            if hidden != string {
                *inst = inst.with_string(index, hidden.as_bytes());
            }
        }
    }
    module.with_insts(insts)
}
