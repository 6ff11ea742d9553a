//! The main command: refuses what it can before any work, tests the input, and reduces.

use anyhow::{Result, anyhow, bail, ensure};

use super::Signals;
use super::args::ReduceArgs;
use super::log::{Log, percent};
use super::summary::{Summary, Work};
use crate::files::{Destination, Output, read_module};
use crate::oracle::{Cancel, End, Script, TestCommand, Tools, Validator, Validity};
use crate::reduce::{Event, Reduction};
use crate::{Error, Module, Options, Outcome, Stop};

pub fn run(args: &ReduceArgs, signals: &Signals) -> Result<()> {
    let mut log = Log::new(args.quiet, args.verbose > 0);
    let options = args.options();
    let tools = Tools { folder: options.validation.tools.clone() };
    let input = read_module(&args.input, options.validation.target_env.as_deref(), &tools, &Cancel::default())?;
    let command = TestCommand::new(&args.test[0], &args.test[1..])?;

    let interrupt = signals.catch()?;
    let cancel = interrupt.with_time_limit(options.max_time);
    let output = Output::open(&args.output, &tools, &input)?;
    let json = args.json.as_deref().map(Destination::open).transpose()?;
    refuse_clashes(args, &command, &output, json.as_ref())?;
    let reduction = Reduction::new(input.clone(), &options, &interrupt)
        .map_err(|error| anyhow!("{}: {error}", args.input.display()))?;
    describe_validity(&log, &reduction.validity, &options);

    log.start_progress();
    let mut script = Script::new(command, args.temp_file_prefix.clone(), args.timeout)?;
    let mut jobs = test_input(args, &log, &mut script, &input, options.job_count(), &cancel)?;
    if let Some(backup) = output.back_up(&args.input)? {
        log.note(&format!("the input is kept as {}", backup.display()));
    }
    let mut keeper =
        Keeper { output: &output, log: &log, script: &script, input_bytes: input.size(), best: input.clone() };
    keeper.keep(&input)?;
    let result = reduction.run(&script, jobs, &cancel, &mut |event| {
        if let Event::FellBack { .. } = event {
            jobs = 1;
        }
        keeper.observe(event)
    });
    let outcome = keeper.finish(result)?;
    log.end_progress();

    let work = Work {
        runs: script.runs(),
        timeouts: script.timeouts(),
        seconds: log.elapsed().as_secs_f64(),
        jobs,
        target_env: reduction.validity.validator().map(Validator::environment),
    };
    let summary = Summary::new(input.size(), &outcome, work);
    log.detail(&summary.table());
    log.note(&summary.headline());
    log.note(&last_words(outcome.stop, &output));
    json.map_or(Ok(()), |json| json.write(summary.json().as_bytes()))
}

/// Refuses to write over a file that the reduction needs.
fn refuse_clashes(args: &ReduceArgs, command: &TestCommand, output: &Output, json: Option<&Destination>) -> Result<()> {
    let is_test = |destination: &Destination| command.program().is_some_and(|program| destination.is(program));
    ensure!(!is_test(&output.destination), "the output {} is the test itself", args.output.display());
    if let Some(json) = json {
        let shares_stdout = matches!((json, &output.destination), (Destination::Stdout, Destination::Stdout));
        ensure!(
            !(json.is(&args.input) || json.is(&args.output) || is_test(json) || shares_stdout),
            "--json names the input, the output or the test; give it a file of its own"
        );
    }
    if let Some(prefix) = &args.temp_file_prefix {
        for path in [&args.input, &args.output] {
            ensure!(
                !Script::would_keep_as(prefix, path),
                "--temp-file-prefix would write a candidate over {}",
                path.display()
            );
        }
    }
    Ok(())
}

fn describe_validity(log: &Log, validity: &Validity, options: &Options) {
    const BUILT_IN: &str = "candidates get only the built-in structural check";
    if let Some(folder) = options.validation.tools.as_ref().filter(|folder| !folder.join("spirv-val").exists()) {
        log.warn(&format!("{} holds no spirv-val", folder.display()));
    }
    match validity {
        Validity::Valid(validator) => {
            let flags: String = validator.flags().iter().map(|flag| format!(" {flag}")).collect();
            log.note(&format!(
                "validating for {}{flags}, with {}",
                validator.environment(),
                validator.program().display()
            ));
        }
        Validity::Invalid(complaint) => {
            log.warn(&format!("the input is invalid, so {BUILT_IN}. spirv-val says:\n{}", indented(complaint)))
        }
        Validity::NoValidator => log.warn(&format!("spirv-val was not found, so {BUILT_IN}")),
        Validity::Disabled => log.note(BUILT_IN),
    }
}

/// Returns how many tests can run at once.
fn test_input(
    args: &ReduceArgs,
    log: &Log,
    script: &mut Script,
    input: &Module,
    jobs: usize,
    cancel: &Cancel,
) -> Result<usize> {
    let first = script.first_run(&input.to_bytes(), jobs > 1 && !args.parallel_safe, cancel)?;
    if let End::Cancelled = first.end {
        let cause = if cancel.is_flagged() { "a signal came" } else { "--max-time ran out" };
        bail!("{cause} while the input was being tested; nothing was written");
    }
    if !first.end.is_success() {
        let lines: Vec<&str> = first.output.trim_end().lines().collect();
        let output = match lines[lines.len().saturating_sub(20)..].join("\n") {
            last if last.is_empty() => "It printed nothing.".into(),
            last => format!("Its last output:\n{}", indented(&last)),
        };
        bail!("{} is not interesting: the test {}, and 0 means interesting. {output}", args.input.display(), first.end);
    }
    log.detail(&format!("a test times out after {:.1} s", script.timeout().unwrap_or_default().as_secs_f64()));
    let Some(file) = first.shared_file else { return Ok(jobs) };
    log.warn(&format!(
        "every run of the test writes {}, so tests run one at a time. To use all cores, have it work in a folder from `mktemp -d`, or give --parallel-safe if runs can share that file",
        file.display()
    ));
    Ok(1)
}

/// Keeps the output and the log up to date.
struct Keeper<'a> {
    output: &'a Output,
    log: &'a Log,
    script: &'a Script,
    input_bytes: usize,
    best: Module,
}

impl Keeper<'_> {
    fn keep(&mut self, module: &Module) -> Result<()> {
        self.best = module.clone();
        self.output.destination.file().map_or(Ok(()), |_| self.output.write(module))
    }

    fn observe(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Gain { pass, module } => {
                self.keep(module)?;
                self.show(pass, true);
            }
            Event::Rejected { pass, edits, bytes, invalid } => {
                let reason =
                    invalid.map_or("not interesting".into(), |complaint| format!("invalid:\n{}", indented(complaint)));
                self.log.detail(&format!("{:11}{pass}: {edits} edits, {bytes} bytes, {reason}", ""));
                self.show(pass, false);
            }
            Event::FellBack { module } => {
                self.keep(module)?;
                self.log.warn(&format!(
                    "the result failed the test when run alone, so the test is flaky or not safe in parallel. Going on from {} bytes, one test at a time",
                    module.size()
                ));
            }
        }
        Ok(())
    }

    fn show(&self, pass: &str, is_gain: bool) {
        let bytes = self.best.size();
        self.log.progress(
            &format!("{bytes} bytes ({}), {} runs, {pass}", percent(bytes, self.input_bytes), self.script.runs()),
            is_gain,
        );
    }

    /// However the reduction ended, a stream now gets the best module.
    fn finish(self, result: Result<Outcome, Error>) -> Result<Outcome> {
        if self.output.destination.file().is_none() {
            self.output.write(&self.best)?;
        }
        result.or_else(|error| match &error {
            Error::InvalidCandidate { module, .. } => {
                bail!("{error}\nIt is in {}", self.output.write_beside(".invalid.spv", module)?.display())
            }
            _ => bail!("{error}\nThe output holds the last gain that could be written."),
        })
    }
}

fn last_words(stop: Stop, output: &Output) -> String {
    let place = output.destination.file().map_or("wrote the result".into(), |path| format!("wrote {}", path.display()));
    let reason = match stop {
        Stop::Finished => return place,
        Stop::StepLimit => "at the step limit",
        Stop::TimeLimit => "at the time limit",
        Stop::Interrupted => "on a signal",
    };
    format!("stopped early {reason}; {place}, and a rerun on it carries on")
}

fn indented(text: &str) -> String {
    Vec::from_iter(text.lines().map(|line| format!("    {line}"))).join("\n")
}
