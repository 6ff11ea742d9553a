//! Tells the user what the engine is doing.

use std::path::PathBuf;

use super::log::{Log, indented, percent};
use crate::analysis::{Facts, Rules};
use crate::archive::is_archive_or_folder;
use crate::case::{Case, Pipelines, count_private_words};
use crate::ir::Module;
use crate::oracle::{Answer, Examination, Tester};
use crate::reduce::{Event, Rejection, Resumption};
use crate::tools::Validity;

pub struct Narrator<'a> {
    pub log: &'a Log,
    pub tester: &'a Tester<'a>,
    pub inputs: &'a [PathBuf],
    pub input_bytes: usize,
}

impl Narrator<'_> {
    /// `best_bytes` is the size of the output once the event has been acted on.
    pub fn narrate(&self, event: &Event, best_bytes: usize) {
        match *event {
            Event::Validated(validity) => self.describe_validity(validity),
            Event::TestOutput(text) => self.log.detail(&indented(text)),
            Event::Started {
                examination,
                resumption,
                ..
            } => {
                self.describe_input(examination);
                if let Resumption::Resumed(answers) | Resumption::ResumedWithoutOutput(answers) =
                    resumption
                {
                    self.log.note(&format!(
                        "carrying on from the journal, with {answers} answers known; --restart ignores it"
                    ));
                }
            }
            // A resumed job goes over its earlier gains again, which is no news.
            Event::Gain { pass, case } => {
                self.show_progress(pass, best_bytes, case.size() == best_bytes)
            }
            Event::Rejected {
                pass,
                edits,
                case,
                reason,
            } => {
                let bytes = case.size();
                let reason = in_words(reason);
                self.log.detail(&format!(
                    "{:11}{pass}: {edits} edits, {bytes} bytes, {reason}",
                    ""
                ));
                self.show_progress(pass, best_bytes, false);
            }
            Event::Refused { pass, reason } => self
                .log
                .detail(&format!("{:11}{pass}: refused, since {reason}", "")),
            Event::FellBack { .. } | Event::Readable(_) => {}
            Event::Widened(signature) => self.log.note(&format!(
                "a part of the message shrinks with the module, so the signature is now: {signature}"
            )),
            Event::Note(text) => self.log.note(text),
            Event::Warning(text) => self.log.warn(text),
        }
    }

    fn describe_validity(&self, validity: &[Validity]) {
        const BUILT_IN: &str = "candidates get only the built-in structural check";
        if let Some(folder) = &self.tester.runner.plan.edits.validation.tools
            && !folder.join("spirv-val").exists()
        {
            self.log
                .warn(&format!("{} holds no spirv-val", folder.display()));
        }
        let is_archive = self.inputs.iter().any(|input| is_archive_or_folder(input));
        for (index, validity) in validity.iter().enumerate() {
            let which = match self.inputs {
                _ if is_archive => format!("module {}: ", index + 1),
                [_] => String::new(),
                inputs => format!("{}: ", inputs[index].display()),
            };
            match validity {
                Validity::Valid(validator) => {
                    let flags = String::from_iter(validator.flags().iter().map(|flag| format!(" {flag}")));
                    self.log.note(&format!(
                        "{which}validating for {}{flags}, with {}",
                        validator.environment(),
                        validator.program().display()
                    ));
                }
                Validity::Invalid(complaint) => self.log.warn(&format!(
                    "{which}the input is invalid, so {BUILT_IN}. spirv-val says:\n{}",
                    indented(complaint)
                )),
                Validity::ValidatorCrashed(how) => self.log.warn(&format!(
                    "{which}the validator crashed or hung on the input, so {BUILT_IN}: spirv-val {how}"
                )),
                Validity::NoValidator => return self.log.warn(&format!("spirv-val was not found, so {BUILT_IN}")),
                Validity::Disabled => return self.log.note(BUILT_IN),
            }
        }
    }

    fn describe_input(&self, examination: &Examination) {
        if let Some(signature) = &examination.signature {
            self.log.note(&format!("signature: {signature}"));
        }
        if let Some(culprit) = &examination.culprit {
            self.log.note(&culprit.account);
        }
        let Examination { hits, runs, .. } = examination;
        if hits < runs {
            let advice = match self.tester.runner.plan.criteria.repeats.retries {
                1 => " Without --retries 8 or so, good candidates will be lost.",
                _ => "",
            };
            self.log.warn(&format!(
                "the failure is flaky: the input was interesting in {hits} of {runs} runs.{advice}"
            ));
        }
        if let Some(limit) = self.tester.time_limit() {
            self.log.detail(&format!(
                "a test times out after {:.1} s",
                limit.as_secs_f64()
            ));
        }
    }

    fn show_progress(&self, pass: &str, bytes: usize, is_gain: bool) {
        let share = percent(bytes, self.input_bytes);
        let runs = self.tester.runner.counts().runs;
        self.log.progress(
            &format!("{bytes} bytes ({share}), {runs} runs, {pass}"),
            is_gain,
        );
    }
}

fn in_words(reason: &Rejection) -> String {
    match reason {
        Rejection::Answered(Answer::TimedOut) => "timed out".into(),
        Rejection::Answered(_) => "not interesting".into(),
        Rejection::Invalid(complaint) => format!("invalid:\n{}", indented(complaint)),
        Rejection::ValidatorCrashed(how) => format!("spirv-val {how}"),
        Rejection::SetAside => "set aside".into(),
    }
}

/// Lists the strings that scrubbing has had to leave, and returns them.
pub fn strings_left(log: &Log, case: &Case) -> Vec<String> {
    let mut strings = Vec::new();
    let mut list = String::new();
    let modules = &case.modules;
    for name in case.pipelines.iter().flat_map(Pipelines::names) {
        list += &format!("\n    application info: {name}");
        strings.push(name);
    }
    for module in modules {
        let facts = Facts::new(module.clone(), Rules::VULKAN);
        for secret in facts.secrets() {
            for line in secret.lines {
                let string = String::from_utf8_lossy(&secret.bytes[line]).into_owned();
                list += &format!("\n    Op{:?}: {string}", secret.inst.op());
                strings.push(string);
            }
        }
    }
    let has_unknown = modules
        .iter()
        .flat_map(Module::insts)
        .any(|inst| inst.is_opaque());
    if !strings.is_empty() {
        log.warn(&format!(
            "these strings had to stay; read them before you share the module:{list}"
        ));
    } else if !has_unknown {
        log.note("scrubbed: no string had to stay");
    }
    if let Some(count @ 1..) = case.run_settings().map(count_private_words) {
        log.warn(&format!("{count} words of the data had to stay as they are; read them before you share the script"));
    }
    if has_unknown {
        log.warn("the result has instructions that spvmin cannot read, which may hold strings");
    }
    strings
}
