//! Walks back from a wrong number to the instruction at which it begins.
//!
//! Each step goes to the source that has gone wrong last before the current instruction did. If none
//! has, the instruction may still be innocent: a load, for one, gives a wrong value if a wrong branch
//! has skipped a store. Then the step goes to the branch that has gone wrong last. Time falls with
//! each step, so the walk ends.

use spirv::{Op, StorageClass};

use super::culprit::{describe_culprit, only_copies};
use super::flow::Flow;
use super::log::{self, Comparison};
use super::probes::{Probed, probe};
use super::suspect::{Actual, Suspect, Trial};
use crate::edit::{Cascade, Editor};
use crate::interpret::{self, Mismatch, Options, Output, Run};
use crate::ir::classes::is_atomic;
use crate::ir::{Inst, InstId, Set};
use crate::opt::Constant;
use crate::reflect::{self, Data, Inputs, LOCATION_BYTES, Resource, Shader, Shape, Stage, Texel};
use crate::tools::Culprit;

/// So many times as many steps may a probed shader take.
const SLOWDOWN: u64 = 50;

/// So many culprits may turn out to be harmless.
const MAX_HARMLESS: usize = 4;

/// What the suspect has made of a probed shader.
pub struct Observation {
    probed: Probed,
    resources: Vec<Resource>,
    actual: Actual,
    pub comparison: Comparison,
}

pub struct Search<'a> {
    trial: Trial<'a>,
    pub flow: Flow<'a>,
    wrong: &'a Mismatch,
    /// The invocation that must write the wrong number, and its instructions that may do so.
    watched: [u32; 3],
    pub writes: Vec<&'a Inst>,
}

/// `None` if the shader cannot be probed, or is right with even the fewest probes.
pub fn find_culprit(trial: Trial, mismatches: &[Mismatch], suspect: Suspect) -> Option<Culprit> {
    if let Some(vertex) = &trial.shader.vertex_stage {
        let inputs = inputs_of_vertex_stage(trial)?;
        let resources = reflect::resources(vertex, &inputs).ok()?;
        let options = Options {
            tolerates_undefined_outputs: true,
            ..trial.options
        };
        let expected = interpret::interpret(vertex, &resources, &inputs, options).ok()?;
        let alone = Trial {
            shader: vertex,
            resources: &resources,
            inputs: &inputs,
            options,
            expected: &expected,
        };
        // A tool rewrites only the fragment shader.
        if let Some(actual @ Actual::Executed(_)) = suspect(alone) {
            let mut wrong = actual.wrong_numbers(&expected);
            let taken = trial.shader.taken_from_vertices().ok()?;
            wrong.retain(|it| taken.contains(&it.output));
            if !wrong.is_empty() {
                let culprit = find_culprit(alone, &wrong, suspect)?;
                return Some(Culprit {
                    is_in_vertex_stage: true,
                    ..culprit
                });
            }
        }
    }
    let search = Search::new(trial, mismatches)?;
    let comparison = match search.observe_slice(suspect) {
        Some(comparison) => comparison,
        None => search.without_harmless_faults(search.observe_with_few_probes(suspect)?),
    };
    let inst = search
        .walk(&comparison)
        .or(search.writes.first().copied())?;
    if trial.shader.vertex_stage.is_some() && search.may_be_wrong_by_input(inst, &comparison) {
        return None;
    }
    // Any invocation may have put a wrong value into an atomic's number, and only one was watched.
    if is_atomic(inst.op()) && trial.shader.invocations(trial.inputs) > 1 {
        return None;
    }
    Some(describe_culprit(
        trial.shader,
        inst,
        search.watched,
        &comparison,
    ))
}

/// The same vertices, and the same bytes in all that the vertex stage reads.
fn inputs_of_vertex_stage(trial: Trial) -> Option<Inputs> {
    let data = Data::of_resources(trial.shader, trial.resources, trial.inputs).ok()?;
    Some(Inputs {
        data: Some(data.into()),
        given: Default::default(),
        patches: Vec::new(),
        ..trial.inputs.clone()
    })
}

impl<'a> Search<'a> {
    fn new(trial: Trial<'a>, mismatches: &'a [Mismatch]) -> Option<Self> {
        let options = Options {
            is_traced: true,
            ..trial.options
        };
        let traced = interpret::interpret(trial.shader, trial.resources, trial.inputs, options);
        let trace = traced.ok()?.trace?;
        let flow = Flow::of(trial.shader, trace.blocks.keys().copied().collect());
        for wrong in mismatches {
            let key = (wrong.output.clone(), wrong.offset);
            let (watched, writes) = match trace.writers.get(&key) {
                Some(&writer) => (trace.authors[&key], Vec::from_iter(flow.facts.inst(writer))),
                None => match owner_of_output(trial, wrong) {
                    Some(owner) => (owner, flow.writes_to(Some(StorageClass::Output))),
                    None => continue,
                },
            };
            return Some(Self {
                trial,
                flow,
                wrong,
                watched,
                writes,
            });
        }
        // Nothing should have been written there.
        let (wrong, writes) = (mismatches.first()?, flow.writes_to(None));
        Some(Self {
            trial,
            flow,
            wrong,
            watched: [0; 3],
            writes,
        })
    }

    /// Whether an instruction reads an input, or takes one that has had no probe.
    fn may_be_wrong_by_input(&self, inst: &'a Inst, comparison: &Comparison) -> bool {
        let facts = self.flow.facts;
        let reads_input = |inst: &Inst| {
            let mut types = inst.arg_ids().filter_map(|id| facts.type_def(id));
            types.any(|ty| ty.storage_class() == Some(StorageClass::Input))
        };
        let is_probed = |inst: &Inst| comparison.streams.contains_key(&inst.name());
        let sources = (self.flow).nearest(self.flow.sources(inst), |it| {
            is_probed(it) || reads_input(it)
        });
        reads_input(inst) || !sources.into_iter().all(is_probed)
    }

    fn is_among(&self, mismatches: &[Mismatch]) -> bool {
        let mut all = mismatches.iter();
        all.any(|it| it.output == self.wrong.output && it.offset == self.wrong.offset)
    }

    /// Runs with these probes. `None` unless the number is still wrong.
    pub fn observe(&self, chosen: &Set<InstId>, suspect: Suspect) -> Option<Observation> {
        let inputs = self.trial.inputs.fixed_to(self.trial.resources);
        let probed = probe(self.trial.shader, &inputs, chosen, self.watched).ok()?;
        let (shader, inputs, options) = (&probed.shader, &probed.inputs, self.options());
        let resources = reflect::resources(shader, inputs).ok()?;
        let mut expected = interpret::interpret(shader, &resources, inputs, options).ok()?;
        let actual = suspect(Trial {
            shader,
            resources: &resources,
            inputs,
            options,
            expected: &expected,
        })?;
        let log = take_log(&mut expected, &probed)?;
        if !self.is_among(&actual.wrong_numbers(&expected))
            && !self.is_among(&actual.lost_numbers(&expected))
        {
            return None;
        }
        let comparison = log::compare(&probed, &log, &actual)?;
        Some(Observation {
            probed,
            resources,
            actual,
            comparison,
        })
    }

    /// For a probed shader.
    fn options(&self) -> Options {
        let mut options = self.trial.options;
        options.step_limit = options.step_limit.saturating_mul(SLOWDOWN);
        options.tolerates_undefined_outputs = true;
        options
    }

    /// A suspect with two bugs may get a value wrong that does no harm by itself, as in the arm that a
    /// selection should not take. So the interpreter is given the culprit's actual result. If the
    /// number is right even so, that result is taken as allowed, and the walk starts again.
    pub fn without_harmless_faults(&self, observation: Observation) -> Comparison {
        let Observation {
            probed,
            resources,
            actual,
            mut comparison,
        } = observation;
        let mut shader = probed.shader.clone();
        for _ in 0..MAX_HARMLESS {
            let mut ask = || {
                shader = with_actual_result(&shader, self.walk(&comparison)?, &comparison)?;
                let run = interpret::interpret(&shader, &resources, &probed.inputs, self.options());
                let mut run = run.ok()?;
                let log = take_log(&mut run, &probed)?;
                if self.is_among(&self.trial.expected.mismatches_with(&run)) {
                    return None;
                }
                log::compare(&probed, &log, &actual).filter(|it| self.walk(it).is_some())
            };
            match ask() {
                Some(other) => comparison = other,
                None => break,
            }
        }
        comparison
    }

    /// Of an instruction, or else of the wrong number.
    pub fn sources(&self, inst: Option<&'a Inst>) -> Vec<&'a Inst> {
        if let Some(inst) = inst {
            return self.flow.sources(inst);
        }
        // The probe of an atomic shows what was there before, and nothing of what it writes.
        let mut sources = self.writes.clone();
        for atomic in self.writes.iter().filter(|inst| is_atomic(inst.op())) {
            sources.extend(self.flow.sources(atomic));
        }
        sources
    }

    /// `None` if no probe shows anything wrong on the way to the number.
    pub fn walk(&self, comparison: &Comparison) -> Option<&'a Inst> {
        self.path(comparison).pop()
    }

    /// The instructions that the walk comes to.
    pub fn path(&self, comparison: &Comparison) -> Vec<&'a Inst> {
        let (mut path, mut now) = (Vec::new(), u64::MAX);
        loop {
            let current = path.last().copied();
            let last_wrong = |candidates: &[&'a Inst]| {
                let timed = candidates.iter().filter_map(|&inst| {
                    Some((
                        comparison.differences.get(&inst.name())?.expected.time,
                        inst,
                    ))
                });
                timed
                    .filter(|&(time, _)| time < now)
                    .max_by_key(|&(time, _)| time)
            };
            let is_probed = |inst: &Inst| comparison.streams.contains_key(&inst.name());
            let mut earlier = last_wrong(&self.flow.nearest(self.sources(current), is_probed));
            if earlier.is_none() && current.is_none_or(|inst| may_be_innocent(inst, comparison)) {
                earlier = last_wrong(&self.flow.branches);
            }
            let Some((time, inst)) = earlier else {
                return path;
            };
            path.push(inst);
            now = time;
        }
    }
}

fn take_log(run: &mut Run, probed: &Probed) -> Option<Output> {
    let index = run.outputs.iter().position(|it| it.name == probed.log)?;
    Some(run.outputs.remove(index))
}

/// The shader with the suspect's result in the place of an instruction, if that has run just once.
fn with_actual_result(shader: &Shader, inst: &Inst, comparison: &Comparison) -> Option<Shader> {
    let facts = &shader.source.facts;
    let numbers = comparison.differences.get(&inst.name())?.actual.as_ref()?;
    let [stream] = &comparison.streams[&inst.name()][..] else {
        return None;
    };
    let own = facts.def(inst.result()?)?;
    let is_narrow = |ty: &&Inst| ty.width().is_some_and(|width| width < 32);
    if stream.len() > 1 || facts.types_within(own.ty()?).iter().any(is_narrow) {
        return None;
    }
    let mut editor = Editor::new(facts);
    let constant = Constant::of_numbers(facts, own, numbers)?.declare(&mut editor, own.ty()?)?;
    editor.replace_value(own, constant);
    shader.in_module(editor.finish(Cascade::Nothing, None)).ok()
}

/// Whether an instruction's results can be wrong though all of its sources are right.
pub fn may_be_innocent(inst: &Inst, comparison: &Comparison) -> bool {
    let difference = comparison.differences.get(&inst.name());
    let is_skipped = difference.is_some_and(|it| it.actual.is_none());
    is_skipped || only_copies(inst) || inst.op() == Op::ImageRead || is_atomic(inst.op())
}

/// The pixel or the vertex to which a number belongs, if it is in an output of the stage.
fn owner_of_output(trial: Trial, wrong: &Mismatch) -> Option<[u32; 3]> {
    let resource = trial.resources.iter().find(|it| it.name == wrong.output)?;
    if !resource.is_target() && !matches!(resource.shape, Shape::Vertices { .. }) {
        return None;
    }
    let bytes = resource.shape.texel().map_or(LOCATION_BYTES, Texel::bytes);
    let (index, size) = ((wrong.offset / bytes) as u32, trial.inputs.extent()[0]);
    Some(match trial.shader.stage {
        Stage::Vertex => [index, 0, 0],
        _ => [index % size, index / size, 0],
    })
}
