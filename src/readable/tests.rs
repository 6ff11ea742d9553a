//! Any subset of any step's sites gives a valid module, whatever a reduction has left.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::STEPS;
use crate::analysis::{Facts, Rules};
use crate::files::read_module;
use crate::ir::{InstId, Set};
use crate::passes::EditId;
use crate::tools::{Cancel, Tools, Validation, Validity};

/// The passes that leave what the steps mend.
const CUTS: [&str; 7] = [
    "strip-debug",
    "remove-local-stores",
    "keep-arm",
    "value-to-undef",
    "merge-constants",
    "remove-instructions",
    "remove-instructions",
];

#[test]
fn subsets_of_steps_keep_cut_modules_valid() {
    let public = std::env::var_os("SPVMIN_SHARED").map(|shared| Path::new(&shared).join("modules"));
    let folders = public.into_iter().chain([PathBuf::from("corpora")]);
    let paths: Vec<PathBuf> = folders
        .flat_map(|folder| std::fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| {
            path.extension()
                .is_some_and(|end| end == "spv" || end == "spvasm")
        })
        .collect();
    let results: Vec<Option<Result<(), String>>> =
        paths.par_iter().map(|path| check(path)).collect();
    let checked = results.iter().flatten().count();
    let failures: Vec<String> = results
        .into_iter()
        .flatten()
        .filter_map(Result::err)
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(
        2 * checked > paths.len(),
        "only {checked} modules were checked"
    );
}

/// `None` for a module that is invalid before any step.
fn check(path: &Path) -> Option<Result<(), String>> {
    let cancel = Cancel::default();
    let input = read_module(path, &Tools::default(), &cancel).unwrap();
    let validity = Validity::of(&input, &Validation::default(), &cancel).unwrap();
    let validator = validity.validator()?;
    let complaint = |facts: &Facts| {
        validator
            .complaint(&facts.module().to_bytes(), &cancel)
            .unwrap()
    };
    let rules = Rules {
        vulkan: validator.is_vulkan(),
        ..Rules::VULKAN
    };
    let seed = std::env::var("SPVMIN_SEED").ok();
    let mut random =
        fastrand::Rng::with_seed(rustc_hash::FxBuildHasher.hash_one((path.file_name(), seed)));

    let original = Facts::new(input.clone(), rules);
    let mut cut = Facts::new(input, rules);
    for row in CUTS.map(|name| crate::passes::pass_named(name).unwrap()) {
        let edits = row.edits(&cut, None);
        let share = if row.name == "strip-debug" {
            1
        } else {
            random.u8(2..8)
        };
        let chosen: Set<EditId> = edits
            .ids()
            .into_iter()
            .filter(|_| random.u8(..share) == 0)
            .collect();
        cut = Facts::new(
            row.apply(&cut, None, &*edits, &|id| chosen.contains(&id)),
            rules,
        );
    }
    let mut stages = vec![cut];
    for step in &STEPS {
        let last = stages.last().unwrap();
        let sites = (step.sites)(last).into_iter().map(|site| site.name());
        let chosen: Set<InstId> = sites.filter(|_| random.u8(..3) > 0).collect();
        stages.push(step.apply(last, Some(&original), |site| chosen.contains(&site)));
    }
    // A step does not mend an invalid module, so one run of the validator is enough if all is well.
    if complaint(stages.last().unwrap()).is_none() {
        return Some(Ok(()));
    }
    let (stage, complaint) = (0..)
        .zip(&stages)
        .find_map(|(stage, facts)| Some((stage, complaint(facts)?)))?;
    let step = usize::checked_sub(stage, 1)?;
    Some(Err(format!(
        "step {step} on {}: {complaint}",
        path.display()
    )))
}
