//! Chooses the inputs on which the interpreter compares a workaround with its original.

use super::settings::settings_to_try;
use crate::analysis::Facts;
use crate::ir::Module;
use crate::oracle::Tester;
use crate::plan::{Driver, RunSettings};
use crate::reflect::Source;
use crate::tasks;
use crate::workaround::{Check, Comparison, Edit, Reference};

/// How many sets of seeded inputs are tried, and how small they are kept.
const SEEDS: u64 = 3;
const IMAGE_SIZE: u32 = 8;
const MAX_STEPS: u64 = 1_000_000;

/// `None` if a result differs. `run` has the inputs on which the test runs the first module.
pub(super) fn check_meaning(
    modules: &[(Facts, Option<Module>)],
    edits: &[Edit],
    run: Option<&RunSettings>,
    tester: &Tester,
) -> Option<Check> {
    let (mut fewest_inputs, mut unreached, mut obstacle) = (usize::MAX, 0, None);
    for (index, (original, edited)) in modules.iter().enumerate() {
        let Some(edited) = edited else { continue };
        let mut tally = Tally {
            original,
            edited,
            tester,
            unreached: Vec::from_iter(edits.iter().copied().filter(|it| it.module == index)),
            tried: Vec::new(),
            inputs: 0,
            obstacle: None,
        };
        tally.compare_on_several(run.filter(|_| index == 0))?;
        fewest_inputs = fewest_inputs.min(tally.inputs);
        unreached += tally.unreached.len();
        if tally.inputs == 0 {
            obstacle = tally.obstacle;
        }
    }
    Some(match obstacle {
        Some(reason) => Check::Impossible(reason),
        None => Check::Agrees {
            inputs: fewest_inputs,
            unreached,
        },
    })
}

/// Fails with the reason why nothing can be compared on these inputs.
pub(super) fn reference(
    module: &Module,
    run: &RunSettings,
    tester: &Tester,
) -> Result<Reference, String> {
    let prepare = || {
        let shader = run.shader_in(Source::new("the module".into(), module.clone())?)?;
        anyhow::Ok((shader, tasks::read_inputs(run)?))
    };
    let (shader, inputs) = prepare().map_err(|error| format!("{error:#}"))?;
    let driver = tester.runner.driver.as_ref();
    let subgroup_size = Driver::subgroup_size_or_default(driver);
    Reference::of(shader, inputs, run.interpreter_options(subgroup_size))
}

/// The comparisons of one module so far.
struct Tally<'a> {
    original: &'a Facts,
    edited: &'a Module,
    tester: &'a Tester<'a>,
    unreached: Vec<Edit>,
    tried: Vec<RunSettings>,
    /// On how many of those the outputs are the same.
    inputs: usize,
    /// Why the first of the others has shown nothing.
    obstacle: Option<String>,
}

impl Tally<'_> {
    /// The test's own inputs, a few seeds, and if those miss an edit, inputs that aim at more code.
    fn compare_on_several(&mut self, own: Option<&RunSettings>) -> Option<()> {
        let mut plain = RunSettings {
            size: Some(IMAGE_SIZE),
            max_steps: Some(MAX_STEPS),
            ..RunSettings::default()
        };
        if let Some(own) = own {
            self.compare_on(own.clone())?;
            // A shader that has taken long on those will on any.
            if self.inputs > 0 {
                plain.max_steps = own.max_steps;
            }
            plain.entry.clone_from(&own.entry);
            plain.spec.clone_from(&own.spec);
            plain.subgroup_size = own.subgroup_size;
        }
        for seed in 1..=SEEDS {
            let seed = Some(seed);
            self.compare_on(RunSettings {
                seed,
                ..plain.clone()
            })?;
        }
        if !self.is_enough() {
            let driver = self.tester.runner.driver.as_ref();
            for run in settings_to_try(std::slice::from_ref(self.original.module()), &plain, driver)
            {
                if !self.is_enough() {
                    self.compare_on(run)?;
                }
            }
        }
        Some(())
    }

    fn is_enough(&self) -> bool {
        self.unreached.is_empty() && self.inputs as u64 >= SEEDS
    }

    /// `None` if a result differs.
    fn compare_on(&mut self, run: RunSettings) -> Option<()> {
        if self.tried.contains(&run) {
            return Some(());
        }
        let reference = reference(self.original.module(), &run, self.tester);
        self.tried.push(run);
        let obstacle = match reference.map(|it| (it.compare(self.edited), it)) {
            Ok((Comparison::Same, reference)) => {
                self.unreached
                    .retain(|&edit| !reference.reaches(self.original, edit));
                self.inputs += 1;
                return Some(());
            }
            Ok((Comparison::Differs, _)) => return None,
            Ok((Comparison::Vaguer, _)) => "it knows fewer outputs after the edits".into(),
            Err(reason) => reason,
        };
        self.obstacle.get_or_insert(obstacle);
        Some(())
    }
}
