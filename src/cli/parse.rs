//! Reads the command line, which is a superset of spirv-reduce's.

use std::ffi::OsString;

use clap::{Arg, ArgMatches, Args, FromArgMatches, Subcommand};

use super::args::{Command, ReduceArgs};
use crate::tasks::leave_excuse;

/// The arguments that `-h` shows for a reduction and for triage. `--help` has all.
const COMMON: [&str; 15] = [
    "input",
    "inputs",
    "test",
    "command",
    "output",
    "jobs",
    "max_time",
    "crash",
    "wrong_result",
    "remote",
    "report",
    "scrub",
    "baseline",
    "script",
    "per_bucket",
];

const COMMON_JOBS: &str = "\
Common jobs, each after `spvmin in.spv -o small.spv`:
  -- ./interesting.sh                  a script that exits with 0 on the bug
  --crash -- spirv-cross {} --msl      a tool that crashes
  --crash -- spvmin vulkan compile {}  a driver that crashes
  --wrong-result                       a driver that computes wrong numbers
  --wrong-result -- TOOL {} -o {out}   a tool that miscompiles";

/// No test has these, so they are spirv-reduce's even if they follow the test's name.
const OF_A_REDUCER: [&str; 4] = [
    "--step-limit=",
    "--target-function=",
    "--temp-file-prefix=",
    "--fail-on-validation-error",
];

pub fn definition() -> clap::Command {
    let shorten = |command: clap::Command| {
        let command = command.mut_arg("entry", |entry| entry.requires("wrong_result"));
        command.mut_args(|arg: Arg| {
            let is_common = COMMON.contains(&arg.get_id().as_str());
            arg.hide_short_help(!is_common)
        })
    };
    let commands = Command::augment_subcommands(clap::Command::new("spvmin"));
    shorten(ReduceArgs::augment_args(commands))
        .mut_subcommands(|command| match command.get_name() {
            "reduce" | "triage" => shorten(command),
            _ => command,
        })
        .about("Shrinks a SPIR-V module for as long as a test still finds it interesting")
        .after_help(COMMON_JOBS)
        .version(env!("CARGO_PKG_VERSION"))
        .args_conflicts_with_subcommands(true)
        .args_override_self(true)
        .subcommand_negates_reqs(true)
        .arg_required_else_help(true)
        .disable_help_subcommand(true)
        .override_usage(
            "spvmin [OPTIONS] <INPUT> -o <OUTPUT> [--] <TEST>...\n       spvmin <COMMAND>",
        )
}

/// Exits if the arguments are wrong, or ask for help.
pub fn command() -> Command {
    let parsed = matches().and_then(|matches| match matches.subcommand() {
        Some(_) => Command::from_arg_matches(&matches),
        None => ReduceArgs::from_arg_matches(&matches).map(|args| Command::Reduce(args.into())),
    });
    parsed.unwrap_or_else(|error| {
        if error.use_stderr() {
            leave_excuse(&error.to_string());
        }
        error.exit()
    })
}

/// All that follows the test's name is the test's. But spirv-reduce takes its own options anywhere
/// before a `--`, so a line that makes sense only in that way is read so.
fn matches() -> Result<ArgMatches, clap::Error> {
    let matches = definition().try_get_matches();
    let has_late_option = match &matches {
        Ok(matches) => {
            let is_reducers = |word: &OsString| {
                OF_A_REDUCER
                    .iter()
                    .any(|start| word.as_encoded_bytes().starts_with(start.as_bytes()))
            };
            let test = matches.try_get_many::<OsString>("test").ok().flatten();
            test.is_some_and(|mut words| words.any(is_reducers))
        }
        Err(error) => error.use_stderr(),
    };
    if !has_late_option {
        return matches;
    }
    let anywhere = definition().mut_arg("test", |test| test.trailing_var_arg(false));
    anywhere.try_get_matches().or(matches)
}
