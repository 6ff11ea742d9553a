//! `--wrong-result`, for a single reduction and for triage.
//!
//! The test is one of spvmin's own commands: `vulkan check` for a driver, or `interpret` for a tool.
//! So a driver that crashes takes only that process down, and a report's script needs nothing else.
//! The line that names the kind of wrong result is the signature.

use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use regex::Regex;

use super::log::Log;
use super::run_args::{InputArgs, InterpreterArgs};
use super::tool_check::{check_words, replaced};
use super::vulkan::{DIFFERS, UNDEFINED, WRONG_RESULT};
use crate::case::Guide;
use crate::interpret::{self, Mismatch};
use crate::oracle::{
    Cancel, Condition, Criteria, End, Run, Script, ScriptOptions, Signer, Subject, TOOL_INPUT,
    Test, TestCommand,
};
use crate::vulkan::Device;
use crate::{Module, Validation, sys};

/// How many seeds are tried if none is given.
const SEEDS: u64 = 4;

#[derive(Args)]
#[command(next_help_heading = "Wrong results")]
pub struct WrongResultArgs {
    /// Keep the defined candidates that the device gets wrong; or, with a command, that it writes a wrong module for to {out}
    #[arg(long, conflicts_with_all = ["backtrace", "signature", "status", "keep_defined"])]
    pub wrong_result: bool,
    /// A number from `spvmin vulkan devices`, or part of the name of a device or its driver
    #[arg(long, requires = "wrong_result")]
    device: Option<String>,
    /// The name of the entry point to run [default: the first]
    #[arg(long, value_name = "NAME", requires = "wrong_result")]
    entry: Option<String>,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    interpreter: InterpreterArgs,
}

/// How to test for a wrong result.
pub struct WrongResult {
    /// The command, with `{}` for the module.
    pub words: Vec<OsString>,
    pub guide: Guide,
}

/// What makes a run of that command interesting. `patterns` are the user's.
pub fn condition(patterns: Vec<Regex>) -> Condition {
    let kind = Regex::new(&format!("(?m)^{WRONG_RESULT}.*")).expect("the pattern is valid");
    Condition {
        crash: Some(Signer::new(Some(kind))),
        patterns,
        status: Some(DIFFERS),
        is_stated: true,
        ..Condition::default()
    }
}

impl WrongResultArgs {
    /// `None` without `--wrong-result`. `tool` is empty if the device is to be judged.
    pub fn test(&self, tool: &[OsString], validation: &Validation) -> Result<Option<WrongResult>> {
        if !self.wrong_result {
            let mut given = [self.inputs.words(), self.interpreter.words()]
                .concat()
                .into_iter();
            return match given.next() {
                Some(flag) => bail!("{} is only for --wrong-result", flag.display()),
                None => Ok(None),
            };
        }
        let mut options = self.interpreter.options();
        if tool.is_empty() {
            let device = Device::open(self.device.as_deref().unwrap_or("0"), true)?;
            options.subgroup_size = device.subgroup_size();
        } else {
            ensure!(
                self.device.is_none(),
                "a tool is judged with no device; leave out --device"
            );
            check_words(tool)?;
        }
        self.test_on(&self.inputs, tool, validation, options)
            .map(Some)
    }

    fn test_on(
        &self,
        inputs: &InputArgs,
        tool: &[OsString],
        validation: &Validation,
        options: interpret::Options,
    ) -> Result<WrongResult> {
        let program = std::env::current_exe().context("cannot find spvmin's own program")?;
        let command: &[&str] = if tool.is_empty() {
            &["vulkan", "check", "{}"]
        } else {
            &["interpret", "{}"]
        };
        let mut words = vec![program.into_os_string()];
        words.extend(command.iter().map(OsString::from));
        for (flag, value) in [("--device", &self.device), ("--entry", &self.entry)] {
            words.extend(value.iter().flat_map(|value| [flag.into(), value.into()]));
        }
        words.extend(inputs.words());
        words.extend(self.interpreter.words());
        if !tool.is_empty() {
            words.extend(validation_words(validation));
            words.push("--".into());
            words.extend(
                tool.iter()
                    .map(|word| replaced(word, "{}", TOOL_INPUT.as_bytes())),
            );
        }
        let guide = Guide {
            entry: self.entry.clone(),
            inputs: inputs.read()?,
            options,
            wrong: None,
        };
        Ok(WrongResult { words, guide })
    }
}

pub fn validation_words(validation: &Validation) -> Vec<OsString> {
    let mut words = Vec::new();
    if validation.disabled {
        words.push("--no-validate".into());
    }
    if let Some(folder) = &validation.tools {
        words.extend(["--tools".into(), folder.into()]);
    }
    if let Some(env) = &validation.target_env {
        words.extend(["--target-env".into(), env.into()]);
    }
    let args = validation.args.iter();
    words.extend(args.map(|arg| format!("--validator-arg={arg}").into()));
    words
}

/// Looks for inputs on which one module shows a wrong result.
pub struct Probe<'a> {
    pub args: &'a WrongResultArgs,
    pub tool: &'a [OsString],
    pub validation: &'a Validation,
    pub criteria: &'a Criteria,
    pub script_options: &'a ScriptOptions,
    pub module: &'a Module,
    pub log: &'a Log,
    pub cancel: &'a Cancel,
}

impl Probe<'_> {
    /// `first` is the test on the inputs that the user has given.
    pub fn choose_inputs(&self, first: &WrongResult) -> Result<WrongResult> {
        let given = &self.args.inputs;
        // If the module cannot be run at all, the test says why.
        if let Ok((_, resources)) = first.guide.prepare(self.module) {
            given.check_used(&resources)?;
        }
        let seeds = given.seed.map_or(0..=SEEDS - 1, |seed| seed..=seed);
        let mut refusals = Vec::new();
        for seed in seeds {
            let mut inputs = given.clone();
            inputs.seed = given.seed.or((seed > 0).then_some(seed));
            let (test, run) = self.try_inputs(&inputs, first)?;
            match status(&run) {
                _ if self.is_wrong(&run) => {
                    if inputs.seed != given.seed {
                        self.log
                            .note(&format!("the wrong result shows with --seed {seed}"));
                    }
                    self.advise_on_drift(&run);
                    return self.narrow(inputs, test);
                }
                Some(0 | DIFFERS | UNDEFINED) => refusals.push(run),
                _ if self.cancel.is_set() => {
                    bail!("stopped while the input was being tested; nothing was written")
                }
                _ => bail!(
                    "no result could be judged: the test {}. {}",
                    run.end,
                    run.last_words()
                ),
            }
        }
        if let Some(run) = refusals.iter().find(|run| status(run) == Some(DIFFERS)) {
            bail!(
                "the input shows a wrong result, but not one that --match finds. {}",
                run.last_words()
            );
        }
        let count = refusals.len();
        match refusals.iter().find(|run| status(run) == Some(0)) {
            Some(run) => bail!(
                "the input shows no wrong result, on {count} {}; --seed and --input give other inputs. {}",
                if count == 1 { "seed" } else { "seeds" },
                run.last_words()
            ),
            None => bail!(
                "the input itself is undefined, so no result is wrong. That may be the bug; if the made-up \
                 inputs are the cause, give real ones with --input.\n{}",
                refusals[0]
                    .output()
                    .trim_start_matches("error: ")
                    .trim_end()
            ),
        }
    }

    fn is_wrong(&self, run: &Run) -> bool {
        status(run) == Some(DIFFERS) && self.criteria.condition.objection(run).is_none()
    }

    /// To hold the wrong value keeps all the arithmetic that leads to it, so that is the user's choice.
    fn advise_on_drift(&self, run: &Run) {
        let output = run.output();
        if self.criteria.condition.patterns.is_empty()
            && let Some(values) = Mismatch::first_values_in(&output)
        {
            let pattern = format!(r"{}\b", regex::escape(values));
            let word = sys::shell_word(pattern.as_bytes());
            self.log.note(&format!(
                "any wrong value will do, so the result may show another bug; --match {} holds on to the input's",
                String::from_utf8_lossy(&word)
            ));
        }
    }

    fn try_inputs(&self, inputs: &InputArgs, like: &WrongResult) -> Result<(WrongResult, Run)> {
        let mut test = self
            .args
            .test_on(inputs, self.tool, self.validation, like.guide.options)?;
        let command = TestCommand::new(&test.words[0], &test.words[1..])?;
        let script = Script::new(command, self.script_options.clone())?;
        let subject = Subject::of_module(self.module.to_bytes());
        let run = Test::new(&script, self.criteria, None).demonstrate(&subject, self.cancel)?;
        let output = run.output();
        test.guide.wrong = Mismatch::first_in(&output).map(|(name, offset)| (name.into(), offset));
        Ok((test, run))
    }

    /// Fewer workgroups are quicker. A smaller image may leave out the pixels that the interpreter
    /// cannot follow, in which a candidate could be undefined unnoticed.
    fn narrow(&self, mut inputs: InputArgs, mut test: WrongResult) -> Result<WrongResult> {
        let is_complete = |test: &WrongResult| {
            let run = test.guide.run(self.module, None);
            run.is_ok_and(|run| run.is_complete)
        };
        if inputs.groups.take().is_some() {
            match self.try_inputs(&inputs, &test)? {
                (smaller, run) if self.is_wrong(&run) => test = smaller,
                _ => inputs.groups = self.args.inputs.groups,
            }
        }
        if is_complete(&test) {
            return Ok(test);
        }
        for size in (1..test.guide.inputs.size.min(9)).rev() {
            inputs.size = Some(size);
            let (smaller, run) = self.try_inputs(&inputs, &test)?;
            if self.is_wrong(&run) && is_complete(&smaller) {
                self.log.note(&format!("running with --size {size}"));
                return Ok(smaller);
            }
        }
        self.log.warn(
            "a branch or an address in the input hangs on an unspecified value. Until that is cut \
             away, what follows it in a candidate is not known to be defined",
        );
        Ok(test)
    }
}

fn status(run: &Run) -> Option<u8> {
    match run.end {
        End::Exited(status) => u8::try_from(status.code()?).ok(),
        _ => None,
    }
}
