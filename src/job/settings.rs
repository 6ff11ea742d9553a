//! Finds settings on which a shader is defined and runs its code. Only the interpreter is asked.
//!
//! Seeded numbers often make no sense to a shader. Take a kernel with `rows` and `stride` in its push
//! constants: with 200 and 173 it leaves its buffer, and with -3 it does nothing. So this searches as a
//! fuzzer does, and keeps each run that reaches a new [`Goal`], such as a block or a store.
//!
//! 1. It starts with the given settings, and is done if those run every block and leave most
//!    numbers of each output known.
//! 2. It tries some guesses: other seeds, all sizes 1 or 4 or 32, small integers, positive floats.
//! 3. It varies the runs that it has kept, mostly in the inputs on which a branch hangs that has gone
//!    only one way, until that stops paying or its work is spent. A run with twice as many outputs as
//!    any before is kept too, so the sizes grow away from 1.
//!
//! An undefined run is tried again with larger buffers or milder numbers. The list then has the fewest
//! runs that reach all the goals. After them come variants of the best, which change the numbers but
//! not the sizes. No clock and no chance has a part in this, so one module always gives one list.

use spirv::{ImageOperands, Op};

use super::coverage::{Goal, Probe, Prober};
use super::steering::Steering;
use super::variation::{OTHER_FLOATS, SMALL_INTEGERS, Variations};
use crate::interpret::{Fault, Stop};
use crate::ir::{Id, Module, Set};
use crate::plan::{Driver, RunSettings};
use crate::reflect::{self, Integers, Shader, Stage};
use crate::semantics::Cause;

/// How many seeds the best settings get.
const SEEDS: u64 = 4;
/// The most settings that are listed for the goals that they reach.
const MAX_COVERING: usize = 16;
/// The steps of the interpreter that one search may take, and what a run costs besides its own.
const WORK: u64 = 12_000_000;
const WORK_OF_A_RUN: u64 = 20_000;
/// Each variant is run again to be judged, so a shader that takes long gets few.
const WORK_OF_VARIANTS: u64 = 3 * WORK;
/// The steps that a run is allowed, of all its invocations together.
const STEPS_OF_A_RUN: u64 = 1_000_000;
/// How many variations in a row may find nothing, before and after every block has run.
const PATIENCE: u32 = 150;
const PATIENCE_AT_THE_END: u32 = 25;
const MAX_BUFFER_SIZE: usize = 1 << 17;
/// The image that the search draws, which has a sixteenth of the usual pixels.
const SMALL_SIZE: u32 = 8;
/// All that an image of the usual size can have.
const LEVELS: u32 = 6;

/// The settings on which to look for a wrong result, the best first. There is at least one, and each
/// keeps what is `given`. `driver` is the one under test; there is none if a tool is.
pub fn settings_to_try(
    modules: &[Module],
    given: &RunSettings,
    driver: Option<&Driver>,
) -> Vec<RunSettings> {
    let mut list = Vec::new();
    if !given.fixes_numbers()
        && let [module] = modules
        && let Some(search) = Search::of(module, given, driver)
    {
        list = search.into_list();
    }
    if list.is_empty() {
        list.push(given.clone());
    }
    // Drivers generate other code with robust access.
    if driver.is_some() && !given.robust {
        let mut robust = list[0].clone();
        robust.robust = true;
        list.push(robust);
    }
    list
}

/// A branch that hangs on inputs.
struct Branch {
    /// The label of the block that it ends.
    block: Id,
    edges: Vec<Goal>,
    steering: Steering,
    /// How many variations have been aimed at it.
    attempts: u32,
}

struct Search<'a> {
    given: &'a RunSettings,
    prober: Prober,
    variations: Variations,
    /// The defined runs that have each been new in some way. That of `given` is the first, if it is one.
    kept: Vec<Probe>,
    reached: Set<Goal>,
    /// The blocks that they have run. A guard before the only store runs, and reaches no goal.
    visited: Set<Id>,
    /// The most known numbers of one run.
    most_known: usize,
    tried: Vec<RunSettings>,
    work: u64,
    /// Of one invocation.
    step_limit: u64,
    has_met_step_limit: bool,
}

impl<'a> Search<'a> {
    /// A finished search, unless the interpreter cannot run the module.
    fn of(module: &Module, given: &'a RunSettings, driver: Option<&Driver>) -> Option<Self> {
        let prober = Prober::new(module, given, driver).ok()?;
        // A tool may rightly freeze a constant at its default.
        let may_specialize = driver.is_some();
        let (shader, inputs) = (&prober.shader, &prober.inputs);
        let variations = Variations::new(shader, inputs, prober.resources().ok()?, may_specialize);
        let mut search = Self {
            given,
            step_limit: (STEPS_OF_A_RUN / shader.invocations(inputs)).clamp(4_000, 100_000),
            prober,
            variations,
            kept: Vec::new(),
            reached: Set::default(),
            visited: Set::default(),
            most_known: 0,
            tried: vec![given.clone()],
            work: 0,
            has_met_step_limit: false,
        };
        search.try_given()?;
        if !search.has_all_blocks() || search.kept.iter().any(|probe| probe.is_vague) {
            search.guess();
            search.vary();
        }
        if search.reached.is_empty() {
            search.try_last_resorts();
        }
        Some(search)
    }

    /// `None` if the shader needs what the interpreter does not support. Inputs that get around that
    /// would only hide it.
    fn try_given(&mut self) -> Option<()> {
        let mut outcome = self.prober.probe(self.given, Some(self.step_limit));
        match &outcome {
            Err(Stop::Undefined(undefined)) if matches!(undefined.fault, Fault::StepLimit(_)) => {
                outcome = self.prober.probe(self.given, None);
            }
            Ok(_) | Err(Stop::Undefined(_)) => {}
            Err(_) => return None,
        }
        if let Ok(probe) = outcome {
            self.step_limit = self.step_limit.max(2 * probe.most_steps);
            self.keep_if_new(probe);
        }
        Some(())
    }

    /// For a shader of which nothing has been judged yet.
    fn try_last_resorts(&mut self) {
        self.tried.clear();
        // It may take long on any inputs.
        if self.has_met_step_limit {
            let usual_limit = self.step_limit;
            self.step_limit *= 32;
            self.try_out(self.mildest());
            if self.reached.is_empty() {
                self.step_limit = usual_limit;
            }
        }
        // It may always leave some output undefined, such as the padding after a `vec3`.
        if self.reached.is_empty() {
            self.prober.tolerates_undefined_outputs = true;
            self.tried.clear();
            self.work = WORK / 2;
            self.try_out(self.given.clone());
            self.guess();
        }
    }

    fn has_all_blocks(&self) -> bool {
        self.prober.has_all_blocks(&self.reached)
    }

    /// The given settings, made cheaper.
    fn start(&self) -> RunSettings {
        let mut start = self.given.clone();
        if self.prober.shader.stage == Stage::Fragment && start.given.is_empty() {
            start.size.get_or_insert(SMALL_SIZE);
        }
        start
    }

    fn guess(&mut self) {
        let start = self.start();
        let changed = |base: &RunSettings, change: &dyn Fn(&mut RunSettings)| {
            let mut settings = base.clone();
            change(&mut settings);
            settings
        };
        let mut guesses = Vec::new();
        for seed in 1..SEEDS {
            guesses.push(changed(&start, &|it| it.seed = Some(seed)));
        }
        for size in [4, 32, 1, 2, 256, 0] {
            guesses.push(self.variations.with_all_sizes(&start, size));
        }
        if self.variations.casts_to_floats {
            guesses.push(changed(&start, &|it| it.integers = Some(Integers::Floats)));
        }
        for integers in SMALL_INTEGERS {
            guesses.push(changed(&start, &|it| it.integers = Some(integers)));
        }
        for floats in OTHER_FLOATS {
            guesses.push(changed(&start, &|it| it.floats = Some(floats)));
        }
        guesses.push(self.mildest());
        // Pixels may take turns at an atomic counter, in an order that is not known.
        if self.may_have_size_1() {
            for base in [&start, &self.mildest()] {
                guesses.push(changed(base, &|it| it.size = Some(1)));
            }
        }
        for guess in guesses {
            if self.work < WORK {
                self.try_out(guess);
            }
        }
    }

    /// The settings that are the likeliest to be defined.
    fn mildest(&self) -> RunSettings {
        let mut settings = self.variations.with_all_sizes(&self.start(), 1);
        settings.integers = Some(SMALL_INTEGERS[0]);
        settings.floats = Some(OTHER_FLOATS[0]);
        settings
    }

    /// Two of three variations are aimed at a branch, each in its turn.
    fn vary(&mut self) {
        let mut branches = self.steerable_branches();
        let mut misses = 0;
        for round in 0.. {
            let patience = if self.has_all_blocks() {
                PATIENCE_AT_THE_END
            } else {
                PATIENCE
            };
            if self.work >= WORK || misses >= patience {
                return;
            }
            let open = branches.iter_mut().filter(|it| self.is_half_done(it));
            let mut settings = match open.min_by_key(|branch| branch.attempts) {
                Some(branch) if round % 3 > 0 => {
                    branch.attempts += 1;
                    self.aimed_at(branch)
                }
                _ if self.kept.is_empty() || self.reached.is_empty() && round % 2 == 0 => {
                    let mut base = self.mildest();
                    if round % 4 == 0 && self.may_have_size_1() {
                        base.size = Some(1);
                    }
                    self.variations.vary(&base, None)
                }
                _ => {
                    let base = &self.kept[self.variations.late_index(self.kept.len())];
                    self.variations.vary(&base.settings, Some(&base.reads))
                }
            };
            settings.size = settings.size.or(self.start().size);
            misses += 1;
            if self.try_out(settings) {
                misses = 0;
            }
        }
    }

    fn steerable_branches(&self) -> Vec<Branch> {
        let shader = &self.prober.shader;
        let mut branches = Vec::new();
        for (cfg, id) in shader.source.facts.blocks() {
            let steering = Steering::of(shader, &cfg[id].terminator);
            if !steering.is_empty() {
                let edge = |&next| Goal::Edge(cfg[id].terminator.name(), cfg[next].label);
                branches.push(Branch {
                    block: cfg[id].label,
                    edges: cfg[id].successors.iter().map(edge).collect(),
                    steering,
                    attempts: 0,
                });
            }
        }
        branches
    }

    /// Whether it has run, and has not yet gone every way.
    fn is_half_done(&self, branch: &Branch) -> bool {
        self.visited.contains(&branch.block)
            && branch.edges.iter().any(|edge| !self.reached.contains(edge))
    }

    /// A variation of a run that has come to the branch, if possible of one that could be judged.
    fn aimed_at(&mut self, branch: &Branch) -> RunSettings {
        let mut bases = Vec::from_iter(&self.kept);
        bases.retain(|probe| probe.visited.contains(&branch.block));
        if bases.iter().any(|probe| probe.known > 0) {
            bases.retain(|probe| probe.known > 0);
        }
        let base = bases[self.variations.late_index(bases.len())];
        self.variations.steer(&base.settings, &branch.steering)
    }

    /// Whether the run is new in some way.
    fn try_out(&mut self, settings: RunSettings) -> bool {
        let probe = self.defined_run(settings);
        probe.is_some_and(|probe| self.keep_if_new(probe))
    }

    /// The run on these settings, or on mended ones. `None` if it has been tried.
    fn defined_run(&mut self, settings: RunSettings) -> Option<Probe> {
        if self.tried.contains(&settings) {
            return None;
        }
        self.tried.push(settings.clone());
        let buffer_size = settings.seeded_inputs().buffer_size;
        self.work += WORK_OF_A_RUN + buffer_size as u64;
        let fault = match self.prober.probe(&settings, Some(self.step_limit)) {
            Ok(probe) => {
                self.work += probe.steps;
                return Some(probe);
            }
            Err(Stop::Undefined(undefined)) => undefined.fault,
            Err(_) => {
                self.work += STEPS_OF_A_RUN / 4;
                return None;
            }
        };
        match fault {
            Fault::Value { cause, .. } | Fault::Operation(cause) => {
                self.defined_run(self.mended(settings, cause)?)
            }
            // Each pixel may store to the same place. Then one alone can still be judged.
            Fault::Race { .. } if self.reached.is_empty() && self.may_have_size_1() => {
                let size = Some(1);
                self.defined_run(RunSettings { size, ..settings })
            }
            Fault::StepLimit(_) => {
                self.has_met_step_limit = true;
                self.work += self.step_limit.max(STEPS_OF_A_RUN / 4);
                None
            }
            _ => None,
        }
    }

    fn may_have_size_1(&self) -> bool {
        self.prober.shader.stage == Stage::Fragment && self.given.size.is_none()
    }

    /// Settings that may avoid this fault, and change little else.
    fn mended(&self, mut settings: RunSettings, cause: Cause) -> Option<RunSettings> {
        match cause {
            Cause::Index { index, length } if index > 0 => {
                let size = settings.seeded_inputs().buffer_size;
                let factor = (2 * index as usize).div_ceil(length.max(1) as usize);
                let larger = size.saturating_mul(factor.next_power_of_two());
                let may_grow = self.given.buffer_size.is_none() && larger <= MAX_BUFFER_SIZE;
                if may_grow && self.is_length_of_buffer(length, size) {
                    settings.buffer_size = Some(larger);
                    return Some(settings);
                }
            }
            Cause::Domain if settings.floats.is_none() => {
                settings.floats = Some(OTHER_FLOATS[0]);
                return Some(settings);
            }
            _ => {}
        }
        // Nearly all other faults come from an integer that is 0, negative or large.
        if settings.integers.is_some() {
            return None;
        }
        settings.integers = Some(SMALL_INTEGERS[0]);
        Some(settings)
    }

    /// Whether an array of this length is one that grows with its buffer.
    fn is_length_of_buffer(&self, length: u32, buffer_size: usize) -> bool {
        let resources = self.variations.resources().iter();
        let mut lengths = resources.flat_map(|it| it.layout.open_lengths(buffer_size));
        lengths.any(|own| own == length as usize)
    }

    fn keep_if_new(&mut self, probe: Probe) -> bool {
        let is_new = self.kept.is_empty()
            || !probe.goals.is_subset(&self.reached)
            || !probe.visited.is_subset(&self.visited)
            || probe.known > 0 && probe.known >= 2 * self.most_known;
        if is_new {
            self.reached.extend(probe.goals.iter().cloned());
            self.visited.extend(&probe.visited);
            self.most_known = self.most_known.max(probe.known);
            self.kept.push(probe);
        }
        is_new
    }

    /// Takes, again and again, the run that reaches the most goals that are still open. The given
    /// settings come first if they reach any, since they are the shortest to write.
    fn covering(&self) -> Vec<&Probe> {
        let mut open = self.reached.clone();
        let mut chosen = Vec::new();
        while !open.is_empty() && chosen.len() < MAX_COVERING {
            let merit = |probe: &&Probe| {
                let gain = probe.goals.intersection(&open).count();
                (gain > 0 && probe.settings == *self.given, gain, probe.known)
            };
            let Some(best) = self.kept.iter().rev().max_by_key(merit) else {
                break;
            };
            open.retain(|goal| !best.goals.contains(goal));
            chosen.push(best);
        }
        chosen
    }

    fn into_list(mut self) -> Vec<RunSettings> {
        let covering = self.covering();
        let mut list = Vec::from_iter(covering.iter().map(|probe| probe.settings.clone()));
        let widest = covering.iter().rev().max_by_key(|probe| probe.goals.len());
        let Some(&best) = widest else {
            // Such a run can still show that a tool's output is invalid or undefined.
            return Vec::from_iter(self.kept.into_iter().map(|probe| probe.settings));
        };
        let largest = self.kept.iter().rev().max_by_key(|probe| probe.known);
        let largest = largest.map(|probe| probe.settings.clone());
        let variants = self.variants_of(best);
        list.extend(largest.filter(|settings| !list.contains(settings)));
        self.tried.clone_from(&list);
        self.work = 0;
        for alternatives in variants {
            if self.work >= WORK_OF_VARIANTS {
                break;
            }
            let mut probes = alternatives
                .into_iter()
                .filter_map(|it| self.defined_run(it));
            list.extend(probes.find(|probe| probe.known > 0).map(|it| it.settings));
        }
        list
    }

    /// Other numbers for the same code. Of each inner list, the first that can be judged is wanted.
    fn variants_of(&self, best: &Probe) -> Vec<Vec<RunSettings>> {
        let mut inputs = best.settings.seeded_inputs();
        inputs.given = self.prober.inputs.given.clone();
        let resources = reflect::resources(&self.prober.shader, &inputs).unwrap_or_default();
        let bases = [
            best.settings.clone(),
            self.variations.with_sizes_kept(best, &resources),
        ];
        let changed = |change: &dyn Fn(&mut RunSettings)| {
            let mut alternatives = bases.to_vec();
            alternatives.iter_mut().for_each(change);
            alternatives
        };
        let mut variants = Vec::new();
        if self.given.levels.is_none() && chooses_levels(&self.prober.shader) {
            variants.push(changed(&|it| it.levels = Some(LEVELS)));
        }
        let first = best.settings.seed.unwrap_or(0);
        for seed in first + 1..first + SEEDS {
            variants.push(changed(&|it| it.seed = Some(seed)));
        }
        let has_integers = resources.iter().any(|resource| {
            let is_fraction = resource.shape.texel().is_some_and(|it| it.is_normalized);
            !is_fraction && !resource.is_target() && resource.layout.has(&|ty| !ty.is_float())
        });
        if has_integers && self.variations.casts_to_floats {
            variants.push(changed(&|it| it.integers = Some(Integers::Floats)));
        }
        if has_integers {
            variants.push(changed(&|it| it.integers = Some(Integers::Wide)));
            // These are often equal, which tells `<` from `<=`.
            variants.push(changed(&|it| it.integers = Some(SMALL_INTEGERS[1])));
        }
        if best.reads.iter().any(|read| read.2.is_float()) {
            variants.push(changed(&|it| it.floats = Some(OTHER_FLOATS[2])));
        }
        variants
    }
}

/// Whether the shader names a mip level, or asks about them.
fn chooses_levels(shader: &Shader) -> bool {
    let explicit = ImageOperands::LOD | ImageOperands::GRAD;
    shader.code().any(|inst| {
        matches!(inst.op(), Op::ImageQueryLevels | Op::ImageQuerySizeLod)
            || (inst.image_operands()).is_some_and(|mask| mask.intersects(explicit))
    })
}
