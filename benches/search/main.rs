//! Measures the search on some thousand cases that it makes from a folder of modules.
//!
//! ```sh
//! cargo bench --bench search -- MODULES --name before
//! cargo bench --bench search -- MODULES --name after --beside before
//! ```
//!
//! It uses only the library's API. So it can measure an older release too, without the line that
//! sets `Options::message`. With `--features ablation`, `$SPVMIN_WITHOUT` switches off one of the
//! rules in `src/reduce/rules.rs`.

mod cases;
mod planted;
mod program;
mod real;
mod scores;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use parking_lot::Mutex;
use spvmin::{Cancel, Options, Oracle, Outcome};

use cases::{Case, Half};
use real::Tools;
use scores::{Score, Scores, Store};

#[derive(Parser)]
struct Args {
    /// A folder of modules, named SOURCE-N.spv
    modules: PathBuf,
    /// The name under which this setting's results are kept
    #[arg(long, default_value = "latest")]
    name: String,
    /// The setting to compare with
    #[arg(long)]
    beside: Option<String>,
    #[arg(long, default_value = "tuning")]
    half: Half,
    /// Another seed plants other tests
    #[arg(long, default_value = "0")]
    seed: u64,
    /// Only the cases whose name holds one of these
    #[arg(short, value_name = "TEXT")]
    keep: Vec<String>,
    /// Only every Nth case
    #[arg(long, value_name = "N", default_value = "1")]
    every: NonZeroUsize,
    /// A further tool whose failures count. It reads in.spv
    #[arg(long, value_name = "NAME=COMMAND")]
    tool: Vec<String>,
    /// Give each candidate to spirv-val, which is slow
    #[arg(long)]
    validate: bool,
    #[arg(long)]
    thorough: bool,
    /// What the search is told that the tool has said
    #[arg(long, default_value = "real")]
    message: Message,
    /// List so many of the results that are furthest from the smallest known
    #[arg(long, default_value = "0")]
    worst: usize,
    /// Also reduce without each of these passes in turn, or each of all, and print what that costs
    #[arg(long, num_args = 0..)]
    each_pass: Option<Vec<String>>,
    /// Print each case, and the figures of each pass
    #[arg(short)]
    verbose: bool,
    /// Where results and the tools' answers are kept
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/search"))]
    store: PathBuf,
    /// `cargo bench` passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Message {
    Real,
    None,
    /// It names one of the module's operations at random
    Wrong,
}

/// A case's test, which counts its runs.
struct Counting<'a> {
    case: &'a Case,
    tools: &'a Tools,
    runs: AtomicUsize,
}

impl Oracle for Counting<'_> {
    fn is_interesting(&self, module: &[u8], _: &Cancel) -> std::io::Result<bool> {
        self.runs.fetch_add(1, Relaxed);
        let answer = self.case.test.accepts(module, self.tools);
        answer.map_err(std::io::Error::other)
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    std::fs::create_dir_all(&args.store)?;
    let tools = Tools::open(&args.store.join("answers.jsonl"))?;
    let cases = make_cases(&args, &tools)?;
    let results = on_all_cores(&cases, |case| {
        reduce(case, &args, None, &tools).with_context(|| case.name.clone())
    })?;
    if args.verbose {
        print_details(&cases, &results);
    }
    if let Some(names) = &args.each_pass {
        print_each_pass(names, &cases, &results, &args, &tools)?;
    }
    let mut scores = Scores::new();
    for (case, result) in cases.iter().zip(&results) {
        scores.extend(
            result
                .as_ref()
                .map(|(score, _)| (case.name.clone(), *score)),
        );
    }
    let store = Store(args.store.join("scores"));
    store.add(&args.name, &scores)?;
    let beside = store.read(args.beside.as_ref().unwrap_or(&args.name))?;
    store.print(&scores, &beside, args.worst)
}

fn make_cases(args: &Args, tools: &Tools) -> Result<Vec<Case>> {
    let mut failing = real::FAILING.to_vec();
    for tool in &args.tool {
        failing.push(tool.split_once('=').context("--tool takes NAME=COMMAND")?);
    }
    let paths = cases::modules(&args.modules, args.half)?;
    let by_module = on_all_cores(&paths, |path| {
        cases::of_module(path, &failing, args.seed, tools)
    })?;
    let is_kept =
        |case: &Case| args.keep.is_empty() || args.keep.iter().any(|text| case.name.contains(text));
    let kept = by_module.into_iter().flatten().filter(is_kept);
    let cases = Vec::from_iter(kept.step_by(args.every.get()));
    ensure!(!cases.is_empty(), "there is no such case");
    Ok(cases)
}

/// `None` if the module is past one of spvmin's limits.
fn reduce(
    case: &Case,
    args: &Args,
    without: Option<&str>,
    tools: &Tools,
) -> Result<Option<(Score, Outcome)>> {
    let mut options = Options::default();
    options.jobs = NonZeroUsize::new(1);
    options.validation.disabled = !args.validate;
    options.thorough = args.thorough;
    options.skip_passes = Vec::from_iter(without.map(String::from));
    options.message = match args.message {
        Message::Real => case.test.message().into(),
        Message::None => String::new(),
        Message::Wrong => case.wrong_message(),
    };
    let runs = AtomicUsize::new(0);
    let oracle = Counting { case, tools, runs };
    let outcome = match spvmin::reduce(&case.module, &oracle, &options) {
        Err(spvmin::Error::Refused(_)) => return Ok(None),
        outcome => outcome?,
    };
    let result = outcome.module.to_bytes();
    ensure!(
        case.test.accepts(&result, tools)?,
        "the test rejects the result"
    );
    let folder = args.store.join("modules").join(&args.name);
    if without.is_none() {
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(case.name.replace('/', "-") + ".spv"), &result)?;
    }
    let score = Score {
        bytes: result.len(),
        runs: oracle.runs.into_inner(),
        invalid: outcome.passes.iter().map(|pass| pass.invalid).sum(),
    };
    Ok(Some((score, outcome)))
}

fn print_details(cases: &[Case], results: &[Option<(Score, Outcome)>]) {
    let mut passes: BTreeMap<&str, [usize; 3]> = BTreeMap::new();
    for (case, result) in cases.iter().zip(results) {
        let Some((
            Score {
                bytes,
                runs,
                invalid,
            },
            outcome,
        )) = result
        else {
            continue;
        };
        let (name, test) = (&case.name, case.test.describe());
        println!("{name}: {bytes} bytes, {runs} runs, {invalid} invalid: {test}");
        for pass in &outcome.passes {
            let [tried, kept, invalid] = passes.entry(pass.name).or_default();
            *tried += pass.tried;
            *kept += pass.kept;
            *invalid += pass.invalid;
        }
    }
    for (name, [tried, kept, invalid]) in passes {
        println!("{name:28}{tried:7} tried{kept:7} kept{invalid:4} invalid");
    }
}

/// Only the cases in which a pass has been tried are reduced again. The means are over all cases.
fn print_each_pass(
    names: &[String],
    cases: &[Case],
    results: &[Option<(Score, Outcome)>],
    args: &Args,
    tools: &Tools,
) -> Result<()> {
    let mut users: BTreeMap<&str, Vec<(&Case, Score)>> = BTreeMap::new();
    for (case, result) in cases.iter().zip(results) {
        let Some((score, outcome)) = result else {
            continue;
        };
        for pass in outcome.passes.iter().filter(|pass| pass.tried > 0) {
            users.entry(pass.name).or_default().push((case, *score));
        }
    }
    users.retain(|pass, _| names.is_empty() || names.iter().any(|name| name == pass));
    println!("without                      cases   bytes    runs");
    for (pass, users) in users {
        let changes = on_all_cores(&users, |&(case, with)| {
            let (without, _) = reduce(case, args, Some(pass), tools)?.context("it is refused")?;
            let change = |of: fn(Score) -> usize| (of(without) as f64 / of(with) as f64).ln();
            Ok([change(|it| it.bytes), change(|it| it.runs)])
        })?;
        let [bytes, runs] = [0, 1].map(|column| {
            let sum: f64 = changes.iter().map(|change| change[column]).sum();
            100.0 * (sum / cases.len() as f64).exp_m1()
        });
        println!("{pass:28}{:6}{bytes:+7.2}%{runs:+7.2}%", users.len());
    }
    Ok(())
}

/// The results are in the order of the items. Each reduction waits for a pool of its own, and a
/// worker of rayon's would start on the next item meanwhile.
fn on_all_cores<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let results = Mutex::new(BTreeMap::new());
    std::thread::scope(|scope| {
        for _ in 0..rayon::current_num_threads() {
            scope.spawn(|| {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                for index in indices.take_while(|&index| index < items.len()) {
                    let result = work(&items[index]);
                    results.lock().insert(index, result);
                }
            });
        }
    });
    results.into_inner().into_values().collect()
}
