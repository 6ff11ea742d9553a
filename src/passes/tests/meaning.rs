//! The interpreter judges the passes: a rewrite in `opt/` changes no output, and no edit that
//! `--keep-defined` lets through makes a defined run undefined.
//!
//! `SPVMIN_SEED` picks other subsets of the edits.

use std::ffi::OsString;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::analysis::{Facts, Rules};
use crate::interpret::{self, Fault, Options, Run, Stop};
use crate::ir::{Module, Set};
use crate::passes::{EditId, PASSES, Row, Safety};
use crate::reflect::{self, Inputs, Source};
use crate::semantics::Cause;

/// `split-descriptors` is not among them, since it moves descriptors to new bindings.
const REWRITES: [&str; 5] = ["inline", "sroa", "mem2reg", "ccp", "wrap-opkill"];

/// A module whose run is defined.
struct Subject {
    name: String,
    module: Module,
    inputs: Inputs,
    run: Run,
}

/// The run, and the inputs with the bytes that it had.
fn run(module: &Module, inputs: &Inputs) -> Result<(Run, Inputs), Stop> {
    let shader = Source::new(String::new(), module.clone())?.runnable(None)?;
    let resources = reflect::resources(&shader, inputs)?;
    let options = Options {
        subgroup_size: 8,
        step_limit: 300_000,
        is_traced: true,
        ..Options::default()
    };
    let run = interpret::interpret(&shader, &resources, inputs, options)?;
    Ok((run, inputs.fixed_to(&resources)))
}

/// The corpora, and the public modules in `shared`.
fn subjects(shared: Option<OsString>) -> Vec<Subject> {
    let shared = shared.map(|shared| Path::new(&shared).join("modules"));
    let folders = [PathBuf::from("corpora")].into_iter().chain(shared);
    let entries = folders.flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    let subject = |path: &PathBuf| {
        let module = Module::from_bytes(&std::fs::read(path).ok()?).ok()?;
        let inputs = Inputs {
            size: 2,
            ..Inputs::default()
        };
        let (run, inputs) = run(&module, &inputs).ok()?;
        let is_alone = Facts::new(module.clone(), Rules::VULKAN)
            .entry_points()
            .count()
            == 1;
        (run.is_complete && is_alone).then(|| Subject {
            name: path.file_name().unwrap().to_string_lossy().into(),
            module,
            inputs,
            run,
        })
    };
    paths.par_iter().filter_map(subject).collect()
}

fn random_for(subject: &Subject) -> fastrand::Rng {
    let seed: u64 = std::env::var("SPVMIN_SEED").map_or(0, |seed| seed.parse().unwrap());
    fastrand::Rng::with_seed(rustc_hash::FxBuildHasher.hash_one((&subject.name, seed)))
}

/// The module with one, some or all of a pass's edits, if it has any.
fn edit(row: &Row, facts: &Facts, random: &mut fastrand::Rng) -> Option<Facts> {
    let edits = row.edits(facts, None);
    let ids = edits.ids();
    let count = [1, 1, ids.len().div_ceil(2), ids.len()][random.usize(..4)];
    let chosen: Set<EditId> = random.choose_multiple(ids, count).into_iter().collect();
    if chosen.is_empty() {
        return None;
    }
    let module = row.apply(facts, None, &*edits, &|id| chosen.contains(&id));
    Some(Facts::new(module, facts.rules))
}

#[test]
fn rewrites_change_no_output() {
    let check = |subject: &Subject| {
        let (mut random, mut applied) = (random_for(subject), Vec::new());
        let mut facts = Facts::new(subject.module.clone(), Rules::VULKAN);
        for name in REWRITES.iter().chain(&REWRITES) {
            let Some(rewritten) = edit(
                crate::passes::pass_named(name).unwrap(),
                &facts,
                &mut random,
            ) else {
                continue;
            };
            let place = format!("{name} on {}", subject.name);
            let after = run(rewritten.module(), &subject.inputs);
            let (after, _) = after.unwrap_or_else(|stop| panic!("{place}: {stop}"));
            if let Some(mismatch) = subject.run.mismatches_with(&after).first() {
                panic!("{place}: {mismatch}");
            }
            applied.push(*name);
            facts = rewritten;
        }
        applied
    };
    let applied: Set<&str> = subjects(std::env::var_os("SPVMIN_SHARED"))
        .par_iter()
        .flat_map(check)
        .collect();
    // No module in the corpora has a site for the last.
    assert!(REWRITES[..4].iter().all(|name| applied.contains(name)));
}

/// Whether `--keep-defined` promises to bring in no such fault.
fn is_promised(stop: &Stop) -> bool {
    let Stop::Undefined(undefined) = stop else {
        return false;
    };
    match undefined.fault {
        Fault::Value { cause, .. } | Fault::Operation(cause) => {
            !matches!(cause, Cause::Domain | Cause::Conversion)
        }
        // A counted loop may get another bound.
        Fault::StepLimit(_) => false,
        _ => true,
    }
}

/// Such a value may come to be used, which `--keep-defined` does not promise to prevent.
fn computes_undefined_value(run: &Run) -> bool {
    let results = run.trace.iter().flat_map(|trace| trace.results.values());
    results
        .flatten()
        .flatten()
        .any(|number| number.value.is_undefined())
}

#[test]
fn edits_that_keep_defined_allows_stay_defined() {
    let rules = Rules {
        keep_defined: true,
        ..Rules::VULKAN
    };
    // The faults in candidates that are let through, and the number of those caught in time.
    let check = |subject: &Subject| {
        let (mut random, mut faults, mut caught) = (random_for(subject), Vec::new(), 0);
        let mut facts = Facts::new(subject.module.clone(), rules);
        let mut rows = Vec::from_iter(
            PASSES
                .iter()
                .filter(|row| row.edits_modules() && row.name != "split-descriptors"),
        );
        random.shuffle(&mut rows);
        for row in rows {
            let Some(candidate) = edit(row, &facts, &mut random) else {
                continue;
            };
            let is_allowed =
                row.safety == Safety::Safe || candidate.changed_hazard(&facts).is_none();
            match run(candidate.module(), &subject.inputs) {
                Err(stop) if is_promised(&stop) && is_allowed => {
                    faults.push(format!("{} on {}: {stop}", row.name, subject.name));
                }
                Err(stop) => caught += usize::from(is_promised(&stop)),
                Ok(_) if is_allowed && 2 * candidate.module().size() > facts.module().size() => {
                    facts = candidate;
                }
                Ok(_) => {}
            }
        }
        (faults, caught)
    };
    let mut subjects = subjects(None);
    subjects.retain(|subject| !computes_undefined_value(&subject.run));
    let (faults, caught): (Vec<_>, Vec<usize>) = subjects.par_iter().map(check).unzip();
    assert_eq!(faults.concat().join("\n"), "");
    assert!(caught.iter().sum::<usize>() > 0, "no edit does harm");
}
