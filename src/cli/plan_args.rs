//! The options that a single reduction and triage have in common, and the plan that they make.

use std::ffi::OsString;
use std::num::{NonZeroU16, NonZeroUsize};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::has_op::opcode;
use crate::passes::pass_named;
use crate::plan::{
    Condition, Criteria, Edits, Goal, Limits, Pattern, Plan, Repeats, Rewriter, RunSettings, Test,
};
use crate::tasks::{DeviceTask, ValidationArgs, check_words, read_inputs, seconds};
use crate::tools::{TestCommand, is_own_program};

/// Past this, the threads and processes cost more than speculation can gain.
const MAX_JOBS: usize = 1024;

#[derive(Args)]
pub struct PlanArgs {
    /// How many tests to run at once [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// Kill a test after this long [default: 1 s plus twice the input's run, and more if candidates turn out slow; in triage, 60 s for an input]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Stop after this long, such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    max_time: Option<Duration>,
    #[command(flatten)]
    edits: EditArgs,
    #[command(flatten)]
    failure: FailureArgs,
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    validation: ValidationArgs,
    #[command(flatten)]
    wrong: WrongResultArgs,
}

/// What may change, and what must stay.
#[derive(Args)]
struct EditArgs {
    /// Also drop those of the command's arguments that the failure does not need
    #[arg(long)]
    reduce_args: bool,
    /// Use only these passes
    #[arg(long = "pass", value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// Leave out these passes
    #[arg(long = "skip-pass", value_name = "A,B", value_delimiter = ',')]
    skip_passes: Vec<String>,
    /// Leave entry points, inputs, outputs, bindings, layouts and specialization ids as they are
    #[arg(long)]
    keep_interface: bool,
    /// Bring in no undefined behaviour that can be seen statically; use this with your own test for a wrong result
    #[arg(long)]
    keep_defined: bool,
    /// Spend two to four times the runs on a result that may be a little smaller
    #[arg(long)]
    thorough: bool,
    /// Keep source text, paths and names out of the result
    ///
    /// It removes or writes over each string, and lists those that have to stay.
    #[arg(long, help_heading = "Sharing")]
    scrub: bool,
}

#[derive(Args)]
#[command(next_help_heading = "The failure")]
struct FailureArgs {
    /// The command is the failing tool: keep its failure
    #[arg(long, conflicts_with_all = ["wrong_result", "breaks_validity"])]
    crash: bool,
    /// The failure's identity is the text that matches, or that of the pattern's groups. Implies --crash
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    signature: Option<Pattern>,
    /// The command must print a match; may be repeated
    #[arg(long = "match", value_name = "REGEX", allow_hyphen_values = true)]
    patterns: Vec<Pattern>,
    /// The command must exit with N, or 128 + N for signal N
    #[arg(long, value_name = "N")]
    status: Option<u8>,
    /// For a failure that comes and goes: accept a candidate that shows it in any of N runs
    #[arg(long, value_name = "N", default_value = "1")]
    retries: NonZeroU16,
    /// For a test that can accept wrongly: demand N interesting runs in a row
    #[arg(long, value_name = "N", default_value = "1")]
    confirm: NonZeroU16,
    /// An instruction of this kind must stay, such as OpKill or 252; may be repeated, and needs no command
    #[arg(long, value_name = "OP", value_parser = opcode, value_delimiter = ',')]
    keep_op: Vec<u16>,
    /// The command is a tool that rewrites a valid {} into an invalid {out}; the validator's complaint is the signature
    #[arg(long, conflicts_with_all = ["signature", "status", "wrong_result", "no_validate"])]
    breaks_validity: bool,
    /// Another version of the command's program, which must succeed with the same arguments
    #[arg(long, value_name = "PROGRAM", conflicts_with_all = ["breaks_validity", "wrong_result"])]
    good: Option<OsString>,
}

#[derive(Args)]
#[command(next_help_heading = "The machine")]
struct MachineArgs {
    /// Use the device of the spvmin that CMD starts
    ///
    /// CMD is shell code, such as `ssh lab spvmin` or `adb shell -T /data/local/tmp/spvmin`. It is for --wrong-result with no command, and for `spvmin vulkan compile`, `run` or `check` as the command.
    #[arg(long, value_name = "CMD", conflicts_with = "good")]
    remote: Option<OsString>,
    /// Shell code that succeeds while the device is well. It runs after each test, whose answer counts only then
    #[arg(long, value_name = "CMD")]
    health: Option<OsString>,
    /// Shell code that restores the device and returns once it is ready, so that the work goes on
    #[arg(long, value_name = "CMD")]
    reset: Option<OsString>,
    /// Kill a test that holds more memory than this, with all its processes; for example 512M or 4G
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory_limit: Option<u64>,
    /// Run tests in parallel even if they seem to write a file with a fixed name
    #[arg(long)]
    parallel_safe: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Wrong results")]
struct WrongResultArgs {
    /// Keep what the device, or the command, gets wrong
    ///
    /// With no command, it keeps the defined candidates that the device computes wrongly. A command is a tool that rewrites {} into {out}.
    #[arg(long, conflicts_with_all = ["signature", "status", "keep_defined"])]
    wrong_result: bool,
    /// A number from `spvmin vulkan devices`, or part of the name of a device or its driver
    #[arg(long, requires = "wrong_result")]
    device: Option<String>,
    #[command(flatten)]
    run: RunSettings,
}

impl PlanArgs {
    /// `command` is the user's, and may be empty. It gets `file_count` files. `plain_goal` is what
    /// counts if no option says so.
    pub fn plan(&self, command: &[OsString], file_count: usize, plain_goal: Goal) -> Result<Plan> {
        let Self {
            edits,
            failure,
            machine,
            ..
        } = self;
        let (test, run) = self.test(command, file_count)?;
        ensure!(
            !edits.reduce_args || command.len() > 1,
            "--reduce-args needs the command as separate words, and it has only one"
        );
        ensure!(
            machine.remote.is_none() || test.opens_device(),
            "--remote runs only spvmin's own tests on a device: give --wrong-result with no command, or \
             this spvmin's `vulkan compile`, `run` or `check` as the command. interestingness/remote.sh runs any other"
        );
        for name in edits.passes.iter().chain(&edits.skip_passes) {
            pass_named(name)?;
        }
        Ok(Plan {
            criteria: Criteria {
                condition: self.condition(&test, plain_goal)?,
                repeats: Repeats {
                    retries: failure.retries.get().into(),
                    confirm: failure.confirm.get().into(),
                },
                timeout: self.timeout,
                input_timeout: None,
                memory_limit: machine.memory_limit,
            },
            test,
            run,
            edits: Edits {
                passes: edits.passes.clone(),
                skip_passes: edits.skip_passes.clone(),
                target_function: None,
                reduce_args: edits.reduce_args,
                scrub: edits.scrub,
                keep_interface: edits.keep_interface,
                keep_defined: edits.keep_defined,
                thorough: edits.thorough,
                validation: self.validation.validation(),
                reduce_inputs: false,
            },
            limits: Limits {
                jobs: self.jobs,
                max_time: self.max_time,
                is_parallel_safe: machine.parallel_safe,
                health: machine.health.clone(),
                reset: machine.reset.clone(),
                remote: machine.remote.clone(),
                ..Limits::default()
            },
            readable: false,
        })
    }

    pub fn scrubs(&self) -> bool {
        self.edits.scrub
    }

    fn test(&self, command: &[OsString], file_count: usize) -> Result<(Test, Option<RunSettings>)> {
        let wrong = &self.wrong;
        let run = wrong.run.clone();
        let rewriter = || {
            anyhow::Ok(Rewriter {
                tool: check_words(command)?,
                validation: self.validation.validation(),
            })
        };
        if wrong.wrong_result {
            read_inputs(&run)?;
            if command.is_empty() {
                return Ok((Test::WrongOnDevice(wrong.device.clone()), Some(run)));
            }
            ensure!(
                wrong.device.is_none(),
                "a tool is judged with no device; leave out --device"
            );
            return Ok((Test::WrongRewrite(rewriter()?), Some(run)));
        }
        if let Some(flag) = run.words().first() {
            bail!("{} is only for --wrong-result", flag.display());
        }
        if self.failure.breaks_validity {
            return Ok((Test::BreaksValidity(rewriter()?), None));
        }
        let Some((first, args)) = command.split_first() else {
            return Ok((Test::Opcodes(self.failure.keep_op.clone()), None));
        };
        let command = TestCommand::new(first, args)?;
        Ok(match DeviceTask::typed_for(&command, file_count) {
            Some(task) if command.program().is_some_and(is_own_program) => {
                (Test::Vulkan(command), task.run_settings())
            }
            _ => (Test::Command(command), None),
        })
    }

    fn condition(&self, test: &Test, plain_goal: Goal) -> Result<Condition> {
        let failure = &self.failure;
        let is_stated = failure.status.is_some() || !failure.patterns.is_empty();
        let goal = if self.wrong.wrong_result || failure.breaks_validity {
            Goal::WrongResult
        } else if failure.crash || failure.signature.is_some() {
            Goal::Failure
        } else if is_stated && plain_goal != Goal::Hang {
            Goal::Stated
        } else if failure.good.is_some() && plain_goal == Goal::Acceptance {
            // With no other word on how the bad version fails, it is held to its signature.
            Goal::Failure
        } else {
            plain_goal
        };
        let mut good = None;
        if let Some(program) = &failure.good {
            let command = test
                .users_command()
                .context("--good needs a command to compare with")?;
            let other = TestCommand::new(program, &[]).context("--good")?;
            ensure!(
                other.program().is_some() && command.program().is_some(),
                "--good takes a program's name, and needs the command as separate words"
            );
            good = Some(other);
        }
        Ok(Condition {
            goal,
            sorts: false,
            signature: failure.signature.clone(),
            patterns: failure.patterns.clone(),
            status: failure.status,
            opcodes: failure.keep_op.clone(),
            good,
        })
    }
}

/// Bytes, or K, M, G or T of them in powers of 1024, with or without `B` or `iB`.
pub fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .ok();
    bytes
        .filter(|&bytes| bytes >= 1 << 20)
        .ok_or("expected a size of at least 1M, such as 512M or 4G")
}

pub fn jobs(text: &str) -> Result<NonZeroUsize, String> {
    text.parse()
        .ok()
        .filter(|jobs: &NonZeroUsize| jobs.get() <= MAX_JOBS)
        .ok_or_else(|| format!("expected a number from 1 to {MAX_JOBS}"))
}
