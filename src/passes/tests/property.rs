//! Any subset of any pass's edits gives a valid module, also after any chain of other edits.
//!
//! `SPVMIN_SEED` picks other subsets, and `SPVMIN_PASS` tests some passes alone. A failing candidate
//! and its source are left under `target/failures`.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rayon::prelude::*;

use crate::analysis::{Facts, Faults, Rules};
use crate::files::read_module;
use crate::ir::{InstId, Module, Set};
use crate::passes::{EditId, Edits, PASSES, Row};
use crate::tools::{Cancel, Tools, Validation, Validity};

#[test]
fn subsets_of_edits_keep_the_corpora_valid() {
    check(&modules_in(Path::new("corpora")), 4, Walk::shuffle);
}

#[test]
fn chains_of_edits_keep_the_corpora_valid() {
    check(&modules_in(Path::new("corpora")), 1, Walk::descend);
}

#[test]
fn subsets_of_edits_keep_public_modules_valid() {
    check(&public_modules(), 1, Walk::shuffle);
}

/// A chain takes many candidates, so the seed picks an eighth of the modules.
#[test]
fn chains_of_edits_keep_public_modules_valid() {
    let paths = public_modules();
    let some = paths.into_iter().skip(seed() as usize % 8).step_by(8);
    check(&some.collect::<Vec<_>>(), 1, Walk::descend);
}

/// CI names the folder; its modules are other people's, and not in the project.
fn public_modules() -> Vec<PathBuf> {
    let shared = std::env::var_os("SPVMIN_SHARED");
    let shared = shared.expect("SPVMIN_SHARED is not set; see tests/extra.sh");
    modules_in(&Path::new(&shared).join("modules"))
}

fn modules_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| {
        path.extension()
            .is_some_and(|end| end == "spv" || end == "spvasm")
    });
    paths.sort();
    paths
}

fn seed() -> u64 {
    std::env::var("SPVMIN_SEED").map_or(0, |seed| seed.parse().unwrap())
}

fn rows() -> Vec<&'static Row> {
    match std::env::var("SPVMIN_PASS") {
        Ok(names) => names
            .split(',')
            .map(|name| crate::passes::pass_named(name).unwrap())
            .collect(),
        Err(_) => PASSES.iter().filter(|row| row.edits_modules()).collect(),
    }
}

fn check(paths: &[PathBuf], walks: u64, take: fn(&mut Walk, Facts)) {
    let walk_through = |path: &PathBuf| {
        let input = read_module(path, &Tools::default(), &Cancel::default()).unwrap();
        let mut walk = Walk::over(&input, path);
        for number in 0..walks {
            let rules = walk.start(number);
            take(&mut walk, Facts::new(input.clone(), rules));
        }
        walk
    };
    let walks: Vec<Walk> = paths.par_iter().map(walk_through).collect();
    let checked: usize = walks.iter().map(|walk| walk.checked).sum();
    let failures: Vec<String> = walks.into_iter().flat_map(|walk| walk.failures).collect();
    assert!(
        failures.is_empty(),
        "{} of {checked} candidates are invalid:\n{}",
        failures.len(),
        failures.join("\n")
    );
    assert!(checked > 0);
    eprintln!("{checked} candidates are valid");
}

/// Random edits of one input, and what the validator has said to them.
struct Walk {
    name: String,
    validity: Validity,
    allowed: Faults,
    random: Rng,
    checked: usize,
    failures: Vec<String>,
}

impl Walk {
    fn over(input: &Module, path: &Path) -> Self {
        let validity = Validity::of(input, &Validation::default(), &Cancel::default()).unwrap();
        assert!(
            !matches!(validity, Validity::NoValidator),
            "spirv-val is missing"
        );
        Self {
            name: path.file_name().unwrap().to_string_lossy().into(),
            validity,
            allowed: Faults::of(&Facts::new(input.clone(), Rules::VULKAN)),
            random: Rng::with_seed(0),
            checked: 0,
            failures: Vec::new(),
        }
    }

    /// Seeds the next walk, and draws its rules.
    fn start(&mut self, number: u64) -> Rules {
        self.random
            .seed(rustc_hash::FxBuildHasher.hash_one((&self.name, seed(), number)));
        Rules {
            vulkan: self
                .validity
                .validator()
                .is_none_or(|validator| validator.is_vulkan()),
            keep_interface: self.random.u8(..4) == 0,
            keep_defined: self.random.u8(..4) == 0,
        }
    }

    /// Tries the passes in a random order on a module that stays large. Some results are built upon.
    fn shuffle(&mut self, mut facts: Facts) {
        let mut rows = rows();
        self.random.shuffle(&mut rows);
        for row in rows {
            let edits = row.edits(&facts, None);
            let all = edits.ids().len();
            if all == 0 {
                continue;
            }
            let count = [1, 2, all.div_ceil(8), all.div_ceil(2), all][self.random.usize(..5)];
            let candidate = self.apply(row, &facts, &*edits, count);
            let is_valid = self.check(row, &facts, &candidate);
            if is_valid
                && self.random.bool()
                && 3 * candidate.module().size() > facts.module().size()
            {
                facts = candidate;
            }
        }
    }

    /// Reduces as a search would whose test needs a few random instructions. This reaches the
    /// small and odd modules that only a long chain of edits makes.
    fn descend(&mut self, mut facts: Facts) {
        let mut needed: Vec<InstId> = Vec::new();
        needed.extend(
            self.random
                .choose_multiple(facts.code(), 3)
                .iter()
                .map(|inst| inst.name()),
        );
        needed.extend(
            self.random
                .choose_multiple(facts.globals(), 1)
                .iter()
                .map(|inst| inst.name()),
        );
        for row in rows().repeat(3) {
            let edits = row.edits(&facts, None);
            let mut count = edits.ids().len();
            while count > 0 {
                let candidate = self.apply(row, &facts, &*edits, count);
                let passes = needed
                    .iter()
                    .all(|&name| candidate.position(name).is_some());
                if passes || count == 1 {
                    if self.check(row, &facts, &candidate) && passes {
                        facts = candidate;
                    }
                    break;
                }
                count /= 2;
            }
        }
    }

    fn apply(&mut self, row: &Row, facts: &Facts, edits: &dyn Edits, count: usize) -> Facts {
        let chosen: Set<EditId> = self
            .random
            .choose_multiple(edits.ids(), count)
            .into_iter()
            .collect();
        facts.after_edit(row.apply(facts, None, edits, &|id| chosen.contains(&id)))
    }

    /// Whether the candidate is valid. If not, that is recorded.
    fn check(&mut self, row: &Row, before: &Facts, candidate: &Facts) -> bool {
        let (name, pass) = (&self.name, row.name);
        self.checked += 1;
        let bytes = candidate.module().to_bytes();
        let validator = self.validity.validator();
        let complaint = validator
            .and_then(|validator| validator.complaint(&bytes, &Cancel::default()).unwrap());
        let fault = Faults::of(candidate).beyond(&self.allowed);
        let Some(complaint) = complaint.or(fault.map(|fault| fault.to_string())) else {
            return true;
        };
        let stem = format!("target/failures/{name}.{pass}");
        std::fs::create_dir_all("target/failures").unwrap();
        std::fs::write(format!("{stem}.before.spv"), before.module().to_bytes()).unwrap();
        std::fs::write(format!("{stem}.after.spv"), bytes).unwrap();
        self.failures.push(format!(
            "{pass} on {name}: {}",
            complaint.replace('\n', " ")
        ));
        false
    }
}
