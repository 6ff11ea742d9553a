//! A module as a driver takes it, and its entry points.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::Stage;
use crate::analysis::{Facts, Function, Rules, check_limits};
use crate::ir::{Id, Inst, InstId, Map, Module, Word};
use crate::opt::{Constant, fold};
use crate::semantics::Scalar;

/// A module, with values for its specialization constants.
pub struct Source {
    /// What messages call it.
    pub label: String,
    pub facts: Facts,
    /// The id and the bytes of those that do not have their defaults.
    pub specialization: Vec<(u32, Vec<u8>)>,
    /// The same values, by the instruction.
    given: Map<InstId, u64>,
    constants: Map<Id, Constant>,
    /// The decoration groups of each struct member.
    member_groups: Map<(Id, u32), Vec<Id>>,
}

impl Source {
    pub fn new(label: String, module: Module) -> Result<Rc<Self>> {
        Self::specialized(label, module, Vec::new())
    }

    pub fn specialized(
        label: String,
        module: Module,
        specialization: Vec<(u32, Vec<u8>)>,
    ) -> Result<Rc<Self>> {
        let facts = Facts::new(module, Rules::VULKAN);
        check_limits(&facts).with_context(|| label.clone())?;
        let mut given = Map::default();
        for (id, constant) in facts.specialization_constants() {
            if let Some((_, bytes)) = specialization.iter().find(|(own, _)| *own == id) {
                let bits = bytes
                    .iter()
                    .rev()
                    .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                let is_number = constant.op() == Op::SpecConstant;
                given.insert(constant.name(), if is_number { bits } else { bits.min(1) });
            }
        }
        let mut constants = Map::default();
        for inst in facts.globals() {
            let known = |id| constants.get(&id).cloned();
            let value = match inst.op() {
                _ if given.contains_key(&inst.name()) => {
                    Some(Constant::Scalar(given[&inst.name()]))
                }
                Op::SpecConstant => inst
                    .with_op(Op::Constant)
                    .constant_bits()
                    .map(Constant::Scalar),
                Op::SpecConstantTrue => Some(Constant::Scalar(1)),
                Op::SpecConstantFalse => Some(Constant::Scalar(0)),
                Op::SpecConstantComposite => {
                    fold(&facts, &inst.with_op(Op::CompositeConstruct), &known)
                }
                Op::SpecConstantOp => fold(&facts, inst, &known),
                _ => inst.result().and_then(|id| Constant::of(&facts, id)),
            };
            constants.extend(inst.result().zip(value));
        }
        let mut member_groups: Map<_, Vec<Id>> = Map::default();
        for inst in facts.globals_of(Op::GroupMemberDecorate) {
            let literals = inst.args().iter().filter(|word| word.id().is_none());
            for (ty, member) in inst.listed().zip(literals) {
                let groups = member_groups.entry((ty, member.value())).or_default();
                groups.extend(inst.decoration_group());
            }
        }
        Ok(Rc::new(Self {
            label,
            facts,
            specialization,
            given,
            constants,
            member_groups,
        }))
    }

    /// The value of a specialization constant, if it has been given one.
    pub fn given_bits(&self, constant: &Inst) -> Option<u64> {
        let is_spec = matches!(
            constant.op(),
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse
        );
        is_spec.then(|| self.given.get(&constant.name()).copied())?
    }

    /// The entry points with this name, or all of them. There is at least one.
    pub fn shaders(self: &Rc<Self>, name: Option<&str>) -> Result<Vec<Shader>> {
        let entries = || self.facts.entry_points();
        ensure!(
            entries().next().is_some(),
            "{} has no entry point",
            self.label
        );
        let chosen = entries().filter(|entry| name.is_none_or(|name| entry.text() == name));
        let shaders: Vec<Shader> = chosen
            .map(|entry| Shader::new(self, entry))
            .collect::<Result<_>>()?;
        if let Some(name) = name.filter(|_| shaders.is_empty()) {
            let names: Vec<String> = entries().map(Inst::text).collect();
            bail!(
                "{} has no entry point `{name}`; it has: {}",
                self.label,
                names.join(", ")
            );
        }
        Ok(shaders)
    }

    /// The entry point to run: the one with this name, or else the first, with vertex shaders last.
    pub fn runnable(self: &Rc<Self>, name: Option<&str>) -> Result<Shader> {
        let shaders = self.shaders(name)?.into_iter().filter(Shader::can_run);
        shaders
            .min_by_key(|shader| shader.stage == Stage::Vertex)
            .context("only a compute, fragment or vertex shader can be run")
    }

    /// The words, in the byte order of this machine.
    pub fn words(&self) -> Vec<u32> {
        self.facts.module().to_words()
    }

    pub fn def(&self, id: Id) -> Result<&Inst> {
        self.facts
            .def(id)
            .with_context(|| format!("%{} is not defined", id.0))
    }

    /// The value of a literal, or of an integer constant.
    pub fn number(&self, word: Word) -> Option<u32> {
        match word {
            Word::Id(id) => small(self.constants.get(&id)?),
            literal => Some(literal.value()),
        }
    }

    pub fn length(&self, array: &Inst) -> Result<u32> {
        let length = array.length_id().and_then(|id| self.number(Word::Id(id)));
        length
            .filter(|&length| length > 0)
            .context("an array has a length that is 0, or cannot be worked out")
    }

    /// Whether the length of an array works out as 0 or less, which a validator sees only in a literal.
    pub fn is_empty_array(&self, array: &Inst) -> bool {
        let Some(id) = array.length_id() else {
            return false;
        };
        let ty = self.facts.type_def(id).and_then(Scalar::of);
        match (self.constants.get(&id), ty) {
            (Some(&Constant::Scalar(bits)), Some(ty)) => ty.decode(bits) < 1.0,
            _ => false,
        }
    }

    /// The parameter of a decoration of `id` itself, or of one member.
    pub fn decoration(&self, id: Id, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        let annotations = self.facts.annotations(id).iter();
        let own = annotations.filter(|inst| inst.member() == member);
        let groups = member.and_then(|member| self.member_groups.get(&(id, member)));
        let groups = groups.into_iter().flatten();
        let mut all = own.chain(groups.flat_map(|&group| self.facts.annotations(group)));
        all.find(|inst| inst.decoration() == Some(decoration))
            .map(|inst| inst.decoration_value().unwrap_or(0))
    }
}

fn small(constant: &Constant) -> Option<u32> {
    match constant {
        Constant::Scalar(bits) => u32::try_from(*bits).ok(),
        Constant::Composite(_) => None,
    }
}

/// One entry point.
#[derive(Clone)]
pub struct Shader {
    pub source: Rc<Source>,
    pub stage: Stage,
    /// For a fragment shader: the vertex shader that runs before it, in place of one that is made up.
    pub vertex_stage: Option<Rc<Self>>,
    entry: Inst,
}

/// A global variable.
#[derive(Clone, Copy)]
pub struct Variable {
    pub id: Id,
    pub class: StorageClass,
    /// The type of what it holds.
    pub ty: Id,
    /// Whether the entry point's code refers to it.
    pub is_used: bool,
}

impl Shader {
    fn new(source: &Rc<Source>, entry: &Inst) -> Result<Self> {
        let model = entry.execution_model();
        let Some(stage) = model.and_then(Stage::of) else {
            let model = model.map_or("unknown".into(), |model| format!("{model:?}"));
            bail!(
                "{}: spvmin builds no pipeline for the execution model {model}",
                source.label
            );
        };
        Ok(Self {
            source: source.clone(),
            stage,
            vertex_stage: None,
            entry: entry.clone(),
        })
    }

    /// The same entry point, with the same specialization, in an edited module.
    pub fn in_module(&self, module: Module) -> Result<Self> {
        self.find_in(module, &self.source.specialization)
    }

    /// This shader with the specialization of another version of it, and its vertex stage if it has none.
    pub fn specialized_as(&self, other: &Self) -> Result<Self> {
        let values = &other.source.specialization;
        let mut shader = self.clone();
        if *values != self.source.specialization {
            shader = self.find_in(self.source.facts.module().clone(), values)?;
        }
        shader.vertex_stage = shader.vertex_stage.or(other.vertex_stage.clone());
        Ok(shader)
    }

    fn find_in(&self, module: Module, values: &[(u32, Vec<u8>)]) -> Result<Self> {
        let source = Source::specialized(self.source.label.clone(), module, values.to_vec())?;
        let mut named = source.shaders(Some(&self.name()))?.into_iter();
        let shader = named.find(|other| other.stage == self.stage);
        Ok(Self {
            vertex_stage: self.vertex_stage.clone(),
            ..shader.context("the entry point is lost")?
        })
    }

    /// The shaders of its pipeline that are not made up, in their order.
    pub fn stages(&self) -> Vec<Self> {
        let vertex = self.vertex_stage.as_deref();
        vertex.into_iter().chain([self]).cloned().collect()
    }

    fn can_run(&self) -> bool {
        matches!(self.stage, Stage::Compute | Stage::Fragment | Stage::Vertex)
    }

    pub fn function(&self) -> Option<&Function> {
        self.source.facts.function(self.entry.entry_function()?)
    }

    /// Whether it is a task or mesh shader of NVIDIA's older extension.
    pub fn is_nv_mesh(&self) -> bool {
        let model = self.entry.execution_model();
        matches!(model, Some(ExecutionModel::TaskNV | ExecutionModel::MeshNV))
    }

    pub fn name(&self) -> String {
        self.entry.text()
    }

    /// The variables that the entry point uses or lists.
    pub fn variables(&self) -> impl Iterator<Item = Variable> {
        let facts = &self.source.facts;
        let used = facts.used_by_entry(&self.entry);
        let listed = crate::ir::Set::from_iter(self.entry.interface());
        facts.global_variables().filter_map(move |inst| {
            let id = inst.result()?;
            let is_used = used.is_some_and(|used| used.contains(&id));
            let variable = Variable {
                id,
                class: inst.storage_class()?,
                ty: facts.variable_type(inst)?,
                is_used,
            };
            (is_used || listed.contains(&id)).then_some(variable)
        })
    }

    /// What a message calls one of its variables.
    pub(super) fn describe(&self, Variable { id, class, .. }: Variable) -> String {
        format!("{}: the {class:?} variable %{}", self.source.label, id.0)
    }

    /// The instructions of the functions that the entry point reaches.
    pub fn code(&self) -> impl Iterator<Item = &Inst> {
        let facts = &self.source.facts;
        let used = facts.used_by_entry(&self.entry).into_iter().flatten();
        used.filter_map(|&id| facts.function(id))
            .flat_map(|function| facts.body(function))
    }

    /// The parameters of an execution mode, if the entry point has it.
    pub fn mode(&self, mode: ExecutionMode) -> Option<Vec<u32>> {
        let modes = self.source.facts.annotations(self.entry.entry_function()?);
        let inst = modes
            .iter()
            .find(|inst| inst.execution_mode() == Some(mode))?;
        inst.mode_parameters()
            .iter()
            .map(|&word| self.source.number(word))
            .collect()
    }

    /// The first parameter of an execution mode.
    pub fn mode_value(&self, mode: ExecutionMode) -> Option<u32> {
        self.mode(mode)?.first().copied()
    }

    pub fn has_mode(&self, mode: ExecutionMode) -> bool {
        self.mode(mode).is_some()
    }

    /// 1 for a stage that has no workgroups.
    pub fn workgroup_invocations(&self) -> u64 {
        let sizes = self.workgroup_size().unwrap_or_default().into_iter();
        sizes.map(u64::from).fold(1, u64::saturating_mul)
    }

    pub fn workgroup_size(&self) -> Option<Vec<u32>> {
        let mut globals = self.source.facts.globals();
        let built_in = globals.find(|inst| inst.built_in() == Some(BuiltIn::WorkgroupSize));
        match built_in.and_then(|inst| self.source.constants.get(&inst.subject()?)) {
            Some(Constant::Composite(parts)) => parts.iter().map(small).collect(),
            _ => self
                .mode(ExecutionMode::LocalSize)
                .or_else(|| self.mode(ExecutionMode::LocalSizeId)),
        }
    }
}
