//! Each kind of edit, made everywhere, keeps a module valid, and keeps its interface and its outputs.
//!
//! `SPVMIN_EVERY=1` takes all of the public modules, and not a sample.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::nearness::Region;
use super::table::KINDS;
use super::{Comparison, Edit, Menu, Reference, Reply, edited, find_fewest};
use crate::analysis::{Facts, Rules};
use crate::interpret::Options;
use crate::ir::{Module, Set};
use crate::reflect::{Inputs, Source};
use crate::tools::{Cancel, Validation, Validity};

fn modules_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|end| end == "spv"));
    paths.sort();
    paths
}

fn read(path: &Path) -> Option<Facts> {
    let module = Module::from_bytes(&std::fs::read(path).unwrap()).ok()?;
    Some(Facts::new(module, Rules::VULKAN))
}

fn menu_of(facts: &Facts) -> Menu {
    let mut menu = Menu::default();
    menu.add(0, facts, None, None);
    menu
}

fn reference(module: &Module) -> Option<Reference> {
    let source = Source::new(String::new(), module.clone()).ok()?;
    let inputs = Inputs {
        size: 2,
        ..Inputs::default()
    };
    let options = Options {
        subgroup_size: 8,
        step_limit: 100_000,
        ..Options::default()
    };
    Reference::of(source.runnable(None).ok()?, inputs, options).ok()
}

/// The faults of each kind and of all together, and the kinds whose outputs were found the same.
fn check(path: &Path) -> Option<(Vec<String>, Vec<&'static str>)> {
    let (facts, cancel) = (read(path)?, Cancel::default());
    let validity = Validity::of(facts.module(), &Validation::default(), &cancel).unwrap();
    assert!(
        !matches!(validity, Validity::NoValidator),
        "spirv-val is missing"
    );
    let (validator, reference) = (validity.validator()?, reference(facts.module()));
    let all = menu_of(&facts).within(Region::Everywhere);
    let of_kind = |kind| Vec::from_iter(all.iter().copied().filter(|edit| edit.kind == kind));
    let mut sets = Vec::from_iter((0..KINDS.len()).map(|kind| (KINDS[kind].name, of_kind(kind))));
    sets.push(("all kinds", all.clone()));

    let (mut faults, mut compared) = (Vec::new(), Vec::new());
    for (name, edits) in sets.iter().filter(|(_, edits)| !edits.is_empty()) {
        let after = Facts::new(edited(&facts, 0, edits), facts.rules);
        let mut fault = |what: &str| faults.push(format!("{name} in {}: {what}", path.display()));
        let bytes = after.module().to_bytes();
        if bytes == facts.module().to_bytes() {
            fault("nothing has changed");
        }
        if let Some(complaint) = validator.complaint(&bytes, &cancel).unwrap() {
            fault(&complaint);
        }
        if !after.has_interface_of(&facts) {
            fault("the interface has changed");
        }
        match reference.as_ref().map(|it| it.compare(after.module())) {
            Some(Comparison::Differs) => fault("an output has changed"),
            Some(Comparison::Same) => compared.push(*name),
            _ => {}
        }
    }
    Some((faults, compared))
}

/// The kinds whose outputs were found the same in some module.
fn check_all(paths: &[PathBuf]) -> Set<&'static str> {
    let checked = paths.par_iter().filter_map(|path| check(path));
    let (faults, compared): (Vec<_>, Vec<_>) = checked.unzip();
    let with_outputs = compared.iter().filter(|kinds| !kinds.is_empty()).count();
    println!(
        "{} valid modules, {with_outputs} of them with outputs to compare",
        faults.len()
    );
    assert_eq!(faults.concat().join("\n"), "");
    compared.into_iter().flatten().collect()
}

#[test]
fn edits_keep_the_meaning_of_the_corpora() {
    let names = [
        "exec_ledger.comp",
        "lighting.frag",
        "raymarch.frag",
        "skinning.vert",
    ];
    let compared = check_all(&names.map(|name| PathBuf::from(format!("corpora/{name}.spv"))));
    assert!(compared.len() >= 15, "{compared:?}");
}

#[test]
fn edits_keep_the_meaning_of_public_modules() {
    let shared = std::env::var_os("SPVMIN_SHARED");
    let shared = shared.expect("SPVMIN_SHARED is not set; see tests/extra.sh");
    let every = std::env::var("SPVMIN_EVERY").map_or(40, |every| every.parse().unwrap());
    let paths = modules_in(&Path::new(&shared).join("modules"));
    let compared = check_all(&Vec::from_iter(paths.into_iter().step_by(every)));
    assert!(compared.len() >= 10, "{compared:?}");
}

#[test]
fn the_search_finds_just_the_needed_edits_and_keeps_to_its_runs() {
    let menu = menu_of(&read(Path::new("corpora/lighting.frag.spv")).unwrap());
    let all = menu.within(Region::Everywhere);
    // They are of different families, so no family passes alone.
    let needed = [all[0], all[all.len() / 2], all[all.len() - 1]];
    let search = |mut runs: usize| {
        let mut test = |edits: &[Edit]| {
            let Some(left) = runs.checked_sub(1) else {
                return Ok::<_, Infallible>(Reply::OutOfRuns);
            };
            runs = left;
            let passes = needed.iter().all(|edit| edits.contains(edit));
            Ok(if passes { Reply::Passes } else { Reply::Fails })
        };
        find_fewest(&menu, &mut test).unwrap()
    };
    let fewest = search(80);
    assert!(fewest.edits == needed && fewest.is_complete);
    let cut_short = search(15);
    assert!(cut_short.edits.len() > needed.len() && !cut_short.is_complete);
    let none = search(2);
    assert!(none.edits.is_empty() && !none.is_complete && !none.tried.is_empty());
}
