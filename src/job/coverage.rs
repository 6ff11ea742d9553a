//! Tries a shader on the interpreter, and tells which of its code some inputs reach.
//!
//! Code counts only if it runs on inputs that are defined and leave a number to compare.

use std::fmt;
use std::rc::Rc;

use anyhow::Result;
use spirv::Op;

use crate::analysis::{Block, BlockId, DebugOp, Facts, reachable};
use crate::interpret::{self, Run, Stop, Trace};
use crate::ir::{Id, InstId, Module, Set};
use crate::plan::{Driver, RunSettings};
use crate::reflect::{Inputs, Resource, Shader, Source};
use crate::semantics::{Scalar, Value};
use crate::tasks::read_inputs;

/// Something that a run can get done.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Goal {
    /// The block with this label runs.
    Block(Id),
    /// A branch goes to this label.
    Edge(InstId, Id),
    /// An instruction leaves a known number in an output.
    Write(InstId),
    /// This output gets a known number.
    Output(String),
}

/// A defined run.
pub(super) struct Probe {
    pub settings: RunSettings,
    /// Empty if no number is known.
    pub goals: Set<Goal>,
    /// The labels of the blocks that ran, even so.
    pub visited: Set<Id>,
    /// How many numbers of the outputs are known.
    pub known: usize,
    /// Whether most of some output is unspecified.
    pub is_vague: bool,
    /// The resource, the offset and the type of each number that it has read outside images.
    pub reads: Vec<(usize, usize, Scalar)>,
    pub most_steps: u64,
    /// Of all invocations together.
    pub steps: u64,
}

/// Runs one shader on many settings, which all have the same files.
pub(super) struct Prober {
    source: Rc<Source>,
    /// As the first settings have them.
    pub shader: Shader,
    pub inputs: Inputs,
    pub tolerates_undefined_outputs: bool,
    subgroup_size: u32,
    /// The label and the size of each block that some path leads to, in the order of the module.
    blocks: Vec<(Id, usize)>,
}

impl Prober {
    pub fn new(module: &Module, given: &RunSettings, driver: Option<&Driver>) -> Result<Self> {
        let source = Source::new("the module".into(), module.clone())?;
        let shader = given.shader_in(source.clone())?;
        Ok(Self {
            source,
            blocks: blocks_of(&shader),
            shader,
            inputs: read_inputs(given)?,
            tolerates_undefined_outputs: false,
            subgroup_size: Driver::subgroup_size_or_default(driver),
        })
    }

    pub fn probe(&self, settings: &RunSettings, step_limit: Option<u64>) -> Result<Probe, Stop> {
        let shader = settings.shader_in(self.source.clone())?;
        let mut inputs = settings.seeded_inputs();
        inputs.given = self.inputs.given.clone();
        let mut options = settings.interpreter_options(self.subgroup_size);
        options.step_limit = options.step_limit.min(step_limit.unwrap_or(u64::MAX));
        let (resources, _) = interpret::safe_resources(&shader, &mut inputs, options)?;
        options.is_traced = true;
        options.tolerates_undefined_outputs = self.tolerates_undefined_outputs;
        let mut run = interpret::interpret(&shader, &resources, &inputs, options)?;
        let trace = run.trace.take().unwrap_or_default();
        let known = run.known();
        let mut goals = Set::default();
        if known > 0 {
            goals = goals_of(&shader.source.facts, &run, &trace);
        }
        let visits = |label| trace.blocks.get(label).copied().unwrap_or(0);
        let reads = trace.reads.iter();
        Ok(Probe {
            settings: settings.clone(),
            goals,
            visited: trace.blocks.keys().copied().collect(),
            known,
            is_vague: run.outputs.iter().any(|output| {
                let (known, unspecified) = output.counts();
                output.is_unspecified || unspecified > known
            }),
            reads: Vec::from_iter(reads.map(|(&(index, at), number)| (index, at, number.ty))),
            most_steps: run.most_steps,
            steps: (self.blocks.iter())
                .map(|(label, size)| visits(label) * *size as u64)
                .sum(),
        })
    }

    /// Those of the first settings. Others have the same ones, in the same order.
    pub fn resources(&self) -> Result<Vec<Resource>> {
        crate::reflect::resources(&self.shader, &self.inputs)
    }

    pub fn has_all_blocks(&self, goals: &Set<Goal>) -> bool {
        let mut labels = self.blocks.iter().map(|block| block.0);
        labels.all(|label| goals.contains(&Goal::Block(label)))
    }
}

fn blocks_of(shader: &Shader) -> Vec<(Id, usize)> {
    let facts = &shader.source.facts;
    let used = Set::from_iter(shader.code().filter_map(|inst| inst.result()));
    let mut blocks = Vec::new();
    for cfg in facts.cfgs() {
        if !used.contains(&cfg[BlockId::ENTRY].label) {
            continue;
        }
        let live = reachable([BlockId::ENTRY], |id| cfg[id].successors.clone());
        for id in cfg.ids().filter(|id| live.contains(id)) {
            if cfg[id].terminator.op() != Op::Unreachable {
                let code = facts.code_in(&cfg[id]);
                let size = code.filter(|inst| !inst.is_line()).count();
                blocks.push((cfg[id].label, size.max(1)));
            }
        }
    }
    blocks
}

fn goals_of(facts: &Facts, run: &Run, trace: &Trace) -> Set<Goal> {
    let mut goals = Set::from_iter(trace.blocks.keys().map(|&label| Goal::Block(label)));
    for (cfg, id) in facts.blocks() {
        let branch = cfg[id].terminator.name();
        let Some(&only_target) = trace.targets.get(&branch) else {
            continue;
        };
        for label in cfg[id].successors.iter().map(|&next| cfg[next].label) {
            if only_target.is_none_or(|only| only == label) && trace.blocks.contains_key(&label) {
                goals.insert(Goal::Edge(branch, label));
            }
        }
    }
    for output in run.outputs.iter().filter(|output| output.counts().0 > 0) {
        goals.insert(Goal::Output(output.name.clone()));
        let own = (output.name.clone(), 0)..=(output.name.clone(), usize::MAX);
        for ((_, offset), &writer) in trace.writers.range(own) {
            let value = output.written.get(offset).map(|number| number.value);
            if matches!(value, Some(Value::Exact(_) | Value::Range(_))) {
                goals.insert(Goal::Write(writer));
            }
        }
    }
    goals
}

/// How much of a shader has been judged.
pub struct Coverage {
    pub blocks: usize,
    /// Where each block that never ran is: its line in the source, or else its label and its function.
    pub unrun: Vec<String>,
    /// The share of the instructions that are in blocks that ran.
    pub percent: usize,
}

impl Coverage {
    /// What these settings cover together. `None` if the module cannot be run at all.
    pub fn of(module: &Module, all: &[RunSettings], driver: Option<&Driver>) -> Option<Self> {
        let prober = Prober::new(module, all.first()?, driver).ok()?;
        let mut goals = Set::default();
        for settings in all {
            if !prober.has_all_blocks(&goals)
                && let Ok(probe) = prober.probe(settings, None)
            {
                goals.extend(probe.goals);
            }
        }
        let (mut unrun, mut run_size, mut whole_size) = (Vec::new(), 0, 0);
        for &(label, size) in &prober.blocks {
            whole_size += size;
            if goals.contains(&Goal::Block(label)) {
                run_size += size;
            } else {
                unrun.push(place_of(&prober.source.facts, label));
            }
        }
        Some(Self {
            blocks: prober.blocks.len(),
            unrun,
            percent: 100 * run_size / whole_size.max(1),
        })
    }
}

fn place_of(facts: &Facts, label: Id) -> String {
    let block = facts.block_named(label).map(|(cfg, id)| &cfg[id]);
    if let Some(line) = block.and_then(|block| first_line(facts, block)) {
        return line.escape_debug().to_string();
    }
    let function = facts.def(label).and_then(|def| facts.function_of(def));
    match function.and_then(|function| facts.source_name(function.id)) {
        Some(name) => format!("%{} in {}", label.0, name.escape_debug()),
        None => format!("%{}", label.0),
    }
}

/// By `OpLine`, or by the `DebugLine` of the non-semantic debug information.
fn first_line(facts: &Facts, block: &Block) -> Option<String> {
    facts.code_in(block).find_map(|inst| {
        let (mut file, mut line) = (None, None);
        if let Some(stated) = inst.file_and_line() {
            (file, line) = (Some(stated.0), Some(stated.1));
        } else if facts.debug_op(inst) == Some(DebugOp::DebugLine) {
            let mut operands = inst.extended_operands();
            file = facts.def(operands.next()?)?.extended_operands().next();
            line = Some(facts.def(operands.next()?)?.constant_bits()? as u32);
        }
        Some(format!("{}:{}", facts.def(file?)?.text(), line?))
    })
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_PLACES: usize = 12;
        if self.unrun.is_empty() {
            return f.write_str("every block ran");
        }
        if self.unrun.len() == self.blocks {
            return f.write_str("no run left a number to compare");
        }
        let mut seen = Set::default();
        let mut places = self.unrun.clone();
        places.retain(|place| seen.insert(place.clone()));
        if places.len() > MAX_PLACES {
            let more = places.split_off(MAX_PLACES).len();
            places.push(format!("and {more} more"));
        }
        write!(
            f,
            "{}% of the code ran, and {} of {} blocks never did: {}",
            self.percent,
            self.unrun.len(),
            self.blocks,
            places.join(", ")
        )
    }
}
