//! A folder of modules in, one small reproducer for each bug out.
//!
//! Everything that costs a run of the command goes into a journal as it is learned. What is left to
//! do, and the summary, are functions of that, so a rerun carries on from anywhere.

mod archives;
mod baseline;
mod classify;
mod merge;
mod night;
mod pages;
mod plan;
mod publish;
mod scan;
mod shrink;
mod state;
mod summary;
mod upgrade;
mod verdict;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use regex::Regex;

use crate::Options;
use crate::oracle::{Cancel, Criteria, Script, Signature};
use crate::reduce::passes_named;
use crate::report::command_line;
use classify::Entry;
pub use merge::merge;
pub use night::carry_over;
pub use scan::Shard;
use state::{Classification, State};
pub use summary::{History, InputStatus, Status, Summary};
pub use verdict::INPUT_TIMEOUT;

pub struct Triage<'a> {
    /// Files and folders.
    pub inputs: Vec<PathBuf>,
    pub output: PathBuf,
    pub script: Script,
    /// Its condition is a crash.
    pub criteria: Criteria,
    /// For each reduction, but `jobs`, `max_time` and `cancel` are for the whole.
    pub options: Options,
    pub reduce_args: bool,
    pub per_bucket: usize,
    pub baseline: Option<PathBuf>,
    pub ignore: Vec<Regex>,
    pub shard: Option<Shard>,
    /// Is told of progress, and whether that is worth a line in a log.
    pub tell: &'a (dyn Fn(&str, bool) + Sync),
    pub warn: &'a (dyn Fn(&str) + Sync),
}

impl Triage<'_> {
    pub fn run(&self) -> Result<Summary> {
        let interrupt = &self.options.cancel;
        let budget = Budget {
            interrupt,
            end: self
                .options
                .max_time
                .and_then(|time| Instant::now().checked_add(time)),
        };
        passes_named(&self.options.passes)?;
        passes_named(&self.options.skip_passes)?;
        for input in &self.inputs {
            ensure!(input.exists(), "{} is no folder or file", input.display());
        }
        let baseline = self
            .baseline
            .as_ref()
            .map(|folder| Summary::read(folder))
            .transpose()?;
        let state = State::open(&self.output, self)?;
        let mut entries = scan::scan(self)?;
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.options.job_count())
            .build()?;
        pool.install(|| {
            let mut known = baseline::recheck(self, &state, baseline.as_ref(), &budget)?;
            // While inputs are left to sort, no step may use up the time.
            while !budget.share(1.0).is_set() {
                classify::classify(self, &state, &mut entries, &budget)?;
                self.pass_on_warnings();
                night::check(self, &state, &entries, &budget.share(1.0))?;
                upgrade::adopt_reductions(self, &state, &budget.share(1.0))?;
                let is_classified = entries.iter().all(Entry::is_classified);
                classify::validate(self, &state, &entries, true, &budget.share(0.25))?;
                plan::copy_inputs(self, &state, &mut entries, &known)?;
                shrink::shrink(
                    self,
                    &state,
                    &entries,
                    &known,
                    &budget.part(if is_classified { 1.0 } else { 0.5 }),
                )?;
                if is_classified {
                    classify::validate(self, &state, &entries, false, &budget.share(1.0))?;
                    break;
                }
            }
            if interrupt.is_set() {
                bail!("stopped on a signal; a rerun with the same output folder carries on");
            }
            plan::copy_inputs(self, &state, &mut entries, &known)?;
            upgrade::recognize_buckets(self, &state, &entries, &mut known, interrupt)?;
            publish::publish(self, &state, &entries, &known, interrupt)
        })
    }

    fn pass_on_warnings(&self) {
        for warning in self.script.take_warnings() {
            (self.warn)(&warning);
        }
    }

    fn command_line(&self) -> String {
        command_line(&self.script.command, &[crate::report::MODULE.into()])
    }

    /// Whether the command is an interestingness test.
    fn is_script(&self) -> bool {
        self.criteria.condition.status == Some(0)
    }

    fn input_timeout(&self) -> Duration {
        self.criteria.timeout.unwrap_or(INPUT_TIMEOUT)
    }

    /// The options that say what a failure is, as text to compare. It is empty by default.
    fn criteria_options(&self) -> String {
        let condition = &self.criteria.condition;
        let mut words = Vec::from_iter(condition.status.map(|status| format!("--status={status}")));
        words.extend(
            condition
                .patterns
                .iter()
                .map(|pattern| format!("--match={pattern}")),
        );
        let signature = condition
            .crash
            .as_ref()
            .and_then(|signer| signer.pattern.as_ref());
        words.extend(signature.map(|pattern| format!("--signature={pattern}")));
        words.extend(condition.further_options());
        words.join(" ")
    }

    /// The same for those that shape a reduction.
    fn edit_options(&self) -> String {
        let options = &self.options;
        let flags = [
            ("--reduce-args", self.reduce_args),
            ("--keep-interface", options.keep_interface),
            ("--keep-defined", options.keep_defined),
            ("--scrub", options.scrub),
        ];
        let given = flags.iter().filter(|(_, is_given)| *is_given);
        let mut words = Vec::from_iter(given.map(|(flag, _)| flag.to_string()));
        words.extend(options.passes.iter().map(|pass| format!("--pass={pass}")));
        words.extend(
            options
                .skip_passes
                .iter()
                .map(|pass| format!("--skip-pass={pass}")),
        );
        words.join(" ")
    }

    /// A flaky failure has a bucket only if there are retries to reduce it with.
    fn bucket_of<'v>(&self, verdict: &'v Classification) -> Option<&'v Signature> {
        let can_reduce = verdict.outcome != InputStatus::Flaky || self.criteria.repeats.retries > 1;
        verdict.signature.as_ref().filter(|_| can_reduce)
    }

    fn is_ignored(&self, signature: &str) -> bool {
        self.ignore
            .iter()
            .any(|pattern| pattern.is_match(signature))
    }
}

/// The time that is left.
struct Budget<'a> {
    interrupt: &'a Cancel,
    end: Option<Instant>,
}

impl Budget<'_> {
    fn left(&self, share: f64) -> Option<Duration> {
        self.end
            .map(|end| end.saturating_duration_since(Instant::now()).mul_f64(share))
    }

    /// Is set once that share of what is left now has passed.
    fn share(&self, share: f64) -> Cancel {
        self.interrupt.with_time_limit(self.left(share))
    }

    fn part(&self, share: f64) -> Self {
        Self {
            interrupt: self.interrupt,
            end: self.left(share).map(|left| Instant::now() + left),
        }
    }
}

/// Gives the items to the pool's workers in order, until `cancel` is set or one fails.
fn in_turn<T: Send>(
    items: impl Iterator<Item = T> + Send,
    cancel: &Cancel,
    work: impl Fn(T) -> Result<()> + Send + Sync,
) -> Result<()> {
    items
        .take_while(|_| !cancel.is_set())
        .par_bridge()
        .try_for_each(work)
}
