//! Where the values of each instruction may come from.
//!
//! An instruction's *sources* are the instructions that define its operands. To those come the
//! stores to the variable that a load reads, the arguments of a parameter, and what a call's function
//! returns. Blocks that the interpreter has never entered are left out; a suspect that enters one has
//! taken a wrong branch. The rest is by the text of the module, so some sources never matter in a run.

use std::collections::VecDeque;

use spirv::{Op, StorageClass};

use crate::analysis::Facts;
use crate::ir::{Id, Inst, Map, Set};
use crate::reflect::Shader;

/// Stands for all the memory that is reached through addresses.
const ANY_MEMORY: Id = Id(0);

pub struct Flow<'a> {
    pub facts: &'a Facts,
    /// The labels of the blocks that have run.
    entered: Set<Id>,
    /// By variable.
    writers: Map<Id, Vec<&'a Inst>>,
    /// The entry point's conditional branches and switches that have run.
    pub branches: Vec<&'a Inst>,
}

impl<'a> Flow<'a> {
    pub fn of(shader: &'a Shader, entered: Set<Id>) -> Self {
        let facts = &shader.source.facts;
        let mut flow = Self {
            facts,
            entered,
            writers: Map::default(),
            branches: Vec::new(),
        };
        let mut code = Vec::from_iter(shader.code());
        code.sort_by_key(|inst| facts.position(inst.name()));
        for inst in code {
            if inst.condition().is_some() && flow.has_run(inst) {
                flow.branches.push(inst);
            }
            if let Some(target) = flow.written_by(inst) {
                for variable in flow.variables_behind(target) {
                    flow.writers.entry(variable).or_default().push(inst);
                }
            }
        }
        flow
    }

    fn has_run(&self, inst: &Inst) -> bool {
        let place = self.facts.block_of(inst);
        place.is_none_or(|(cfg, block)| self.entered.contains(&cfg[block].label))
    }

    /// The writes to the variables of one storage class, or to all that outlast a run.
    pub fn writes_to(&self, class: Option<StorageClass>) -> Vec<&'a Inst> {
        use StorageClass::{Function, Private, Workgroup};
        let mut writes = Vec::new();
        for (&variable, writers) in &self.writers {
            let own = self.facts.def(variable).and_then(Inst::storage_class);
            let is_wanted = match class {
                Some(_) => own == class,
                None => !matches!(own, Some(Function | Private | Workgroup)),
            };
            if is_wanted {
                writes.extend(writers);
            }
        }
        writes
    }

    /// The nearest sources that are `is_wanted`, looking through those that are not.
    pub fn nearest(
        &self,
        starts: Vec<&'a Inst>,
        is_wanted: impl Fn(&Inst) -> bool,
    ) -> Vec<&'a Inst> {
        let (mut found, mut seen, mut waiting) = (Vec::new(), Set::default(), starts);
        while let Some(inst) = waiting.pop() {
            if !seen.insert(inst.name()) {
                continue;
            }
            if is_wanted(inst) {
                found.push(inst);
            } else {
                waiting.extend(self.sources(inst));
            }
        }
        found.sort_by_key(|inst| self.facts.position(inst.name()));
        found
    }

    /// These instructions, and all that may decide their values or whether they run. The nearest come first.
    pub fn slice(&self, starts: &[&'a Inst]) -> Vec<&'a Inst> {
        let (mut slice, mut seen, mut functions) = (Vec::new(), Set::default(), Set::default());
        let mut waiting = VecDeque::from(starts.to_vec());
        while let Some(inst) = waiting.pop_front() {
            if !seen.insert(inst.name()) {
                continue;
            }
            if self.has_run(inst) {
                slice.push(inst);
            }
            waiting.extend(self.sources(inst));
            waiting.extend(self.deciding_branches(inst));
            if let Some(function) = self.facts.function_of(inst)
                && functions.insert(function.id)
            {
                let calls = self.facts.calls_of(function.id);
                waiting.extend(calls.flat_map(|call| self.deciding_branches(call)));
            }
        }
        slice
    }

    /// The branches of its function on which it hangs whether an instruction runs, or what a phi chooses.
    fn deciding_branches(&self, inst: &Inst) -> Vec<&'a Inst> {
        let Some((cfg, block)) = self.facts.block_of(inst) else {
            return Vec::new();
        };
        let mut deciders = Vec::from_iter(cfg.control().edges(block).iter().map(|edge| edge.0));
        if inst.op() == Op::Phi {
            deciders.extend(&cfg[block].predecessors);
        }
        let ends = deciders.into_iter().map(|id| cfg[id].terminator.name());
        ends.filter_map(|name| self.facts.inst(name)).collect()
    }

    pub fn sources(&self, inst: &'a Inst) -> Vec<&'a Inst> {
        let mut sources = self.sources_in_text(inst);
        sources.retain(|source| self.has_run(source));
        sources
    }

    fn sources_in_text(&self, inst: &'a Inst) -> Vec<&'a Inst> {
        let facts = self.facts;
        let mut sources = Vec::new();
        if let Some(function) = inst.callee().and_then(|id| facts.function(id)) {
            let body = facts.body(function).iter();
            sources.extend(body.filter(|inst| inst.op() == Op::ReturnValue));
            return sources;
        }
        let operands = match inst.op() {
            Op::FunctionParameter => self.arguments_of(inst),
            _ => inst.arg_ids().collect(),
        };
        let only_passes_pointers = inst.result().is_some_and(|id| facts.is_pointer(id));
        for id in operands {
            let def = facts.def(id).filter(|def| def.ty().is_some());
            sources.extend(def.filter(|def| facts.function_of(def).is_some()));
            let is_only_written = inst.op() == Op::Store && inst.pointer() == Some(id);
            if facts.is_pointer(id) && !only_passes_pointers && !is_only_written {
                for variable in self.variables_behind(id) {
                    sources.extend(self.writers.get(&variable).into_iter().flatten());
                }
            }
        }
        sources
    }

    /// The pointer or the image through which it writes.
    fn written_by(&self, inst: &Inst) -> Option<Id> {
        let facts = self.facts;
        match inst.op() {
            Op::FunctionCall | Op::Load => None,
            Op::ImageWrite => inst.arg_ids().next(),
            _ if facts.has_effect(inst) && !facts.is_non_semantic(inst) => {
                inst.arg_ids().find(|&id| facts.is_pointer(id))
            }
            _ => None,
        }
    }

    fn arguments_of(&self, parameter: &Inst) -> Vec<Id> {
        let Some(function) = self.facts.function_of(parameter) else {
            return Vec::new();
        };
        let mut parameters = self.facts.parameters(function);
        let index = parameters.position(|own| own.name() == parameter.name());
        let calls = self.facts.calls_of(function.id);
        Vec::from_iter(calls.filter_map(|call| call.call_arguments().nth(index?)))
    }

    /// Those that a pointer may point into, or that an image may come from.
    fn variables_behind(&self, start: Id) -> Set<Id> {
        let (mut variables, mut seen, mut waiting) = (Set::default(), Set::default(), vec![start]);
        while let Some(id) = waiting.pop() {
            let Some(def) = self.facts.def(id).filter(|_| seen.insert(id)) else {
                continue;
            };
            match def.op() {
                _ if def.is_variable() => _ = variables.insert(id),
                Op::FunctionParameter => waiting.extend(self.arguments_of(def)),
                Op::Load if !self.facts.is_pointer(id) => waiting.extend(def.pointer()),
                Op::CopyObject | Op::ImageTexelPointer => waiting.extend(def.arg_ids().next()),
                _ => match def.chain_base() {
                    Some(base) => waiting.push(base),
                    None => _ = variables.insert(ANY_MEMORY),
                },
            }
        }
        variables
    }
}
