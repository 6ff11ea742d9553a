//! What is learned about the input and the test, and how the user is told.

use anyhow::{Result, bail};

use super::args::ReduceArgs;
use super::log::{Log, indented};
use crate::analysis::{Facts, Rules};
use crate::oracle::{Cancel, Examination, Oracle, Test, Validator, Validity};
use crate::{Module, Options, Outcome};

pub fn describe_validity(log: &Log, validity: &Validity, options: &Options) {
    const BUILT_IN: &str = "candidates get only the built-in structural check";
    if let Some(folder) = options
        .validation
        .tools
        .as_ref()
        .filter(|folder| !folder.join("spirv-val").exists())
    {
        log.warn(&format!("{} holds no spirv-val", folder.display()));
    }
    match validity {
        Validity::Valid(validator) => {
            let flags: String = validator
                .flags()
                .iter()
                .map(|flag| format!(" {flag}"))
                .collect();
            log.note(&format!(
                "validating for {}{flags}, with {}",
                validator.environment(),
                validator.program().display()
            ));
        }
        Validity::Invalid(complaint) => log.warn(&format!(
            "the input is invalid, so {BUILT_IN}. spirv-val says:\n{}",
            indented(complaint)
        )),
        Validity::NoValidator => log.warn(&format!("spirv-val was not found, so {BUILT_IN}")),
        Validity::Disabled => log.note(BUILT_IN),
    }
}

/// Refuses an input that is not interesting.
pub fn test_input(
    args: &ReduceArgs,
    log: &Log,
    test: &mut Test,
    input: &Module,
    cancel: &Cancel,
) -> Result<Examination> {
    let watch = args.options().job_count() > 1 && !args.parallel_safe;
    let examination = test.examine(&input.to_bytes(), watch, cancel)?;
    let Examination {
        first,
        runs,
        hits,
        shared_file,
    } = &examination;
    if *hits == 0 && cancel.is_set() {
        let cause = if cancel.is_flagged() {
            "a signal came"
        } else {
            "--max-time ran out"
        };
        bail!("{cause} while the input was being tested; nothing was written");
    }
    if *hits == 0 {
        let output = match first.last_lines() {
            last if last.is_empty() => "It printed nothing.".into(),
            last => format!("Its last output:\n{}", indented(&last)),
        };
        let objection = test.condition.objection(first);
        let objection = objection
            .unwrap_or_else(|| "the command succeeds on it, so there is no failure to keep".into());
        bail!(
            "{} is not interesting: {objection}. {output}",
            args.input.display()
        );
    }
    if let Some(signature) = &test.signature {
        log.note(&format!("signature: {signature}"));
    }
    if hits < runs {
        let advice = match args.failure.repeats().retries {
            1 => " Without --retries 8 or so, good candidates will be lost.",
            _ => "",
        };
        log.warn(&format!(
            "the failure is flaky: the input was interesting in {hits} of {runs} runs.{advice}"
        ));
    }
    log.detail(&format!(
        "a test times out after {:.1} s",
        test.script.timeout.unwrap_or_default().as_secs_f64()
    ));
    if let Some(file) = shared_file {
        log.warn(&format!(
            "every run of the test writes {}, so tests run one at a time. To use all cores, have it work in a folder from `mktemp -d`, or give --parallel-safe if runs can share that file",
            file.display()
        ));
    }
    Ok(examination)
}

/// Such a test is most likely wrong. It is asked only if the outcome gives cause for doubt.
pub fn accepts_empty_shader(
    test: &Test,
    validator: Option<&Validator>,
    outcome: &Outcome,
    cancel: &Cancel,
) -> Result<bool> {
    let has_code = Facts::new(outcome.module.clone(), Rules::VULKAN)
        .code()
        .next()
        .is_some();
    let has_refused = outcome
        .passes
        .iter()
        .any(|pass| pass.kept + pass.invalid < pass.tried);
    let has_tried = outcome.passes.iter().any(|pass| pass.tried > 0);
    if cancel.is_set() || !has_tried || (has_code && has_refused) {
        return Ok(false);
    }
    let empty = Module::empty_shader().to_bytes();
    let complaint = validator
        .map(|validator| validator.complaint(&empty, &Cancel::default()))
        .transpose()?;
    Ok(complaint.flatten().is_none() && test.is_interesting(&empty, cancel)?)
}

/// The strings that scrubbing has had to leave.
pub fn strings_left(log: &Log, module: &Module) -> Vec<String> {
    let facts = Facts::new(module.clone(), Rules::VULKAN);
    let (mut strings, mut list) = (Vec::new(), String::new());
    for secret in facts.secrets() {
        for line in secret.lines {
            strings.push(String::from_utf8_lossy(&secret.bytes[line]).into_owned());
            list += &format!(
                "\n    Op{:?}: {}",
                secret.inst.op(),
                strings[strings.len() - 1]
            );
        }
    }
    match strings.is_empty() {
        true => log.note("scrubbed: no string had to stay"),
        false => log.warn(&format!(
            "these strings had to stay; read them before you share the module:{list}"
        )),
    }
    if facts.insts().iter().any(|inst| inst.is_opaque()) {
        log.warn("the result has instructions that spvmin cannot read, which may hold strings");
    }
    strings
}
