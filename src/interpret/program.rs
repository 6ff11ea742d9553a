//! A shader, prepared for running: a list of steps over an array of registers.
//!
//! SPIR-V has no recursion, so each result and each variable has one fixed place among the registers
//! of an invocation. The steps come in three parts: those that compute the constants, once; those that
//! start an invocation, by clearing its variables and calling the entry point; and the functions.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use spirv::{Decoration, Op, StorageClass};

use super::distribution::Distribution;
use super::objects::{Object, Objects};
use super::step::{Action, Register, Step};
use super::types::{MAX_CELLS, Types};
use crate::analysis::{BlockId, Cfg, Facts};
use crate::ir::{Id, Inst, Map, Set};
use crate::reflect::{Alias, Inputs, Resource, Shader};
use crate::semantics::{Controls, Pointer, Shape};

pub struct Program<'a> {
    pub shader: &'a Shader,
    pub facts: &'a Facts,
    pub controls: Controls,
    /// Zeros for a stage that has no workgroups.
    pub workgroup_size: [u32; 3],
    pub types: Types,
    pub objects: Objects,
    pub steps: Vec<Step>,
    /// The first step of an invocation.
    pub start: usize,
    pub cell_count: usize,
    pub registers: Map<Id, Register>,
    /// The cells of each variable that is an invocation's own, and the pointer to them.
    pub locals: Map<Id, (Pointer, Range<usize>)>,
    /// The step of each label, and the first step of each function.
    pub places: Map<Id, usize>,
    /// For each resource, whether some instruction could write it.
    pub is_written: Vec<bool>,
    /// For each resource, where it is in its memory.
    pub aliases: Vec<Alias>,
    /// Whether a compiler may take two resources for different memory, although they overlap.
    pub restricts_aliases: bool,
    /// Whether only some of the workgroups are run.
    pub is_sampled: bool,
    /// If so, for each resource, whether a workgroup may see there what the others write.
    pub is_coherent: Vec<bool>,
    /// Whether any resource holds an address.
    pub has_addresses: bool,
    /// The steps that are in a loop, and from which it does not go round again.
    pub leaving_steps: Set<usize>,
}

impl<'a> Program<'a> {
    /// A program that has its registers but no steps yet, and the instruction for each step.
    pub fn laid_out(
        shader: &'a Shader,
        resources: &[Resource],
        inputs: &Inputs,
        controls: Controls,
        distribution: Distribution,
    ) -> Result<(Self, Vec<Option<Inst>>)> {
        let facts = &shader.source.facts;
        let mut types = Types::new(&shader.source, distribution);
        let objects = Objects::new(shader, resources, inputs, &mut types)?;
        let workgroup_size = shader
            .workgroup_size()
            .and_then(|size| size.try_into().ok());
        let mut program = Self {
            shader,
            facts,
            controls,
            workgroup_size: workgroup_size.unwrap_or([0; 3]),
            types,
            objects,
            steps: Vec::new(),
            start: 0,
            cell_count: Register::UNDEFINED.end,
            registers: Map::default(),
            locals: Map::default(),
            places: Map::default(),
            is_written: vec![false; resources.len()],
            aliases: Alias::of_all(resources),
            restricts_aliases: inputs.data.is_some()
                && facts
                    .globals()
                    .any(|inst| inst.decoration() == Some(Decoration::Restrict)),
            is_sampled: false,
            is_coherent: vec![false; resources.len()],
            has_addresses: resources.iter().any(|it| !it.links.is_empty()),
            leaving_steps: Set::default(),
        };
        let insts = program.lay_out()?;
        for inst in insts.iter().flatten() {
            program.allocate(inst)?;
        }
        Ok((program, insts))
    }

    /// The instruction of each step. `None` ends a part.
    fn lay_out(&mut self) -> Result<Vec<Option<Inst>>> {
        let facts = self.facts;
        let is_constant = |inst: &&Inst| {
            let has_type = inst.ty().is_some_and(|ty| self.types.get(ty).is_some());
            has_type && !inst.is_variable() && !inst.is_ext_inst()
        };
        let mut insts = Vec::from_iter(facts.globals().filter(is_constant).cloned().map(Some));
        insts.push(None);
        self.start = insts.len();

        let variables = self.shader.variables().filter(|variable| variable.is_used);
        insts.extend(variables.map(|variable| facts.def(variable.id).cloned()));
        let main = self.shader.function().context("it has no code")?;
        insts.extend([Some(Inst::statement(Op::FunctionCall, [main.id])), None]);

        let mut waiting = vec![main];
        while let Some(function) = waiting.pop() {
            if self.places.contains_key(&function.id) {
                continue;
            }
            ensure!(!facts.may_recurse(function.id), "it is recursive");
            let cfg = facts.cfg(function);
            let cfg = cfg.context("a function has no code, or its blocks are malformed")?;
            self.places.insert(function.id, insts.len());
            for parameter in facts.parameters(function) {
                self.allocate(parameter)?;
            }
            let leaving_blocks = leaving_blocks(cfg);
            for block in structured_order(cfg) {
                let first = insts.len();
                self.places.insert(cfg[block].label, first);
                for inst in &facts.body(function)[cfg[block].range.clone()] {
                    waiting.extend(inst.callee().and_then(|callee| facts.function(callee)));
                    if inst.op() == Op::Phi {
                        self.allocate(inst)?;
                    } else if !self.does_nothing(inst) {
                        insts.push(Some(inst.clone()));
                    }
                }
                if leaving_blocks.contains(&block) {
                    self.leaving_steps.extend(first..insts.len());
                }
            }
        }
        Ok(insts)
    }

    fn does_nothing(&self, inst: &Inst) -> bool {
        inst.is_line()
            || inst.is_merge()
            || inst.op() == Op::Nop && !inst.is_unknown()
            || inst.is_ext_inst() && self.facts.is_non_semantic(inst)
    }

    fn reserve(&mut self, shape: Shape) -> Result<Register> {
        let start = self.cell_count;
        self.cell_count += shape.count;
        ensure!(self.cell_count <= MAX_CELLS, "its values are too large");
        Ok(Register { start, shape })
    }

    /// What has a type that is not supported gets no register, and stops a run that comes to it.
    fn allocate(&mut self, inst: &Inst) -> Result<()> {
        let (Some(id), Some(ty)) = (inst.result(), inst.ty().and_then(|ty| self.types.get(ty)))
        else {
            return Ok(());
        };
        let register = self.reserve(ty.shape)?;
        self.registers.insert(id, register);
        use StorageClass::{Function, Input, Output, Private};
        if inst.op() == Op::Variable
            && matches!(
                inst.storage_class(),
                Some(Function | Private | Input | Output)
            )
            && let Some(ty) = (self.facts.variable_type(inst)).and_then(|ty| self.types.get(ty))
        {
            let cells = self.reserve(ty.shape)?.cells();
            let pointer = Pointer {
                object: self.objects.all.len() as u32,
                offset: Some(0),
                layout: ty.node,
            };
            self.objects.all.push(match inst.storage_class() {
                Some(Input) => Object::Input(cells.clone()),
                _ => Object::Local(cells.clone()),
            });
            self.locals.insert(id, (pointer, cells));
        }
        Ok(())
    }

    pub fn find_written(&mut self, resources: &[Resource]) {
        let is_image = |resource: &Resource| resource.shape.texel().is_some();
        for step in &self.steps {
            let writes = match step.action {
                Action::Store | Action::CopyMemory | Action::Atomic | Action::NotSupported => true,
                Action::Compute { stores, .. } => stores,
                _ => matches!(
                    step.inst.op(),
                    Op::ImageWrite | Op::CooperativeMatrixStoreKHR
                ),
            };
            if !writes {
                continue;
            }
            let target = step.inst.arg_ids().find(|&id| self.facts.is_pointer(id));
            let class = target.and_then(|id| self.facts.type_def(id)?.storage_class());
            let variable = target.and_then(|id| self.facts.variable_behind(id)?.result());
            if let Some((_, covered)) = variable.and_then(|id| self.objects.globals.get(&id)) {
                for object in &self.objects.all[covered.clone()] {
                    if let Object::Resource(index) = object {
                        self.is_written[*index] = true;
                    }
                }
                continue;
            }
            for (is_written, resource) in self.is_written.iter_mut().zip(resources) {
                *is_written |= resource.is_output
                    && !resource.is_target()
                    && match class {
                        None | Some(StorageClass::Image) => is_image(resource),
                        Some(StorageClass::Function | StorageClass::Private) => false,
                        Some(StorageClass::Output | StorageClass::Workgroup) => false,
                        Some(_) => !is_image(resource),
                    };
            }
        }
        // What is written through one resource is written in all that share its memory.
        for (index, alias) in self.aliases.iter().enumerate() {
            self.is_written[alias.memory] |= self.is_written[index];
        }
        for (index, alias) in self.aliases.iter().enumerate() {
            self.is_written[index] = self.is_written[alias.memory];
        }
    }
}

/// The blocks from which their innermost loop does not go round again, such as one with a `break`.
fn leaving_blocks(cfg: &Cfg) -> Set<BlockId> {
    let (constructs, mut leaving) = (cfg.constructs(), Set::default());
    for header in cfg.ids().filter(|&id| cfg[id].is_loop_header()) {
        let mut waiting = cfg[header].predecessors.clone();
        waiting.retain(|&from| constructs.is_back_edge(from, header));
        let mut in_cycle = Set::default();
        while let Some(id) = waiting.pop() {
            if in_cycle.insert(id) && id != header {
                waiting.extend(&cfg[id].predecessors);
            }
        }
        // A loop that never goes round is only something to break out of.
        if in_cycle.contains(&header) {
            let blocks = constructs.loop_blocks(header).iter();
            leaving.extend(blocks.filter(|id| !in_cycle.contains(id)));
        }
    }
    leaving
}

/// The blocks in an order in which each construct is in one piece and comes before its merge block,
/// and a loop's body comes before its continue target. It is the reverse of the order in which a
/// depth-first search, which goes to those two first, leaves them.
fn structured_order(cfg: &Cfg) -> Vec<BlockId> {
    let mut is_seen = vec![false; cfg.block_count()];
    let (mut order, mut stack) = (Vec::new(), vec![(BlockId::ENTRY, false)]);
    while let Some((id, is_leaving)) = stack.pop() {
        if is_leaving {
            order.push(id);
        } else if !is_seen[id.index()] {
            is_seen[id.index()] = true;
            stack.push((id, true));
            stack.extend(cfg[id].structural_successors().map(|next| (next, false)));
        }
    }
    order.reverse();
    order
}
