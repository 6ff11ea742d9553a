//! Any subset of any pass's edits gives a valid module.
//!
//! `SPVMIN_SEED` picks other subsets, and `SPVMIN_PASS` tests one pass alone. A failing candidate
//! and its source are left under `target/failures`.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::analysis::{Facts, Faults, Rules};
use crate::files::read_module;
use crate::ir::Set;
use crate::oracle::{Cancel, Tools, Validation, Validity};
use crate::passes::{EditId, PASSES, Row};

#[test]
fn subsets_of_edits_keep_the_corpora_valid() {
    check_folder(Path::new("corpora"), 6);
}

/// CI names the folder; its modules are other people's, and not in the project.
#[test]
fn subsets_of_edits_keep_public_modules_valid() {
    match std::env::var_os("SPVMIN_SHARED") {
        Some(shared) => check_folder(&Path::new(&shared).join("modules"), 1),
        None => eprintln!("SPVMIN_SHARED is not set, so only the corpora are checked"),
    }
}

fn check_folder(folder: &Path, walks: u64) {
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths: Vec<PathBuf> = paths
        .filter(|path| {
            path.extension()
                .is_some_and(|end| end == "spv" || end == "spvasm")
        })
        .collect();
    let results: Vec<(usize, Vec<String>)> = paths
        .par_iter()
        .map(|path| check_module(path, walks))
        .collect();
    let failures: Vec<&str> = results
        .iter()
        .flat_map(|(_, failures)| failures)
        .map(String::as_str)
        .collect();
    let checked: usize = results.iter().map(|(checked, _)| checked).sum();
    assert!(
        failures.is_empty(),
        "{} of {checked} candidates are invalid:\n{}",
        failures.len(),
        failures.join("\n")
    );
    assert!(checked > 0);
}

/// Walks through the passes in a random order. Some results are built upon, so that passes meet
/// each other's work. Returns the number of candidates, and the failures.
fn check_module(path: &Path, walks: u64) -> (usize, Vec<String>) {
    let (cancel, name) = (
        Cancel::default(),
        path.file_name().unwrap().to_string_lossy(),
    );
    let input = read_module(path, None, &Tools::default(), &cancel).unwrap();
    let validity = Validity::of(&input, &Validation::default(), &cancel).unwrap();
    assert!(
        !matches!(validity, Validity::NoValidator),
        "spirv-val is missing"
    );
    let vulkan = validity
        .validator()
        .is_none_or(|validator| validator.is_vulkan());
    let allowed = Faults::of(&Facts::new(input.clone(), Rules::VULKAN));
    let first_seed: u64 = std::env::var("SPVMIN_SEED").map_or(0, |seed| seed.parse().unwrap());
    let only = std::env::var("SPVMIN_PASS").ok();

    let (mut checked, mut failures) = (0, Vec::new());
    for walk in 0..walks {
        let mut random =
            fastrand::Rng::with_seed(rustc_hash::FxBuildHasher.hash_one((&name, first_seed, walk)));
        let rules = Rules {
            vulkan,
            keep_interface: random.u8(..4) == 0,
            keep_defined: random.u8(..4) == 0,
        };
        let mut facts = Facts::new(input.clone(), rules);
        let mut rows: Vec<&Row> = PASSES
            .iter()
            .filter(|row| {
                only.as_ref()
                    .is_none_or(|only| only.split(',').any(|name| name == row.name))
            })
            .collect();
        random.shuffle(&mut rows);
        for row in rows {
            let edits = row.edits(&facts, None);
            let ids = edits.ids();
            if ids.is_empty() {
                continue;
            }
            let count = [
                1,
                2,
                ids.len().div_ceil(8),
                ids.len().div_ceil(2),
                ids.len(),
            ][random.usize(..5)];
            let chosen: Set<EditId> = random.choose_multiple(ids, count).into_iter().collect();
            let candidate = Facts::new(
                row.apply(&facts, None, &*edits, &|id| chosen.contains(&id)),
                rules,
            );
            let bytes = candidate.module().to_bytes();
            let complaint = validity
                .validator()
                .and_then(|validator| validator.complaint(&bytes, &cancel).unwrap());
            checked += 1;
            if let Some(complaint) = complaint.or(Faults::of(&candidate)
                .beyond(&allowed)
                .map(|fault| fault.to_string()))
            {
                let stem = format!("target/failures/{name}.{}", row.name);
                std::fs::create_dir_all("target/failures").unwrap();
                std::fs::write(format!("{stem}.before.spv"), facts.module().to_bytes()).unwrap();
                std::fs::write(format!("{stem}.after.spv"), bytes).unwrap();
                failures.push(format!(
                    "{} on {name}: {}",
                    row.name,
                    complaint.replace('\n', " ")
                ));
            } else if random.bool() && 3 * candidate.module().size() > facts.module().size() {
                facts = candidate;
            }
        }
    }
    (checked, failures)
}
